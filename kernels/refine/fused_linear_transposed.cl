// The transpose of fused_linear.cl, in two launches (refine/transposed.py). The source is on the new level.
//
// 1. In `share_out`, a task sums its points into one *share* for each old point that they are interpolated from.
// 2. In `add_shares`, a task adds up the shares of one old point, which `lists` names after where each list starts.
//
// Each frame of `spare` has `share_count` rows:
//
//     [ 1 share for each kept point | 2 for each run along an edge | SIDES for each band, by its grid's corners ]
//
// Constants: those of fused_linear_tasks.cl.

#include "refine/fused_linear_tasks.cl"

// Sums over a run, whose points are a fraction s of the way along their line.
typedef struct {
    value plain, times_s;
} RunSums;

// Up to `count` points of a line from `start` on, short of its tail.
INLINE RunSums sum_run(StepContext context, PointLine line, int start, int count) {
    value plain = 0;
    value times_t = 0;
    for (int t = start; t < min(start + count, line.last); ++t) {
        value point = load(context.source, inner_point_of(line, t));
        plain += point;
        times_t += (real)t * point;
    }
    return (RunSums){plain, times_t * (1 / (real)context.new.cells)};
}

INLINE void share_out_edge(StepContext context, uint task, index first_share) {
    PointLine line = part_of_edge(context.new, side_of_run(context.new, task));
    RunSums sums = sum_run(context, line, start_of_run(context.new, task), EDGE_RUN);
    store(context.target, first_share, sums.plain - sums.times_s);
    store(context.target, first_share + 1, sums.times_s);
}

INLINE void share_out_grid(StepContext context, uint task, index first_share) {
    Band band = band_of(context.new, task);
    BilinearGrid sums = {0};  // each is over all points, with the factor that it has in them
    real cell_size = 1 / (real)context.new.cells;
    for (int i = band.first_line; has_line(context.new, band, i); ++i) {
        real r = i * cell_size;
        RunSums run = sum_run(context, line_of_runs(context.new, band.grid, i), band.start, LINEAR_RUN);
        sums.origin += run.plain;
        sums.forth += run.times_s;
        sums.aside += r * run.plain;
        if (SIDES == 4) sums.twist += r * run.times_s;
    }
    value bottom_right = (LINEAR_IN_COLUMNS ? sums.aside : sums.forth) - sums.twist;
    value top_left = (LINEAR_IN_COLUMNS ? sums.forth : sums.aside) - sums.twist;
    store(context.target, first_share, sums.origin - bottom_right - top_left - sums.twist);
    store(context.target, first_share + 1, bottom_right);
    if (SIDES == 4) store(context.target, first_share + 2, sums.twist);
    store(context.target, first_share + SIDES - 1, top_left);
}

// Both kernels take the same arguments. `fused` is that of the way forward, whose source is the target here.
#define SHARE_PARAMETERS                                                                                     \
    FusedSizes fused, global const int *tables, uint tasks, global const int *lists, global real *spare,     \
    long share_count, global const real *source, long source_start, global real *target, long target_start

KERNEL share_out(SHARE_PARAMETERS) {
    StepContext whole_rows = fused_context(fused, tables, 0, 0, source, spare);
    whole_rows.source = source + source_start + get_global_id(1) * WIDTH * fused.target_rows;
    whole_rows.target = spare + get_global_id(1) * WIDTH * share_count;
    uint kept_end = end_of_kept_points(fused.cage);
    uint edges_end = end_of_edge_runs(fused.cage, whole_rows.new);
    index first_of_grids = kept_end + 2 * (index)(edges_end - kept_end);
    uint task = row_worker();
    if (task >= tasks) return;
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext context = whole_rows;
        MOVE_TO_COLUMN(context, column);
        if (task < kept_end) {
            store(context.target, task, load(context.source, kept_point(context.cage, context.new, task)));
        } else if (task < edges_end) {
            share_out_edge(context, task - kept_end, kept_end + 2 * (index)(task - kept_end));
        } else {
            share_out_grid(context, task - edges_end, first_of_grids + SIDES * (index)(task - edges_end));
        }
    }
}

KERNEL add_shares(SHARE_PARAMETERS) {
    global const real *shares = spare + get_global_id(1) * WIDTH * share_count;
    global real *sums = target + target_start + get_global_id(1) * WIDTH * fused.source_rows;
    uint point = row_worker();
    if (point >= tasks) return;
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        value sum = 0;
        for (index i = lists[point]; i < lists[point + 1]; ++i) sum += load(shares + column, lists[i]);
        store(sums + column, point, sum);
    }
}
