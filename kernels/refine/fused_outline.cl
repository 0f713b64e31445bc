// Where a grid of fused smooth levels is not regular (for fused_blocks.cl and fused_grids.cl).
//
// A grid is held with a margin of one point. After the regular masks have made a level, some points are mended:
//
//        . + . . . . + .
//        + v = = = = v +      v, +  depend on all the faces at a vertex, so they come from fused_rings.cl
//        . = . . . . = .      =     take the crease rule where the cage's edge is sharp
//
// A pinwheel's grid has such a vertex at corners 0 and 2. Its corners 1 and 3 are ordinary points of an edge.
//
// A value is one number here. SPREAD neighbouring work-items make a *worker*, which has a whole point.
//
// Constants: those of fused.cl and fused_history.cl.

#include "refine/fused_history.cl"

#define RINGS_OF_GRID (PINWHEEL ? 2 : SIDES)
#define RING_POINTS (RINGS_OF_GRID * POINTS_PER_CORNER)  // of one grid at one level
#define MOST_SIDES 4

INLINE uint own_worker(void) { return (uint)get_local_id(0) / SPREAD; }

// Which number of each point this work-item has.
INLINE int own_component(void) { return (uint)get_local_id(0) % SPREAD; }

// The old point on a new one, or else the nearest below it and to its left.
INLINE int2 old_place(int2 at) { return at >> 1; }

// ------------------------------------------------------------------------------------------- The grid's sides

// The half-edge along a grid's side k. In a pinwheel, only sides 0 and 3 have one.
INLINE int half_edge_along(Cage cage, int grid, int k) {
    if (!PINWHEEL) return grid * SIDES + k;
    return k == 0 ? grid : previous(cage, grid);
}

// A set of a grid's sides has bit k for side k.
INLINE int side_if(bool condition, int k) { return condition ? 1 << k : 0; }
INLINE bool has_side(int set, int k) { return is_odd(set >> k); }
INLINE bool has_side_from(int set, int k) { return set >> k != 0; }

// Two such sets share one int of local memory: the sides that have any sharpness, and above them those that this grid
// owns, and so writes. An edge belongs to the grids along its forward half-edge. One that is always sharp has no record
// of that, so all its grids write it, with the same result.
INLINE int sharp_sides(int flags) { return flags & ((1 << MOST_SIDES) - 1); }
INLINE int owned_sides(int flags) { return flags >> MOST_SIDES; }

INLINE int side_flags(StepContext context, int grid, int k) {
    int h = half_edge_along(context.cage, grid, k);
    int edge = edge_of(side_of(context.cage, h));
    EdgeRecord record = edge_record(context.cage, edge);
    bool sharp = is_always_sharp(record) || semi_sharp_weights(context, edge);
    bool owned = is_always_sharp(record) || record.forward_half_edge == h;
    bool inside_face = PINWHEEL && (k == 1 || k == 2);
    return inside_face ? 0 : side_if(sharp, k) | side_if(owned, k) << MOST_SIDES;
}

// The half-edge along a grid's side, as a line through the new grid. In a pinwheel, half of it lies beyond the grid.
typedef struct {
    int side;  // of the cage's edge
    int2 start, direction;
} GridSide;

INLINE GridSide grid_side(StepContext context, int grid, int k) {
    return (GridSide){
        .side = side_of(context.cage, half_edge_along(context.cage, grid, k)),
        .start = corner_place(k) * context.new.segments,
        .direction = corner_place(k + 1) - corner_place(k),
    };
}

INLINE bool is_inside_edge(StepContext context, int t) { return t > 0 && t < context.new.segments; }

// From a new point on a side that runs along `direction`, to the next old point on that side.
INLINE int2 crease_reach(int2 at, int2 direction) { return direction * (is_odd(at.x | at.y) ? 1 : 2); }

// The new point `at` by the crease rule, from the old points within reach. `here` counts only if it lies at `at`.
INLINE value by_crease_masks(int2 at, value before, value here, value after) {
    return is_odd(at.x | at.y) ? midpoint(before, after) : spline(before, here, after);
}

// ----------------------------------------------------------------------------------------- The grid's corners

// Where the history has one of a grid's rings. A pinwheel's second is that of its face's centre.
INLINE int slot_of_ring(FusedSizes fused, RingHistory history, int grid, int ring) {
    if (!PINWHEEL) return history.slot_of_corner[grid * SIDES + ring];
    return ring == 0 ? history.slot_of_corner[grid] : fused.corners + grid;
}

// The step from a grid's corner k to one of its RingPoints, whose names fused_rings.cl explains.
INLINE int2 step_to_ring_point(int k, int which) {
    int2 out = corner_place(k + 1) - corner_place(k);
    int2 in = corner_place(k + SIDES - 1) - corner_place(k);
    if (which == RING_BEHIND) return SIDES == 3 ? out - in : -in;
    if (which == RING_AHEAD) return SIDES == 3 ? in - out : -out;
    return 0;
}

INLINE int2 ring_point_place(int ring, int which, int cells) {
    int k = PINWHEEL ? 2 * ring : ring;
    return corner_place(k) * cells + step_to_ring_point(k, which);
}

// Before the first fused step, a pinwheel's grid is one cell, and each edge of the cage has two segments. The points
// `o`, about its corners 1 and 3, come from the source.
//
//      2    o  o  +
//      1    o  o  v  +
//      0    +  v  o  o
//     -1       +  o  o
//
//          -1  0  1  2
#define EDGE_POINTS 8

typedef struct {
    int2 at;     // in the grid
    int number;  // in the source
} SourcePoint;

// One of those, as the bits of `which` say.
INLINE SourcePoint edge_point_of(StepContext context, int grid, uint which) {
    bool at_far_end = is_odd(which);  // of the edge, and not at its middle
    bool outside = is_odd(which / 2);
    bool on_left = is_odd(which / 4);

    Cage cage = context.cage;
    int h = half_edge_along(cage, grid, on_left ? SIDES - 1 : 0);
    int side = side_of(cage, h);
    EdgeRecord record = edge_record(cage, edge_of(side));
    int side_from_far_end = on_left ? side : opposite(side);
    int number = at_far_end ? origin_of(cage, side_from_far_end) : along(context.old, side, 1);
    int distance = at_far_end ? 2 : 1;  // from the grid's corner 0
    if (outside) {
        // Beside a sharp edge any point will do. A choice with no branch lets the reads of several points overlap.
        int twin = is_always_sharp(record) ? h : record.forward_half_edge + record.backward_half_edge - h;
        number = point_of(beside(cage, context.old, twin), on_left ? distance : 2 - distance);
    }
    int2 at = (int2)(distance, outside ? -1 : 0);
    return (SourcePoint){.at = on_left ? at.yx : at, .number = number};
}

// A vertex that no face uses has no ring, so fused_rings.cl has not written it. All work-items share that task.
INLINE void keep_unused_vertices(StepContext context) {
    for (size_t i = get_global_id(0); i < (size_t)context.cage.size.vertices * SPREAD; i += get_global_size(0)) {
        if (valence_of(vertex_record(context.cage, i / SPREAD)) == 0) context.target[i] = context.source[i];
    }
}
