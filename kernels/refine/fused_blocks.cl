// The second launch of fused smooth levels (refine/fused.py): many steps in local memory, with only the last written.
//
// A work-group makes one *block* of a grid in one frame. At each level it holds the cells that this block descends
// from, with a margin of one point (held_block.cl). The regular masks give all of the next level. Then some points are
// mended:
//
//        . + . . . . + .
//        + v = = = = v +      v, +  depend on all the faces at a vertex, so they come from fused_rings.cl
//        . = . . . . = .      =     take the crease rule where the cage's edge is sharp
//
// A pinwheel's grid has such a vertex at corners 0 and 2. Its corners 1 and 3 are ordinary points of an edge.
//
// Constants, besides those of fused.cl, with one number in each value, and of fused_history.cl:
//     BLOCK_CELLS   the cells along a block at the last level
//     MOST_LEVELS  the most steps that are fused
//     LOCAL_BYTES  the local memory that Python has found room for

#include "compute/checks.cl"
#include "refine/fused_history.cl"
#include "refine/held_block.cl"

#define BLOCK_ITEMS (BLOCK_CELLS * WIDTH)  // the size of the work-group
#define RINGS_OF_GRID (PINWHEEL ? 2 : SIDES)
#define RING_POINTS (RINGS_OF_GRID * POINTS_PER_CORNER)  // of one grid at one level
#define MOST_SIDES 4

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
    bool between_old_points = is_odd(at.x | at.y);
    int2 reach = direction * (between_old_points ? 1 : 2);
    value before = *held(old, old_place(at - reach));
    value after = *held(old, old_place(at + reach));
    value crease = between_old_points ? midpoint(before, after) : spline(before, *held(old, old_place(at)), after);
    return creased(smooth, crease, share);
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

// How far along a side the point is that lies `offset` columns from `origin`, or rows if the side is upright.
INLINE int steps_along(GridSide line, int2 origin, int offset) {
    bool upright = line.direction.x == 0;
    int distance = (upright ? origin.y : origin.x) + offset - (upright ? line.start.y : line.start.x);
    return distance * (upright ? line.direction.y : line.direction.x);
}

INLINE bool is_inside_edge(StepContext context, int t) { return t > 0 && t < context.new.segments; }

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
        bool at_centre = PINWHEEL && ring != 0;
        int slot = at_centre ? fused.corners + grid : history.slot_of_corner[PINWHEEL ? grid : grid * SIDES + ring];
        ring_points[i] = history_point(history, level, which, slot)[i % SPREAD];
    }
}

// The step from a grid's corner k to one of its RingPoints, whose names fused_rings.cl explains.
INLINE int2 step_to_ring_point(int k, int which) {
    int2 out = corner_place(k + 1) - corner_place(k);
    int2 in = corner_place(k + SIDES - 1) - corner_place(k);
    if (which == RING_BEHIND) return SIDES == 3 ? out - in : -in;
    if (which == RING_AHEAD) return SIDES == 3 ? in - out : -out;
    return 0;
}

// Put one level's ring points in place, if the block holds them. A worker does one.
INLINE void place_ring_points(HeldBlock block, local const value *ring_points) {
    uint point = own_worker();
    if (point >= RING_POINTS) return;
    int ring = point / POINTS_PER_CORNER;
    int which = point % POINTS_PER_CORNER;
    int k = PINWHEEL ? 2 * ring : ring;
    int2 at = corner_place(k) * block.grid_cells + step_to_ring_point(k, which);
    // Across the side of a single triangle there is one point, which the rings at both ends have. One must write it.
    bool duplicate = SIDES == 3 && block.grid_cells == 1 && which == RING_AHEAD;
    if (holds(block, at) && !duplicate) *held(block, at) = ring_points[point * SPREAD + own_component()];
}

// Before the first fused step, a pinwheel's grid is one cell, and each edge of the cage has two segments. The block
// takes the points `o`, about its corners 1 and 3, from the source. A worker does one, as the bits of its number say.
//
//      2    o  o  +
//      1    o  o  v  +
//      0    +  v  o  o
//     -1       +  o  o
//
//          -1  0  1  2
#define EDGE_POINTS 8

INLINE void place_edge_points(StepContext context, int grid, HeldBlock block) {
    uint worker = own_worker();
    if (worker >= EDGE_POINTS) return;
    bool at_far_end = is_odd(worker);  // of the edge, and not at its middle
    bool outside = is_odd(worker / 2);
    bool on_left = is_odd(worker / 4);

    Cage cage = context.cage;
    int h = half_edge_along(cage, grid, on_left ? SIDES - 1 : 0);
    int side = side_of(cage, h);
    EdgeRecord record = edge_record(cage, edge_of(side));
    int side_from_far_end = on_left ? side : opposite(side);
    int point = at_far_end ? origin_of(cage, side_from_far_end) : along(context.old, side, 1);
    int distance = at_far_end ? 2 : 1;  // from the grid's corner 0
    if (outside && !is_always_sharp(record)) {  // beside a sharp edge, any point will do
        int twin = record.forward_half_edge + record.backward_half_edge - h;
        point = point_of(beside(cage, context.old, twin), on_left ? distance : 2 - distance);
    }
    int2 at = (int2)(distance, outside ? -1 : 0);
    *held(block, on_left ? at.yx : at) = load(context.source + own_component(), point);
}

// ------------------------------------------------------------------------------------------------- The kernel

// A vertex that no face uses has no ring, so fused_rings.cl has not written it. All work-items share that task.
INLINE void keep_unused_vertices(StepContext context) {
    for (size_t i = get_global_id(0); i < (size_t)context.cage.size.vertices * SPREAD; i += get_global_size(0)) {
        if (valence_of(vertex_record(context.cage, i / SPREAD)) == 0) context.target[i] = context.source[i];
    }
}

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
