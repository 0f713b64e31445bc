// The tasks of a step (steps.cl) that make the points inside the cage's edges.
//
// A task is a *run* of an edge's segments, as long as a block is wide. It slides a window along the edge and the two
// lines beside it, and blends the regular masks with the crease rule.
//
// Constants: KNOWN_CELLS and STEP_BLOCK_COLUMNS, which steps.cl explains; PREFETCH, as in prefetch.cl.

#include "compute/prefetch.cl"
#include "refine/step_common.cl"

// The functions below are given an edge's kind as a constant, so that each kind gets a loop of its own.
enum { SHARP_EDGE, SMOOTH_EDGE, SEMI_SHARP_EDGE };

// An edge at the old level, with what it takes to refine its segments.
typedef struct {
    PointLine right;  // beside the backward half-edge, so it runs the other way
    PointLine middle;
    PointLine left;
    index new_start;             // the number that the new point 0 steps along it would have
    global const real *weights;  // of the crease rule, if it is semi-sharp
} OldEdge;

INLINE void slide_along_edge(StepContext context, MaskWindow *window, OldEdge edge, int t) {
    value right = on_line(context, edge.right, context.old.segments - t);
    slide(window, right, on_line(context, edge.middle, t), on_line(context, edge.left, t));
}

// The new point t steps along an edge, from what the smooth rule and the crease rule make of it.
INLINE value by_kind(StepContext context, OldEdge edge, int kind, int t, value smooth, value crease) {
    if (kind == SHARP_EDGE) return crease;
    if (kind == SMOOTH_EDGE) return smooth;
    return blend(smooth, crease, semi_sharp_weight(context, edge.weights, t));
}

// The new points at the start of an old segment, unless that is a vertex of the cage, and in its middle.
INLINE void refine_segment(StepContext context, MaskWindow w, OldEdge edge, int kind, int segment) {
    int t = 2 * segment;
    value crease_start = LINEAR ? w.b1 : spline(w.b0, w.b1, w.b2);
    value crease_middle = midpoint(w.b1, w.b2);
    if (segment != 0) emit(context, 0, edge.new_start + t, by_kind(context, edge, kind, t, on_vertex(w), crease_start));
    emit(context, 1, edge.new_start + t + 1, by_kind(context, edge, kind, t + 1, on_edge(w), crease_middle));
}

INLINE void refine_run_of_kind(StepContext context, index number, EdgeRecord record, int start, int kind,
                               global const real *weights) {
    int segments = context.old.segments;
    index side = forward_side(number);
    PointLine middle = along_side(context.old, side, record.start, record.end, segments);
    // A sharp edge may have no faces beside it, and its rule uses none.
    OldEdge edge = {middle, middle, middle, .new_start = along(context.new, side, 0), .weights = weights};
    if (kind != SHARP_EDGE) {
        edge.left = beside(context.cage, context.old, record.forward_half_edge);
        edge.right = beside(context.cage, context.old, record.backward_half_edge);
    }
    MaskWindow window = {0};
    slide_along_edge(context, &window, edge, start - 1);
    slide_along_edge(context, &window, edge, start);
    REPEAT(t, start, min(segments, STEP_BLOCK_COLUMNS), LESSER(GRIDS_ALONG_EDGE * KNOWN_CELLS, STEP_BLOCK_COLUMNS), {
        slide_along_edge(context, &window, edge, t + 1);
        refine_segment(context, window, edge, kind, t);
    })
}

INLINE int runs_in_edge(StepContext context) { return max(context.old.segments / STEP_BLOCK_COLUMNS, 1); }

// Edges come in order, but the faces beside them may lie anywhere. So a CPU asks for those this many edges early.
#define EDGES_AHEAD 16

// What `beside` will read of the tables, and the two ends of the grid. If h is -1, no harm is done.
INLINE void prefetch_beside(StepContext context, index h) {
    Cage cage = context.cage;
    prefetch_bytes(cage.tables + cage.size.sides_at + h, sizeof(int));
    if (PINWHEEL) prefetch_bytes(links_of(cage, h), sizeof(CornerLinks));
    if (points_in_grid(context.old) == 0) return;
    index grid = PINWHEEL ? h : face_of(cage, h);
    prefetch_bytes(context.source + grid_start(context.old, grid) * WIDTH, sizeof(real));
    prefetch_bytes(context.source + grid_start(context.old, grid + 1) * WIDTH, sizeof(real));
}

INLINE void prefetch_later_edge(StepContext context, index edge) {
    if (!PREFETCH || LINEAR || context.old.segments == 1) return;
    EdgeRecord later = edge_record(context.cage, LESSER(edge + EDGES_AHEAD, context.cage.size.edges - 1));
    prefetch_beside(context, later.forward_half_edge);
    prefetch_beside(context, later.backward_half_edge);
}

// Tasks are numbered by edge, and then along it.
INLINE void refine_run(StepContext context, index task) {
    index edge = divided_by_power(task, runs_in_edge(context));
    int start = modulo_power(task, runs_in_edge(context)) * STEP_BLOCK_COLUMNS;
    prefetch_later_edge(context, edge);
    EdgeRecord record = edge_record(context.cage, edge);
    global const real *weights = semi_sharp_weights(context, edge);
    if (LINEAR || is_always_sharp(record)) {
        refine_run_of_kind(context, edge, record, start, SHARP_EDGE, 0);
    } else if (weights) {
        refine_run_of_kind(context, edge, record, start, SEMI_SHARP_EDGE, weights);
    } else {
        refine_run_of_kind(context, edge, record, start, SMOOTH_EDGE, 0);
    }
}

// The one new point of an edge in a pinwheel's first step, where there are no grids yet.
INLINE void refine_polygon_edge(StepContext context, index edge) {
    EdgeRecord record = edge_record(context.cage, edge);
    value crease = midpoint(old_point(context, record.start), old_point(context, record.end));
    value result = crease;
    if (!LINEAR && !is_always_sharp(record)) {
        value left = face_point(context, record.forward_half_edge);
        value right = face_point(context, record.backward_half_edge);
        result = blend(crease, midpoint(left, right), share_of_face_points(context, record));
        global const real *weights = semi_sharp_weights(context, edge);
        if (weights) result = blend(result, crease, weights[0]);
    }
    emit(context, 0, context.new.first_on_edge + edge, result);
}
