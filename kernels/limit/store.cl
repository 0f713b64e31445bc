// Polynomials in the type of the results, and where those that most samples need are stored (store_patches.cl).
//
// They come in the order of the records. An extraordinary patch has those of its first `stored_rings` spline rings:
//
//      [ regular 0 | regular 1 | ... | single-crease 0: its bands | ... | extraordinary 0: ring 0, ring 1, ... | ... ]
//
// Wide data are cut into chunks of four columns, and each of those places has a Polynomial for every chunk.
//
// Constants: WIDTH, the columns of the data; CHUNK_COLUMNS, which is 4; PITCH, the numbers in a coefficient: a chunk's
// columns and any padding.

#include "limit/polynomials.cl"
#include <subdivlab.limit.polynomials:COUNTS>

#define CHUNKS ((WIDTH + CHUNK_COLUMNS - 1) / CHUNK_COLUMNS)

// 16 coefficients of PITCH numbers, in the order of POWERS in limit/bases/regular.py.
#define POLYNOMIAL_VECTORS (4 * PITCH)
typedef union {
    real numbers[16 * PITCH];
    real4 vectors[POLYNOMIAL_VECTORS];
} Polynomial;

// STEP(i, component) for i from 0 to 15, with the name of a vector's component i. The compilers for CPUs would keep a
// loop, and with it they would keep the polynomial in memory and not in registers.
#define UNROLLED_16(STEP)                             \
    STEP(0, s0) STEP(1, s1) STEP(2, s2) STEP(3, s3)   \
    STEP(4, s4) STEP(5, s5) STEP(6, s6) STEP(7, s7)   \
    STEP(8, s8) STEP(9, s9) STEP(10, sa) STEP(11, sb) \
    STEP(12, sc) STEP(13, sd) STEP(14, se) STEP(15, sf)

// Fills in one column of a chunk, if there is room for it.
INLINE void set_column(Polynomial *p, int in_chunk, wide16 coefficients) {
    if (in_chunk >= PITCH) return;
#define SET_COEFFICIENT(i, component) p->numbers[i * PITCH + in_chunk] = coefficients.component;
    UNROLLED_16(SET_COEFFICIENT)
}

INLINE Polynomial polynomial_of(PatchData data, int patch, int number, int chunk) {
    int first_column = CHUNKS > 1 ? CHUNK_COLUMNS * chunk : 0;
    bool is_full = WIDTH % CHUNK_COLUMNS == 0;
    Coefficients columns;
    find_coefficients(&columns, data, patch, number, first_column, is_full ? CHUNK_COLUMNS : WIDTH - first_column);
    Polynomial p;
    set_column(&p, 0, columns.of[0]);
    set_column(&p, 1, columns.of[1]);
    set_column(&p, 2, columns.of[2]);
    set_column(&p, 3, columns.of[3]);
    return p;
}

// Where the polynomials of the spline rings start.
INLINE int first_ring_place(PatchCounts counts) {
    return counts.first_single_crease + BANDS * (counts.first_extraordinary - counts.first_single_crease);
}

// A launch's second dimension is the frames of the data. These are where this frame's arrays start.
INLINE long first_number_of_frame(PatchCounts counts) { return get_global_id(1) * counts.point_count * WIDTH; }
INLINE long first_stored_of_frame(PatchCounts counts) { return get_global_id(1) * counts.stored_count * CHUNKS; }
