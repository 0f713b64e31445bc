// Prefix sums (compute/scan.py). One work-item takes a run of values, in order, so the sums are the same every time.
//
//     values    3  1  0  2 | 4  1  1  0 | 2  5              sum_runs adds up each run,
//     totals             6 |          6 |    7              the same scan is applied to those totals,
//     offsets   0          | 6          | 12     19
//     values    0  3  4  4 | 6 10 11 12 | 12 14  19         and spread_runs counts on from each run's offset.
//
// Constants: VALUE, a number or a vector; IS_INTEGER, if its sums should stop at the largest value and not wrap.

typedef VALUE value;

#if IS_INTEGER
#define PLUS add_sat
#else
#define PLUS(a, b) ((a) + (b))
#endif

KERNEL sum_runs(global const value *values, long count, int run_length, global value *totals) {
    long run = get_global_id(0);
    long first = run * run_length;
    if (first >= count) return;
    value total = 0;
    for (long i = first; i < min(first + run_length, count); ++i) total = PLUS(total, values[i]);
    totals[run] = total;
}

// With no `offsets`, there is only one run.
KERNEL spread_runs(global value *values, long count, int run_length, global const value *offsets) {
    long run = get_global_id(0);
    long first = run * run_length;
    if (run > 0 && first >= count) return;
    long end = min(first + run_length, count);
    value sum = offsets ? offsets[run] : (value)0;
    for (long i = first; i < end; ++i) {
        value own = values[i];
        values[i] = sum;
        sum = PLUS(sum, own);
    }
    if (end == count) values[count] = sum;
}
