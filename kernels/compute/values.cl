// Rows of WIDTH real numbers, read and written LANES at a time.
//
// Usually one work-item takes a whole row, as vectors. On a GPU, neighbouring work-items share a wide row, so that
// memory is touched in order: LANES is then 1, and SPREAD is the number that share it.
//
// Constants: REAL, WIDTH, LANES, SPREAD.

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

INLINE value load(global const real *rows, int row) { return READ(rows + (ptrdiff_t)row * WIDTH); }
INLINE void store(global real *rows, int row, value x) { WRITE(rows + (ptrdiff_t)row * WIDTH, x); }

// Runs a statement for each of this work-item's columns. The last vector may overlap the one before it.
#define EACH_COLUMN(column, item)                                                                           \
    for (int next_ = (item) % SPREAD * LANES, column = next_, more_ = 1; more_;                             \
         next_ += SPREAD * LANES, more_ = SPREAD * LANES < WIDTH && next_ < WIDTH, column = min(next_, WIDTH - LANES))

// A vector scaled to length 1, however long or short it is.
INLINE real3 unit(real3 v) {
    v /= fmax(fmax(fabs(v.x), fabs(v.y)), fabs(v.z));
    return v / sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}
