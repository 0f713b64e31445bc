// Pairing the points of a scan with places on the surface, and the other way round. fit/pairs.py gives the reasons.
//
// One work-item takes one point, or one site. The arrays of pairs have the points' rows, and then the sites'.
//
// Constants: those of scan.cl.

#include "fit/scan.cl"
#include "query/results.cl"
#include "query/slices.cl"
#include <subdivlab.fit.pairs:GATES>
#include <subdivlab.fit.pairs:foot_type>
#include <subdivlab.fit.pairs:spring_type>

#define DIRECTION_NOISE (100 * EPSILON)  // how far along the surface rounding may put a foot

// ---- From the points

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

// A spring that resists only along a unit `direction`.
INLINE Spring spring_along(real4 direction, real4 offset, real weight) {
    real stretch = inner(direction, offset);
    Spring spring = {
        .axis = (real4)(sqrt(weight) * direction.xyz, 0),
        .force = (real4)(weight * stretch * direction.xyz, weight * fabs(stretch)),
    };
    return spring;
}

// How far half of a point's neighbours, at least, lie off the surface in the same direction as it does.
INLINE real shared_offset(global const BvhNode *nodes, global const real *points, global const Foot *feet, long own,
                          real radius) {
    Neighbours neighbours;
    find_neighbours(&neighbours, nodes, points, own, radius);
    real4 direction = unit(feet[own].offset);
    real offsets[NEIGHBOURS];
    for (int k = 0; k < NEIGHBOURS; ++k) {
        int point = neighbours.points[k + 1];
        offsets[k] = point == NO_POINT ? 0 : inner(feet[point].offset, direction);
    }
    real shared = 0;
    for (int k = 0; k < NEIGHBOURS; ++k) {
        int as_far = 0;
        for (int other = 0; other < NEIGHBOURS; ++other) as_far += offsets[other] >= offsets[k] ? 1 : 0;
        if (2 * as_far >= NEIGHBOURS) shared = GREATER(shared, offsets[k]);
    }
    return shared;
}

#define FAR_TAIL 0.6f  // of the cutoff. Nearer points have most of their weight, whatever their neighbours do
#define SHARED_CUTOFF 3  // times the offset that a point's neighbours share
#define NEIGHBOURHOOD 3  // times the usual spacing

// `tallies` gets each point's weight, its weighted squared distance, and whether its normal opposes the surface's.
KERNEL pair_points(SLICE_PARAMETERS, SCAN_PARAMETERS, Gates gates, global const Foot *feet, global real *trusts,
                   global Spring *springs, global wide4 *tallies) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 offset = feet[i].offset;
    real distance = sqrt(squared_length(offset));
    real cutoff = gates.cutoff;
    if (distance > FAR_TAIL * cutoff) {
        real shared = shared_offset(scan_nodes, scan_points, feet, i, NEIGHBOURHOOD * gates.spacing);
        cutoff = GREATER(cutoff, SHARED_CUTOFF * shared);
    }
    real squared_share = (distance / cutoff) * (distance / cutoff);
    real trust = 1 / (1 + squared_share * squared_share);
    trusts[i] = trust;

    real weight = scan_weights ? trust * scan_weights[i] : trust;
    bool is_opposed = scan_normals && gates.normal_sign * inner(row_of(scan_normals, i), feet[i].normal) < 0;
    springs[i] = spring_along(direction_of(offset, feet[i].normal), offset, is_opposed ? 0 : weight);
    tallies[i] = (wide4)(weight, weight * distance * distance, is_opposed ? weight : 0, 0);
}

// ---- From the sites

#define LEAST_TRUST 0.1f  // of a point that a site may pair with
#define MOST_REJECTED 4096  // points, after which a site stops looking for one that will do

// The nearest point within a radius, or NO_POINT. Given `trusts`, it must be trusted, and given `normals`, its own must
// not oppose `normal`.
INLINE int nearest_point(global const BvhNode *nodes, global const real *points, global const real *trusts,
                         global const real *normals, real4 site, real4 normal, real radius) {
    PointQuery query = query_among_points(site, radius * radius);
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, nodes, 0, &query);
    int nearest = NO_POINT;
    for (int rejected = 0; rejected < MOST_REJECTED && query.found.limit > 0;) {
        int point = next_leaf(&walk, &stack, nodes, 0, &query);
        if (point == NO_LEAF) break;
        real square = squared_length(row_of(points, point) - site);
        if ((trusts && trusts[point] < LEAST_TRUST) || (normals && inner(row_of(normals, point), normal) < 0)) {
            ++rejected;
        } else if (square < query.found.limit) {
            nearest = point;
            query.found.limit = square;
        }
    }
    return nearest;
}

KERNEL measure_sites(SLICE_PARAMETERS, SCAN_PARAMETERS, global const real *sites, global real *distances) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 site = row_of(sites, i);
    int point = nearest_point(scan_nodes, scan_points, 0, 0, site, (real4)0, ENDLESS);
    distances[i] = point == NO_POINT ? ENDLESS : sqrt(squared_length(row_of(scan_points, point) - site));
}

#define GAP 0.7f  // of the spacing: how far from every point surface may lie, just because they are sparse
#define ABOVE 0.6f  // the cosine, between an offset and a normal, from which a point counts as lying above a site
#define LEAST_STEEPNESS 0.4f  // the same cosine, for a pull to start
#define FULL_STEEPNESS 0.7f  // and for it to have all its weight
#define HOLD_WITHIN_REACH 0.1f  // the share of the hold on a site that the scan may yet turn out to cover

// `is_scanned` remembers which sites the scan has ever been seen to cover. A site with no spring becomes a miss.
KERNEL pair_sites(SLICE_PARAMETERS, SCAN_PARAMETERS, Gates gates, float pull_weight, float hold_weight,
                  global const Foot *feet, global const real *trusts, global const int *site_faces,
                  global const real2 *site_uvs, global const real *first_sites, global const real *sites,
                  global const real *site_normals, global uchar *is_scanned, global int *faces, global real2 *uvs,
                  global Spring *springs) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 site = row_of(sites, i);
    real4 normal = row_of(site_normals, i);
    real radius = GREATER(gates.reach, NEIGHBOURHOOD * gates.spacing);
    int point = nearest_point(scan_nodes, scan_points, trusts, scan_normals, site, gates.normal_sign * normal, radius);

    Spring spring = {(real4)0, (real4)0};
    bool is_within_reach = false;
    if (point != NO_POINT) {
        real4 offset = row_of(scan_points, point) - site;
        real distance = sqrt(squared_length(offset));
        real spacing = gates.spacing;
        if (distance > GAP * spacing) spacing = GREATER(spacing, spacing_at(scan_nodes, scan_points, point));
        is_within_reach = distance < gates.reach;

        real4 scan_normal = scan_normals ? gates.normal_sign * row_of(scan_normals, point) : feet[point].normal;
        real own_height = fabs(inner(offset, normal));
        bool is_beneath = is_within_reach && own_height > ABOVE * distance;
        if (inner(normal, scan_normal) > 0 && (is_beneath || distance < spacing)) is_scanned[i] = true;

        real height = GREATER(own_height, fabs(inner(offset, scan_normal)));
        if (is_scanned[i] && is_within_reach && height > GAP * spacing) {
            real steepness = (height / distance - LEAST_STEEPNESS) / (FULL_STEEPNESS - LEAST_STEEPNESS);
            real gap_share = GAP * spacing / height;
            real weight = pull_weight * clamp(steepness, (real)0, (real)1) * (1 - gap_share * gap_share);
            spring = spring_along(offset / distance, offset, scan_weights ? weight * scan_weights[point] : weight);
        }
    }
    if (!is_scanned[i]) {
        spring.axis.w = is_within_reach ? HOLD_WITHIN_REACH * hold_weight : hold_weight;
        spring.force.xyz = spring.axis.w * (row_of(first_sites, i) - site).xyz;
    }

    long pair = point_count + i;
    bool has_spring = largest(fabs(spring.axis)) > 0 || spring.axis.w > 0;
    faces[pair] = has_spring ? site_faces[i] : -1;
    uvs[pair] = site_uvs[i];
    springs[pair] = spring;
}
