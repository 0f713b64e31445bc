// Pairing each site of a surface with the nearest point of a scan. fit/pairs.py gives the reasons.
//
// One work-item takes one site. In the arrays of pairs, the sites' rows follow the points'.
//
// It is part of pairs.cl.

#include <subdivlab.fit.pairs:SITE_HISTORY>
#include <subdivlab.fit.pairs:SITE_RULES>

// ---- Searches

#define LEAST_TRUST 0.1f  // of a point that a site may pair with
#define FULL_TRUST 0.5f  // of one that may vouch for a site

// The nearest point within a radius, or NO_POINT. Given `trusts`, it must be trusted.
INLINE int nearest_point(global const BvhNode *nodes, global const real *points, global const real *trusts, real4 site,
                         real radius) {
    PointQuery query = query_among_points(site, radius * radius);
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, nodes, 0, &query);
    int nearest = NO_POINT;
    while (query.found.limit > 0) {
        int point = next_leaf(&walk, &stack, nodes, 0, &query);
        if (point == NO_LEAF) break;
        real square = squared_length(row_of(points, point) - site);
        if (square < query.found.limit && (!trusts || trusts[point] >= LEAST_TRUST)) {
            nearest = point;
            query.found.limit = square;
        }
    }
    return nearest;
}

// Whether a site is within the spacing of a trusted point where the scan is sparse. That may not be the nearest one.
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
    int point = nearest_point(scan_nodes, scan_points, 0, site, ENDLESS);
    distances[i] = point == NO_POINT ? ENDLESS : length_of(row_of(scan_points, point) - site);
}

#define PROBE_STEP 2.0f  // of the spacing
#define PROBE_RADIUS 1.5f  // likewise

// Whether the scan ends between a point and a site. A step from the point toward the site, along its tangent plane,
// then finds no more points.
INLINE bool is_beyond_rim(global const BvhNode *nodes, global const real *points, global const real *trusts, real4 site,
                          int point, real4 scan_normal, real spacing) {
    real4 to_site = site - row_of(points, point);
    real4 sideways = to_site - inner(to_site, scan_normal) * scan_normal;
    if (!(squared_length(sideways) > 0)) return false;
    real4 probe = row_of(points, point) + PROBE_STEP * spacing * unit(sideways);
    return nearest_point(nodes, points, trusts, probe, PROBE_RADIUS * spacing) == NO_POINT;
}

// ---- Springs

#define GAP 0.7f  // of the spacing: how far from every point surface may lie, just because they are sparse
// These are cosines between the offset to a site's nearest point and a normal. Beyond a scan's rim, they are small.
#define ABOVE 0.6f  // from which the point counts as lying above the site
#define LEAST_STEEPNESS 0.4f  // for a pull to start
#define FULL_STEEPNESS 0.7f  // for it to have all its weight

#define KEPT_BEYOND_RIM 0.3f  // the share of a lingering pull. It is not 0, since the test errs now and then
#define HOLD_WITHIN_REACH 0.1f  // the share of the hold on a site that the scan may yet turn out to cover

// The share of the full pull for a site that is so far from its nearest point, and so high above the scan.
INLINE real share_of_pull(real distance, real height, real gap) {
    if (!(height > gap)) return 0;
    real steepness = (height / distance - LEAST_STEEPNESS) / (FULL_STEEPNESS - LEAST_STEEPNESS);
    real explained = gap / height;
    return clamp(steepness, (real)0, (real)1) * (1 - explained * explained);
}

// A site with no spring becomes a miss.
KERNEL pair_sites(SLICE_PARAMETERS, SCAN_PARAMETERS, global const BvhNode *sparse_nodes, global const real *spacings,
                  Gates gates, SiteRules rules, global const Foot *feet, global const real *trusts,
                  global const int *site_faces, global const real2 *site_uvs, global const real *first_sites,
                  global const real *sites, global const real *site_normals, global SiteHistory *histories,
                  global int *unscanned_count, global int *faces, global real2 *uvs, global Spring *springs) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    real4 site = row_of(sites, i);
    real4 first_site = row_of(first_sites, i);
    real4 normal = row_of(site_normals, i);
    bool is_scanned = histories[i].is_scanned != 0;
    real pull = rules.memory * histories[i].pull;
    bool is_within_reach = false;
    Spring spring = {(real4)0, (real4)0};

    real radius = GREATER(rules.reach, NEIGHBOURHOOD * gates.line_spacing);
    int point = nearest_point(scan_nodes, scan_points, trusts, site, radius);
    if (point != NO_POINT) {
        // How the site lies to that point. Its height is along its own normal or the scan's, whichever gives more.
        real4 scan_normal = scan_normals ? gates.normal_sign * row_of(scan_normals, point) : (real4)0;
        if (squared_length(scan_normal) == 0) scan_normal = feet[point].normal;
        real spacing = GREATER(spacings[point], (real)gates.line_spacing);
        real4 offset = row_of(scan_points, point) - site;
        real distance = length_of(offset);
        real own_height = fabs(inner(offset, normal));
        real height = GREATER(own_height, fabs(inner(offset, scan_normal)));

        // Whether the scan covers it. Surface that is only dragged along must not come within reach, and drag more.
        bool started_near = length_of(row_of(scan_points, point) - first_site) < rules.furthest_drag + spacing;
        is_within_reach = started_near && distance < rules.reach;
        bool is_among_points = started_near && distance < spacing;
        bool is_beneath = is_within_reach && own_height > ABOVE * distance;
        if (inner(normal, scan_normal) > 0 && (is_among_points || is_beneath)) is_scanned = true;

        // How hard it is pulled. A rim shows only at a point that the surface has reached, and so given a plane.
        real gap = GAP * spacing;
        real new_pull = is_scanned && is_within_reach ? share_of_pull(distance, height, gap) : 0;
        if (new_pull > 0 && is_among_sparse_points(sparse_nodes, scan_points, spacings, trusts, site)) new_pull = 0;
        bool may_be_rim = rules.has_rims && distance > gap && length_of(feet[point].offset) < spacing;
        if (may_be_rim && new_pull + pull > 0 &&
            is_beyond_rim(scan_nodes, scan_points, trusts, site, point, scan_normal, spacing)) {
            new_pull = 0;
            pull *= KEPT_BEYOND_RIM;
        }
        pull = GREATER(pull, new_pull);

        // A site that is among the points, or beside them, is pulled only along its normal. It is free to slide.
        bool is_off = distance > gap && height > LEAST_STEEPNESS * distance;
        real weight = rules.pull * pull * (scan_weights ? scan_weights[point] : 1);
        spring = spring_along(is_off ? offset / distance : normal, offset, weight);
    }
    if (!is_scanned) {
        atomic_inc(unscanned_count);
        real hold = point == NO_POINT ? rules.far_hold : rules.near_hold;
        spring.axis.w = is_within_reach ? HOLD_WITHIN_REACH * hold : hold;
        spring.force.xyz = spring.axis.w * (first_site - site).xyz;
    }
    histories[i].is_scanned = is_scanned ? 1 : 0;
    histories[i].pull = pull;

    long pair = point_count + i;
    bool has_spring = largest(fabs(spring.axis)) > 0 || spring.axis.w > 0;
    faces[pair] = has_spring ? site_faces[i] : -1;
    uvs[pair] = site_uvs[i];
    springs[pair] = spring;
}
