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

#include "tessellate/requests.cl"
#include <subdivlab.tessellate.splitting:SPLIT_SIZES>

#define MOST_MARKS_READ 64  // beyond which it is quicker to look at a block's triangles

// Added to a new sample's number if it should not be its edge's owner. The lowest number wins.
#define RELUCTANT (1 << 30)

// The request for each edge of a triangle, or NONE.
INLINE int3 requests_of(REQUEST_PARAMETERS, global const int *owners, int3 corners) {
    int a = owners[corners.x];
    int b = owners[corners.y];
    int c = owners[corners.z];
    global const int *firsts = first_requests(REQUEST_ARGUMENTS);
    if (max(max(firsts[a], firsts[b]), firsts[c]) == NONE) return NONE;
    return (int3)(find_request(REQUEST_ARGUMENTS, a, b), find_request(REQUEST_ARGUMENTS, b, c),
                  find_request(REQUEST_ARGUMENTS, c, a));
}

// Whether any of the Ptex faces from `range.x` to `range.y` may have an edge that is to be split.
INLINE bool may_have_requests(REQUEST_PARAMETERS, int2 range) {
    if (range.y - range.x > MOST_MARKS_READ) return true;
    for (int face = range.x; face <= range.y; ++face)
        if (face_marks(REQUEST_ARGUMENTS)[face] == MARKED) return true;
    return false;
}

// Counts a block's split edges, and its triangles that have any.
//
// The first `known_blocks` were full in an earlier round, and each has noted the range of its Ptex faces in
// `block_faces`. So a round with few requests looks at few triangles.
KERNEL count_splits(int count, int triangle_count, global const int *triangles, global const int *faces,
                    global const int *owners, REQUEST_PARAMETERS, int known_blocks, global int2 *block_faces,
                    global int2 *block_splits) {
    int block = get_global_id(0);
    if (block >= count) return;
    int first = block * SPLIT_BLOCK;
    int end = min(first + SPLIT_BLOCK, triangle_count);
    if (block >= known_blocks) {
        int2 range = (int2)(INT_MAX, 0);
        for (int triangle = first; triangle < end; ++triangle) {
            int face = faces[triangles[3 * triangle]];
            range = (int2)(min(range.x, face), max(range.y, face));
        }
        block_faces[block] = range;
    }

    int2 counts = 0;
    if (may_have_requests(REQUEST_ARGUMENTS, block_faces[block])) {
        for (int triangle = first; triangle < end; ++triangle) {
            int3 found = requests_of(REQUEST_ARGUMENTS, owners, vload3(triangle, triangles));
            int splits = (found.x != NONE ? 1 : 0) + (found.y != NONE ? 1 : 0) + (found.z != NONE ? 1 : 0);
            counts += (int2)(splits, min(splits, 1));
        }
    }
    block_splits[block] = counts;
}

// Writes a new sample in the middle of an edge. Until `find_owners` runs, it has its request in place of its owner.
INLINE void add_middle(SAMPLE_PARAMETERS, global Request *requests, int request, int start, int end, int middle) {
    int arc = arc_along(sample_arcs, arcs, arc_samples, start, end);
    faces[middle] = faces[start];
    vstore2((vload2(start, uvs) + vload2(end, uvs)) / 2, middle, uvs);
    sample_arcs[middle] = arc;
    owners[middle] = request;
    // One side owns a whole arc, so that a displacement that jumps there does not zigzag.
    bool is_owner = arc == NONE || arcs[arc].edge_owner == arc;
    atomic_min(&requests[request].middle, is_owner ? middle : middle + RELUCTANT);
}

// Writes a triangle's parts: the first in its own place, and the others from `first_new` on. An edge that is not split
// has NONE for its middle.
INLINE void write_parts(global const real *points, real scale, const int *corners, const int *middles, int splits,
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
    real3 to_a = (vload3(a, points) - vload3(b, points)) * scale;
    real3 to_c = (vload3(c, points) - vload3(b, points)) * scale;
    bool ab_is_longer = squared(to_a) >= squared(to_c);
    vstore3(ab_is_longer ? (int3)(a, ab, c) : (int3)(a, ab, bc), first_new, triangles);
    vstore3(ab_is_longer ? (int3)(ab, bc, c) : (int3)(a, bc, c), first_new + 1, triangles);
}

// `block_splits` is scanned. `changed` gets all the parts.
KERNEL split_triangles(int count, int triangle_count, int sample_count, global const int2 *block_splits, real scale,
                       global int *triangles, SAMPLE_PARAMETERS, REQUEST_PARAMETERS, global int *changed) {
    int block = get_global_id(0);
    if (block >= count) return;
    int split = block_splits[block].x;
    changed += block_splits[block].x + block_splits[block].y;
    for (int triangle = block * SPLIT_BLOCK; split < block_splits[block + 1].x; ++triangle) {
        int3 samples = vload3(triangle, triangles);
        int3 found = requests_of(REQUEST_ARGUMENTS, owners, samples);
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
        if (splits == 0) continue;
        write_parts(points, scale, corners, middles, splits, triangles, triangle, triangle_count + first_split);
        *changed++ = triangle;
    }
}

// One work-item does one of the new samples, which start at `first`.
KERNEL find_owners(int count, int first, global const Request *requests, global int *owners) {
    int i = get_global_id(0);
    if (i < count) owners[first + i] = requests[owners[first + i]].middle % RELUCTANT;
}
