// A cage's tables (refine/tables.py), and the numbers of its refined vertices (mesh/numbering.py):
//
//     [ the cage's vertices | n - 1 points inside each edge | points inside faces ]
//
// A *patch* is a face of the cage, or in a pinwheel the quarter of a face at one corner. It is a grid of cells:
//
//      3 o--<--o 2        2 o              Half-edge k leaves corner k. It lies on a *side* of an edge:
//        |     |            | \            side 2e runs along edge e, and side 2e + 1 against it.
//      y v     ^          y v   ^
//        |     |            |     \        A pinwheel's patch h has the cage's vertex at corner 0, half of
//      0 o-->--o 1        0 o-->---o 1     half-edge h along x, and the face's centre at corner 2.
//           x                  x
//
// Constants: SIDES, 3 or 4; PINWHEEL.

#include <subdivlab.refine.tables:CAGE_SIZES>

typedef struct {
    CageSizes size;
    global const int *tables;
} Cage;

INLINE int corner_of(Cage cage, int half_edge) { return cage.tables[half_edge]; }
INLINE int side_of(Cage cage, int half_edge) { return cage.tables[cage.size.sides + half_edge]; }
// An edge's record is the origins of its two sides, then their half-edges, which are -1 if it is always sharp.
INLINE int4 edge_record(Cage cage, int edge) { return vload4(edge, cage.tables + cage.size.edge_records); }
INLINE int origin(Cage cage, int side) { return cage.tables[cage.size.edge_records + (side >> 1) * 4 + (side & 1)]; }
INLINE int2 corners_of(Cage cage, int face) { return vload2(0, cage.tables + cage.size.starts + face); }

INLINE int face_of(Cage cage, int h) { return PINWHEEL ? cage.tables[cage.size.links + 3 * h] : (uint)h / SIDES; }
INLINE int next(Cage cage, int h) {
    return PINWHEEL ? cage.tables[cage.size.links + 3 * h + 1] : h + ((uint)h % SIDES == SIDES - 1 ? 1 - SIDES : 1);
}
INLINE int previous(Cage cage, int h) {
    return PINWHEEL ? cage.tables[cage.size.links + 3 * h + 2] : h + ((uint)h % SIDES ? -1 : SIDES - 1);
}

typedef struct {
    int n, cells;  // along an edge, and along the side of a patch
    int first_on_edge, first_centre, first_in_patch;
} Level;

INLINE int log_2(int power) { return 31 - clz(power); }

// A pinwheel has 0 cells at level 0.
INLINE Level level_of(Cage cage, int cells) {
    int n = max(cells << PINWHEEL, 1), first_centre = cage.size.vertices + cage.size.edges * (n - 1);
    Level level = {n, cells, cage.size.vertices, first_centre, first_centre + PINWHEEL * cage.size.faces};
    return level;
}

// The point t steps along a side, for 0 < t < n.
INLINE int along(Level level, int side, int t) {
    return level.first_on_edge + (side >> 1) * (level.n - 1) + t - 1 + (side & 1) * (level.n - 2 * t);
}

// The first of a patch's own points. A pinwheel's patch owns its top row too.
INLINE int patch_start(Level level, int patch) {
    int m = level.cells;
    int own = PINWHEEL ? m * (m - 1) : SIDES == 4 ? (m - 1) * (m - 1) : (m - 1) * (m - 2) / 2;
    return level.first_in_patch + patch * own;
}

// The place of (x, y) among a patch's own points. It is a macro so that vectors can use it.
#define INSIDE(level, x, y) (((y) - 1) * (level.cells - 1) + (x) - 1 - (SIDES == 3) * (((y) * ((y) - 1)) >> 1))
