// Points in more precision than a surface's pieces have, for all that may lie far from the origin.
//
// A position is narrowed to `real` only once an anchor, which is a point nearby, has been subtracted from it.
//
// Constants: REAL; WIDE, the device's widest type; GIVEN, the type of the queries.

#include "query/boxes.cl"

typedef WIDE wide;
typedef JOINED(WIDE, 4) wide4;
typedef GIVEN given;
typedef JOINED(GIVEN, 4) given4;

#define WIDE_IS_DOUBLE (sizeof(wide) == 8)
#define AS_REAL4 JOINED(convert_, JOINED(REAL, 4))
#define AS_REAL16 JOINED(convert_, JOINED(REAL, 16))
#define AS_WIDE4 JOINED(convert_, JOINED(WIDE, 4))
#define AS_GIVEN4 JOINED(convert_, JOINED(GIVEN, 4))

INLINE real4 relative_to(wide4 anchor, given4 point) { return AS_REAL4(AS_WIDE4(point) - anchor); }
