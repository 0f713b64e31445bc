// Judging triangles from their corners alone, where that is enough (tessellate/checking.py). The others are
// *suspects*, which check.cl samples.
//
// Along an edge, the surface's height over the chord is 0 at both ends, and the two normals give its slopes there.
// That decides a cubic in the share t of the way:
//
//      height = bulge t (1 - t) + wave t (1 - t) (1 - 2t)
//
// The three bulges decide a quadratic over the triangle, whose peak has a closed form. Three things add doubt to it:
// the waves, the triangle's size, and *swerving*. A ridge that swerves leaves a chord on its flank, where the surface
// is lower than the slopes at the ends can tell.

#include "tessellate/requests.cl"
#include "tessellate/targets.cl"
#include <subdivlab.tessellate.checking:CHECK_SIZES>
#include <subdivlab.tessellate.traits:FACE_TRAITS>

#define WAVE_WEIGHT 0.12f      // a wave peaks at 0.096 on its edge. The rest allows for one inside the triangle
#define SIZE_MARGIN 0.8f       // for the terms beyond the cubic, times the size squared
#define SWERVE_MARGIN 1.5f     // for the curvature across a ridge, which the corners show only on average
#define SHARPEST_SWERVE 8.0f   // in radians over one polynomial piece. A line that turns by a leaves its chord by a / 8
#define LARGEST_TRUSTED 0.51f  // size of a triangle, as a share of one polynomial piece of the surface
#define LEAST_COSINE 0.7f      // between the triangle's normal and that at each corner
#define LIKELY_TO_FAIL 0.9f    // a peak of this share of the tolerance would not pass check.cl either,
#define MOST_DOUBT 0.5f        // unless the doubt is more than this share of the peak

// A verdict is the set of edges to split, or else one of these.
#define GOOD 0
#define SUSPECT 8

// ---- A triangle's three corners, or its three edges, are worked on at once. The fourth lane repeats the first

typedef struct {
    real4 x, y, z;
} Vectors;

INLINE real4 following(real4 lanes) { return lanes.s1201; }
INLINE real largest_lane(real4 lanes) { return largest_of(lanes.s0, lanes.s1, lanes.s2); }
INLINE real least_lane(real4 lanes) { return least_of(lanes.s0, lanes.s1, lanes.s2); }
INLINE real4 inners(Vectors a, Vectors b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

// Reading four numbers is quicker than reading three. The arrays have a spare row for that.
INLINE Vectors at_corners(global const real *vectors, int3 corners) {
    real4 a = vload4(0, vectors + 3 * (size_t)corners.x);
    real4 b = vload4(0, vectors + 3 * (size_t)corners.y);
    real4 c = vload4(0, vectors + 3 * (size_t)corners.z);
    Vectors lanes = {(real4)(a.x, b.x, c.x, a.x), (real4)(a.y, b.y, c.y, a.y), (real4)(a.z, b.z, c.z, a.z)};
    return lanes;
}

INLINE Vectors along_edges(Vectors v, real scale) {
    Vectors lanes = {(following(v.x) - v.x) * scale, (following(v.y) - v.y) * scale, (following(v.z) - v.z) * scale};
    return lanes;
}

// Twice the vector area, in every lane.
INLINE Vectors areas_of(Vectors edges) {
    Vectors next = {following(edges.x), following(edges.y), following(edges.z)};
    Vectors lanes = {edges.y * next.z - edges.z * next.y, edges.z * next.x - edges.x * next.z,
                     edges.x * next.y - edges.y * next.x};
    return lanes;
}

INLINE Vectors combined(Vectors a, real4 a_weights, Vectors b, real4 b_weights) {
    Vectors lanes = {a.x * a_weights + b.x * b_weights, a.y * a_weights + b.y * b_weights,
                     a.z * a_weights + b.z * b_weights};
    return lanes;
}

// ---- The verdict

// The largest magnitude of a x y + b y z + c z x, where x, y and z are barycentric coordinates.
INLINE real peak_of_quadratic(real4 coefficients) {
    real4 products = coefficients * following(coefficients);
    real4 sizes = fabs(coefficients);
    real largest = largest_lane(sizes);
    real sum = sizes.s0 + sizes.s1 + sizes.s2;
    // With the three for squared sides, the peak is inside if the triangle is acute. It is the circumradius squared.
    real inside = products.s0 * sizes.s2 / (4 * (products.s0 + products.s1 + products.s2) - sum * sum);
    return LESSER(least_lane(products), sum - 2 * largest) > 0 ? inside : largest / 4;
}

// Toward a tight corner, a polynomial piece is about as large as its distance from there.
INLINE real pieces_per_unit(FaceTraits traits, real4 u, real4 v) {
    real pieces = traits.details;
    for (int corner = 0; traits.tight_corners >> corner; ++corner) {
        if (!(traits.tight_corners & 1 << corner)) continue;
        real4 distances = GREATER(fabs(u - corner % 2), fabs(v - corner / 2));
        pieces = GREATER(pieces, 1 / largest_lane(distances));
    }
    return pieces;
}

// How far a cubic may stray from its chord, given its derivative at one end.
INLINE real straying(real3 chord, real3 tangent) { return magnitude(cross(tangent, chord)) / (4 * magnitude(chord)); }

// Whether an edge starts at a vertex where the surface is no polynomial, or may stray too far from a sharp arc.
INLINE bool is_unsafe_on_arc(SAMPLE_PARAMETERS, real scale, real tolerance, int start, int end) {
    int arc = sample_arcs[start];
    if (arc == NONE) return false;
    if (arcs[arc].starts_irregular && arc_samples[arc] == start) return true;
    if (!arcs[arc].is_sharp || arc_along(sample_arcs, arcs, arc_samples, start, end) == NONE) return false;
    real2 step = (vload2(end, uvs) - vload2(start, uvs)) * scale;
    real3 chord = (vload3(end, points) - vload3(start, points)) * scale;
    real at_start = straying(chord, vload3(start, du) * step.x + vload3(start, dv) * step.y);
    real at_end = straying(chord, vload3(end, du) * step.x + vload3(end, dv) * step.y);
    return !(at_start <= tolerance && at_end <= tolerance);
}

INLINE int verdict_on(SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits, int3 corners) {
    int face = faces[corners.x];
    real2 uv_a = vload2(corners.x, uvs);
    real2 uv_b = vload2(corners.y, uvs);
    real2 uv_c = vload2(corners.z, uvs);
    Limits limits = limits_in_triangle(targets, face_limits, face, uv_a, uv_b, uv_c);
    real4 u = (real4)(uv_a.x, uv_b.x, uv_c.x, uv_a.x);
    real4 v = (real4)(uv_a.y, uv_b.y, uv_c.y, uv_a.y);
    real4 u_steps = following(u) - u;
    real4 v_steps = following(v) - v;
    real4 extents = GREATER(fabs(u_steps), fabs(v_steps));
    real size = largest_lane(extents) * pieces_per_unit(traits[face], u, v);

    // Heights are in tolerances.
    real per_tolerance = 1 / limits.tolerance;
    Vectors edges = along_edges(at_corners(points, corners), targets.scale);
    Vectors corner_normals = at_corners(normals, corners);
    Vectors turns = along_edges(corner_normals, 1);
    real4 bulges = inners(edges, turns) * (per_tolerance / 2);
    real4 waves = inners(edges, corner_normals) * per_tolerance + bulges;
    real peak = peak_of_quadratic(bulges);

    real doubt = WAVE_WEIGHT * largest_lane(fabs(waves)) + SIZE_MARGIN * size * size * peak;

    // A chord that is x to the side of a ridge is lower by the curvature across it times x^2 / 2. For most triangles,
    // the sharpest swerve that is at all likely would do no harm, and the tangents need not be read.
    real4 squared_lengths = inners(edges, edges);
    real curvature = sqrt(largest_lane(inners(turns, turns) / squared_lengths));
    real drop_per_squared_swerve = SWERVE_MARGIN * curvature * per_tolerance / 2;
    real squared_swerve = largest_lane(squared_lengths) * size * size * (SHARPEST_SWERVE * SHARPEST_SWERVE / 64);
    if (peak + doubt + drop_per_squared_swerve * squared_swerve > 1) {
        // A line of the surface that starts along the tangent leaves the chord by a quarter of the part across it.
        Vectors tangents = combined(at_corners(du, corners), u_steps * targets.scale, at_corners(dv, corners),
                                    v_steps * targets.scale);
        real4 along = inners(tangents, edges);
        squared_swerve = largest_lane(inners(tangents, tangents) - along * along / squared_lengths) / 16;
    }
    doubt += drop_per_squared_swerve * squared_swerve;

    Vectors areas = areas_of(edges);
    real4 facing = inners(areas, corner_normals);
    bool faces_out = least_lane(facing * fabs(facing) - LEAST_COSINE * LEAST_COSINE * inners(areas, areas)) > 0;
    if (!faces_out || size > LARGEST_TRUSTED) return SUSPECT;

    if (!(peak + doubt <= 1)) {
        if (!(peak > LIKELY_TO_FAIL && doubt < MOST_DOUBT * peak) || least_lane(extents) <= SHORTEST_IN_UV) return SUSPECT;
        real errors[3] = {fabs(bulges.s0) / 4, fabs(bulges.s1) / 4, fabs(bulges.s2) / 4};
        return edges_with_most(errors, 1);
    }
    if (largest_lane(squared_lengths) > limits.max_edge * limits.max_edge) return SUSPECT;
    if (max(max(sample_arcs[corners.x], sample_arcs[corners.y]), sample_arcs[corners.z]) == NONE) return GOOD;
    real allowed = limits.tolerance / (1 + SIZE_MARGIN * size * size);
    bool is_unsafe = is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, corners.x, corners.y) ||
                     is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, corners.y, corners.z) ||
                     is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, corners.z, corners.x);
    return is_unsafe ? SUSPECT : GOOD;
}

// ---- The kernels. `listed` has the triangles to look at. If it is null, they are all

INLINE int listed_triangle(global const int *listed, int i) { return listed ? listed[i] : i; }

// One work-item does one triangle. If that plainly fails, it asks for the splits at once.
KERNEL screen_triangles(int count, global const int *listed, global const int *triangles, SAMPLE_PARAMETERS,
                        TARGET_PARAMETERS, global const FaceTraits *traits, REQUEST_PARAMETERS,
                        global uchar *are_suspect) {
    int i = get_global_id(0);
    if (i >= count) return;
    int triangle = listed_triangle(listed, i);
    int verdict = verdict_on(SAMPLE_ARGUMENTS, targets, face_limits, traits, vload3(triangle, triangles));
    are_suspect[i] = verdict == SUSPECT ? 1 : 0;
    if (verdict != GOOD && verdict != SUSPECT)
        request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, triangle, verdict);
}

// Suspects are few, so one work-item counts a block of triangles. After a scan, it lists that block's suspects.
KERNEL count_suspects(int count, int listed_count, global const uchar *are_suspect, global int *block_counts) {
    int block = get_global_id(0);
    if (block >= count) return;
    int suspects = 0;
    for (int i = block * SCREEN_BLOCK; i < min((block + 1) * SCREEN_BLOCK, listed_count); ++i) suspects += are_suspect[i];
    block_counts[block] = suspects;
}

KERNEL list_suspects(int count, global const int *listed, global const uchar *are_suspect,
                     global const int *block_counts, global int *suspects) {
    int block = get_global_id(0);
    if (block >= count) return;
    int place = block_counts[block];
    for (int i = block * SCREEN_BLOCK; place < block_counts[block + 1]; ++i)
        if (are_suspect[i]) suspects[place++] = listed_triangle(listed, i);
}
