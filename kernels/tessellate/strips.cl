// How a cell is cut into strips (tessellate/dicing.py).
//
// The samples on a cell's arcs are settled with its neighbours. Inside, it has rows of samples, each as dense as it
// needs to be. All rows start and end at the same distance from the sides, so every strip is convex.
// In a triangle that distance tapers toward the top.
//
//      o-------o-----o-------o       Strip i lies above row i, so the last of those is at the top.
//      | \    strip 2      / |       Three more follow: at the bottom, on the right, and on the left.
//      |  o-----o-----o---o  o row 2
//      o  |   strip 1     |  |
//      |  o---o---o---o---o  | row 1       A cell with no inner row is one strip.
//      |  |   strip 0     |  o
//      o  o--o--o--o--o---o  | row 0
//      | /    bottom       \ |
//      o---o---o---o---o-----o
//
// The samples of all arcs come first, in order round each cell. Those of the rows follow.

#include "tessellate/samples.cl"
#include <subdivlab.tessellate.survey:plan_type>

// `strip_cells` has each strip's cell, and `cell_strips` each cell's first strip. Kernels also take `strip_starts`: for
// each strip, the first sample of its row, counted from the first inner one, and its first triangle.
#define STRIP_PARAMETERS \
    global const Cell *cells, global const Plan *plans, global const int *strip_cells, global const int *cell_strips

// The side that a strip lies along, or NONE if it lies between two rows. A triangle's TOP is just its last corner.
#define APEX SIDES
INLINE int side_of_strip(Plan plan, int number) {
    if (number < plan.inner_rows - 1) return NONE;
    if (number == plan.inner_rows - 1) return SIDES == 4 ? TOP : APEX;
    if (number == plan.inner_rows) return BOTTOM;
    return number == plan.inner_rows + 1 ? RIGHT : LEFT;
}

// A side's first sample. That of side SIDES is where the cell's samples end.
INLINE int side_start(global const Cell *cell, global const int *arc_samples, int side) {
    return arc_samples[cell->side_arcs[side]];
}

INLINE int side_steps(global const Cell *cell, global const int *arc_samples, int side) {
    return side == APEX ? 0 : side_start(cell, arc_samples, side + 1) - side_start(cell, arc_samples, side);
}
