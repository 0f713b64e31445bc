// A patch's polynomial: a matrix times its control points. limit/table/records.py lists both.
//
// A regular patch has one matrix, number 0. An extraordinary patch has three for each spline ring (rings.cl), for the
// ring's children 1 to 3, and then one for the tangent plane at its vertex:
//
//      matrix    0  1  2    3  4  5    ...    3 * SPLINE_RINGS
//                ring 0     ring 1            tangent plane
//
// A matrix has a row for each control point, with that point's weights in the polynomial's 16 coefficients.
//
// Constants: REAL, the type of the results; WIDE, that of the control points and the matrices; WIDTH, the columns of
// the data; SPLINE_RINGS.

#include <subdivlab.limit.table.records:PATCH_RECORD>

typedef REAL real;
typedef JOINED(REAL, 3) real3;
typedef JOINED(REAL, 4) real4;
typedef WIDE wide;
typedef JOINED(WIDE, 16) wide16;

#define PATCHES_PER_RING 3

// All that the polynomials are made from.
typedef struct {
    global const PatchRecord *records;
    global const int *indices;  // of the control points, patch after patch
    global const wide16 *matrices;
    global const wide *points;  // rows of WIDTH numbers
} PatchData;

// The 16 coefficients of one column of the data, such as x.
//
// The points are taken relative to the first, so that a small patch far from the origin stays accurate. Moving all
// points changes only the constant coefficient, so the first point is added back there.
static wide16 column_coefficients(PatchData data, PatchRecord record, int matrix, int column) {
    global const int *indices = data.indices + record.first_index;
    global const wide16 *weights = data.matrices + record.first_weights + matrix * record.point_count;

    // A high-valence sector has a set of points for each spline ring: an anchor, and then offsets from that.
    bool high_valence = record.state_rows != 0;
    int ring = min(matrix / PATCHES_PER_RING, SPLINE_RINGS - 1);
    global const wide *points = data.points + (long)ring * record.state_rows * WIDTH + column;
    wide first = points[(long)indices[0] * WIDTH];
    wide origin = high_valence ? 0 : first;

    wide16 sum = 0;
    for (int i = 1; i < record.point_count; ++i) sum += weights[i] * (points[(long)indices[i] * WIDTH] - origin);
    sum.s0 += first;
    return sum;
}
