// A batch of surfaces as queries see them (query/bottom_level.py): pieces, cells, and a bottom-level BVH for each.
//
// An extraordinary patch is endless rings of three pieces each. The first few rings are stored. What is left is its
// tip, whose rings are worked out when a query comes near:
//
//     +-------+-------+      Each ring lies nearer to the vertex than the one before, by a factor that tends to 0.66
//     |       |       |      at most. So a ball about the vertex that holds one ring is taken to hold all later ones.
//     +---+---+-------+      That ball's radius is the ring's "reach".
//     +---+---+       |
//     tip-+---+-------+
//
// Pieces and boxes are relative to their surface's anchor, so their rounding follows its size and not its position.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC; SPLINE_RINGS and WIDTH, for limit/polynomials.cl.

#include "limit/polynomials.cl"
#include "query/cells.cl"
#include "query/precision.cl"
#include <subdivlab.query.cells:PIECE_ID>
#include <subdivlab.query.cells:CELL>
#include <subdivlab.query.cells:CellMark>
#include <subdivlab.query.joined_tables:SURFACE_HEADER>
#include <subdivlab.query.patch_params:PATCH_PARAM>

#define TANGENT_PLANE (PATCHES_PER_RING * SPLINE_RINGS)  // the last matrix. Its origin is the vertex

typedef struct {
    global const SurfaceHeader *headers;
    global const PatchRecord *records;
    global const PatchParam *params;
    global const int *indices;
    global const wide16 *matrices;
    global const wide *control_points;
    global const wide4 *anchors;
    global const Piece *pieces;
    global const Cell *cells;
    global const BvhNode *nodes;
    global const Box *bounds;
} BottomLevel;

// A kernel cannot take a struct of pointers. So it declares them with the first macro of a pair, and gathers them
// into a BottomLevel with the second. The first pair is for the kernels that fill in the rest.
#define PATCH_PARAMETERS                                                                              \
    global const SurfaceHeader *restrict headers, global const PatchRecord *restrict records,         \
        global const PatchParam *restrict params, global const int *restrict indices,                 \
        global const wide16 *restrict matrices, global const wide *restrict control_points
#define PATCH_ARGUMENTS headers, records, params, indices, matrices, control_points

#define BOTTOM_LEVEL_PARAMETERS                                                                       \
    PATCH_PARAMETERS, global const wide4 *restrict anchors, global const Piece *restrict pieces,      \
        global const Cell *restrict cells, global const BvhNode *restrict nodes, global const Box *restrict bounds
#define BOTTOM_LEVEL_ARGUMENTS PATCH_ARGUMENTS, anchors, pieces, cells, nodes, bounds

// A point of a piece.
typedef struct {
    PieceId piece;  // whose `record` is NO_RECORD for no point at all
    real2 at;
} PiecePoint;

INLINE PiecePoint nowhere(void) {
    PiecePoint point = {{0, NO_RECORD, 0}, (real2)0};
    return point;
}

INLINE bool is_nowhere(PiecePoint point) { return point.piece.record == NO_RECORD; }

INLINE PatchParam param_of(const BottomLevel *bottom, int surface, int record) {
    return bottom->params[bottom->headers[surface].first_record + record];
}

// Where POWERS (limit/bases/regular.py) has a triangle's coefficient of s^i t^j. Its rows are 5, 4, 3, 2 and 1 long.
INLINE int triangle_term(int i, int j) { return j * (11 - j) / 2 + i; }

INLINE real4 term_of(real axes[3][16], int k) { return (real4)(axes[0][k], axes[1][k], axes[2][k], 0); }

// Works a piece out from its control points. Queries seldom need it, so it is kept out of their inner loops.
static __attribute__((noinline)) void work_out(Piece *piece, const BottomLevel *bottom, int surface, int record,
                                               int number) {
    SurfaceHeader header = bottom->headers[surface];
    PatchData data = {bottom->records + header.first_record, bottom->indices + header.first_index,
                      bottom->matrices + header.first_weights, bottom->control_points + 3L * header.first_point};
    wide4 anchor = bottom->anchors[surface];
    wide origin[3] = {anchor.x, anchor.y, anchor.z};
    real axes[3][16];
    for (int axis = 0; axis < 3; ++axis) {
        wide16 coefficients = column_coefficients(data, data.records[record], number, axis);
        coefficients.s0 -= origin[axis];
        vstore16(JOINED(convert_, JOINED(REAL, 16))(coefficients), 0, axes[axis]);
    }

    if (is_triangle(header.sides)) {
        for (int j = 0; j < 4; ++j) {
            for (int i = 0; i < 4; ++i) {
                piece->c[i * S + j * T] = i + j <= 4 ? term_of(axes, triangle_term(i, j)) : (real4)0;
            }
        }
        piece->c[S4] = term_of(axes, triangle_term(4, 0));
        piece->c[T4] = term_of(axes, triangle_term(0, 4));
    } else {
        for (int k = 0; k < 16; ++k) piece->c[k] = term_of(axes, k);
        if (QUARTIC) piece->c[S4] = piece->c[T4] = 0;
    }
}

// `work_out` needs a piece in memory. The result is a copy of that, term by term, so that it can stay in registers.
INLINE Piece piece_of(const BottomLevel *bottom, int surface, PieceId id) {
    Piece piece;
    if (id.stored != NOT_STORED) {
#define COPY_STORED_TERM(k, s_power, t_power) piece.c[k] = bottom->pieces[id.stored].c[k];
        ALL_TERMS(COPY_STORED_TERM)
    } else {
        Piece in_memory;
        work_out(&in_memory, bottom, surface, id.record, id.number);
#define COPY_TERM(k, s_power, t_power) piece.c[k] = in_memory.c[k];
        ALL_TERMS(COPY_TERM)
    }
    return piece;
}

// The width of the cracks that rounding may leave between a surface's pieces. The factors are margins, not derived
// bounds. tests/query/test_precision.py checks that no ray leaks with them.
INLINE real crack_width(const BottomLevel *bottom, int surface) {
    Box bounds = bottom->bounds[surface];
    real size = longest_side(bounds);
    real from_anchor = largest(furthest_from_origin(bounds));
    real from_origin = from_anchor + largest(fabs(AS_REAL4(bottom->anchors[surface])));
    // Pieces are rounded relative to the anchor. Their control points were rounded, in the wide type, where they lie.
    real of_pieces = REAL_IS_DOUBLE ? 0x1p-36f * size : EPSILON * (4 * size + 1.5f * from_anchor);
    real of_control_points = (WIDE_IS_DOUBLE ? 64 * DOUBLE_EPSILON : 4.5f * FLOAT_EPSILON) * from_origin;
    return of_pieces + of_control_points;
}
