// Passing the triangles that are plainly good, from their corners alone (tessellate/checking.py).
// One work-item does one triangle. Those that it does not pass are *suspects*, which check.cl samples.
//
// Along an edge, the surface's height over the chord is 0 at both ends, and the two normals give its slopes there.
// That decides a cubic in the share t of the way:
//
//      height = bulge t (1 - t) + wave t (1 - t) (1 - 2t)
//
// The three bulges decide a quadratic over the triangle, whose peak has a closed form. The waves, and the triangle's
// size, say how far that can be trusted.

#include "tessellate/samples.cl"
#include "tessellate/targets.cl"
#include <subdivlab.tessellate.traits:FACE_TRAITS>

#define WAVE_WEIGHT 0.15f     // a wave peaks at 0.096 on its edge. The rest allows for one inside the triangle
#define LARGEST_TRUSTED 0.51f  // of a triangle, as a share of one polynomial piece of the surface
#define SIZE_MARGIN 1.0f      // for the terms beyond the cubic, times that share squared
#define SWERVE_MARGIN 1.5f     // for what the survey does not show
#define LEAST_COSINE 0.7f     // between the triangle's normal and that at each corner

// The largest magnitude of a x y + b y z + c z x, where x, y and z are barycentric coordinates.
INLINE real peak_of_quadratic(real a, real b, real c) {
    bool have_one_sign = a * b > 0 && b * c > 0;
    a = fabs(a);
    b = fabs(b);
    c = fabs(c);
    real largest = largest_of(a, b, c);
    // With a, b and c for squared sides, the peak is inside if the triangle is acute. It is the circumradius squared.
    bool is_inside = have_one_sign && 2 * largest < a + b + c;
    return is_inside ? a * b * c / (2 * (a * b + b * c + c * a) - (a * a + b * b + c * c)) : largest / 4;
}

// Whether a triangle touches a vertex where the surface is no polynomial, or has an edge along a sharp arc. Normals
// do not show how such an arc curves within the surface.
INLINE bool touches_a_feature(global const int *sample_arcs, global const Arc *arcs, global const int *arc_samples,
                              int start, int end) {
    int arc = sample_arcs[start];
    if (arc == NONE) return false;
    if (arcs[arc].starts_irregular && arc_samples[arc] == start) return true;
    return arcs[arc].is_sharp && arc_along(sample_arcs, arcs, arc_samples, start, end) != NONE;
}

INLINE bool is_plainly_good(SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits, int3 corners) {
    int a = corners.x;
    int b = corners.y;
    int c = corners.z;
    real3 ab = (vload3(b, points) - vload3(a, points)) * targets.scale;
    real3 bc = (vload3(c, points) - vload3(b, points)) * targets.scale;
    real3 ca = (vload3(a, points) - vload3(c, points)) * targets.scale;
    real3 normal_a = vload3(a, normals);
    real3 normal_b = vload3(b, normals);
    real3 normal_c = vload3(c, normals);
    real2 uv_a = vload2(a, uvs);
    real2 uv_b = vload2(b, uvs);
    real2 uv_c = vload2(c, uvs);
    int face = faces[a];
    Limits limits = limits_in_triangle(targets, face_limits, face, uv_a, uv_b, uv_c);

    real3 start_slopes = -(real3)(inner(ab, normal_a), inner(bc, normal_b), inner(ca, normal_c));
    real3 end_slopes = (real3)(inner(ab, normal_b), inner(bc, normal_c), inner(ca, normal_a));
    real3 bulges = (start_slopes + end_slopes) / (2 * limits.tolerance);
    real3 waves = (start_slopes - end_slopes) / (2 * limits.tolerance);
    real extent = extent_of(uv_a, uv_b, uv_c);
    real size = extent * traits[face].details;
    real error = peak_of_quadratic(bulges.x, bulges.y, bulges.z) + WAVE_WEIGHT * largest_part(waves);
    error *= 1 + SIZE_MARGIN * size * size;

    // A ridge that swerves leaves a chord by its length times the angle over 8, and the chord then lies on its flank.
    real3 squared_lengths = (real3)(squared(ab), squared(bc), squared(ca));
    real3 squared_turns = (real3)(squared(normal_b - normal_a), squared(normal_c - normal_b), squared(normal_a - normal_c));
    real curvature = sqrt(largest_part(squared_turns / squared_lengths));
    real aside = SWERVE_MARGIN * traits[face].swerve * extent / 8;
    error += curvature * largest_part(squared_lengths) * aside * aside / (2 * limits.tolerance);
    if (!(size <= LARGEST_TRUSTED && error <= 1)) return false;

    if (!(largest_part(squared_lengths) <= limits.max_edge * limits.max_edge)) return false;

    real3 area = cross(ab, bc);
    real facing = least_of(inner(area, normal_a), inner(area, normal_b), inner(area, normal_c));
    if (!(facing > 0 && facing * facing > LEAST_COSINE * LEAST_COSINE * squared(area))) return false;

    return !touches_a_feature(sample_arcs, arcs, arc_samples, a, b) &&
           !touches_a_feature(sample_arcs, arcs, arc_samples, b, c) &&
           !touches_a_feature(sample_arcs, arcs, arc_samples, c, a);
}

// `listed` has the triangles to look at, with NONE in gaps. If it is null, they are all.
INLINE int listed_triangle(global const int *listed, int i) { return listed ? listed[i] : i; }

KERNEL screen_triangles(int count, global const int *listed, global const int *triangles, SAMPLE_PARAMETERS,
                        TARGET_PARAMETERS, global const FaceTraits *traits, global int *are_suspect) {
    int i = get_global_id(0);
    if (i >= count) return;
    int triangle = listed_triangle(listed, i);
    bool is_suspect = triangle != NONE;
    if (is_suspect && !targets.is_displaced)
        is_suspect = !is_plainly_good(SAMPLE_ARGUMENTS, targets, face_limits, traits, vload3(triangle, triangles));
    are_suspect[i] = is_suspect ? 1 : 0;
}

// `places` is the scan of `are_suspect`.
KERNEL list_suspects(int count, global const int *listed, global const int *places, global int *suspects) {
    int i = get_global_id(0);
    if (i < count && places[i + 1] > places[i]) suspects[places[i]] = listed_triangle(listed, i);
}
