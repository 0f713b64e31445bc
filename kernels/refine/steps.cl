// One step of subdivision in one launch (refine/steps.py).
//
// A launch is a list of *tasks*, in this order:
//
//     [ the cage's vertices | runs along its edges | a pinwheel's face centres | blocks or columns of its grids ]
//       step_vertices.cl      step_edges.cl          step_vertices.cl            step_grids.cl
//
// Grids take only the regular masks. Edges and vertices have all that is sharp or extraordinary. A work-item does one
// task, or a batch of them, in one frame. Each frame's rows are packed, in the order of numbering.cl.
//
// Constants, besides those of context.cl and prefetch.cl. compute/tuning.py gives the reasons for STEP_*:
//     NAME                the kernel's name, as profiles show it
//     GROUP               the size of a work-group
//     LARGE_GRID          a number of cells. Only a smaller size of grid can have a program of its own
//     KNOWN_CELLS         along the side of an old grid, or LARGE_GRID in a program for many sizes
//     LEAST_CELLS         the least of those sizes. It is KNOWN_CELLS, except in the general program
//     GATHERED_NUMBERS    the room that each work-item has in local memory
//     STEP_BATCHED        whether a work-item does many tasks, or one
//     STEP_BLOCK_ROWS     the old cells up a block
//     STEP_BLOCK_COLUMNS  the old cells along a block, and the segments in a run
//     STEP_COLUMN_ROWS    the old cells up a column's band, or 0 if the tasks of grids are blocks
//     STEP_RING_READS     the neighbours of a vertex that are read at once

#include "refine/step_edges.cl"
#include "refine/step_grids.cl"
#include "refine/step_vertices.cl"

COMPILE_TIME_CHECK(general_program_has_no_loops_written_out,
                   LEAST_CELLS == KNOWN_CELLS || LESSER(STEP_BLOCK_ROWS, STEP_BLOCK_COLUMNS) >= LARGE_GRID);

// The tasks from `begin` to `end` are of one kind. These are this work-item's, counted from `begin`.
INLINE IndexRange own_tasks(StepContext context, int begin, int end) {
    int launched_first = max(begin, context.step.first_task);
    int launched_end = min(end, context.step.end_task);
    if (STEP_BATCHED) {
        // Each batch has an equal share of every kind, so that all take about as long.
        ulong count = max(launched_end - launched_first, 0);
        ulong batch = get_global_id(0);
        ulong batches = get_global_size(0);
        int share_first = count * batch / batches;
        int share_end = count * (batch + 1) / batches;
        int skipped = launched_first - begin;
        return (IndexRange){skipped + share_first, skipped + share_end};
    }
    index task = context.step.first_task + row_worker();
    int count = task >= launched_first && task < launched_end ? 1 : 0;
    return (IndexRange){task - begin, task - begin + count};
}

// Without batches this goes straight to the end, which shows the compiler that there is no loop.
INLINE index next_task(IndexRange tasks, index task) { return STEP_BATCHED ? task + 1 : tasks.end; }

INLINE int end_of_runs(StepContext context) {
    return context.cage.size.vertices + context.cage.size.edges * runs_in_edge(context);
}

INLINE void do_tasks(StepContext context) {
    int vertices_end = context.cage.size.vertices;
    int runs_end = end_of_runs(context);
    int centres_end = runs_end + (PINWHEEL ? context.cage.size.faces : 0);

    IndexRange vertices = own_tasks(context, 0, vertices_end);
    for (index vertex = vertices.first; vertex < vertices.end; vertex = next_task(vertices, vertex)) {
        emit(context, 0, vertex, refined_vertex(context, vertex));
    }
    IndexRange runs = own_tasks(context, vertices_end, runs_end);
    for (index run = runs.first; run < runs.end; run = next_task(runs, run)) {
        if (from_polygons(context)) refine_polygon_edge(context, run);
        else refine_run(context, run);
    }
    if (PINWHEEL) {
        IndexRange faces = own_tasks(context, runs_end, centres_end);
        for (index face = faces.first; face < faces.end; face = next_task(faces, face)) {
            emit(context, 0, context.new.first_centre + face, refined_centre(context, face));
        }
    }
    if (!from_polygons(context)) {
        IndexRange tasks = own_tasks(context, centres_end, INT_MAX);
        for (index task = tasks.first; task < tasks.end; task = next_task(tasks, task)) {
            if (STEP_COLUMN_ROWS > 0) refine_column(context, task);
            else refine_block(context, task);
        }
    }
}

// Vertices and runs fill one pair of slots at most, so a work-group that has only those skips the other slots.
INLINE void write_gathered(StepContext context) {
    write_slots(context, 0, SLOTS_IN_PAIR);
    size_t end_of_group = context.step.first_task + (get_group_id(0) + 1) * GROUP;
    if (end_of_group > end_of_runs(context)) write_slots(context, SLOTS_IN_PAIR, SLOTS);
}

KERNEL NAME(StepSizes step, global const int *restrict tables, global const int *restrict crease_sides,
            global const real *restrict weights, global const real *restrict source, long source_start,
            global real *restrict target, long target_start) {
    local real gathered[GROUP * SLOTS * LANES];
    local int destinations[GROUP * SLOTS];
    Cage cage = {step.cage, tables};
    // `max` changes nothing, but lets the compiler drop the cases of smaller grids.
    int cells = KNOWN_CELLS < LARGE_GRID ? KNOWN_CELLS : max(step.cells, LEAST_CELLS);
    size_t frame = get_global_id(1);
    StepContext context = {
        .step = step,
        .cage = cage,
        .old = level_with(cage, cells),
        .new = level_with(cage, max(2 * cells, 1)),
        .crease_sides = crease_sides,
        .weights = weights,
        .source = source + source_start + frame * step.source_rows * WIDTH,
        .target = target + target_start + frame * step.target_rows * WIDTH,
        .gathered = gathered,
        .destinations = destinations,
    };
    if (GATHERED) clear_slots(context);
    for (int column = first_column(); column != NO_COLUMN; column = next_column(column)) {
        StepContext at_column = context;
        MOVE_TO_COLUMN(at_column, column);
        do_tasks(at_column);
    }
#if GATHERED
    barrier(CLK_LOCAL_MEM_FENCE);
    write_gathered(context);
#endif
}
