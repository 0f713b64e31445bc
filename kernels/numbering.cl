// Vertex numbers of a refined mesh, as in mesh/numbering.py. Each base face is a grid of n cells a side:
//
//     [ base vertices | n - 1 points inside each edge | points inside each face, row by row ]
//
//      3 o--<--o 2        2 o              Half-edge k leaves corner k. It lies on a *side* of an edge:
//        |     |            | \            side 2e runs along edge e, and side 2e + 1 against it.
//      y v     ^          y v   ^
//        |     |            |     \
//      0 o-->--o 1        0 o-->---o 1
//           x                  x
//
// Constants: SIDES, 3 or 4.

typedef struct {
    int n;
    int first_on_edge;
    int first_inside;
} Numbering;

static inline Numbering numbering(int n, int vertices, int edges) {
    Numbering level = {n, vertices, vertices + edges * (n - 1)};
    return level;
}

// The point t steps along a side, for 0 < t < n.
static inline int along(Numbering level, int side, int t) {
    return level.first_on_edge + (side >> 1) * (level.n - 1) + (side & 1 ? level.n - 1 - t : t - 1);
}

static inline int first_inside(Numbering level, int face) {
    return level.first_inside + face * (SIDES == 4 ? (level.n - 1) * (level.n - 1) : (level.n - 1) * (level.n - 2) / 2);
}

// The place of (x, y) among the points inside a face. It is a macro so that vectors can use it.
#define INSIDE(n, x, y) (((y) - 1) * ((n) - 1) + (x) - 1 - (SIDES == 3) * (((y) * ((y) - 1)) >> 1))
