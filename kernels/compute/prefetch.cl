// Asking a CPU to fetch memory that will be needed soon.
//
// OpenCL's own prefetch does nothing on PoCL and on Intel's CPU driver, but they have Clang's.
//
// Constant: PREFETCH, if the device is a CPU and its compiler has that (compute/runtime.py).

#define CACHE_LINE_BYTES 64

// Cache line number `line` from an address on, unless that is beyond so many `bytes`.
INLINE void prefetch_line(global const void *address, int line, int bytes) {
#if PREFETCH
    private const char *first = (private const char *)(size_t)address;
    if (line * CACHE_LINE_BYTES < bytes) __builtin_prefetch(first + line * CACHE_LINE_BYTES);
#endif
}

// Up to eight lines. A CPU's compiler would keep a loop.
INLINE void prefetch_bytes(global const void *address, int bytes) {
    prefetch_line(address, 0, bytes);
    prefetch_line(address, 1, bytes);
    prefetch_line(address, 2, bytes);
    prefetch_line(address, 3, bytes);
    prefetch_line(address, 4, bytes);
    prefetch_line(address, 5, bytes);
    prefetch_line(address, 6, bytes);
    prefetch_line(address, 7, bytes);
}
