// Copying or gathering rows of bytes that are not one span (compute/copy.py). Starts and steps count bytes.
//
// Row r of the target is row indices[r] of the source, or row r where there are no indices. A row whose index is out
// of range stays as it is.
//
// Constants: UNIT, a type whose alignment every address has; WIDTH, the units in a row; INDEX, the indices' type.

#include "compute/dispatch.cl"

// The work-items that share a row. A CPU's takes whole rows. On a GPU, neighbours take neighbouring units.
#define SHARES (SL_RUNS ? 1 : WIDTH)

KERNEL copy_rows(SL_COUNT, global uchar *target, long target_start, long target_step, global const uchar *source,
                 long source_start, long source_step, long source_rows, global const INDEX *indices, long index_start) {
    SL_FOR_RANGE(i, SL_COUNT_VALUE * SHARES) {
        long row = (ulong)i / SHARES;
        long share = i - row * SHARES;
        long source_row = indices ? (long)indices[index_start + row] : row;
        if (source_row < 0 || source_row >= source_rows) continue;
        global UNIT *to = (global UNIT *)(target + target_start + row * target_step) + share;
        global const UNIT *from = (global const UNIT *)(source + source_start + source_row * source_step) + share;
        for (int unit = 0; unit < WIDTH / SHARES; ++unit) to[unit] = from[unit];
    }
}
