// A ray as the query of search.cl.
//
// Pieces are seen along the ray, so that a hit is a root of (x, y), and z is its t. A cell is dropped only when its
// bounds prove that it has no root. Newton's method is trusted only where they prove that it has one at most, as in
// Krawczyk's test (Toth 1985). Any other cell is divided until it is flat, and is then hit if it comes within the
// tolerance of the ray. That is wider than any crack between pieces, so no ray slips through.
//
// A later file defines `offer`, which gets each crossing from `start` to `limit`, in no fixed order.

#include "query/cells.cl"

#define CONTRACTION 0.9f

typedef struct {
    real4 origin, inverse;  // `inverse` is 1 / direction
    int4 entry;  // for each axis, the plane of a node by which the ray comes in
    real start, limit;  // of t, less `skipped`
    given skipped;
    real tolerance, scale;
    real4 frame[3];  // what x, y and z become. Lengths across the ray are multiplied by `scale`
    Place found;
} Query;

typedef struct {
    real t;
    Place place;
    int sign;  // 1 if the ray goes with the normal, -1 if against it, and 0 if that is not known
    bool clear;  // of the cell's sides by more than the tolerance, so that it is surely this cell's and no other's
} Crossing;

INLINE void offer(Query *ray, Crossing crossing);

INLINE real longest_t(void) { return sizeof(real) == 4 ? (real)FLT_MAX : (real)FLT_MAX * FLT_MAX * FLT_MAX * FLT_MAX; }

// Enough for `nearness`.
INLINE Query ray_through_boxes(real4 origin, real4 direction, real start, real limit) {
    real4 least = (real4)(largest(fabs(direction)) * 0x1p-60f);
    Query ray = {origin, 1 / (fabs(direction) < least ? least : direction)};
    ray.entry = (int4)(ray.inverse.x < 0 ? 3 : 0, ray.inverse.y < 0 ? 4 : 1, ray.inverse.z < 0 ? 5 : 2, 0);
    ray.start = GREATER(start, -longest_t()), ray.limit = LESSER(limit, longest_t());
    ray.found.name.record = -1;
    return ray;
}

// `origin` is relative to the surface's anchor.
INLINE Query ray_at_surface(given4 origin, given4 direction, given start, given limit, const Forest *forest,
                            int surface) {
    Box bounds = forest->bounds[surface];
    real4 heading = AS_REAL4(direction), along = unit(heading);
    real speed = inner(along, heading), size = largest(bounds.high - bounds.low);
    // A ray from afar starts again beside the surface, so that the pieces keep their precision.
    given4 ahead = (AS_GIVEN4(bounds.low / 2 + bounds.high / 2) - origin) * AS_GIVEN4(along);
    given4 pace = direction * AS_GIVEN4(along);
    given distance = ahead.x + ahead.y + ahead.z;
    given skipped = fabs(distance) > size ? distance / (pace.x + pace.y + pace.z) : 0;
    real4 beside = AS_REAL4(fma((given4)skipped, direction, origin));
    Query ray = ray_through_boxes(beside, heading, start - skipped, limit - skipped);
    ray.skipped = skipped, ray.tolerance = tolerance_of(forest, surface), ray.scale = 1 / size;
    // Two directions across it (Duff et al. 2017).
    real sign = along.z < 0 ? -1 : 1, a = -1 / (sign + along.z), b = along.x * along.y * a;
    real4 scales = (real4)(ray.scale, ray.scale, 1 / speed, 0);
    ray.frame[0] = scales * (real4)(1 + sign * along.x * along.x * a, b, along.x, 0);
    ray.frame[1] = scales * (real4)(sign * b, sign + along.y * along.y * a, along.y, 0);
    ray.frame[2] = scales * (real4)(-sign * along.x, -along.y, along.z, 0);
    if (!is_finite(ray.origin) || !is_finite(along)) ray.limit = NAN;
    return ray;
}

INLINE real4 nearness(const Query *ray, global const Node *node) {
#define CROSSING(plane, axis) (node->planes[plane] - ray->origin.axis) * ray->inverse.axis
    real4 x = CROSSING(ray->entry.x, x), y = CROSSING(ray->entry.y, y), z = CROSSING(ray->entry.z, z);
    real4 X = CROSSING(3 - ray->entry.x, x), Y = CROSSING(5 - ray->entry.y, y), Z = CROSSING(7 - ray->entry.z, z);
    x = GREATER(x, y), z = GREATER(z, (real4)ray->start), X = LESSER(X, Y);
    real4 in = GREATER(x, z), out = LESSER(X, Z);
    return in <= out + 8 * EPSILON * fabs(out) ? in : (real4)ENDLESS;
}

INLINE real4 turned(const Query *ray, real4 a) {
    return a.x * ray->frame[0] + a.y * ray->frame[1] + a.z * ray->frame[2];
}

INLINE Piece seen_by(const Query *ray, Piece p) {
    p.c[0] = turned(ray, p.c[0] - ray->origin);
#define TURN(k, degree) p.c[k] = turned(ray, p.c[k]);
    VARYING_TERMS(TURN)
    return p;
}

INLINE void report(Query *ray, Crossing crossing) {
    if (crossing.t >= ray->start && crossing.t <= ray->limit) offer(ray, crossing);
}

INLINE real wedge(real4 a, real4 b) { return a.x * b.y - a.y * b.x; }
INLINE real2 newton_step(Piece p) {
    return (real2)(wedge(p.c[T], p.c[0]), wedge(p.c[0], p.c[S])) / wedge(p.c[S], p.c[T]);
}
INLINE bool touches(real4 point, real gap) { return point.x * point.x + point.y * point.y <= gap * gap; }

// The crossing at `at` in a cell, where the tangents are those of `p`.
INLINE Crossing crossing_at(Piece p, real t, Name name, Square square, real2 at, real gap) {
    real area = wedge(p.c[S], p.c[T]);
    // Seen along the ray, a side is as far away as it is in (s, t), times the area, over the length of its tangent.
    real2 room = (1 - fabs(at)) * fabs(area);
    bool clear = room.x > gap * length(p.c[T].xy) && room.y > gap * length(p.c[S].xy);
    if (square.halved) clear = clear && -(at.x + at.y) * fabs(area) > gap * length(p.c[S].xy - p.c[T].xy);
    Crossing crossing = {t, {name, square.middle + square.radius * at}, (int)sign(area), clear};
    return crossing;
}

// The plane's root if that is in the cell, and else the points of its sides that pass nearest to the ray.
INLINE void hit_flat_cell(Query *ray, Piece p, Name name, Square square, real gap) {
    real2 at = newton_step(p);
    bool inside = is_within(at, square.halved) && touches(p.c[0] + at.x * p.c[S] + at.y * p.c[T], gap);
    for (int k = 0; k < (inside ? 1 : 4 - square.halved); ++k) {
        if (!inside) {
            real4 side = 2 * side_of(k, square.halved) - (real4)(1, 1, 0, 0);
            real4 from = p.c[0] + side.x * p.c[S] + side.y * p.c[T], step = side.z * p.c[S] + side.w * p.c[T];
            real way = -(from.x * step.x + from.y * step.y) / (step.x * step.x + step.y * step.y);
            way = way > 0 ? LESSER(way, 1) : 0, at = side.xy + way * side.zw;
            if (!touches(from + way * step, gap)) continue;
        }
        report(ray, crossing_at(p, about(p, at).c[0].z, name, square, at, gap));
    }
}

INLINE bool visit_cell(Query *ray, Piece piece, Name name, int sides, Square square, bool first) {
    Piece p = zoomed(piece, square);
    real gap = ray->tolerance * ray->scale, area = wedge(p.c[S], p.c[T]);
    // SHEARED takes the cell's tangents to the axes, times `area`. `slope` bounds the derivatives of the rest:
    // x and y by s, and then by t.
    real2 by_x = (real2)(p.c[T].y, -p.c[S].y), by_y = (real2)(-p.c[T].x, p.c[S].x), bend = 0;
    real4 curved = 0, slope = 0;
#define SHEARED(a) (by_x * (a).x + by_y * (a).y)
#define BOUND(k, degree)                                                                  \
    {                                                                                     \
        real2 size = fabs(SHEARED(p.c[k]));                                               \
        curved += fabs(p.c[k]), bend += size;                                             \
        slope += size.xyxy * (real4)(S_POWER(k), S_POWER(k), T_POWER(k), T_POWER(k));     \
    }
    CURVED_TERMS(BOUND)
    real4 radius = fabs(p.c[S]) + fabs(p.c[T]) + curved;
    real2 margin = gap * (fabs(by_x) + fabs(by_y)), centre = SHEARED(p.c[0]), room = fabs(area) + bend + margin;
    bool reached = fabs(p.c[0].x) <= radius.x + gap && fabs(p.c[0].y) <= radius.y + gap &&
                   fabs(centre.x) <= room.x && fabs(centre.y) <= room.y &&
                   p.c[0].z - radius.z <= ray->limit && p.c[0].z + radius.z >= ray->start;
    if (!reached) return false;

    // There is one root at most if the matrix `slope` has a spectral radius below 1. Unlike a norm, that does not
    // count the curve of a long, thin cell against its width.
    real inverse = 1 / area;
    slope *= fabs(inverse);
    real2 spare = CONTRACTION - slope.xw, rest = 1 - slope.xw;
    if (spare.x > 0 && spare.x * spare.y > slope.y * slope.z) {
        real4 growth = (real4)(rest.y, slope.yz, rest.x) / (rest.x * rest.y - slope.y * slope.z);  // (1 - slope)^-1
        real2 at = -centre * inverse;
        margin *= fabs(inverse);
        for (int round = 0; round < 6; ++round) {
            at = clamp(at, (real)-1, (real)1);
            Piece here = about(p, at);
            real2 step = newton_step(here);
            if (touches(here.c[0], gap)) {
                if (!is_within(at + step, square.halved)) step = 0;
                if (!is_within(at + step, square.halved)) break;
                real t = here.c[0].z + step.x * here.c[S].z + step.y * here.c[T].z;
                if (fabs(step.x) + fabs(step.y) < 0x1p-8f) {
                    report(ray, crossing_at(here, t, name, square, at + step, gap));
                    return false;
                }
            }
            // A root in the cell would be within `error` of `guess`.
            real2 chord = SHEARED(here.c[0]) * inverse, guess = at - chord;
            real2 off = fabs(chord) + margin, error = growth.xy * off.x + growth.zw * off.y - fabs(chord);
            if (fabs(guess.x) > 1 + error.x || fabs(guess.y) > 1 + error.y) return false;
            if (square.halved && guess.x + guess.y > error.x + error.y) return false;
            at += step;
        }
    }
    if (curved.x + curved.y > gap / 4) return true;
    hit_flat_cell(ray, p, name, square, gap);
    return false;
}

INLINE bool visit_tip(Query *ray, Name name, real4 vertex, real reach, bool last) {
    real4 at = turned(ray, vertex - ray->origin), along = (real4)(ray->frame[0].z, ray->frame[1].z, ray->frame[2].z, 0);
    real span = 2 * reach * largest(fabs(along));
    if (!touches(at, (reach + ray->tolerance) * ray->scale)) return false;
    Crossing at_vertex = {at.z, {name, (real2)0}, 0, false};
    if (last) report(ray, at_vertex);
    return at.z - span <= ray->limit && at.z + span >= ray->start;
}
