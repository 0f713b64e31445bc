// One step of subdivision in one launch.
//
// A launch is a list of tasks: the cage's vertices, runs along its edges, a pinwheel's face centres, and tiles of
// patches. Runs and tiles slide a window (masks.cl) along three lines of old points (lines.cl). Tiles are a fixed
// filter. Edges and vertices carry all that is irregular: they blend the smooth, crease and corner rules by weights
// from mesh/rules/creases.py.
//
// Constants: those of the files above; GROUP, the work-group's size; RUN, the cells of a run or along a tile; LINES,
// the rows of a tile; BATCHED, whether a work-item does many tasks, as suits a CPU, or one, as suits a GPU; RING, the
// neighbours of a vertex that are read at once; COLUMNS, the old rows of a column's band, or 0 for tiles;
// CELLS and NAME, of the kernel.

#include "refine/context.cl"

// A GPU writes short rows at half speed or less, unless its work-group gathers them and writes them in order.
#define GATHERED (!BATCHED && SPREAD == 1 && WIDTH > 1)
#define SLOTS (GATHERED ? 4 * LINES + 2 * PINWHEEL : 1)  // the most points that one work-item makes

INLINE value old_point(StepContext context, int point) { return load(context.source, point); }
INLINE value on_line(StepContext context, Line line, int t) { return old_point(context, point_of(line, t)); }

// A loop of a power of two rounds: `count`, which is `known` if that is under 8. Those are written out, because
// Intel's compiler ignores requests to unroll. Dead branches cost no time to compile if they are on constants.
// The `body` is one argument of the macro, so it must have no comma outside parentheses.
#define ROUND(i, start, round, known, body) if (round < (known)) { int i = (start) + round; body }
#define REPEAT(i, start, count, known, body)                               \
    if ((known) > 4) {                                                     \
        for (int i = (start); i < (start) + (count); ++i) body             \
    } else {                                                               \
        ROUND(i, start, 0, known, body) ROUND(i, start, 1, known, body)    \
        ROUND(i, start, 2, known, body) ROUND(i, start, 3, known, body)    \
    }

// Slots 0 and 1 are neighbours in the target, and so are 2 and 3, and so on.
INLINE int place_of(int slot) { return 2 * ((slot >> 1) * GROUP + get_local_id(0)) + (slot & 1); }

INLINE void emit(StepContext context, int slot, int point, value x) {
    if (GATHERED) {
        context.destinations[place_of(slot)] = point;
        WRITE(context.gathered + place_of(slot) * WIDTH, x);
    } else {
        store(context.target, point, x);
    }
}

// ---------------------------------------------------------------------------------------------------- Patches

// The new points of cells `start` onward in row y. A pinwheel's top row has none above it.
INLINE void refine_row(StepContext context, Frame f, int y, int start, int slot, bool top) {
    Line a = row_of(context.old, f, y - 1), b = row_of(context.old, f, y), c = row_of(context.old, f, y + 1);
    int even = patch_start(context.new, f.patch) + INSIDE(context.new, 0, 2 * y);
    int odd = patch_start(context.new, f.patch) + INSIDE(context.new, 0, 2 * y + 1);
    Window w;
    w.a0 = on_line(context, a, start - 1), w.b0 = on_line(context, b, start - 1), w.c0 = on_line(context, c, start - 1);
    w.a1 = on_line(context, a, start), w.b1 = on_line(context, b, start), w.c1 = on_line(context, c, start);
    REPEAT(x, start, min(context.old.cells, RUN), LESSER(CELLS, RUN), {
        if (SIDES == 3 && x >= b.last) return;
        w.a2 = on_line(context, a, x + 1);
        w.b2 = on_line(context, b, x + 1);
        w.c2 = on_line(context, c, x + 1);
        if (y && x) emit(context, slot, even + 2 * x, on_vertex(w));
        if (y) emit(context, slot + 1, even + 2 * x + 1, on_edge(w));
        if (!top && x) emit(context, slot + 2, odd + 2 * x, across(w));
        if (!top && (SIDES == 4 || x + 1 < b.last)) emit(context, slot + 3, odd + 2 * x + 1, in_cell(w));
        SLIDE(w);
    })
}

// A band of one new column, for quads on a GPU, where neighbouring work-items then write neighbouring numbers.
INLINE void refine_column(StepContext context, int task) {
    int m = context.old.cells, lines = max(LESSER(CELLS, COLUMNS), 1), band = task >> log_2(2 * m), x = task & (2 * m - 1);
    int patch = band >> log_2(m / lines), start = (band & (m / lines - 1)) * lines, odd = x & 1;
    if (!x) return;
    Frame f = frame_of(context.cage, context.old, patch);
    Line a = column_of(context.old, f, (x - 1) >> 1), b = column_of(context.old, f, x >> 1);
    Line c = column_of(context.old, f, x / 2 + 1);
#define ACROSS(y) on_curve(on_line(context, a, y), on_line(context, b, y), on_line(context, c, y), odd)
    value below = ACROSS(start - 1), here = ACROSS(start);
    int point = patch_start(context.new, patch) + INSIDE(context.new, x, 2 * start), stride = 2 * m - 1;
#pragma unroll
    for (int y = start; y < start + lines; ++y, point += 2 * stride) {
        value above = ACROSS(y + 1);
        if (y) store(context.target, point, on_curve(below, here, above, false));
        store(context.target, point + stride, midpoint(here, above));
        below = here, here = above;
    }
    if (PINWHEEL && start + lines == m) {
        Line top = row_of(context.old, f, m + 1);
        value left = on_line(context, top, (x - 1) >> 1), right = on_line(context, top, x / 2 + 1);
        store(context.target, point, on_curve(below, here, on_curve(left, on_line(context, top, x >> 1), right, odd), false));
    }
}

INLINE void refine_tile(StepContext context, int task) {
    int m = context.old.cells, runs = max(m / RUN, 1), lines = min(m, LINES);
    bool folded = SIDES == 3 && !BATCHED;  // a triangle's short rows fill out its long ones
    uint bands = folded ? m / 2 / lines + 1 : m / lines, band = task >> log_2(runs);
    int patch = folded ? band / bands : band >> log_2(bands);
    int x = (task & (runs - 1)) * RUN, y = (band - patch * bands) * lines;
    if (folded && x >= m - y) {
        if (2 * y >= m) return;
        x -= m - y, y = m - y;
    }
    Frame f = frame_of(context.cage, context.old, patch);
    REPEAT(row, y, lines, LESSER(CELLS, LINES), { refine_row(context, f, row, x, 4 * (row - y), false); })
    if (PINWHEEL && y + lines == m) refine_row(context, f, m, x, 4 * LINES, true);
}

// ------------------------------------------------------------------------------------------------------ Edges

// The kind of an edge is a constant here, so that each kind gets its own loop.
enum { SHARP, SMOOTH, SEMI_SHARP };

INLINE void refine_edge(StepContext context, int edge, int4 record, int start, int kind, global const real *semi_sharp) {
    int n = context.old.n, first = along(context.new, 2 * edge, 0), last_column = context.step.weights.semi_sharp_columns - 1;
    Line b = along_side(context.old, 2 * edge, record.s0, record.s1, n), a = b, c = b;
    if (kind != SHARP) c = beside(context.cage, context.old, record.s2), a = beside(context.cage, context.old, record.s3);
    Window w;  // a runs the other way
    w.a0 = on_line(context, a, n + 1 - start), w.b0 = on_line(context, b, start - 1), w.c0 = on_line(context, c, start - 1);
    w.a1 = on_line(context, a, n - start), w.b1 = on_line(context, b, start), w.c1 = on_line(context, c, start);
    REPEAT(t, start, min(n, RUN), LESSER(CELLS << PINWHEEL, RUN), {
        w.a2 = on_line(context, a, n - 1 - t);
        w.b2 = on_line(context, b, t + 1);
        w.c2 = on_line(context, c, t + 1);
        value crease = LINEAR ? w.b1 : spline(w.b0, w.b1, w.b2);
        value middle = midpoint(w.b1, w.b2);
        if (kind == SEMI_SHARP) {
            if (t) emit(context, 0, first + 2 * t, blend(on_vertex(w), crease, semi_sharp[min(2 * t - 1, last_column)]));
            emit(context, 1, first + 2 * t + 1, blend(on_edge(w), middle, semi_sharp[min(2 * t, last_column)]));
        } else {
            if (t) emit(context, 0, first + 2 * t, kind == SHARP ? crease : on_vertex(w));
            emit(context, 1, first + 2 * t + 1, kind == SHARP ? middle : on_edge(w));
        }
        SLIDE(w);
    })
}

INLINE void refine_run(StepContext context, int task) {
    int runs = max(context.old.n / RUN, 1), edge = task >> log_2(runs), start = (task & (runs - 1)) * RUN;
    int4 record = edge_record(context.cage, edge);
    global const real *semi_sharp = semi_sharp_weights(context, edge);
    if (LINEAR || record.s2 < 0) refine_edge(context, edge, record, start, SHARP, 0);
    else if (semi_sharp) refine_edge(context, edge, record, start, SEMI_SHARP, semi_sharp);
    else refine_edge(context, edge, record, start, SMOOTH, 0);
}

// ------------------------------------------------------------------------------------ A pinwheel's first step

INLINE value centroid(StepContext context, int face) {
    int2 range = corners_of(context.cage, face);
    value first = old_point(context, corner_of(context.cage, range.s0)), sum = 0;
    for (int h = range.s0 + 1; h < range.s1; ++h) sum += old_point(context, corner_of(context.cage, h)) - first;
    return first + sum * (1 / (real)(range.s1 - range.s0));
}

INLINE value face_point(StepContext context, int h) {
    int face = face_of(context.cage, h);
    return BATCHED || context.step.centres_done ? load(context.target, context.new.first_centre + face) : centroid(context, face);
}

INLINE void refine_polygon_edge(StepContext context, int edge) {
    int4 record = edge_record(context.cage, edge);
    value crease = midpoint(old_point(context, record.s0), old_point(context, record.s1)), middle = crease;
    if (!LINEAR && record.s2 >= 0) {
        middle = blend(crease, midpoint(face_point(context, record.s2), face_point(context, record.s3)), pull(context, record));
        global const real *semi_sharp = semi_sharp_weights(context, edge);
        if (semi_sharp) middle = blend(middle, crease, *semi_sharp);
    }
    emit(context, 0, context.new.first_on_edge + edge, middle);
}

// --------------------------------------------------------------------------------------------------- Vertices

// The point next to a half-edge's origin. In the cage itself, its face has that nearer to hand than its edge.
INLINE int neighbour(StepContext context, int h, int side) {
    return context.old.n == 1 && !PINWHEEL ? corner_of(context.cage, next(context.cage, h)) : spoke(context.cage, context.old, side);
}

INLINE void refine_vertex(StepContext context, int vertex) {
    Cage cage = context.cage;
    value centre = old_point(context, vertex), result = centre, spokes = 0, diagonals = 0;
    if (!LINEAR) {
        int3 record = vertex_record(context, vertex);  // a ring lists half-edges, each with its side
        real3 rules = vertex_rules(context, record);
        if (rules.s0 != 0) {
            for (int i = record.s0; i < record.s2; i += RING) {
#pragma unroll
                for (int k = 0; k < RING; ++k) {
                    int2 entry = vload2(min(i + k, record.s2 - 1), cage.tables + cage.size.rings);
                    value near = old_point(context, neighbour(context, entry.s0, entry.s1)), far = centre;
                    if (SIDES == 4 && CELLS) far = old_point(context, diagonal(cage, context.old, entry.s0));
                    if (!CELLS) far = face_point(context, entry.s0);
                    if (i + k < record.s2) spokes += near - centre, diagonals += far - centre;
                }
            }
            result = smoothed(context, centre, record.s2 - record.s0, spokes, diagonals);
        }
        value crease = centre;
        if (rules.s1 != 0) {
            int2 sides = vload2(record.s1, context.crease_sides);
            value left = old_point(context, spoke(cage, context.old, sides.s0));
            crease = spline(left, centre, old_point(context, spoke(cage, context.old, sides.s1)));
        }
        result = by_rules(rules, result, crease, centre);
    }
    emit(context, 0, vertex, result);
}

INLINE value refined_centre(StepContext context, int face) {
    int m = context.old.cells;
    if (!CELLS) return centroid(context, face);
    value centre = old_point(context, context.old.first_centre + face), spokes = 0, diagonals = 0;
    if (LINEAR) return centre;
    int2 range = corners_of(context.cage, face);
    for (int h = range.s0; h < range.s1; ++h) {
        Frame f = frame_of(context.cage, context.old, h);
        spokes += on_line(context, row_of(context.old, f, m), m - 1) - centre;
        diagonals += on_line(context, row_of(context.old, f, m - 1), m - 1) - centre;
    }
    return smoothed(context, centre, range.s1 - range.s0, spokes, diagonals);
}

// ---------------------------------------------------------------------------------------------------- Kernels

// This work-item's tasks among those from `begin` to `end`. Each batch has an equal share of every kind of task.
INLINE int2 share(StepContext context, int begin, int end) {
    int first = max(begin, context.step.first_task), last = min(end, context.step.last_task);
    if (BATCHED) {
        ulong count = max(last - first, 0), item = get_global_id(0), items = get_global_size(0);
        return (int2)(count * item / items, count * (item + 1) / items) + (first - begin);
    }
    int task = context.step.first_task + (uint)get_global_id(0) / SPREAD;
    return (int2)(task, task + (task >= first && task < last)) - begin;
}

#define EACH_TASK(task, begin, end)                                                                                  \
    for (int task = share(context, begin, end).s0, last_ = share(context, begin, end).s1; task < last_;                    \
         task = BATCHED ? task + 1 : last_)

INLINE int first_centre(StepContext context) { return context.step.cage.vertices + context.step.cage.edges * max(context.old.n / RUN, 1); }

INLINE void do_tasks(StepContext context) {
    int runs = context.step.cage.vertices, centres = first_centre(context), tiles = centres + PINWHEEL * context.step.cage.faces;
    EACH_TASK(vertex, 0, runs) refine_vertex(context, vertex);
    EACH_TASK(run, runs, centres) CELLS ? refine_run(context, run) : refine_polygon_edge(context, run);
    if (PINWHEEL) EACH_TASK(face, centres, tiles) emit(context, 0, context.new.first_centre + face, refined_centre(context, face));
    if (CELLS) EACH_TASK(tile, tiles, INT_MAX) COLUMNS ? refine_column(context, tile) : refine_tile(context, tile);
}

// Write what the work-group has gathered in some slots.
INLINE void scatter(StepContext context, int first_slot, int last_slot) {
#pragma unroll
    for (uint round = first_slot * WIDTH; round < last_slot * WIDTH; ++round) {
        uint i = round * GROUP + get_local_id(0);
        int point = context.destinations[i / WIDTH];
        if (point >= 0) context.target[(ptrdiff_t)point * WIDTH + i % WIDTH] = context.gathered[i];
    }
}

INLINE void do_step(StepContext context) {
    int cells = CELLS < 8 ? CELLS : max(context.step.cells, 8);
    context.old = level_of(context.cage, cells), context.new = level_of(context.cage, max(2 * cells, 1));
    context.source += get_global_id(1) * context.step.source_rows * WIDTH;
    context.target += get_global_id(1) * context.step.target_rows * WIDTH;
    for (int slot = 0; GATHERED && slot < SLOTS; ++slot) context.destinations[place_of(slot)] = -1;
    EACH_COLUMN(column, (uint)get_global_id(0)) {
        StepContext part = context;
        part.source += column, part.target += column;
        do_tasks(part);
    }
#if GATHERED
    barrier(CLK_LOCAL_MEM_FENCE);
    scatter(context, 0, 2);
    if (context.step.first_task + (get_group_id(0) + 1) * GROUP > first_centre(context)) scatter(context, 2, SLOTS);
#endif
}

// Small patches have programs of their own, in which the compiler knows their size. CELLS is 8 for all the others.
KERNEL NAME(StepSizes step, global const int *restrict tables, global const int *restrict crease_sides,
            global const real *restrict weights, global const real *restrict source, long source_start,
            global real *restrict target, long target_start) {
    local real gathered[GROUP * SLOTS * LANES];
    local int destinations[GROUP * SLOTS];
    StepContext context = {step, {step.cage, tables}, {0}, {0}, crease_sides, weights, source + source_start,
               target + target_start, gathered, destinations};
    do_step(context);
}
