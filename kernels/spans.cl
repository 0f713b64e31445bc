// A span of bytes, cut so that nearly all of it is written in aligned blocks of 16:
//
//     |  head  | block | block | ... | block |  tail  |

typedef uint4 Block;
typedef struct { long head, blocks, loose; } Span;  // loose bytes are those of the head and the tail

#define HEAD(start) (-(start) & 127)  // so that a GPU's neighbouring blocks fill whole cache lines

INLINE Span span_of(long start, long bytes) {
    long head = min(HEAD(start), bytes), blocks = (bytes - head) >> 4;
    return (Span){head, blocks, bytes - 16 * blocks};
}

#define EACH_LOOSE_BYTE(at, span)                                                                      \
    for (long k_ = get_global_id(0), at; at = k_ < span.head ? k_ : k_ + 16 * span.blocks, k_ < span.loose; \
         k_ += get_global_size(0))
