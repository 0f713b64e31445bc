// One step of subdivision in one launch: from grids of n cells a side to grids of 2n (see numbering.cl).
//
// A launch is a list of tasks: base vertices, then runs along base edges, then tiles of base faces. A work-item does
// one task on a GPU and a batch of them on a CPU. Faces are a fixed filter. Edges and vertices carry all that is
// irregular, blending the smooth, crease and corner rules by weights from mesh/creases.py.
//
// Runs and tiles slide a 3 x 3 window along three parallel lines of old points. Each stop gives up to four new ones:
//
//      c0 --- c1 --- c2        V  on_vertex     A triangle's lines are sheared: its diagonals run from c0 to b1,
//      |      A  C   |         E  on_edge       from c1 to b2, and so on.
//      b0 --- V  E - b2        A  across
//      |      |      |         C  in_cell
//      a0 --- a1 --- a2
//
// Constants: those of values.cl and numbering.cl; LINEAR; COLUMNS, whether a face's lines are its columns; LINES and
// RUN, the lines and the stops of a tile; EDGE_RUN, the stops of a run; BATCHED.

typedef struct {
    int n, vertices, edges, faces;                      // n is 0 in the step that takes any polygons
    int first_task, edge_tasks, face_tasks, last_task;  // where this launch and each kind of task begin
    int batch, fading_columns, smooth_triangles;
    int sides, around, edge_records, vertex_records, fading_rows, face_of, starts;  // offsets into `tables`
    int fading_weights, vertex_weights;                                             // offsets into `weights`
    int source_rows, target_rows;
} Step;

typedef struct {
    Step step;
    Numbering old, new;
    global const int *tables, *crease_sides;
    global const real *weights, *source;
    global real *target;
} Job;

INLINE int corner_of(Job job, int half_edge) { return job.tables[half_edge]; }
INLINE int side_of(Job job, int half_edge) { return job.tables[job.step.sides + half_edge]; }
// An edge's record is the origins of its two sides, then their half-edges, which are -1 if it is always sharp.
INLINE int4 edge_record(Job job, int edge) { return vload4(edge, job.tables + job.step.edge_records); }
INLINE int origin(Job job, int side) { return job.tables[job.step.edge_records + (side >> 1) * 4 + (side & 1)]; }
INLINE value old_point(Job job, int point) { return load(job.source, point); }

// The old point next to a side's origin.
INLINE int spoke(Job job, int side) { return job.old.n == 1 ? origin(job, side ^ 1) : along(job.old, side, 1); }

// ---------------------------------------------------------------------------------------------------- Rules

typedef struct {
    value a0, a1, a2, b0, b1, b2, c0, c1, c2;
} Window;

INLINE value midpoint(value a, value b) { return (real)0.5f * (a + b); }
INLINE value spline(value a, value b, value c) { return (real)0.125f * (a + c) + (real)0.75f * b; }
INLINE value loop_edge(value a, value b, value c, value d) { return (real)0.375f * (a + b) + (real)0.125f * (c + d); }
INLINE value blend(value smooth, value crease, real weight) { return (1 - weight) * smooth + weight * crease; }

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

// ---------------------------------------------------------------------------------------------------- Lines

// Old points 0 to `last`: the head, some whose numbers follow a formula, and the tail.
typedef struct {
    int head, first, stride, bend, tail, last;
} Line;

// A line's t-th point, or the nearer end if there is none.
INLINE value point_of(Job job, Line line, int t) {
    int inner = line.first + (t - 1) * line.stride + (SIDES == 3 ? line.bend * ((t - 1) * (t - 2) >> 1) : 0);
    return old_point(job, t <= 0 ? line.head : t >= line.last ? line.tail : inner);
}

INLINE Line along_side(Job job, int side, int head, int tail) {
    Line line = {head, along(job.old, side, 1), side & 1 ? -1 : 1, 0, tail, job.old.n};
    return line;
}

// The line inside a face whose point 1 is (x, y) and which goes on by (dx, dy).
INLINE Line through_face(Job job, int face, int x, int y, int dx, int dy, int head, int tail, int last) {
    int n = job.old.n, first = INSIDE(n, x, y);
    Line line = {head, first_inside(job.old, face) + first, INSIDE(n, x + dx, y + dy) - first, -dy * dy, tail, last};
    return line;
}

// The line that runs beside a half-edge, one cell into its face.
INLINE Line beside(Job job, int half_edge) {
    int n = job.old.n, face = (uint)half_edge / SIDES, k = half_edge - face * SIDES;
    int next = k == SIDES - 1 ? half_edge - k : half_edge + 1, previous = k ? half_edge - 1 : half_edge + SIDES - 1;
    int head = n == 1 ? corner_of(job, previous) : along(job.old, side_of(job, previous) ^ 1, 1);
    int tail = n == 1 ? corner_of(job, SIDES == 4 ? half_edge ^ 2 : previous) : along(job.old, side_of(job, next), 1);
    int far = n - 5 + SIDES;  // the last coordinate inside the face
    int x = k == 1 || (k == 2 && SIDES == 4) ? far : 1, y = k >= 2 ? far : 1;
    int dx = (k == 0) - (k == SIDES - 2), dy = (k == 1) - (k == SIDES - 1);
    return through_face(job, face, x, y, dx, dy, head, tail, far + 1);
}

// ---------------------------------------------------------------------------------------------------- Faces

// A face's outline, as seen with its lines running from left to right and stacked upward.
typedef struct {
    int face, bottom, left, right, top, bottom_left, bottom_right, top_left, top_right;
} Frame;

INLINE Frame frame_of(Job job, int face) {
    int h = face * SIDES, s[SIDES], v[SIDES];
    for (int k = 0; k < SIDES; ++k) s[k] = side_of(job, h + k), v[k] = corner_of(job, h + k);
    Frame rows = {face, s[0], s[SIDES - 1] ^ 1, s[1], s[2] ^ 1, v[0], v[1], v[SIDES - 1], v[2]};
    Frame columns = {face, rows.left, s[0], s[SIDES - 2] ^ 1, s[1], v[0], v[SIDES - 1], v[1], v[SIDES == 4 ? 2 : 1]};
    return COLUMNS ? columns : rows;
}

INLINE Line line_of(Job job, Frame f, int j) {
    int n = job.old.n;
    if (j <= 0) return along_side(job, f.bottom, f.bottom_left, f.bottom_right);
    if (j == n) {
        Line top = along_side(job, f.top, f.top_left, f.top_right);
        if (SIDES == 3) top.last = 0;
        return top;
    }
    int head = along(job.old, f.left, j), tail = along(job.old, f.right, j);
    return through_face(job, f.face, COLUMNS ? j : 1, COLUMNS ? 1 : j, !COLUMNS, COLUMNS, head, tail, SIDES == 4 ? n : n - j);
}

INLINE void store_inside(Job job, int first, int t, int j, value x) {
    store(job.target, first + (COLUMNS ? INSIDE(job.new.n, j, t) : INSIDE(job.new.n, t, j)), x);
}

#define SLIDE(w) (w.a0 = w.a1, w.a1 = w.a2, w.b0 = w.b1, w.b1 = w.b2, w.c0 = w.c1, w.c1 = w.c2)

INLINE void refine_line(Job job, Frame f, int j, int start) {
    Line a = line_of(job, f, j - 1), b = line_of(job, f, j), c = line_of(job, f, j + 1);
    int first = first_inside(job.new, f.face), stop = job.old.n <= RUN ? b.last : min(start + RUN, b.last);
    Window w;
    w.a0 = point_of(job, a, start - 1), w.b0 = point_of(job, b, start - 1), w.c0 = point_of(job, c, start - 1);
    w.a1 = point_of(job, a, start), w.b1 = point_of(job, b, start), w.c1 = point_of(job, c, start);
    for (int t = start; t < stop; ++t, SLIDE(w)) {
        w.a2 = point_of(job, a, t + 1), w.b2 = point_of(job, b, t + 1), w.c2 = point_of(job, c, t + 1);
        if (j && t) store_inside(job, first, 2 * t, 2 * j, on_vertex(w));
        if (j) store_inside(job, first, 2 * t + 1, 2 * j, on_edge(w));
        if (t) store_inside(job, first, 2 * t, 2 * j + 1, across(w));
        if (SIDES == 4 || t + 1 < b.last) store_inside(job, first, 2 * t + 1, 2 * j + 1, in_cell(w));
    }
}

INLINE int log_2(int power) { return 31 - clz(power); }

INLINE void refine_tile(Job job, int task) {
    int n = job.old.n, bands = max(n / LINES, 1), runs = max(n / RUN, 1);
    Frame f = frame_of(job, task >> log_2(bands * runs));
    int band = task & (bands - 1), run = (task >> log_2(bands)) & (runs - 1);
    for (int j = 0; j < min(n, LINES); ++j) refine_line(job, f, band * LINES + j, run * RUN);
}

// ---------------------------------------------------------------------------------------------------- Edges

// The crease rule's weights along an edge, or null if it has no finite sharpness.
INLINE global const real *fading_weights(Job job, int edge) {
    int row = job.step.fading_columns ? job.tables[job.step.fading_rows + edge] : -1;
    return row < 0 ? 0 : job.weights + job.step.fading_weights + (size_t)row * job.step.fading_columns;
}

INLINE void refine_run(Job job, int task) {
    int n = job.old.n, runs = max(n / EDGE_RUN, 1), count = min(n, EDGE_RUN);
    int edge = task >> log_2(runs), start = (task & (runs - 1)) * EDGE_RUN, first = along(job.new, 2 * edge, 1);
    int4 record = edge_record(job, edge);
    Line b = along_side(job, 2 * edge, record.s0, record.s1);
    Window w;
    w.b0 = point_of(job, b, start - 1), w.b1 = point_of(job, b, start);
    if (LINEAR || record.s2 < 0) {
        for (int t = start; t < start + count; ++t, w.b0 = w.b1, w.b1 = w.b2) {
            w.b2 = point_of(job, b, t + 1);
            if (t) store(job.target, first + 2 * t - 1, LINEAR ? w.b1 : spline(w.b0, w.b1, w.b2));
            store(job.target, first + 2 * t, midpoint(w.b1, w.b2));
        }
        return;
    }
    Line c = beside(job, record.s2), a = beside(job, record.s3);  // a runs the other way
    global const real *fading = fading_weights(job, edge);
    int last_column = job.step.fading_columns - 1;
    w.a0 = point_of(job, a, n + 1 - start), w.c0 = point_of(job, c, start - 1);
    w.a1 = point_of(job, a, n - start), w.c1 = point_of(job, c, start);
    for (int t = start; t < start + count; ++t, SLIDE(w)) {
        w.a2 = point_of(job, a, n - 1 - t), w.b2 = point_of(job, b, t + 1), w.c2 = point_of(job, c, t + 1);
        value vertex = on_vertex(w), middle = on_edge(w);
        if (fading) {
            if (t) vertex = blend(vertex, spline(w.b0, w.b1, w.b2), fading[min(2 * t - 1, last_column)]);
            middle = blend(middle, midpoint(w.b1, w.b2), fading[min(2 * t, last_column)]);
        }
        if (t) store(job.target, first + 2 * t - 1, vertex);
        store(job.target, first + 2 * t, middle);
    }
}

// ------------------------------------------------------------------------------------------------- Polygons
// A cage that is not all quads takes its first step in two launches: face points, then the rest from those.

INLINE int face_of(Job job, int half_edge) { return job.tables[job.step.face_of + half_edge]; }
INLINE int2 corners_of(Job job, int face) { return vload2(0, job.tables + job.step.starts + face); }
INLINE value face_point(Job job, int half_edge) { return load(job.target, job.new.first_inside + face_of(job, half_edge)); }

INLINE void refine_polygon(Job job, int face) {
    int2 range = corners_of(job, face);
    value first = old_point(job, corner_of(job, range.s0)), sum = 0;
    for (int h = range.s0 + 1; h < range.s1; ++h) sum += old_point(job, corner_of(job, h)) - first;
    store(job.target, job.new.first_inside + face, first + sum * (1 / (real)(range.s1 - range.s0)));
}

// OpenSubdiv's weight for a face point, under the smooth-triangle rule.
INLINE real face_weight(Job job, int half_edge) {
    int2 range = corners_of(job, face_of(job, half_edge));
    return range.s1 - range.s0 == 3 ? (real)47 / 100 : (real)0.25f;
}

INLINE void refine_polygon_edge(Job job, int edge) {
    int4 record = edge_record(job, edge);
    value crease = midpoint(old_point(job, record.s0), old_point(job, record.s1)), middle = crease;
    if (!LINEAR && record.s2 >= 0) {
        real pull = job.step.smooth_triangles ? face_weight(job, record.s2) + face_weight(job, record.s3) : (real)0.5f;
        middle = blend(crease, midpoint(face_point(job, record.s2), face_point(job, record.s3)), pull);
        global const real *fading = fading_weights(job, edge);
        if (fading) middle = blend(middle, crease, *fading);
    }
    store(job.target, job.new.first_on_edge + edge, middle);
}

// ------------------------------------------------------------------------------------------------- Vertices

// The old point across a quad's first cell from the corner where a half-edge starts.
INLINE int diagonal(Job job, int half_edge) {
    int n = job.old.n, k = half_edge & 3, x = k == 1 || k == 2 ? n - 1 : 1, y = k >= 2 ? n - 1 : 1;
    return n == 1 ? corner_of(job, half_edge ^ 2) : first_inside(job.old, half_edge >> 2) + INSIDE(n, x, y);
}

INLINE value smooth_vertex(Job job, value centre, int first, bool polygons) {
    value spokes = 0, faces = 0;  // sums of differences from the centre, which keeps float32 exact at high valence
    int h = first, valence = 0;
    do {
        spokes += old_point(job, spoke(job, side_of(job, h))) - centre;
        if (SIDES == 4) faces += (polygons ? face_point(job, h) : old_point(job, diagonal(job, h))) - centre;
        h = job.tables[job.step.around + h];
        ++valence;
    } while (h != first);
    if (SIDES == 4 && !polygons) faces = (real)0.25f * faces + (real)0.5f * spokes;  // now the sum over face points
    return centre + job.weights[valence] * (spokes + faces);
}

INLINE void refine_vertex(Job job, int vertex, bool polygons) {
    value centre = old_point(job, vertex), result = centre;
    if (!LINEAR) {
        int2 record = vload2(vertex, job.tables + job.step.vertex_records);  // a corner there; its row if it is sharp
        real3 rules = record.s1 < 0 ? (real3)(1, 0, 0) : vload3(record.s1, job.weights + job.step.vertex_weights);
        if (rules.s0 != 0) result = smooth_vertex(job, centre, record.s0, polygons);
        if (rules.s0 != 1) {
            result = rules.s0 * result + rules.s2 * centre;
            if (rules.s1 != 0) {
                int2 sides = vload2(record.s1, job.crease_sides);
                result += rules.s1 * spline(old_point(job, spoke(job, sides.s0)), centre, old_point(job, spoke(job, sides.s1)));
            }
        }
    }
    store(job.target, vertex, result);
}

// -------------------------------------------------------------------------------------------------- Kernels

INLINE void do_tasks(Job job, int n, int first, int last) {
    Step step = job.step;
    bool polygons = n == 0;
    job.old = numbering(max(n, 1), step.vertices, step.edges), job.new = numbering(2 * max(n, 1), step.vertices, step.edges);
    for (int task = first; task < min(last, step.edge_tasks); ++task) refine_vertex(job, task, polygons);
    for (int task = max(first, step.edge_tasks); task < min(last, step.face_tasks); ++task)
        polygons ? refine_polygon_edge(job, task - step.edge_tasks) : refine_run(job, task - step.edge_tasks);
    for (int task = max(first, step.face_tasks); task < last; ++task)
        polygons ? refine_polygon(job, task - step.face_tasks) : refine_tile(job, task - step.face_tasks);
}

// Small grids have kernels of their own, in which the compiler knows n.
#define STEP(name, n)                                                                                                \
    KERNEL name(Step step, global const int *tables, global const int *crease_sides, global const real *weights,     \
                global const real *source, long source_start, global real *target, long target_start) {              \
        uint item = get_global_id(0), batch = BATCHED ? step.batch : 1;                                              \
        int first = step.first_task + item / SPREAD * batch;                                                         \
        if (first >= step.last_task) return;                                                                         \
        source += source_start + get_global_id(1) * step.source_rows * WIDTH;                                        \
        target += target_start + get_global_id(1) * step.target_rows * WIDTH;                                        \
        EACH_COLUMN(column, item) {                                                                                  \
            Job job = {step, {0}, {0}, tables, crease_sides, weights, source + column, target + column};             \
            do_tasks(job, n, first, BATCHED ? min(first + step.batch, step.last_task) : first + 1);                  \
        }                                                                                                            \
    }

#if SIDES == 4
STEP(step_polygons, 0)
#endif
STEP(step_1, 1)
STEP(step_2, 2)
STEP(step_4, 4)
STEP(step_n, max(step.n, 8))
