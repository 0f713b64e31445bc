// All edits of one level, merged on the host so that no two touch the same number.
//
// One work-item changes one number of one frame. Its entry is a row, a column, and whether the old number is kept.
//
// Constants: REAL.

kernel void apply_edits(global const int *entries, global const REAL *amounts, int count, global REAL *data, long start,
                        long frame_step, long row_step) {
    int i = get_global_id(0);
    if (i >= count) return;
    int3 entry = vload3(i, entries);
    global REAL *number = data + start + get_global_id(1) * frame_step + entry.s0 * row_step + entry.s1;
    *number = entry.s2 ? *number + amounts[i] : amounts[i];
}
