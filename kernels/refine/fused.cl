// What the launches of a leap (fused_rings.cl and fused_tiles.cl, or fused_linear.cl) know:
// the steps from patches of one cell to patches of 2**levels.

#include "refine/context.cl"
#include <subdivlab.refine.fused:FUSED_SIZES>

// `levels` says where each step's weights are.
#define FUSED_PARAMETERS                                                                                 \
    FusedSizes fused, global const int *restrict tables, global const int *restrict crease_sides,              \
        global const real *restrict weights, global const WeightOffsets *restrict levels

// The whole leap as one context, for this work-item's frame.
#define FUSED_CONTEXT                                                                                        \
    fused_context(fused, tables, crease_sides, weights, source + source_start, target + target_start)

INLINE StepContext fused_context(FusedSizes fused, global const int *tables, global const int *crease_sides, global const real *weights,
                  global const real *source, global real *target) {
    Cage cage = {fused.cage, tables};
    size_t frame = get_global_id(1) * WIDTH;
    StepContext context = {{fused.cage}, cage, level_of(cage, 1), level_of(cage, 1 << fused.levels), crease_sides, weights,
               source + frame * fused.source_rows, target + frame * fused.target_rows};
    return context;
}

// One of its steps.
INLINE StepContext at_level(StepContext context, global const WeightOffsets *levels, int level) {
    context.step.weights = levels[level];
    context.crease_sides += context.step.weights.crease_sides;
    context.new = level_of(context.cage, 2 << level);
    return context;
}

// What the first launch leaves for the second, in one frame: points by level, kind and slot, and each corner's slot.
typedef struct {
    global real *points;
    global int *slots;
    int count;
} Rings;

#define PADDED (WIDTH + (WIDTH == 3))

INLINE Rings rings_in(FusedSizes fused, global const real *spare) {
    size_t count = fused.corners << PINWHEEL, numbers = count * fused.levels * 3 * PADDED;
    global real *points = (global real *)spare + get_global_id(1) * (numbers + count * PADDED);
    Rings rings = {points, (global int *)(points + numbers), count};
    return rings;
}

INLINE global real *ring_point(Rings rings, int level, int kind, int slot) {
    return rings.points + ((size_t)(3 * level + kind) * rings.count + slot) * PADDED;
}
