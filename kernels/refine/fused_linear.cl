// Many linear steps in one launch (refine/fused.py). Each point is interpolated straight from the ends of its edge or
// the corners of its grid. A work-item does one task in one frame.
//
// Constants: those of fused_linear_tasks.cl.

#include "refine/fused_linear_tasks.cl"

// Along a row, a CPU writes rows of three numbers as whole vectors: four points are one of 8 and one of 4.
#define HAS_PACKS (!LINEAR_IN_COLUMNS && WIDTH == 3 && LANES == 3)
#define POINTS_IN_PACK 4

// The points of `fill_run` from t on.
INLINE void write_pack(global real *place, real t, value from, value step) {
#if HAS_PACKS
    vstore8(from.s01201201 + (t + (JOINED(REAL, 8))(0, 0, 0, 1, 1, 1, 2, 2)) * step.s01201201, 0, place);
    vstore4(from.s2012 + (t + (JOINED(REAL, 4))(2, 3, 3, 3)) * step.s2012, 0, place + 8);
#endif
}

// Write up to `count` points of a line from `start` on, short of its tail. Its point t is `from + t * step`.
INLINE void fill_run(StepContext context, PointLine line, int start, int count, value from, value step) {
    int bend = SIDES == 3 ? line.bend : 0;
    int stride = line.stride + bend * (start - 1);
    global real *place = context.target + (ptrdiff_t)point_of(line, start) * WIDTH;
    int length = min(count, line.last - start);
    if (HAS_PACKS && stride == 1 && bend == 0 && length >= POINTS_IN_PACK) {
        int last_pack = length - POINTS_IN_PACK;  // which may overlap the one before it
        for (int i = 0; i < last_pack; i += POINTS_IN_PACK) write_pack(place + i * WIDTH, start + i, from, step);
        write_pack(place + last_pack * WIDTH, start + last_pack, from, step);
        return;
    }
    real t = start;
    for (int remaining = length; remaining > 0; --remaining) {
        WRITE(place, from + t * step);
        t += 1;
        place += stride * WIDTH;
        stride += bend;
    }
}

INLINE void fill_edge(StepContext context, uint task) {
    int side = side_of_run(context.new, task);
    value from = load(context.source, origin_of(context.cage, side));
    value to = load(context.source, spoke(context.cage, context.old, side));
    value step = (to - from) * (1 / (real)context.new.cells);
    fill_run(context, part_of_edge(context.new, side), start_of_run(context.new, task), EDGE_RUN, from, step);
}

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

INLINE void fill_grid(StepContext context, uint task) {
    Band band = band_of(context.new, task);
    BilinearGrid shape = bilinear_grid(context, band.grid);
    real cell_size = 1 / (real)context.new.cells;
    for (int i = band.first_line; has_line(context.new, band, i); ++i) {
        real r = i * cell_size;
        value from = shape.origin + r * shape.aside;
        value step = (shape.forth + r * shape.twist) * cell_size;
        fill_run(context, line_of_runs(context.new, band.grid, i), band.start, LINEAR_RUN, from, step);
    }
}

INLINE void keep_point(StepContext context, uint task) {
    value kept = load(context.source, kept_point(context.cage, context.old, task));
    store(context.target, kept_point(context.cage, context.new, task), kept);
}

KERNEL interpolate(FusedSizes fused, global const int *restrict tables, uint tasks, global const real *restrict source,
                   long source_start, global real *restrict target, long target_start) {
    StepContext whole_rows = fused_context(fused, tables, 0, 0, source + source_start, target + target_start);
    uint kept_end = end_of_kept_points(fused.cage);
    uint edges_end = end_of_edge_runs(fused.cage, whole_rows.new);
    uint task = row_worker();
    if (task >= tasks) return;
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext context = whole_rows;
        MOVE_TO_COLUMN(context, column);
        if (task < kept_end) keep_point(context, task);
        else if (task < edges_end) fill_edge(context, task - kept_end);
        else fill_grid(context, task - edges_end);
    }
}
