// The vertex numbers of refined faces (see numbering.cl). Child k of face f is face 4f + k.
//
// One task is the four children of a face of the level before. It follows that face's number down from its patch,
// two bits a level, and then works out all 12 or 16 corners as one vector.
//
// Constants: those of numbering.cl; BATCH, the tasks of one work-item.

#include "refine/numbering.cl"

#if SIDES == 4
#define CORNER_X (int16)(0, 1, 1, 0, 1, 2, 2, 1, 1, 2, 2, 1, 0, 1, 1, 0)
#define CORNER_Y (int16)(0, 0, 1, 1, 0, 0, 1, 1, 1, 1, 2, 2, 1, 1, 2, 2)
#else
#define CORNER_X (int16)(0, 1, 0, 1, 2, 1, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0)
#define CORNER_Y (int16)(0, 0, 1, 0, 0, 1, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0)
#endif

// Where `on_side` holds, the point t steps along a side. Elsewhere, `points`.
INLINE int16 with_side(int16 points, int16 on_side, int16 t, Level level, int side) {
    return select(points, along(level, side, 0) + (1 - 2 * (side & 1)) * t, on_side);
}

INLINE int16 in_face(Cage cage, Level level, int face, int16 x, int16 y, bool inside) {
    int n = level.n;
    int16 points = patch_start(level, face) + INSIDE(level, x, y);
    if (inside) return points;
#pragma unroll
    for (int k = 0; k < SIDES; ++k) {
        int16 t = k == 0 ? x : k == 1 ? y : k == SIDES - 1 ? n - y : n - x;
        int16 away = k == 0 ? y : k == SIDES - 1 ? x : SIDES == 3 ? n - x - y : k == 1 ? n - x : n - y;
        points = with_side(points, (away == 0) & (t < n), t, level, side_of(cage, face * SIDES + k));
        points = select(points, (int16)corner_of(cage, face * SIDES + k), (away | t) == 0);
    }
    return points;
}

INLINE int16 in_corner(Cage cage, Level level, int h, int16 x, int16 y, bool inside) {
    int m = level.cells, face = face_of(cage, h);
    int2 range = corners_of(cage, face);
    int turns = range.s1 - range.s0 == 4 ? h - range.s0 : 0;  // a quad's children keep its orientation
    int16 u = turns & 1 ? y : x, v = turns & 1 ? m - x : y;
    x = turns & 2 ? m - u : u, y = turns & 2 ? m - v : v;
    int16 points = patch_start(level, h) + INSIDE(level, x, y);
    if (inside) return points;
    points = select(points, patch_start(level, next(cage, h)) + INSIDE(level, y, m), x == m);
    points = select(points, (int16)(level.first_centre + face), x + y == 2 * m);
    points = with_side(points, y == 0, x, level, side_of(cage, h));
    points = with_side(points, x == 0, y, level, side_of(cage, previous(cage, h)) ^ 1);
    return select(points, (int16)corner_of(cage, h), (x | y) == 0);
}

INLINE uint even_bits(uint x) {
    x &= 0x55555555, x = (x | x >> 1) & 0x33333333, x = (x | x >> 2) & 0x0f0f0f0f, x = (x | x >> 4) & 0x00ff00ff;
    return (x | x >> 8) & 0xffff;
}

// Each patch is subdivided `depth` times. `shown` lists the patches to do, or is null for all.
KERNEL list_faces(CageSizes size, global const int *restrict tables, int depth, global const int *shown, int tasks,
                  global int *restrict faces) {
    Cage cage = {size, tables};
    Level level = level_of(cage, 1 << depth);
    int first = get_global_id(0) * BATCH;
    for (int task = first; task < min(first + BATCH, tasks); ++task) {
        int patch = task >> 2 * (depth - 1), x0 = 0, y0 = 0, sign = 1;
        if (shown) patch = shown[patch];
        if (SIDES == 4) {
            uint within = task & ((1 << 2 * (depth - 1)) - 1);
            y0 = 2 * even_bits(within >> 1), x0 = 2 * even_bits(within) ^ y0;
        }
        for (int bit = depth - 1; SIDES == 3 && bit > 0; --bit) {
            int child = (task >> 2 * (bit - 1)) & 3;
            x0 += sign * ((child & 1) << bit);
            y0 += sign * ((child >> 1) << bit);
            if (child == 3) sign = -sign;  // the middle triangle is turned round
        }
        int16 x = x0 + sign * CORNER_X, y = y0 + sign * CORNER_Y;
        int reach = SIDES == 4 ? max(x0, y0) + 2 : x0 + y0 + 1 + sign;
        bool inside = min(x0, y0) + sign > 1 && reach < level.cells;
        int16 points =
            PINWHEEL ? in_corner(cage, level, patch, x, y, inside) : in_face(cage, level, patch, x, y, inside);
        global int4 *target = (global int4 *)faces + (size_t)task * SIDES;
        target[0] = points.s0123, target[1] = points.s4567, target[2] = points.s89ab;
        if (SIDES == 4) target[3] = points.scdef;
    }
}
