// What one step of subdivision knows, and the rules at its edges and vertices, which need that knowledge.
//
// Its weights come from Python (refine/tables.py), end to end in one buffer:
//
//     [ of a neighbour, by valence | of the crease rule, along semi-sharp edges | of three rules, at sharp vertices ]
//
// The first part is from mesh/rules/weights.py, and the others are from mesh/rules/creases.py.
//
// Constants: SIDES, PINWHEEL and INDEX, as in cage.cl; LINEAR, as in masks.cl; and those of values.cl.

#include "refine/lines.cl"
#include "refine/masks.cl"
#include <subdivlab.refine.tables:WEIGHT_OFFSETS>
#include <subdivlab.refine.steps:STEP_SIZES>

typedef struct {
    StepSizes step;
    Cage cage;
    LevelNumbering old, new;
    global const int *crease_sides;  // two for each sharp vertex
    global const real *weights;
    global const real *source;
    global real *target;
    local real *gathered;     // only for step_common.cl: new points that are yet to be written,
    local int *destinations;  // and their numbers
} StepContext;

// Moves a context on to the values that start at a column of each row. It is not a function that returns the moved
// context, because NVIDIA's compiler then keeps all of that in memory, and a step takes up to three times as long.
#define MOVE_TO_COLUMN(context, column) ((context).source += (column), (context).target += (column))

// Whether this is a pinwheel's first step, which starts from polygons and not from grids.
INLINE bool starts_from_polygons(StepContext context) { return context.old.cells == 0; }

// ------------------------------------------------------------------------------------------------------ Edges

// The crease rule's weights along an edge, or null if it has no finite sharpness left.
INLINE global const real *semi_sharp_weights(StepContext context, index edge) {
    WeightOffsets offsets = context.step.weights;
    if (offsets.semi_sharp_columns == 0) return 0;
    int row = context.cage.tables[context.cage.size.semi_sharp_rows_at + edge];
    if (row < 0) return 0;
    global const real *weights = context.weights + offsets.semi_sharp_weights;
    weights += (size_t)row * offsets.semi_sharp_columns;
    bool turned_smooth = *weights < 0;
    return turned_smooth ? 0 : weights;
}

// The one of those weights for the new point t steps along the edge. There may be just one for all points.
INLINE real semi_sharp_weight(StepContext context, global const real *weights, int t) {
    return weights[min(t - 1, context.step.weights.semi_sharp_columns - 1)];
}

// The crease rule's weight at the new point t steps along a side.
INLINE real crease_share(StepContext context, index side, int t) {
    if (LINEAR || is_always_sharp(edge_record(context.cage, edge_of(side)))) return 1;
    global const real *weights = semi_sharp_weights(context, edge_of(side));
    if (!weights) return 0;
    return semi_sharp_weight(context, weights, runs_backward(side) ? context.new.segments - t : t);
}

// A blend of the two rules. Beside a sharp edge there may be no points to make `smooth` from, so it may even be NaN.
INLINE value creased(value smooth, value crease, real share) {
    return share == 1 ? crease : blend(smooth, crease, share);
}

// The weight of the point of half-edge h's face in the point of its edge, under the smooth-triangle rule.
INLINE real face_point_weight(StepContext context, index h) {
    int sides = length_of(corners_of(context.cage, face_of(context.cage, h)));
    return sides == 3 ? EDGE_SMOOTH_TRIANGLE : EDGE_FACE_POINT;
}

// In a pinwheel's first step, the weight that the two face points together have in a smooth edge's point.
INLINE real share_of_face_points(StepContext context, EdgeRecord edge) {
    if (!context.step.smooth_triangles) return 2 * EDGE_FACE_POINT;
    return face_point_weight(context, edge.forward_half_edge) + face_point_weight(context, edge.backward_half_edge);
}

// --------------------------------------------------------------------------------------------------- Vertices

// The weight of each rule in a vertex's new point. They add up to 1.
typedef struct {
    real smooth, crease, corner;
} RuleShares;

INLINE RuleShares rule_shares(StepContext context, VertexRecord vertex) {
    real3 shares = (real3)(1, 0, 0);
    if (vertex.sharp_row >= 0) shares = vload3(vertex.sharp_row, context.weights + context.step.weights.vertex_weights);
    return (RuleShares){shares.s0, shares.s1, shares.s2};
}

// The two sides along which a crease leaves a vertex.
typedef struct {
    int left, right;
} CreaseSides;

INLINE CreaseSides crease_sides_at(StepContext context, VertexRecord vertex) {
    int2 sides = vload2(vertex.sharp_row, context.crease_sides);
    return (CreaseSides){sides.s0, sides.s1};
}

// The weight of each neighbour of a smooth vertex. Under Catmull-Clark, the new points of its faces count as
// neighbours too.
INLINE real neighbour_weight(StepContext context, int valence) { return context.weights[valence]; }

// The smooth rule. `spokes` is a sum over the far ends of a vertex's edges. `diagonals` is one over the far corners of
// its quads, or in a pinwheel's first step over its face points. Both add up differences from the vertex, which keeps
// float32 accurate at any valence.
INLINE value smoothed(StepContext context, value centre, int valence, value spokes, value diagonals) {
    value face_points;
    if (SIDES == 3) {
        face_points = 0;
    } else if (starts_from_polygons(context)) {
        face_points = diagonals;
    } else {
        face_points = QUAD_CORNER * diagonals + 2 * QUAD_CORNER * spokes;  // each spoke is in two quads
    }
    return centre + neighbour_weight(context, valence) * (spokes + face_points);
}

// A blend of the three rules. One with no share is left out, because its point may be NaN.
INLINE value by_rules(RuleShares shares, value smooth, value crease, value corner) {
    if (shares.smooth == 1) return smooth;
    value from_smooth = shares.smooth != 0 ? shares.smooth * smooth : 0;
    value from_crease = shares.crease != 0 ? shares.crease * crease : 0;
    return from_smooth + shares.corner * corner + from_crease;
}
