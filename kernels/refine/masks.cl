// The regular masks of all schemes, from the weights of weights.cl.
//
// A compiler may fuse a product with a sum of the same expression, and then rounds once. So splitting an expression
// such as `a * b + c` over two statements, here or in any file that includes this one, changes the last bits.
//
// Constants:
//     SIDES   4 for Catmull-Clark and bilinear subdivision, or 3 for Loop's
//     LINEAR  whether the data is only interpolated

#include "compute/values.cl"
#include "refine/weights.cl"

// ------------------------------------------------------------------------------------------------------ Masks

INLINE value blend(value a, value b, real weight_of_b) { return (1 - weight_of_b) * a + weight_of_b * b; }
INLINE value midpoint(value a, value b) { return MIDPOINT_END * (a + b); }
INLINE value spline(value a, value b, value c) { return SPLINE_NEIGHBOUR * (a + c) + SPLINE_CENTRE * b; }

// The point of the edge from a to b, whose triangles have the third corners c and d.
INLINE value loop_edge(value a, value b, value c, value d) {
    return LOOP_EDGE_END * (a + b) + LOOP_EDGE_OPPOSITE * (c + d);
}

// Three old points on each of three parallel lines, a, b and c. They give up to four new points:
//
//      c0 --- c1 --- c2        V  on_vertex     A grid of triangles is sheared, so that its diagonals run
//      |      A  C   |         E  on_edge       from c0 to b1, from c1 to b2, from b0 to a1 and from b1 to a2.
//      b0 --- V  E - b2        A  across
//      |      |      |         C  in_cell
//      a0 --- a1 --- a2
typedef struct {
    value a0, a1, a2;
    value b0, b1, b2;
    value c0, c1, c2;
} MaskWindow;

// Move a window one step along its lines, onto these points.
INLINE void slide(MaskWindow *w, value a, value b, value c) {
    w->a0 = w->a1;
    w->a1 = w->a2;
    w->a2 = a;
    w->b0 = w->b1;
    w->b1 = w->b2;
    w->b2 = b;
    w->c0 = w->c1;
    w->c1 = w->c2;
    w->c2 = c;
}

INLINE value on_vertex(MaskWindow w) {
    if (LINEAR) return w.b1;
    if (SIDES == 3) return LOOP_CENTRE * w.b1 + LOOP_NEIGHBOUR * ((w.b0 + w.b2) + (w.a1 + w.a2) + (w.c0 + w.c1));
    return spline(spline(w.a0, w.b0, w.c0), spline(w.a1, w.b1, w.c1), spline(w.a2, w.b2, w.c2));
}

INLINE value on_edge(MaskWindow w) {
    if (LINEAR) return midpoint(w.b1, w.b2);
    if (SIDES == 3) return loop_edge(w.b1, w.b2, w.a2, w.c1);
    return midpoint(spline(w.a1, w.b1, w.c1), spline(w.a2, w.b2, w.c2));
}

INLINE value across(MaskWindow w) {
    if (LINEAR) return midpoint(w.b1, w.c1);
    if (SIDES == 3) return loop_edge(w.b1, w.c1, w.b2, w.c0);
    return spline(midpoint(w.b0, w.c0), midpoint(w.b1, w.c1), midpoint(w.b2, w.c2));
}

INLINE value in_cell(MaskWindow w) {
    if (SIDES == 4) return midpoint(midpoint(w.b1, w.c1), midpoint(w.b2, w.c2));
    if (LINEAR) return midpoint(w.b2, w.c1);
    return loop_edge(w.b2, w.c1, w.b1, w.c2);
}

// ------------------------------------------------------------------- The same masks, seen from the old points

// An old point's weight in the new one that is i half steps along a curve, for i from -2 to 2.
INLINE real curve_weight(int i) {
    if (i == 0) return LINEAR ? 1 : SPLINE_CENTRE;
    if (abs(i) == 1) return MIDPOINT_END;
    return LINEAR ? 0 : SPLINE_NEIGHBOUR;
}

// The new point of a curve at b, or if `odd` between b and c. Neighbouring work-items differ in `odd`, so it chooses
// weights and not formulas: a GPU would run both sides of a branch.
INLINE value on_curve(value a, value b, value c, bool odd) {
    real weight_of_a = odd ? 0 : curve_weight(2);
    real weight_of_c = odd ? curve_weight(1) : curve_weight(2);
    return (1 - weight_of_a - weight_of_c) * b + weight_of_a * a + weight_of_c * c;
}

// An old point's weight in the new one that is (i, j) half steps away in a regular grid, for i and j from -2 to 2.
INLINE real grid_weight(int i, int j) {
    if (SIDES == 4) return curve_weight(i) * curve_weight(j);
    int squared_distance = i * i + i * j + j * j;  // if the triangles are equilateral
    if (squared_distance == 0) return LINEAR ? 1 : LOOP_CENTRE;
    if (squared_distance == 1) return LINEAR ? MIDPOINT_END : LOOP_EDGE_END;
    if (squared_distance == 3) return LINEAR ? 0 : LOOP_EDGE_OPPOSITE;
    if (squared_distance == 4) return LINEAR ? 0 : LOOP_NEIGHBOUR;
    return 0;
}
