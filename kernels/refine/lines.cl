// Lines of points through a refined mesh, by number (numbering.cl): along an edge, beside one, or across a grid.
//
// Constants: SIDES, PINWHEEL and INDEX, as in cage.cl.

#include "refine/numbering.cl"

// Points 0 to `last`. The numbers of those between the two ends follow a formula:
//
//     head   first   first + stride   ...   at_knee   at_knee + knee_stride   ...   tail
//     0      1       2                      knee                                    last
typedef struct {
    index head;
    index first;
    index stride;
    int bend;  // by which the stride changes at each point, as a triangle's rows get shorter
    index tail;
    int last;
    int knee;  // beside an edge of a pinwheel, where the line enters a second grid. Otherwise 0
    index at_knee;
    index knee_stride;
} PointLine;

// A line's t-th point, for 0 < t < last.
INLINE index inner_point_of(PointLine line, int t) {
    index inner = line.first + (t - 1) * line.stride;
    if (SIDES == 3) inner += line.bend * halved((t - 1) * (t - 2));
    if (line.knee != 0 && t >= line.knee) inner = line.at_knee + (t - line.knee) * line.knee_stride;
    return inner;
}

// A line's t-th point, or the nearer end if there is none.
INLINE index point_of(PointLine line, int t) {
    index inner = inner_point_of(line, t);
    index inner_or_tail = t >= line.last ? line.tail : inner;
    return t <= 0 ? line.head : inner_or_tail;
}

INLINE PointLine along_side(LevelNumbering level, index side, index head, index tail, int last) {
    index first = along(level, side, 1);
    return (PointLine){.head = head, .first = first, .stride = sign_of(side), .tail = tail, .last = last};
}

// The line whose point 1 is `at` in a grid, and which goes on by `step`.
INLINE PointLine through_grid(LevelNumbering level, index grid, int2 at, int2 step, index head, index tail, int last) {
    index offset = OFFSET_IN_GRID(level, at.x, at.y);
    return (PointLine){
        .head = head,
        .first = grid_start(level, grid) + offset,
        .stride = OFFSET_IN_GRID(level, at.x + step.x, at.y + step.y) - offset,
        .bend = -step.y * step.y,
        .tail = tail,
        .last = last,
    };
}

#define ALONG_X ((int2)(1, 0))
#define ALONG_Y ((int2)(0, 1))

// ------------------------------------------------------------------------------ Near a vertex, or near an edge

// The point next to a side's origin.
INLINE index spoke(Cage cage, LevelNumbering level, index side) {
    return level.segments == 1 ? origin_of(cage, opposite(side)) : along(level, side, 1);
}

// The point across the quad cell at corner h.
INLINE index diagonal(Cage cage, LevelNumbering level, index h) {
    int m = level.cells;
    if (PINWHEEL) return m == 1 ? level.first_centre + face_of(cage, h) : grid_start(level, h);
    if (m == 1) return vertex_at(cage, opposite_corner(h));
    // The grid's own points are a square, m - 1 on a side, and this is one of that square's corners.
    int2 corner = corner_place(place_in_face(h));
    return grid_start(level, face_of(cage, h)) + (m - 2) * (corner.x + corner.y * (m - 1));
}

// Beside half-edge h of a pinwheel runs row 1 of grid h, and then column 1 of the next grid, downward.
INLINE PointLine beside_in_pinwheel(Cage cage, LevelNumbering level, index h, index head, index tail) {
    int m = level.cells;
    return (PointLine){
        .head = head,
        .first = grid_start(level, h),
        .stride = 1,
        .tail = tail,
        .last = level.segments,
        .knee = m,
        .at_knee = m == 1 ? diagonal(cage, level, h) : grid_point(level, next(cage, h), 1, m),
        .knee_stride = -(m - 1),
    };
}

// Beside side k of a face runs a line from the inner point at corner k, in the direction of that side.
INLINE PointLine beside_in_face(Cage cage, LevelNumbering level, index h, index head, index tail) {
    int k = place_in_face(h);
    int far = SIDES == 4 ? level.segments - 1 : level.segments - 2;  // the largest coordinate of an inner point
    bool at_right = k == 1 || (k == 2 && SIDES == 4);
    bool at_top = k >= 2;
    int2 at = (int2)(at_right ? far : 1, at_top ? far : 1);
    int2 step = (int2)((k == 0) - (k == SIDES - 2), (k == 1) - (k == SIDES - 1));  // a CPU would mispredict branches
    return through_grid(level, face_of(cage, h), at, step, head, tail, far + 1);
}

// The line that runs beside half-edge h, one cell into its face. It ends on the half-edges before and after h.
INLINE PointLine beside(Cage cage, LevelNumbering level, index h) {
    index before = previous(cage, h);
    index after = next(cage, h);
    bool in_cage = level.segments == 1;
    index beyond_after = SIDES == 4 ? opposite_corner(h) : before;
    index head = in_cage ? vertex_at(cage, before) : along(level, opposite(side_of(cage, before)), 1);
    index tail = in_cage ? vertex_at(cage, beyond_after) : along(level, side_of(cage, after), 1);
    if (PINWHEEL) return beside_in_pinwheel(cage, level, h, head, tail);
    return beside_in_face(cage, level, h, head, tail);
}

// ---------------------------------------------------------------------------------- Rows and columns of a grid

// What a grid's rows and columns need from the tables. It is read once, so that no read waits on a branch.
typedef struct {
    index grid;
    index bottom, left, right, top;                        // sides of edges, which run along x or along y
    index bottom_left, bottom_right, top_left, top_right;  // points
    // In a pinwheel, `right` and `top` are not set, and `top_left` is at the far end of the whole left side.
    index grid_before, grid_after;  // the grids above it and to its right
    index side_beyond;              // on the left edge of the grid before
} GridOutline;

INLINE GridOutline outline_of(Cage cage, LevelNumbering level, index grid) {
    index h = PINWHEEL ? grid : grid * SIDES;
    index before = PINWHEEL ? previous(cage, h) : h + SIDES - 1;
    GridOutline outline = {.grid = grid};
    outline.bottom = side_of(cage, h);
    outline.left = opposite(side_of(cage, before));
    outline.bottom_left = vertex_at(cage, h);
    outline.top_left = vertex_at(cage, before);
    if (PINWHEEL) {
        outline.bottom_right = along(level, outline.bottom, level.cells);
        outline.top_right = level.first_centre + face_of(cage, h);
        outline.grid_before = before;
        outline.grid_after = next(cage, h);
        outline.side_beyond = side_of(cage, previous(cage, before));
    } else {
        outline.right = side_of(cage, h + 1);
        outline.top = opposite(side_of(cage, h + 2));
        outline.bottom_right = vertex_at(cage, h + 1);
        outline.top_right = vertex_at(cage, h + 2);
    }
    return outline;
}

// The x of the last point in row y.
INLINE int last_in_row(LevelNumbering level, int y) { return SIDES == 4 ? level.cells : level.cells - y; }

// Row y of a grid. A pinwheel's grid of m cells also has a row m + 1, which is column m - 1 of the grid before.
// If m is 1, that column lies on the cage's previous edge: it starts at `top_left`, and ends in the middle of
// `side_beyond`, which is the same point in both directions.
INLINE PointLine row_of(LevelNumbering level, GridOutline outline, int y) {
    int m = level.cells;
    int last = last_in_row(level, y);
    index head = y == level.segments ? outline.top_left : along(level, outline.left, y);
    if (y <= 0) return along_side(level, outline.bottom, outline.bottom_left, outline.bottom_right, m);
    if (!PINWHEEL && y == m) return along_side(level, outline.top, head, outline.top_right, last);
    if (PINWHEEL && y > m) {
        index tail = m == 1 ? along(level, outline.side_beyond, 1) : grid_point(level, outline.grid_before, m - 1, m);
        return through_grid(level, outline.grid_before, (int2)(m - 1, 1), ALONG_Y, head, tail, m);
    }
    index tail = along(level, outline.right, y);
    if (PINWHEEL) tail = y == m ? outline.top_right : grid_point(level, outline.grid_after, y, m);
    return through_grid(level, outline.grid, (int2)(1, y), ALONG_X, head, tail, last);
}

// Column x of a grid of quads that has two cells or more on a side.
INLINE PointLine column_of(LevelNumbering level, GridOutline outline, int x) {
    int m = level.cells;
    index head = along(level, outline.bottom, x);
    if (x == 0) {
        index tail = PINWHEEL ? along(level, outline.left, m) : outline.top_left;
        return along_side(level, outline.left, outline.bottom_left, tail, m);
    }
    if (x == m) {
        if (PINWHEEL) return through_grid(level, outline.grid_after, (int2)(1, m), ALONG_X, head, outline.top_right, m);
        return along_side(level, outline.right, outline.bottom_right, outline.top_right, m);
    }
    index tail = PINWHEEL ? grid_point(level, outline.grid, x, m) : along(level, outline.top, x);
    return through_grid(level, outline.grid, (int2)(x, 1), ALONG_Y, head, tail, m);
}
