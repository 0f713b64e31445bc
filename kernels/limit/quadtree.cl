// Finding the patch under a sample (limit/table/quadtree.py), and where in that patch the sample is.
//
// The search uses the sample's coordinates as 30-bit fractions, so that all depths agree on the cell. In a triangle
// they are barycentric, and add up to all ones: the three cell numbers then fall short of that in upside-down cells.
// All but the search itself is done for LANES samples at once, and without branches, which a CPU would guess wrong.
//
// Constants: those of polynomials.cl; FACE and UV, the types of the coordinates; LANES, 1 or 16;
// BILINEAR, if all patches are.

#include "limit/entries.cl"
#include "limit/polynomials.cl"

#if LANES == 1
#define MANY(type) type
#else
#define MANY(type) JOINED(type, LANES)
#endif
#define TO(type, x) JOINED(convert_, MANY(type))(x)
#define ONE_IF(comparison) (TO(int, comparison) & 1)
#define LANES_OF(type) union { MANY(type) all; type each[LANES]; }

typedef UV coordinate;
typedef MANY(UV) coordinates;
typedef MANY(int) ints;

#define BITS 30
#define ALL ((1 << BITS) - 1)
#define SLACK 1e-6f  // by which rounding may put a sample outside a triangle

typedef struct {
    LANES_OF(FACE) face;
    LANES_OF(UV) u, v;
} Coordinates;

typedef struct {
    int record;          // -1 in a hole or out of range
    int matrix, stored;  // `stored` is -1 if the polynomial is not
    real s, t;
    real4 jacobian;  // ds/du, dt/du, ds/dv, dt/dv
} Place;

typedef struct {
    LANES_OF(int) record, matrix, stored;
    LANES_OF(REAL) s, t, jacobian[4];
} Places;

// With fewer than LANES left, the last is repeated.
INLINE void read_coordinates(Coordinates *at, global const FACE *faces, global const coordinate *uvs, int left) {
#if LANES > 1
    if (left >= LANES) {
        coordinates first = vload16(0, uvs), second = vload16(1, uvs);
        at->face.all = vload16(0, faces);
        at->u.all = (coordinates)(first.even, second.even), at->v.all = (coordinates)(first.odd, second.odd);
        return;
    }
#endif
    for (int lane = 0; lane < LANES; ++lane) {
        int i = min(lane, left - 1);
        at->face.each[lane] = faces[i], at->u.each[lane] = uvs[2 * i], at->v.each[lane] = uvs[2 * i + 1];
    }
}

INLINE void write_coordinates(const Coordinates *at, global int *faces, global coordinate *uvs, int left) {
#if LANES > 1
    if (left >= LANES) {
        coordinates first, second;
        first.even = at->u.all.lo, first.odd = at->v.all.lo, second.even = at->u.all.hi, second.odd = at->v.all.hi;
        vstore16(TO(int, at->face.all), 0, faces), vstore16(first, 0, uvs), vstore16(second, 1, uvs);
        return;
    }
#endif
    for (int i = 0; i < min(left, LANES); ++i)
        faces[i] = at->face.each[i], uvs[2 * i] = at->u.each[i], uvs[2 * i + 1] = at->v.each[i];
}

INLINE Place place_of(const Places *p, int i) {
    real4 jacobian = {p->jacobian[0].each[i], p->jacobian[1].each[i], p->jacobian[2].each[i], p->jacobian[3].each[i]};
    Place place = {p->record.each[i], p->matrix.each[i], p->stored.each[i], p->s.each[i], p->t.each[i], jacobian};
    return place;
}

// 1 if the cell at some depth that holds (u, v) is upside down. It is a macro so that vectors can use it.
#define FLIP(u, v, depth) (~(((u) ^ (v) ^ (ALL - (u) - (v))) >> (BITS - (depth))) & (SIDES == 3) & ((depth) + 31) >> 5)

// Where a search starts, among the top entries.
#define TOP_CELL(face, u, v, depth) \
    ((((face) << depth | (v) >> (BITS - depth)) << depth | (u) >> (BITS - depth)) * (5 - SIDES) + FLIP(u, v, depth))

INLINE uint descend(uint entry, int depth, global const uint *entries, int u, int v) {
    while ((entry & 7) == NODE) {
        int flip = FLIP(u, v, depth), shift = BITS - ++depth;
        int x = (u >> shift & 1) ^ flip, y = (v >> shift & 1) ^ flip, z = ((ALL - u - v) >> shift & 1) ^ flip;
        entry = entries[4 * (entry >> 8) + (SIDES == 4 ? 2 * y + (x ^ y) : 3 - 2 * x - y - 3 * z)];
    }
    return entry;
}

// From coordinates (s, t) in a regular patch or a leaf to those in the polynomial that holds the sample.
INLINE void enter(Places *places, coordinates s, coordinates t, MANY(REAL) scale, ints leaf, ints corner) {
    // Turn the coordinates so that they start from the irregular corner.
    ints is0 = ONE_IF(corner == 0), is1 = ONE_IF(corner == 1), is2 = ONE_IF(corner == 2), is3 = ONE_IF(corner == 3);
    ints x_s = is0 - is2, y_s = SIDES == 4 ? is3 - is1 : is2 - is1, x_t = -y_s, y_t = SIDES == 4 ? x_s : is0 - is1;
    coordinates x = TO(UV, x_s) * s + TO(UV, is2 + is3) + TO(UV, x_t) * t;
    coordinates y = TO(UV, y_s) * s + TO(UV, SIDES == 4 ? is1 + is2 : is1) + TO(UV, y_t) * t;

    // The exponent of the distance from the corner is the depth. Rounding it to float may only pick the next ring out.
    ints distance = JOINED(as_, MANY(int))(TO(float, SIDES == 4 ? max(x, y) : x + y));
    ints depth = clamp(126 - (max(distance, (ints)0) >> 23), (ints)0, (ints)SPLINE_RINGS) * leaf;
    ints in_ring = leaf * ONE_IF(depth < SPLINE_RINGS), at_vertex = leaf - in_ring;
    MANY(float) zoom = JOINED(as_, MANY(float))((127 + in_ring * (1 + depth)) << 23);
    x *= TO(UV, zoom), y *= TO(UV, zoom);

    // In that ring, the sample may fall just short of 1. The larger coordinate then says which child is nearest.
    coordinates border = SIDES == 4 ? min(max(x, y), (coordinates)1) : (coordinates)1;
    ints right = ONE_IF(x >= border), up = ONE_IF(y >= border);
    ints child = in_ring * (SIDES == 4 ? 1 + up * (2 - right) : 3 - max(2 * right, up));
    ints sign = SIDES == 4 ? (ints)1 : 1 - 2 * ONE_IF(child == 3), keep = sign * (1 - at_vertex);
    places->matrix.all = 3 * depth + child - in_ring;
    places->s.all = TO(REAL, (x - TO(UV, (SIDES == 4 ? child ^ (child >> 1) : child) & 1)) * TO(UV, keep));
    places->t.all = TO(REAL, (y - TO(UV, child >> 1)) * TO(UV, keep));
    scale *= TO(REAL, zoom * TO(float, sign));
    places->jacobian[0].all = scale * TO(REAL, x_s), places->jacobian[1].all = scale * TO(REAL, y_s);
    places->jacobian[2].all = scale * TO(REAL, x_t), places->jacobian[3].all = scale * TO(REAL, y_t);
}

INLINE void locate(Places *places, PatchCounts counts, global const uint *top, global const uint *entries,
                   const Coordinates *at) {
    coordinates u = at->u.all, v = at->v.all;
    LANES_OF(int) cell, whole_u, whole_v, found;
    ints inside = ONE_IF((u >= 0) & (v >= 0) & (u <= 1) & (v <= 1));
    if (SIDES == 3) inside &= ONE_IF(u + v <= (coordinate)(1 + SLACK));
    inside &= ONE_IF((at->face.all >= 0) & (at->face.all < (FACE)counts.face_count));
    whole_u.all = clamp(TO(int, u * (1 << BITS)), (ints)0, (ints)ALL);
    whole_v.all = clamp(TO(int, v * (1 << BITS)), (ints)0, SIDES == 3 ? ALL - whole_u.all : (ints)ALL);
    int start = counts.top_depth;
    cell.all = TOP_CELL(TO(int, at->face.all) * inside, whole_u.all, whole_v.all, start) | (inside - 1);
    for (int i = 0; i < LANES; ++i) {
        uint entry = cell.each[i] < 0 ? HOLE : top[cell.each[i]];
        if (((entry & 7) == NODE | (entry & 7) == HOLE) && cell.each[i] >= 0) {
            int first_u = whole_u.each[i], first_v = whole_v.each[i];
            entry = descend(entry, start, entries, first_u, first_v);
            for (int nudge = 0; (entry & 7) == HOLE && nudge < 9; ++nudge) {  // the rim of a hole is surface
                int near_u = whole_u.each[i] = clamp(first_u + nudge % 3 - 1, 0, ALL);
                int near_v = whole_v.each[i] = clamp(first_v + nudge / 3 - 1, 0, SIDES == 3 ? ALL - near_u : ALL);
                entry = top[TOP_CELL((int)at->face.each[i], near_u, near_v, start)];
                entry = descend(entry, start, entries, near_u, near_v);
            }
        }
        found.each[i] = entry;
    }

    ints kind = found.all & 7, depth = (found.all >> 3) & 31, number = (found.all >> 8) & 0xffffff;
    ints leaf = BILINEAR ? (ints)0 : kind >> 2;
    ints flip = FLIP(whole_u.all, whole_v.all, depth), scale = (1 - 2 * flip) * ((ints)1 << depth);
    coordinates s = TO(UV, scale) * u - TO(UV, (1 - 2 * flip) * ((whole_u.all >> (BITS - depth)) + flip));
    coordinates t = TO(UV, scale) * v - TO(UV, (1 - 2 * flip) * ((whole_v.all >> (BITS - depth)) + flip));
    enter(places, s, t, TO(REAL, scale), leaf, kind & 3 & -leaf);

    int each = 3 * counts.stored_depths;
    ints record = leaf * counts.regular_count + number, lost = -ONE_IF(kind == (ints)HOLE);
    ints not_stored = -ONE_IF(places->matrix.all >= each + 1 - leaf);
    places->record.all = record | lost;
    places->stored.all = (record + leaf * (number * (each - 1) + places->matrix.all)) | lost | not_stored;
}
