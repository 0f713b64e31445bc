// The tasks of a step (steps.cl) that make the points inside grids, where only the regular masks apply.
//
// A task is either a *block* of old cells, along whose rows it slides a window, or a band of one new column.
//
// Constants: KNOWN_CELLS, STEP_BATCHED, STEP_BLOCK_ROWS, STEP_BLOCK_COLUMNS and STEP_COLUMN_ROWS, which steps.cl
// explains.

#include "refine/step_common.cl"

// ----------------------------------------------------------------------------------------------------- Blocks

// An old row, with what it takes to refine its cells.
typedef struct {
    PointLine below, middle, above;
    index even_start;  // the number that the point at x = 0 would have in the new row on this one,
    index odd_start;   // and in the new row above that
    bool on_bottom;    // the new points on the bottom row belong to an edge
    bool on_top;       // a pinwheel's top row has no cells above it
    int first_slot;
} OldRow;

INLINE void slide_along_row(StepContext context, MaskWindow *window, OldRow row, int x) {
    slide(window, on_line(context, row.below, x), on_line(context, row.middle, x), on_line(context, row.above, x));
}

// The new points of cell x, apart from those that lie on an edge of the cage.
INLINE void refine_cell(StepContext context, MaskWindow window, OldRow row, int x) {
    index even = row.even_start + 2 * x;
    index odd = row.odd_start + 2 * x;
    bool on_left = x == 0;
    bool on_diagonal = SIDES == 3 && x + 1 >= row.middle.last;
    if (!row.on_bottom && !on_left) emit(context, row.first_slot, even, on_vertex(window));
    if (!row.on_bottom) emit(context, row.first_slot + 1, even + 1, on_edge(window));
    if (!row.on_top && !on_left) emit(context, row.first_slot + 2, odd, across(window));
    if (!row.on_top && !on_diagonal) emit(context, row.first_slot + 3, odd + 1, in_cell(window));
}

// The new points of a block's cells in row y, from cell `start` on.
INLINE void refine_row(StepContext context, GridOutline outline, int y, int start, int first_slot, bool on_top) {
    OldRow row = {
        .below = row_of(context.old, outline, y - 1),
        .middle = row_of(context.old, outline, y),
        .above = row_of(context.old, outline, y + 1),
        .even_start = grid_point(context.new, outline.grid, 0, 2 * y),
        .odd_start = grid_point(context.new, outline.grid, 0, 2 * y + 1),
        .on_bottom = y == 0,
        .on_top = on_top,
        .first_slot = first_slot,
    };
    MaskWindow window = {0};
    slide_along_row(context, &window, row, start - 1);
    slide_along_row(context, &window, row, start);
    REPEAT(x, start, min(context.old.cells, STEP_BLOCK_COLUMNS), LESSER(KNOWN_CELLS, STEP_BLOCK_COLUMNS), {
        if (SIDES == 3 && x >= row.middle.last) return;
        slide_along_row(context, &window, row, x + 1);
        refine_cell(context, window, row, x);
    })
}

// Half of a square of tasks would lie outside a triangle, and a GPU would still spend lanes on them. So there the
// triangle is folded into a rectangle half as high, in which its short rows fill out its long ones:
//
//     3
//     2 2              2 2 . .
//     1 1 1      ->    1 1 1 3
//     0 0 0 0          0 0 0 0
#define FOLDED (SIDES == 3 && !STEP_BATCHED)

// Tasks are numbered by grid, then by band of rows, and then along the band.
INLINE void refine_block(StepContext context, index task) {
    int m = context.old.cells;
    int rows = min(m, STEP_BLOCK_ROWS);
    int blocks_in_band = max(m / STEP_BLOCK_COLUMNS, 1);
    uint bands_in_grid = FOLDED ? m / 2 / rows + 1 : m / rows;
    uint band = divided_by_power(task, blocks_in_band);
    index grid = FOLDED ? band / bands_in_grid : divided_by_power(band, bands_in_grid);
    int first_x = modulo_power(task, blocks_in_band) * STEP_BLOCK_COLUMNS;
    int first_y = (band - grid * bands_in_grid) * rows;
    if (FOLDED && first_x >= m - first_y) {
        if (2 * first_y >= m) return;  // the middle band has no partner
        first_x -= m - first_y;
        first_y = m - first_y;
    }
    GridOutline outline = outline_of(context.cage, context.old, grid);
    REPEAT(y, first_y, rows, LESSER(KNOWN_CELLS, STEP_BLOCK_ROWS), {
        refine_row(context, outline, y, first_x, SLOTS_IN_CELL * (y - first_y), false);
    })
    if (PINWHEEL && first_y + rows == m) {
        refine_row(context, outline, m, first_x, SLOTS_IN_CELL * STEP_BLOCK_ROWS, true);
    }
}

// ---------------------------------------------------------------------------------------------------- Columns

// The old columns about a new one. It lies on the middle one, or if it is `odd` between that and the right one. An odd
// column gives the left one no weight, so there the middle one stands in for it.
typedef struct {
    PointLine left, middle, right;
    bool odd;
} OldColumns;

// Old row y, refined along x, at the new column.
INLINE value refined_along_x(StepContext context, OldColumns columns, int y) {
    value left = on_line(context, columns.left, y);
    value middle = on_line(context, columns.middle, y);
    value right = on_line(context, columns.right, y);
    return on_curve(left, middle, right, columns.odd);
}

// The same for the row above a pinwheel's top row, which the columns do not reach.
INLINE value refined_above_top(StepContext context, GridOutline outline, int new_x) {
    PointLine row = row_of(context.old, outline, context.old.cells + 1);
    value left = on_line(context, row, halved(new_x - 1));
    value right = on_line(context, row, halved(new_x) + 1);
    value middle = on_line(context, row, halved(new_x));
    return on_curve(left, middle, right, is_odd(new_x));
}

// A band of one new column, for smooth quads on a GPU. It refines old rows along x, and the results along y. Tasks are
// numbered by grid, then by band, and then by column, so that neighbouring work-items write neighbouring numbers.
INLINE void refine_column(StepContext context, index task) {
    int m = context.old.cells;
    int rows = max(LESSER(KNOWN_CELLS, STEP_COLUMN_ROWS), 1);
    int bands_in_grid = m / rows;
    int band = divided_by_power(task, 2 * m);
    index grid = divided_by_power(band, bands_in_grid);
    int first_y = modulo_power(band, bands_in_grid) * rows;
    int new_x = modulo_power(task, 2 * m);
    if (new_x == 0) return;  // that column belongs to an edge

    GridOutline outline = outline_of(context.cage, context.old, grid);
    OldColumns columns = {
        .left = column_of(context.old, outline, halved(new_x - 1)),
        .middle = column_of(context.old, outline, halved(new_x)),
        .right = column_of(context.old, outline, halved(new_x) + 1),
        .odd = is_odd(new_x),
    };
    value below = refined_along_x(context, columns, first_y - 1);
    value here = refined_along_x(context, columns, first_y);
    index point = grid_point(context.new, grid, new_x, 2 * first_y);
    int points_in_row = 2 * m - 1;
#pragma unroll
    for (int y = first_y; y < first_y + rows; ++y) {
        value above = refined_along_x(context, columns, y + 1);
        if (y != 0) store(context.target, point, on_curve(below, here, above, false));
        store(context.target, point + points_in_row, midpoint(here, above));
        below = here;
        here = above;
        point += 2 * points_in_row;
    }
    if (PINWHEEL && first_y + rows == m) {
        value above = refined_above_top(context, outline, new_x);
        store(context.target, point, on_curve(below, here, above, false));
    }
}
