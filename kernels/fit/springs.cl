// The springs' part of a Newton step (fit/newton.py). The pairs are cut into segments, as in limit/segments.py.
//
// Constants: those of limit/monomials.cl, for three columns.

#include "limit/monomials.cl"
#include <subdivlab.fit.newton:Load>
#include <subdivlab.fit.pairs:spring_type>
#include <subdivlab.limit.segments:SEGMENT>

typedef JOINED(REAL, 2) real2;

#define AS_REAL16 JOINED(convert_, JOINED(REAL, 16))

// One work-item takes one pair. It writes the pair's row in each frame of `loads`, for the transposed evaluation.
KERNEL list_loads(int pair_count, global const Spring *springs, global real *loads) {
    long i = get_global_id(0);
    if (i >= pair_count) return;
    Spring spring = springs[i];
    real3 axis = spring.axis.xyz;
    vstore3(spring.force.xyz, (long)FORCE * pair_count + i, loads);
    vstore3(axis * axis + spring.axis.w, (long)DIAGONAL * pair_count + i, loads);
    vstore3(axis.yzx * axis.zxy, (long)MIXED * pair_count + i, loads);
    vstore3((real3)(dot(axis, axis), spring.force.w, 0), (long)WEIGHT_AND_TENSION * pair_count + i, loads);
}

// One work-item takes one place in the sorted order. Every product then reads memory in order.
KERNEL sort_pairs(int pair_count, global const int *order, global const real2 *places, global const Spring *springs,
                  global real2 *sorted_places, global real4 *sorted_axes) {
    long i = get_global_id(0);
    if (i >= pair_count) return;
    sorted_places[i] = places[order[i]];
    sorted_axes[i] = springs[order[i]].axis;
}

INLINE real sum_of(real16 terms) {
    real8 eight = terms.lo + terms.hi;
    real4 four = eight.lo + eight.hi;
    real2 two = four.lo + four.hi;
    return two.x + two.y;
}

// One work-item takes one segment. `points` are a movement of the control points. It finds how the segment's springs
// resist that, and adds those forces up on the polynomial's coefficients, like `sum_segments` in limit/transposed.cl.
KERNEL resist_movement(PATCH_DATA_PARAMETERS, global const Segment *restrict segments, int segment_count,
                       global const real2 *restrict sorted_places, global const real4 *restrict sorted_axes,
                       global real16 *restrict sums) {
    long number = get_global_id(0);
    if (number >= segment_count) return;
    Segment segment = segments[number];
    PatchData data = {records, indices, matrices, points};
    Coefficients movement;
    find_coefficients(&movement, data, segment.record, segment.number, 0, 3);
    real16 x = AS_REAL16(movement.of[0]);
    real16 y = AS_REAL16(movement.of[1]);
    real16 z = AS_REAL16(movement.of[2]);

    real16 sum_x = 0;
    real16 sum_y = 0;
    real16 sum_z = 0;
    for (int i = segment.start; i < segment.end; ++i) {
        real16 monomials = monomials_at(sorted_places[i].x, sorted_places[i].y);
        real4 axis = sorted_axes[i];
        real3 force = axis.xyz * sum_of(monomials * (axis.x * x + axis.y * y + axis.z * z));
        if (axis.w > 0) force += axis.w * (real3)(sum_of(monomials * x), sum_of(monomials * y), sum_of(monomials * z));
        sum_x += force.x * monomials;
        sum_y += force.y * monomials;
        sum_z += force.z * monomials;
    }
    sums[3 * number] = sum_x;
    sums[3 * number + 1] = sum_y;
    sums[3 * number + 2] = sum_z;
}
