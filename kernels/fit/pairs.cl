// Pairing the points of a scan with places on the surface, and the other way round. fit/pairs.py gives the reasons.
//
// One work-item takes one point, or one site. The arrays of pairs have the points' rows, and then the sites'.
//
// Constants: those of scan.cl.

#include "fit/scan.cl"
#include "query/results.cl"
#include <subdivlab.fit.pairs:GATES>
#include <subdivlab.fit.pairs:SITE_HISTORY>
#include <subdivlab.fit.pairs:SITE_WEIGHTS>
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

#define NEIGHBOURHOOD 3  // times the usual spacing. Points that are further apart may both be outliers
#define THIN 0.3f  // of their spacing: how near to the surface sparse points must be, to be taken for a sheet along it

// How far from the surface a point's neighbours make it plausible for it to be. Either half of them lie off the surface
// in the same direction as it does, or nearly all lie in a thin sheet.
INLINE real plausible_distance(global const BvhNode *nodes, global const real *points, global const Foot *feet,
                               long own, real usual_spacing) {
    Neighbours neighbours;
    find_neighbours(&neighbours, nodes, points, own, ENDLESS);
    real4 direction = unit(feet[own].offset);
    real offsets[NEIGHBOURS];
    real distances[NEIGHBOURS];
    for (int k = 0; k < NEIGHBOURS; ++k) {
        int point = neighbours.points[k + 1];
        if (point == NO_POINT) return 0;
        bool is_close = sqrt(neighbours.squares[k + 1]) <= NEIGHBOURHOOD * usual_spacing;
        offsets[k] = is_close ? inner(feet[point].offset, direction) : 0;
        distances[k] = sqrt(squared_length(feet[point].offset));
    }
    real thickness = reached_by(distances, 2);
    bool is_sheet = thickness < THIN * sqrt(neighbours.squares[NEIGHBOURS]);
    return GREATER(reached_by(offsets, NEIGHBOURS / 2), is_sheet ? thickness : 0);
}

#define FAR_TAIL 0.6f  // of the cutoff. Nearer points have most of their weight, whatever their neighbours do
#define PLAUSIBLE_CUTOFF 3  // times the plausible distance
// Where a rim of the cage has slid too far in, single points are left beside it. So there the cutoff is never small.
#define BESIDE 0.3f  // the sine between the offset and the normal
#define OVERHANG 0.25f  // of the spacing

// `tallies` gets each point's weight, its weighted squared distance, and whether its normal opposes the surface's.
KERNEL pair_points(SLICE_PARAMETERS, SCAN_PARAMETERS, Gates gates, global const Foot *feet, global real *trusts,
                   global Spring *springs, global wide4 *tallies) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 offset = feet[i].offset;
    real distance = sqrt(squared_length(offset));
    bool is_beside = squared_length(cross(offset, feet[i].normal)) > BESIDE * BESIDE * distance * distance;
    real cutoff = is_beside ? GREATER(gates.cutoff, OVERHANG * gates.spacing) : gates.cutoff;
    if (distance > FAR_TAIL * cutoff) {
        real plausible = plausible_distance(scan_nodes, scan_points, feet, i, gates.spacing);
        cutoff = GREATER(cutoff, PLAUSIBLE_CUTOFF * plausible);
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
#define FULL_TRUST 0.5f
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

// Whether a site is within the spacing of any trusted point where the scan is sparse. The nearest point may not show it.
INLINE bool is_among_sparse_points(global const BvhNode *sparse_nodes, global const real *points,
                                   global const real *spacings, global const real *trusts, real4 site) {
    PointQuery query = query_among_points(site, 0);
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, sparse_nodes, 0, &query);
    while (true) {
        int point = next_leaf(&walk, &stack, sparse_nodes, 0, &query);
        if (point == NO_LEAF) return false;
        bool is_near = squared_length(row_of(points, point) - site) < spacings[point] * spacings[point];
        if (is_near && trusts[point] >= FULL_TRUST) return true;
    }
}

KERNEL measure_sites(SLICE_PARAMETERS, SCAN_PARAMETERS, global const real *sites, global real *distances) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 site = row_of(sites, i);
    int point = nearest_point(scan_nodes, scan_points, 0, 0, site, (real4)0, ENDLESS);
    distances[i] = point == NO_POINT ? ENDLESS : sqrt(squared_length(row_of(scan_points, point) - site));
}

#define GAP 0.7f  // of the spacing: how far from every point surface may lie, just because they are sparse
// These are cosines between the offset to a site's nearest point and a normal. Beyond a scan's rim, they are small.
#define ABOVE 0.6f  // from which the point counts as lying above the site
#define LEAST_STEEPNESS 0.4f  // for a pull to start
#define FULL_STEEPNESS 0.7f  // for it to have all its weight
#define HOLD_WITHIN_REACH 0.1f  // the share of the hold on a site that the scan may yet turn out to cover

// How a site lies to its nearest point.
typedef struct {
    real4 offset;
    real distance;
    real height;  // along the site's normal or the scan's, whichever gives more
    real gap;
} Apart;

// The share of the full pull that a site gets.
INLINE real share_of_pull(Apart apart) {
    if (!(apart.height > apart.gap)) return 0;
    real steepness = (apart.height / apart.distance - LEAST_STEEPNESS) / (FULL_STEEPNESS - LEAST_STEEPNESS);
    real explained = apart.gap / apart.height;
    return clamp(steepness, (real)0, (real)1) * (1 - explained * explained);
}

// A site that is among the points, or beside them, is pulled only along its normal. It is free to slide.
INLINE Spring pulling_spring(Apart apart, real4 normal, real weight) {
    bool is_off = apart.distance > apart.gap && apart.height > LEAST_STEEPNESS * apart.distance;
    return spring_along(is_off ? apart.offset / apart.distance : normal, apart.offset, weight);
}

#define PROBE_STEP 2.0f  // of the spacing
#define PROBE_RADIUS 1.5f  // likewise
#define KEPT_BEYOND_RIM 0.3f  // the share of a lingering pull. It is not 0, since the test errs now and then

// Whether the scan ends between a point and a site. A step from the point along its tangent plane, toward the site, then
// finds no more points.
INLINE bool is_beyond_rim(global const BvhNode *nodes, global const real *points, global const real *trusts, real4 site,
                          int point, real4 scan_normal, real spacing) {
    real4 to_site = site - row_of(points, point);
    real4 sideways = to_site - inner(to_site, scan_normal) * scan_normal;
    if (!(squared_length(sideways) > 0)) return false;
    real4 probe = row_of(points, point) + PROBE_STEP * spacing * unit(sideways);
    return nearest_point(nodes, points, trusts, 0, probe, (real4)0, PROBE_RADIUS * spacing) == NO_POINT;
}

// Only a scan that `is_partial` has rims. In any other, what looks like one is the edge of a thin part. The test for one
// needs a point that the surface has reached, since that gives its tangent plane. A site with no spring becomes a miss.
KERNEL pair_sites(SLICE_PARAMETERS, SCAN_PARAMETERS, global const BvhNode *sparse_nodes, global const real *spacings,
                  Gates gates, SiteWeights weights, int is_partial, global const Foot *feet, global const real *trusts,
                  global const int *site_faces, global const real2 *site_uvs, global const real *first_sites,
                  global const real *sites, global const real *site_normals, global SiteHistory *histories,
                  global int *unscanned_count, global int *faces, global real2 *uvs, global Spring *springs) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 site = row_of(sites, i);
    real4 normal = row_of(site_normals, i);
    real radius = GREATER(gates.reach, NEIGHBOURHOOD * gates.spacing);
    int point = nearest_point(scan_nodes, scan_points, trusts, scan_normals, site, gates.normal_sign * normal, radius);

    bool is_scanned = histories[i].is_scanned != 0;
    real web_pull = weights.memory * histories[i].web_pull;
    bool is_within_reach = false;
    Spring spring = {(real4)0, (real4)0};
    if (point != NO_POINT) {
        real4 scan_normal = scan_normals ? gates.normal_sign * row_of(scan_normals, point) : (real4)0;
        if (squared_length(scan_normal) == 0) scan_normal = feet[point].normal;
        real spacing = GREATER(spacings[point], (real)gates.spacing);
        real4 offset = row_of(scan_points, point) - site;
        real own_height = fabs(inner(offset, normal));
        Apart apart = {
            .offset = offset,
            .distance = sqrt(squared_length(offset)),
            .height = GREATER(own_height, fabs(inner(offset, scan_normal))),
            .gap = GAP * spacing,
        };
        is_within_reach = apart.distance < gates.reach;
        bool is_beneath = is_within_reach && own_height > ABOVE * apart.distance;
        if (inner(normal, scan_normal) > 0 && (is_beneath || apart.distance < spacing)) is_scanned = true;

        real pull = is_scanned && is_within_reach ? share_of_pull(apart) : 0;
        if (apart.distance > apart.gap && (pull > 0 || web_pull > 0)) {
            if (is_among_sparse_points(sparse_nodes, scan_points, spacings, trusts, site)) pull = 0;
            bool may_be_rim = is_partial && squared_length(feet[point].offset) < spacing * spacing;
            if (may_be_rim && is_beyond_rim(scan_nodes, scan_points, trusts, site, point, scan_normal, spacing)) {
                pull = 0;
                web_pull *= KEPT_BEYOND_RIM;
            }
        }
        web_pull = GREATER(web_pull, pull);
        real weight = weights.pull * web_pull * (scan_weights ? scan_weights[point] : 1);
        spring = pulling_spring(apart, normal, weight);
    }
    if (!is_scanned) {
        atomic_inc(unscanned_count);
        spring.axis.w = is_within_reach ? HOLD_WITHIN_REACH * weights.hold : weights.hold;
        spring.force.xyz = spring.axis.w * (row_of(first_sites, i) - site).xyz;
    }
    histories[i].is_scanned = is_scanned ? 1 : 0;
    histories[i].web_pull = web_pull;

    long pair = point_count + i;
    bool has_spring = largest(fabs(spring.axis)) > 0 || spring.axis.w > 0;
    faces[pair] = has_spring ? site_faces[i] : -1;
    uvs[pair] = site_uvs[i];
    springs[pair] = spring;
}
