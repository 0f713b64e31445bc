// Moving rows of numbers between strided arrays, with a change of type.
//
// One work-item copies one row. An array is `start + frame * frame_step + row * row_step + column * column_step`,
// in elements; the four numbers arrive as a long4 in that order.
//
// Constants: SOURCE and TARGET, the two element types.

// Row r of the target is row picks[r] of the source, or row r where there are no picks.
kernel void move_rows(global const SOURCE *source, long4 from, global TARGET *target, long4 to,
                      global const int *picks, long rows, long width) {
    long row = get_global_id(0), frame = get_global_id(1);
    if (row >= rows) return;
    source += from.s0 + frame * from.s1 + (picks ? picks[row] : row) * from.s2;
    target += to.s0 + frame * to.s1 + row * to.s2;
    for (long column = 0; column < width; ++column) target[column * to.s3] = (TARGET)source[column * from.s3];
}
