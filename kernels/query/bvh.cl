// Building 8-wide BVHs, one over each segment of a list of boxes (query/bvh.py). A work-item takes one box or node.
//
// The leaves are sorted along a Morton curve, so that each node has a run of them. Level by level from the roots, each
// node cuts its run where the leading bits of the codes change (Lauterbach et al. 2009). Node i is the root of segment
// i. The other nodes are numbered as they come, which differs from run to run, but changes no tree's shape.
//
// A child's box is read from a pyramid over the sorted boxes, so no work-item waits for another:
//
//     the n boxes        [ the unions of each FAN of those | of each FAN of those | ... ]
//
// A leaf's key is, from its highest bit: [ segment | 1 if its box is empty | Morton code ].
//
// Constants: REAL; FAN; MORTON_BITS, for each axis, up to 16.

#include "compute/dispatch.cl"
#include "query/boxes.cl"
#include <subdivlab.query.bvh:RUN>
#include <subdivlab.query.bvh:NODE_SHAPE>

#define EMPTY_BIT (1UL << (3 * MORTON_BITS))
#define SEGMENT_SHIFT (3 * MORTON_BITS + 1)
#define KEY_BITS 64
#define NO_CHILD 0  // a root is no node's child

// ---- The pyramid

// With no `leaves`, the boxes are taken as they come.
typedef struct {
    global const Box *boxes;
    global const int *leaves;
    int size;
    global Box *unions;
} Pyramid;

#define PYRAMID_PARAMETERS global const Box *boxes, global const int *leaves, int size, global Box *unions
#define THE_BOXES (-1)  // in place of where a level starts among the unions

INLINE Box box_in_level(Pyramid pyramid, int start, int i) {
    if (start != THE_BOXES) return pyramid.unions[start + i];
    return pyramid.boxes[pyramid.leaves ? pyramid.leaves[i] : i];
}

INLINE int next_level_start(int start, int level_size) { return start == THE_BOXES ? 0 : start + level_size; }

// Makes one box of the level that follows the `level_size` boxes from `start` on.
KERNEL join_boxes(PYRAMID_PARAMETERS, int start, int level_size) {
    int first = get_global_id(0) * FAN;
    if (first >= level_size) return;
    Pyramid pyramid = {boxes, leaves, size, unions};
    Box box = empty_box();
    for (int i = first; i < min(first + FAN, level_size); ++i) box = joined(box, box_in_level(pyramid, start, i));
    unions[next_level_start(start, level_size) + first / FAN] = box;
}

// The union of a run of the boxes. Each level gives the run's ragged ends, and leaves the rest to the next.
INLINE Box box_of_run(Pyramid pyramid, int first, int end) {
    Box box = empty_box();
    int start = THE_BOXES;
    int level_size = pyramid.size;
    while (first < end) {
        while (first < end && first % FAN != 0) box = joined(box, box_in_level(pyramid, start, first++));
        while (first < end && end % FAN != 0) box = joined(box, box_in_level(pyramid, start, --end));
        start = next_level_start(start, level_size);
        level_size = (level_size + FAN - 1) / FAN;
        first /= FAN;
        end /= FAN;
    }
    return box;
}

KERNEL bound_segments(PYRAMID_PARAMETERS, global const int *starts, int segment_count, global Box *bounds) {
    int segment = get_global_id(0);
    Pyramid pyramid = {boxes, leaves, size, unions};
    if (segment < segment_count) bounds[segment] = box_of_run(pyramid, starts[segment], starts[segment + 1]);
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

INLINE int length_of(Run run) { return run.end - run.first; }

// Where the second half of a run starts: at the first leaf that has a 1 in the highest bit in which its keys differ.
INLINE int split(global const ulong *keys, Run run) {
    int low = run.first;
    int high = run.end - 1;
    ulong different = keys[low] ^ keys[high];
    if (different == 0) return run.first + length_of(run) / 2;
    int shift = KEY_BITS - 1 - clz(different);
    ulong least_key = keys[high] >> shift << shift;
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (keys[middle] < least_key) low = middle;
        else high = middle;
    }
    return high;
}

// How much a run wants halving. The higher the first bit in which its keys differ, the further it spreads. Between runs
// that spread as far, the longer wins. One leaf cannot be halved.
INLINE long spread_of(global const ulong *keys, Run run) {
    if (length_of(run) < 2) return 0;
    long differing_bits = KEY_BITS - clz(keys[run.first] ^ keys[run.end - 1]);
    return differing_bits << 32 | length_of(run);
}

// Halves the widest part of a run again and again, until the node is full. Returns the length of the longest part.
INLINE int cut_by_keys(global const ulong *keys, Run run, Run *parts) {
    long spreads[NODE_WIDTH] = {0};
    parts[0] = run;
    for (int count = 1; count < NODE_WIDTH; ++count) {
        int widest = 0;
        for (int k = 1; k < count; ++k) widest = spreads[k] > spreads[widest] ? k : widest;
        int middle = split(keys, parts[widest]);
        parts[count] = (Run){middle, parts[widest].end};
        parts[widest].end = middle;
        spreads[count] = spread_of(keys, parts[count]);
        spreads[widest] = spread_of(keys, parts[widest]);
    }
    int longest = 0;
    for (int k = 0; k < NODE_WIDTH; ++k) longest = max(longest, length_of(parts[k]));
    return longest;
}

INLINE void cut_evenly(Run run, Run *parts) {
    long length = length_of(run);
    for (int k = 0; k < NODE_WIDTH; ++k) {
        parts[k] = (Run){run.first + length * k / NODE_WIDTH, run.first + length * (k + 1) / NODE_WIDTH};
    }
}

// The nodes of each level follow those of the level above. `node_counts` has a number for each level.
INLINE int nodes_above(global const int *node_counts, int level) {
    int count = 0;
    for (int above = 0; above < level; ++above) count += node_counts[above];
    return count;
}

// Starts each root with the run of its segment, up to the count. `node_counts` has `level_count` + 1 numbers.
KERNEL plant_roots(SL_COUNT, global const int *starts, int segment_count, int level_count, global int *node_counts,
                   global NodeShape *shapes) {
    int segment = get_global_id(0);
    if (segment >= segment_count) return;
    shapes[segment].run = (Run){starts[segment], min((long)starts[segment + 1], SL_COUNT_VALUE)};
    for (int level = 0; level <= level_count && segment == 0; ++level) {
        node_counts[level] = level == 0 ? segment_count : 0;
    }
}

// Gives one level's nodes their children. No child may have over `most_in_child` leaves, which bounds the depth.
KERNEL link_level(global const ulong *keys, global const int *leaves, int level, int most_in_child,
                  global int *node_counts, global NodeShape *shapes) {
    int first_node = nodes_above(node_counts, level);
    SL_FOR_RANGE(i, node_counts[level]) {
        global NodeShape *shape = shapes + first_node + i;
        Run run = shape->run;
        Run parts[NODE_WIDTH];
        if (length_of(run) <= NODE_WIDTH || cut_by_keys(keys, run, parts) > most_in_child) cut_evenly(run, parts);

        int node_count = 0;
        for (int k = 0; k < NODE_WIDTH; ++k) node_count += length_of(parts[k]) > 1 ? 1 : 0;
        int child = first_node + node_counts[level];
        if (node_count > 0) child += atomic_add(node_counts + level + 1, node_count);
        for (int k = 0; k < NODE_WIDTH; ++k) {
            int length = length_of(parts[k]);
            shape->children[k] = length > 1 ? child : length == 1 ? ~leaves[parts[k].first] : NO_CHILD;
            if (length > 1) shapes[child++].run = parts[k];
        }
    }
}

// ---- The nodes

// A work-item takes one child of a node at a time.
KERNEL fit_nodes(PYRAMID_PARAMETERS, int level_count, global const int *node_counts, global const NodeShape *shapes,
                 global BvhNode *nodes) {
    Pyramid pyramid = {boxes, leaves, size, unions};
    SL_FOR_RANGE(i, (long)NODE_WIDTH * nodes_above(node_counts, level_count)) {
        int k = i % NODE_WIDTH;
        int child = shapes[i / NODE_WIDTH].children[k];
        Box box = empty_box();
        if (child < 0) box = boxes[~child];
        else if (child != NO_CHILD) box = box_of_run(pyramid, shapes[child].run.first, shapes[child].run.end);

        global BvhNode *node = nodes + i / NODE_WIDTH;
        global real *lane = (global real *)node->planes + k;
        lane[NODE_WIDTH * LOW_X] = box.low.x;
        lane[NODE_WIDTH * LOW_Y] = box.low.y;
        lane[NODE_WIDTH * LOW_Z] = box.low.z;
        lane[NODE_WIDTH * HIGH_X] = box.high.x;
        lane[NODE_WIDTH * HIGH_Y] = box.high.y;
        lane[NODE_WIDTH * HIGH_Z] = box.high.z;
        node->children[k] = child;
    }
}
