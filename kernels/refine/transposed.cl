// The transpose of one step of steps.cl, in three launches (refine/transposed.py).
//
// Each old point gathers from the new ones that it has a weight in, so sums have a fixed order. The source is on the
// new level, and the target is on the old. The *rim* is the points that are not inside grids: those of the cage's
// vertices and edges, and a pinwheel's face centres. A grid's *border* is the old points round it, from corner 0 on.
//
// 1. `scale_rim` scales the rim's new points, so that all grids look regular (transposed_rim.cl).
// 2. `filter_grids` makes the old points inside each grid, and its part of those on its border (transposed_grids.cl).
// 3. `sum_borders` adds up those parts, and the sharp rules (transposed_borders.cl).
//
// A work-item does a batch of tasks in one frame. Each frame of `spare` has `spare_rows` rows:
//
//     [ the scaled rim | the border of each grid ]
//
// Constants, besides SIDES, PINWHEEL, LINEAR and those of values.cl. compute/tuning.py gives their reasons:
//     TRANSPOSE_RUN    the old points in a task of `filter_grids`
//     TRANSPOSE_BATCH  the tasks of a work-item
//     SMALL_GRID       the old cells along a grid's side, in a program for that size alone. Otherwise 0

#include "refine/transposed_borders.cl"

// The context for this work-item's frame.
INLINE StepContext transposed_context(StepSizes step, global const int *tables, global const int *crease_sides,
                                      global const real *weights, global const real *source, global real *target) {
    Cage cage = {step.cage, tables};
    size_t frame = get_global_id(1);
    int cells = SMALL_GRID ? SMALL_GRID : step.cells;
    return (StepContext){
        .step = step,
        .cage = cage,
        .old = level_with(cage, cells),
        .new = level_with(cage, max(2 * cells, 1)),
        .crease_sides = crease_sides,
        .weights = weights,
        .source = source + frame * WIDTH * step.source_rows,
        .target = target + frame * WIDTH * step.target_rows,
    };
}

INLINE TransposeSpare spare_at_column(StepContext context, global real *spare, long spare_rows, int column) {
    global real *rim = spare + get_global_id(1) * WIDTH * spare_rows + column;
    return (TransposeSpare){.rim = rim, .borders = rim + (size_t)context.new.first_in_grid * WIDTH};
}

INLINE IndexRange own_batch(StepSizes step) {
    int first = row_worker() * TRANSPOSE_BATCH;
    return (IndexRange){first, min(first + TRANSPOSE_BATCH, step.end_task)};
}

// All three kernels take the same arguments.
#define TRANSPOSE_PARAMETERS                                                                              \
    StepSizes step, global const int *tables, global const int *crease_sides, global const real *weights, \
    global const int *incident, global real *spare, long spare_rows, global const real *source,           \
    long source_start, global real *target, long target_start

KERNEL scale_rim(TRANSPOSE_PARAMETERS) {
    StepContext context =
        transposed_context(step, tables, crease_sides, weights, source + source_start, target + target_start);
    IndexRange points = own_batch(step);
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext at_column = context;
        MOVE_TO_COLUMN(at_column, column);
        TransposeSpare parts = spare_at_column(context, spare, spare_rows, column);
        for (int point = points.first; point < points.end; ++point) {
            store(parts.rim, point, scaled_rim_point(at_column, point));
        }
    }
}

KERNEL filter_grids(TRANSPOSE_PARAMETERS) {
    StepContext context =
        transposed_context(step, tables, crease_sides, weights, source + source_start, target + target_start);
    IndexRange tasks = own_batch(step);
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext at_column = context;
        MOVE_TO_COLUMN(at_column, column);
        TransposeSpare parts = spare_at_column(context, spare, spare_rows, column);
        for (int task = tasks.first; task < tasks.end; ++task) filter_task(at_column, parts, task);
    }
}

KERNEL sum_borders(TRANSPOSE_PARAMETERS) {
    StepContext context =
        transposed_context(step, tables, crease_sides, weights, source + source_start, target + target_start);
    IndexRange tasks = own_batch(step);
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext at_column = context;
        MOVE_TO_COLUMN(at_column, column);
        TransposeSpare parts = spare_at_column(context, spare, spare_rows, column);
        for (int task = tasks.first; task < tasks.end; ++task) {
            sum_task(at_column, parts, incident, task);
        }
    }
}
