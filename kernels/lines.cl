// Lines of points through a refined mesh, by number (see numbering.cl): along an edge, beside one, or across a patch.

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
INLINE int spoke(Cage cage, Level level, int side) { return level.n == 1 ? origin(cage, side ^ 1) : along(level, side, 1); }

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

INLINE Line row_of_face(Cage cage, Level level, int face, int y) {
    int n = level.n, h = face * SIDES;
    if (y <= 0) return along_side(level, side_of(cage, h), corner_of(cage, h), corner_of(cage, h + 1), n);
    if (y == n) {
        int left = corner_of(cage, h + SIDES - 1), right = corner_of(cage, h + 2);
        return along_side(level, side_of(cage, h + 2) ^ 1, left, right, SIDES == 4 ? n : 0);
    }
    int head = along(level, side_of(cage, h + SIDES - 1) ^ 1, y), tail = along(level, side_of(cage, h + 1), y);
    return through(level, face, 1, y, 1, 0, head, tail, SIDES == 4 ? n : n - y);
}

// Row m + 1 lies in the patch before, where it is a column.
INLINE Line row_of_corner(Cage cage, Level level, int h, int y) {
    int m = level.cells, before = previous(cage, h), side = side_of(cage, h);
    if (y <= 0) return along_side(level, side, corner_of(cage, h), along(level, side, m), m);
    int head = y == level.n ? corner_of(cage, before) : along(level, side_of(cage, before) ^ 1, y);
    if (y > m) {
        int tail = m == 1 ? along(level, side_of(cage, previous(cage, before)), 1)
                          : patch_start(level, before) + INSIDE(level, m - 1, m);
        return through(level, before, m - 1, 1, 0, 1, head, tail, m);
    }
    int tail = y == m ? level.first_centre + face_of(cage, h) : patch_start(level, next(cage, h)) + INSIDE(level, y, m);
    return through(level, h, 1, y, 1, 0, head, tail, m);
}

INLINE Line row_of(Cage cage, Level level, int patch, int y) {
    return PINWHEEL ? row_of_corner(cage, level, patch, y) : row_of_face(cage, level, patch, y);
}
