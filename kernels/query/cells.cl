// Surfaces as queries see them (query/cells.py, query/forest.py): polynomial pieces, cut into square cells.
//
// A piece is a regular patch, or one of the three patches in a ring around an irregular vertex. The first few rings
// are stored. What is left of the leaf is its tip, whose rings are worked out when a query comes near.
//
//     +-------+-------+      A cell is a square of a piece's (s, t), with its own coordinates from -1 to 1. In those,
//     |       |       |      no term of the polynomial exceeds its coefficient, which gives every bound used here.
//     +---+---+-------+      Of a cell on a triangle's long side, only the half with x + y <= 0 counts.
//     +---+---+       |
//     tip-+---+-------+
//
// Pieces and boxes are relative to their surface's anchor, so their rounding follows its size and not its place.
//
// Constants: those of polynomials.cl and precision.cl; QUARTIC, if any surface has triangles.

#include "limit/polynomials.cl"
#include "query/precision.cl"

#define TERMS (QUARTIC ? 18 : 16)
#define TIP (-1)  // in place of a level
#define VERTEX (3 * SPLINE_RINGS)  // the matrix of a leaf's tangent plane

// c[4 * j + i] goes with s**i * t**j, and then come s**4 and t**4.
typedef struct {
    real4 c[TERMS];
} Piece;

enum { S = 1, T = 4, SS = 2, ST = 5, TT = 8, S4 = TERMS - 2, T4 = TERMS - 1 };

// DO(index, degree) for the terms of degree 2, of degree 3 and more, of both, and for all but the constant.
#define SQUARE_TERMS(DO) DO(2, 2) DO(5, 2) DO(8, 2)
#define HIGH_TERMS(DO)                                                                             \
    DO(3, 3) DO(6, 3) DO(9, 3) DO(12, 3) DO(7, 4) DO(10, 4) DO(13, 4) DO(11, 5) DO(14, 5) DO(15, 6) \
    if (QUARTIC) { DO(S4, 4) DO(T4, 4) }
#define CURVED_TERMS(DO) SQUARE_TERMS(DO) HIGH_TERMS(DO)
#define VARYING_TERMS(DO) DO(1, 1) DO(4, 1) CURVED_TERMS(DO)
#define S_POWER(k) (k < 16 ? k % 4 : k == S4 ? 4 : 0)
#define T_POWER(k) (k < 16 ? k / 4 : k == T4 ? 4 : 0)

// Where a surface's part of each list starts, and how many records it has.
typedef struct {
    int root, sides, records, indices, matrices, points, record_count;
} Surface;

typedef struct {
    int piece, record, matrix;  // `piece` is -1 if it is not stored
} Name;

typedef struct {
    Name name;
    int code;  // TIP, or level << 24 | row << 12 | column
} Cell;

typedef struct {
    global const Surface *surfaces;
    global const PatchRecord *records;
    global const int4 *charts;
    global const int *indices;
    global const wide16 *matrices;
    global const wide *points;
    global const wide4 *anchors;
    global const Piece *pieces;
    global const Cell *cells;
    global const Node *nodes;
    global const Box *bounds;
} Forest;

#define SOURCE_PARAMETERS                                                                                      \
    global const Surface *restrict surfaces, global const PatchRecord *restrict records,                       \
        global const int4 *restrict charts, global const int *restrict indices,                                \
        global const wide16 *restrict matrices, global const wide *restrict points
#define FOREST_PARAMETERS                                                                                      \
    SOURCE_PARAMETERS, global const wide4 *restrict anchors, global const Piece *restrict pieces,              \
        global const Cell *restrict cells, global const Node *restrict nodes, global const Box *restrict bounds
#define SOURCES surfaces, records, charts, indices, matrices, points
#define FOREST {SOURCES, anchors, pieces, cells, nodes, bounds}

static __attribute__((noinline)) void work_out(Piece *piece, const Forest *forest, int number, int record, int matrix) {
    Surface surface = forest->surfaces[number];
    PatchData table = {forest->records + surface.records, forest->indices + surface.indices,
                   forest->matrices + surface.matrices, forest->points + 3L * surface.points};
    wide4 anchor = forest->anchors[number];
    wide origin[3] = {anchor.x, anchor.y, anchor.z};
    real columns[3][16];
    for (int axis = 0; axis < 3; ++axis) {
        wide16 column = column_coefficients(table, table.records[record], matrix, axis);
        column.s0 -= origin[axis];
        vstore16(JOINED(convert_, JOINED(REAL, 16))(column), 0, columns[axis]);
    }
#define TERM(k) (real4)(columns[0][k], columns[1][k], columns[2][k], 0)
    if (QUARTIC) piece->c[S4] = piece->c[T4] = 0;
    if (!QUARTIC || surface.sides == 4) {
        for (int k = 0; k < 16; ++k) piece->c[k] = TERM(k);
        return;
    }
    for (int j = 0; j < 4; ++j)
        for (int i = 0; i < 4; ++i) piece->c[4 * j + i] = i + j <= 4 ? TERM(j * (11 - j) / 2 + i) : (real4)0;
    piece->c[S4] = TERM(4), piece->c[T4] = TERM(14);
}

INLINE Piece piece_named(const Forest *forest, int surface, Name name) {
    Piece piece, made;
#define COPY_STORED(k, degree) piece.c[k] = forest->pieces[name.piece].c[k];
#define COPY_MADE(k, degree) piece.c[k] = made.c[k];
    if (name.piece >= 0) {
        COPY_STORED(0, 0) VARYING_TERMS(COPY_STORED)
    } else {
        work_out(&made, forest, surface, name.record, name.matrix);
        COPY_MADE(0, 0) VARYING_TERMS(COPY_MADE)
    }
    return piece;
}

// Taylor's shift of the coefficients `first`, `first + step`, ..., and of a fifth at `last` unless that is 0.
INLINE void shift(Piece *p, int first, int step, int last, real x) {
    real4 *a = p->c + first, *b = a + step, *c = b + step, *d = c + step, e = p->c[last];
    bool quartic = QUARTIC && last;
    if (quartic) *d += x * e;
    *c += x * *d, *b += x * *c, *a += x * *b;
    if (quartic) *d += x * e;
    *c += x * *d, *b += x * *c;
    if (quartic) *d += x * e;
    *c += x * *d;
    if (quartic) *d += x * e;
}

// The same polynomial about another origin. Its coefficients are then the value and the derivatives there.
INLINE Piece about(Piece p, real2 at) {
    shift(&p, 0, 1, S4, at.x), shift(&p, 4, 1, 0, at.x), shift(&p, 8, 1, 0, at.x), shift(&p, 12, 1, 0, at.x);
    shift(&p, 0, 4, T4, at.y), shift(&p, 1, 4, 0, at.y), shift(&p, 2, 4, 0, at.y), shift(&p, 3, 4, 0, at.y);
    return p;
}

typedef struct {
    real2 middle;
    real radius;
    bool halved;
} Square;

INLINE Square square_at(int sides, int level, int column, int row) {
    real radius = as_float((126 - level) << 23);
    bool halved = QUARTIC && sides == 3 && column + row + 1 == 1 << level;
    Square square = {(real2)(2 * column + 1, 2 * row + 1) * radius, radius, halved};
    return square;
}

INLINE bool is_outside(int sides, int level, int column, int row) {
    return QUARTIC && sides == 3 && column + row >= 1 << level;
}

// The polynomial in a cell's own coordinates.
INLINE Piece zoomed(Piece p, Square square) {
    real r = square.radius, r2 = r * r, r3 = r2 * r, powers[] = {1, r, r2, r3, r2 * r2, r2 * r3, r3 * r3};
    p = about(p, square.middle);
#define SCALE(k, degree) p.c[k] *= powers[degree];
    VARYING_TERMS(SCALE)
    return p;
}

// Side k of the square from (0, 0) to (1, 1), or of its lower half: a start, and the step to its end.
INLINE real4 side_of(int k, bool halved) {
    return k == 0 ? (real4)(0, 0, 1, 0) : k == 1 ? (real4)(0, 0, 0, 1)
         : k == 2 ? (real4)(1, 0, -halved, 1) : (real4)(0, 1, 1, 0);
}

INLINE bool is_within(real2 at, bool halved) {
    return at.x >= -1 && at.y >= -1 && at.x <= 1 && at.y <= 1 && (!halved || at.x + at.y <= 0);
}

INLINE Box box_of_cell(Piece p, Square square) {
    p = zoomed(p, square);
    real4 a = p.c[S] + p.c[T], b = p.c[S] - p.c[T], far = square.halved ? -a : a;
    real4 high = GREATER(GREATER(-a, far), fabs(b)), low = LESSER(LESSER(-a, far), -fabs(b));
#define WIDEN(k, degree)                                                                              \
    high += k == SS || k == TT ? GREATER(p.c[k], 0) : fabs(p.c[k]); /* a square is never negative */ \
    low += k == SS || k == TT ? LESSER(p.c[k], 0) : -fabs(p.c[k]);
    CURVED_TERMS(WIDEN)
    return box_around(p.c[0] + (high + low) / 2, (high - low) / 2);
}

// No point of the piece is further than this from `vertex`. Each ring lies nearer to its vertex than the one before,
// by a factor that tends to 0.66 at most, so a ball that holds one ring is taken to hold the rest of the tip.
INLINE real reach_of(Piece p, real4 vertex, int sides) {
    p.c[0] -= vertex;
    Box box = box_of_cell(p, square_at(sides, 0, 0, 0));
    real4 far = GREATER(box.high, -box.low);
    real size = largest(far);
    return size > 0 ? size * sqrt(inner(far / size, far / size)) : 0;
}

// The width of the cracks that rounding may leave between a surface's pieces, with room to spare.
// Pieces are rounded relative to the anchor, but their control points were rounded, in the wide type, where they lie.
INLINE real tolerance_of(const Forest *forest, int surface) {
    Box bounds = forest->bounds[surface];
    real size = largest(bounds.high - bounds.low);
    real from_anchor = largest(GREATER(bounds.high, -bounds.low));
    real from_origin = from_anchor + largest(fabs(AS_REAL4(forest->anchors[surface])));
    real of_pieces = sizeof(real) == 8 ? 0x1p-36f * size : EPSILON * (4 * size + 1.5f * from_anchor);
    real of_points = (sizeof(wide) == 8 ? 64 * 0x1p-52f : 4.5f * 0x1p-23f) * from_origin;
    return of_pieces + of_points;
}

typedef struct {
    Name name;  // its `record` is -1 for no place
    real2 at;
} Place;

typedef struct {
    int face;
    real2 uv;
    real4 point, normal;
} Sample;

// charts.cl says what a chart holds.
INLINE int ptex_face(int4 chart) { return chart.x < 0 ? ~chart.x : chart.x; }

INLINE real2 ptex_coordinates(int4 chart, int sides, Place place, bool leaf) {
    real2 st = place.at;
    if (leaf) {  // the reverse of what quadtree.cl does in a leaf
        int matrix = place.name.matrix, child = matrix % 3 + 1, corner = chart.w & 3;
        st = sides == 3 && child == 3 ? 1 - st : st + (real2)(child != sides - 1, child != 1);
        st *= matrix == VERTEX ? 0 : as_float((126 - matrix / 3) << 23);
        real rest = 1 - st.x - st.y;
        if (corner == 1) st = (real2)(sides == 3 ? rest : 1 - st.y, st.x);
        if (corner == 2) st = sides == 3 ? (real2)(st.y, rest) : 1 - st;
        if (corner == 3) st = (real2)(st.y, 1 - st.x);
    }
    real2 uv = ((real2)(chart.y, chart.z) + (chart.w & 4 ? -st : st)) * (real)as_float((127 - (chart.w >> 3)) << 23);
    uv = clamp(uv, (real)0, (real)1);
    return (real2)(uv.x, sides == 3 ? LESSER(uv.y, 1 - uv.x) : uv.y);
}

INLINE Sample sample_at(const Forest *forest, int number, Place place) {
    Sample sample = {-1, (real2)NAN, (real4)NAN, (real4)NAN};
    if (place.name.record < 0) return sample;
    Surface surface = forest->surfaces[number];
    int4 chart = forest->charts[surface.records + place.name.record];
    sample.face = ptex_face(chart);
    sample.uv = ptex_coordinates(chart, surface.sides, place, chart.x < 0);
    Piece piece = piece_named(forest, number, place.name);
    sample.point = AS_REAL4(forest->anchors[number] + AS_WIDE4(about(piece, place.at).c[0]));
    // Where the cage is collapsed, take the normal from a little way toward the middle.
    for (real way = 0; way <= 1; way = GREATER(16 * way, (real)0x1p-12f)) {
        Piece here = about(piece, place.at + way * (1 / (real)3 - place.at));
        real scale = 1 / largest(GREATER(fabs(here.c[S]), fabs(here.c[T])));
        real4 normal = cross(here.c[S] * scale, here.c[T] * scale);
        bool spanned = largest(fabs(normal)) > 16 * EPSILON;
        sample.normal = spanned ? unit(normal) : (real4)(0, 0, 1, 0);
        if (spanned) break;
    }
    return sample;
}
