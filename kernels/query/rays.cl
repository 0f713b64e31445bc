// A ray as the query of search.cl.
//
// Seen along the ray, a crossing is a root of (x, y), and z is its t. Each cell goes through these steps:
//
//     1. Drop it if the ray misses its slabs.
//     2. If its slopes prove that it has one root at most, as in Krawczyk's test (Toth 1985), try Newton's method.
//     3. If that has not decided, divide it, unless it is flat.
//     4. A flat cell is crossed if it comes within the tolerance of the ray.
//
// A leaf has its slabs stored, and steps 1 and 2 settle nearly all. The tolerance is wider than any crack between
// pieces, so no ray slips through.
//
// raycast.cl and inside.cl each keep something else of a ray's crossings. Before they include this file, they define
// the struct `Collector` for that, and after it the function `collect`.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/crossings.cl"

#define CONTRACTION 0.9f  // the spectral radius up to which Newton's method is tried. The proof needs less than 1
#define MOST_NEWTON_STEPS 6
#define CONVERGED_STEP 0x1p-8f  // in a cell's coordinates
#define LEAST_SLOPE 0x1p-60f  // stands in for a direction's smaller components, so that their inverses are finite
#define NEAR_BOX 0.625f  // of a box's length: how far from its middle, along each axis, counts as near
#define STRAIGHT_THREAD 0.05f  // its thickness, as a share of its length as the ray sees that
#define SAME_PLACE 16  // crossings this many tolerances apart along a ray are at one place

typedef struct {
    real limit;  // the last t that matters
    bool limit_is_crossing;
    Collector collector;
} CrossingsSoFar;

typedef struct {
    real4 origin;
    real4 entry_origin, exit_origin;  // it is moved this way and that, which widens all boxes
    real4 inverse_direction;
    int4 entry_planes;  // for each axis, the plane by which the ray enters a box
    real start;  // of the range of t, which is counted from `origin`
    real tolerance;
    CrossingsSoFar found;

    // The rest is set only for a ray at a surface.
    real4 direction;
    given skipped;  // the t at which `origin` lies on the ray as it was given
    real t_for_length;  // how much t it takes to go a length of 1
    real scale;  // lengths across the ray are multiplied by this, which makes the surface's size 1
    Axes frame;  // two directions across the ray, and t
} RayQuery;

typedef RayQuery Query;
#include "query/search.cl"

// Gets each crossing from the ray's start to its limit, in no fixed order. It may lower the limit to that crossing.
INLINE void collect(RayQuery *ray, Crossing crossing);

// Boxes behind the origin all have a nearness of 0.
INLINE real limit_of(const RayQuery *ray) { return GREATER(ray->found.limit, (real)0); }
INLINE real tolerance_of(const RayQuery *ray) { return ray->tolerance; }

// ---- Setting a ray up

// A limit is finite, so that the ENDLESS nearness of a box that is missed lies beyond it.
// The power of FLT_MAX is a huge double, written so that it compiles on a device that has none.
INLINE real longest_t(void) { return REAL_IS_DOUBLE ? (real)FLT_MAX * FLT_MAX * FLT_MAX * FLT_MAX : FLT_MAX / 2; }

// One over each component of a direction.
INLINE real4 inverse_of_each(real4 direction) {
    real4 least = (real4)(largest(fabs(direction)) * LEAST_SLOPE);
    return 1 / (fabs(direction) < least ? least : direction);
}

// A ray that can go down a BVH, and no further. It meets the boxes that it passes within `tolerance`.
INLINE RayQuery ray_through_boxes(real4 origin, real4 inverse, real start, real limit, real tolerance) {
    real4 room = copysign((real4)(tolerance + ROUNDING_ROOM * largest(fabs(origin))), inverse);
    RayQuery ray = {origin, origin + room, origin - room, inverse, .tolerance = tolerance};
    ray.entry_planes.x = inverse.x < 0 ? HIGH_X : LOW_X;
    ray.entry_planes.y = inverse.y < 0 ? HIGH_Y : LOW_Y;
    ray.entry_planes.z = inverse.z < 0 ? HIGH_Z : LOW_Z;
    ray.start = GREATER(start, -longest_t());
    ray.found.limit = LESSER(limit, longest_t());
    return ray;
}

// The t at which a ray comes near a box, or 0 if it starts near.
INLINE given t_near(Box box, given4 origin, given4 direction) {
    given4 least = (given4)(largest(fabs(AS_REAL4(direction))) * LEAST_SLOPE);
    given4 inverse = 1 / (fabs(direction) < least ? least : direction);
    given4 at_middle = (AS_GIVEN4(middle_of(box)) - origin) * inverse;
    given4 to_side = (given)(NEAR_BOX * longest_side(box)) * fabs(inverse);
    given4 entries = at_middle - to_side;
    given4 exits = at_middle + to_side;
    given entry = GREATER(entries.x, GREATER(entries.y, entries.z));
    given exit = LESSER(exits.x, LESSER(exits.y, exits.z));
    return exit < 0 ? entry : GREATER(entry, 0);
}

// `origin` is relative to the surface's anchor.
INLINE RayQuery ray_at_surface(given4 origin, given4 direction, given start, given limit, const BottomLevel *bottom,
                               int surface, Collector collector) {
    Box bounds = bottom->bounds[surface];
    real4 heading = AS_REAL4(direction);
    // A ray from afar starts again near the surface. Subtracting a far origin would cost the pieces their precision.
    given skipped = t_near(bounds, origin, direction);
    real4 near_origin = AS_REAL4(fma((given4)skipped, direction, origin));

    real tolerance = crack_width(bottom, surface);
    RayQuery ray =
        ray_through_boxes(near_origin, inverse_of_each(heading), start - skipped, limit - skipped, tolerance);
    ray.found.collector = collector;
    ray.direction = heading;
    ray.skipped = skipped;
    real4 along = unit(heading);
    ray.t_for_length = 1 / inner(along, heading);
    ray.scale = 1 / longest_side(bounds);
    real4 across, up;
    complete_basis(along, &across, &up);
    ray.frame = axes_from(ray.scale * across, ray.scale * up, ray.t_for_length * along);
    return ray;
}

// Moving a ray to a surface may take it out of the range of `real`.
INLINE bool is_in_range(const RayQuery *ray) { return is_finite(ray->origin) && is_finite(ray->direction); }

// ---- Boxes and pieces, as the ray sees them

// The slab test: the t at which the ray enters each child's box, or ENDLESS. A lane is a child.
INLINE real8 nearness_of_children(const RayQuery *ray, global const BvhNode *node) {
    real4 inverse = ray->inverse_direction;
    int4 entry = ray->entry_planes;
    real8 in_x = (node->planes[entry.x] - ray->entry_origin.x) * inverse.x;
    real8 in_y = (node->planes[entry.y] - ray->entry_origin.y) * inverse.y;
    real8 in_z = (node->planes[entry.z] - ray->entry_origin.z) * inverse.z;
    // It leaves by the other plane of each pair.
    real8 out_x = (node->planes[LOW_X + HIGH_X - entry.x] - ray->exit_origin.x) * inverse.x;
    real8 out_y = (node->planes[LOW_Y + HIGH_Y - entry.y] - ray->exit_origin.y) * inverse.y;
    real8 out_z = (node->planes[LOW_Z + HIGH_Z - entry.z] - ray->exit_origin.z) * inverse.z;
    real8 in = GREATER(GREATER(in_x, in_y), GREATER(in_z, (real8)ray->start));
    real8 out = LESSER(LESSER(out_x, out_y), out_z);
    return in <= out ? GREATER(in, (real8)0) : (real8)ENDLESS;
}

INLINE Piece seen_by(const RayQuery *ray, Piece p) { return p; }

// A point of a cell, and the tangents there in the cell's own coordinates, all in the ray's frame.
typedef struct {
    real4 point, s, t;
} TangentPlane;

// `p` is a polynomial about that point, whose coordinates are `radius` times the cell's.
INLINE TangentPlane seen_along(const RayQuery *ray, Piece p, real2 radius) {
    TangentPlane plane = {along_axes(ray->frame, p.c[CONSTANT] - ray->origin),
                          along_axes(ray->frame, p.c[S]) * radius.x, along_axes(ray->frame, p.c[T]) * radius.y};
    return plane;
}

INLINE real4 on_plane(TangentPlane plane, real2 at) { return plane.point + at.x * plane.s + at.y * plane.t; }

// The signed area that two vectors span, seen along the ray.
INLINE real wedge(real4 a, real4 b) { return a.x * b.y - a.y * b.x; }

// Whether a point is within `gap` of the ray. Here and below, `gap` is the tolerance in the ray's frame.
INLINE bool touches(real4 point, real gap) { return point.x * point.x + point.y * point.y <= gap * gap; }

// The (s, t) at which a tangent plane meets the ray, by Cramer's rule.
INLINE real2 newton_step(TangentPlane plane) {
    return (real2)(wedge(plane.t, plane.point), wedge(plane.point, plane.s)) / wedge(plane.s, plane.t);
}

// ---- Reporting a crossing

// Whether a point of a cell, where the tangents are those of `plane`, is further than `gap` from the cell's sides.
// Seen along the ray, a side is as far away as it is in (s, t), times the area, over the length of its tangent.
INLINE bool is_clear_of_sides(TangentPlane plane, real2 at, bool halved, real gap) {
    real area = fabs(wedge(plane.s, plane.t));
    real2 room = (1 - fabs(at)) * area;
    bool is_clear = room.x > gap * length(plane.t.xy) && room.y > gap * length(plane.s.xy);
    if (!halved) return is_clear;
    return is_clear && -(at.x + at.y) * area > gap * length(plane.s.xy - plane.t.xy);
}

// The crossing at a point of a cell, where the tangents are those of `plane`.
INLINE Crossing crossing_at(TangentPlane plane, real t, PieceId id, CellRange range, real2 at, real gap) {
    int facing = (int)sign(wedge(plane.s, plane.t));
    Crossing crossing = {t, {id, in_piece(range, at)}, facing, is_clear_of_sides(plane, at, range.halved, gap)};
    return crossing;
}

INLINE void report(RayQuery *ray, Crossing crossing) {
    if (crossing.t >= ray->start && crossing.t <= ray->found.limit) collect(ray, crossing);
}

// ---- Step 1: the slabs

// The ray along a cell's axes, from the middle of its slabs.
typedef struct {
    real4 origin, direction;
} RayInSlabs;

INLINE RayInSlabs ray_in(const RayQuery *ray, Slabs slabs) {
    RayInSlabs turned = {along_axes(slabs.axes, ray->origin) - slabs.middle, along_axes(slabs.axes, ray->direction)};
    return turned;
}

INLINE bool may_cross(const RayQuery *ray, RayInSlabs turned, Slabs slabs) {
    real4 least = (real4)(LEAST_SLOPE / ray->t_for_length);
    real4 inverse = 1 / (fabs(turned.direction) < least ? least : turned.direction);
    real4 at_middle = -turned.origin * inverse;
    real4 to_side = (slabs.radius + 2 * ray->tolerance) * fabs(inverse);
    real in = GREATER(largest(at_middle - to_side), ray->start);
    real out = -largest(-at_middle - to_side);
    if (!(in <= LESSER(out, ray->found.limit))) return false;

    // Where a face is collapsed, many cells meet at one place. Once one is crossed there, the others add nothing.
    real same_place = 4 * SAME_PLACE * ray->tolerance * ray->t_for_length;
    return !(ray->found.limit_is_crossing && ray->found.limit <= out && out - in <= same_place);
}

// ---- Step 2: Newton's method
//
// Slide each point of a cell along the ray onto the plane z = 0 of its slabs, and measure it from the ray in the cell's
// own lengths. That gives  F(x) = F(0) + x + E(x),  for x in the cell. The derivatives of E are bounded by the matrix
// `slope`. If its spectral radius is below 1, then x - F(x) is a contraction, so F has one root at most. Unlike a norm,
// the spectral radius does not count the curve of a long, thin cell against its width.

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
INLINE bool decide_by_newton(RayQuery *ray, Piece piece, PieceId id, CellRange range, Slabs slabs, RayInSlabs turned) {
    real2 slant = turned.direction.xy / turned.direction.z;
    real2 per_length = slabs.per_length;
    real4 slope = (slabs.slope + fabs(slant).xyxy * slabs.rise.xxyy) * fabs(per_length).xyxy;
    if (!is_contraction(slope)) return false;

    real gap = ray->tolerance * ray->scale;
    real2 at = (turned.origin.xy - slant * turned.origin.z) * per_length;
    for (int round = 0; round < MOST_NEWTON_STEPS; ++round) {
        at = LESSER(GREATER(at, (real2)-1), (real2)1);
        Piece here = about(piece, in_piece(range, at));
        TangentPlane plane = seen_along(ray, here, range.radius);
        real2 step = newton_step(plane);
        if (touches(plane.point, gap)) {
            // This is near enough, so a last step is taken only if it stays in the cell.
            if (!is_within(at + step, range.halved)) {
                if (!is_within(at, range.halved)) return false;
                step = 0;
            }
            if (fabs(step.x) + fabs(step.y) < CONVERGED_STEP) {
                report(ray, crossing_at(plane, on_plane(plane, step).z, id, range, at + step, gap));
                return true;
            }
        }
        if (!is_within(at + step, range.halved)) {
            real4 offset = along_axes(slabs.axes, here.c[CONSTANT] - ray->origin);
            real2 value = (offset.xy - slant * offset.z) * per_length;
            real2 margin = ray->tolerance * (1 + fabs(slant)) * fabs(per_length);
            if (rules_out_root(at, value, margin, growth_of(slope), range.halved)) return true;
        }
        at += step;
    }
    return false;
}

// ---- Cells with no area
//
// Such a cell is a *thread*. If it is nearly straight and does not run along the ray, it is crossed at one place at
// most, but on a whole curve of (s, t), which dividing would follow for ever.

// Whether the tangents at a point span no more than a tolerance.
INLINE bool has_no_width(const RayQuery *ray, Piece p) {
    real4 s = p.c[S] * ray->scale;
    real4 t = p.c[T] * ray->scale;
    return largest(fabs(cross(s, t))) <= ray->tolerance * ray->scale * largest(GREATER(fabs(s), fabs(t)));
}

// The area is a polynomial. So if it vanishes at points that are as good as random, it is taken to vanish everywhere.
INLINE bool is_thread_across_ray(const RayQuery *ray, Piece p, Slabs slabs, RayInSlabs turned) {
    bool is_along_x = slabs.radius.x > slabs.radius.y;
    real length = is_along_x ? slabs.radius.x : slabs.radius.y;
    real thickness = GREATER(is_along_x ? slabs.radius.y : slabs.radius.x, slabs.radius.z);
    real sideways = GREATER(fabs(is_along_x ? turned.direction.y : turned.direction.x), fabs(turned.direction.z));
    if (!(thickness <= STRAIGHT_THREAD * length * sideways * ray->t_for_length) || !has_no_width(ray, p)) return false;
    return has_no_width(ray, about(p, (real2)(-0.83f, 0.61f))) && has_no_width(ray, about(p, (real2)(0.57f, -0.79f)));
}

// Newton's method has no inverse there, but the shortest step that closes the gap does as well. Returns whether it has
// found the crossing.
INLINE bool cross_thread(RayQuery *ray, Piece piece, PieceId id, CellRange range) {
    real gap = ray->tolerance * ray->scale;
    real2 at = range.halved ? (real2)(-1 / (real)3) : (real2)0;
    for (int round = 0; round < 2 * MOST_NEWTON_STEPS; ++round) {
        TangentPlane plane = seen_along(ray, about(piece, in_piece(range, at)), range.radius);
        if (touches(plane.point, gap)) {
            Crossing crossing = {plane.point.z, {id, in_piece(range, at)}, .sign = 0, .is_clear = false};
            report(ray, crossing);
            return true;
        }
        real2 gradient = (real2)(dot(plane.point.xy, plane.s.xy), dot(plane.point.xy, plane.t.xy));
        at -= gradient / (dot(plane.s.xy, plane.s.xy) + dot(plane.t.xy, plane.t.xy));
        if (range.halved) at -= GREATER(at.x + at.y, 0) / 2;
        at = LESSER(GREATER(at, (real2)-1), (real2)1);
    }
    return false;
}

// ---- Steps 3 and 4: flat cells

INLINE bool is_flat(const RayQuery *ray, Piece p) {
    real4 curved = 0;
#define ADD_CURVED_TERM(k, s_power, t_power) curved += fabs(p.c[k]);
    CURVED_TERMS(ADD_CURVED_TERM)
    return !(curved.x + curved.y + curved.z > ray->tolerance / 4);
}

// Finds the point `at` of a flat cell's side that passes nearest to the ray, and says whether it touches.
INLINE bool side_touches(TangentPlane plane, CellSide side, real gap, real2 *at) {
    real4 start = on_plane(plane, side.start);
    real4 step = side.step.x * plane.s + side.step.y * plane.t;
    real share = -(start.x * step.x + start.y * step.y) / (step.x * step.x + step.y * step.y);
    share = share > 0 ? LESSER(share, 1) : 0;  // it is NaN for a side that runs along the ray
    *at = side.start + share * side.step;
    return touches(start + share * step, gap);
}

// Reports the root of the cell's plane if that is in the cell, and else each side that touches the ray.
INLINE void cross_flat_cell(RayQuery *ray, TangentPlane plane, PieceId id, CellRange range) {
    real gap = ray->tolerance * ray->scale;
    real2 at = newton_step(plane);
    if (is_within(at, range.halved) && touches(on_plane(plane, at), gap)) {
        report(ray, crossing_at(plane, on_plane(plane, at).z, id, range, at, gap));
        return;
    }
    int side_count = range.halved ? 3 : 4;
    for (int k = 0; k < side_count; ++k) {
        if (side_touches(plane, side_of(k, (real2)-1, 2, range.halved), gap, &at)) {
            report(ray, crossing_at(plane, on_plane(plane, at).z, id, range, at, gap));
        }
    }
}

// ---- Visits

INLINE bool settle_leaf(RayQuery *ray, const BottomLevel *bottom, int sides, global const Cell *leaf) {
    Slabs slabs = leaf->slabs;
    RayInSlabs turned = ray_in(ray, slabs);
    if (!may_cross(ray, turned, slabs)) return true;
    PieceId id = leaf->piece;
    if (is_tip(id) || !bottom->pieces) return false;
    return decide_by_newton(ray, stored_piece(bottom, id.stored), id, range_of(leaf, sides), slabs, turned);
}

INLINE int visit_cell(RayQuery *ray, Piece piece, PieceId id, int sides, CellRange range, bool is_top) {
    Piece p = zoomed(piece, range);
    Slabs slabs = slabs_of(p);
    RayInSlabs turned = ray_in(ray, slabs);
    if (!may_cross(ray, turned, slabs) || decide_by_newton(ray, piece, id, range, slabs, turned)) return KEEP_WHOLE;
    if (is_thread_across_ray(ray, p, slabs, turned) && cross_thread(ray, piece, id, range)) return KEEP_WHOLE;
    if (!is_flat(ray, p)) return way_to_divide(p, range.halved);
    cross_flat_cell(ray, seen_along(ray, p, (real2)1), id, range);
    return KEEP_WHOLE;
}

INLINE bool is_near(const RayQuery *ray, Slabs slabs) { return may_cross(ray, ray_in(ray, slabs), slabs); }

// The tip that the vertex stands for is up to a tolerance across, which adds to the gap.
INLINE void visit_vertex(RayQuery *ray, PieceId tangent_plane, real4 vertex) {
    real4 seen = along_axes(ray->frame, vertex - ray->origin);
    Crossing at_vertex = {.t = seen.z, .point = {tangent_plane, (real2)0}, .sign = 0, .is_clear = false};
    if (touches(seen, 2 * ray->tolerance * ray->scale)) report(ray, at_vertex);
}
