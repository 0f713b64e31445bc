// Rows of real numbers, and how work-items share them (compute/values.py).
//
// Usually one work-item takes a whole row, as vectors. On a GPU, neighbouring work-items share a wide row, one number
// each at a time, so that memory is touched in order.
//
// Constants:
//     REAL    float or double
//     WIDTH   the numbers in a row
//     LANES   the numbers in a `value`, which a work-item reads or writes at once
//     SPREAD  the work-items that share a row

typedef REAL real;
typedef JOINED(REAL, 3) real3;

// READ and WRITE are macros so that they serve both global and local memory.
#if LANES == 1
typedef real value;
#define READ(address) (*(address))
#define WRITE(address, x) (*(address) = (x))
#else
typedef JOINED(REAL, LANES) value;
#define READ(address) JOINED(vload, LANES)(0, address)
#define WRITE(address, x) JOINED(vstore, LANES)(x, 0, address)
#endif

INLINE value load(global const real *rows, ptrdiff_t row) { return READ(rows + row * WIDTH); }
INLINE void store(global real *rows, ptrdiff_t row, value x) { WRITE(rows + row * WIDTH, x); }

// The number of this work-item, if those that share a row count as one.
INLINE uint row_worker(void) { return (uint)get_global_id(0) / SPREAD; }

// A work-item visits the columns at which its values start like this:
//
//     for (int column = first_column(); column != NO_COLUMN; column = next_column(column))
#define NO_COLUMN (-1)

INLINE int first_column(void) { return (uint)get_global_id(0) % SPREAD * LANES; }

// The last value of a row may overlap the one before it.
INLINE int next_column(int column) {
    if (SPREAD * LANES >= WIDTH) return NO_COLUMN;  // a constant, so narrow rows have no loop at all
    int following = column + SPREAD * LANES;
    return following < WIDTH ? min(following, WIDTH - LANES) : NO_COLUMN;
}
