// Cells of a piece, and bounds on the piece over a cell.
//
// A cell is a rectangle of a piece's (s, t). It has coordinates of its own, from -1 to 1. In those, no power of s and t
// is larger than 1, so no term of the polynomial is larger than its coefficient. Every bound that queries use comes
// from that.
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

// A cell in its piece's (s, t).
typedef struct {
    real2 middle;
    real2 radius;  // half its sides
    bool halved;
} CellRange;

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

// The cell at one `place` in a grid of so many `counts`. If a triangle is cut, it is into as many rows as columns.
INLINE CellRange cell_in_grid(int2 place, int2 counts, bool of_triangle) {
    real2 radius = (real)0.5f / AS_REAL2(counts);
    CellRange range = {AS_REAL2(2 * place + 1) * radius, radius, of_triangle && place.x + place.y + 1 == counts.x};
    return range;
}

INLINE CellRange whole_piece(int sides) { return cell_in_grid((int2)0, (int2)1, is_triangle(sides)); }

// From a cell's own coordinates to its piece's.
INLINE real2 in_piece(CellRange range, real2 at) { return range.middle + range.radius * at; }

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
INLINE Piece zoomed(Piece p, CellRange range) {
    real2 r = range.radius;
    real2 powers[] = {(real2)1, r, r * r, r * r * r, (r * r) * (r * r)};
    p = about(p, range.middle);
#define SCALE_TERM(k, s_power, t_power) p.c[k] *= powers[s_power].x * powers[t_power].y;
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

// The box of a polynomial that is in a cell's own coordinates.
INLINE Box box_of(Piece p, bool halved) {
    Box range = range_of_linear_terms(p, halved);
#define WIDEN_BY_TERM(k, s_power, t_power) widen(&range, p.c[k], k == SS || k == TT);
    CURVED_TERMS(WIDEN_BY_TERM)
    return box_around(p.c[CONSTANT] + (range.high + range.low) / 2, (range.high - range.low) / 2);
}

// No point in a box is further than this from `vertex`.
INLINE real reach_of(Box box, real4 vertex) {
    real4 corner = GREATER(box.high - vertex, vertex - box.low);
    real size = largest(corner);  // dividing by it keeps the squares from overflowing or vanishing
    return size > 0 ? size * sqrt(inner(corner / size, corner / size)) : 0;
}

// How to divide a cell, as bits.
enum { KEEP_WHOLE = 0, HALVE_S = 1, HALVE_T = 2, QUARTER = HALVE_S | HALVE_T };

#define LONGEST_TO_QUARTER 4  // as a multiple of a cell's width

// A long cell is only cut across. Quartering a collapsed one would double the parts that matter, at every step.
INLINE int way_to_divide(Piece p, bool halved) {
    if (halved) return QUARTER;
    real4 along_s = 0;
    real4 along_t = 0;
#define ADD_LENGTH_OF_TERM(k, s_power, t_power) \
    if (s_power > 0) along_s += fabs(p.c[k]);   \
    if (t_power > 0) along_t += fabs(p.c[k]);
    VARYING_TERMS(ADD_LENGTH_OF_TERM)
    if (largest(along_s) > LONGEST_TO_QUARTER * largest(along_t)) return HALVE_S;
    return largest(along_t) > LONGEST_TO_QUARTER * largest(along_s) ? HALVE_T : QUARTER;
}
