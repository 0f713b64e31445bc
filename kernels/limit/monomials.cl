// A polynomial's value as weights on its 16 coefficients, and its derivatives of any order likewise.
//
// The value's weights are the monomials s**i t**j, in the order that jets.cl draws. The derivative of s**i t**j by s is
// i times the monomial to its left, and by t it is j times the one below. That is linear, so it also holds for any sum
// of such weights.
//
// Constants: those of polynomials.cl; SIDES, of a face.

#include "limit/polynomials.cl"

typedef JOINED(REAL, 8) real8;
typedef JOINED(REAL, 16) real16;

// For each coefficient: the components that hold s**i and t**j among the powers, its two neighbours, and its i and j.
// Where it has no such neighbour, any will do. A triangle's last coefficient is not used.
#if SIDES == 4
#define POWER_OF_S s0123012301230123
#define POWER_OF_T s0000111122223333
#define TO_THE_LEFT s00124456889accde
#define BELOW s01230123456789ab
#define EXPONENTS_OF_S (real16)(0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3)
#define EXPONENTS_OF_T (real16)(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3)
#else
#define POWER_OF_S s0123401230120107
#define POWER_OF_T s0000011112223347
#define TO_THE_LEFT s00123556799accef
#define BELOW s0123401235679acf
#define EXPONENTS_OF_S (real16)(0, 1, 2, 3, 4, 0, 1, 2, 3, 0, 1, 2, 0, 1, 0, 0)
#define EXPONENTS_OF_T (real16)(0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 0)
#endif

INLINE real8 powers_of(real x) {
    real square = x * x;
    return (real8)(1, x, square, square * x, square * square, 0, 0, 0);
}

INLINE real16 monomials_at(real s, real t) { return powers_of(s).POWER_OF_S * powers_of(t).POWER_OF_T; }

// From the weights of something to those of its derivative along a direction in (s, t).
INLINE real16 derivative_along(real16 weights, real ds, real dt) {
    return ds * EXPONENTS_OF_S * weights.TO_THE_LEFT + dt * EXPONENTS_OF_T * weights.BELOW;
}

// The same for a derivative of any order by u and v. The Jacobian is (ds/du, dt/du, ds/dv, dt/dv).
INLINE real16 differentiated(real16 weights, real4 jacobian, int by_u, int by_v) {
    for (int i = 0; i < by_u; ++i) weights = derivative_along(weights, jacobian.s0, jacobian.s1);
    for (int i = 0; i < by_v; ++i) weights = derivative_along(weights, jacobian.s2, jacobian.s3);
    return weights;
}

INLINE wide16 widened(real16 x) { return JOINED(convert_, JOINED(WIDE, 16))(x); }

// The sum of the products of weights and coefficients.
INLINE wide weighted_sum(wide16 weights, wide16 coefficients) {
    wide16 products = weights * coefficients;
    JOINED(WIDE, 8) eight = products.lo + products.hi;
    JOINED(WIDE, 4) four = eight.lo + eight.hi;
    return (four.s0 + four.s2) + (four.s1 + four.s3);
}
