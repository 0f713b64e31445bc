// An instance, made ready for rays.

typedef struct {
    real4 inverse[3], translation;  // the rows of the inverse of the transform's linear part
    int surface, row, id, mask;  // `row` is its place among the instances as given
} Placed;

INLINE real4 times(const real4 rows[3], real4 a) {
    return (real4)(inner(rows[0], a), inner(rows[1], a), inner(rows[2], a), 0);
}
