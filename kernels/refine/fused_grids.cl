// The second launch of fused smooth levels, for small grids (refine/fused.py): many steps in registers.
//
// A worker makes a whole grid in one frame, level by level (held_grid.cl). Neighbouring workers would write far apart,
// so the last level goes through a *tile* in local memory. Each worker fills its row of that with some of its own
// points, and then writes one column: the same point of every grid in the work-group.
//
//                      point 0   1   2  ...
//     worker 0 fills         a0  a1  a2          worker 0 writes a0, b0, ...
//     worker 1 fills         b0  b1  b2          worker 1 writes a1, b1, ...
//
// Constants, besides those of held_grid.cl:
//     TILE_SIDE    the workers in a work-group, and the points in a row of its tile. It is a multiple of CELLS
//     LOCAL_BYTES  the local memory that Python has found room for

#include "compute/checks.cl"
#include "refine/held_grid.cl"

#define TILE_PITCH (TILE_SIDE + 1)         // so that a column's points lie in different banks
#define LINES_IN_TILE (TILE_SIDE / CELLS)  // the rows or sides of a grid that a row of the tile has room for
#define NOT_OWNED (-1)

// What a work-group shares.
typedef struct {
    local value *numbers;
    local int *sides;  // for each grid's cage sides: the side of the edge, or NOT_OWNED
    int first_grid;
    int grids;  // TILE_SIDE, except in the last work-group
} Tile;

// This work-item's number of one of the tile's points.
INLINE local value *in_tile(Tile tile, int row, int column) {
    return tile.numbers + (row * TILE_PITCH + column) * SPREAD + own_component();
}

// ------------------------------------------------------------------------------------ The points inside grids

#define LAST_ROW (PINWHEEL ? CELLS : SIDES == 4 ? CELLS - 1 : CELLS - 2)  // that has any

// How many of a grid's own points come before row y.
INLINE int points_before_row(int y) {
    LevelNumbering level = {.cells = CELLS};
    return OFFSET_IN_GRID(level, 1, LESSER(y, LAST_ROW + 1));
}

// Write the tile, which has the rows from `first_row` on of each grid.
INLINE void write_rows(StepContext context, Tile tile, int first_row) {
    int offset = points_before_row(first_row) + own_worker();
    if (offset >= points_before_row(first_row + LINES_IN_TILE)) return;
    global real *place = context.target + own_component();
    place += (ptrdiff_t)(grid_start(context.new, tile.first_grid) + offset) * WIDTH;
#pragma unroll 8
    for (int row = 0; row < tile.grids; ++row) {
        store(place, row * points_in_grid(context.new), *in_tile(tile, row, own_worker()));
    }
}

// A *band* is as many of a grid's rows as the tile takes at once.
INLINE void write_band(StepContext context, Tile tile, const HeldGrid *old, int band) {
    int first_row = 1 + band * LINES_IN_TILE;
#pragma unroll
    for (int line = 0; line < LINES_IN_TILE; ++line) {
        int y = first_row + line;
        int row_start = points_before_row(y) - points_before_row(first_row);
#pragma unroll
        for (int x = 1; x < CELLS; ++x) {
            bool is_inside = y <= LAST_ROW && (SIDES == 4 || x + y < CELLS);
            if (is_inside) *in_tile(tile, own_worker(), row_start + x - 1) = regular_point(old, (int2)(x, y));
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    write_rows(context, tile, first_row);
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The bands are written out, since a compiler may find their loop too long to unroll.
INLINE void write_insides(StepContext context, Tile tile, const HeldGrid *old) {
    COMPILE_TIME_CHECK(all_bands_are_written_out, LAST_ROW <= 8 * LINES_IN_TILE);
#define WRITE_BAND(band) \
    if (band * LINES_IN_TILE < LAST_ROW) write_band(context, tile, old, band);
    WRITE_BAND(0) WRITE_BAND(1) WRITE_BAND(2) WRITE_BAND(3) WRITE_BAND(4) WRITE_BAND(5) WRITE_BAND(6) WRITE_BAND(7)
}

// ------------------------------------------------------------------------------------ The points inside edges

// A grid has the CELLS points of its side k that follow this many steps along the half-edge.
INLINE int steps_before_side(int k) { return PINWHEEL && k != 0 ? CELLS : 0; }

// Put the new points of the grid's side k in the tile, as one line of this worker's row.
INLINE void stage_side(StepContext step, Tile tile, int line, const HeldGrid *old, int grid, int k, bool sharp) {
    GridSide side = grid_side(step, grid, k);
    local value *places = in_tile(tile, own_worker(), line * CELLS);
#pragma unroll
    for (int i = 0; i < CELLS; ++i) {
        int t = steps_before_side(k) + 1 + i;
        if (is_inside_edge(step, t)) places[i * SPREAD] = regular_point(old, side.start + t * side.direction);
    }
    if (!sharp) return;
#pragma unroll
    for (int i = 0; i < CELLS; ++i) {
        int t = steps_before_side(k) + 1 + i;
        if (is_inside_edge(step, t)) places[i * SPREAD] = point_on_sharp_side(step, old, side, t);
    }
}

// Write the tile, which has the cage sides from `first_side` on of each grid.
INLINE void write_sides(StepContext context, Tile tile, int first_side) {
    int which = first_side + own_worker() / CELLS;
    int t = steps_before_side(cage_side(which)) + 1 + own_worker() % CELLS;
    if (which >= CAGE_SIDES || !is_inside_edge(context, t)) return;
#pragma unroll 8
    for (int row = 0; row < tile.grids; ++row) {
        int side = tile.sides[row * CAGE_SIDES + which];
        value point = *in_tile(tile, row, own_worker());
        if (side != NOT_OWNED) store(context.target + own_component(), along(context.new, side, t), point);
    }
}

INLINE void write_outlines(StepContext step, Tile tile, const HeldGrid *old, int grid, int sharp) {
#pragma unroll
    for (int first_side = 0; first_side < CAGE_SIDES; first_side += LINES_IN_TILE) {
#pragma unroll
        for (int line = 0; line < LESSER(LINES_IN_TILE, CAGE_SIDES); ++line) {
            int k = cage_side(first_side + line);
            if (first_side + line < CAGE_SIDES) stage_side(step, tile, line, old, grid, k, has_side(sharp, k));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        write_sides(step, tile, first_side);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// ------------------------------------------------------------------------------------------------- The kernel

// The flags of all the grid's sides. The tile learns which of them this worker owns.
INLINE int survey_sides(StepContext first_step, Tile tile, int grid) {
    int flags = 0;
#pragma unroll
    for (int which = 0; which < CAGE_SIDES; ++which) {
        int k = cage_side(which);
        flags |= side_flags(first_step, grid, k);
        int side = has_side(owned_sides(flags), k) ? grid_side(first_step, grid, k).side : NOT_OWNED;
        if (own_component() == 0) tile.sides[own_worker() * CAGE_SIDES + which] = side;
    }
    return flags;
}

KERNEL refine_grids(FusedSizes fused, HistorySizes history_sizes, global const int *restrict tables,
                    global const int *restrict crease_sides, global const real *restrict weights,
                    global const WeightOffsets *restrict weight_offsets, int grid_count,
                    global const real *restrict source, long source_start, global real *restrict target,
                    long target_start, global const real *restrict spare) {
    local value numbers[TILE_SIDE * TILE_PITCH * SPREAD];
    local int sides[TILE_SIDE * CAGE_SIDES];
    COMPILE_TIME_CHECK(arrays_fit_in_the_room_that_python_allows, sizeof(numbers) + sizeof(sides) <= LOCAL_BYTES);

    StepContext context =
        fused_context(fused, tables, crease_sides, weights, source + source_start, target + target_start);
    if (fused.has_unused) keep_unused_vertices(context);
    int first_grid = get_group_id(0) * TILE_SIDE;
    Tile tile = {numbers, sides, first_grid, min(grid_count - first_grid, TILE_SIDE)};
    int grid = min(first_grid + (int)own_worker(), grid_count - 1);  // a spare worker repeats the last, for nothing
    int sharp = sharp_sides(survey_sides(at_step(context, weight_offsets, 0), tile, grid));
    RingHistory history = history_in(history_sizes, spare);

    HeldGrid held = {0};
    if (PINWHEEL) take_edge_points(context, grid, &held);
    take_ring_points(fused, history, grid, 0, &held);
#pragma unroll
    for (int level = 1; level < LEVELS; ++level) {
        refine_held_grid(at_step(context, weight_offsets, level - 1), grid, sharp, &held);
        take_ring_points(fused, history, grid, level, &held);
    }

    StepContext last_step = at_step(context, weight_offsets, LEVELS - 1);
    write_outlines(last_step, tile, &held, grid, sharp);
    write_insides(last_step, tile, &held);
}
