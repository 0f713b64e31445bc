// A ray as the query of search.cl.
//
// Pieces are seen along the ray, so that a crossing is a root of (x, y), and z is its t. Each cell goes through
// these steps, in `visit_cell`:
//
//     1. Drop it if its bounds prove that it has no root.
//     2. If they prove that it has one at most, as in Krawczyk's test (Toth 1985), try Newton's method.
//     3. If that has not decided, divide it, unless it is flat.
//     4. A flat cell is crossed if it comes within the tolerance of the ray.
//
// The tolerance is wider than any crack between pieces, so no ray slips through.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC; SPLINE_RINGS, WIDTH.

#include "query/search.cl"

#define CONTRACTION 0.9f  // the spectral radius up to which Newton's method is tried. The proof needs less than 1
#define MOST_NEWTON_STEPS 6
#define CONVERGED_STEP 0x1p-8f  // in a cell's coordinates
#define LEAST_SLOPE 0x1p-60f  // stands in for a direction's smaller components, so that their inverses are finite

typedef struct {
    real t;
    PiecePoint point;
    int sign;  // 1 if the ray goes with the normal, -1 if against it, and 0 if that is not known
    bool is_clear;  // of the cell's sides by more than the tolerance, so that it is surely no other cell's
} Crossing;

// What a kernel keeps of a ray's crossings. raycast.cl and inside.cl each define this struct, and `collect`.
typedef struct Collector Collector;

typedef struct Query {
    real4 origin;
    real4 inverse_direction;
    int4 entry_planes;  // for each axis, the plane by which the ray enters a box
    real start, limit;  // the range of t, counted from `origin`

    // The rest is set only for a ray at a surface.
    given skipped;  // the t at which `origin` lies on the ray as it was given
    real tolerance;
    real scale;  // lengths across the ray are multiplied by this, which makes the surface's size 1
    real4 frame[3];  // the columns of the matrix that takes a vector into the ray's frame
    Collector *collector;
} RayQuery;

// Gets each crossing from the ray's `start` to its `limit`, in no fixed order. It may lower the limit.
INLINE void collect(Collector *collector, RayQuery *ray, Crossing crossing);

INLINE real limit_of(const RayQuery *ray) { return ray->limit; }
INLINE real tolerance_of(const RayQuery *ray) { return ray->tolerance; }

// ---- Setting a ray up

// A limit is finite, so that the ENDLESS nearness of a box that is missed lies beyond it.
// The power of FLT_MAX is a huge double, written so that it compiles on a device that has none.
INLINE real longest_t(void) { return REAL_IS_DOUBLE ? (real)FLT_MAX * FLT_MAX * FLT_MAX * FLT_MAX : (real)FLT_MAX; }

// A ray that can go down a BVH, and no further.
INLINE RayQuery ray_through_boxes(real4 origin, real4 direction, real start, real limit) {
    real4 least = (real4)(largest(fabs(direction)) * LEAST_SLOPE);
    real4 inverse = 1 / (fabs(direction) < least ? least : direction);
    RayQuery ray = {origin, inverse};
    ray.entry_planes.x = inverse.x < 0 ? HIGH_X : LOW_X;
    ray.entry_planes.y = inverse.y < 0 ? HIGH_Y : LOW_Y;
    ray.entry_planes.z = inverse.z < 0 ? HIGH_Z : LOW_Z;
    ray.start = GREATER(start, -longest_t());
    ray.limit = LESSER(limit, longest_t());
    return ray;
}

// The t at which a ray from afar passes the middle of a box, or 0 if it starts near. `along` is its unit direction.
INLINE given t_beside(Box box, given4 origin, given4 direction, real4 along) {
    given4 distances = (AS_GIVEN4(middle_of(box)) - origin) * AS_GIVEN4(along);
    given4 speeds = direction * AS_GIVEN4(along);
    given distance = distances.x + distances.y + distances.z;
    given speed = speeds.x + speeds.y + speeds.z;
    return fabs(distance) > longest_side(box) ? distance / speed : 0;
}

// The frame's x and y are two directions across the ray (Duff et al. 2017), and its z counts t.
INLINE void set_frame(RayQuery *ray, real4 along, real speed) {
    real side = along.z < 0 ? -1 : 1;
    real a = -1 / (side + along.z);
    real b = along.x * along.y * a;
    real4 across = (real4)(1 + side * along.x * along.x * a, side * b, -side * along.x, 0);
    real4 up = (real4)(b, side + along.y * along.y * a, -along.y, 0);
    real4 scales = (real4)(ray->scale, ray->scale, 1 / speed, 0);
    ray->frame[0] = scales * (real4)(across.x, up.x, along.x, 0);
    ray->frame[1] = scales * (real4)(across.y, up.y, along.y, 0);
    ray->frame[2] = scales * (real4)(across.z, up.z, along.z, 0);
}

// `origin` is relative to the surface's anchor.
INLINE RayQuery ray_at_surface(given4 origin, given4 direction, given start, given limit, const BottomLevel *bottom,
                               int surface, Collector *collector) {
    Box bounds = bottom->bounds[surface];
    real4 heading = AS_REAL4(direction);
    real4 along = unit(heading);
    // A ray from afar starts again beside the surface. Subtracting a far origin would cost the pieces their precision.
    given skipped = t_beside(bounds, origin, direction, along);
    real4 near_origin = AS_REAL4(fma((given4)skipped, direction, origin));

    RayQuery ray = ray_through_boxes(near_origin, heading, start - skipped, limit - skipped);
    ray.skipped = skipped;
    ray.tolerance = crack_width(bottom, surface);
    ray.scale = 1 / longest_side(bounds);
    ray.collector = collector;
    set_frame(&ray, along, inner(along, heading));
    if (!is_finite(near_origin) || !is_finite(along)) ray.limit = NAN;  // nothing is within that
    return ray;
}

// ---- Boxes and pieces, as the ray sees them

// The slab test: the t at which the ray enters each child's box, or ENDLESS. A lane is a child.
INLINE real4 nearness_of_children(const RayQuery *ray, global const BvhNode *node) {
    real4 origin = ray->origin;
    real4 inverse = ray->inverse_direction;
    int4 entry = ray->entry_planes;
    real4 in_x = (node->planes[entry.x] - origin.x) * inverse.x;
    real4 in_y = (node->planes[entry.y] - origin.y) * inverse.y;
    real4 in_z = (node->planes[entry.z] - origin.z) * inverse.z;
    // It leaves by the other plane of each pair.
    real4 out_x = (node->planes[LOW_X + HIGH_X - entry.x] - origin.x) * inverse.x;
    real4 out_y = (node->planes[LOW_Y + HIGH_Y - entry.y] - origin.y) * inverse.y;
    real4 out_z = (node->planes[LOW_Z + HIGH_Z - entry.z] - origin.z) * inverse.z;
    real4 in = GREATER(GREATER(in_x, in_y), GREATER(in_z, (real4)ray->start));
    real4 out = LESSER(LESSER(out_x, out_y), out_z);
    return in <= out + ROUNDING_ROOM * fabs(out) ? in : (real4)ENDLESS;
}

INLINE real4 in_ray_frame(const RayQuery *ray, real4 vector) {
    return vector.x * ray->frame[0] + vector.y * ray->frame[1] + vector.z * ray->frame[2];
}

INLINE Piece seen_by(const RayQuery *ray, Piece p) {
    p.c[CONSTANT] -= ray->origin;
#define TURN_TERM(k, s_power, t_power) p.c[k] = in_ray_frame(ray, p.c[k]);
    ALL_TERMS(TURN_TERM)
    return p;
}

// The signed area that two vectors span, seen along the ray.
INLINE real wedge(real4 a, real4 b) { return a.x * b.y - a.y * b.x; }

// Whether a point is within `gap` of the ray. Here and below, `gap` is the tolerance in the ray's frame.
INLINE bool touches(real4 point, real gap) { return point.x * point.x + point.y * point.y <= gap * gap; }

// The (s, t) at which the tangent plane at a polynomial's origin meets the ray, by Cramer's rule.
INLINE real2 newton_step(Piece p) {
    return (real2)(wedge(p.c[T], p.c[CONSTANT]), wedge(p.c[CONSTANT], p.c[S])) / wedge(p.c[S], p.c[T]);
}

// ---- Reporting a crossing

// Whether a point of a cell, where the tangents are those of `p`, is further than `gap` from the cell's sides.
// Seen along the ray, a side is as far away as it is in (s, t), times the area, over the length of its tangent.
INLINE bool is_clear_of_sides(Piece p, real2 at, bool halved, real gap) {
    real area = fabs(wedge(p.c[S], p.c[T]));
    real2 room = (1 - fabs(at)) * area;
    bool is_clear = room.x > gap * length(p.c[T].xy) && room.y > gap * length(p.c[S].xy);
    if (!halved) return is_clear;
    return is_clear && -(at.x + at.y) * area > gap * length(p.c[S].xy - p.c[T].xy);
}

// The crossing at a point of a cell, where the tangents are those of `p`.
INLINE Crossing crossing_at(Piece p, real t, PieceId id, CellSquare square, real2 at, real gap) {
    int facing = (int)sign(wedge(p.c[S], p.c[T]));
    Crossing crossing = {t, {id, in_piece(square, at)}, facing, is_clear_of_sides(p, at, square.halved, gap)};
    return crossing;
}

INLINE void report(RayQuery *ray, Crossing crossing) {
    if (crossing.t >= ray->start && crossing.t <= ray->limit) collect(ray->collector, ray, crossing);
}

// ---- Step 1: bounds on a cell
//
// Across the ray, a cell is  constant + J (s, t) + curved terms,  where the columns of J are its tangents. Multiplying
// by the adjugate of J "straightens" it: the linear terms become  area * (s, t),  with `area` the determinant of J.
// Bounds on the straightened cell follow its own sides, so they are tight however it is turned or sheared.

typedef struct {
    real2 by_x, by_y;  // the columns of the adjugate
    real area;
} Straightening;

// What the curved terms add up to at most, anywhere in a cell.
typedef struct {
    real4 size;  // along x, y and z
    real2 straightened_size;
    real4 slope;  // the derivatives of that, as a matrix: (dx/ds, dy/ds, dx/dt, dy/dt)
} CurvedBounds;

INLINE Straightening straightening_of(Piece p) {
    Straightening map = {(real2)(p.c[T].y, -p.c[S].y), (real2)(-p.c[T].x, p.c[S].x), wedge(p.c[S], p.c[T])};
    return map;
}

INLINE real2 straightened(Straightening map, real4 vector) { return map.by_x * vector.x + map.by_y * vector.y; }

// The most that a vector no longer than `gap` can become.
INLINE real2 straightened_gap(Straightening map, real gap) { return gap * (fabs(map.by_x) + fabs(map.by_y)); }

// The derivative of s^i t^j by s is at most i, and that by t is at most j.
INLINE void add_to_bounds(CurvedBounds *bounds, Straightening map, real4 coefficient, int i, int j) {
    real2 size = fabs(straightened(map, coefficient));
    bounds->size += fabs(coefficient);
    bounds->straightened_size += size;
    bounds->slope += size.xyxy * (real4)(i, i, j, j);
}

INLINE CurvedBounds curved_bounds_of(Piece p, Straightening map) {
    CurvedBounds bounds = {(real4)0, (real2)0, (real4)0};
#define BOUND_TERM(k, s_power, t_power) add_to_bounds(&bounds, map, p.c[k], s_power, t_power);
    CURVED_TERMS(BOUND_TERM)
    return bounds;
}

// The ray must pass through the cell's box and through its straightened box, and do so within its range of t.
INLINE bool may_cross(const RayQuery *ray, Piece p, Straightening map, CurvedBounds curved, real gap) {
    real4 middle = p.c[CONSTANT];
    real4 radius = fabs(p.c[S]) + fabs(p.c[T]) + curved.size;
    real2 straight_middle = straightened(map, middle);
    real2 straight_radius = fabs(map.area) + curved.straightened_size + straightened_gap(map, gap);
    return fabs(middle.x) <= radius.x + gap && fabs(middle.y) <= radius.y + gap &&
           fabs(straight_middle.x) <= straight_radius.x && fabs(straight_middle.y) <= straight_radius.y &&
           middle.z - radius.z <= ray->limit && middle.z + radius.z >= ray->start;
}

// ---- Step 2: Newton's method
//
// Straightened and divided by its area, a cell is  F(x) = F(0) + x + E(x),  for x in the cell. The derivatives of E are
// bounded by the matrix `slope`. If its spectral radius is below 1, then x - F(x) is a contraction, so F has one root
// at most. Unlike a norm, the spectral radius does not count the curve of a long, thin cell against its width.

// The spectral radius is below CONTRACTION if the leading minors of  CONTRACTION * I - slope  are positive.
INLINE bool is_contraction(real4 slope) {
    real2 diagonal = CONTRACTION - slope.xw;
    return diagonal.x > 0 && diagonal.x * diagonal.y > slope.y * slope.z;
}

// The inverse of  I - slope.  A root is no further from x than this matrix times |F(x)|.
INLINE real4 growth_of(real4 slope) {
    real2 diagonal = 1 - slope.xw;
    return (real4)(diagonal.y, slope.yz, diagonal.x) / (diagonal.x * diagonal.y - slope.y * slope.z);
}

// Whether the `value` of F at one point proves that F comes within `margin` of 0 nowhere in the cell.
INLINE bool rules_out_root(real2 at, real2 value, real2 margin, real4 growth, bool halved) {
    real2 guess = at - value;  // where the root would be if E were constant
    real2 needed = fabs(value) + margin;
    // A near-root is within  growth * needed  of `at`, and so within  margin + slope * growth * needed  of the guess.
    // Since  slope * growth = growth - I,  that is:
    real2 error = growth.xy * needed.x + growth.zw * needed.y - fabs(value);
    if (fabs(guess.x) > 1 + error.x || fabs(guess.y) > 1 + error.y) return true;
    return halved && guess.x + guess.y > error.x + error.y;
}

// Returns whether the cell is decided: its one crossing is reported, or it is proved to have none.
INLINE bool decide_by_newton(RayQuery *ray, Piece p, PieceId id, CellSquare square, Straightening map,
                             CurvedBounds curved, real gap) {
    real per_area = 1 / map.area;
    real4 slope = curved.slope * fabs(per_area);
    if (!is_contraction(slope)) return false;
    real4 growth = growth_of(slope);
    real2 margin = straightened_gap(map, gap) * fabs(per_area);

    real2 at = -straightened(map, p.c[CONSTANT]) * per_area;
    for (int round = 0; round < MOST_NEWTON_STEPS; ++round) {
        at = clamp(at, (real)-1, (real)1);
        Piece here = about(p, at);
        real2 step = newton_step(here);
        if (touches(here.c[CONSTANT], gap)) {
            // This is near enough, so a last step is taken only if it stays in the cell.
            if (!is_within(at + step, square.halved)) {
                if (!is_within(at, square.halved)) return false;
                step = 0;
            }
            if (fabs(step.x) + fabs(step.y) < CONVERGED_STEP) {
                real t = here.c[CONSTANT].z + step.x * here.c[S].z + step.y * here.c[T].z;
                report(ray, crossing_at(here, t, id, square, at + step, gap));
                return true;
            }
        }
        real2 value = straightened(map, here.c[CONSTANT]) * per_area;
        if (rules_out_root(at, value, margin, growth, square.halved)) return true;
        at += step;
    }
    return false;
}

// ---- Steps 3 and 4: flat cells

INLINE bool is_flat(CurvedBounds curved, real gap) { return !(curved.size.x + curved.size.y > gap / 4); }

INLINE real4 on_tangent_plane(Piece p, real2 at) { return p.c[CONSTANT] + at.x * p.c[S] + at.y * p.c[T]; }

// Finds the point `at` of a flat cell's side that passes nearest to the ray, and says whether it touches.
INLINE bool side_touches(Piece p, CellSide side, real gap, real2 *at) {
    real4 start = on_tangent_plane(p, side.start);
    real4 step = side.step.x * p.c[S] + side.step.y * p.c[T];
    real share = -(start.x * step.x + start.y * step.y) / (step.x * step.x + step.y * step.y);
    share = share > 0 ? LESSER(share, 1) : 0;  // it is NaN for a side that runs along the ray
    *at = side.start + share * side.step;
    return touches(start + share * step, gap);
}

// Reports the root of the cell's plane if that is in the cell, and else each side that touches the ray.
INLINE void cross_flat_cell(RayQuery *ray, Piece p, PieceId id, CellSquare square, real gap) {
    real2 at = newton_step(p);
    if (is_within(at, square.halved) && touches(on_tangent_plane(p, at), gap)) {
        report(ray, crossing_at(p, point_at(p, at).z, id, square, at, gap));
        return;
    }
    int side_count = square.halved ? 3 : 4;
    for (int k = 0; k < side_count; ++k) {
        if (side_touches(p, side_of(k, (real2)-1, 2, square.halved), gap, &at)) {
            report(ray, crossing_at(p, point_at(p, at).z, id, square, at, gap));
        }
    }
}

// ---- Visits

INLINE bool visit_cell(RayQuery *ray, Piece piece, PieceId id, int sides, CellSquare square, bool is_top) {
    Piece p = zoomed(piece, square);
    real gap = ray->tolerance * ray->scale;
    Straightening map = straightening_of(p);
    CurvedBounds curved = curved_bounds_of(p, map);
    if (!may_cross(ray, p, map, curved, gap)) return false;
    if (decide_by_newton(ray, p, id, square, map, curved, gap)) return false;
    if (!is_flat(curved, gap)) return true;
    cross_flat_cell(ray, p, id, square, gap);
    return false;
}

// What is left of a tip matters if the ray passes through its ball. After the last ring, the vertex stands for it.
INLINE bool visit_tip(RayQuery *ray, PieceId tangent_plane, real4 vertex, real reach, bool is_last) {
    real4 middle = in_ray_frame(ray, vertex - ray->origin);
    if (!touches(middle, (reach + ray->tolerance) * ray->scale)) return false;
    if (is_last) {
        Crossing at_vertex = {.t = middle.z, .point = {tangent_plane, (real2)0}, .sign = 0, .is_clear = false};
        report(ray, at_vertex);
    }
    // The ball's radius in t is the reach times the gradient's length, which is below twice its largest component.
    real4 gradient_of_t = (real4)(ray->frame[0].z, ray->frame[1].z, ray->frame[2].z, 0);
    real radius = 2 * reach * largest(fabs(gradient_of_t));
    return middle.z - radius <= ray->limit && middle.z + radius >= ray->start;
}
