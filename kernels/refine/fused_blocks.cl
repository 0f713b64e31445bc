// The second launch of fused smooth levels, for large grids (refine/fused.py): many steps in local memory.
//
// A work-group makes one *block* of a grid in one frame. At each level it holds the cells that this block descends
// from, with a margin of one point (held_block.cl). The regular masks give all of the next level. Then some points are
// mended (fused_outline.cl).
//
// Constants, besides those of fused_outline.cl:
//     BLOCK_CELLS  the cells along a block at the last level
//     MOST_LEVELS  the most steps that are fused
//     LOCAL_BYTES  the local memory that Python has found room for

#include "compute/checks.cl"
#include "refine/fused_outline.cl"
#include "refine/held_block.cl"

#define BLOCK_ITEMS (BLOCK_CELLS * WIDTH)  // the size of the work-group

// ------------------------------------------------------------------------------------------- The grid's sides

// The sides that the last level's block at `origin` touches, in a grid of so many cells.
INLINE int touched_sides(int2 origin, int cells) {
    int bottom_and_left = side_if(origin.y == 0, 0) | side_if(origin.x == 0, SIDES - 1);
    if (SIDES == 3) return bottom_and_left | side_if(origin.x + origin.y + BLOCK_CELLS == cells, 1);
    return bottom_and_left | side_if(origin.x + BLOCK_CELLS == cells, 1) | side_if(origin.y + BLOCK_CELLS == cells, 2);
}

// The new point `at`, on a side that runs along `direction`, where the crease rule has this share.
INLINE value point_on_crease(HeldBlock old, int2 at, int2 direction, real share) {
    ColumnWindow window = window_below(old, at);
    slide_up(&window);
    value smooth = is_odd(at.y) ? on_odd_row(window) : on_even_row(window);
    if (share == 0) return smooth;
    int2 reach = crease_reach(at, direction);
    value before = *held(old, old_place(at - reach));
    value after = *held(old, old_place(at + reach));
    value crease = by_crease_masks(at, before, *held(old, old_place(at)), after);
    return creased(smooth, crease, share);
}

// How far along a side the point is that lies `offset` columns from `origin`, or rows if the side is upright.
INLINE int steps_along(GridSide line, int2 origin, int offset) {
    bool upright = line.direction.x == 0;
    int distance = (upright ? origin.y : origin.x) + offset - (upright ? line.start.y : line.start.x);
    return distance * (upright ? line.direction.y : line.direction.x);
}

// Mend the points that `new` holds of the grid's side k, which has some sharpness. A worker does one.
INLINE void mend_side(StepContext context, int grid, int k, HeldBlock old, HeldBlock new) {
    GridSide line = grid_side(context, grid, k);
    if (own_worker() >= HELD_POINTS(new.cells)) return;
    int t = steps_along(line, new.origin, (int)own_worker() - 1);  // from the margin on
    int2 at = line.start + t * line.direction;
    if (!is_inside_edge(context, t) || !holds(new, at)) return;
    *held(new, at) = point_on_crease(old, at, line.direction, crease_share(context, line.side, t));
}

// Write the points of the grid's side k that the last level's block at `origin` has. A worker does one.
INLINE void write_side(StepContext context, int grid, int k, bool sharp, HeldBlock old, int2 origin) {
    GridSide line = grid_side(context, grid, k);
    if (own_worker() >= BLOCK_CELLS) return;
    // A block has BLOCK_CELLS + 1 points along it, and leaves one end to its neighbour. On side 0 it leaves the near
    // end, since nothing else would write the middle of a pinwheel's edge, where two grids meet.
    int t = steps_along(line, origin, (int)own_worker() + (k == 0 ? 1 : 0));
    if (!is_inside_edge(context, t)) return;
    real share = sharp ? crease_share(context, line.side, t) : 0;
    value point = point_on_crease(old, line.start + t * line.direction, line.direction, share);
    store(context.target + own_component(), along(context.new, line.side, t), point);
}

// ----------------------------------------------------------------------------------------- The grid's corners

// Copy a grid's part of the history into local memory, by level, ring and RingPoint. All the reads wait together.
INLINE void fetch_ring_points(FusedSizes fused, RingHistory history, int grid, local value *ring_points) {
#pragma unroll 1
    for (uint i = get_local_id(0); i < RING_POINTS * fused.levels * SPREAD; i += BLOCK_ITEMS) {
        uint point = i / SPREAD;
        uint level = point / RING_POINTS;
        uint ring = point % RING_POINTS / POINTS_PER_CORNER;
        uint which = point % RING_POINTS % POINTS_PER_CORNER;
        ring_points[i] = history_point(history, level, which, slot_of_ring(fused, history, grid, ring))[i % SPREAD];
    }
}

// Put one level's ring points in place, if the block holds them. A worker does one.
INLINE void place_ring_points(HeldBlock block, local const value *ring_points) {
    uint point = own_worker();
    if (point >= RING_POINTS) return;
    int ring = point / POINTS_PER_CORNER;
    int which = point % POINTS_PER_CORNER;
    int2 at = ring_point_place(ring, which, block.grid_cells);
    // Across the side of a single triangle there is one point, which the rings at both ends have. One must write it.
    bool duplicate = SIDES == 3 && block.grid_cells == 1 && which == RING_AHEAD;
    if (holds(block, at) && !duplicate) *held(block, at) = ring_points[point * SPREAD + own_component()];
}

// Put a pinwheel's edge points in place. A worker does one.
INLINE void place_edge_points(StepContext context, int grid, HeldBlock block) {
    if (own_worker() >= EDGE_POINTS) return;
    SourcePoint edge_point = edge_point_of(context, grid, own_worker());
    *held(block, edge_point.at) = load(context.source + own_component(), edge_point.number);
}

// ------------------------------------------------------------------------------------------------- The kernel

// Work-groups are numbered by grid, and then row by row over a square of blocks, half of which a triangle skips.
KERNEL refine_blocks(FusedSizes fused, HistorySizes history_sizes, global const int *restrict tables,
                     global const int *restrict crease_sides, global const real *restrict weights,
                     global const WeightOffsets *restrict weight_offsets, global const real *restrict source,
                     long source_start, global real *restrict target, long target_start,
                     global const real *restrict spare) {
    // The levels take turns in two arrays, so that the one before the last is in the larger.
    local value larger[HELD_ROWS(BLOCK_CELLS / 2) * PITCH];
    local value smaller[HELD_ROWS(BLOCK_CELLS / 4) * PITCH];
    local value ring_points[RING_POINTS * MOST_LEVELS * SPREAD];
    local int flags[MOST_SIDES];
    COMPILE_TIME_CHECK(arrays_fit_in_the_room_that_python_allows,
                       sizeof(larger) + sizeof(smaller) + sizeof(ring_points) + sizeof(flags) <= LOCAL_BYTES);

    StepContext context =
        fused_context(fused, tables, crease_sides, weights, source + source_start, target + target_start);
    int block_bits = fused.levels - log_2(BLOCK_CELLS);  // a grid has 2**block_bits blocks on a side
    int grid = get_group_id(0) >> (2 * block_bits);
    int block_x = modulo_power(get_group_id(0), 1 << block_bits);
    int block_y = modulo_power(get_group_id(0) >> block_bits, 1 << block_bits);
    int2 origin = (int2)(block_x, block_y) * BLOCK_CELLS;
    if (fused.has_unused) keep_unused_vertices(context);
    if (SIDES == 3 && origin.x + origin.y >= context.new.cells) return;

    // The last work-items look at the sides, since the first ones have points to fetch.
    int own_side = BLOCK_ITEMS - 1 - get_local_id(0);
    if (own_side < MOST_SIDES) {
        flags[own_side] = own_side < SIDES ? side_flags(at_step(context, weight_offsets, 0), grid, own_side) : 0;
    }
    fetch_ring_points(fused, history_in(history_sizes, spare), grid, ring_points);
    HeldBlock block = {.grid_cells = 1, .cells = 1, .origin = 0, .numbers = is_odd(fused.levels) ? larger : smaller};
    if (PINWHEEL) place_edge_points(context, grid, block);
    barrier(CLK_LOCAL_MEM_FENCE);
    int all_flags = flags[0] | flags[1] | flags[2] | flags[3];
    int sharp = sharp_sides(all_flags);
    int written = owned_sides(all_flags) & touched_sides(origin, context.new.cells);

    for (int level = 0;; ++level) {
        // The last round's `mend_side` wrote none of the ring points, so one barrier serves for both.
        place_ring_points(block, ring_points + level * RING_POINTS * SPREAD);
        barrier(CLK_LOCAL_MEM_FENCE);
        int later_steps = fused.levels - 1 - level;
        if (later_steps == 0) break;
        HeldBlock finer = {
            .grid_cells = 2 * block.grid_cells,
            .cells = max(BLOCK_CELLS >> later_steps, 1),
            .origin = origin >> later_steps,
            .numbers = is_odd(later_steps) ? larger : smaller,
        };
        refine_held(block, finer);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
        for (int k = 0; has_side_from(sharp, k); ++k) {
            if (has_side(sharp, k)) mend_side(at_step(context, weight_offsets, level), grid, k, block, finer);
        }
        block = finer;
    }

    StepContext last_step = at_step(context, weight_offsets, fused.levels - 1);
    write_block(context, grid, block, origin);
#pragma unroll 1
    for (int k = 0; has_side_from(written, k); ++k) {
        if (has_side(written, k)) write_side(last_step, grid, k, has_side(sharp, k), block, origin);
    }
}
