// All edits of one level, which refine/edits.py has merged so that no two touch the same number.
//
// One work-item changes one number of one frame. `start` and the two steps count numbers.
//
// Constants: REAL, float or double.

#include <subdivlab.refine.edits:EDIT_ENTRY>

kernel void apply_edits(global const EditEntry *entries, global const REAL *amounts, int count, global REAL *data,
                        long start, long frame_step, long row_step) {
    int i = get_global_id(0);
    long frame = get_global_id(1);
    if (i >= count) return;
    EditEntry entry = entries[i];
    global REAL *number = data + start + frame * frame_step + entry.row * row_step + entry.column;
    *number = entry.adds ? *number + amounts[i] : amounts[i];
}
