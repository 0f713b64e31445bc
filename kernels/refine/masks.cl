// The regular masks of all schemes: the cubic B-spline for quads, the quartic box spline for Loop, or linear.
//
// A window holds three points of each of three parallel lines. It gives up to four new points:
//
//      c0 --- c1 --- c2        V  on_vertex     A triangle's lines are sheared, so that its diagonals run
//      |      A  C   |         E  on_edge       from c0 to b1, from c1 to b2, from b0 to a1 and from b1 to a2.
//      b0 --- V  E - b2        A  across
//      |      |      |         C  in_cell
//      a0 --- a1 --- a2
//
// Constants: SIDES, LINEAR.

#include "compute/values.cl"

typedef struct {
    value a0, a1, a2, b0, b1, b2, c0, c1, c2;
} Window;

#define SLIDE(w) (w.a0 = w.a1, w.a1 = w.a2, w.b0 = w.b1, w.b1 = w.b2, w.c0 = w.c1, w.c1 = w.c2)

INLINE value midpoint(value a, value b) { return (real)0.5f * (a + b); }
INLINE value spline(value a, value b, value c) { return (real)0.125f * (a + c) + (real)0.75f * b; }
INLINE value loop_edge(value a, value b, value c, value d) { return (real)0.375f * (a + b) + (real)0.125f * (c + d); }
INLINE value blend(value a, value b, real weight_of_b) { return (1 - weight_of_b) * a + weight_of_b * b; }

INLINE value on_vertex(Window w) {
    if (LINEAR) return w.b1;
    if (SIDES == 3) return (real)0.625f * w.b1 + (real)0.0625f * ((w.b0 + w.b2) + (w.a1 + w.a2) + (w.c0 + w.c1));
    return spline(spline(w.a0, w.b0, w.c0), spline(w.a1, w.b1, w.c1), spline(w.a2, w.b2, w.c2));
}

INLINE value on_edge(Window w) {
    if (LINEAR) return midpoint(w.b1, w.b2);
    if (SIDES == 3) return loop_edge(w.b1, w.b2, w.a2, w.c1);
    return midpoint(spline(w.a1, w.b1, w.c1), spline(w.a2, w.b2, w.c2));
}

INLINE value across(Window w) {
    if (LINEAR) return midpoint(w.b1, w.c1);
    if (SIDES == 3) return loop_edge(w.b1, w.c1, w.b2, w.c0);
    return spline(midpoint(w.b0, w.c0), midpoint(w.b1, w.c1), midpoint(w.b2, w.c2));
}

INLINE value in_cell(Window w) {
    if (SIDES == 4) return midpoint(midpoint(w.b1, w.c1), midpoint(w.b2, w.c2));
    return LINEAR ? midpoint(w.b2, w.c1) : loop_edge(w.b2, w.c1, w.b1, w.c2);
}

// The same masks, seen from the old points.

// An old point's weight in the new one that is i half steps along a crease.
INLINE real curve_weight(int i) {
    return LINEAR ? (i == 0) + 0.5f * (abs(i) == 1) : i == 0 ? 0.75f : abs(i) == 1 ? 0.5f : 0.125f;
}

// The new point of a curve at b, or if `odd` between b and c. It has no branch, which neighbours would take apart.
INLINE value on_curve(value a, value b, value c, bool odd) {
    real before = odd ? 0 : curve_weight(2), after = odd ? curve_weight(1) : curve_weight(2);
    return (1 - before - after) * b + before * a + after * c;
}

// An old point's weight in the new one that is (i, j) half steps away, in a regular grid.
INLINE real grid_weight(int i, int j) {
    if (SIDES == 4) return curve_weight(i) * curve_weight(j);
    int squared = i * i + i * j + j * j;
    if (LINEAR) return (squared == 0) + 0.5f * (squared == 1);
    return 0.625f * (squared == 0) + 0.375f * (squared == 1) + 0.125f * (squared == 3) + 0.0625f * (squared == 4);
}
