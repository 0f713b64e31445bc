// A patch's polynomial: a matrix times its control points (limit/table/records.py).
//
// A regular patch has one matrix. A leaf has three for each depth, for its children 1 to 3, and a last one for the
// tangent plane at its vertex. A stored polynomial is 16 coefficients of PITCH numbers for each 4 columns of data.
// The regular patches come first, and then the first few depths of each leaf. One work-item stores one.
//
// Constants: REAL, and WIDE for the control points; WIDTH; PITCH; SIDES; SPLINE_RINGS.

#include <subdivlab.limit.polynomials:COUNTS>
#include <subdivlab.limit.table.records:PATCH_RECORD>

typedef REAL real;
typedef JOINED(REAL, 3) real3;
typedef JOINED(REAL, 4) real4;
typedef WIDE wide;
typedef JOINED(WIDE, 16) wide16;

#define CHUNKS ((WIDTH + 3) / 4)

typedef struct {
    global const PatchRecord *records;
    global const int *indices;
    global const wide16 *matrices;
    global const wide *points;
} PatchData;

typedef union {
    real4 vectors[4 * PITCH];
    real numbers[16 * PITCH];
} Polynomial;

#define TABLE_PARAMETERS                                                                               \
    PatchCounts counts, global const PatchRecord *restrict records, global const int *restrict indices,            \
        global const wide16 *restrict matrices, global const wide *restrict points

// One column's coefficients. Points are taken relative to the first, so that a small patch far out stays accurate.
static wide16 column_coefficients(PatchData table, PatchRecord record, int matrix, int column) {
    global const int *indices = table.indices + record.first_index;
    global const wide16 *weights = table.matrices + record.first_weights + matrix * record.point_count;
    global const wide *points = table.points + (long)min(matrix / 3, SPLINE_RINGS - 1) * record.state_rows * WIDTH + column;
    wide first = points[(long)indices[0] * WIDTH], origin = record.state_rows ? 0 : first;  // a hub's are relative already
    wide16 sum = 0;
    for (int i = 1; i < record.point_count; ++i) sum += weights[i] * (points[(long)indices[i] * WIDTH] - origin);
    sum.s0 += first;
    return sum;
}

INLINE void set_lane(Polynomial *p, PatchData table, PatchRecord record, int matrix, int chunk, int lane) {
    if (lane >= PITCH) return;
    wide16 c = 4 * chunk + lane < WIDTH ? column_coefficients(table, record, matrix, 4 * chunk + lane) : (wide16)0;
#define SET(i) p->numbers[0x##i * PITCH + lane] = c.s##i;
    SET(0) SET(1) SET(2) SET(3) SET(4) SET(5) SET(6) SET(7) SET(8) SET(9) SET(a) SET(b) SET(c) SET(d) SET(e) SET(f)
}

INLINE Polynomial polynomial(PatchData table, int record, int matrix, int chunk) {
    Polynomial p;
    PatchRecord found = table.records[record];
    set_lane(&p, table, found, matrix, chunk, 0), set_lane(&p, table, found, matrix, chunk, 1);
    set_lane(&p, table, found, matrix, chunk, 2), set_lane(&p, table, found, matrix, chunk, 3);
    return p;
}

KERNEL store_patches(TABLE_PARAMETERS, int count, global Polynomial *restrict stored) {
    PatchData table = {records, indices, matrices, points};
    int patch = get_global_id(0), beyond = patch - counts.regular_count, each = max(3 * counts.stored_depths, 1);
    if (patch >= count) return;
    int record = beyond < 0 ? patch : counts.regular_count + beyond / each, matrix = beyond < 0 ? 0 : beyond % each;
    for (int chunk = 0; chunk < CHUNKS; ++chunk)
        stored[(size_t)patch * CHUNKS + chunk] = polynomial(table, record, matrix, chunk);
}
