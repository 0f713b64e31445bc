// Building 4-wide bounding volume hierarchies, one over each segment of a list of boxes (query/bvh.py).
//
// The leaves are sorted along a Morton curve, and each node finds its own run of them (Karras 2012). It skips a level
// of that binary tree to have four children. A child's box is read from a pyramid over the sorted boxes, so no
// work-item waits for another:
//
//     [ n boxes | the unions of each FAN of those | of each FAN of those | ... ]
//
// A segment's root is the node at its first index. Constants: that of nodes.cl; FAN.

#include "compute/dispatch.cl"
#include "query/nodes.cl"

#define MORTON_BITS 14  // for each axis. Above them come a bit for empty boxes, and the segment
#define SEGMENT_SHIFT (3 * MORTON_BITS + 1)

static Box box_of_run(global const Box *pyramid, int size, int first, int end) {
    Box box = no_box();
    for (; first < end; pyramid += size, size = (size + FAN - 1) / FAN, first /= FAN, end /= FAN) {
        while (first < end && first % FAN) box = joined(box, pyramid[first++]);
        while (first < end && end % FAN) box = joined(box, pyramid[--end]);
    }
    return box;
}

KERNEL join_boxes(global Box *pyramid, int start, int size) {
    int first = get_global_id(0) * FAN;
    if (first >= size) return;
    Box box = no_box();
    for (int i = first; i < min(first + FAN, size); ++i) box = joined(box, pyramid[start + i]);
    pyramid[start + size + first / FAN] = box;
}

KERNEL bound_segments(global const Box *pyramid, int size, global const int *starts, int segments, global Box *bounds) {
    int i = get_global_id(0);
    if (i < segments) bounds[i] = box_of_run(pyramid, size, starts[i], starts[i + 1]);
}

INLINE ulong spread_bits(real fraction) {
    ulong x = fraction > 0 ? (uint)(LESSER(fraction, 1) * ((1 << MORTON_BITS) - 1)) : 0;
    x = (x | x << 16) & 0x0000ff0000ffUL, x = (x | x << 8) & 0x00f00f00f00fUL;
    x = (x | x << 4) & 0x0c30c30c30c3UL;
    return (x | x << 2) & 0x249249249249UL;
}

KERNEL morton_codes(global const Box *boxes, int size, global const int *starts, int segments, global const Box *bounds,
                    global ulong *keys, global int *leaves) {
    int i = get_global_id(0), segment = 0;
    if (i >= size) return;
    for (int end = segments; end - segment > 1;) {
        int middle = (segment + end) / 2;
        if (starts[middle] <= i) segment = middle;
        else end = middle;
    }
    Box box = boxes[i], all = bounds[segment];
    real4 at = (box.low / 2 + box.high / 2 - all.low) / largest(all.high - all.low);
    ulong code = spread_bits(at.x) << 2 | spread_bits(at.y) << 1 | spread_bits(at.z);
    keys[i] = (ulong)segment << SEGMENT_SHIFT | (is_empty(box) ? 1UL << (SEGMENT_SHIFT - 1) : code);
    leaves[i] = i;
}

// How many leading bits two sorted leaves share, with the index to break ties. It is -1 outside the segment.
INLINE int kinship(global const ulong *keys, int2 segment, int i, long j) {
    if (j < segment.x || j >= segment.y) return -1;
    ulong different = keys[i] ^ keys[j];
    return different ? (int)clz(different) : 64 + clz(i ^ (int)j);
}

// Where the second half of a run starts. A run of one leaf, or of none, is all first half.
static int split(global const ulong *keys, int first, int end) {
    if (end - first < 2) return end;
    int2 run = (int2)(first, end);
    int low = first, high = end - 1, shared = kinship(keys, run, first, high);
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (kinship(keys, run, first, middle) > shared) low = middle;
        else high = middle;
    }
    return high;
}

// Five numbers for each node: where its children's runs start, and where the last ends.
KERNEL link_nodes(SL_COUNT, global const ulong *keys, global const int *starts, global int *runs) {
    int count = max(SL_COUNT_VALUE, 1L);
    SL_FOR_RANGE(i, count) {
        int number = keys[i] >> SEGMENT_SHIFT;
        int2 segment = (int2)(starts[number], min(starts[number + 1], count));
        int way = kinship(keys, segment, i, i + 1) >= kinship(keys, segment, i, i - 1) ? 1 : -1;
        int outside = kinship(keys, segment, i, i - way);
        long step = 2, length = 0;
        while (kinship(keys, segment, i, i + way * step) > outside) step *= 2;
        while (step /= 2) length += kinship(keys, segment, i, i + way * (length + step)) > outside ? step : 0;
        int first = min(i, i + way * length), end = first + length + 1, middle = split(keys, first, end);
        global int *run = runs + 5 * i;
        run[0] = first, run[1] = split(keys, first, middle), run[2] = middle;
        run[3] = split(keys, middle, end), run[4] = end;
    }
}

KERNEL gather_boxes(global const Box *boxes, global const int *leaves, int size, global Box *sorted) {
    int i = get_global_id(0);
    if (i < size) sorted[i] = boxes[leaves[i]];
}

KERNEL fit_nodes(SL_COUNT, global const Box *pyramid, int size, global const int *leaves, global const int *runs,
                 global Node *nodes) {
    SL_FOR_RANGE(i, max(SL_COUNT_VALUE, 1L)) {
        Box boxes[4];
        for (int k = 0; k < 4; ++k) {
            int first = runs[5 * i + k], end = runs[5 * i + k + 1];
            boxes[k] = box_of_run(pyramid, size, first, end);
            nodes[i].children[k] = end - first == 1 ? ~leaves[first] : k % 2 ? first : end - 1;
        }
#define PLANE(k, part) nodes[i].planes[k] = (real4)(boxes[0].part, boxes[1].part, boxes[2].part, boxes[3].part)
        PLANE(0, low.x), PLANE(1, low.y), PLANE(2, low.z), PLANE(3, high.x), PLANE(4, high.y), PLANE(5, high.z);
    }
}
