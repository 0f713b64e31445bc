// A point as the query of search.cl.
//
// Over a cell, the squared distance is a quadratic plus a bounded error that shrinks eightfold with each division.
// The quadratic's least value, less that error, says whether the cell can hold a nearer point. Newton's method then
// takes a promising place to the bottom of its valley, and a bound on the second derivatives shows that the cell has
// no other. Lengths are in units of the surface's size.

#include "query/cells.cl"

typedef struct {
    real4 point;
    real scale, tolerance;  // the tolerance is in the surface's own units
    real distance, score, limit;  // of the best place. `limit` is the squared distance that is worth looking at
    Place found;
} Query;

INLINE Query query_at(real4 point, real farthest, const Forest *forest) {
    Box bounds = forest->bounds[0];
    real size = largest(bounds.high - bounds.low), away = largest(fabs(point - bounds.low));
    real tolerance = tolerance_of(forest, 0) + 4 * EPSILON * away + (sizeof(real) == 8 ? 0x1p-32f * size : 0);
    Query query = {point, 1 / (size > 0 ? size : 1), tolerance, ENDLESS, ENDLESS};
    farthest = (farthest + tolerance) * query.scale;
    query.limit = LESSER(farthest * farthest, (real)FLT_MAX), query.found.name.record = -1;
    return query;
}

INLINE real4 nearness(const Query *query, global const Node *node) {
    real4 sum = 0;
#define GAP(k, axis)                                                                                       \
    {                                                                                                      \
        real4 below = node->planes[k] - query->point.axis, above = query->point.axis - node->planes[k + 3]; \
        real4 gap = GREATER(below, above) * query->scale;                                                  \
        gap = GREATER(gap, (real4)0), sum += gap * gap;                                                    \
    }
    GAP(0, x) GAP(1, y) GAP(2, z)
    return sum;
}

INLINE Piece seen_by(const Query *query, Piece p) {
    p.c[0] = (p.c[0] - query->point) * query->scale;
#define SHRINK(k, degree) p.c[k] *= query->scale;
    VARYING_TERMS(SHRINK)
    return p;
}

// Distances cannot tell a valley's bottom from the places around it. So a place that is not known to be the bottom,
// as on the border of a piece, is handicapped, and the search goes on next door.
INLINE void offer(Query *query, real distance, bool settled, Name name, real2 at) {
    real gap = query->tolerance * query->scale, score = distance + (settled ? 0 : 2 * gap);
    if (!(score < query->score)) return;
    query->distance = distance, query->score = score, query->found.name = name, query->found.at = at;
    query->limit = score > gap ? LESSER((score - gap) * (score - gap), query->limit) : -1;
}

// 2 gradient . x + x . [[a, b], [b, c]] x
typedef struct {
    real2 gradient;
    real a, b, c;
} Quadratic;

// The second-order model of the change in the squared distance.
INLINE Quadratic model_of(Piece p) {
    Quadratic model = {(real2)(inner(p.c[0], p.c[S]), inner(p.c[0], p.c[T])),
                       inner(p.c[S], p.c[S]) + 2 * inner(p.c[0], p.c[SS]),
                       inner(p.c[S], p.c[T]) + inner(p.c[0], p.c[ST]),
                       inner(p.c[T], p.c[T]) + 2 * inner(p.c[0], p.c[TT])};
    return model;
}

typedef struct {
    real2 at;
    real change;
    bool inside;
} Lowest;

// Where a quadratic is least, in a square with a corner at `low`, or in its half.
INLINE Lowest lowest(Quadratic model, real2 low, real side, bool halved) {
    real2 g = model.gradient;
    real a = model.a, b = model.b, c = model.c, determinant = a * c - b * b;
#define DOT(u, v) ((u).x * (v).x + (u).y * (v).y)
#define BENT(u) ((real2)(a * (u).x + b * (u).y, b * (u).x + c * (u).y))
    real2 at = (real2)(b * g.y - c * g.x, b * g.x - a * g.y) / determinant;
    Lowest best = {at, DOT(g, at), true};
    if (a > 0 && determinant > 0 && is_within((at - low) * (2 / side) - 1, halved)) return best;
    best.at = low, best.change = ENDLESS, best.inside = false;
#define TRY_SIDE(k)                                                                                        \
    if (k < 3 || !halved) {                                                                                \
        real4 edge = side * side_of(k, halved);                                                            \
        real2 from = low + edge.xy, step = edge.zw;                                                        \
        real slope = DOT(g + BENT(from), step), curve = DOT(BENT(step), step);                             \
        real way = curve > 0 ? clamp(-slope / curve, (real)0, (real)1) : 2 * slope + curve < 0;            \
        at = from + way * step;                                                                            \
        real change = DOT(2 * g + BENT(at), at);                                                           \
        if (change < best.change) best.at = at, best.change = change;                                      \
    }
    TRY_SIDE(0) TRY_SIDE(1) TRY_SIDE(2) TRY_SIDE(3)
    return best;
}

INLINE void descend(Query *query, Piece piece, Name name, int sides, real2 at) {
    real gap = query->tolerance * query->scale, distance = ENDLESS;
    real2 best = at;
    bool arrived = false, settled = false;
    for (int round = 0; round < 10; ++round) {
        Piece here = about(piece, at);
        real now = sqrt(inner(here.c[0], here.c[0]));
        if (!(now <= distance + gap / 2)) break;
        distance = now, best = at;
        if (arrived) break;
        Lowest step = lowest(model_of(here), -at, 1, QUARTIC && sides == 3);
        real4 move = step.at.x * here.c[S] + step.at.y * here.c[T];
        arrived = inner(move, move) <= gap * gap, settled = arrived && step.inside;
        at = clamp(at + step.at, (real)0, (real)1);
    }
    offer(query, distance, settled, name, best);
}

// The inner products of term k with the constant and the two linear terms.
#define PRODUCT(p, k, axis) (real4)(p.c[0].axis, p.c[S].axis, p.c[T].axis, 0) * p.c[k].axis
#define PRODUCTS(p, k) (PRODUCT(p, k, x) + PRODUCT(p, k, y) + PRODUCT(p, k, z))
#define SUM(a) (a.x + a.y + a.z + a.w)

// A lower bound on the squared distance over a cell: its value and slope at one place, with less than its least
// second derivatives. Taken at the bottom of a convex cell, this is exact.
INLINE real least_from(Piece p, real2 at, real4 curved, bool halved) {
    real4 ss = 0, st = 0, tt = 0;  // bounds on how the second derivatives vary. The lanes are the error's terms
#define ADD_VARIATION(k, degree)                                                                        \
    {                                                                                                   \
        real4 i = S_POWER(k) + (real4)(0, 1, 0, 0), j = T_POWER(k) + (real4)(0, 0, 1, 0);               \
        real4 size = fabs(PRODUCTS(p, k));                                                              \
        size.x = degree > 2 ? size.x : 0, size.w = inner(curved, fabs(p.c[k]));                         \
        ss += size * (i * (i - 1)), st += size * (i * j), tt += size * (j * (j - 1));                   \
    }
    CURVED_TERMS(ADD_VARIATION)
    real along_s = inner(p.c[S], p.c[S]), along_t = inner(p.c[T], p.c[T]), aspect = sqrt(along_s / along_t);
    Piece there = about(p, at);
    Quadratic below = model_of(p);
    below.gradient = model_of(there).gradient;
    below.a -= SUM(ss) + SUM(st) * aspect + 16 * EPSILON * along_s;
    below.c -= SUM(tt) + SUM(st) / aspect + 16 * EPSILON * along_t;
    real change = lowest(below, -1 - at, 2, halved).change;
    return change < ENDLESS ? inner(there.c[0], there.c[0]) + change : 0;  // a collapsed cell has no aspect
}

INLINE bool visit_cell(Query *query, Piece piece, Name name, int sides, Square square, bool first) {
    Piece p = zoomed(piece, square);
    // |c0 + linear + curved|^2 is the model, plus 2 c0 . high + 2 linear . curved + |curved|^2.
    real4 sums = 0, curved = 0;
#define ADD_PRODUCTS(k, degree) sums += fabs(PRODUCTS(p, k)), curved += fabs(p.c[k]);
    SQUARE_TERMS(ADD_PRODUCTS)
    sums.x = 0;
    HIGH_TERMS(ADD_PRODUCTS)
    real error = 2 * (sums.x + sums.y + sums.z) + 16 * EPSILON * (inner(p.c[S], p.c[S]) + inner(p.c[T], p.c[T]));
    Lowest model = lowest(model_of(p), (real2)-1, 2, square.halved);
    real least = inner(p.c[0], p.c[0]) + model.change;
    if (!(GREATER(least - error, 0) < query->limit)) return false;

    real4 there = about(p, model.at).c[0];
    real gap = query->tolerance * query->scale, distance = sqrt(inner(there, there));
    if (first || distance < query->distance - gap / 4)
        descend(query, piece, name, sides, square.middle + square.radius * model.at);

    // The parts of the cell matter only if they may be nearer by more than the tolerance.
    real nearer = GREATER(query->distance - gap, 0), worth = LESSER(nearer * nearer, query->limit);
    bool vague = error + inner(curved, curved) > gap * (distance + gap) / 2;
    if (!(vague && GREATER(least - error, 0) < worth)) return false;
    Place best = query->found;
    real2 at = (best.at - square.middle) / square.radius;
    bool here = best.name.record == name.record && best.name.matrix == name.matrix && is_within(at, square.halved);
    return !(least_from(p, here ? at : model.at, curved, square.halved) >= worth);
}

INLINE bool visit_tip(Query *query, Name name, real4 vertex, real reach, bool last) {
    real4 offset = (vertex - query->point) * query->scale;
    real distance = sqrt(inner(offset, offset)), least = GREATER(distance - reach * query->scale, 0);
    offer(query, distance, false, name, (real2)0);
    return least * least < query->limit;
}
