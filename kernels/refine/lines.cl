// Lines of points through a refined mesh, by number (see numbering.cl): along an edge, beside one, or across a patch.

#include "refine/numbering.cl"

// Points 0 to `last`: the head, some whose numbers follow a formula, and the tail. In a triangle the stride changes by
// `bend` at each point. Beside an edge of a pinwheel, the points from `knee` on lie in a second patch.
typedef struct {
    int head, first, stride, bend, tail, last;
    int knee, second, second_stride;
} Line;

// A line's t-th point, or the nearer end if there is none.
INLINE int point_of(Line line, int t) {
    int inner = line.first + (t - 1) * line.stride + (SIDES == 3 ? line.bend * ((t - 1) * (t - 2) >> 1) : 0);
    if (line.knee && t >= line.knee) inner = line.second + (t - line.knee) * line.second_stride;
    return t <= 0 ? line.head : t >= line.last ? line.tail : inner;
}

INLINE Line along_side(Level level, int side, int head, int tail, int last) {
    Line line = {head, along(level, side, 1), 1 - 2 * (side & 1), 0, tail, last};
    return line;
}

// The line whose point 1 is (x, y) of a patch, and which goes on by (dx, dy).
INLINE Line through(Level level, int patch, int x, int y, int dx, int dy, int head, int tail, int last) {
    int first = INSIDE(level, x, y);
    Line line = {head, patch_start(level, patch) + first, INSIDE(level, x + dx, y + dy) - first, -dy * dy, tail, last};
    return line;
}

// The point next to a side's origin.
INLINE int spoke(Cage cage, Level level, int side) {
    return level.n == 1 ? origin(cage, side ^ 1) : along(level, side, 1);
}

// The point across a quad's first cell from corner h.
INLINE int diagonal(Cage cage, Level level, int h) {
    int m = level.cells, k = h & 3;
    if (PINWHEEL) return m == 1 ? level.first_centre + face_of(cage, h) : patch_start(level, h);
    if (m == 1) return corner_of(cage, h ^ 2);
    return patch_start(level, h >> 2) + (m - 2) * (((k ^ (k >> 1)) & 1) + (k >> 1) * (m - 1));
}

// The line that runs beside half-edge h, one cell into its face.
INLINE Line beside(Cage cage, Level level, int h) {
    int n = level.n, m = level.cells, before = previous(cage, h), after = next(cage, h);
    int head = n == 1 ? corner_of(cage, before) : along(level, side_of(cage, before) ^ 1, 1);
    int tail = n == 1 ? corner_of(cage, SIDES == 4 ? h ^ 2 : before) : along(level, side_of(cage, after), 1);
    if (PINWHEEL) {
        int middle = m == 1 ? diagonal(cage, level, h) : patch_start(level, after) + INSIDE(level, 1, m);
        Line line = {head, patch_start(level, h), 1, 0, tail, n, m, middle, 1 - m};
        return line;
    }
    int k = (uint)h % SIDES, far = n - 5 + SIDES;  // the largest coordinate inside a face
    int x = k == 1 || (k == 2 && SIDES == 4) ? far : 1, y = k >= 2 ? far : 1;
    int dx = (k == 0) - (k == SIDES - 2), dy = (k == 1) - (k == SIDES - 1);
    return through(level, face_of(cage, h), x, y, dx, dy, head, tail, far + 1);
}

// What a patch's rows need from the tables, read once so that no read waits on a branch.
typedef struct {
    int patch;
    int bottom, left, right, top;  // sides that run along x and along y
    int bottom_left, bottom_right, top_left, top_right;
    int before, after, beyond;  // of a pinwheel: the patches on either hand, and the left side of the one before
} Frame;

INLINE Frame frame_of(Cage cage, Level level, int patch) {
    int h = PINWHEEL ? patch : patch * SIDES, before = PINWHEEL ? previous(cage, h) : h + SIDES - 1;
    Frame f = {patch, side_of(cage, h), side_of(cage, before) ^ 1};
    f.bottom_left = corner_of(cage, h), f.top_left = corner_of(cage, before);
    if (PINWHEEL) {
        f.bottom_right = along(level, f.bottom, level.cells), f.top_right = level.first_centre + face_of(cage, h);
        f.before = before, f.after = next(cage, h), f.beyond = side_of(cage, previous(cage, before));
    } else {
        f.right = side_of(cage, h + 1), f.top = side_of(cage, h + 2) ^ 1;
        f.bottom_right = corner_of(cage, h + 1), f.top_right = corner_of(cage, h + 2);
    }
    return f;
}

// A pinwheel's patch has a row m + 1, which is a column of the patch before.
INLINE Line row_of(Level level, Frame f, int y) {
    int m = level.cells, last = SIDES == 4 ? m : m - y, head = y == level.n ? f.top_left : along(level, f.left, y);
    if (y <= 0) return along_side(level, f.bottom, f.bottom_left, f.bottom_right, m);
    if (!PINWHEEL && y == m) return along_side(level, f.top, head, f.top_right, last);
    if (PINWHEEL && y > m) {
        int tail = m == 1 ? along(level, f.beyond, 1) : patch_start(level, f.before) + INSIDE(level, m - 1, m);
        return through(level, f.before, m - 1, 1, 0, 1, head, tail, m);
    }
    int tail = along(level, f.right, y);
    if (PINWHEEL) tail = y == m ? f.top_right : patch_start(level, f.after) + INSIDE(level, y, m);
    return through(level, f.patch, 1, y, 1, 0, head, tail, last);
}

// A column of a patch of quads that has two cells or more.
INLINE Line column_of(Level level, Frame f, int x) {
    int m = level.cells, head = along(level, f.bottom, x);
    if (!x) return along_side(level, f.left, f.bottom_left, PINWHEEL ? along(level, f.left, m) : f.top_left, m);
    if (x == m && PINWHEEL) return through(level, f.after, 1, m, 1, 0, head, f.top_right, m);
    if (x == m) return along_side(level, f.right, f.bottom_right, f.top_right, m);
    int tail = PINWHEEL ? patch_start(level, f.patch) + INSIDE(level, x, m) : along(level, f.top, x);
    return through(level, f.patch, x, 1, 0, 1, head, tail, m);
}
