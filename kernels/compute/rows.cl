// Moving rows of numbers between strided arrays, with a change of type (compute/rows.py).
//
// One work-item copies one row. The second dimension of the launch is the frame. Starts and steps count elements.
//
// Constants: SOURCE and TARGET, the two element types.

// Row r of the target is row picks[r] of the source, or row r where there are no picks.
kernel void move_rows(global const SOURCE *source, long source_start, long source_frame_step, long source_row_step,
                      long source_column_step, global TARGET *target, long target_start, long target_frame_step,
                      long target_row_step, long target_column_step, global const int *picks, long rows, long width) {
    long row = get_global_id(0);
    long frame = get_global_id(1);
    if (row >= rows) return;
    long source_row = picks ? picks[row] : row;
    source += source_start + frame * source_frame_step + source_row * source_row_step;
    target += target_start + frame * target_frame_step + row * target_row_step;
    for (long column = 0; column < width; ++column)
        target[column * target_column_step] = (TARGET)source[column * source_column_step];
}
