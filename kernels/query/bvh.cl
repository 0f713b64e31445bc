// Building 4-wide BVHs, one over each segment of a list of boxes (query/bvh.py). A work-item takes one box or node.
//
// The leaves are sorted along a Morton curve, and each node finds its own run of them (Karras 2012). It skips a level
// of that binary tree to have four children. A segment's root is the node at its first index.
//
// A child's box is read from a pyramid over the sorted boxes, so no work-item waits for another:
//
//     [ n boxes | the unions of each FAN of those | of each FAN of those | ... ]
//
// A leaf's key is, from its highest bit: [ segment | 1 if its box is empty | Morton code ].
//
// Constants: REAL; FAN; MORTON_BITS, for each axis, up to 16.

#include "compute/dispatch.cl"
#include "query/boxes.cl"
#include <subdivlab.query.bvh:CHILD_RUNS>

#define EMPTY_BIT (1UL << (3 * MORTON_BITS))
#define SEGMENT_SHIFT (3 * MORTON_BITS + 1)
#define KEY_BITS 64

// The indices from `first` up to, but not including, `end`.
typedef struct {
    int first, end;
} Run;

// ---- The pyramid

// Makes one box of the level that follows the `size` boxes from `start` on.
KERNEL join_boxes(global Box *pyramid, int start, int size) {
    int first = get_global_id(0) * FAN;
    if (first >= size) return;
    Box box = empty_box();
    for (int i = first; i < min(first + FAN, size); ++i) box = joined(box, pyramid[start + i]);
    pyramid[start + size + first / FAN] = box;
}

// The union of a run of the `size` boxes. Each level gives the run's ragged ends, and leaves the rest to the next.
static Box box_of_run(global const Box *pyramid, int size, int first, int end) {
    Box box = empty_box();
    global const Box *level = pyramid;
    while (first < end) {
        while (first < end && first % FAN != 0) box = joined(box, level[first++]);
        while (first < end && end % FAN != 0) box = joined(box, level[--end]);
        level += size;
        size = (size + FAN - 1) / FAN;
        first /= FAN;
        end /= FAN;
    }
    return box;
}

KERNEL bound_segments(global const Box *pyramid, int size, global const int *starts, int segment_count,
                      global Box *bounds) {
    int segment = get_global_id(0);
    if (segment < segment_count) bounds[segment] = box_of_run(pyramid, size, starts[segment], starts[segment + 1]);
}

// ---- Keys

// A fraction from 0 to 1 as MORTON_BITS bits, with two zeros after each. NaN counts as 0.
INLINE ulong spread_bits(real fraction) {
    ulong bits = fraction > 0 ? (uint)(LESSER(fraction, 1) * ((1 << MORTON_BITS) - 1)) : 0;
    // Each step cuts every group of bits in two, and moves the upper half away: groups of 8, 4, 2 and then 1.
    bits = (bits | bits << 16) & 0x0000ff0000ffUL;
    bits = (bits | bits << 8) & 0x00f00f00f00fUL;
    bits = (bits | bits << 4) & 0x0c30c30c30c3UL;
    return (bits | bits << 2) & 0x249249249249UL;
}

// The segment that holds a box, by binary search.
INLINE int segment_of(int box, global const int *starts, int segment_count) {
    int low = 0;
    int high = segment_count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (starts[middle] <= box) low = middle;
        else high = middle;
    }
    return low;
}

KERNEL morton_codes(global const Box *boxes, int size, global const int *starts, int segment_count,
                    global const Box *bounds, global ulong *keys, global int *leaves) {
    int i = get_global_id(0);
    if (i >= size) return;
    int segment = segment_of(i, starts, segment_count);
    Box box = boxes[i];
    real4 fraction = (middle_of(box) - bounds[segment].low) / longest_side(bounds[segment]);
    ulong code = spread_bits(fraction.x) << 2 | spread_bits(fraction.y) << 1 | spread_bits(fraction.z);
    keys[i] = (ulong)segment << SEGMENT_SHIFT | (is_empty(box) ? EMPTY_BIT : code);
    leaves[i] = i;
}

// ---- The shape of the tree

// Karras's delta: how many leading bits two sorted leaves share. Equal keys go on with the bits of their indices.
// It is -1 if j is not `within` the run.
INLINE int common_prefix(global const ulong *keys, Run within, int i, long j) {
    if (j < within.first || j >= within.end) return -1;
    ulong different = keys[i] ^ keys[j];
    return different != 0 ? (int)clz(different) : KEY_BITS + clz(i ^ (int)j);
}

// The leaves under node i. Leaf i is at one end of them.
INLINE Run run_of_node(global const ulong *keys, Run segment, int i) {
    // They extend toward the neighbour that shares more with leaf i, and all share more than the other neighbour.
    int direction = common_prefix(keys, segment, i, i + 1) >= common_prefix(keys, segment, i, i - 1) ? 1 : -1;
    int outer_prefix = common_prefix(keys, segment, i, i - direction);

    // Double a step until it leaves the run, and then find the other end by halving it.
    long step = 2;
    while (common_prefix(keys, segment, i, i + direction * step) > outer_prefix) step *= 2;
    long length = 0;
    for (step /= 2; step > 0; step /= 2) {
        if (common_prefix(keys, segment, i, i + direction * (length + step)) > outer_prefix) length += step;
    }
    int first = direction > 0 ? i : i - length;
    Run run = {first, first + length + 1};
    return run;
}

// Where the second half of a run starts: at the first leaf that has a 1 in the highest bit in which its keys differ.
// A run of one leaf, or of none, is all first half.
static int split(global const ulong *keys, int first, int end) {
    if (end - first < 2) return end;
    Run run = {first, end};
    int low = first;
    int high = end - 1;
    int prefix_of_all = common_prefix(keys, run, low, high);
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (common_prefix(keys, run, first, middle) > prefix_of_all) low = middle;
        else high = middle;
    }
    return high;
}

KERNEL link_nodes(SL_COUNT, global const ulong *keys, global const int *starts, global ChildRuns *runs) {
    int count = max(SL_COUNT_VALUE, 1L);  // even an empty tree has a root
    SL_FOR_RANGE(i, count) {
        int number = keys[i] >> SEGMENT_SHIFT;
        Run segment = {starts[number], min(starts[number + 1], count)};
        Run run = run_of_node(keys, segment, i);
        int middle = split(keys, run.first, run.end);
        runs[i].starts[0] = run.first;
        runs[i].starts[1] = split(keys, run.first, middle);
        runs[i].starts[2] = middle;
        runs[i].starts[3] = split(keys, middle, run.end);
        runs[i].starts[4] = run.end;
    }
}

// ---- The nodes

KERNEL gather_boxes(global const Box *boxes, global const int *leaves, int size, global Box *sorted) {
    int i = get_global_id(0);
    if (i < size) sorted[i] = boxes[leaves[i]];
}

// What a node holds for its child k. In Karras's numbering, the node of a first half has the index of its last leaf,
// and that of a second half has the index of its first.
INLINE int child_over(global const int *leaves, int k, int first, int end) {
    if (end - first == 1) return ~leaves[first];
    bool is_first_half = k % 2 == 0;
    return is_first_half ? end - 1 : first;
}

#define OF_EACH_CHILD(boxes, field) (real4)(boxes[0].field, boxes[1].field, boxes[2].field, boxes[3].field)

KERNEL fit_nodes(SL_COUNT, global const Box *pyramid, int size, global const int *leaves, global const ChildRuns *runs,
                 global BvhNode *nodes) {
    SL_FOR_RANGE(i, max(SL_COUNT_VALUE, 1L)) {
        Box boxes[4];
        for (int k = 0; k < 4; ++k) {
            int first = runs[i].starts[k];
            int end = runs[i].starts[k + 1];
            boxes[k] = box_of_run(pyramid, size, first, end);
            nodes[i].children[k] = child_over(leaves, k, first, end);
        }
        nodes[i].planes[LOW_X] = OF_EACH_CHILD(boxes, low.x);
        nodes[i].planes[LOW_Y] = OF_EACH_CHILD(boxes, low.y);
        nodes[i].planes[LOW_Z] = OF_EACH_CHILD(boxes, low.z);
        nodes[i].planes[HIGH_X] = OF_EACH_CHILD(boxes, high.x);
        nodes[i].planes[HIGH_Y] = OF_EACH_CHILD(boxes, high.y);
        nodes[i].planes[HIGH_Z] = OF_EACH_CHILD(boxes, high.z);
    }
}
