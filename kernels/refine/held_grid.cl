// A whole grid in private memory, and one step of subdivision on it (for fused_grids.cl).
//
// Every loop here is unrolled, so every place in the grid is a constant. The compiler then keeps the points in
// registers, leaves no test of a place, and works out only once what neighbouring masks have in common.
//
// Constants, besides those of fused_outline.cl:
//     LEVELS  the steps that are fused

#include "refine/fused_outline.cl"

#define CELLS (1 << LEVELS)       // along a grid at the last level, which is written and not held
#define LAST_HELD (CELLS / 2 + 1)  // the largest x and y in the margin of the level before that. The least is -1

// The sides of a grid that lie on edges of the cage.
#define CAGE_SIDES (PINWHEEL ? 2 : SIDES)
INLINE int cage_side(int which) { return PINWHEEL ? which * (SIDES - 1) : which; }

typedef struct {
    value points[LAST_HELD + 2][LAST_HELD + 2];
} HeldGrid;

// A window may reach beyond the margin, but only with points that its mask does not use.
INLINE int held_index(int coordinate) { return 1 + LESSER(GREATER(coordinate, -1), LAST_HELD); }
INLINE value point_at(const HeldGrid *held, int x, int y) { return held->points[held_index(y)][held_index(x)]; }
INLINE void set_point(HeldGrid *held, int2 at, value point) { held->points[at.y + 1][at.x + 1] = point; }

// Whether a point is in a grid of so many cells, or in its margin.
INLINE bool is_held(int2 at, int cells) {
    return GREATER(at.x, at.y) <= cells + 1 && (SIDES == 4 || at.x + at.y <= cells + 1);
}

// The new point `at`, by the regular masks.
INLINE value regular_point(const HeldGrid *old, int2 at) {
    int x = halved(at.x);
    int y = halved(at.y);
    MaskWindow window = {
        point_at(old, x - 1, y - 1), point_at(old, x, y - 1), point_at(old, x + 1, y - 1),
        point_at(old, x - 1, y),     point_at(old, x, y),     point_at(old, x + 1, y),
        point_at(old, x - 1, y + 1), point_at(old, x, y + 1), point_at(old, x + 1, y + 1),
    };
    if (is_odd(at.y)) return is_odd(at.x) ? in_cell(window) : across(window);
    return is_odd(at.x) ? on_edge(window) : on_vertex(window);
}

INLINE value old_point_near(const HeldGrid *old, int2 at) { return point_at(old, halved(at.x), halved(at.y)); }

// The new point t steps along a side that has some sharpness.
INLINE value point_on_sharp_side(StepContext step, const HeldGrid *old, GridSide side, int t) {
    int2 at = side.start + t * side.direction;
    int2 reach = crease_reach(at, side.direction);
    value before = old_point_near(old, at - reach);
    value after = old_point_near(old, at + reach);
    value crease = by_crease_masks(at, before, old_point_near(old, at), after);
    return creased(regular_point(old, at), crease, crease_share(step, side.side, t));
}

INLINE void mend_sharp_side(StepContext step, GridSide side, const HeldGrid *old, HeldGrid *new) {
#pragma unroll
    for (int t = 1; t < GRIDS_ALONG_EDGE * CELLS / 2; ++t) {
        int2 at = side.start + t * side.direction;
        if (is_inside_edge(step, t) && is_held(at, step.new.cells)) {
            set_point(new, at, point_on_sharp_side(step, old, side, t));
        }
    }
}

// Take one step, apart from the ring points. `sharp` is the set of sides that have any sharpness.
INLINE void refine_held_grid(StepContext step, int grid, int sharp, HeldGrid *held) {
    HeldGrid old;
#pragma unroll
    for (int y = -1; y <= LAST_HELD; ++y) {
#pragma unroll
        for (int x = -1; x <= LAST_HELD; ++x) set_point(&old, (int2)(x, y), point_at(held, x, y));
    }
#pragma unroll
    for (int y = -1; y <= LAST_HELD; ++y) {
#pragma unroll
        for (int x = -1; x <= LAST_HELD; ++x) {
            int2 at = (int2)(x, y);
            if (is_held(at, step.new.cells)) set_point(held, at, regular_point(&old, at));
        }
    }
#pragma unroll
    for (int which = 0; which < CAGE_SIDES; ++which) {
        int k = cage_side(which);
        if (has_side(sharp, k)) mend_sharp_side(step, grid_side(step, grid, k), &old, held);
    }
}

INLINE void take_ring_points(FusedSizes fused, RingHistory history, int grid, int level, HeldGrid *held) {
#pragma unroll
    for (int ring = 0; ring < RINGS_OF_GRID; ++ring) {
        int slot = slot_of_ring(fused, history, grid, ring);
#pragma unroll
        for (int which = 0; which < POINTS_PER_CORNER; ++which) {
            value point = history_point(history, level, which, slot)[own_component()];
            set_point(held, ring_point_place(ring, which, 1 << level), point);
        }
    }
}

INLINE void take_edge_points(StepContext context, int grid, HeldGrid *held) {
#pragma unroll
    for (int which = 0; which < EDGE_POINTS; ++which) {
        SourcePoint edge_point = edge_point_of(context, grid, which);
        set_point(held, edge_point.at, load(context.source + own_component(), edge_point.number));
    }
}
