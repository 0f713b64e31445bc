// One step of subdivision in one launch.
//
// A launch is a list of tasks: the cage's vertices, runs along its edges, a pinwheel's face centres, and tiles of
// patches. Runs and tiles slide a window (masks.cl) along three lines of old points (lines.cl). Tiles are a fixed
// filter. Edges and vertices carry all that is irregular: they blend the smooth, crease and corner rules by weights
// from mesh/creases.py.
//
// Constants: those of the files above; GROUP, the work-group's size; RUN, the cells of a run or along a tile; LINES,
// the rows of a tile; BATCHED, whether a work-item does many tasks, as suits a CPU, or one, as suits a GPU; RING, the
// neighbours of a vertex that are read at once; COLUMNS, the old rows of a column's band, or 0 for tiles;
// CELLS and NAME, of the kernel.

// A GPU writes short rows at half speed or less, unless its work-group gathers them and writes them in order.
#define GATHERED (!BATCHED && SPREAD == 1 && WIDTH > 1)
#define SLOTS (GATHERED ? 4 * LINES + 2 * PINWHEEL : 1)  // the most points that one work-item makes

INLINE value old_point(Job job, int point) { return load(job.source, point); }
INLINE value on_line(Job job, Line line, int t) { return old_point(job, point_of(line, t)); }

// A loop of a power of two rounds: `count`, which is `known` if that is under 8. Those are written out, because
// Intel's compiler ignores requests to unroll. Dead branches cost no time to compile if they are on constants.
#define ROUND(i, start, round, known, ...) if (round < (known)) { int i = (start) + round; __VA_ARGS__ }
#define REPEAT(i, start, count, known, ...)                                              \
    if ((known) > 4) {                                                                   \
        for (int i = (start); i < (start) + (count); ++i) __VA_ARGS__                    \
    } else {                                                                             \
        ROUND(i, start, 0, known, __VA_ARGS__) ROUND(i, start, 1, known, __VA_ARGS__)    \
        ROUND(i, start, 2, known, __VA_ARGS__) ROUND(i, start, 3, known, __VA_ARGS__)    \
    }
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

// Slots 0 and 1 are neighbours in the target, and so are 2 and 3, and so on.
INLINE int place_of(int slot) { return 2 * ((slot >> 1) * GROUP + get_local_id(0)) + (slot & 1); }

INLINE void emit(Job job, int slot, int point, value x) {
    if (GATHERED) {
        job.destinations[place_of(slot)] = point;
        WRITE(job.gathered + place_of(slot) * WIDTH, x);
    } else {
        store(job.target, point, x);
    }
}

// ---------------------------------------------------------------------------------------------------- Patches

// The new points of cells `start` onward in row y. A pinwheel's top row has none above it.
INLINE void refine_row(Job job, Frame f, int y, int start, int slot, bool top) {
    Line a = row_of(job.old, f, y - 1), b = row_of(job.old, f, y), c = row_of(job.old, f, y + 1);
    int even = patch_start(job.new, f.patch) + INSIDE(job.new, 0, 2 * y);
    int odd = patch_start(job.new, f.patch) + INSIDE(job.new, 0, 2 * y + 1);
    Window w;
    w.a0 = on_line(job, a, start - 1), w.b0 = on_line(job, b, start - 1), w.c0 = on_line(job, c, start - 1);
    w.a1 = on_line(job, a, start), w.b1 = on_line(job, b, start), w.c1 = on_line(job, c, start);
    REPEAT(x, start, min(job.old.cells, RUN), LESSER(CELLS, RUN), {
        if (SIDES == 3 && x >= b.last) return;
        w.a2 = on_line(job, a, x + 1), w.b2 = on_line(job, b, x + 1), w.c2 = on_line(job, c, x + 1);
        if (y && x) emit(job, slot, even + 2 * x, on_vertex(w));
        if (y) emit(job, slot + 1, even + 2 * x + 1, on_edge(w));
        if (!top && x) emit(job, slot + 2, odd + 2 * x, across(w));
        if (!top && (SIDES == 4 || x + 1 < b.last)) emit(job, slot + 3, odd + 2 * x + 1, in_cell(w));
        SLIDE(w);
    })
}

// A band of one new column, for quads on a GPU, where neighbouring work-items then write neighbouring numbers.
INLINE void refine_column(Job job, int task) {
    int m = job.old.cells, lines = max(LESSER(CELLS, COLUMNS), 1), band = task >> log_2(2 * m), x = task & (2 * m - 1);
    int patch = band >> log_2(m / lines), start = (band & (m / lines - 1)) * lines, odd = x & 1;
    if (!x) return;
    Frame f = frame_of(job.cage, job.old, patch);
    Line a = column_of(job.old, f, (x - 1) >> 1), b = column_of(job.old, f, x >> 1);
    Line c = column_of(job.old, f, x / 2 + 1);
#define ACROSS(y) on_curve(on_line(job, a, y), on_line(job, b, y), on_line(job, c, y), odd)
    value below = ACROSS(start - 1), here = ACROSS(start);
    int point = patch_start(job.new, patch) + INSIDE(job.new, x, 2 * start), stride = 2 * m - 1;
#pragma unroll
    for (int y = start; y < start + lines; ++y, point += 2 * stride) {
        value above = ACROSS(y + 1);
        if (y) store(job.target, point, on_curve(below, here, above, false));
        store(job.target, point + stride, midpoint(here, above));
        below = here, here = above;
    }
    if (PINWHEEL && start + lines == m) {
        Line top = row_of(job.old, f, m + 1);
        value left = on_line(job, top, (x - 1) >> 1), right = on_line(job, top, x / 2 + 1);
        store(job.target, point, on_curve(below, here, on_curve(left, on_line(job, top, x >> 1), right, odd), false));
    }
}

INLINE void refine_tile(Job job, int task) {
    int m = job.old.cells, runs = max(m / RUN, 1), lines = min(m, LINES);
    bool folded = SIDES == 3 && !BATCHED;  // a triangle's short rows fill out its long ones
    uint bands = folded ? m / 2 / lines + 1 : m / lines, band = task >> log_2(runs);
    int patch = folded ? band / bands : band >> log_2(bands);
    int x = (task & (runs - 1)) * RUN, y = (band - patch * bands) * lines;
    if (folded && x >= m - y) {
        if (2 * y >= m) return;
        x -= m - y, y = m - y;
    }
    Frame f = frame_of(job.cage, job.old, patch);
    REPEAT(row, y, lines, LESSER(CELLS, LINES), { refine_row(job, f, row, x, 4 * (row - y), false); })
    if (PINWHEEL && y + lines == m) refine_row(job, f, m, x, 4 * LINES, true);
}

// ------------------------------------------------------------------------------------------------------ Edges

// The kind of an edge is a constant here, so that each kind gets its own loop.
enum { SHARP, SMOOTH, FADING };

INLINE void refine_edge(Job job, int edge, int4 record, int start, int kind, global const real *fading) {
    int n = job.old.n, first = along(job.new, 2 * edge, 0), last_column = job.step.fading_columns - 1;
    Line b = along_side(job.old, 2 * edge, record.s0, record.s1, n), a = b, c = b;
    if (kind != SHARP) c = beside(job.cage, job.old, record.s2), a = beside(job.cage, job.old, record.s3);
    Window w;  // a runs the other way
    w.a0 = on_line(job, a, n + 1 - start), w.b0 = on_line(job, b, start - 1), w.c0 = on_line(job, c, start - 1);
    w.a1 = on_line(job, a, n - start), w.b1 = on_line(job, b, start), w.c1 = on_line(job, c, start);
    REPEAT(t, start, min(n, RUN), LESSER(CELLS << PINWHEEL, RUN), {
        w.a2 = on_line(job, a, n - 1 - t), w.b2 = on_line(job, b, t + 1), w.c2 = on_line(job, c, t + 1);
        value crease = LINEAR ? w.b1 : spline(w.b0, w.b1, w.b2), middle = midpoint(w.b1, w.b2);
        if (kind == FADING) {
            if (t) emit(job, 0, first + 2 * t, blend(on_vertex(w), crease, fading[min(2 * t - 1, last_column)]));
            emit(job, 1, first + 2 * t + 1, blend(on_edge(w), middle, fading[min(2 * t, last_column)]));
        } else {
            if (t) emit(job, 0, first + 2 * t, kind == SHARP ? crease : on_vertex(w));
            emit(job, 1, first + 2 * t + 1, kind == SHARP ? middle : on_edge(w));
        }
        SLIDE(w);
    })
}

INLINE void refine_run(Job job, int task) {
    int runs = max(job.old.n / RUN, 1), edge = task >> log_2(runs), start = (task & (runs - 1)) * RUN;
    int4 record = edge_record(job.cage, edge);
    global const real *fading = fading_weights(job, edge);
    if (LINEAR || record.s2 < 0) refine_edge(job, edge, record, start, SHARP, 0);
    else if (fading) refine_edge(job, edge, record, start, FADING, fading);
    else refine_edge(job, edge, record, start, SMOOTH, 0);
}

// ------------------------------------------------------------------------------------ A pinwheel's first step

INLINE value centroid(Job job, int face) {
    int2 range = corners_of(job.cage, face);
    value first = old_point(job, corner_of(job.cage, range.s0)), sum = 0;
    for (int h = range.s0 + 1; h < range.s1; ++h) sum += old_point(job, corner_of(job.cage, h)) - first;
    return first + sum * (1 / (real)(range.s1 - range.s0));
}

INLINE value face_point(Job job, int h) {
    int face = face_of(job.cage, h);
    return BATCHED || job.step.centres_done ? load(job.target, job.new.first_centre + face) : centroid(job, face);
}

INLINE void refine_polygon_edge(Job job, int edge) {
    int4 record = edge_record(job.cage, edge);
    value crease = midpoint(old_point(job, record.s0), old_point(job, record.s1)), middle = crease;
    if (!LINEAR && record.s2 >= 0) {
        middle = blend(crease, midpoint(face_point(job, record.s2), face_point(job, record.s3)), pull(job, record));
        global const real *fading = fading_weights(job, edge);
        if (fading) middle = blend(middle, crease, *fading);
    }
    emit(job, 0, job.new.first_on_edge + edge, middle);
}

// --------------------------------------------------------------------------------------------------- Vertices

// The point next to a half-edge's origin. In the cage itself, its face has that nearer to hand than its edge.
INLINE int neighbour(Job job, int h, int side) {
    return job.old.n == 1 && !PINWHEEL ? corner_of(job.cage, next(job.cage, h)) : spoke(job.cage, job.old, side);
}

INLINE void refine_vertex(Job job, int vertex) {
    Cage cage = job.cage;
    value centre = old_point(job, vertex), result = centre, spokes = 0, diagonals = 0;
    if (!LINEAR) {
        int3 record = vertex_record(job, vertex);  // a ring lists half-edges, each with its side
        real3 rules = vertex_rules(job, record);
        if (rules.s0 != 0) {
            for (int i = record.s0; i < record.s2; i += RING) {
#pragma unroll
                for (int k = 0; k < RING; ++k) {
                    int2 entry = vload2(min(i + k, record.s2 - 1), cage.tables + cage.size.rings);
                    value near = old_point(job, neighbour(job, entry.s0, entry.s1)), far = centre;
                    if (SIDES == 4 && CELLS) far = old_point(job, diagonal(cage, job.old, entry.s0));
                    if (!CELLS) far = face_point(job, entry.s0);
                    if (i + k < record.s2) spokes += near - centre, diagonals += far - centre;
                }
            }
            result = smoothed(job, centre, record.s2 - record.s0, spokes, diagonals);
        }
        value crease = centre;
        if (rules.s1 != 0) {
            int2 sides = vload2(record.s1, job.crease_sides);
            value left = old_point(job, spoke(cage, job.old, sides.s0));
            crease = spline(left, centre, old_point(job, spoke(cage, job.old, sides.s1)));
        }
        result = by_rules(rules, result, crease, centre);
    }
    emit(job, 0, vertex, result);
}

INLINE value refined_centre(Job job, int face) {
    int m = job.old.cells;
    if (!CELLS) return centroid(job, face);
    value centre = old_point(job, job.old.first_centre + face), spokes = 0, diagonals = 0;
    if (LINEAR) return centre;
    int2 range = corners_of(job.cage, face);
    for (int h = range.s0; h < range.s1; ++h) {
        Frame f = frame_of(job.cage, job.old, h);
        spokes += on_line(job, row_of(job.old, f, m), m - 1) - centre;
        diagonals += on_line(job, row_of(job.old, f, m - 1), m - 1) - centre;
    }
    return smoothed(job, centre, range.s1 - range.s0, spokes, diagonals);
}

// ---------------------------------------------------------------------------------------------------- Kernels

// This work-item's tasks among those from `begin` to `end`. Each batch has an equal share of every kind of task.
INLINE int2 share(Job job, int begin, int end) {
    int first = max(begin, job.step.first_task), last = min(end, job.step.last_task);
    if (BATCHED) {
        ulong count = max(last - first, 0), item = get_global_id(0), items = get_global_size(0);
        return (int2)(count * item / items, count * (item + 1) / items) + (first - begin);
    }
    int task = job.step.first_task + (uint)get_global_id(0) / SPREAD;
    return (int2)(task, task + (task >= first && task < last)) - begin;
}

#define EACH_TASK(task, begin, end)                                                                                  \
    for (int task = share(job, begin, end).s0, last_ = share(job, begin, end).s1; task < last_;                    \
         task = BATCHED ? task + 1 : last_)

INLINE int first_centre(Job job) { return job.step.size.vertices + job.step.size.edges * max(job.old.n / RUN, 1); }

INLINE void do_tasks(Job job) {
    int runs = job.step.size.vertices, centres = first_centre(job), tiles = centres + PINWHEEL * job.step.size.faces;
    EACH_TASK(vertex, 0, runs) refine_vertex(job, vertex);
    EACH_TASK(run, runs, centres) CELLS ? refine_run(job, run) : refine_polygon_edge(job, run);
    if (PINWHEEL) EACH_TASK(face, centres, tiles) emit(job, 0, job.new.first_centre + face, refined_centre(job, face));
    if (CELLS) EACH_TASK(tile, tiles, INT_MAX) COLUMNS ? refine_column(job, tile) : refine_tile(job, tile);
}

// Write what the work-group has gathered in some slots.
INLINE void scatter(Job job, int first_slot, int last_slot) {
#pragma unroll
    for (uint round = first_slot * WIDTH; round < last_slot * WIDTH; ++round) {
        uint i = round * GROUP + get_local_id(0);
        int point = job.destinations[i / WIDTH];
        if (point >= 0) job.target[(ptrdiff_t)point * WIDTH + i % WIDTH] = job.gathered[i];
    }
}

INLINE void do_step(Job job) {
    int cells = CELLS < 8 ? CELLS : max(job.step.cells, 8);
    job.old = level_of(job.cage, cells), job.new = level_of(job.cage, max(2 * cells, 1));
    job.source += get_global_id(1) * job.step.source_rows * WIDTH;
    job.target += get_global_id(1) * job.step.target_rows * WIDTH;
    for (int slot = 0; GATHERED && slot < SLOTS; ++slot) job.destinations[place_of(slot)] = -1;
    EACH_COLUMN(column, (uint)get_global_id(0)) {
        Job part = job;
        part.source += column, part.target += column;
        do_tasks(part);
    }
#if GATHERED
    barrier(CLK_LOCAL_MEM_FENCE);
    scatter(job, 0, 2);
    if (job.step.first_task + (get_group_id(0) + 1) * GROUP > first_centre(job)) scatter(job, 2, SLOTS);
#endif
}

// Small patches have programs of their own, in which the compiler knows their size. CELLS is 8 for all the others.
KERNEL NAME(Step step, global const int *restrict tables, global const int *restrict crease_sides,
            global const real *restrict weights, global const real *restrict source, long source_start,
            global real *restrict target, long target_start) {
    local real gathered[GROUP * SLOTS * LANES];
    local int destinations[GROUP * SLOTS];
    Job job = {step, {step.size, tables}, {0}, {0}, crease_sides, weights, source + source_start,
               target + target_start, gathered, destinations};
    do_step(job);
}
