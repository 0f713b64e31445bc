// Vectors, axis-aligned boxes, and the nodes of a bounding volume hierarchy (BVH). query/bvh.py declares the structs.
//
// Constant: REAL.

#include <subdivlab.query.bvh:box_type>
#include <subdivlab.query.bvh:node_type>

typedef REAL real;
typedef JOINED(REAL, 2) real2;
typedef JOINED(REAL, 8) real8;
typedef JOINED(REAL, 4) real4;  // a point or a direction, whose w means nothing, unless a comment says otherwise

#define AS_REAL2 JOINED(convert_, JOINED(REAL, 2))
#define REAL_IS_DOUBLE (sizeof(real) == 8)
#define DOUBLE_EPSILON 0x1p-52f
#define FLOAT_EPSILON 0x1p-23f
#define EPSILON ((real)(REAL_IS_DOUBLE ? DOUBLE_EPSILON : FLOAT_EPSILON))
#define ROUNDING_ROOM (8 * EPSILON)  // the share by which a bound is loosened, to cover a few operations' rounding
#define ENDLESS ((real)INFINITY)

#define NODE_WIDTH 8  // the children of a node

// The planes of a node.
enum { LOW_X, LOW_Y, LOW_Z, HIGH_X, HIGH_Y, HIGH_Z };

INLINE real inner(real4 a, real4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE real largest(real4 a) { return GREATER(a.x, GREATER(a.y, a.z)); }
INLINE bool is_finite(real4 a) { return fabs(a.x) < ENDLESS && fabs(a.y) < ENDLESS && fabs(a.z) < ENDLESS; }

// A vector scaled to length 1. The first is for one whose length is not far from that, and the second for any.
INLINE real4 normalised(real4 a) { return a / sqrt(inner(a, a)); }
INLINE real4 unit(real4 a) { return normalised(a / largest(fabs(a))); }

INLINE Box empty_box(void) {
    Box box = {(real4)ENDLESS, (real4)-ENDLESS};
    return box;
}

INLINE bool is_empty(Box box) { return !(box.low.x <= box.high.x); }
INLINE real longest_side(Box box) { return largest(box.high - box.low); }

// The halves are added, because the sum could overflow.
INLINE real4 middle_of(Box box) { return box.low / 2 + box.high / 2; }

// For each axis, the largest size of a coordinate in the box.
INLINE real4 furthest_from_origin(Box box) { return GREATER(box.high, -box.low); }

INLINE Box joined(Box a, Box b) {
    Box box = {LESSER(a.low, b.low), GREATER(a.high, b.high)};
    return box;
}

// The box has room for rounding. It is empty if it would not be finite.
INLINE Box box_around(real4 middle, real4 radius) {
    radius += ROUNDING_ROOM * (largest(fabs(middle)) + largest(radius));
    Box box = {middle - radius, middle + radius};
    return is_finite(box.high - box.low) ? box : empty_box();
}
