// Judging triangles from their corners alone, where that is enough (tessellate/checking.py). The others are
// *suspects*, which check.cl samples. Every triangle comes through here, so one work-item does LANES of them.
//
// Three things add doubt to the peak that estimate.cl finds: the waves, the triangle's size, and *swerving*. A ridge
// that swerves leaves a chord on its flank, where the surface is lower than the slopes at the ends can tell.

#include "compute/prefetch.cl"
#include "tessellate/estimate.cl"
#include "tessellate/requests.cl"
#include "tessellate/targets.cl"
#include <subdivlab.tessellate.traits:FACE_TRAITS>

#define WAVE_WEIGHT 0.12f      // a wave peaks at 0.096 on its edge. The rest allows for one inside the triangle
#define SIZE_MARGIN 0.8f       // for the terms beyond the cubic, times the size squared
#define SWERVE_MARGIN 1.5f     // for the curvature across a ridge, which the corners show only on average
#define SHARPEST_SWERVE 8.0f   // in radians over one polynomial piece. A line that turns by a leaves its chord by a / 8
#define LARGEST_TRUSTED 0.51f  // size of a triangle, as a share of one polynomial piece of the surface
#define LEAST_COSINE 0.7f      // between the triangle's normal and that at each corner
#define LIKELY_TO_FAIL 0.9f    // a peak of this share of the tolerance would not pass check.cl either,
#define MOST_DOUBT 0.5f        // unless the doubt is more than this share of the peak

// ---- The triangles of a work-item

typedef struct {
    Ints triangle;
    Ints corners[3];
    Ints features[3];  // of the corners
    Ints tight_corners;
    Reals details, tolerance, max_edge;
} Batch;

// If fewer than LANES triangles are left, the last is repeated.
INLINE void read_batch(Batch *batch, int first, int listed_count, global const int *listed, global const int *triangles,
                       SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits) {
    batch->tolerance.all = targets.tolerance;
    batch->max_edge.all = targets.max_edge;
    for (int lane = 0; lane < LANES; ++lane) {
        int i = min(first + lane, listed_count - 1);
        int triangle = listed ? listed[i] : i;
        batch->triangle.each[lane] = triangle;
#pragma unroll
        for (int k = 0; k < 3; ++k) {
            int sample = triangles[3 * triangle + k];
            batch->corners[k].each[lane] = sample;
            batch->features[k].each[lane] = features[sample];
        }
        int face = faces[triangles[3 * triangle]];
        batch->details.each[lane] = traits[face].details;
        batch->tight_corners.each[lane] = traits[face].tight_corners;
    }
    for (int lane = 0; face_limits && lane < LANES; ++lane) {
        int a = batch->corners[0].each[lane];
        int b = batch->corners[1].each[lane];
        int c = batch->corners[2].each[lane];
        Limits limits = limits_in_triangle(targets, face_limits, faces[a], surfels[a].PTEX_UV, surfels[b].PTEX_UV,
                                           surfels[c].PTEX_UV);
        batch->tolerance.each[lane] = limits.tolerance;
        batch->max_edge.each[lane] = limits.max_edge;
    }
}

// Toward a tight corner, a polynomial piece is about as large as its distance from there.
INLINE reals pieces_per_unit(const Batch *batch, const Surfels *at) {
    reals pieces = batch->details.all;
    if (!lanes_where(batch->tight_corners.all != 0)) return pieces;
    reals least_u = least_of_three(at[0].u, at[1].u, at[2].u);
    reals least_v = least_of_three(at[0].v, at[1].v, at[2].v);
    reals largest_u = largest_of_three(at[0].u, at[1].u, at[2].u);
    reals largest_v = largest_of_three(at[0].v, at[1].v, at[2].v);
    reals nearest = INFINITY;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
        reals furthest = max(corner % 2 ? 1 - least_u : largest_u, corner / 2 ? 1 - least_v : largest_v);
        nearest = choose((batch->tight_corners.all & 1 << corner) != 0, min(nearest, furthest), nearest);
    }
    return max(pieces, 1 / nearest);
}

// How far the surface's line along an edge may stray from its chord, squared, by its tangent at one end. A parabola
// strays by a quarter of the tangent's part across the chord.
INLINE reals squared_straying(Surfels at, Tangents tangents, Surfels other_end, real scale) {
    Vectors chord = times(minus(other_end.point, at.point), scale);
    Vectors along_u = times(tangents.du, (other_end.u - at.u) * scale);
    Vectors along_v = times(tangents.dv, (other_end.v - at.v) * scale);
    return squares(crosses(plus(along_u, along_v), chord)) / (16 * squares(chord));
}

// ---- The verdicts, as sets of lanes

typedef struct {
    int failed, suspect;
    int astray[3];  // whose edge k is too far from its line on the surface, should it be sharp
} Verdicts;

INLINE void judge(Verdicts *verdicts, const Batch *batch, const Surfels *at, const Estimates *estimates,
                  global const real8 *tangents, real scale) {
    reals tolerance = batch->tolerance.all;
    reals size = estimates->extent * pieces_per_unit(batch, at);
    conditions is_trusted = WHERE(estimates->facing > LEAST_COSINE && size <= LARGEST_TRUSTED &&
                                  estimates->squared_length <= batch->max_edge.all * batch->max_edge.all);

    // A chord that is x to the side of a ridge is lower by the curvature across it times x^2 / 2. For most triangles,
    // the sharpest swerve that is at all likely would do no harm, and the tangents need not be read.
    reals peak = estimates->peak;
    reals doubt = WAVE_WEIGHT * estimates->wave + SIZE_MARGIN * size * size * peak;
    reals drop_rate = SWERVE_MARGIN * estimates->curvature / 2;
    reals squared_swerve = estimates->squared_length * size * size * (SHARPEST_SWERVE * SHARPEST_SWERVE / 64);
    conditions passes = WHERE(peak + doubt + drop_rate * squared_swerve <= tolerance);
    conditions fails = 0;

    conditions may_be_sharp[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        may_be_sharp[k] = (batch->features[k].all & batch->features[NEXT(k)].all & ON_SHARP_ARC) != 0;
        verdicts->astray[k] = 0;
    }
    bool has_sharp_edges = lanes_where(may_be_sharp[0] | may_be_sharp[1] | may_be_sharp[2]);
    if (has_sharp_edges || lanes_where(is_trusted & NOT(passes))) {
        Tangents along[3];
        reals strayings[3];
#pragma unroll
        for (int k = 0; k < 3; ++k) {
            along[k] = tangents_at(tangents, batch->corners[k].each);
            strayings[k] = squared_straying(at[k], along[k], at[NEXT(k)], scale);
        }
        doubt += drop_rate * largest_of_three(strayings[0], strayings[1], strayings[2]);
        passes |= WHERE(peak + doubt <= tolerance);
        fails = is_trusted & NOT(passes) & WHERE(peak > LIKELY_TO_FAIL * tolerance && doubt < MOST_DOUBT * peak);
        if (has_sharp_edges) {
            reals allowed = tolerance / (1 + SIZE_MARGIN * size * size);
#pragma unroll
            for (int k = 0; k < 3; ++k) {
                reals from_end = squared_straying(at[NEXT(k)], along[NEXT(k)], at[k], scale);
                conditions stays = WHERE(strayings[k] <= allowed * allowed && from_end <= allowed * allowed);
                verdicts->astray[k] = lanes_where(may_be_sharp[k] & NOT(stays));
            }
        }
    }
    ints features = batch->features[0].all | batch->features[1].all | batch->features[2].all;
    conditions is_regular = (features & IRREGULAR) == 0;
    verdicts->failed = lanes_where(fails);
    verdicts->suspect = lanes_where(NOT(is_trusted & passes & is_regular));
}

// ---- The kernel

// `listed` has the triangles to look at. If it is null, they are all. For those that plainly fail, this asks for the
// splits at once. The order of the `suspects` varies from run to run, and no result depends on it.
KERNEL screen_triangles(int count, int listed_count, global const int *listed, int is_late,
                        global const int *triangles, SAMPLE_PARAMETERS, TARGET_PARAMETERS,
                        global const FaceTraits *traits, REQUEST_PARAMETERS, global int *suspects) {
    if (get_global_id(0) >= count) return;
    int first = get_global_id(0) * LANES;
    Batch batch;
    read_batch(&batch, first, listed_count, listed, triangles, SAMPLE_ARGUMENTS, targets, face_limits, traits);
    for (int k = 0; k < 3; ++k) {  // an atomic operation would wait for each of these in turn
        prefetch_bytes(owners + batch.corners[k].each[LANES / 2], sizeof(int));
        prefetch_bytes(first_requests + batch.corners[k].each[LANES / 2], sizeof(int));
    }
    Surfels at[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) at[k] = surfels_at(surfels, batch.corners[k].each);
    Estimates estimates;
    estimate(at, targets.scale, &estimates);
    Verdicts verdicts;
    judge(&verdicts, &batch, at, &estimates, tangents, targets.scale);
    if (is_late) verdicts.failed = 0;  // they stay suspects, since only check.cl makes sure that triangles shrink

    int used = (1 << min(listed_count - first, LANES)) - 1;
    for (int lanes = verdicts.failed & used; lanes; lanes &= lanes - 1) {
        int lane = first_lane(lanes);
        real errors[3];
        for (int k = 0; k < 3; ++k) errors[k] = fabs(estimates.bulges[k].each[lane]) / 4;
        Edges edges = edges_with_most(errors, batch.tolerance.each[lane]);
        request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, batch.triangle.each[lane], edges);
    }

    int suspect = verdicts.suspect;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        for (int lanes = verdicts.astray[k]; lanes; lanes &= lanes - 1) {
            int lane = first_lane(lanes);
            int start = batch.corners[k].each[lane];
            if (is_sharp_edge(SAMPLE_ARGUMENTS, start, batch.corners[NEXT(k)].each[lane])) suspect |= 1 << lane;
        }
    }
    suspect &= used & ~verdicts.failed;
    if (!suspect) return;
    suspects += atomic_add(&tally->suspects, popcount(suspect));
    for (int lanes = suspect; lanes; lanes &= lanes - 1) *suspects++ = batch.triangle.each[first_lane(lanes)];
}
