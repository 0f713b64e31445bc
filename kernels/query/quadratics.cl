// The least value of a quadratic in two variables, over a square or over its lower half.
//
// Constants: REAL, QUARTIC.

#include "query/cells.cl"

// The function  2 gradient . x  +  x . H x,  where H is the matrix [[ss, st], [st, tt]].
// So `gradient` is half the true gradient at 0, as H is half the Hessian.
typedef struct {
    real2 gradient;
    real ss, st, tt;
} Quadratic;

typedef struct {
    real2 at;
    real value;
    bool is_interior;
} Minimum;

INLINE real inner2(real2 a, real2 b) { return a.x * b.x + a.y * b.y; }
INLINE real2 times_h(Quadratic q, real2 x) { return (real2)(q.ss * x.x + q.st * x.y, q.st * x.x + q.tt * x.y); }
INLINE real value_at(Quadratic q, real2 x) { return inner2(2 * q.gradient + times_h(q, x), x); }

// Takes the least value along a side, if that is the best so far.
INLINE void try_side(Minimum *best, Quadratic q, CellSide side) {
    // A share x of the way along it, the quadratic has changed by  2 slope x + curvature x^2.
    real slope = inner2(q.gradient + times_h(q, side.start), side.step);
    real curvature = inner2(times_h(q, side.step), side.step);
    real lower_end = 2 * slope + curvature < 0 ? 1 : 0;
    real share = curvature > 0 ? clamp(-slope / curvature, (real)0, (real)1) : lower_end;
    real2 at = side.start + share * side.step;
    real value = value_at(q, at);
    if (value < best->value) {
        best->at = at;
        best->value = value;
    }
}

// The square's lowest corner is `low`. The minimum is where the gradient vanishes, or else on a side.
INLINE Minimum minimum_of(Quadratic q, real2 low, real width, bool halved) {
    real2 g = q.gradient;
    real determinant = q.ss * q.tt - q.st * q.st;
    real2 stationary = (real2)(q.st * g.y - q.tt * g.x, q.st * g.x - q.ss * g.y) / determinant;
    bool is_convex = q.ss > 0 && determinant > 0;
    if (is_convex && is_within((stationary - low) * (2 / width) - 1, halved)) {
        Minimum interior = {stationary, inner2(g, stationary), true};
        return interior;
    }
    Minimum best = {low, ENDLESS, false};
    try_side(&best, q, side_of(0, low, width, halved));
    try_side(&best, q, side_of(1, low, width, halved));
    try_side(&best, q, side_of(2, low, width, halved));
    if (!halved) try_side(&best, q, side_of(3, low, width, halved));
    return best;
}
