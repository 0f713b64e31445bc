// Rows of WIDTH real numbers, read and written LANES at a time.
//
// On a GPU, neighbouring work-items take the components of one row, so that memory is touched in order:
// LANES is 1 and SPREAD, the number of work-items that share a row, is the width. On a CPU, one work-item takes
// the whole row as vectors: SPREAD is 1.
//
// Constants: REAL, WIDTH, LANES, SPREAD.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOINED_(a, b) a##b
#define JOINED(a, b) JOINED_(a, b)
#define INLINE static inline __attribute__((always_inline))
// The hint stops Intel's compiler from vectorising across work-items, which are already vectors.
#define KERNEL kernel __attribute__((vec_type_hint(float4))) void

typedef REAL real;
typedef JOINED(REAL, 3) real3;

#if LANES == 1
typedef real value;
#define READ(address) (*(address))
#define WRITE(address, x) (*(address) = (x))
#else
typedef JOINED(REAL, LANES) value;
#define READ(address) JOINED(vload, LANES)(0, address)
#define WRITE(address, x) JOINED(vstore, LANES)(x, 0, address)
#endif

INLINE value load(global const real *rows, int row) { return READ(rows + (size_t)(uint)row * WIDTH); }
INLINE void store(global real *rows, int row, value x) { WRITE(rows + (size_t)(uint)row * WIDTH, x); }

// Runs a statement for each of this work-item's columns. The last vector may overlap the one before it.
#define EACH_COLUMN(column, item)                                                                           \
    for (int next_ = (item) % SPREAD * LANES, column = next_, more_ = 1; more_;                             \
         next_ += SPREAD * LANES, more_ = SPREAD * LANES < WIDTH && next_ < WIDTH, column = min(next_, WIDTH - LANES))

// A vector scaled to length 1, however long or short it is.
INLINE real3 unit(real3 v) {
    v /= fmax(fmax(fabs(v.x), fabs(v.y)), fabs(v.z));
    return v / sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}
