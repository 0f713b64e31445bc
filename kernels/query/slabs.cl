// A cell's *slabs*: a box that follows the cell's own sides. query/cells.py declares the struct.
//
// The box has three unit axes. z is along the cell's normal, and x and y are across its two pairs of sides:
//
//            .-----------.            Over the cell, x is nearly a multiple of s, y of t, and z is nearly constant. So
//      y ^  /           /             the box is thin, however the cell is turned or sheared, and most queries that
//        | /     *-->  /  s           come near its axis-aligned box are turned away by it.
//         '-----------'
//              `-> x                  The bounds hold for any axes, so rounding in those does no harm.
//
// Constants: REAL, QUARTIC.

#include "query/cells.cl"
#include <subdivlab.query.cells:axes_type>
#include <subdivlab.query.cells:slabs_type>

#define LEAST_CROSS_PRODUCT (16 * EPSILON)  // of tangents that are not parallel, if the longer has a size of 1
#define LEAST_SINE 0.02f  // of the angle between two axes

// A vector's coordinates along the axes.
INLINE real4 along_axes(Axes axes, real4 vector) {
    return vector.x * axes.columns[0] + vector.y * axes.columns[1] + vector.z * axes.columns[2];
}

INLINE Axes axes_from(real4 x, real4 y, real4 z) {
    Axes axes = {{(real4)(x.x, y.x, z.x, 0), (real4)(x.y, y.y, z.y, 0), (real4)(x.z, y.z, z.z, 0)}};
    return axes;
}

// Two unit vectors at right angles to a unit vector and to each other (Duff et al. 2017).
INLINE void complete_basis(real4 along, real4 *across, real4 *up) {
    real side = along.z < 0 ? -1 : 1;
    real a = -1 / (side + along.z);
    real b = along.x * along.y * a;
    *across = (real4)(1 + side * along.x * along.x * a, side * b, -side * along.x, 0);
    *up = (real4)(b, side + along.y * along.y * a, -along.y, 0);
}

// The axes for a cell with two tangents. If those are nearly parallel, slabs across both would not bound its length.
// The axes are then at right angles, and one follows the longer tangent.
INLINE Axes axes_beside(real4 along_s, real4 along_t) {
    real length_s = largest(fabs(along_s));
    real length_t = largest(fabs(along_t));
    real4 s = length_s > 0 ? along_s / length_s : (real4)0;
    real4 t = length_t > 0 ? along_t / length_t : (real4)0;
    real4 normal = cross(s, t);
    real sine = largest(fabs(normal));  // roughly
    bool has_width = LESSER(length_s, length_t) > LEAST_CROSS_PRODUCT * GREATER(length_s, length_t);
    if (has_width && sine > LEAST_SINE) {
        normal = normalised(normal);
        return axes_from(normalised(cross(t, normal)), normalised(cross(normal, s)), normal);
    }

    real4 longer = length_s > length_t ? normalised(s) : length_t > 0 ? normalised(t) : (real4)(1, 0, 0, 0);
    real4 across, up;
    complete_basis(longer, &across, &up);
    if (has_width && sine > LEAST_CROSS_PRODUCT) {
        across = unit(cross(normal, longer));
        up = cross(longer, across);
    }
    return length_s > length_t ? axes_from(longer, across, up) : axes_from(across, longer, up);
}

INLINE Piece turned_to(Axes axes, Piece p) {
#define TURN_TERM(k, s_power, t_power) p.c[k] = along_axes(axes, p.c[k]);
    ALL_TERMS(TURN_TERM)
    return p;
}

// Slabs round a box that is given along the axes, and lies up to `far` from the origin. They have no slopes yet.
INLINE Slabs slabs_around(Axes axes, Box box, real far) {
    real4 radius = (box.high - box.low) / 2 + ROUNDING_ROOM * far;
    Slabs slabs = {.axes = axes, .middle = middle_of(box), .radius = radius};
    return slabs;
}

// The slabs of a polynomial that is in a cell's own coordinates.
INLINE Slabs slabs_of(Piece cell) {
    Axes axes = axes_beside(cell.c[S], cell.c[T]);
    Piece p = turned_to(axes, cell);
    Slabs slabs = slabs_around(axes, box_of(p, false), largest(fabs(cell.c[CONSTANT])));

    // All that keeps the cell from being  (a s, b t, 0).  The derivatives of s^i t^j are at most i and j.
    real4 by_s = fabs((real4)(0, p.c[S].yz, 0));
    real4 by_t = fabs((real4)(p.c[T].x, 0, p.c[T].z, 0));
#define ADD_SLOPE_OF_TERM(k, s_power, t_power) \
    by_s += s_power * fabs(p.c[k]);            \
    by_t += t_power * fabs(p.c[k]);
    CURVED_TERMS(ADD_SLOPE_OF_TERM)
    slabs.slope = (real4)(by_s.xy, by_t.xy);
    slabs.rise = (real2)(by_s.z, by_t.z);
    slabs.per_length = 1 / (real2)(p.c[S].x, p.c[T].y);
    return slabs;
}
