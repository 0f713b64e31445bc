// The *history* of the rings, which fused_rings.cl leaves in spare memory for fused_blocks.cl. One frame of it is:
//
//     [ points, by level, then by RingPoint, then by slot | the slot of each of the cage's corners ]
//
// A *slot* is one corner of a grid, in an order that keeps each vertex's ring together. refine/fused.py works out the
// sizes.
//
// Constants:
//     PADDED_WIDTH       the numbers in a row of the history, so that a row is an aligned vector
//     POINTS_PER_CORNER  the members of RingPoint

#include "refine/fused.cl"
#include <subdivlab.refine.fused:HISTORY_SIZES>
#include <subdivlab.refine.fused:RingPoint>

typedef struct {
    global real *points;
    global int *slot_of_corner;
    int slots;
} RingHistory;

// That of this work-item's frame.
INLINE RingHistory history_in(HistorySizes sizes, global const real *spare) {
    global real *points = (global real *)spare + get_global_id(1) * sizes.frame_rows * PADDED_WIDTH;
    return (RingHistory){points, (global int *)(points + sizes.point_rows * PADDED_WIDTH), sizes.slots};
}

INLINE global real *history_point(RingHistory history, int level, int which, int slot) {
    size_t list = POINTS_PER_CORNER * level + which;
    return history.points + (list * history.slots + slot) * PADDED_WIDTH;
}
