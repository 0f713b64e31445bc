// Storing the polynomials that most samples will need. One work-item stores one. limit/polynomials.py launches this.
//
// The regular patches come first. Then each extraordinary patch has those of its first `stored_rings` spline rings:
//
//      [ regular 0 | regular 1 | ... | extraordinary 0: ring 0, ring 1, ... | extraordinary 1: ring 0, ... | ... ]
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

// The kernel parameters that make a PatchData.
#define PATCH_DATA_PARAMETERS                                                       \
    global const PatchRecord *restrict records, global const int *restrict indices, \
        global const wide16 *restrict matrices, global const wide *restrict points

// Fills in one column of a chunk. Padding is zero.
INLINE void set_column(Polynomial *p, PatchData data, PatchRecord record, int matrix, int chunk, int in_chunk) {
    if (in_chunk >= PITCH) return;
    int column = CHUNK_COLUMNS * chunk + in_chunk;
    wide16 coefficients = column < WIDTH ? column_coefficients(data, record, matrix, column) : (wide16)0;
#define SET_COEFFICIENT(i, component) p->numbers[i * PITCH + in_chunk] = coefficients.component;
    UNROLLED_16(SET_COEFFICIENT)
}

INLINE Polynomial polynomial_of(PatchData data, int patch, int matrix, int chunk) {
    PatchRecord record = data.records[patch];
    Polynomial p;
    set_column(&p, data, record, matrix, chunk, 0);
    set_column(&p, data, record, matrix, chunk, 1);
    set_column(&p, data, record, matrix, chunk, 2);
    set_column(&p, data, record, matrix, chunk, 3);
    return p;
}

KERNEL store_patches(PATCH_DATA_PARAMETERS, PatchCounts counts, int count, global Polynomial *restrict stored) {
    int place = get_global_id(0);
    if (place >= count) return;

    int patch = place;
    int matrix = 0;
    if (place >= counts.regular_count) {
        int per_patch = PATCHES_PER_RING * counts.stored_rings;
        int among_rings = place - counts.regular_count;
        patch = counts.regular_count + among_rings / per_patch;
        matrix = among_rings % per_patch;
    }

    PatchData data = {records, indices, matrices, points};
    for (int chunk = 0; chunk < CHUNKS; ++chunk)
        stored[(size_t)place * CHUNKS + chunk] = polynomial_of(data, patch, matrix, chunk);
}
