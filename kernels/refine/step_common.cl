// What all tasks of a step (steps.cl) share: reading old points, short loops, and writing new points.
//
// Constants: GROUP, LEAST_CELLS, STEP_BATCHED, STEP_BLOCK_ROWS and GATHERED_NUMBERS, which steps.cl explains.

#include "compute/checks.cl"
#include "refine/context.cl"

// Whether this is a pinwheel's first step, before which it has no grids. In most programs that is a constant.
INLINE bool from_polygons(StepContext context) { return LEAST_CELLS == 0 && starts_from_polygons(context); }

// ---------------------------------------------------------------------------------------------------- Reading

INLINE value old_point(StepContext context, index point) { return load(context.source, point); }
INLINE value on_line(StepContext context, PointLine line, int t) { return old_point(context, point_of(line, t)); }

// The mean of a polygon's corners. It adds up differences from the first, which keeps float32 accurate.
INLINE value centroid(StepContext context, index face) {
    IndexRange corners = corners_of(context.cage, face);
    value first = old_point(context, vertex_at(context.cage, corners.first));
    value sum = 0;
    for (index h = corners.first + 1; h < corners.end; ++h) {
        sum += old_point(context, vertex_at(context.cage, h)) - first;
    }
    return first + sum * (1 / (real)length_of(corners));
}

// In a pinwheel's first step, the new point of half-edge h's face. With batches, a launch before has always made it.
INLINE value face_point(StepContext context, index h) {
    index face = face_of(context.cage, h);
    if (STEP_BATCHED || context.step.centres_done) return load(context.target, context.new.first_centre + face);
    return centroid(context, face);
}

// ------------------------------------------------------------------------------------------------ Short loops

// REPEAT is `for (int i = start; i < start + count; ++i) body`. If the constant `known` is 4 or less, it must be equal
// to `count`, and the loop is written out, because Intel's compiler ignores requests to unroll. Rounds beyond `known`
// are branches on constants, which cost no time to compile.
// The `body` is one argument of a macro, so it must have no comma outside parentheses.
#define REPEAT(i, start, count, known, body)                   \
    if ((known) > 4) {                                         \
        for (int i = (start); i < (start) + (count); ++i) body \
    } else {                                                   \
        if ((known) > 0) { int i = (start); body }             \
        if ((known) > 1) { int i = (start) + 1; body }         \
        if ((known) > 2) { int i = (start) + 2; body }         \
        if ((known) > 3) { int i = (start) + 3; body }         \
    }

// ---------------------------------------------------------------------------------------------------- Writing

// A GPU writes short rows at half speed or less, unless its work-group gathers them in local memory and then writes
// them in order. Each work-item has a *slot* there for each point that it may make.
#define GATHERED (!STEP_BATCHED && SPREAD == 1 && WIDTH > 1)

#define SLOTS_IN_PAIR 2  // two new points that follow each other in the target. A vertex or an edge needs no more
#define SLOTS_IN_CELL 4  // a pair in an even row, and a pair in an odd row
#define SLOTS_IN_BLOCK (SLOTS_IN_CELL * STEP_BLOCK_ROWS + (PINWHEEL ? SLOTS_IN_PAIR : 0))  // with a pinwheel's top row
#define SLOTS (GATHERED ? SLOTS_IN_BLOCK : 1)
#define NO_DESTINATION (-1)

// A slot has one value and its destination.
COMPILE_TIME_CHECK(slots_fit_in_the_room_that_python_allows, SLOTS * (LANES + 1) <= GATHERED_NUMBERS);

// Where one of this work-item's slots is. The first pairs of all work-items come first, then all second pairs, and so
// on. So neighbours in local memory are mostly neighbours in the target.
INLINE int place_of_slot(int slot) {
    int pair = halved(slot) * GROUP + get_local_id(0);
    return SLOTS_IN_PAIR * pair + (slot & 1);
}

INLINE void clear_slots(StepContext context) {
    for (int slot = 0; slot < SLOTS; ++slot) context.destinations[place_of_slot(slot)] = NO_DESTINATION;
}

// Write a new point, or keep it in a slot for `write_slots`.
INLINE void emit(StepContext context, int slot, index point, value x) {
    if (GATHERED) {
        context.destinations[place_of_slot(slot)] = point;
        WRITE(context.gathered + place_of_slot(slot) * WIDTH, x);
    } else {
        store(context.target, point, x);
    }
}

// Write what the whole work-group has gathered in some slots. In each round, each work-item writes one number.
INLINE void write_slots(StepContext context, int first_slot, int end_slot) {
#pragma unroll
    for (uint round = first_slot * WIDTH; round < end_slot * WIDTH; ++round) {
        uint i = round * GROUP + get_local_id(0);
        index point = context.destinations[i / WIDTH];
        if (point >= 0) context.target[(ptrdiff_t)point * WIDTH + i % WIDTH] = context.gathered[i];
    }
}
