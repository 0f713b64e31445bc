// Copying rows of bytes. Starts and steps are in bytes.
//
// Constants: UNIT, a type whose alignment every address has; WIDTH, the units in a row; INDEX, the indices' type.

// Rows that follow each other on both sides are one span of bytes. Here UNIT only has to fit the distance between
// the source and the target, and WIDTH is the number of units in a block.
#if SPAN
KERNEL copy(SL_COUNT, long row_bytes, global uchar *target, long to, global const uchar *source, long from) {
    Span span = span_of(to, SL_COUNT_VALUE * row_bytes);
    target += to, source += from;
    EACH_LOOSE_BYTE(at, span) target[at] = source[at];
    global Block *blocks = (global Block *)(target + span.head);
    global const UNIT *units = (global const UNIT *)(source + span.head);
    SL_FOR_RANGE(i, span.blocks) {
#if WIDTH == 1
        blocks[i] = units[i];
#else
        blocks[i] = as_uint4(JOINED(vload, WIDTH)(i, units));
#endif
    }
}

// Row r of the target is row indices[r] of the source, or row r where there are no indices.
// A row whose index is out of range stays as it is.
#else
KERNEL copy_rows(SL_COUNT, global uchar *target, long to, long target_step, global const uchar *source, long from,
                 long source_step, long source_rows, global const INDEX *indices, long index_start) {
    // A work-item of a CPU takes whole rows. On a GPU, neighbours share a row.
    const int parts = SL_RUNS ? 1 : WIDTH;
    SL_FOR_RANGE(i, SL_COUNT_VALUE * parts) {
        long row = (ulong)i / parts, pick = indices ? (long)indices[index_start + row] : row;
        if (pick < 0 || pick >= source_rows) continue;
        global UNIT *written = (global UNIT *)(target + to + row * target_step) + (i - row * parts);
        global const UNIT *read = (global const UNIT *)(source + from + pick * source_step) + (i - row * parts);
        for (int unit = 0; unit < WIDTH / parts; ++unit) written[unit] = read[unit];
    }
}
#endif
