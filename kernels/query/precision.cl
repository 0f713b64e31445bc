// Points in more precision than a surface's pieces have, for all that may lie far from the origin.
//
// `wide` is the device's widest type, and `given` is that of the queries. A position is narrowed to `real` only once
// a place nearby has been subtracted from it.
//
// Constants: that of nodes.cl; WIDE; GIVEN.

#include "query/nodes.cl"

typedef JOINED(WIDE, 4) wide4;
typedef GIVEN given;
typedef JOINED(GIVEN, 4) given4;

#define AS_REAL4 JOINED(convert_, JOINED(REAL, 4))
#define AS_WIDE4 JOINED(convert_, JOINED(WIDE, 4))
#define AS_GIVEN4 JOINED(convert_, JOINED(GIVEN, 4))

INLINE given4 load_given(global const given *at) { return (given4)(at[0], at[1], at[2], 0); }
INLINE real4 relative_to(wide4 anchor, given4 point) { return AS_REAL4(AS_WIDE4(point) - anchor); }
