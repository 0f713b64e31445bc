// The transpose of one step (steps.cl): each old point gathers from the new ones that it has a weight in.
// So the source is on the new level and the target on the old, and sums have a fixed order.
//
// 1. `scale_rim` scales the *rim*: the new points of the cage's vertices and edges, and a pinwheel's centres. Each is
//    scaled by its share of the smooth rule, and for its valence. The smooth rule's transpose is then one fixed filter.
// 2. `filter_back` applies it to each patch alone. That gives the patch's own old points, and its part of those on
//    its *border*, which go round it from corner 0.
// 3. `sum_borders` adds up those parts, and the sharp rules.
//
// `incident` lists the corners at each vertex and then the half-edges on each edge, after where each list starts.
//
// Constants: those of the files above; RUN, the points of a row in one task; BATCH, the tasks of a work-item.

#include "refine/context.cl"

typedef struct {
    StepContext context;
    global const int *incident;
    global real *rim, *borders;
} Back;

INLINE value given(StepContext context, int point) { return load(context.source, point); }
INLINE value scaled(Back b, int point) { return load(point < b.context.new.first_in_patch ? b.rim : b.context.source, point); }

// ---------------------------------------------------------------------------------------------------- The rim

INLINE real3 rules_at(StepContext context, int vertex) {
    return LINEAR ? (real3)(0, 0, 1) : vertex_rules(context, vertex_record(context, vertex));
}

// A smooth vertex's weight for its neighbours, as a multiple of that in a regular grid.
INLINE real for_valence(StepContext context, int valence) { return LINEAR ? 0 : 16 * context.weights[valence]; }

INLINE value scaled_vertex(StepContext context, int vertex) {
    if (LINEAR) return 0;
    int3 record = vertex_record(context, vertex);
    return vertex_rules(context, record).s0 * for_valence(context, record.s2 - record.s0) * given(context, vertex);
}

// The share of the new point t along a side that does not come from the edge alone.
INLINE real smooth_share(StepContext context, int side, int t) {
    real share = 1 - crease_share(context, side, t);
    return context.old.cells || share == 0 ? share : share * pull(context, edge_record(context.cage, side >> 1));
}

INLINE value scaled_on_edge(StepContext context, int edge, int t) {
    return smooth_share(context, 2 * edge, t) * given(context, along(context.new, 2 * edge, t));
}

// In a pinwheel's first step, this is what the face's point passes on to each of its corners.
INLINE value scaled_centre(StepContext context, int face) {
    int2 range = corners_of(context.cage, face);
    value sum = given(context, context.new.first_centre + face);
    if (context.old.cells) return for_valence(context, range.s1 - range.s0) * sum;
    for (int h = range.s0; h < range.s1; ++h)
        sum += scaled_vertex(context, corner_of(context.cage, h)) / 16 + scaled_on_edge(context, side_of(context.cage, h) >> 1, 1) / 2;
    return sum / (range.s1 - range.s0);
}

INLINE value scaled_point(StepContext context, int point) {
    uint beyond = point - context.new.first_on_edge, each = context.new.n - 1;
    if (point < context.new.first_on_edge) return scaled_vertex(context, point);
    if (point < context.new.first_centre) return scaled_on_edge(context, beyond / each, beyond % each + 1);
    return scaled_centre(context, point - context.new.first_centre);
}

// ---------------------------------------------------------------------------------------------------- Patches

// The point t steps along a patch's side k.
INLINE int on_border(Level level, int patch, int k, int t) { return (patch * SIDES + k) * level.cells + t; }

INLINE void put_old(Back b, int patch, int x, int y, value sum) {
    Level old = b.context.old;
    int m = old.cells, last = SIDES == 4 ? m : m - y;
    if (x && y && x < last && y < m) {
        store(b.context.target, patch_start(old, patch) + INSIDE(old, x, y), sum);
    } else {
        int t = !y ? x : !x ? SIDES * m - y : x == last ? m + y : 3 * m - x;
        store(b.borders, on_border(old, patch, 0, t), sum);
    }
}

INLINE value in_patch(Back b, Line row, int x) { return x < 0 || x > row.last ? 0 : scaled(b, point_of(row, x)); }

INLINE Line row_or_none(Level level, Frame f, int y) {
    Line none = {.last = -1};
    return y < 0 || y > level.cells ? none : row_of(level, f, y);
}

// Each column of five new points adds to the old points near it. Two patches share each border, so along it each
// gives half.
INLINE void filter_run(Back b, int patch, int start, int y) {
    int m = b.context.old.cells, last = SIDES == 4 ? m : m - y;
    if (start > last) return;
    Frame f = frame_of(b.context.cage, b.context.new, patch);
#define ROW(j) row_or_none(b.context.new, f, 2 * y + j)
    Line r0 = ROW(-2), r1 = ROW(-1), r2 = ROW(0), r3 = ROW(1), r4 = ROW(2);
    real along_x = !y || (SIDES == 4 && y == m) ? 0.5f : 1;
#define READ_COLUMN(x) \
    c0 = in_patch(b, r0, x), c1 = in_patch(b, r1, x), c2 = along_x * in_patch(b, r2, x), c3 = in_patch(b, r3, x), \
    c4 = in_patch(b, r4, x)
#define PART(c, i, j) (grid_weight(i, j) != 0 ? grid_weight(i, j) * c : 0)
#define COLUMN(i) (PART(c0, i, -2) + PART(c1, i, -1) + PART(c2, i, 0) + PART(c3, i, 1) + PART(c4, i, 2))
    value c0, c1, c2, c3, c4, sum = 0;
    if (start) READ_COLUMN(2 * start - 2), sum = COLUMN(-2), READ_COLUMN(2 * start - 1), sum += COLUMN(-1);
    READ_COLUMN(2 * start);
    for (int x = start; x < min(start + RUN, last + 1); ++x) {
        real along_y = !x || (SIDES == 4 && x == m) ? 0.5f : 1;
        value later = COLUMN(-2);
        sum += along_y * COLUMN(0);
        if (SIDES == 3 && x == last) {
            value near = in_patch(b, r1, 2 * x + 1) + in_patch(b, r3, 2 * x - 1);
            value far = in_patch(b, r0, 2 * x + 2) + in_patch(b, r4, 2 * x - 2);
            sum -= (along_y * PART(c2, 0, 0) + PART(near, 1, -1) + PART(far, 2, -2)) / 2;
        }
        if (SIDES == 3 || x < last)
            READ_COLUMN(2 * x + 1), sum += COLUMN(1), later += COLUMN(-1), READ_COLUMN(2 * x + 2), sum += COLUMN(2);
        put_old(b, patch, x, y, sum);
        sum = later;
    }
}

INLINE void filter_task(Back b, uint task) {
    uint rows = b.context.old.cells + 1, runs = (rows + RUN - 1) / RUN;
    filter_run(b, task / runs / rows, task % runs * RUN, task / runs % rows);
}

// ---------------------------------------------------------------------------------------------------- Borders

INLINE value from_patch(Back b, int patch, int k, int t) { return load(b.borders, on_border(b.context.old, patch, k, t)); }

// What a face gives to the point t steps along its half-edge h, short of the far end.
INLINE value from_face(Back b, int h, int t) {
    Cage cage = b.context.cage;
    int m = b.context.old.cells;
    if (!PINWHEEL) return from_patch(b, 0, h, t);
    if (!m) {
        value ends = load(b.rim, corner_of(cage, next(cage, h))) + load(b.rim, corner_of(cage, previous(cage, h)));
        return load(b.rim, b.context.new.first_centre + face_of(cage, h)) + ends / 32;
    }
    value first = t <= m ? from_patch(b, h, 0, t) : 0;
    return t >= m ? first + from_patch(b, next(cage, h), 3, t - m) : first;
}

INLINE bool is_smooth(StepContext context, int edge) {
    return context.old.cells && !LINEAR && edge_record(context.cage, edge).s2 >= 0 && !semi_sharp_weights(context, edge);
}

// What the crease rule along a side gives to its point t, short of the far end.
INLINE value from_crease(StepContext context, int side, int t) {
    int n = context.old.n;
    value sum = 0;
    if (is_smooth(context, side >> 1)) return sum;
    for (int new = max(2 * t - 2, 1); new <= min(2 * t + 2, 2 * n - 1); ++new) {
        real share = 1 - smooth_share(context, side, new);
        sum += share * curve_weight(new - 2 * t) * given(context, along(context.new, side, new));
    }
    for (int end = 0; end < 2 && !LINEAR; ++end) {
        int vertex = origin(context.cage, side ^ end);
        int3 record = vertex_record(context, vertex);
        real share = vertex_rules(context, record).s1;
        if (t != (end ? n - 1 : 1) || share == 0) continue;
        int2 sides = vload2(record.s1, context.crease_sides);
        sum += ((sides.s0 == (side ^ end)) + (sides.s1 == (side ^ end))) * share / 8 * given(context, vertex);
    }
    return sum;
}

INLINE int first_half_edge(Back b, int side) { return b.incident[b.incident[b.context.cage.size.vertices + (side >> 1)]]; }

// A smooth vertex's weight in its own child, less what its patches have given: a quarter each of the regular weight.
INLINE real own_weight(StepContext context, int valence) {
    real others = !context.old.cells ? 2 : (SIDES == 3 ? 1 : 1.75f) + 4 * grid_weight(0, 0);
    return 1 - others * valence * for_valence(context, valence) / 16;
}

INLINE value back_to_vertex(Back b, int vertex) {
    StepContext context = b.context;
    int first = b.incident[vertex], last = b.incident[vertex + 1];
    real3 rules = rules_at(context, vertex);
    value sum = (rules.s0 * own_weight(context, last - first) + rules.s1 * curve_weight(0) + rules.s2) * given(context, vertex);
    bool plain = context.old.cells && !LINEAR && vertex_record(context, vertex).s1 < 0;  // on no sharp edge
    for (int i = first; i < last; ++i) {
        int h = b.incident[i];
        sum += from_face(b, h, 0);
        for (int end = 0; end < 2 && !plain; ++end) {  // each edge counts once, with its first half-edge
            int own = end ? previous(context.cage, h) : h, side = side_of(context.cage, own);
            if (own == first_half_edge(b, side)) sum += from_crease(context, side ^ end, 0);
        }
    }
    return sum;
}

INLINE value back_to_edge(Back b, int edge, int t) {
    value sum = from_crease(b.context, 2 * edge, t);
    global const int *range = b.incident + b.context.cage.size.vertices + edge;
    for (int i = range[0]; i < range[1]; ++i)
        sum += from_face(b, b.incident[i], side_of(b.context.cage, b.incident[i]) & 1 ? b.context.old.n - t : t);
    return sum;
}

INLINE value back_to_centre(Back b, int face) {
    int2 range = corners_of(b.context.cage, face);
    value sum = own_weight(b.context, range.s1 - range.s0) * given(b.context, b.context.new.first_centre + face);
    for (int h = range.s0; h < range.s1; ++h) sum += from_patch(b, h, 2, 0);
    return sum;
}

// Tasks are the old points of the rim, and then those of a pinwheel's top rows.
INLINE void sum_task(Back b, int task) {
    Level old = b.context.old;
    if (task < old.first_on_edge) {
        store(b.context.target, task, back_to_vertex(b, task));
    } else if (!PINWHEEL || task < old.first_centre) {
        uint beyond = task - old.first_on_edge, each = old.n - 1;
        store(b.context.target, task, back_to_edge(b, beyond / each, beyond % each + 1));
    } else if (task < old.first_in_patch) {
        store(b.context.target, task, back_to_centre(b, task - old.first_centre));
    } else {
        uint beyond = task - old.first_in_patch, m = old.cells;
        int patch = beyond / (m - 1), x = beyond % (m - 1) + 1;
        value sum = from_patch(b, patch, 2, m - x) + from_patch(b, previous(b.context.cage, patch), 1, x);
        store(b.context.target, patch_start(old, patch) + INSIDE(old, x, old.cells), sum);
    }
}

// ---------------------------------------------------------------------------------------------------- Kernels

// Each frame of `spare` has `spare_rows` rows: the rim, and then the borders.
#define BACK_PARAMETERS                                                                                       \
    StepSizes step, global const int *tables, global const int *crease_sides, global const real *weights,    \
        global const int *incident, global real *spare, long spare_rows, global const real *source,           \
        long source_start, global real *target, long target_start

// Runs a statement for each of this work-item's tasks and columns.
#define EACH_TASK(statement)                                                                                     \
    Cage cage = {step.cage, tables};                                                                             \
    Level old = level_of(cage, step.cells), new = level_of(cage, max(2 * step.cells, 1));                        \
    size_t frame = get_global_id(1) * WIDTH;                                                                     \
    source += source_start + frame * step.source_rows, target += target_start + frame * step.target_rows;        \
    int first = (uint)get_global_id(0) / SPREAD * BATCH;                                                         \
    EACH_COLUMN(column, (uint)get_global_id(0)) {                                                                \
        global real *rim = spare + frame * spare_rows + column;                                                  \
        Back b = {{step, cage, old, new, crease_sides, weights, source + column, target + column},               \
                  incident, rim, rim + (size_t)new.first_in_patch * WIDTH};                                      \
        for (int task = first; task < min(first + BATCH, step.last_task); ++task) statement;                     \
    }

KERNEL scale_rim(BACK_PARAMETERS) { EACH_TASK(store(b.rim, task, scaled_point(b.context, task))) }
KERNEL filter_back(BACK_PARAMETERS) { EACH_TASK(filter_task(b, task)) }
KERNEL sum_borders(BACK_PARAMETERS) { EACH_TASK(sum_task(b, task)) }
