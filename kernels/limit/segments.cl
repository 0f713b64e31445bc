// Sorting samples by their polynomials, and cutting them into segments. limit/segments.py has a picture.
//
// A sample's key is `record * polynomials_per_patch + number`. One with no patch has `no_key`, which sorts last.
//
// Constants: those of locate.cl; BATCH, a multiple of LANES.

#include "limit/locate.cl"
#include <subdivlab.limit.segments:SEGMENT>
#include <subdivlab.limit.segments:SEGMENT_SIZES>

typedef JOINED(REAL, 2) real2;

// One work-item takes BATCH samples. A sample's place is its (s, t), and its Jacobian that of (s, t) by (u, v).
KERNEL key_samples(global const PatchRecord *records, PatchCounts counts, global const uint *top,
                   global const uint *entries, SegmentSizes sizes, global const FACE *faces, long face_start,
                   global const coordinate *uvs, long uv_start, global uint *keys, global int *order,
                   global real2 *places, global real4 *jacobians) {
    Quadtree tree = {entries, top, counts.top_depth};
    long batch_start = get_global_id(0) * BATCH;
    long batch_end = min(batch_start + BATCH, (long)sizes.sample_count);
    for (long first = batch_start; first < batch_end; first += LANES) {
        int left = batch_end - first;
        SampleLanes samples;
        read_samples(&samples, faces + face_start + first, uvs + uv_start + 2 * first, left);
        LocationLanes locations;
        locate(&locations, tree, records, counts, &samples);
        for (int lane = 0; lane < LANES && lane < left; ++lane) {
            Location at = location_in_lane(&locations, lane);
            long sample = first + lane;
            keys[sample] = at.record == ABSENT ? sizes.no_key : at.record * sizes.polynomials_per_patch + at.number;
            order[sample] = sample;
            places[sample] = (real2)(at.s, at.t);
            jacobians[sample] = (real4)(at.ds_du, at.dt_du, at.ds_dv, at.dt_dv);
        }
    }
}

// ---- One work-item takes one block of the sorted keys

INLINE int block_start(SegmentSizes sizes, long block) {
    return min(block * sizes.block_length, (long)sizes.sample_count);
}

KERNEL count_segments(SegmentSizes sizes, global const uint *keys, global int *segment_counts) {
    long block = get_global_id(0);
    int start = block_start(sizes, block);
    int end = block_start(sizes, block + 1);
    if (start == end) return;
    int count = 1;
    for (int i = start + 1; i < end; ++i) count += keys[i] != keys[i - 1];
    segment_counts[block] = count - (keys[end - 1] == sizes.no_key);
}

// `first_segments` is the prefix sum of those counts.
KERNEL list_segments(SegmentSizes sizes, global const uint *keys, global const int *first_segments,
                     global Segment *segments) {
    long block = get_global_id(0);
    int start = block_start(sizes, block);
    int end = block_start(sizes, block + 1);
    if (start == end) return;
    global Segment *next = segments + first_segments[block];
    for (int i = start; i < end && keys[i] != sizes.no_key; ++i) {
        uint key = keys[i];
        if (i + 1 < end && keys[i + 1] == key) continue;
        Segment segment = {start, i + 1, key / sizes.polynomials_per_patch, key % sizes.polynomials_per_patch};
        *next++ = segment;
        start = i + 1;
    }
}

// ---- One work-item takes BATCH patches. The end that follows the last counts as one too

KERNEL find_first_segments(global const Segment *segments, int segment_count, int patch_count,
                           global int *first_segments) {
    int first_patch = get_global_id(0) * BATCH;
    if (first_patch > patch_count) return;
    int low = 0;
    int high = segment_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        bool is_before = segments[middle].record < first_patch;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    for (int patch = first_patch; patch < first_patch + BATCH && patch <= patch_count; ++patch) {
        while (low < segment_count && segments[low].record < patch) ++low;
        first_segments[patch] = low;
    }
}
