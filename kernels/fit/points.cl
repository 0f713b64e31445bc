// Pairing each point of a scan with its foot on the surface. fit/pairs.py gives the reasons.
//
// One work-item takes one point.
//
// It is part of pairs.cl.

#include "query/results.cl"

#define DIRECTION_NOISE (100 * EPSILON)  // how far along the surface rounding may put a foot

// Finds each point's foot. Newton's method from the one before, if `has_feet`, leaves little of the surface to search.
KERNEL find_feet(SLICE_PARAMETERS, BOTTOM_LEVEL_PARAMETERS, global const real *scan_points, int has_feet,
                 global Foot *feet, global int *faces, global real2 *uvs, global real *distances) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    BottomLevel bottom = {BOTTOM_LEVEL_ARGUMENTS};
    const int surface = 0;
    real4 point = row_of(scan_points, i);
    PointQuery query = point_query(relative_to(anchors[surface], AS_GIVEN4(point)), ENDLESS, &bottom, surface);
    if (has_feet && feet[i].piece.record != NO_RECORD && !is_tip(feet[i].piece)) {
        PieceId id = feet[i].piece;
        descend(&query, seen_by(&query, piece_of(&bottom, surface, id)), id, headers[surface].sides, feet[i].at);
    }
    if (is_finite(point)) search_surface(&query, &bottom, surface);

    SurfacePoint found = surface_point(&bottom, surface, query.found.best);
    feet[i].piece = query.found.best.piece;
    feet[i].at = query.found.best.at;
    feet[i].offset = point - found.position;
    feet[i].normal = unit(found.normal);
    faces[i] = found.face;
    uvs[i] = found.uv;
    distances[i] = query.found.distance / query.scale;
}

// The way in which the distance grows. Beside a rim or a sharp crease, that is not along the surface's normal.
INLINE real4 direction_of(real4 offset, real4 normal) {
    bool is_along_normal = squared_length(cross(offset, normal)) <= DIRECTION_NOISE * DIRECTION_NOISE;
    return is_along_normal ? normal : unit(offset);
}

// The largest number that `count` of a point's neighbours reach, or 0.
INLINE real reached_by(const real *numbers, int count) {
    real reached = 0;
    for (int k = 0; k < NEIGHBOURS; ++k) {
        int as_large = 0;
        for (int other = 0; other < NEIGHBOURS; ++other) as_large += numbers[other] >= numbers[k] ? 1 : 0;
        if (as_large >= count) reached = GREATER(reached, numbers[k]);
    }
    return reached;
}

#define THIN 0.3f  // of their spacing: how near to the surface sparse points must be, to be taken for a sheet along it
#define PLAUSIBLE_CUTOFF 3  // times the distance that a point's neighbours have
// Limits, in units of the spacing. A feature is climbed from its base, but a clump of outliers has none.
#define FEATURE_CUTOFF 2.0f
#define STRAY_CUTOFF 0.5f

// The cutoff for one point, as its neighbours change it.
INLINE real local_cutoff(global const BvhNode *nodes, global const real *points, global const real *spacings,
                         global const Foot *feet, long own, real cutoff, Gates gates) {
    Neighbours neighbours;
    find_neighbours(&neighbours, nodes, points, own);
    real spacing = sqrt(neighbours.squares[NEIGHBOURS]);
    real4 direction = unit(feet[own].offset);
    real offsets[NEIGHBOURS];
    real distances[NEIGHBOURS];
    int denser = 0;
    for (int k = 0; k < NEIGHBOURS; ++k) {
        int point = neighbours.points[k + 1];
        if (point == NO_POINT) return cutoff;
        bool is_close = sqrt(neighbours.squares[k + 1]) <= NEIGHBOURHOOD * gates.spacing;
        offsets[k] = is_close ? inner(feet[point].offset, direction) : 0;
        distances[k] = length_of(feet[point].offset);
        denser += spacings[point] < spacing / 2 ? 1 : 0;
    }
    real thickness = reached_by(distances, 2);  // all but one are within this
    bool is_sheet = thickness < THIN * spacing;

    // A point that is alone, beside a dense scan or among far points, must not pull even while all is still far.
    bool is_alone = spacing > NEIGHBOURHOOD * gates.spacing;
    bool is_stray = is_alone && (2 * denser >= NEIGHBOURS || !(is_sheet || thickness < cutoff / 2));
    if (is_stray) return LESSER(cutoff, STRAY_CUTOFF * gates.spacing);

    // It may be further if half of its neighbours lie off the surface as it does, or if they make a thin sheet.
    real shared_offset = reached_by(offsets, NEIGHBOURS / 2);
    real of_feature = LESSER(PLAUSIBLE_CUTOFF * shared_offset, FEATURE_CUTOFF * gates.line_spacing);
    real of_sheet = is_sheet ? PLAUSIBLE_CUTOFF * thickness : 0;
    return GREATER(cutoff, GREATER(of_feature, of_sheet));
}

#define NO_TRUST 0.01f  // what is left of the falloff at about 3 cutoffs

// The share of its weight that a point has, so many cutoffs away. It must end at 0: nothing but the stiffness keeps a
// rim from growing, and on clean points that vanishes. So the faintest pull would draw the rim out to an outlier.
INLINE real trust_at(real cutoffs) {
    real square = cutoffs * cutoffs;
    real falloff = 1 / (1 + square * square);
    return GREATER(falloff - NO_TRUST, (real)0) / (1 - NO_TRUST);
}

#define FAR_TAIL 0.6f  // of the cutoff. Nearer points have most of their weight, whatever their neighbours do
// Where a rim of the cage has slid too far in, single points are left beside it. So there the cutoff is never small.
#define BESIDE 0.3f  // the sine between the offset and the normal
#define OVERHANG 0.25f  // of the spacing

#define MET 1.5e-5f  // the distance at which a point counts as met. The cage is from 1/2 to 1 in size

// `tallies` gets each point's weight, and that times: its squared distance, whether it is opposed, whether it is unmet.
KERNEL pair_points(SLICE_PARAMETERS, SCAN_PARAMETERS, global const real *spacings, Gates gates,
                   global const Foot *feet, global real *trusts, global Spring *springs, global wide4 *tallies) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 offset = feet[i].offset;
    real distance = length_of(offset);
    bool is_beside = squared_length(cross(offset, feet[i].normal)) > BESIDE * BESIDE * distance * distance;
    real cutoff = is_beside ? GREATER(gates.cutoff, OVERHANG * gates.spacing) : gates.cutoff;
    if (distance > FAR_TAIL * cutoff || spacings[i] > NEIGHBOURHOOD * gates.spacing) {
        cutoff = local_cutoff(scan_nodes, scan_points, spacings, feet, i, cutoff, gates);
    }
    real trust = trust_at(distance / cutoff);
    trusts[i] = trust;

    real weight = scan_weights ? trust * scan_weights[i] : trust;
    bool is_opposed = scan_normals && gates.normal_sign * inner(row_of(scan_normals, i), feet[i].normal) < 0;
    springs[i] = spring_along(direction_of(offset, feet[i].normal), offset, is_opposed ? 0 : weight);
    tallies[i] = (wide4)(weight, weight * distance * distance, is_opposed ? weight : 0, distance > MET ? weight : 0);
}
