// One pass of a radix sort of pairs: a stable counting sort by one digit of the keys (compute/radix_sort.py).
//
// One work-item takes one run of the pairs. `counts` has a row for each value of the digit, and a column for each run.
// Its prefix sum is then where each run puts its first pair with each value.
//
// Constants: MOST_DIGIT_BITS.

#include <subdivlab.compute.radix_sort:RADIX_PASS>

INLINE uint digit_of(uint key, RadixPass step) { return (key >> step.shift) & (step.digit_values - 1); }
INLINE long run_start(RadixPass step, long run) { return min(run * step.run_length, (long)step.count); }

KERNEL count_digits(RadixPass step, global const uint *restrict keys, global int *restrict counts) {
    long run = get_global_id(0);
    if (run >= step.run_count) return;
    int own_counts[1 << MOST_DIGIT_BITS];
    for (int digit = 0; digit < step.digit_values; ++digit) own_counts[digit] = 0;
    for (long i = run_start(step, run); i < run_start(step, run + 1); ++i) ++own_counts[digit_of(keys[i], step)];
    for (long digit = 0; digit < step.digit_values; ++digit) counts[digit * step.run_count + run] = own_counts[digit];
}

KERNEL place_by_digit(RadixPass step, global const uint *restrict keys, global const int *restrict values,
                      global const int *restrict starts, global uint *restrict sorted_keys,
                      global int *restrict sorted_values) {
    long run = get_global_id(0);
    if (run >= step.run_count) return;
    int next_places[1 << MOST_DIGIT_BITS];
    for (long digit = 0; digit < step.digit_values; ++digit) next_places[digit] = starts[digit * step.run_count + run];
    for (long i = run_start(step, run); i < run_start(step, run + 1); ++i) {
        int place = next_places[digit_of(keys[i], step)]++;
        sorted_keys[place] = keys[i];
        sorted_values[place] = values[i];
    }
}
