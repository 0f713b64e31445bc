// The second launch of a transposed step (transposed.cl): the regular filter, on each grid alone.
//
// Each old point gathers from the five by five new points about it, as far as they are in the grid. A task is a run of
// old points in one row. It reads each column of five once, and adds it to all the old points that it is near.
//
// In a program for one small size, a task is a whole grid. Its loops are unrolled, so that no test of a border is left.
//
// Constants: TRANSPOSE_RUN and SMALL_GRID, as in transposed.cl; SIDES, PINWHEEL, LINEAR and those of values.cl.

#include "refine/context.cl"

// The parts of the spare memory, for one frame and from one column on.
typedef struct {
    global real *rim;
    global real *borders;
} TransposeSpare;

// Two grids share the new points along a border, so each gives half of what those have for the old points on it.
#define BORDER_SHARE ((real)1 / 2)

// The row of `borders` for the old point t steps along side k of a grid.
INLINE index border_row(LevelNumbering level, index grid, int k, int t) { return (grid * SIDES + k) * level.cells + t; }

// How many steps round a grid's border a point is from corner 0.
INLINE int steps_round(LevelNumbering level, int x, int y) {
    int m = level.cells;
    if (y == 0) return x;
    if (x == 0) return SIDES * m - y;
    if (x == last_in_row(level, y)) return m + y;
    return 3 * m - x;  // on top of a quad
}

// An old point inside a grid is finished. One on its border has only this grid's part.
INLINE void store_old_point(StepContext context, TransposeSpare spare, index grid, int x, int y, value sum) {
    LevelNumbering old = context.old;
    bool inside = x != 0 && y != 0 && x < last_in_row(old, y) && y < old.cells;
    if (inside) store(context.target, grid_point(old, grid, x, y), sum);
    else store(spare.borders, border_row(old, grid, 0, steps_round(old, x, y)), sum);
}

// Row y of a grid, or a line with no points if there is no such row.
INLINE PointLine row_or_none(LevelNumbering level, GridOutline outline, int y) {
    PointLine none = {.last = -1};
    return y < 0 || y > level.cells ? none : row_of(level, outline, y);
}

// Point x of a new row, scaled if it is on the rim, or 0 if it is outside the grid.
INLINE value new_point(StepContext context, TransposeSpare spare, PointLine row, int x) {
    if (x < 0 || x > row.last) return 0;
    index point = point_of(row, x);
    return load(point < context.new.first_in_grid ? spare.rim : context.source, point);
}

// The new rows about an old one, and one column of their points.
typedef struct {
    PointLine far_below, below, middle, above, far_above;
    real middle_share;
} FiveRows;

typedef struct {
    value far_below, below, middle, above, far_above;
} FivePoints;

INLINE FiveRows rows_about(StepContext context, GridOutline outline, int old_y) {
    bool on_border = old_y == 0 || (SIDES == 4 && old_y == context.old.cells);
    return (FiveRows){
        .far_below = row_or_none(context.new, outline, 2 * old_y - 2),
        .below = row_or_none(context.new, outline, 2 * old_y - 1),
        .middle = row_or_none(context.new, outline, 2 * old_y),
        .above = row_or_none(context.new, outline, 2 * old_y + 1),
        .far_above = row_or_none(context.new, outline, 2 * old_y + 2),
        .middle_share = on_border ? BORDER_SHARE : 1,
    };
}

INLINE FivePoints new_column(StepContext context, TransposeSpare spare, FiveRows rows, int x) {
    return (FivePoints){
        .far_below = new_point(context, spare, rows.far_below, x),
        .below = new_point(context, spare, rows.below, x),
        .middle = rows.middle_share * new_point(context, spare, rows.middle, x),
        .above = new_point(context, spare, rows.above, x),
        .far_above = new_point(context, spare, rows.far_above, x),
    };
}

// Like `new_column`, if all five points are inside the grid.
INLINE FivePoints inner_column(StepContext context, FiveRows rows, int x) {
    global const real *column = context.source + (ptrdiff_t)(x - 1) * WIDTH;
    return (FivePoints){
        .far_below = load(column, rows.far_below.first),
        .below = load(column, rows.below.first),
        .middle = load(column, rows.middle.first),
        .above = load(column, rows.above.first),
        .far_above = load(column, rows.far_above.first),
    };
}

// What an old point takes from the new one (i, j) half steps away. Both are constants, so the compiler drops a point
// of no weight, which it could not do with a product by 0.
INLINE value weighted(value point, int i, int j) { return grid_weight(i, j) != 0 ? grid_weight(i, j) * point : 0; }

// What an old point takes from the column i half steps to its right.
INLINE value from_column(FivePoints column, int i) {
    return weighted(column.far_below, i, -2) + weighted(column.below, i, -1) + weighted(column.middle, i, 0) +
           weighted(column.above, i, 1) + weighted(column.far_above, i, 2);
}

// A triangle's diagonal is a border too, but it is neither a row nor a column, so its new points are counted whole.
// This is what the old point on it has taken from them. `own` is what it has taken from its own child.
INLINE value from_diagonal(StepContext context, TransposeSpare spare, FiveRows rows, int old_x, value own) {
    int x = 2 * old_x;
    value near = new_point(context, spare, rows.below, x + 1) + new_point(context, spare, rows.above, x - 1);
    value far = new_point(context, spare, rows.far_below, x + 2) + new_point(context, spare, rows.far_above, x - 2);
    return own + weighted(near, 1, -1) + weighted(far, 2, -2);
}

// The old points of row y from `start` on.
INLINE void filter_run(StepContext context, TransposeSpare spare, GridOutline outline, int start, int y) {
    index grid = outline.grid;
    int last = last_in_row(context.old, y);
    if (start > last) return;
    FiveRows rows = rows_about(context, outline, y);
    value sum = 0;
    if (start != 0) {
        sum = from_column(new_column(context, spare, rows, 2 * start - 2), -2);
        sum += from_column(new_column(context, spare, rows, 2 * start - 1), -1);
    }
    FivePoints even = new_column(context, spare, rows, 2 * start);
    // As each round starts, `even` is the column on old point x, and `sum` has what the two before it give.
    // Telling inner points apart pays only in a long run.
    bool has_inner_rows = !SMALL_GRID && TRANSPOSE_RUN > 1 && y > 1 && y < context.old.cells - 1;
    int end = SMALL_GRID ? last + 1 : min(start + TRANSPOSE_RUN, last + 1);
#if SMALL_GRID
#pragma unroll
#endif
    for (int x = start; x < end; ++x) {
        bool is_inner = has_inner_rows && x < last - (SIDES == 4 ? 1 : 2);  // so are the next two new columns
        bool on_border = x == 0 || (SIDES == 4 && x == last);
        real share = on_border ? BORDER_SHARE : 1;
        value next_sum = from_column(even, -2);
        sum += share * from_column(even, 0);
        if (SIDES == 3 && x == last) {
            sum -= (1 - BORDER_SHARE) * from_diagonal(context, spare, rows, x, share * weighted(even.middle, 0, 0));
        }
        if (SIDES == 3 || x < last) {  // a triangle's lower rows go on beyond this one
            FivePoints odd = is_inner ? inner_column(context, rows, 2 * x + 1)
                                      : new_column(context, spare, rows, 2 * x + 1);
            sum += from_column(odd, 1);
            next_sum += from_column(odd, -1);
            even = is_inner ? inner_column(context, rows, 2 * x + 2) : new_column(context, spare, rows, 2 * x + 2);
            sum += from_column(even, 2);
        }
        store_old_point(context, spare, grid, x, y, sum);
        sum = next_sum;
    }
}

// Tasks are numbered by grid, then by row, and then along it.
INLINE void filter_task(StepContext context, TransposeSpare spare, uint task) {
    if (SMALL_GRID) {
        GridOutline outline = outline_of(context.cage, context.new, task);
#pragma unroll
        for (int y = 0; y <= SMALL_GRID; ++y) filter_run(context, spare, outline, 0, y);
        return;
    }
    uint points_on_side = context.old.cells + 1;
    uint runs_in_row = (points_on_side + TRANSPOSE_RUN - 1) / TRANSPOSE_RUN;
    uint row = task / runs_in_row;
    int start = task % runs_in_row * TRANSPOSE_RUN;
    GridOutline outline = outline_of(context.cage, context.new, row / points_on_side);
    filter_run(context, spare, outline, start, row % points_on_side);
}
