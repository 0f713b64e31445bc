// One link of a chain of kernels in which each decides how much work the next one has.
// This is built as a user's program, to time the ways of passing that count on.

kernel void link(SL_COUNT, global float *x, global int *next_count) {
    SL_FOR_EACH(i) x[i] += 1;
    if (get_global_id(0) == 0) *next_count = SL_COUNT_VALUE - SL_COUNT_VALUE / 16;
}
