// From a sample's place in a patch to its place in one polynomial, for LANES samples at once.
//
// A regular patch is one polynomial, and a single-crease patch is three bands. An extraordinary patch is a sequence of
// spline rings that close in on its vertex (Stam 1998). Each is half the size of the one before, and is three
// polynomials, its children 1 to 3:
//
//      y
//      1 +-------+-------+        +                 Ring r has the samples whose distance from the vertex is from
//        |       |       |        | \               2**-(r + 1) to 2**-r. That distance is max(x, y) in a quad, and
//        |   3   |   2   |        |2  \             x + y in a triangle.
//        +---+---+-------+        +----+
//        | 3 | 2 |       |        |\\ 3| \          A sample that is nearer than the last ring counts as the vertex.
//        +---+---+   1   |        +-+ \|1  \        It takes the origin of one more polynomial, the tangent plane.
//        |...| 1 |       |        *-+--+----+
//      0 *---+---+-------+ x
//
// Constants: SIDES, of a face.

#include "limit/lanes.cl"
#include "limit/polynomials.cl"

// Where samples are in a square or a triangle, whose coordinates (s, t) run from 0 to 1.
typedef struct {
    coordinates s, t;
    reals scale;  // ds/du and dt/dv. It is negative in a cell that is upside down
} CellPoints;

// One coordinate after a turn: per_s * s + offset + per_t * t.
typedef struct {
    ints per_s, offset, per_t;
} TurnedAxis;

// A change from coordinates (s, t) to coordinates (x, y) that start at another corner.
typedef struct {
    TurnedAxis x, y;
} Turn;

// Which of a patch's polynomials holds each sample, and where in that polynomial the sample is.
typedef struct {
    ints number;  // as polynomials.cl numbers them
    reals s, t;
    reals ds_du, dt_du, ds_dv, dt_dv;
} PolynomialPoints;

INLINE ints by_corner(ints corner, int at_0, int at_1, int at_2, int at_3) {
    ints value = at_0;
    value = pick(corner == 1, at_1, value);
    value = pick(corner == 2, at_2, value);
    if (SIDES == 4) value = pick(corner == 3, at_3, value);
    return value;
}

//      corner          0       1               2               3
//      quad        (s, t)  (t, 1 - s)      (1 - s, 1 - t)  (1 - t, s)
//      triangle    (s, t)  (t, 1 - s - t)  (1 - s - t, s)
INLINE Turn turn_to(ints corner) {
    Turn turn;
    turn.x.per_s = by_corner(corner, 1, 0, -1, 0);
    turn.x.offset = by_corner(corner, 0, 0, 1, 1);
    if (SIDES == 4) {
        turn.x.per_t = by_corner(corner, 0, 1, 0, -1);
        turn.y.offset = by_corner(corner, 0, 1, 1, 0);
        turn.y.per_t = turn.x.per_s;
    } else {
        turn.x.per_t = by_corner(corner, 0, 1, -1, 0);
        turn.y.offset = by_corner(corner, 0, 1, 0, 0);
        turn.y.per_t = by_corner(corner, 1, -1, 0, 0);
    }
    turn.y.per_s = -turn.x.per_t;
    return turn;
}

INLINE coordinates turned(TurnedAxis axis, CellPoints at) {
    return TO(UV, axis.per_s) * at.s + TO(UV, axis.offset) + TO(UV, axis.per_t) * at.t;
}

// The ring that holds (x, y), or SPLINE_RINGS at the vertex. If the coordinates are doubles, rounding the distance to
// a float may give the next ring out, which the sample then misses by a hair.
INLINE ints ring_holding(coordinates x, coordinates y) {
    floats distance = TO(float, SIDES == 4 ? max(x, y) : x + y);
    return clamp(-1 - exponent_of(distance), (ints)0, (ints)SPLINE_RINGS);
}

// The child of a ring that holds (x, y), in units of the children's size.
INLINE ints child_of_ring(coordinates x, coordinates y) {
    // Rounding may leave max(x, y) just below 1. The border then comes down to it, since a ring has no child 0.
    coordinates border = SIDES == 4 ? min(max(x, y), (coordinates)1) : (coordinates)1;
    conditions right = WHERE(x >= border);
    conditions up = WHERE(y >= border);
    if (SIDES == 4) return pick(up, pick(right, 2, 3), 1);
    return pick(right, 1, pick(up, 2, 3));
}

// The origin of each child, in the same units: ORIGINS in mesh/numbering.py.
INLINE ints origin_x_of(ints child) { return pick(child == 1 || child == (SIDES == 4 ? 2 : 3), 1, 0); }
INLINE ints origin_y_of(ints child) { return pick(child >= 2, 1, 0); }

// `corner` is where the vertex of an extraordinary patch is, or where a single crease starts. Other patches go the same
// way, but to no effect: their ring and their child are 0, and their zoom is 1.
INLINE PolynomialPoints enter_patches(CellPoints at, conditions extraordinary, ints corner) {
    Turn turn = turn_to(corner);
    coordinates x = turned(turn.x, at);
    coordinates y = turned(turn.y, at);

    ints ring = pick(extraordinary, ring_holding(x, y), 0);
    conditions at_vertex = ring == SPLINE_RINGS;
    conditions in_ring = extraordinary && ring < SPLINE_RINGS;  // Oclgrind gets `!at_vertex` wrong for vectors

    // Zoom in until the ring's children have size 1.
    floats zoom = power_of_two(pick(in_ring, ring + 1, 0));
    x *= TO(UV, zoom);
    y *= TO(UV, zoom);
    ints child = pick(in_ring, child_of_ring(x, y), 0);

    // A triangle's child 3 is upside down, so its coordinates run backward. At the vertex they are both 0.
    ints direction = pick(SIDES == 3 && child == 3, -1, 1);
    coordinates stretch = TO(UV, pick(at_vertex, 0, direction));
    reals scale = at.scale * TO(REAL, zoom * TO(float, direction));

    PolynomialPoints found;
    found.number = PATCHES_PER_RING * ring + pick(in_ring, child - 1, 0);
    found.s = TO(REAL, (x - TO(UV, origin_x_of(child))) * stretch);
    found.t = TO(REAL, (y - TO(UV, origin_y_of(child))) * stretch);
    found.ds_du = scale * TO(REAL, turn.x.per_s);
    found.dt_du = scale * TO(REAL, turn.y.per_s);
    found.ds_dv = scale * TO(REAL, turn.x.per_t);
    found.dt_dv = scale * TO(REAL, turn.y.per_t);
    return found;
}

// From a place in a single-crease patch to that in one of its bands, which limit/bases/single_crease.py draws.
// Samples in other patches have NO_CREASE for their `sharp_steps`, and stay as they are.
#define NO_CREASE (-1)

INLINE void enter_bands(PolynomialPoints *at, ints sharp_steps) {
    reals width = TO(REAL, power_of_two(-sharp_steps));
    conditions is_creased = sharp_steps != NO_CREASE;
    conditions in_far_band = sharp_steps > 0 && WHERE(at->t >= width);
    conditions beyond_first = is_creased && WHERE(2 * at->t >= width);
    ints band = pick(in_far_band, 2, pick(beyond_first, 1, 0));

    // Band k starts at k / 2 of the width. The far one goes on to 1, as a patch with no crease does.
    reals start = TO(REAL, band) * width / 2;
    reals is_narrow = TO(REAL, pick(in_far_band, 0, pick(is_creased, 1, 0)));
    reals zoom = 1 / (is_narrow * width / 2 + (1 - is_narrow) * (1 - start));
    at->number += band;
    at->t = (at->t - start) * zoom;
    at->dt_du *= zoom;
    at->dt_dv *= zoom;
}
