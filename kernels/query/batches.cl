// Reading one row of an input that all queries may share (query/batches.py).
//
// Constants: REAL, WIDE, GIVEN.

#include "query/precision.cl"
#include <subdivlab.query.batches:STRIDE>

// The element at which a row starts.
INLINE long start_of_row(Stride stride, long row) { return stride.start + row * stride.step; }

INLINE given4 vector_in_row(global const given *vectors, Stride stride, long row) {
    global const given *vector = vectors + start_of_row(stride, row);
    return (given4)(vector[0], vector[1], vector[2], 0);
}
