// The vertex numbers of refined faces (see numbering.cl). Child k of face f is face 4f + k.
//
// One task is the four children of a face of the level before. It follows that face's number down from its base face,
// two bits a level, and then works out all 12 or 16 corners as one vector.
//
// Constants: SIDES; BATCH, the tasks of one work-item.

#if SIDES == 4
#define CORNER_X (int16)(0, 1, 1, 0, 1, 2, 2, 1, 1, 2, 2, 1, 0, 1, 1, 0)
#define CORNER_Y (int16)(0, 0, 1, 1, 0, 0, 1, 1, 1, 1, 2, 2, 1, 1, 2, 2)
#else
#define CORNER_X (int16)(0, 1, 0, 1, 2, 1, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0)
#define CORNER_Y (int16)(0, 0, 1, 0, 0, 1, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0)
#endif

// Where `on_side` holds, the point t steps along a side that starts at `corner`. Elsewhere, `points`.
static inline int16 with_side(int16 points, int16 on_side, int16 t, Numbering level, int side, int corner) {
    int16 inner = along(level, side, 0) + (side & 1 ? -t : t);
    return select(points, select(inner, (int16)corner, t == 0), on_side & (t < level.n));
}

// `shown` lists the base faces to do, or is null for all.
kernel __attribute__((vec_type_hint(int4))) void list_faces(global const int *tables, int sides, int vertices, int edges,
                                                            int depth, global const int *shown, int tasks, global int *faces) {
    int n = 1 << depth, first = get_global_id(0) * BATCH;
    Numbering level = numbering(n, vertices, edges);
    for (int task = first; task < min(first + BATCH, tasks); ++task) {
        int face = task >> 2 * (depth - 1), x0 = 0, y0 = 0, sign = 1;
        if (shown) face = shown[face];
        for (int bit = depth - 1; bit > 0; --bit) {
            int child = (task >> 2 * (bit - 1)) & 3;
            x0 += sign * ((SIDES == 4 ? child ^ (child >> 1) : child) & 1) << bit;
            y0 += sign * (child >> 1) << bit;
            if (SIDES == 3 && child == 3) sign = -sign;  // the middle triangle is turned round
        }
        int16 x = x0 + sign * CORNER_X, y = y0 + sign * CORNER_Y;
        int16 points = first_inside(level, face) + INSIDE(n, x, y);
        global const int *corner = tables + face * SIDES, *side = corner + sides;
        points = with_side(points, y == 0, x, level, side[0], corner[0]);
        points = with_side(points, SIDES == 4 ? x == n : x + y == n, y, level, side[1], corner[1]);
        if (SIDES == 4) points = with_side(points, y == n, n - x, level, side[2], corner[2]);
        points = with_side(points, x == 0, n - y, level, side[SIDES - 1], corner[SIDES - 1]);

        global int *target = faces + (size_t)task * 4 * SIDES;
        vstore8(points.lo, 0, target);
        if (SIDES == 4) vstore8(points.hi, 1, target);
        else vstore4(points.s89ab, 2, target);
    }
}
