// Judging triangles from their corners alone, where that is enough (tessellate/checking.py). The others are
// *suspects*, which check.cl samples.
//
// Three things add doubt to the peak that estimate.cl finds: the waves, the triangle's size, and *swerving*. A ridge
// that swerves leaves a chord on its flank, where the surface is lower than the slopes at the ends can tell.

#include "tessellate/estimate.cl"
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

// ---- The verdict

// Toward a tight corner, a polynomial piece is about as large as its distance from there.
INLINE real pieces_per_unit(FaceTraits traits, const real2 *uv) {
    real pieces = traits.details;
    for (int corner = 0; traits.tight_corners >> corner; ++corner) {
        if (!(traits.tight_corners & 1 << corner)) continue;
        real2 at = (real2)(corner % 2, corner / 2);
        real furthest = largest_of(extent_of(uv[0] - at), extent_of(uv[1] - at), extent_of(uv[2] - at));
        pieces = GREATER(pieces, 1 / furthest);
    }
    return pieces;
}

// How far the surface's line along an edge may stray from its chord, squared, by its tangent at one end. A parabola
// strays by a quarter of the tangent's part across the chord.
INLINE real squared_straying(SAMPLE_PARAMETERS, real scale, int at, int other_end) {
    real2 step = (vload2(other_end, uvs) - vload2(at, uvs)) * scale;
    real3 chord = (vload3(other_end, points) - vload3(at, points)) * scale;
    real3 tangent = vload3(at, du) * step.x + vload3(at, dv) * step.y;
    return squared(cross(tangent, chord)) / (16 * squared(chord));
}

// Whether an edge starts at a vertex where the surface is no polynomial, or may stray too far from a sharp arc.
INLINE bool is_unsafe_on_arc(SAMPLE_PARAMETERS, real scale, real allowed, int start, int end) {
    int arc = sample_arcs[start];
    if (arc == NONE) return false;
    if (arcs[arc].starts_irregular && arc_samples[arc] == start) return true;
    if (!arcs[arc].is_sharp || arc_along(sample_arcs, arcs, arc_samples, start, end) == NONE) return false;
    return !(squared_straying(SAMPLE_ARGUMENTS, scale, start, end) <= allowed * allowed &&
             squared_straying(SAMPLE_ARGUMENTS, scale, end, start) <= allowed * allowed);
}

INLINE int verdict_on(SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits, int a, int b, int c,
                      const Estimates *estimates, int lane) {
    int face = faces[a];
    Limits limits = {targets.tolerance, targets.max_edge};
    real size = estimates->extent.each[lane] * traits[face].details;
    if (face_limits || traits[face].tight_corners) {
        real2 uv[3] = {vload2(a, uvs), vload2(b, uvs), vload2(c, uvs)};
        limits = limits_in_triangle(targets, face_limits, face, uv[0], uv[1], uv[2]);
        size = estimates->extent.each[lane] * pieces_per_unit(traits[face], uv);
    }
    real squared_length = estimates->squared_length.each[lane];
    if (!(estimates->facing.each[lane] > LEAST_COSINE) || size > LARGEST_TRUSTED) return SUSPECT;
    if (squared_length > limits.max_edge * limits.max_edge) return SUSPECT;

    // A chord that is x to the side of a ridge is lower by the curvature across it times x^2 / 2. For most triangles,
    // the sharpest swerve that is at all likely would do no harm, and the tangents need not be read.
    real peak = estimates->peak.each[lane];
    real doubt = WAVE_WEIGHT * estimates->wave.each[lane] + SIZE_MARGIN * size * size * peak;
    real drop_rate = SWERVE_MARGIN * estimates->curvature.each[lane] / 2;
    real squared_swerve = squared_length * size * size * (SHARPEST_SWERVE * SHARPEST_SWERVE / 64);
    if (!(peak + doubt + drop_rate * squared_swerve <= limits.tolerance)) {
        doubt += drop_rate * largest_of(squared_straying(SAMPLE_ARGUMENTS, targets.scale, a, b),
                                        squared_straying(SAMPLE_ARGUMENTS, targets.scale, b, c),
                                        squared_straying(SAMPLE_ARGUMENTS, targets.scale, c, a));
        if (!(peak + doubt <= limits.tolerance)) {
            bool fails = peak > LIKELY_TO_FAIL * limits.tolerance && doubt < MOST_DOUBT * peak;
            real errors[3];
            for (int k = 0; k < 3; ++k) errors[k] = fabs(estimates->bulges[k].each[lane]) / 4;
            return fails ? edges_with_most(errors, limits.tolerance) : SUSPECT;
        }
    }

    if (!traits[face].has_features) return GOOD;
    if (max(max(sample_arcs[a], sample_arcs[b]), sample_arcs[c]) == NONE) return GOOD;
    real allowed = limits.tolerance / (1 + SIZE_MARGIN * size * size);
    bool is_unsafe = is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, a, b) ||
                     is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, b, c) ||
                     is_unsafe_on_arc(SAMPLE_ARGUMENTS, targets.scale, allowed, c, a);
    return is_unsafe ? SUSPECT : GOOD;
}

// ---- The kernels. `listed` has the triangles to look at. If it is null, they are all

INLINE int listed_triangle(global const int *listed, int i) { return listed ? listed[i] : i; }

// One work-item does LANES triangles. For those that plainly fail, it asks for the splits at once.
KERNEL screen_triangles(int count, int listed_count, global const int *listed, global const int *triangles,
                        SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits, REQUEST_PARAMETERS,
                        global uchar *are_suspect) {
    if (get_global_id(0) >= count) return;
    int first = get_global_id(0) * LANES;
    int corners[3][LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
        int triangle = listed_triangle(listed, min(first + lane, listed_count - 1));
        for (int k = 0; k < 3; ++k) corners[k][lane] = triangles[3 * triangle + k];
    }
    Estimates estimates;
    estimate(SAMPLE_ARGUMENTS, targets.scale, corners, &estimates);

    for (int lane = 0; lane < LANES && first + lane < listed_count; ++lane) {
        int verdict = verdict_on(SAMPLE_ARGUMENTS, targets, face_limits, traits, corners[0][lane], corners[1][lane],
                                 corners[2][lane], &estimates, lane);
        are_suspect[first + lane] = verdict == SUSPECT ? 1 : 0;
        if (verdict == GOOD || verdict == SUSPECT) continue;
        request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, listed_triangle(listed, first + lane), verdict);
    }
}

// Suspects are few, so one work-item counts a block of triangles. After a scan, it lists that block's suspects.
KERNEL count_suspects(int count, int listed_count, global const uchar *are_suspect, global int *block_counts) {
    int block = get_global_id(0);
    if (block >= count) return;
    int suspects = 0;
    for (int i = block * SCREEN_BLOCK; i < min((block + 1) * SCREEN_BLOCK, listed_count); ++i)
        suspects += are_suspect[i];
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
