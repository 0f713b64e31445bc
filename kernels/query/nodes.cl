// Boxes, and the nodes of a bounding volume hierarchy (query/bvh.py).
//
// Constant: REAL.

typedef REAL real;
typedef JOINED(REAL, 2) real2;
typedef JOINED(REAL, 4) real4;  // a point or a direction, unless said otherwise. Its w means nothing

#define EPSILON ((real)(sizeof(real) == 4 ? 0x1p-23f : 0x1p-52f))
#define ENDLESS ((real)INFINITY)

typedef struct {
    real4 low, high;
} Box;

// Four children, one in each lane. A child is a node, or ~leaf. Lanes with no child have an empty box.
typedef struct {
    real4 planes[6];  // low x, y, z and high x, y, z
    union {
        int children[4];
        real4 padding[2];
    };
} Node;

INLINE real inner(real4 a, real4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE real largest(real4 a) { return GREATER(a.x, GREATER(a.y, a.z)); }
INLINE bool is_finite(real4 a) { return fabs(a.x) < ENDLESS && fabs(a.y) < ENDLESS && fabs(a.z) < ENDLESS; }

INLINE real4 unit(real4 a) {
    a /= largest(fabs(a));
    return a / sqrt(inner(a, a));
}

INLINE Box no_box(void) {
    Box box = {(real4)ENDLESS, (real4)-ENDLESS};
    return box;
}

INLINE bool is_empty(Box box) { return !(box.low.x <= box.high.x); }

INLINE Box joined(Box a, Box b) {
    Box box = {LESSER(a.low, b.low), GREATER(a.high, b.high)};
    return box;
}

// With room for rounding. A box that is not finite is empty.
INLINE Box box_around(real4 middle, real4 radius) {
    radius += 8 * EPSILON * (largest(fabs(middle)) + largest(radius));
    Box box = {middle - radius, middle + radius};
    return is_finite(box.high - box.low) ? box : no_box();
}
