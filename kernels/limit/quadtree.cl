// Searching the quadtree over a Ptex face for the entry that holds one sample. limit/table/entries.py describes it.
//
// The search takes u and v as fixed-point fractions of 30 bits, so that no rounding can make two depths disagree. The
// first d bits of u are then the column of the sample's cell at depth d, and those of v are its row:
//
//      u = 0.1 0 1 1 0 ...       At depth 3 the column is 101 in binary, or 5.
//            `-.-'               Its last digit says that the cell is in the right half of its parent.
//           depth 3
//
// A triangle has a third coordinate, w = 1 - u - v. Its children are numbered as in mesh/split.py:
//
//       v
//       +-----+-----+            +                  The middle child of a triangle is upside down.
//       |  3  |  2  |            | \                The middle child of that is upright again.
//       |     |     |            |2  \
//       +-----+-----+            +----+
//       |  0  |  1  |            | \ 3| \
//       |     |     |            |0  \|1  \
//       +-----+-----+ u          +----+----+
//
// Constants: SIDES, of a face.

#include "limit/entries.cl"

#define FRACTION_BITS 30
#define LAST_FRACTION ((1 << FRACTION_BITS) - 1)  // it also stands for 1, which belongs to the last cell

typedef struct {
    global const uint *entries;
    global const uint *top;      // for each face, the entries of all cells at `top_depth`, row by row
    int top_depth;
} Quadtree;

// ---- Cells. These are macros, so that they take one sample or a vector of samples.

// The column of a cell, from u, or its row, from v.
#define CELL_INDEX(fraction, depth) ((fraction) >> (FRACTION_BITS - (depth)))

#define THIRD_FRACTION(u, v) (LAST_FRACTION - (u) - (v))

// The largest v that keeps a sample in its face.
#define LAST_V(u) (SIDES == 3 ? LAST_FRACTION - (u) : LAST_FRACTION)

// With triangles, a diagonal cuts each square of the grid in two. A sample is beyond it if the digits of u and v below
// that depth add up to a whole square, and so carry. This is the carry: 0 in the upright cell, and 1 in the other.
#define SIDE_OF_DIAGONAL(u, v, depth) (CELL_INDEX((u) + (v), depth) - CELL_INDEX(u, depth) - CELL_INDEX(v, depth))
#define IS_UPSIDE_DOWN(u, v, depth) (SIDES == 3 && SIDE_OF_DIAGONAL(u, v, depth) != 0)

// Where a sample's cell is in `top`. With triangles, each square of the grid has two cells: upright, then upside down.
#define TOP_ROW(face, v, depth) (((face) << (depth)) | CELL_INDEX(v, depth))
#define TOP_SQUARE(face, u, v, depth) ((TOP_ROW(face, v, depth) << (depth)) | CELL_INDEX(u, depth))
#define TOP_CELL(face, u, v, depth) \
    (SIDES == 4 ? TOP_SQUARE(face, u, v, depth) : 2 * TOP_SQUARE(face, u, v, depth) + SIDE_OF_DIAGONAL(u, v, depth))

// ---- The search

// Which half of a cell holds a coordinate: 0 for the half at the cell's origin, and 1 for the other. The origin of an
// upside-down cell is at its upper right, so its halves are swapped.
INLINE int half_of_cell(int fraction, int depth, bool upside_down) {
    int next_digit = CELL_INDEX(fraction, depth + 1) & 1;
    return upside_down ? 1 - next_digit : next_digit;
}

// Which child of its cell at `depth` holds a sample. Formulas stand for the tables, since a CPU would mispredict
// branches on these digits.
INLINE int child_holding(int u, int v, int depth) {
    bool upside_down = IS_UPSIDE_DOWN(u, v, depth);
    int x = half_of_cell(u, depth, upside_down);
    int y = half_of_cell(v, depth, upside_down);
    // (x, y)     00  10  11  01
    // child       0   1   2   3
    if (SIDES == 4) return 2 * y + (x ^ y);
    // (x, y, z)  001  100  010  000
    // child        0    1    2    3
    int z = half_of_cell(THIRD_FRACTION(u, v), depth, upside_down);
    return 3 - 2 * x - y - 3 * z;
}

// From a sample's entry in `top`, down to the patch or the hole that holds the sample.
INLINE uint descend(Quadtree tree, uint entry, int u, int v) {
    for (int depth = tree.top_depth; KIND_OF(entry) == NODE; ++depth)
        entry = tree.entries[FIRST_CHILD_OF(entry) + child_holding(u, v, depth)];
    return entry;
}

// Like `descend`, but the rim of a hole belongs to the surface. So a sample that falls into a hole tries the 3 x 3
// fractions around it, and `u` and `v` move to the first of them that is in a patch.
INLINE uint find_entry(Quadtree tree, uint top_entry, int face, int *u, int *v) {
    int given_u = *u;
    int given_v = *v;
    uint entry = descend(tree, top_entry, given_u, given_v);
    for (int neighbour = 0; neighbour < 3 * 3 && KIND_OF(entry) == HOLE; ++neighbour) {
        int step_u = neighbour % 3 - 1;
        int step_v = neighbour / 3 - 1;
        int near_u = clamp(given_u + step_u, 0, LAST_FRACTION);
        int near_v = clamp(given_v + step_v, 0, LAST_V(near_u));
        entry = descend(tree, tree.top[TOP_CELL(face, near_u, near_v, tree.top_depth)], near_u, near_v);
        *u = near_u;
        *v = near_v;
    }
    return entry;
}
