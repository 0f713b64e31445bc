// Finding the patch under a sample (limit/tree.py), and where in that patch the sample is.
//
// The search uses the sample's coordinates as 30-bit fractions, so that all depths agree on the cell. In a triangle
// they are barycentric, and add up to all ones: the three cell numbers then fall short of that in upside-down cells.
//
// Constants: those of patches.cl; FACE and UV, the types of the coordinates.

typedef UV coordinate;
typedef JOINED(UV, 2) coordinate2;

enum { REGULAR, NODE, HOLE, LEAF = 4 };
#define BITS 30
#define SLACK 1e-6f  // by which rounding may put a sample outside a triangle

typedef struct {
    int record;  // -1 in a hole or out of range
    int matrix, stored;  // `stored` is -1 if the polynomial is not
    real s, t;
    real4 jacobian;  // ds/du, dt/du, ds/dv, dt/dv
} Place;

INLINE uint3 fractions(int u, int v) {
    int all = (1 << BITS) - 1;
    u = clamp(u, 0, all), v = clamp(v, 0, SIDES == 3 ? all - u : all);
    return (uint3)(u, v, all - u - v);
}

INLINE uint upside_down(uint3 at, int depth) {
    return SIDES == 3 && depth ? ~((at.x ^ at.y ^ at.z) >> (BITS - depth)) & 1 : 0;
}

INLINE uint search(Counts counts, global const uint *top, global const uint *entries, int face, uint3 at) {
    int depth = counts.top_depth;
    size_t cell = (((size_t)face << depth | at.y >> (BITS - depth)) << depth) | at.x >> (BITS - depth);
    uint entry = top[SIDES == 3 ? 2 * cell + upside_down(at, depth) : cell];
    while ((entry & 7) == NODE) {
        uint flip = upside_down(at, depth++);
        uint3 bit = ((at >> (BITS - depth)) & 1) ^ flip;
        uint child = SIDES == 4 ? 2 * bit.y + (bit.x ^ bit.y) : bit.x ? 1 : bit.y ? 2 : bit.z ? 0 : 3;
        entry = entries[4 * (entry >> 8) + child];
    }
    return entry;
}

// Move on from a leaf's coordinates to those of the regular patch that holds the sample, or to its tangent plane.
INLINE void enter_leaf(Place *place, coordinate2 st, int corner) {
    // Coordinates from the irregular corner are a * s + b * t + c.
    const int is1 = corner == 1, is2 = corner == 2, is3 = corner == 3, is0 = !corner;
    int4 turn = SIDES == 4 ? (int4)(is0 - is2, is3 - is1, is1 - is3, is0 - is2) : (int4)(is0 - is2, is2 - is1, is1 - is2, is0 - is1);
    int2 offset = SIDES == 4 ? (int2)(is2 + is3, is1 + is2) : (int2)(is2, is1);
    coordinate x = max(turn.s0 * st.x + offset.x + turn.s2 * st.y, (coordinate)0);
    coordinate y = max(turn.s1 * st.x + offset.y + turn.s3 * st.y, (coordinate)0);

    // The exponent of the distance from the corner is the depth. Rounding it to float may only pick the next ring out.
    int depth = max(126 - (as_int((float)(SIDES == 4 ? max(x, y) : x + y)) >> 23), 0);
    real zoom = 1;
    if (depth >= DEPTHS) {
        place->matrix = 3 * DEPTHS, x = y = 0;
    } else {
        zoom = as_float((128 + depth) << 23), x *= zoom, y *= zoom;
        int right = x >= 1, up = y >= 1, child = SIDES == 4 ? (up ? 3 - right : 1) : right ? 1 : up ? 2 : 3;
        place->matrix = 3 * depth + child - 1;
        x -= SIDES == 4 ? child != 3 : child != 2, y -= child != 1;
        if (SIDES == 3 && child == 3) x = -x, y = -y, zoom = -zoom;
    }
    place->s = x, place->t = y;
    place->jacobian = place->jacobian.s0 * zoom * JOINED(convert_, JOINED(REAL, 4))(turn);
}

INLINE Place locate(Counts counts, global const uint *top, global const uint *entries, FACE face, coordinate2 uv) {
    Place place = {-1, 0, -1, 0, 0, (real4)0};
    bool inside = uv.x >= 0 && uv.y >= 0 && uv.x <= 1 && uv.y <= 1 && (SIDES == 4 || uv.x + uv.y <= 1 + SLACK);
    if (!inside || face < 0 || face >= counts.face_count) return place;
    int u = uv.x * (1 << BITS), v = uv.y * (1 << BITS);
    uint3 at = fractions(u, v);
    uint entry = search(counts, top, entries, face, at);
    for (int nudge = 0; nudge < 9 && (entry & 7) == HOLE; ++nudge) {  // the rim of a hole within a face is surface
        at = fractions(u + nudge % 3 - 1, v + nudge / 3 - 1);
        entry = search(counts, top, entries, face, at);
    }
    int kind = entry & 7, depth = (entry >> 3) & 31, number = entry >> 8, flip = upside_down(at, depth);
    if (kind == HOLE) return place;

    coordinate scale = 1 << depth, sign = 1 - 2 * flip;
    int2 cell = as_int2(at.xy >> (BITS - depth)) + flip;
    coordinate2 st = sign * (scale * uv - (coordinate2)(cell.x, cell.y));
    place.jacobian = (real4)(1, 0, 0, 1) * (real)(sign * scale);
    if (kind == REGULAR) {
        place.record = number, place.stored = counts.stored_depths < 0 ? -1 : number;
        place.s = st.x, place.t = st.y;
    } else {
        enter_leaf(&place, st, kind - LEAF);
        int each = 3 * counts.stored_depths;
        place.record = counts.regular_count + number;
        if (place.matrix < each) place.stored = counts.regular_count + number * each + place.matrix;
    }
    return place;
}
