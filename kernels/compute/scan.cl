// Prefix sums (compute/scan.py). A work-item takes a *run* of values, and a work-group takes a *block* of runs.
// The order of the additions is fixed, so the sums are the same every time. With runs of 2 and groups of 2:
//
//     values    3  1 , 0  2 | 4  1 , 1  0 | 2  5              sum_blocks adds up each block.
//     totals              6 |           6 |    7              scan_blocks adds up the totals before its block,
//     starts    0    , 4    | 6    , 11   | 12                and then the runs before each run,
//     values    0  3 , 4  4 | 6 10 , 11 12| 12 14  19         and counts on from there.
//
// Constants: VALUE, a number or a vector; IS_INTEGER, if its sums should stop at the largest value and not wrap; GROUP.

typedef VALUE value;

#if IS_INTEGER
#define PLUS add_sat
#else
#define PLUS(a, b) ((a) + (b))
#endif

INLINE value sum_of_run(global const value *values, long count, int run_length, long run) {
    long first = run * run_length;
    value sum = 0;
    for (long i = first; i < min(first + run_length, count); ++i) sum = PLUS(sum, values[i]);
    return sum;
}

// Each work-item gives a value, and sums[i] becomes the sum of those of work-items 0 to i (Hillis and Steele 1986).
INLINE void scan_in_group(local value *sums, value own) {
    int item = get_local_id(0);
    sums[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 1; reach < GROUP; reach *= 2) {
        if (item >= reach) own = PLUS(sums[item - reach], own);
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[item] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

KERNEL sum_blocks(global const value *values, long count, int run_length, global value *totals) {
    local value sums[GROUP];
    scan_in_group(sums, sum_of_run(values, count, run_length, get_global_id(0)));
    if (get_local_id(0) == 0) totals[get_group_id(0)] = sums[GROUP - 1];
}

// The first block reads no `totals`.
KERNEL scan_blocks(global value *values, long count, int run_length, global const value *totals) {
    local value earlier_blocks[GROUP];
    local value earlier_runs[GROUP];
    int item = get_local_id(0);
    long run = get_global_id(0);

    value share = 0;
    for (int block = item; block < get_group_id(0); block += GROUP) share = PLUS(share, totals[block]);
    scan_in_group(earlier_blocks, share);

    // No run follows the last one of a block, so its sum is not needed. A group of one reads each value only once.
    value own = 0;
    if (item < GROUP - 1) own = sum_of_run(values, count, run_length, run);
    scan_in_group(earlier_runs, own);

    long first = run * run_length;
    if (run > 0 && first >= count) return;
    long end = min(first + run_length, count);
    value sum = earlier_blocks[GROUP - 1];
    if (item > 0) sum = PLUS(sum, earlier_runs[item - 1]);
    for (long i = first; i < end; ++i) {
        value next = PLUS(sum, values[i]);
        values[i] = sum;
        sum = next;
    }
    if (end == count) values[count] = sum;
}
