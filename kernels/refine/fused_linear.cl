// Many linear steps in one launch: each point is interpolated straight from the corners of its edge or patch.
//
// Tasks are the vertices, runs along edges, and runs across patches. A CPU runs along rows, a band of them at a time.
// On a GPU each work-item goes up a column, so that neighbours write neighbouring numbers.
//
// Constants: those of the files above; COLUMNS; RUN, the points of a run; BAND, the runs of a task.

#include "refine/fused.cl"

// Points `start` onward of a line, which has the value `from + t * step` at point t.
INLINE void fill(StepContext context, Line line, int start, int count, value from, value step) {
    int bend = (SIDES == 3) * line.bend, stride = line.stride + bend * (start - 1);
    global real *place = context.target + (ptrdiff_t)point_of(line, start) * WIDTH;
    real t = start;
    for (int left = min(count, line.last - start); left > 0; --left, ++t, place += stride * WIDTH, stride += bend)
        WRITE(place, from + t * step);
}

// A pinwheel's edge has two parts, one from each end to its middle. The first has the middle too.
INLINE void fill_edge(StepContext context, uint task, uint runs) {
    int side = task / runs << !PINWHEEL, n = context.new.cells, count = COLUMNS ? 1 : RUN;
    value from = load(context.source, origin(context.cage, side)), to = load(context.source, spoke(context.cage, context.old, side));
    Line line = along_side(context.new, side, 0, 0, n + (PINWHEEL && !(side & 1)));
    fill(context, line, 1 + task % runs * count, count, from, (to - from) * (1 / (real)n));
}

INLINE void fill_patch(StepContext context, uint task) {
    uint n = context.new.cells, bands = max(n / BAND, 1u), runs = max(n / RUN, 1u), run = task >> log_2(bands);
    int patch = run >> log_2(runs), first = (task & (bands - 1)) * BAND, start = 1 + (run & (runs - 1)) * RUN;
    Frame f = frame_of(context.cage, context.old, patch);
    Line bottom = row_of(context.old, f, 0), top = row_of(context.old, f, 1);
    value origin = load(context.source, bottom.head), x = load(context.source, bottom.tail), y = load(context.source, top.head);
    value twist = SIDES == 4 ? (load(context.source, top.tail) - x) - (y - origin) : 0;
    value forth = (COLUMNS ? y : x) - origin, aside = (COLUMNS ? x : y) - origin;
    real unit = 1 / (real)n;
    for (int i = first + 1; i <= first + BAND && i < n + (PINWHEEL && !COLUMNS); ++i) {
        int last = SIDES == 3 ? n - i : n + (PINWHEEL && COLUMNS);
        Line line = through(context.new, patch, COLUMNS ? i : 1, COLUMNS ? 1 : i, !COLUMNS, COLUMNS, 0, 0, last);
        fill(context, line, start, RUN, origin + i * unit * aside, (forth + i * unit * twist) * unit);
    }
}

KERNEL interpolate(FusedSizes fused, global const int *restrict tables, uint tasks, global const real *restrict source,
                   long source_start, global real *restrict target, long target_start) {
    StepContext whole = fused_context(fused, tables, 0, 0, source + source_start, target + target_start);
    uint task = (uint)get_global_id(0) / SPREAD, runs = max(whole.new.cells / (COLUMNS ? 1 : RUN), 1);
    uint centres = fused.cage.vertices, edges = centres + PINWHEEL * fused.cage.faces;
    uint patches = edges + (fused.cage.edges << PINWHEEL) * runs;
    if (task >= tasks) return;
    EACH_COLUMN(column, (uint)get_global_id(0)) {
        StepContext context = whole;
        context.source += column, context.target += column;
        int2 kept = (int)task + (task >= centres) * ((int2)(context.old.first_centre, context.new.first_centre) - (int)centres);
        if (task < edges) store(context.target, kept.s1, load(context.source, kept.s0));
        else if (task < patches) fill_edge(context, task - edges, runs);
        else fill_patch(context, task - patches);
    }
}
