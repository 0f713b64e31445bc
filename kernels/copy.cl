// Copying rows of bytes. Starts and steps are in bytes.
//
// Constants: for `copy`, SKEW. For `copy_rows`, UNIT, a type whose alignment every address has; WIDTH, the units in a
// row; INDEX, the indices' type.

// Rows that follow each other on both sides are one span of bytes. SKEW is the distance from the target to the
// source, modulo 16.
#ifdef SKEW
INLINE Block block_at(global const uchar *p) {
    const int lead = -SKEW & 3;  // bytes before the first whole word
    if (SKEW == 0) return *(global const Block *)p;
    if (lead == 0) return vload4(0, (global const uint *)p);
    if (SL_RUNS) return as_uint4(vload16(0, p));
    // A GPU would read all sixteen bytes one by one.
    uint3 words = vload3(0, (global const uint *)(p + lead));
    uchar4 a = as_uchar4(words.x), b = as_uchar4(words.y), c = as_uchar4(words.z);
    if (lead == 1) return as_uint4((uchar16)(p[0], a, b, c, p[13], p[14], p[15]));
    if (lead == 2) return as_uint4((uchar16)(p[0], p[1], a, b, c, p[14], p[15]));
    return as_uint4((uchar16)(p[0], p[1], p[2], a, b, c, p[15]));
}

KERNEL copy(SL_COUNT, long row_bytes, global uchar *target, long to, global const uchar *source, long from) {
    Span span = span_of(to, SL_COUNT_VALUE * row_bytes);
    target += to, source += from;
    EACH_LOOSE_BYTE(at, span) target[at] = source[at];
    SL_FOR_RANGE(i, span.blocks) ((global Block *)(target + span.head))[i] = block_at(source + span.head + 16 * i);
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
