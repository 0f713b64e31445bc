// Halving the edges that were asked for, in all the triangles that have them (tessellate/splitting.py).
//
// So there is never a T-junction. A triangle gains one sample and one triangle for each of its edges that is split,
// and one scan numbers both. Most triangles have none, so a work-item takes a block of them.
//
//          /|\            /\             /\
//         / | \          o--o           o--o
//        /  |  \        / \  \         / \/ \
//       '---o---'      '----'-'       '--o---'
//       one edge       two edges      three edges

#include "tessellate/requests.cl"
#include <subdivlab.tessellate.splitting:SPLIT_SIZES>

// Added to a new sample's number if it should not be its edge's owner. The lowest number wins.
#define RELUCTANT (1 << 30)

// The request for each edge of a triangle, or NONE.
INLINE int3 requests_of(REQUEST_PARAMETERS, global const int *owners, int3 corners) {
    int a = owners[corners.x];
    int b = owners[corners.y];
    int c = owners[corners.z];
    return (int3)(find_request(REQUEST_ARGUMENTS, a, b), find_request(REQUEST_ARGUMENTS, b, c),
                  find_request(REQUEST_ARGUMENTS, c, a));
}

// Counts a block's split edges, and its triangles that have any.
//
// The first `known_blocks` were full in an earlier round. Each has noted its Ptex face in `block_faces`, or NONE if it
// has several. So a round with few requests looks at few triangles.
KERNEL count_splits(int count, int triangle_count, global const int *triangles, global const int *faces,
                    global const int *owners, REQUEST_PARAMETERS, int known_blocks, global int *block_faces,
                    global int2 *block_splits) {
    int block = get_global_id(0);
    if (block >= count) return;
    int first = block * SPLIT_BLOCK;
    int end = min(first + SPLIT_BLOCK, triangle_count);
    int face;
    if (block < known_blocks) {
        face = block_faces[block];
    } else {
        face = faces[triangles[3 * (size_t)first]];
        for (int triangle = first + 1; triangle < end; ++triangle)
            if (faces[triangles[3 * (size_t)triangle]] != face) face = NONE;
        block_faces[block] = face;
    }

    int2 counts = 0;
    if (face == NONE || face_marks(REQUEST_ARGUMENTS)[face] == MARKED) {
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
INLINE void write_parts(global const real *points, real scale, const int corners[3], const int middles[3], int splits,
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
    real3 point_b = vload3(b, points);
    bool ab_is_longer = squared((vload3(a, points) - point_b) * scale) >= squared((vload3(c, points) - point_b) * scale);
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
