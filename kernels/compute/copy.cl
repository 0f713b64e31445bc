// Copying one span of bytes (compute/copy.py). The work-items share out its blocks, which are aligned in the target.
//
// Constants: BLOCKS_ALIGNED, if they are aligned in the source too; LEAD, the bytes of a block in the source that come
// before its first whole word of four.

#include "compute/spans.cl"

INLINE Block block_at(global const uchar *p) {
    if (BLOCKS_ALIGNED) return *(global const Block *)p;
    if (LEAD == 0) return vload4(0, (global const uint *)p);
    if (SL_RUNS) return as_uint4(vload16(0, p));
    // A GPU would read all sixteen bytes one by one. So read the three whole words, and four bytes around them.
    uint3 words = vload3(0, (global const uint *)(p + LEAD));
    uchar4 a = as_uchar4(words.x);
    uchar4 b = as_uchar4(words.y);
    uchar4 c = as_uchar4(words.z);
    if (LEAD == 1) return as_uint4((uchar16)(p[0], a, b, c, p[13], p[14], p[15]));
    if (LEAD == 2) return as_uint4((uchar16)(p[0], p[1], a, b, c, p[14], p[15]));
    return as_uint4((uchar16)(p[0], p[1], p[2], a, b, c, p[15]));
}

KERNEL copy(SL_COUNT, long row_bytes, global uchar *target, long target_start, global const uchar *source,
            long source_start) {
    Span span = span_of(target_start, SL_COUNT_VALUE * row_bytes);
    target += target_start;
    source += source_start;
    for (long i = get_global_id(0); i < span.loose; i += get_global_size(0))
        target[loose_byte(span, i)] = source[loose_byte(span, i)];
    global Block *blocks = (global Block *)(target + span.head);
    SL_FOR_RANGE(i, span.blocks) blocks[i] = block_at(source + span.head + BLOCK_BYTES * i);
}
