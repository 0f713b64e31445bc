// A patch's polynomials: each is a matrix times its control points. limit/table/patches.py lists both.
//
// A regular patch has one polynomial, number 0. A single-crease patch has one for each band. An extraordinary patch has
// three for each spline ring (rings.cl), for the ring's children 1 to 3, and then the tangent plane at its vertex.
// Unless its valence is high, one for each of its tips follows (limit/bases/tips.py):
//
//      number    0  1  2    3  4  5    ...    TANGENT_PLANE    FIRST_TIP  ...
//                ring 0     ring 1
//
// A matrix has a row for each control point, with that point's weights in the polynomial's 16 coefficients.
//
// Constants: REAL, the type of the results; WIDE, that of the control points and the matrices; WIDTH, the columns of
// the data.

#include <subdivlab.limit.polynomials:PolynomialCount>
#include <subdivlab.limit.table.entries:EntryKind>
#include <subdivlab.limit.table.matrices:Basis>
#include <subdivlab.limit.table.patches:PATCH_PARAM>
#include <subdivlab.limit.table.patches:patch_record_type>

typedef REAL real;
typedef JOINED(REAL, 3) real3;
typedef JOINED(REAL, 4) real4;
typedef WIDE wide;
typedef JOINED(WIDE, 16) wide16;

#define TANGENT_PLANE (PATCHES_PER_RING * SPLINE_RINGS)  // its origin is the vertex
#define FIRST_TIP (TANGENT_PLANE + 1)

// All that the polynomials are made from.
typedef struct {
    global const PatchRecord *records;
    global const int *indices;  // of the control points, patch after patch
    global const wide16 *matrices;
    global const wide *points;  // rows of WIDTH numbers
} PatchData;

// The kernel parameters that make a PatchData.
#define PATCH_DATA_PARAMETERS                                                       \
    global const PatchRecord *restrict records, global const int *restrict indices, \
        global const wide16 *restrict matrices, global const wide *restrict points

// The steps for which a single-crease patch's crease is wholly sharp.
INLINE int sharp_steps_of(global const PatchRecord *record) { return record->basis - FIRST_SINGLE_CREASE_BASIS; }

// The weights of a patch's control point i in one of its polynomials.
INLINE wide16 weights_of(global const wide16 *matrices, global const PatchRecord *record, int number, int i) {
    global const wide16 *row = matrices + record->first_weights + number * record->point_count + i;
    if (record->param.kind != SINGLE_CREASE) return *row;
    return *row + record->last_sharpness * row[BANDS * record->point_count];
}

// A high-valence sector has a set of points for each spline ring. This is how far they are from those of the first.
INLINE int state_offset_of(global const PatchRecord *record, int number) {
    return min(number / PATCHES_PER_RING, SPLINE_RINGS - 1) * record->state_rows;
}

#define MOST_COLUMNS 4

// The 16 coefficients of each of a few columns of the data, such as x, y and z.
typedef struct {
    wide16 of[MOST_COLUMNS];
} Coefficients;

// Those of `count` columns from `first_column` on, and zeros for the rest. The steps for each column are written out,
// since the sums stay in registers only if every index into them is a constant.
//
// The points are taken relative to the first, so that a small patch far from the origin stays accurate. Moving all
// points changes only the constant coefficient, so the first point is added back there.
INLINE void find_coefficients(Coefficients *sums, PatchData data, int patch, int number, int first_column, int count) {
    global const PatchRecord *record = data.records + patch;
    global const int *indices = data.indices + record->first_index;
    global const wide *points = data.points + (long)state_offset_of(record, number) * WIDTH + first_column;
    global const wide *first = points + (long)indices[0] * WIDTH;
    bool is_relative = record->state_rows != 0;  // already, as in a high-valence sector

#define EACH_COLUMN(STEP) STEP(0) STEP(1) STEP(2) STEP(3)
#define START_SUM(k)   \
    sums->of[k] = 0; \
    wide origin_##k = k < count && !is_relative ? first[k] : 0;
    EACH_COLUMN(START_SUM)
    for (int i = 1; i < record->point_count; ++i) {
        wide16 weights = weights_of(data.matrices, record, number, i);
        global const wide *point = points + (long)indices[i] * WIDTH;
#define ADD_POINT(k) \
    if (k < count) sums->of[k] += weights * (point[k] - origin_##k);
        EACH_COLUMN(ADD_POINT)
    }
#define ADD_FIRST(k) \
    if (k < count) sums->of[k].s0 += first[k];
    EACH_COLUMN(ADD_FIRST)
}
