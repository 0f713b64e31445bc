// Cells of a piece, and bounds on the piece over a cell.
//
// A cell at level n is one of 2^n by 2^n squares of a piece's (s, t). It has coordinates of its own, from -1 to 1. In
// those, no power of s and t is larger than 1, so no term of the polynomial is larger than its coefficient. Every bound
// that queries use comes from that.
//
//     t                          Of a triangle's cells, those on its long side are "halved":
//     +---+                      only the half with x + y <= 0 counts.
//     | \ |
//     +---+---+
//     |   | \ |
//     +---+---+ s
//
// Constants: REAL, QUARTIC.

#include "query/pieces.cl"

typedef struct {
    int level, column, row;
} CellIndex;

// A cell in its piece's (s, t).
typedef struct {
    real2 middle;
    real radius;  // half its side
    bool halved;
} CellSquare;

typedef struct {
    real2 start;
    real2 step;  // to its end
} CellSide;

// 2^-n, made from the exponent's bits.
INLINE real power_of_half(int n) {
    const int exponent_bias = 127;
    const int mantissa_bits = 23;
    return as_float((exponent_bias - n) << mantissa_bits);
}

INLINE int cells_along_side(int level) { return 1 << level; }

// Whether a cell is beyond a triangle's long side.
INLINE bool is_outside(int sides, CellIndex cell) {
    return is_triangle(sides) && cell.column + cell.row >= cells_along_side(cell.level);
}

INLINE CellSquare square_of(int sides, CellIndex cell) {
    real radius = power_of_half(cell.level + 1);
    real2 middle = (real2)(2 * cell.column + 1, 2 * cell.row + 1) * radius;
    bool halved = is_triangle(sides) && cell.column + cell.row + 1 == cells_along_side(cell.level);
    CellSquare square = {middle, radius, halved};
    return square;
}

INLINE CellSquare whole_piece(int sides) {
    CellIndex cell = {0, 0, 0};
    return square_of(sides, cell);
}

// From a cell's own coordinates to its piece's.
INLINE real2 in_piece(CellSquare square, real2 at) { return square.middle + square.radius * at; }

// Whether a point, in a cell's own coordinates, is in the cell.
INLINE bool is_within(real2 at, bool halved) {
    return at.x >= -1 && at.y >= -1 && at.x <= 1 && at.y <= 1 && (!halved || at.x + at.y <= 0);
}

// Side k of a square whose lowest corner is `low`: the bottom, the left, the right and the top. If it is halved,
// the diagonal is in place of the right side, and there is no top.
INLINE CellSide side_of(int k, real2 low, real width, bool halved) {
    real2 start = (real2)(k == 2 ? 1 : 0, k == 3 ? 1 : 0);
    real2 step = k == 0 || k == 3 ? (real2)(1, 0) : (real2)(k == 2 && halved ? -1 : 0, 1);
    CellSide side = {low + width * start, width * step};
    return side;
}

// The polynomial in a cell's own coordinates.
INLINE Piece zoomed(Piece p, CellSquare square) {
    real r = square.radius;
    real r2 = r * r;
    real r3 = r2 * r;
    real powers[] = {1, r, r2, r3, r2 * r2, r2 * r3, r3 * r3};
    p = about(p, square.middle);
#define SCALE_TERM(k, s_power, t_power) p.c[k] *= powers[s_power + t_power];
    VARYING_TERMS(SCALE_TERM)
    return p;
}

// The range of the linear terms over a cell. Their extremes are at its corners.
INLINE Box range_of_linear_terms(Piece p, bool halved) {
    real4 diagonal = p.c[S] + p.c[T];
    real4 lower_left = -diagonal;
    real4 upper_right = halved ? lower_left : diagonal;  // which a halved cell lacks
    real4 other_corners = fabs(p.c[S] - p.c[T]);  // they are opposite each other
    Box range = {LESSER(LESSER(lower_left, upper_right), -other_corners),
                 GREATER(GREATER(lower_left, upper_right), other_corners)};
    return range;
}

// Adds a term's range. Its powers of s and t go from -1 to 1, but a square is never negative.
INLINE void widen(Box *range, real4 coefficient, bool is_square) {
    range->high += is_square ? GREATER(coefficient, 0) : fabs(coefficient);
    range->low += is_square ? LESSER(coefficient, 0) : -fabs(coefficient);
}

INLINE Box box_of_cell(Piece piece, CellSquare square) {
    Piece p = zoomed(piece, square);
    Box range = range_of_linear_terms(p, square.halved);
#define WIDEN_BY_TERM(k, s_power, t_power) widen(&range, p.c[k], k == SS || k == TT);
    CURVED_TERMS(WIDEN_BY_TERM)
    return box_around(p.c[CONSTANT] + (range.high + range.low) / 2, (range.high - range.low) / 2);
}

// No point of the piece is further than this from `vertex`.
INLINE real reach_of(Piece p, real4 vertex, int sides) {
    p.c[CONSTANT] -= vertex;
    real4 corner = furthest_from_origin(box_of_cell(p, whole_piece(sides)));
    real size = largest(corner);  // dividing by it keeps the squares from overflowing or vanishing
    return size > 0 ? size * sqrt(inner(corner / size, corner / size)) : 0;
}
