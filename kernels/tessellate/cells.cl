// The cells that are tessellated, and the arcs that join them (tessellate/cells.py).
//
// A cell has coordinates s and t from 0 to 1. A triangle is a square whose top has shrunk to a point.
//
//            side 2
//         3 <------- 2               2
//         |          ^               | \
//  side 3 |          | side 1        |   \  side 1         t
//         v          |        side 2 |     \               ^
//         0 -------> 1               0 ----- 1             +--> s
//            side 0                    side 0
//
// Constant: SIDES, of a cell.

#include "tessellate/lanes.cl"
#include "tessellate/vectors.cl"
#include <subdivlab.tessellate.cells:cell_type>
#include <subdivlab.tessellate.cells:ARC>
#include <subdivlab.tessellate.cells:Crease>

#define NONE (-1)
#define BOTTOM 0
#define RIGHT 1
#define TOP 2  // of a quad
#define LEFT (SIDES - 1)

INLINE real2 cell_corner(global const Cell *cell, int corner) { return vload2(corner, cell->corners); }

// The Ptex coordinates of a place in a cell.
INLINE real2 uv_in_cell(global const Cell *cell, real s, real t) {
    real2 bottom = mix(cell_corner(cell, 0), cell_corner(cell, 1), s);
    real2 top = mix(cell_corner(cell, SIDES - 1), cell_corner(cell, 2), s);
    return clamp(mix(bottom, top, t), (real)0, (real)1);
}

// The Ptex coordinates of a place on a side: `place` is t on the right and on the left, and otherwise s.
INLINE real2 uv_on_side(global const Cell *cell, int side, real place) {
    if (side == RIGHT) return uv_in_cell(cell, 1, place);
    if (side == LEFT) return uv_in_cell(cell, 0, place);
    return uv_in_cell(cell, place, side == BOTTOM ? 0 : 1);
}

// How wide a cell is at height t, as a share of its bottom.
INLINE real width_at(real t) { return SIDES == 4 ? 1 : 1 - t; }
