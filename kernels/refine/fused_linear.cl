// Many linear steps in one launch (refine/fused.py). Each point is interpolated straight from the ends of its edge or
// the corners of its grid. A work-item does one task in one frame, and the tasks are in this order:
//
//     [ the cage's vertices | a pinwheel's face centres | runs along edges | bands of runs across grids ]
//
// Constants, besides SIDES, PINWHEEL, LINEAR and those of values.cl. compute/tuning.py gives their reasons:
//     LINEAR_IN_COLUMNS  whether a run goes up a column of a grid, and not along a row
//     LINEAR_RUN         the points in a run
//     LINEAR_BAND        the runs side by side in a task

#include "refine/fused.cl"

// Where runs go up columns, neighbouring work-items write neighbouring points. So along an edge each has just one.
#define EDGE_RUN (LINEAR_IN_COLUMNS ? 1 : LINEAR_RUN)
#define NO_POINT 0  // for the ends of a line, which no run writes

// Write up to `count` points of a line from `start` on, short of its tail. Its point t is `from + t * step`.
INLINE void fill_run(StepContext context, PointLine line, int start, int count, value from, value step) {
    int bend = SIDES == 3 ? line.bend : 0;
    int stride = line.stride + bend * (start - 1);
    global real *place = context.target + (ptrdiff_t)point_of(line, start) * WIDTH;
    real t = start;
    for (int remaining = min(count, line.last - start); remaining > 0; --remaining) {
        WRITE(place, from + t * step);
        t += 1;
        place += stride * WIDTH;
        stride += bend;
    }
}

// A pinwheel's edge is filled in two parts, one along each side as far as the middle. The forward one has the middle.
INLINE void fill_edge(StepContext context, uint task, uint runs_in_part) {
    int n = context.new.cells;
    int part = task / runs_in_part;
    int side = PINWHEEL ? part : forward_side(part);
    value from = load(context.source, origin_of(context.cage, side));
    value to = load(context.source, spoke(context.cage, context.old, side));
    bool has_middle = PINWHEEL && !runs_backward(side);
    PointLine line = along_side(context.new, side, NO_POINT, NO_POINT, has_middle ? n + 1 : n);
    int start = 1 + task % runs_in_part * EDGE_RUN;
    fill_run(context, line, start, EDGE_RUN, from, (to - from) * (1 / (real)n));
}

// A grid as a function of s, which goes from 0 to 1 along its runs, and r, which does so across them:
//
//     origin + s * forth + r * aside + s * r * twist
typedef struct {
    value origin, forth, aside, twist;
} BilinearGrid;

INLINE BilinearGrid bilinear_grid(StepContext context, int grid) {
    GridOutline outline = outline_of(context.cage, context.old, grid);
    PointLine bottom = row_of(context.old, outline, 0);
    PointLine top = row_of(context.old, outline, 1);
    value bottom_left = load(context.source, bottom.head);
    value bottom_right = load(context.source, bottom.tail);
    value top_left = load(context.source, top.head);
    value along_x = bottom_right - bottom_left;
    value along_y = top_left - bottom_left;
    return (BilinearGrid){
        .origin = bottom_left,
        .forth = LINEAR_IN_COLUMNS ? along_y : along_x,
        .aside = LINEAR_IN_COLUMNS ? along_x : along_y,
        .twist = SIDES == 4 ? (load(context.source, top.tail) - bottom_right) - along_y : 0,
    };
}

// Column i or row i of a new grid. A pinwheel's columns are one longer, since its grids own their top rows.
INLINE PointLine line_of_runs(StepContext context, int grid, int i) {
    int n = context.new.cells;
    int last = SIDES == 3 ? n - i : n;
    if (PINWHEEL && LINEAR_IN_COLUMNS) last += 1;
    if (LINEAR_IN_COLUMNS) return through_grid(context.new, grid, (int2)(i, 1), ALONG_Y, NO_POINT, NO_POINT, last);
    return through_grid(context.new, grid, (int2)(1, i), ALONG_X, NO_POINT, NO_POINT, last);
}

// Tasks are numbered by grid, then along the lines, and then by band.
INLINE void fill_grid(StepContext context, uint task) {
    uint n = context.new.cells;
    uint bands = max(n / LINEAR_BAND, 1u);
    uint runs_in_line = max(n / LINEAR_RUN, 1u);
    uint run = divided_by_power(task, bands);
    int grid = divided_by_power(run, runs_in_line);
    int first_line = 1 + modulo_power(task, bands) * LINEAR_BAND;
    int start = 1 + modulo_power(run, runs_in_line) * LINEAR_RUN;
    uint end_of_lines = PINWHEEL && !LINEAR_IN_COLUMNS ? n + 1 : n;

    BilinearGrid shape = bilinear_grid(context, grid);
    real cell_size = 1 / (real)n;
    for (int i = first_line; i < first_line + LINEAR_BAND && i < end_of_lines; ++i) {
        real r = i * cell_size;
        value from = shape.origin + r * shape.aside;
        value step = (shape.forth + r * shape.twist) * cell_size;
        fill_run(context, line_of_runs(context, grid, i), start, LINEAR_RUN, from, step);
    }
}

// A vertex keeps its value and its number. A face centre keeps its value, but more edge points come before it.
INLINE void keep_point(StepContext context, uint task) {
    int face = task - context.cage.size.vertices;
    int old_point = face < 0 ? task : context.old.first_centre + face;
    int new_point = face < 0 ? task : context.new.first_centre + face;
    store(context.target, new_point, load(context.source, old_point));
}

KERNEL interpolate(FusedSizes fused, global const int *restrict tables, uint tasks, global const real *restrict source,
                   long source_start, global real *restrict target, long target_start) {
    StepContext whole_rows = fused_context(fused, tables, 0, 0, source + source_start, target + target_start);
    uint runs_in_part = max(whole_rows.new.cells / EDGE_RUN, 1);
    uint kept_end = fused.cage.vertices + (PINWHEEL ? fused.cage.faces : 0);
    uint edges_end = kept_end + GRIDS_ALONG_EDGE * fused.cage.edges * runs_in_part;
    uint task = row_worker();
    if (task >= tasks) return;
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext context = whole_rows;
        MOVE_TO_COLUMN(context, column);
        if (task < kept_end) keep_point(context, task);
        else if (task < edges_end) fill_edge(context, task - kept_end, runs_in_part);
        else fill_grid(context, task - edges_end);
    }
}
