// Filling spans of bytes with a pattern that repeats (compute/fill.py). The work-items share out a span's blocks.
//
// A pattern is `period` whole blocks, turned so that it starts where the span's first block does.
//
// Constants: BUFFER_PARAMETERS and BUFFERS, the list of fill_many's buffers with and without their types.

#include "compute/spans.cl"
#include <subdivlab.compute.fill:FILL_ENTRY>

// The byte that the lowest four bits of `at` choose. OpenCL 1.2 cannot index a vector.
INLINE uchar byte_of(Block block, long at) {
    uint word = at & 8 ? (at & 4 ? block.w : block.z) : (at & 4 ? block.y : block.x);
    uchar4 bytes = as_uchar4(word);
    return at & 2 ? (at & 1 ? bytes.w : bytes.z) : (at & 1 ? bytes.y : bytes.x);
}

// If `pattern` is null, the pattern is `only_block`.
INLINE void fill_span(global uchar *target, long start, long bytes, global const Block *pattern, long period,
                      Block only_block) {
    Span span = span_of(start, bytes);
    for (long i = get_global_id(0); i < span.loose; i += get_global_size(0)) {
        long at = loose_byte(span, i);
        long in_pattern = at - to_next_line(start) + LINE_BYTES * period;  // whole periods keep it positive
        Block block = pattern ? pattern[in_pattern / BLOCK_BYTES % period] : only_block;
        target[start + at] = byte_of(block, in_pattern);
    }

    global Block *blocks = (global Block *)(target + start + span.head);
    if (!pattern) {
        SL_FOR_RANGE(i, span.blocks) blocks[i] = only_block;
        return;
    }
    // `phase` is i % period. It is kept up with no division, since a CPU would wait for each.
    long phase = sl_first(span.blocks) % period;
    long advance = SL_STRIDE % period;
    long wrap = period - advance;
    SL_FOR_RANGE(i, span.blocks) {
        blocks[i] = pattern[phase];
        phase = phase >= wrap ? phase - wrap : phase + advance;
    }
}

KERNEL fill(SL_COUNT, long row_bytes, global uchar *target, long start, global const Block *pattern, long period,
            Block only_block) {
    fill_span(target, start, SL_COUNT_VALUE * row_bytes, pattern, period, only_block);
}

// The second dimension of the launch picks a buffer, and its entry in the table.
KERNEL fill_many(global const FillEntry *table, BUFFER_PARAMETERS) {
    global uchar *buffers[] = {BUFFERS};
    FillEntry entry = table[get_global_id(1)];
    global const Block *pattern = (global const Block *)table + entry.pattern_start;
    fill_span(buffers[get_global_id(1)], entry.start, entry.bytes, pattern, entry.period, 0);
}
