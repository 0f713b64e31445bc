// The transpose of one step (steps.cl): each old point gathers from the new ones that it has a weight in.
// So the source is on the new level and the target on the old, and sums have a fixed order.
//
// A first launch scales the *rim*: the new points of the cage's vertices and edges, and a pinwheel's centres.
// Each is scaled by its share of the smooth rule, and for its valence. The smooth rule's transpose is then one fixed
// filter, which each patch applies to its own points. The second launch sums that, and adds the sharp rules.
//
// `incident` lists the corners at each vertex and then the half-edges on each edge, after where each list starts.
//
// Constants: those of the files above; RUN, the points of a row that one work-item does.

typedef struct {
    Job job;
    global const int *incident;
    global real *rim;
} Back;

INLINE value given(Job job, int point) { return load(job.source, point); }
INLINE value scaled(Back b, int point) { return load(point < b.job.new.first_in_patch ? b.rim : b.job.source, point); }

// ---------------------------------------------------------------------------------------------------- The rim

INLINE real3 rules_at(Job job, int vertex) {
    return LINEAR ? (real3)(0, 0, 1) : vertex_rules(job, vertex_record(job, vertex));
}

// A smooth vertex's weight for its neighbours, as a multiple of that in a regular grid.
INLINE real for_valence(Job job, int valence) { return LINEAR ? 0 : 16 * job.weights[valence]; }

INLINE value scaled_vertex(Job job, int vertex) {
    if (LINEAR) return 0;
    int3 record = vertex_record(job, vertex);
    return vertex_rules(job, record).s0 * for_valence(job, record.s2 - record.s0) * given(job, vertex);
}

// The share of the new point t along a side that does not come from the edge alone.
INLINE real smooth_share(Job job, int side, int t) {
    real share = 1 - crease_share(job, side, t);
    return job.old.cells || share == 0 ? share : share * pull(job, edge_record(job.cage, side >> 1));
}

INLINE value scaled_on_edge(Job job, int edge, int t) {
    return smooth_share(job, 2 * edge, t) * given(job, along(job.new, 2 * edge, t));
}

// In a pinwheel's first step, this is what the face's point passes on to each of its corners.
INLINE value scaled_centre(Job job, int face) {
    int2 range = corners_of(job.cage, face);
    value sum = given(job, job.new.first_centre + face);
    if (job.old.cells) return for_valence(job, range.s1 - range.s0) * sum;
    for (int h = range.s0; h < range.s1; ++h)
        sum += scaled_vertex(job, corner_of(job.cage, h)) / 16 + scaled_on_edge(job, side_of(job.cage, h) >> 1, 1) / 2;
    return sum / (range.s1 - range.s0);
}

INLINE value scaled_point(Job job, int point) {
    uint beyond = point - job.new.first_on_edge, each = job.new.n - 1;
    if (point < job.new.first_on_edge) return scaled_vertex(job, point);
    if (point < job.new.first_centre) return scaled_on_edge(job, beyond / each, beyond % each + 1);
    return scaled_centre(job, point - job.new.first_centre);
}

// -------------------------------------------------------------------------------------------------- Old points

#define FIVE(f) f(-2) f(-1) f(0) f(1) f(2)

// What a patch gives to a point on its border, apart from that point's own child. Both patches along a border
// have the points on it, so each gives half.
static value from_patch(Back b, int patch, int x, int y) {
    int m = b.job.old.cells;
    Frame f = frame_of(b.job.cage, b.job.new, patch);
    value sum = 0;
    for (int j = y ? -2 : 0; j <= (y < m ? 2 : 0); ++j) {
        Line row = row_of(b.job.new, f, 2 * y + j);
#define TERM(i)                                                                                                   \
    if ((i || j) && grid_weight(i, j) != 0 && (uint)(2 * x + i) <= row.last) {                                    \
        bool shared = (!i && (!x || x == m)) || (!j && (!y || y == m)) || (SIDES == 3 && i == -j && x + y == m); \
        sum += (real)(shared ? 0.5f : 1) * grid_weight(i, j) * scaled(b, point_of(row, 2 * x + i));               \
    }
        FIVE(TERM)
    }
    return sum;
}

// What a face gives to the point t steps along its half-edge h, short of the far end.
INLINE value from_face(Back b, int h, int t) {
    Cage cage = b.job.cage;
    int n = b.job.old.n, m = b.job.old.cells, k = (uint)h % SIDES;
    if (!m) {
        value ends = load(b.rim, corner_of(cage, next(cage, h))) + load(b.rim, corner_of(cage, previous(cage, h)));
        return load(b.rim, b.job.new.first_centre + face_of(cage, h)) + ends / 32;
    }
    if (PINWHEEL) {
        value first = t <= m ? from_patch(b, h, t, 0) : 0;
        return t >= m ? first + from_patch(b, next(cage, h), 0, n - t) : first;
    }
    int x = k == 0 ? t : k == SIDES - 1 ? 0 : k == SIDES - 2 ? n - t : n;
    int y = k == 0 ? 0 : k == 1 ? t : k == SIDES - 1 ? n - t : n;
    return from_patch(b, face_of(cage, h), x, y);
}

// What the crease rule along a side gives to its point t, short of the far end.
static value from_crease(Job job, int side, int t) {
    int n = job.old.n, edge = side >> 1;
    value sum = 0;
    if (job.old.cells && !LINEAR && edge_record(job.cage, edge).s2 >= 0 && !fading_weights(job, edge)) return sum;
    for (int new = max(2 * t - 2, 1); new <= min(2 * t + 2, 2 * n - 1); ++new) {
        real share = 1 - smooth_share(job, side, new);
        sum += share * curve_weight(new - 2 * t) * given(job, along(job.new, side, new));
    }
    for (int end = 0; end < 2 && !LINEAR; ++end) {
        int vertex = origin(job.cage, side ^ end);
        int3 record = vertex_record(job, vertex);
        real share = vertex_rules(job, record).s1;
        if (t != (end ? n - 1 : 1) || share == 0) continue;
        int2 sides = vload2(record.s1, job.crease_sides);
        sum += ((sides.s0 == (side ^ end)) + (sides.s1 == (side ^ end))) * share / 8 * given(job, vertex);
    }
    return sum;
}

INLINE int first_half_edge(Back b, int side) { return b.incident[b.incident[b.job.cage.size.vertices + (side >> 1)]]; }

// The weight of a smooth vertex in its own child.
INLINE real own_weight(Job job, int valence) {
    return 1 - (SIDES == 3 ? 1 : job.old.cells ? 1.75f : 2) * valence * for_valence(job, valence) / 16;
}

INLINE value back_to_vertex(Back b, int vertex) {
    Job job = b.job;
    int first = b.incident[vertex], last = b.incident[vertex + 1];
    real3 rules = rules_at(job, vertex);
    value sum = (rules.s0 * own_weight(job, last - first) + rules.s1 * curve_weight(0) + rules.s2) * given(job, vertex);
    for (int i = first; i < last; ++i) {
        int h = b.incident[i], before = previous(job.cage, h);
        int leaving = side_of(job.cage, h), arriving = side_of(job.cage, before);
        sum += from_face(b, h, 0);
        if (h == first_half_edge(b, leaving)) sum += from_crease(job, leaving, 0);  // so each edge counts once
        if (before == first_half_edge(b, arriving)) sum += from_crease(job, arriving ^ 1, 0);
    }
    return sum;
}

INLINE value back_to_edge(Back b, int edge, int t) {
    value sum = grid_weight(0, 0) * load(b.rim, along(b.job.new, 2 * edge, 2 * t)) + from_crease(b.job, 2 * edge, t);
    global const int *range = b.incident + b.job.cage.size.vertices + edge;
    for (int i = range[0]; i < range[1]; ++i)
        sum += from_face(b, b.incident[i], side_of(b.job.cage, b.incident[i]) & 1 ? b.job.old.n - t : t);
    return sum;
}

INLINE value back_to_centre(Back b, int face) {
    int2 range = corners_of(b.job.cage, face);
    value sum = own_weight(b.job, range.s1 - range.s0) * given(b.job, b.job.new.first_centre + face);
    for (int h = range.s0; h < range.s1; ++h) sum += from_patch(b, h, b.job.old.cells, b.job.old.cells);
    return sum;
}

// A run of a patch's own points. Each column of five new points adds to the old points near it.
INLINE void back_to_run(Back b, int patch, int start, int y) {
    Job job = b.job;
    int m = job.old.cells, stop = min(start + RUN, SIDES == 4 ? m : m - y);
    int first = patch_start(job.old, patch) + INSIDE(job.old, 0, y);
    if (start >= stop) return;
    if (PINWHEEL && y == m) {
        for (int x = start; x < stop; ++x) {
            value own = grid_weight(0, 0) * given(job, patch_start(job.new, patch) + INSIDE(job.new, 2 * x, 2 * m));
            value both = from_patch(b, patch, x, m) + from_patch(b, previous(job.cage, patch), m, x);
            store(job.target, first + x, own + both);
        }
        return;
    }
    Frame f = frame_of(job.cage, job.new, patch);
#define ROW(j) row_of(job.new, f, 2 * y + j),
    Line rows[] = {FIVE(ROW)};
#define AT(x, j) scaled(b, point_of(rows[j + 2], x))
#define READ_COLUMN(x) c0 = AT(x, -2), c1 = AT(x, -1), c2 = AT(x, 0), c3 = AT(x, 1), c4 = AT(x, 2)
#define PART(c, i, j) (grid_weight(i, j) != 0 ? grid_weight(i, j) * c : 0)
#define COLUMN(i) (PART(c0, i, -2) + PART(c1, i, -1) + PART(c2, i, 0) + PART(c3, i, 1) + PART(c4, i, 2))
    value READ_COLUMN(2 * start - 2), sum = COLUMN(-2);
    READ_COLUMN(2 * start - 1), sum += COLUMN(-1);
    READ_COLUMN(2 * start);
    for (int x = start; x < stop; ++x) {
        value later = COLUMN(-2);
        sum += COLUMN(0);
        READ_COLUMN(2 * x + 1), sum += COLUMN(1), later += COLUMN(-1);
        READ_COLUMN(2 * x + 2);
        store(job.target, first + x, sum + COLUMN(2));
        sum = later;
    }
}

// Tasks are the old points of the rim, and then runs.
INLINE void back_to(Back b, int task) {
    Level old = b.job.old;
    if (task < old.first_on_edge) {
        store(b.job.target, task, back_to_vertex(b, task));
    } else if (task < old.first_centre) {
        uint beyond = task - old.first_on_edge, each = old.n - 1;
        store(b.job.target, task, back_to_edge(b, beyond / each, beyond % each + 1));
    } else if (task < old.first_in_patch) {
        store(b.job.target, task, back_to_centre(b, task - old.first_centre));
    } else {
        uint runs = (old.cells + RUN - 2) / RUN, rows = old.cells - !PINWHEEL, run = task - old.first_in_patch;
        back_to_run(b, run / runs / rows, 1 + run % runs * RUN, 1 + run / runs % rows);
    }
}

// ---------------------------------------------------------------------------------------------------- Kernels

#define BACK(name, statement)                                                                                        \
    KERNEL name(Step step, global const int *tables, global const int *crease_sides, global const real *weights,     \
                global const int *incident, global real *rim, global const real *source, long source_start,          \
                global real *target, long target_start) {                                                            \
        Cage cage = {step.size, tables};                                                                             \
        Level old = level_of(cage, step.cells), new = level_of(cage, max(2 * step.cells, 1));                        \
        size_t frame = get_global_id(1) * WIDTH;                                                                     \
        int task = (uint)get_global_id(0) / SPREAD;                                                                  \
        source += source_start + frame * step.source_rows, target += target_start + frame * step.target_rows;        \
        if (task < step.last_task) EACH_COLUMN(column, (uint)get_global_id(0)) {                                     \
            Back b = {{step, cage, old, new, crease_sides, weights, source + column, target + column},               \
                      incident, rim + frame * new.first_in_patch + column};                                          \
            statement;                                                                                               \
        }                                                                                                            \
    }

BACK(scale_rim, store(b.rim, task, scaled_point(b.job, task)))
BACK(step_back, back_to(b, task))
