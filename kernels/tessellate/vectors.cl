// The number types of tessellation, and a little vector algebra.
//
// Constant: REAL, which is float or double.

typedef REAL real;
typedef JOINED(REAL, 2) real2;
typedef JOINED(REAL, 3) real3;
typedef JOINED(REAL, 4) real4;

// These are spelled out, since a CPU's driver guards the built-in ones against overflow, slowly.
INLINE real inner(real3 a, real3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE real squared(real3 v) { return inner(v, v); }
INLINE real magnitude(real3 v) { return sqrt(squared(v)); }

INLINE real largest_of(real a, real b, real c) { return GREATER(GREATER(a, b), c); }
INLINE real least_of(real a, real b, real c) { return LESSER(LESSER(a, b), c); }
INLINE real largest_part(real3 v) { return largest_of(fabs(v.x), fabs(v.y), fabs(v.z)); }
