// The polynomial pieces of a surface, and how to move their origin. query/cells.py declares the struct.
//
// A piece is a regular patch, a band of a single-crease patch, or one of the three patches in a ring around an
// extraordinary vertex. It is stored in the power basis: `c[k]` is the vector that multiplies a power of s and a power
// of t.
//
//           1   s   s^2 s^3 s^4
//     1     0   1   2   3   16        Terms 16 and 17 exist only if QUARTIC. Loop's patches have degree 4 in all.
//     t     4   5   6   7
//     t^2   8   9   10  11
//     t^3   12  13  14  15
//     t^4   17
//
// Constants: REAL; QUARTIC, if any surface has triangles.

#include "query/boxes.cl"
#include <subdivlab.query.cells:piece_type>

#define TERMS (QUARTIC ? 18 : 16)

// Terms by name. Without QUARTIC, S4 and T4 are never used, but they must still compile as indices.
enum { CONSTANT = 0, S = 1, SS = 2, T = 4, ST = 5, TT = 8, S4 = TERMS - 2, T4 = TERMS - 1 };

// Loops over terms, which call a macro DO(k, power of s, power of t) for each. They are written out because a piece
// stays in registers only if every index into it is a constant.
#define LINEAR_TERMS(DO) DO(S, 1, 0) DO(T, 0, 1)
#define QUADRATIC_TERMS(DO) DO(SS, 2, 0) DO(ST, 1, 1) DO(TT, 0, 2)
#define HIGHER_TERMS(DO)                                  \
    DO(3, 3, 0) DO(6, 2, 1) DO(9, 1, 2) DO(12, 0, 3)      \
    DO(7, 3, 1) DO(10, 2, 2) DO(13, 1, 3)                 \
    DO(11, 3, 2) DO(14, 2, 3)                             \
    DO(15, 3, 3)                                          \
    if (QUARTIC) { DO(S4, 4, 0) DO(T4, 0, 4) }
#define CURVED_TERMS(DO) QUADRATIC_TERMS(DO) HIGHER_TERMS(DO)
#define VARYING_TERMS(DO) LINEAR_TERMS(DO) CURVED_TERMS(DO)
#define ALL_TERMS(DO) DO(CONSTANT, 0, 0) VARYING_TERMS(DO)

// Taylor's shift of one row or column of the table, so that its variable counts from x. It is Horner's rule again
// and again, and each pass finishes one more coefficient. Those of the powers 0 to 3 are `step` apart from `first`
// on. That of the power 4 is `fourth`, if the line `is_quartic`.
INLINE void shift_line(real4 *first, int step, bool is_quartic, real4 fourth, real x) {
    real4 *c0 = first;
    real4 *c1 = first + step;
    real4 *c2 = first + 2 * step;
    real4 *c3 = first + 3 * step;

    if (is_quartic) *c3 += x * fourth;
    *c2 += x * *c3;
    *c1 += x * *c2;
    *c0 += x * *c1;

    if (is_quartic) *c3 += x * fourth;
    *c2 += x * *c3;
    *c1 += x * *c2;

    if (is_quartic) *c3 += x * fourth;
    *c2 += x * *c3;

    if (is_quartic) *c3 += x * fourth;
}

// The same polynomial about another origin. `c[CONSTANT]`, `c[S]` and `c[T]` are then the point and tangents there.
INLINE Piece about(Piece p, real2 origin) {
    const real4 none = 0;
    shift_line(&p.c[0 * T], S, QUARTIC, p.c[S4], origin.x);
    shift_line(&p.c[1 * T], S, false, none, origin.x);
    shift_line(&p.c[2 * T], S, false, none, origin.x);
    shift_line(&p.c[3 * T], S, false, none, origin.x);

    shift_line(&p.c[0 * S], T, QUARTIC, p.c[T4], origin.y);
    shift_line(&p.c[1 * S], T, false, none, origin.y);
    shift_line(&p.c[2 * S], T, false, none, origin.y);
    shift_line(&p.c[3 * S], T, false, none, origin.y);
    return p;
}

INLINE real4 point_at(Piece p, real2 at) { return about(p, at).c[CONSTANT]; }

// Without QUARTIC this is a constant, and all code for triangles is compiled away.
INLINE bool is_triangle(int sides) { return QUARTIC && sides == 3; }
