// A block of a grid in local memory, and the regular masks on it (for fused_blocks.cl).
//
// A work-group has BLOCK_CELLS workers. Each has one point, or one column of points, at a time. It slides a window up a
// new column, so that neighbours write neighbouring numbers.
//
// Constants: BLOCK_CELLS, which fused_blocks.cl explains.

#include "refine/fused_outline.cl"

// Each side of a block has one more point than cells, and a margin of one point at each end.
#define HELD_POINTS(cells) ((cells) + 3)

// New rows are made in pairs, of which the first is even. So there is one row to spare below the margin.
#define HELD_ROWS(cells) (HELD_POINTS(cells) + 1)

// The numbers from one row to the next. The largest block that is held is that of the level before the last.
#define PITCH (HELD_POINTS(BLOCK_CELLS / 2) * SPREAD)

typedef struct {
    int grid_cells;  // along the whole grid, at this level
    int cells;       // along the block
    int2 origin;     // the block's lower left point in the grid
    local value *numbers;
} HeldBlock;

// This work-item's number of the point `at` of the grid.
INLINE local value *held(HeldBlock block, int2 at) {
    int column = at.x - block.origin.x + 1;  // after the margin
    int row = at.y - block.origin.y + 2;     // after the spare row and the margin
    return block.numbers + row * PITCH + column * SPREAD + own_component();
}

INLINE bool holds(HeldBlock block, int2 at) {
    uint2 from_margin = as_uint2(at - block.origin + 1);  // a negative coordinate becomes a huge one
    return max(from_margin.x, from_margin.y) < HELD_POINTS(block.cells);
}

// A window that slides up one new column. Its lines are old columns, which swaps `on_edge` and `across`.
// The masks of quads are a curve's along x and then along y, so for quads the line b is already refined along x.
typedef struct {
    local const value *left, *middle, *right;  // the next old points
    bool odd;                                  // whether the new column lies between `middle` and `right`
    MaskWindow points;
} ColumnWindow;

INLINE void slide_up(ColumnWindow *window) {
    MaskWindow *w = &window->points;
    slide(w, *window->left, *window->middle, *window->right);
    if (SIDES == 4) w->b2 = on_curve(w->a2, w->b2, w->c2, window->odd);
    window->left += PITCH;
    window->middle += PITCH;
    window->right += PITCH;
}

// After one more slide, this window gives the pair of new rows that `at` is in.
INLINE ColumnWindow window_below(HeldBlock old, int2 at) {
    local const value *middle = held(old, old_place(at)) - PITCH;
    bool odd = is_odd(at.x);
    // An odd column gives the left one no weight. That may lie outside the block, so it is not read.
    ColumnWindow window = {.left = middle - (odd ? 0 : SPREAD), .middle = middle, .right = middle + SPREAD, .odd = odd};
    slide_up(&window);
    slide_up(&window);
    return window;
}

INLINE value on_even_row(ColumnWindow window) {
    MaskWindow w = window.points;
    if (SIDES == 4) return spline(w.b0, w.b1, w.b2);
    return window.odd ? across(w) : on_vertex(w);
}

INLINE value on_odd_row(ColumnWindow window) {
    MaskWindow w = window.points;
    if (SIDES == 4) return midpoint(w.b1, w.b2);
    return window.odd ? in_cell(w) : on_edge(w);
}

// Make all of `new`, with its margin, by the regular masks.
INLINE void refine_held(HeldBlock old, HeldBlock new) {
    uint column = own_worker();
    if (column >= HELD_POINTS(new.cells)) return;
    int2 at = (int2)(new.origin.x - 1 + column, 2 * halved(new.origin.y - 1));
    int top = new.origin.y + new.cells;
    if (SIDES == 3) top = min(top, new.grid_cells - at.x);
    ColumnWindow window = window_below(old, at);
    local value *place = held(new, at);
#pragma unroll 1
    for (int y = at.y; y <= top + 1; y += 2) {
        slide_up(&window);
        place[0] = on_even_row(window);
        place[PITCH] = on_odd_row(window);
        place += 2 * PITCH;
    }
}

// Whether the point y rows above `at` is inside its grid. A triangle has `height` rows from `at` to its diagonal.
INLINE bool is_inside(int2 at, int y, int height) {
    bool on_bottom = y == 0 && at.y == 0;
    return !on_bottom && (SIDES == 4 || y < height);
}

// The numbers from a point in a block's row y to the one above it. Each row of a triangle is one point shorter.
INLINE int row_step(int first_step, int y) { return SIDES == 3 ? first_step - y * WIDTH : first_step; }

#define ROWS_BETWEEN_EXITS 8  // a triangle's column may end early, and the unrolled loop looks for that this often

// Write the last level's block at `origin` to the target, by the regular masks, apart from points on the cage's edges.
INLINE void write_block(StepContext context, int grid, HeldBlock old, int2 origin) {
    int skipped = origin.x == 0 ? 1 : 0;  // the grid's column 0 is on an edge
    uint column = own_worker();
    if (column >= BLOCK_CELLS - skipped) return;
    int2 at = origin + (int2)(column + skipped, 0);
    ColumnWindow window = window_below(old, at);
    int height = context.new.cells - at.x - at.y;
    int first_step = (OFFSET_IN_GRID(context.new, 0, at.y + 1) - OFFSET_IN_GRID(context.new, 0, at.y)) * WIDTH;
    int first_point = grid_point(context.new, grid, at.x, at.y);
    global real *place = context.target + (ptrdiff_t)first_point * WIDTH + own_component();
#pragma unroll
    for (int y = 0; y < BLOCK_CELLS; y += 2) {
        if (SIDES == 3 && y % ROWS_BETWEEN_EXITS == 0 && y >= height) break;
        slide_up(&window);
        if (is_inside(at, y, height)) WRITE(place, on_even_row(window));
        place += row_step(first_step, y);
        if (is_inside(at, y + 1, height)) WRITE(place, on_odd_row(window));
        place += row_step(first_step, y + 1);
    }
    if (PINWHEEL && at.y + BLOCK_CELLS == context.new.cells) {  // the grid's top row is its own
        slide_up(&window);
        WRITE(place, on_even_row(window));
    }
}
