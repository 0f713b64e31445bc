// A span of bytes, cut so that nearly all of it is written in aligned blocks:
//
//     |  head  | block | block | ... | block |  tail  |
//
// The bytes of the head and the tail are *loose*, and are written one by one.

#include "compute/dispatch.cl"
#include <subdivlab.compute.spans:SpanBytes>

typedef uint4 Block;

typedef struct {
    long head, blocks, loose;
} Span;

// The bytes from `start` to the next cache line.
INLINE long to_next_line(long start) { return -start & (LINE_BYTES - 1); }

INLINE Span span_of(long start, long bytes) {
    long head = min(to_next_line(start), bytes);
    long blocks = (ulong)(bytes - head) / BLOCK_BYTES;
    return (Span){head, blocks, bytes - BLOCK_BYTES * blocks};
}

// Where the i-th loose byte is in its span.
INLINE long loose_byte(Span span, long i) { return i < span.head ? i : i + BLOCK_BYTES * span.blocks; }
