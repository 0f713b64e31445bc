// What one step of subdivision knows: its sizes, its buffers and the weights of refine/tables.py.

#include "refine/lines.cl"
#include "refine/masks.cl"
#include <subdivlab.refine.tables:WEIGHT_OFFSETS>
#include <subdivlab.refine.steps:STEP_SIZES>

typedef struct {
    StepSizes step;
    Cage cage;
    Level old, new;
    global const int *crease_sides;
    global const real *weights, *source;
    global real *target;
    local real *gathered;
    local int *destinations;
} StepContext;

// The crease rule's weights along an edge, or null if it has no finite sharpness left.
INLINE global const real *semi_sharp_weights(StepContext context, int edge) {
    int row = context.step.weights.semi_sharp_columns ? context.cage.tables[context.cage.size.semi_sharp_rows + edge] : -1;
    if (row < 0) return 0;
    global const real *weights = context.weights + context.step.weights.semi_sharp_weights + (size_t)row * context.step.weights.semi_sharp_columns;
    return *weights < 0 ? 0 : weights;
}

// The crease rule's weight at the new point t steps along a side.
INLINE real crease_share(StepContext context, int side, int t) {
    if (LINEAR || edge_record(context.cage, side >> 1).s2 < 0) return 1;
    global const real *semi_sharp = semi_sharp_weights(context, side >> 1);
    return semi_sharp ? semi_sharp[min(side & 1 ? context.new.n - t : t, context.step.weights.semi_sharp_columns) - 1] : 0;
}

// Beside a sharp edge there may be no points to make `smooth` from, so it may be anything.
INLINE value creased(value smooth, value crease, real share) {
    return share == 1 ? crease : blend(smooth, crease, share);
}

// Where a vertex's ring starts, its row of weights if it is sharp, and where the ring ends.
INLINE int3 vertex_record(StepContext context, int vertex) {
    return vload3(0, context.cage.tables + context.cage.size.vertex_records + 2 * vertex);
}

// The weights of the smooth, crease and corner rules.
INLINE real3 vertex_rules(StepContext context, int3 record) {
    return record.s1 < 0 ? (real3)(1, 0, 0) : vload3(record.s1, context.weights + context.step.weights.vertex_weights);
}

// The smooth rule, from sums over a vertex's edge neighbours and over the far corners of its quads. They are sums of
// differences from the vertex, which keeps float32 accurate at any valence.
INLINE value smoothed(StepContext context, value centre, int valence, value spokes, value diagonals) {
    value face_points = SIDES == 3 ? 0 : context.old.cells ? (real)0.25f * diagonals + (real)0.5f * spokes : diagonals;
    return centre + context.weights[valence] * (spokes + face_points);
}

INLINE value by_rules(real3 rules, value smooth, value crease, value corner) {
    if (rules.s0 == 1) return smooth;
    return (rules.s0 != 0 ? rules.s0 * smooth : 0) + rules.s2 * corner + (rules.s1 != 0 ? rules.s1 * crease : 0);
}

// OpenSubdiv's weight for a face point, under the smooth-triangle rule.
INLINE real face_weight(StepContext context, int h) {
    int2 range = corners_of(context.cage, face_of(context.cage, h));
    return range.s1 - range.s0 == 3 ? (real)47 / 100 : (real)0.25f;
}

// In a pinwheel's first step, how far a smooth edge's point goes from its middle toward its two face points.
INLINE real pull(StepContext context, int4 record) {
    return context.step.smooth_triangles ? face_weight(context, record.s2) + face_weight(context, record.s3) : (real)0.5f;
}
