// Where a ray crosses a surface.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/surfaces.cl"

typedef struct {
    real t;
    PiecePoint point;
    int sign;  // 1 if the ray goes with the normal, -1 if against it, and 0 if that is not known
    bool is_clear;  // of the cell's sides by more than the tolerance, so that it is surely no other cell's
} Crossing;
