// What the launches of fused levels know (refine/fused.py). Together they take the steps from grids of one cell to
// grids of 2**levels cells on a side: fused_rings.cl and then fused_blocks.cl, or for linear data fused_linear.cl.
//
// Constants: SIDES and PINWHEEL, as in cage.cl; LINEAR, as in masks.cl; REAL, WIDTH, LANES and SPREAD, as in values.cl.

#include "refine/context.cl"
#include <subdivlab.refine.fused:FUSED_SIZES>

// All the steps as one, for this work-item's frame. It has no weights until `at_step` chooses some.
INLINE StepContext fused_context(FusedSizes fused, global const int *tables, global const int *crease_sides,
                                 global const real *weights, global const real *source, global real *target) {
    Cage cage = {fused.cage, tables};
    size_t frame = get_global_id(1);
    return (StepContext){
        .step = {.cage = fused.cage},
        .cage = cage,
        .old = level_with(cage, 1),
        .new = level_with(cage, 1 << fused.levels),
        .crease_sides = crease_sides,
        .weights = weights,
        .source = source + frame * WIDTH * fused.source_rows,
        .target = target + frame * WIDTH * fused.target_rows,
    };
}

// The context of the step that leaves `level`, counted from the first of the fused ones. `old` is still the source's.
INLINE StepContext at_step(StepContext context, global const WeightOffsets *offsets, int level) {
    context.step.weights = offsets[level];
    context.crease_sides += context.step.weights.crease_sides;
    context.new = level_with(context.cage, 2 << level);
    return context;
}
