// The numbers of a cage's refined vertices, as mesh/numbering.py defines them:
//
//     [ the cage's vertices | points inside each edge | a pinwheel's face centres | points inside each grid ]
//
// A *grid* is a face of the cage, or in a pinwheel the part of a face at one corner. Each level cuts its cells in four.
//
//      y         3 o--<--o 2     2 o             A pinwheel's grid h has the cage's vertex at corner 0, the first half
//      ^           |     |         | \           of half-edge h along x, and the face's centre at corner 2. Its top row
//      |           v     ^         v   ^         is the right column of the grid before, and is numbered as its own.
//      |           |     |         |     \       In any grid, side k leaves corner k.
//      +---> x   0 o-->--o 1     0 o-->---o 1
//
// Constants: SIDES, PINWHEEL and INDEX, as in cage.cl.

#include "refine/cage.cl"

#define GRIDS_ALONG_EDGE (PINWHEEL ? 2 : 1)

// Counts of cells are powers of two, which the compiler cannot know. These spare it a true division.
INLINE int log_2(int power) { return 31 - clz(power); }
INLINE int divided_by_power(int number, int power) { return number >> log_2(power); }
INLINE int modulo_power(int number, int power) { return number & (power - 1); }

INLINE bool is_odd(int number) { return (number & 1) != 0; }
INLINE int halved(int number) { return number >> 1; }  // rounded down, also below zero

// The sizes of one level, and where each kind of point starts.
typedef struct {
    int segments;  // along an edge of the cage
    int cells;     // along the side of a grid. A pinwheel has 0 at level 0
    index first_on_edge;
    index first_centre;
    index first_in_grid;
} LevelNumbering;

INLINE LevelNumbering level_with(Cage cage, int cells) {
    LevelNumbering level;
    level.segments = max(GRIDS_ALONG_EDGE * cells, 1);
    level.cells = cells;
    level.first_on_edge = cage.size.vertices;
    level.first_centre = level.first_on_edge + cage.size.edges * (level.segments - 1);
    level.first_in_grid = level.first_centre + (PINWHEEL ? cage.size.faces : 0);
    return level;
}

// The point t steps along a side, for 0 < t < segments. On a backward side that is `segments - t` steps along the
// edge. A product makes the choice, so that the result is linear in t and a loop over t needs no branch.
INLINE index along(LevelNumbering level, index side, int t) {
    index first = level.first_on_edge + edge_of(side) * (level.segments - 1);
    return first + t - 1 + direction_of(side) * (level.segments - 2 * t);
}

INLINE int points_in_grid(LevelNumbering level) {
    int m = level.cells;
    if (PINWHEEL) return m * (m - 1);
    if (SIDES == 4) return (m - 1) * (m - 1);
    return (m - 1) * (m - 2) / 2;
}

// The first of a grid's own points, which is (1, 1).
INLINE index grid_start(LevelNumbering level, index grid) { return level.first_in_grid + grid * points_in_grid(level); }

// The place of (x, y) among a grid's own points, which are numbered row by row. Row y of a triangle is y points
// shorter than that of a quad. These are macros so that x and y can be vectors too.
#define QUAD_OFFSET(level, x, y) (((y) - 1) * ((level).cells - 1) + (x) - 1)
#if SIDES == 4
#define OFFSET_IN_GRID(level, x, y) QUAD_OFFSET(level, x, y)
#else
#define OFFSET_IN_GRID(level, x, y) (QUAD_OFFSET(level, x, y) - (((y) * ((y) - 1)) >> 1))
#endif

INLINE index grid_point(LevelNumbering level, index grid, int x, int y) {
    return grid_start(level, grid) + OFFSET_IN_GRID(level, x, y);
}

// Where corner k of a grid of one cell is. k may go on into a second round, up to 2 * SIDES - 2.
INLINE int2 corner_place(int k) {
    if (SIDES == 3) return (int2)(k == 1 || k == 1 + SIDES ? 1 : 0, k == 2 ? 1 : 0);
    // Round a quad, y goes 0, 0, 1, 1, and x does the same one corner sooner.
    return (int2)(halved(k + 1) & 1, halved(k) & 1);
}
