// Filling spans of bytes with a pattern that repeats.
//
// A pattern is a whole number of blocks, turned so that it starts where the span's first block does.
//
// Constants: PARAMETERS and BUFFERS, the list of fill_many's buffers with and without their types.

INLINE uchar byte_of(Block block, long at) {
    uint word = at & 8 ? (at & 4 ? block.w : block.z) : (at & 4 ? block.y : block.x);
    uchar4 bytes = as_uchar4(word);
    return at & 2 ? (at & 1 ? bytes.w : bytes.z) : (at & 1 ? bytes.y : bytes.x);
}

// The pattern is `period` blocks in memory or, where that is null, the block `only`.
INLINE void fill_span(global uchar *target, long start, long bytes, global const Block *pattern, long period,
                      Block only) {
    Span span = span_of(start, bytes);
    EACH_LOOSE_BYTE(at, span) {
        long turned = at + 128 * period - HEAD(start);
        target[start + at] = byte_of(pattern ? pattern[(turned >> 4) % period] : only, turned);
    }
    global Block *blocks = (global Block *)(target + start + span.head);
    if (!pattern) {
        SL_FOR_RANGE(i, span.blocks) blocks[i] = only;
        return;
    }
    long phase = sl_first(span.blocks) % period, advance = SL_STRIDE % period, wrap = period - advance;
    SL_FOR_RANGE(i, span.blocks) {
        blocks[i] = pattern[phase];
        phase = phase >= wrap ? phase - wrap : phase + advance;  // a CPU waits on this chain, so it is short
    }
}

KERNEL fill(SL_COUNT, long row_bytes, global uchar *target, long start, global const Block *pattern, long period,
            Block only) {
    fill_span(target, start, SL_COUNT_VALUE * row_bytes, pattern, period, only);
}

// The second dimension picks a buffer. Its entry in the table is the span's start and bytes, then its pattern's
// start and period, in blocks of the table itself.
KERNEL fill_many(global const long4 *table, PARAMETERS) {
    global uchar *buffers[] = {BUFFERS};
    long4 entry = table[get_global_id(1)];
    fill_span(buffers[get_global_id(1)], entry.s0, entry.s1, (global const Block *)table + entry.s2, entry.s3, 0);
}
