// The vertex numbers (numbering.cl) of refined faces, for refine/faces.py. Child k of face f is face 4f + k.
//
// A task is the four children of one face of the level before, their *parent*. It finds the parent in its grid, from
// two bits of its number for each level. It then works out all 12 or 16 corners as the lanes of one vector, so
// `select` stands where scalar code would have `if`.
//
// Constants: SIDES, PINWHEEL and INDEX, as in cage.cl; FACES_BATCH, the tasks of one work-item.

#include "refine/numbering.cl"

// The corners of the four children in turn, in cells from the parent's corner 0.
//
//      +                +---+---+
//      | \              |   |   |
//      | 2 \            | 3 | 2 |
//      +----+           +---+---+        The middle triangle, 3, is turned half round.
//      | \ 3| \         |   |   |
//      | 0 \| 1 \       | 0 | 1 |
//      +----+----+      +---+---+
#if SIDES == 4
#define CORNER_X (int16)(0, 1, 1, 0,  1, 2, 2, 1,  1, 2, 2, 1,  0, 1, 1, 0)
#define CORNER_Y (int16)(0, 0, 1, 1,  0, 0, 1, 1,  1, 1, 2, 2,  1, 1, 2, 2)
#else
#define CORNER_X (int16)(0, 1, 0,  1, 2, 1,  0, 1, 0,  1, 0, 1,  0, 0, 0, 0)
#define CORNER_Y (int16)(0, 0, 1,  0, 0, 1,  1, 1, 2,  1, 1, 0,  0, 0, 0, 0)
#endif
#define CHILD_BITS 2
#define MIDDLE_TRIANGLE 3

// ------------------------------------------------------------------------------------------ Finding the parent

// Where a parent's corner 0 is in the refined grid.
typedef struct {
    int x, y;
    int sign;  // -1 for a triangle that is turned half round, and otherwise 1
} ParentPlace;

// Bits 0, 2, 4 and so on of a number, pushed together. Each line closes gaps twice as wide as the line before.
INLINE uint even_bits(uint bits) {
    bits &= 0x55555555;
    bits = (bits | bits >> 1) & 0x33333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff;
    return (bits | bits >> 8) & 0x0000ffff;
}

// `path` has the number of the child that is taken at each level, with the first level in its highest bits.
// A child's high bit is its y, and its x is 1 where its two bits differ. That is done for all levels at once.
INLINE ParentPlace place_of_quad(uint path) {
    uint low_bits = even_bits(path);
    uint high_bits = even_bits(path >> 1);
    return (ParentPlace){.x = 2 * (low_bits ^ high_bits), .y = 2 * high_bits, .sign = 1};
}

// A triangle's low bit is its x, and its high bit is its y. But levels must be taken in turn, since they may turn it.
INLINE ParentPlace place_of_triangle(uint path, int depth) {
    ParentPlace place = {.x = 0, .y = 0, .sign = 1};
    for (int size_bits = depth - 1; size_bits > 0; --size_bits) {  // the child is 2**size_bits cells wide
        int child = modulo_power(path >> CHILD_BITS * (size_bits - 1), 1 << CHILD_BITS);
        place.x += place.sign * ((child & 1) << size_bits);
        place.y += place.sign * ((child >> 1) << size_bits);
        if (child == MIDDLE_TRIANGLE) place.sign = -place.sign;
    }
    return place;
}

// Whether a parent touches none of its grid's sides, as most do.
INLINE bool is_inner(ParentPlace parent, LevelNumbering level) {
    // A parent is two cells wide. One that is turned lies below its corner 0, and to the left of it.
    bool turned = parent.sign < 0;
    int least_coordinate = min(parent.x, parent.y) - (turned ? 2 : 0);
    int reach = SIDES == 4 ? max(parent.x, parent.y) + 2 : parent.x + parent.y + (turned ? 0 : 2);
    return least_coordinate > 0 && reach < level.cells;
}

// ---------------------------------------------------------------------------------------- Numbering the corners

INLINE int16 grid_points(LevelNumbering level, int grid, int16 x, int16 y) {
    return grid_start(level, grid) + OFFSET_IN_GRID(level, x, y);
}

// The points t steps along a side.
INLINE int16 side_points(LevelNumbering level, int side, int16 t) {
    return along(level, side, 0) + sign_of(side) * t;
}

// How far along side k of a face of n cells some points are, and how far from it.
INLINE int16 steps_along_side(int k, int n, int16 x, int16 y) {
    if (k == 0) return x;
    if (k == 1) return y;
    return k == SIDES - 1 ? n - y : n - x;
}

INLINE int16 steps_from_side(int k, int n, int16 x, int16 y) {
    if (k == 0) return y;
    if (k == SIDES - 1) return x;
    if (SIDES == 3) return n - x - y;
    return k == 1 ? n - x : n - y;
}

// The points (x, y) of a grid that is a face of the cage.
INLINE int16 points_in_face(Cage cage, LevelNumbering level, int face, int16 x, int16 y, bool all_inner) {
    int n = level.segments;
    int16 points = grid_points(level, face, x, y);
    if (all_inner) return points;
#pragma unroll
    for (int k = 0; k < SIDES; ++k) {
        int h = face * SIDES + k;
        int16 t = steps_along_side(k, n, x, y);
        int16 away = steps_from_side(k, n, x, y);
        points = select(points, side_points(level, side_of(cage, h), t), (away == 0) & (t < n));
        points = select(points, (int16)vertex_at(cage, h), (away | t) == 0);
    }
    return points;
}

// The points (x, y) of a pinwheel's grid h. Each choice overrides those before it.
INLINE int16 points_in_pinwheel(Cage cage, LevelNumbering level, int h, int16 x, int16 y, bool all_inner) {
    int m = level.cells;
    int16 points = grid_points(level, h, x, y);
    if (all_inner) return points;
    points = select(points, grid_points(level, next(cage, h), y, (int16)m), x == m);
    points = select(points, (int16)(level.first_centre + face_of(cage, h)), x + y == 2 * m);
    points = select(points, side_points(level, side_of(cage, h), x), y == 0);
    points = select(points, side_points(level, opposite(side_of(cage, previous(cage, h))), y), x == 0);
    return select(points, (int16)vertex_at(cage, h), (x | y) == 0);
}

// A quad's children keep its orientation, but a grid has corner 0 at the cage's vertex. So the grid at a quad's
// corner k is turned by k quarter turns. The children of other polygons lie as their grids do.
INLINE int quarter_turns(Cage cage, int h) {
    IndexRange corners = corners_of(cage, face_of(cage, h));
    return length_of(corners) == 4 ? h - corners.first : 0;
}

INLINE int16 corners_of_children(Cage cage, LevelNumbering level, int grid, ParentPlace parent) {
    int16 x = parent.x + parent.sign * CORNER_X;
    int16 y = parent.y + parent.sign * CORNER_Y;
    bool all_inner = is_inner(parent, level);
    if (!PINWHEEL) return points_in_face(cage, level, grid, x, y, all_inner);
    int m = level.cells;
    int turns = quarter_turns(cage, grid);
    bool quarter_turn = is_odd(turns);
    bool half_turn = is_odd(halved(turns));
    int16 u = quarter_turn ? y : x;
    int16 v = quarter_turn ? m - x : y;
    return points_in_pinwheel(cage, level, grid, half_turn ? m - u : u, half_turn ? m - v : v, all_inner);
}

// Each grid is subdivided `depth` times. `shown` lists the grids to do, or is null for all.
KERNEL list_faces(CageSizes size, global const int *restrict tables, int depth, global const int *shown, int tasks,
                  global int *restrict faces) {
    Cage cage = {size, tables};
    LevelNumbering level = level_with(cage, 1 << depth);
    int path_bits = CHILD_BITS * (depth - 1);
    int first = get_global_id(0) * FACES_BATCH;
    for (int task = first; task < min(first + FACES_BATCH, tasks); ++task) {
        int grid = task >> path_bits;
        if (shown) grid = shown[grid];
        uint path = modulo_power(task, 1 << path_bits);
        ParentPlace parent = SIDES == 4 ? place_of_quad(path) : place_of_triangle(path, depth);
        int16 corners = corners_of_children(cage, level, grid, parent);

        // Aligned stores of four lanes each, which fit both 12 corners and 16.
        global int4 *target = (global int4 *)faces + (size_t)task * SIDES;
        target[0] = corners.s0123;
        target[1] = corners.s4567;
        target[2] = corners.s89ab;
        if (SIDES == 4) target[3] = corners.scdef;
    }
}
