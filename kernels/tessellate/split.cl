// Halving the edges that were asked for, in all the triangles that have them (tessellate/splitting.py).
//
// So there is never a T-junction. A triangle gains one sample and one triangle for each of its edges that is split,
// and one scan numbers both. Most triangles have none, so a work-item takes a block of them.
//
//           c                 c                 c
//          /|\               /|\               / \
//         / | \             / | bc           ca---bc
//        /  |  \           /  |/ \           / \ / \
//       a---ab--b         a---ab--b         a---ab--b
//
// Constant: SPLIT_BLOCK, the triangles of a block. It is 32 at most.

#include "tessellate/requests.cl"

#define FIRST_ROUND 1

// Added to a new sample's number if it should not be its edge's owner. The lowest number wins.
#define RELUCTANT (1 << 30)

// The request for each edge of a triangle, or NONE.
INLINE int3 requests_of(global const Request *requests, SAMPLE_PARAMETERS, int3 corners) {
    return (int3)(find_request(requests, SAMPLE_ARGUMENTS, corners.x, corners.y),
                  find_request(requests, SAMPLE_ARGUMENTS, corners.y, corners.z),
                  find_request(requests, SAMPLE_ARGUMENTS, corners.z, corners.x));
}

// Whether any of the Ptex faces from `range.x` to `range.y` has an edge that is to be split.
INLINE bool has_requests(REQUEST_PARAMETERS, int2 range) {
    for (int face = range.x; face <= range.y; ++face)
        if (face_logs[face].last_round == this_round) return true;
    return false;
}

// 1 if two corners of a triangle may be ends of requested edges, and otherwise 0. This does not branch.
INLINE uint is_candidate(SAMPLE_PARAMETERS, global const int *corners, uchar this_round) {
    uint ends = 0;
#pragma unroll
    for (int k = 0; k < 3; ++k) ends += end_rounds[owners[corners[k]]] == this_round;
    return ends / 2;
}

// Finds the set of a block's triangles that are split, and counts their split edges and them. It looks only at Ptex
// faces that have requests, so a round with few is quick.
//
// The `diced_count` triangles of the dicing are in the order of their faces, and the first round notes each block's
// range of those in `block_faces`. Each later triangle came with a sample of the same face.
//
// The row after the scan's total gets the flips and the slivers of the tally, so that the host can read both at once.
KERNEL count_splits(int count, int triangle_count, int sample_count, int diced_count, global const int *triangles,
                    SAMPLE_PARAMETERS, REQUEST_PARAMETERS, global int2 *block_faces, global uint *block_sets,
                    global int2 *block_splits) {
    int block = get_global_id(0);
    if (block >= count) return;
    if (block == 0) {
        block_splits[count + 1] = (int2)(tally->flips, tally->slivers);
        tally->suspects = tally->requests = 0;
    }
    int first = block * SPLIT_BLOCK;
    int diced = clamp(diced_count - first, 0, SPLIT_BLOCK);
    triangles += 3 * first;

    uint candidates = 0;
    if (diced > 0) {
        if (this_round == FIRST_ROUND)
            block_faces[block] = (int2)(faces[triangles[0]], faces[triangles[3 * diced - 1]]);
        if (has_requests(REQUEST_ARGUMENTS, block_faces[block])) {
            // Each step needs the one before, which keeps a CPU's compiler from using its slow gathers.
            uint last_bit = 1u << (diced - 1);
            for (int i = 0; i < diced; ++i)
                candidates = candidates / 2 + last_bit * is_candidate(SAMPLE_ARGUMENTS, triangles + 3 * i, this_round);
        }
    }
    for (int i = diced; i < min(SPLIT_BLOCK, triangle_count - first); ++i) {
        int face = faces[sample_count - triangle_count + first + i];
        if (face_logs[face].last_round != this_round) continue;
        candidates |= is_candidate(SAMPLE_ARGUMENTS, triangles + 3 * i, this_round) << i;
    }

    int split_edges = 0;
    uint split_set = 0;
    for (; candidates; candidates &= candidates - 1) {
        int i = first_of(candidates);
        int3 found = requests_of(requests, SAMPLE_ARGUMENTS, vload3(i, triangles));
        int splits = (found.x != NONE) + (found.y != NONE) + (found.z != NONE);
        split_edges += splits;
        split_set |= (uint)(splits > 0) << i;
    }
    block_sets[block] = split_set;
    block_splits[block] = (int2)(split_edges, popcount(split_set));
}

// Writes a new sample in the middle of an edge. Until `settle_requests` runs, it has its request in place of its owner.
INLINE void add_middle(SAMPLE_PARAMETERS, global Request *requests, int request, int start, int end, int middle) {
    int arc = arc_along(SAMPLE_ARGUMENTS, start, end);
    real2 uv = (uv_of_end(SAMPLE_ARGUMENTS, start, end) + uv_of_end(SAMPLE_ARGUMENTS, end, start)) / 2;
    int its_features = arc != NONE && arcs[arc].is_sharp ? ON_SHARP_ARC : 0;
    place_sample(SAMPLE_ARGUMENTS, middle, faces[start], uv, request, arc, its_features);
    // One side owns a whole arc, so that a displacement that jumps there does not zigzag.
    bool is_owner = arc == NONE || arcs[arc].edge_owner == arc;
    atomic_min(&requests[request].middle, is_owner ? middle : middle + RELUCTANT);
}

// Writes a triangle's parts: the first in its own place, and the others from `first_new` on. An edge that is not split
// has NONE for its middle.
INLINE void write_parts(global const Surfel *surfels, real scale, const int *corners, const int *middles, int splits,
                        global int *triangles, int triangle, int first_new) {
    // Turn it so that edge ab is split, and of two split edges the other is bc.
    int k = 0;
    while (k < 2 && (middles[k] == NONE || (splits == 2 && middles[NEXT(k)] == NONE))) ++k;
    int a = corners[k];
    int b = corners[NEXT(k)];
    int c = corners[NEXT(NEXT(k))];
    int ab = middles[k];
    int bc = middles[NEXT(k)];
    int ca = middles[NEXT(NEXT(k))];

    if (splits == 1) {
        vstore3((int3)(a, ab, c), triangle, triangles);
        vstore3((int3)(ab, b, c), first_new, triangles);
        return;
    }
    vstore3((int3)(ab, b, bc), triangle, triangles);
    if (splits == 3) {
        vstore3((int3)(a, ab, ca), first_new, triangles);
        vstore3((int3)(ca, bc, c), first_new + 1, triangles);
        vstore3((int3)(ab, bc, ca), first_new + 2, triangles);
        return;
    }
    // What is left is a quad, whose shorter diagonal ends in the middle of the longer edge.
    real3 to_a = (surfels[a].POINT - surfels[b].POINT) * scale;
    real3 to_c = (surfels[c].POINT - surfels[b].POINT) * scale;
    bool ab_is_longer = squared(to_a) >= squared(to_c);
    vstore3(ab_is_longer ? (int3)(a, ab, c) : (int3)(a, ab, bc), first_new, triangles);
    vstore3(ab_is_longer ? (int3)(ab, bc, c) : (int3)(a, bc, c), first_new + 1, triangles);
}

// `block_splits` is scanned. `changed` gets all the parts.
KERNEL split_triangles(int count, int triangle_count, int sample_count, global const uint *block_sets,
                       global const int2 *block_splits, real scale, global int *triangles, SAMPLE_PARAMETERS,
                       global Request *requests, global int *changed) {
    int block = get_global_id(0);
    if (block >= count || !block_sets[block]) return;
    int split = block_splits[block].x;
    changed += block_splits[block].x + block_splits[block].y;
    for (uint set = block_sets[block]; set; set &= set - 1) {
        int triangle = block * SPLIT_BLOCK + first_of(set);
        int3 samples = vload3(triangle, triangles);
        int3 found = requests_of(requests, SAMPLE_ARGUMENTS, samples);
        int corners[3] = {samples.x, samples.y, samples.z};
        int edge_requests[3] = {found.x, found.y, found.z};
        int middles[3] = {NONE, NONE, NONE};
        int first_split = split;
        for (int k = 0; k < 3; ++k) {
            if (edge_requests[k] == NONE) continue;
            middles[k] = sample_count + split;
            add_middle(SAMPLE_ARGUMENTS, requests, edge_requests[k], corners[k], corners[NEXT(k)], middles[k]);
            *changed++ = triangle_count + split;
            ++split;
        }
        int splits = split - first_split;
        write_parts(surfels, scale, corners, middles, splits, triangles, triangle, triangle_count + first_split);
        *changed++ = triangle;
    }
}

// Gives the new samples, which start at `first`, their owners, and empties the set of requests. One work-item does one.
KERNEL settle_requests(int count, int first, global const Request *requests, global int *owners,
                       global int *first_requests) {
    int i = get_global_id(0);
    if (i >= count) return;
    Request request = requests[owners[first + i]];
    owners[first + i] = request.middle % RELUCTANT;
    first_requests[request.lower_end] = NONE;
}
