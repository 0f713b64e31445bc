// Counts that come from the host or from device memory (compute/dispatch.py).
// Users' programs start with this file too.
//
//     kernel void scale(SL_COUNT, global float *x, float factor) {
//         SL_FOR_EACH(i) x[i] *= factor;
//     }
//
// OpenCL 1.2 cannot take a launch's size from a buffer. So a launch has just enough work-items to keep the device
// busy, and they share out the count, whatever it turns out to be.
//
// Constant: SL_RUNS. If 1, a work-item takes a run of indices, which suits a CPU. If 0, neighbours take neighbours.

// The counter's types are numbered 0 to 3: int, uint, long, ulong. With no counter, the limit is the count.
#define SL_COUNT global const uchar *sl_counter, long sl_offset, int sl_type, long sl_limit
#define SL_COUNT_VALUE sl_read_count(sl_counter, sl_offset, sl_type, sl_limit)
#define SL_FOR_EACH(i) SL_FOR_RANGE(i, SL_COUNT_VALUE)
#define SL_FOR_RANGE(i, count) \
    for (long sl_count = (count), i = sl_first(sl_count), sl_stop = sl_end(sl_count); i < sl_stop; i += SL_STRIDE)

#define SL_INLINE static inline __attribute__((always_inline, unused))
#define SL_STRIDE (SL_RUNS ? 1 : (long)get_global_size(0))

SL_INLINE long sl_read_count(SL_COUNT) {
    if (!sl_counter) return sl_limit;
    global const uchar *at = sl_counter + sl_offset;
    ulong count;
    if (sl_type == 0) count = max(*(global const int *)at, 0);
    else if (sl_type == 1) count = *(global const uint *)at;
    else if (sl_type == 2) count = max(*(global const long *)at, 0L);
    else count = *(global const ulong *)at;
    return (long)min(count, (ulong)sl_limit);
}

// The length of a run, and where this work-item starts and stops.
SL_INLINE long sl_run(long count) { return (count + (long)get_global_size(0) - 1) / (long)get_global_size(0); }
SL_INLINE long sl_first(long count) { return (long)get_global_id(0) * (SL_RUNS ? sl_run(count) : 1); }
SL_INLINE long sl_end(long count) { return SL_RUNS ? min(sl_first(count) + sl_run(count), count) : count; }
