// A polynomial's jet at a sample: its value with its first and second derivatives, for four columns at once.
//
// The polynomial is the sum of c[i][j] s**i t**j. Its coefficients lie row by row, with a row for each power of t:
//
//      t**4                          14                Horner's rule in s turns each row into one coefficient of a
//      t**3    12 13 14 15           12 13             polynomial in t. Horner's rule in t then finishes the sum.
//      t**2     8  9 10 11            9 10 11
//      t        4  5  6  7            5  6  7  8       A bilinear patch uses only 0, 1, 4 and 5 of a quad.
//      1        0  1  2  3            0  1  2  3  4
//              bicubic quad          quartic triangle
//
// All degrees and indices are constants once the functions are inlined, so no loop or branch is left.
//
// Constants: SIDES, of a face; BILINEAR, if all patches are; PITCH, the numbers in a coefficient.

#include "limit/locate.cl"

// A polynomial in one variable, at one place.
typedef struct {
    real4 value;
    real4 first;        // derivative
    real4 half_second;  // half of the second derivative, which is what Horner's rule gives
} CurveJet;

typedef struct {
    real4 point, du, dv, duu, duv, dvv;
} SurfaceJet;

// With no padding, the columns that the data lack repeat column 0 or are zero. Nothing uses them.
INLINE real4 coefficient(const Polynomial *p, int i) {
    i = min(i, 15);  // rows are read five at a time, whatever their length
    if (PITCH == 4) return p->vectors[i];
    const real *numbers = p->numbers + i * PITCH;
    return (real4)(numbers[0], numbers[PITCH > 1 ? 1 : 0], numbers[PITCH > 2 ? 2 : 0], 0);
}

// From f to x * f + c, by the product rule. `degree` is that of f. It saves multiplying the derivatives that are zero.
// The highest derivative goes first, since each needs the old value of the one below it.
INLINE CurveJet horner_step(CurveJet f, int degree, real x, real4 c) {
    if (degree == 1) f.half_second = f.first;
    if (degree >= 2) f.half_second = f.half_second * x + f.first;
    if (degree == 0) f.first = f.value;
    if (degree >= 1) f.first = f.first * x + f.value;
    f.value = f.value * x + c;
    return f;
}

// c0 + c1 x + c2 x**2 + ..., up to a degree of at most 4.
INLINE CurveJet horner(int degree, real x, real4 c0, real4 c1, real4 c2, real4 c3, real4 c4) {
    real4 c[] = {c0, c1, c2, c3, c4};
    CurveJet f = {c[degree], (real4)0, (real4)0};
    if (degree >= 4) f = horner_step(f, degree - 4, x, c3);
    if (degree >= 3) f = horner_step(f, degree - 3, x, c2);
    if (degree >= 2) f = horner_step(f, degree - 2, x, c1);
    if (degree >= 1) f = horner_step(f, degree - 1, x, c0);
    return f;
}

// The highest power of one variable, in the terms that have a given power of the other.
INLINE int degree_beside(int other_power) {
    if (BILINEAR) return 1;
    return SIDES == 4 ? 3 : 4 - other_power;
}

// Where the row of t**j starts. A triangle's rows have 5, 4, 3, 2 and 1 coefficients.
INLINE int first_of_row(int j) { return SIDES == 4 ? 4 * j : 5 * j - j * (j - 1) / 2; }

// The row of t**j, as a polynomial in s.
INLINE CurveJet row_at(const Polynomial *p, int j, real s) {
    int first = first_of_row(j);
    return horner(degree_beside(j), s, coefficient(p, first), coefficient(p, first + 1), coefficient(p, first + 2),
                  coefficient(p, first + 3), coefficient(p, first + 4));
}

// The jet with respect to the polynomial's own s and t, which stand in the places of u and v.
INLINE SurfaceJet own_jet(const Polynomial *p, real s, real t) {
    CurveJet r0 = row_at(p, 0, s);
    CurveJet r1 = row_at(p, 1, s);
    CurveJet r2 = row_at(p, 2, s);
    CurveJet r3 = row_at(p, 3, s);
    CurveJet r4 = SIDES == 3 ? row_at(p, 4, s) : r3;  // a quad has no such row, and does not use it

    // The polynomial and its derivatives by s, each as a polynomial in t.
    CurveJet f = horner(degree_beside(0), t, r0.value, r1.value, r2.value, r3.value, r4.value);
    CurveJet f_s = horner(degree_beside(1), t, r0.first, r1.first, r2.first, r3.first, r4.first);
    CurveJet half_f_ss =
        horner(degree_beside(2), t, r0.half_second, r1.half_second, r2.half_second, r3.half_second, r4.half_second);

    SurfaceJet jet;
    jet.point = f.value;
    jet.du = f_s.value;
    jet.dv = f.first;
    jet.duu = 2 * half_f_ss.value;
    jet.duv = f_s.first;
    jet.dvv = 2 * f.half_second;
    return jet;
}

// The chain rule: from something's derivatives by s and t to those by u and v.
INLINE real4 by_u(Location at, real4 by_s, real4 by_t) { return at.ds_du * by_s + at.dt_du * by_t; }
INLINE real4 by_v(Location at, real4 by_s, real4 by_t) { return at.ds_dv * by_s + at.dt_dv * by_t; }

// The jet with respect to the Ptex face's u and v. Since s and t are linear in those, the chain rule has no more terms.
INLINE SurfaceJet jet_of(const Polynomial *p, Location at) {
    SurfaceJet own = own_jet(p, at.s, at.t);
    real4 f_su = by_u(at, own.duu, own.duv);
    real4 f_tu = by_u(at, own.duv, own.dvv);
    real4 f_sv = by_v(at, own.duu, own.duv);
    real4 f_tv = by_v(at, own.duv, own.dvv);

    SurfaceJet jet;
    jet.point = own.point;
    jet.du = by_u(at, own.du, own.dv);
    jet.dv = by_v(at, own.du, own.dv);
    jet.duu = by_u(at, f_su, f_tu);
    jet.duv = by_v(at, f_su, f_tu);
    jet.dvv = by_v(at, f_sv, f_tv);
    return jet;
}
