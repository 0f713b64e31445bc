// A point as the query of search.cl, which then finds the nearest point of a surface.
//
// Pieces are seen from the point, in units of the surface's size. Over a cell, the squared distance is then
//
//     |constant + linear + curved|^2  =  model  +  2 constant . higher  +  2 linear . curved  +  |curved|^2
//
// where the curved terms are the quadratic and the higher ones, and the model is a quadratic in (s, t). The rest is
// the model's error, which shrinks eightfold with each division. Each cell goes through these steps, in `visit_cell`:
//
//     1. Drop it if the model's least value, less the error, is too far.
//     2. If the model's best point is promising, take it to the bottom of its valley with Newton's method.
//     3. Divide it, unless its error is small or a bound from its lowest point shows that it has nothing nearer.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/quadratics.cl"
#include "query/surfaces.cl"

#define MOST_NEWTON_STEPS 10
#define MODEL_ROUNDING (16 * EPSILON)  // of a model's values, as a share of its tangents' squares
#define NO_AREA 0x1p-20f  // the squared sine between tangents below which a cell may be a thread
#define DOUBLE_SLACK 0x1p-32f  // of the surface's size. In float64, points this much nearer are not looked for

typedef struct {
    PiecePoint best;
    real distance;  // to `best`
    real score;  // that distance with its handicap: see `offer`
    real limit;  // the squared distance up to which it is worth looking
} NearestSoFar;

// Distances are multiplied by `scale`, which makes the surface's size 1. Only `point` and `tolerance` are not.
typedef struct {
    real4 point;
    real tolerance;
    real scale;
    NearestSoFar found;
} PointQuery;

typedef PointQuery Query;
#include "query/search.cl"

INLINE real limit_of(const PointQuery *query) { return query->found.limit; }
INLINE real tolerance_of(const PointQuery *query) { return query->tolerance; }

// The tolerance, scaled like the distances.
INLINE real gap_of(const PointQuery *query) { return query->tolerance * query->scale; }

// `point` is relative to the surface's anchor.
INLINE PointQuery point_query(real4 point, real max_distance, const BottomLevel *bottom, int surface) {
    Box bounds = bottom->bounds[surface];
    real size = longest_side(bounds);
    real away = largest(fabs(point - bounds.low));  // the distances of a far point are rounded more coarsely
    real tolerance = crack_width(bottom, surface) + 4 * EPSILON * away + (REAL_IS_DOUBLE ? DOUBLE_SLACK * size : 0);
    real scale = 1 / (size > 0 ? size : 1);
    real furthest = (max_distance + tolerance) * scale;
    PointQuery query = {
        .point = point,
        .tolerance = tolerance,
        .scale = scale,
        .found.best = nowhere(),
        .found.distance = ENDLESS,
        .found.score = ENDLESS,
        .found.limit = LESSER(furthest * furthest, (real)FLT_MAX / 2),  // so that empty boxes lie beyond it
    };
    return query;
}

// The distance is flat to second order at a minimum, so it cannot tell that from the points around it. A point that is
// not known to be a minimum, as on the border of a piece, has a handicap. That is more than a gap, so the search goes
// on in the piece next door.
INLINE void offer(PointQuery *query, PiecePoint point, real distance, bool is_minimum) {
    real gap = gap_of(query);
    real score = distance + (is_minimum ? 0 : 2 * gap);
    if (!(score < query->found.score)) return;
    query->found.best = point;
    query->found.distance = distance;
    query->found.score = score;
    // Only what is better by more than the tolerance still matters. A negative limit ends the search.
    real to_beat = score - gap;
    query->found.limit = score > gap ? LESSER(to_beat * to_beat, query->found.limit) : -1;
}

// ---- Boxes and pieces, as the point sees them

// Along one axis, how far a coordinate is outside each child's box.
INLINE real8 distance_outside(real coordinate, real8 low, real8 high, real scale) {
    real8 distance = GREATER(low - coordinate, coordinate - high) * scale;
    return GREATER(distance, (real8)0);
}

// The squared distance to each child's box. A lane is a child.
INLINE real8 nearness_of_children(const PointQuery *query, global const BvhNode *node) {
    real8 x = distance_outside(query->point.x, node->planes[LOW_X], node->planes[HIGH_X], query->scale);
    real8 y = distance_outside(query->point.y, node->planes[LOW_Y], node->planes[HIGH_Y], query->scale);
    real8 z = distance_outside(query->point.z, node->planes[LOW_Z], node->planes[HIGH_Z], query->scale);
    return x * x + y * y + z * z;
}

// At least. The slabs' z is at right angles to their x and y, but those two need not be to each other.
INLINE real squared_distance_to(Slabs slabs, real4 point, real scale) {
    real4 outside = fabs(along_axes(slabs.axes, point) - slabs.middle) - slabs.radius;
    outside = GREATER(outside * scale, (real4)0);
    real4 columns[] = {slabs.axes.columns[0], slabs.axes.columns[1], slabs.axes.columns[2]};
    real cosine = fabs(columns[0].x * columns[0].y + columns[1].x * columns[1].y + columns[2].x * columns[2].y);
    real sideways = GREATER(outside.x, outside.y);
    real both_ways = (outside.x * outside.x + outside.y * outside.y) / (1 + cosine);
    return GREATER(sideways * sideways, both_ways) + outside.z * outside.z;
}

INLINE bool is_near(const PointQuery *query, Slabs slabs) {
    return squared_distance_to(slabs, query->point, query->scale) <= query->found.limit;
}

INLINE bool settle_leaf(PointQuery *query, const BottomLevel *bottom, int sides, global const Cell *leaf) {
    return !is_near(query, leaf->slabs);
}

INLINE Piece seen_by(const PointQuery *query, Piece p) {
    p.c[CONSTANT] -= query->point;
#define RESCALE_TERM(k, s_power, t_power) p.c[k] *= query->scale;
    ALL_TERMS(RESCALE_TERM)
    return p;
}

INLINE real squared_length(real4 a) { return inner(a, a); }

// ---- Step 1: the model and its error

// The change in the squared distance from a polynomial's origin, to second order.
INLINE Quadratic model_of(Piece p) {
    real4 offset = p.c[CONSTANT];
    Quadratic model = {
        .gradient = (real2)(inner(offset, p.c[S]), inner(offset, p.c[T])),
        .ss = inner(p.c[S], p.c[S]) + 2 * inner(offset, p.c[SS]),
        .st = inner(p.c[S], p.c[T]) + inner(offset, p.c[ST]),
        .tt = inner(p.c[T], p.c[T]) + 2 * inner(offset, p.c[TT]),
    };
    return model;
}

// A polynomial's constant and linear terms, axis by axis. The lanes are (constant, s, t, nothing).
typedef struct {
    real4 x, y, z;
} LowTerms;

INLINE LowTerms low_terms_of(Piece p) {
    LowTerms low = {(real4)(p.c[CONSTANT].x, p.c[S].x, p.c[T].x, 0), (real4)(p.c[CONSTANT].y, p.c[S].y, p.c[T].y, 0),
                    (real4)(p.c[CONSTANT].z, p.c[S].z, p.c[T].z, 0)};
    return low;
}

// What a curved term gives to the error: the sizes of its inner products with the low terms, in the same lanes. The
// product of a quadratic term with the constant is left out, since the model has it.
INLINE real4 error_products(LowTerms low, real4 coefficient, int degree) {
    real4 products = fabs(low.x * coefficient.x + low.y * coefficient.y + low.z * coefficient.z);
    if (degree == 2) products.s0 = 0;
    return products;
}

typedef struct {
    real below;  // the squared distance is at most this far below the model
    real4 curved;  // the curved terms' size along each axis, at most. |curved|^2 can only put it further above
} ModelError;

INLINE ModelError error_of_model(Piece p) {
    LowTerms low = low_terms_of(p);
    real4 products = 0;
    real4 curved = 0;
#define ADD_ERROR_OF_TERM(k, s_power, t_power)                  \
    products += error_products(low, p.c[k], s_power + t_power); \
    curved += fabs(p.c[k]);
    CURVED_TERMS(ADD_ERROR_OF_TERM)
    real tangents = squared_length(p.c[S]) + squared_length(p.c[T]);
    ModelError error = {2 * (products.s0 + products.s1 + products.s2) + MODEL_ROUNDING * tangents, curved};
    return error;
}

// ---- Step 2: Newton's method

// Goes downhill from a point of a piece, and offers where that ends. Each step goes to the model's minimum over
// the whole piece, so it may leave the cell but not the piece.
INLINE void descend(PointQuery *query, Piece piece, PieceId id, int sides, real2 at) {
    real gap = gap_of(query);
    PiecePoint best = {id, at};
    real best_distance = ENDLESS;
    bool has_converged = false;
    bool is_minimum = false;
    for (int round = 0; round < MOST_NEWTON_STEPS; ++round) {
        Piece here = about(piece, at);
        real distance = sqrt(squared_length(here.c[CONSTANT]));
        if (!(distance <= best_distance + gap / 2)) break;  // the last step went uphill
        best.at = at;
        best_distance = distance;
        if (has_converged) break;

        Minimum step = minimum_of(model_of(here), -at, 1, is_triangle(sides));
        real4 move = step.at.x * here.c[S] + step.at.y * here.c[T];
        has_converged = squared_length(move) <= gap * gap;
        is_minimum = has_converged && step.is_interior;
        at = clamp(at + step.at, (real)0, (real)1);
    }
    offer(query, best, best_distance, is_minimum);
}

// ---- Step 3: a bound from one point of the cell
//
// Let o be the offset of one point from the query, and let the surface move by m over a step x from there. Then
//
//     d^2(at + x)  =  |o|^2  +  2 o . m  +  |m|^2.
//
// Taylor's theorem bounds the middle term, by the second derivatives of o . P. Near a minimum o is along the normal, so
// those are small however unevenly the cell is parametrised. The last term needs only the first derivatives.

// The share of its length by which the tangents' step, J x, may be longer than the surface's own, m.
INLINE real most_shortening(Piece p) {
    real4 by_s = 0;
    real4 by_t = 0;
#define ADD_TANGENT_CHANGE(k, s_power, t_power) \
    by_s += s_power * fabs(p.c[k]);             \
    by_t += t_power * fabs(p.c[k]);
    CURVED_TERMS(ADD_TANGENT_CHANGE)

    // A step of length 1 changes s by |T| / area at most, and t by |S| / area.
    real from_s = sqrt(squared_length(by_s) * squared_length(p.c[T]));
    real from_t = sqrt(squared_length(by_t) * squared_length(p.c[S]));
    real share = (from_s + from_t) / sqrt(squared_length(cross(p.c[S], p.c[T])));
    return share < 1 ? share : 1;
}

// A lower bound on d^2 over a cell. Taken at the minimum of a convex cell, it is exact.
INLINE real lower_bound_from(Piece p, real2 at, bool halved) {
    Piece there = about(p, at);
    real4 offset = there.c[CONSTANT];

    // The second derivatives of s^i t^j are at most i (i - 1), i j and j (j - 1). The lanes are those three.
    real4 error = 0;
#define ADD_CURVATURE_CHANGE(k, i, j) \
    error += fabs(inner(offset, p.c[k])) * (real4)(i * (i - 1), i * j, j * (j - 1), 0);
    HIGHER_TERMS(ADD_CURVATURE_CHANGE)

    // The mixed derivative is shared between the other two, by  2 |s t| <= aspect s^2 + t^2 / aspect.
    real along_s = squared_length(p.c[S]);
    real along_t = squared_length(p.c[T]);
    real aspect = sqrt(along_s / along_t);
    real kept = 1 - most_shortening(p);
    real stretch = kept * kept;
    Quadratic below = {
        .gradient = (real2)(inner(offset, there.c[S]), inner(offset, there.c[T])),
        .ss = (stretch - MODEL_ROUNDING) * along_s + 2 * inner(offset, p.c[SS]) - error.s0 - error.s1 * aspect,
        .st = stretch * inner(p.c[S], p.c[T]) + inner(offset, p.c[ST]),
        .tt = (stretch - MODEL_ROUNDING) * along_t + 2 * inner(offset, p.c[TT]) - error.s2 - error.s1 / aspect,
    };
    real change = minimum_of(below, -1 - at, 2, halved).value;
    return change < ENDLESS ? squared_length(offset) + change : 0;  // a collapsed cell has no aspect
}

// The best point so far, in a cell's own coordinates, if it is in that cell. Otherwise `fallback`.
INLINE real2 best_in_cell(const PointQuery *query, PieceId id, CellRange range, real2 fallback) {
    PiecePoint best = query->found.best;
    real2 at = (best.at - range.middle) / range.radius;
    bool is_same_piece = best.piece.record == id.record && best.piece.number == id.number;
    return is_same_piece && is_within(at, range.halved) ? at : fallback;
}

// ---- Visits

INLINE int visit_cell(PointQuery *query, Piece piece, PieceId id, int sides, CellRange range, bool is_top) {
    Piece p = zoomed(piece, range);
    real gap = gap_of(query);

    // Step 1.
    ModelError error = error_of_model(p);
    Minimum minimum = minimum_of(model_of(p), (real2)-1, 2, range.halved);
    real least_of_model = squared_length(p.c[CONSTANT]) + minimum.value;
    real lower_bound = GREATER(least_of_model - error.below, 0);
    if (!(lower_bound < query->found.limit)) return KEEP_WHOLE;

    // Step 2.
    real distance = sqrt(squared_length(point_at(p, minimum.at)));
    bool is_promising = distance < query->found.distance - gap / 4;
    bool has_minimum = query->found.score < query->found.distance + gap;
    if (is_promising || (is_top && !has_minimum)) descend(query, piece, id, sides, in_piece(range, minimum.at));

    // Step 3. The parts of the cell matter only if they may be nearer by more than the tolerance.
    real nearer = GREATER(query->found.distance - gap, 0);
    real to_beat = LESSER(nearer * nearer, query->found.limit);
    // An error of e in d^2 is one of about e / 2d in d. So this asks whether d is uncertain by a quarter of the gap.
    bool model_is_vague = error.below + squared_length(error.curved) > gap * (distance + gap) / 2;
    if (!(model_is_vague && lower_bound < to_beat)) return KEEP_WHOLE;
    real2 lowest_known = best_in_cell(query, id, range, minimum.at);
    if (lower_bound_from(p, lowest_known, range.halved) >= to_beat) return KEEP_WHOLE;
    // On a face with no area, a whole curve of (s, t) may be nearest. Only its slabs can show that none is nearer.
    bool has_area = squared_length(cross(p.c[S], p.c[T])) > NO_AREA * squared_length(p.c[S]) * squared_length(p.c[T]);
    if (!has_area && squared_distance_to(slabs_of(p), (real4)0, 1) >= to_beat) return KEEP_WHOLE;
    return way_to_divide(p, range.halved);
}

INLINE void visit_vertex(PointQuery *query, PieceId tangent_plane, real4 vertex) {
    PiecePoint at_vertex = {tangent_plane, (real2)0};
    offer(query, at_vertex, sqrt(squared_length((vertex - query->point) * query->scale)), false);
}
