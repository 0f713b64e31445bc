// A batch of surfaces as queries see them (query/bottom_level.py): pieces, cells, and a bottom-level BVH for each.
//
// An extraordinary patch is endless rings of three pieces each. The first few rings are stored. What is left is its
// tip, whose rings are worked out when a query comes near:
//
//     +-------+-------+
//     |       |       |
//     +---+---+-------+      tips.cl bounds it.
//     +---+---+       |
//     tip-+---+-------+
//
// Pieces and boxes are relative to their surface's anchor, so their rounding follows its size and not its position.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#define WIDTH 3  // of the control points

#include "limit/polynomials.cl"
#include "query/precision.cl"
#include "query/slabs.cl"
#include <subdivlab.query.cells:PIECE_ID>
#include <subdivlab.query.cells:CellMark>
#include <subdivlab.query.cells:cell_type>
#include <subdivlab.query.joined_tables:SURFACE_HEADER>

typedef struct {
    global const SurfaceHeader *headers;
    global const PatchRecord *records;
    global const int *indices;
    global const wide16 *matrices;
    global const wide *control_points;
    global const wide4 *anchors;
    global const Piece *pieces;  // this is null if there is no room for it
    global const Cell *cells;  // and so is this. Each piece is then one leaf
    global const BvhNode *nodes;
    global const Box *bounds;
} BottomLevel;

// A kernel cannot take a struct of pointers. So it declares them with the first macro of a pair, and gathers them
// into a BottomLevel with the second. The first pair is for the kernels that fill in the rest.
#define PATCH_PARAMETERS                                                                              \
    global const SurfaceHeader *restrict headers, global const PatchRecord *restrict records,         \
        global const int *restrict indices, global const wide16 *restrict matrices,                   \
        global const wide *restrict control_points
#define PATCH_ARGUMENTS headers, records, indices, matrices, control_points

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

INLINE global const PatchRecord *record_of(const BottomLevel *bottom, int surface, int record) {
    return bottom->records + bottom->headers[surface].first_record + record;
}

// A surface's pieces are  [ regular patches | bands of single-crease patches | stored rings | tips ].
INLINE PieceId piece_in_surface(SurfaceHeader header, int piece) {
    int in_rings = PATCHES_PER_RING * header.stored_rings;
    int first_extraordinary = header.regular_count + header.single_crease_count;
    int band = piece - header.first_piece - header.regular_count;
    int ring_piece = band - BANDS * header.single_crease_count;
    int tip = ring_piece - in_rings * header.extraordinary_count;
    if (band < 0) return (PieceId){piece, piece - header.first_piece, 0};
    if (ring_piece < 0) return (PieceId){piece, header.regular_count + band / BANDS, band % BANDS};
    if (tip < 0) return (PieceId){piece, first_extraordinary + ring_piece / in_rings, ring_piece % in_rings};
    // A surface with no patches still has one piece, since a BVH needs a leaf.
    int record = tip < header.extraordinary_count ? first_extraordinary + tip : NO_RECORD;
    return (PieceId){NOT_STORED, record, TANGENT_PLANE};
}

// A tip is named by its tangent plane, which is not stored.
INLINE bool is_tip(PieceId id) { return id.number == TANGENT_PLANE; }

// Where POWERS (limit/bases/regular.py) has a triangle's coefficient of s^i t^j. Its rows are 5, 4, 3, 2 and 1 long.
INLINE int triangle_term(int i, int j) { return j * (11 - j) / 2 + i; }

INLINE real4 term_of(real axes[3][16], int k) { return (real4)(axes[0][k], axes[1][k], axes[2][k], 0); }

INLINE PatchData patch_data_of(const BottomLevel *bottom, int surface) {
    global const SurfaceHeader *header = bottom->headers + surface;
    PatchData data = {bottom->records + header->first_record, bottom->indices + header->first_index,
                      bottom->matrices + header->first_weights, bottom->control_points + 3L * header->first_point};
    return data;
}

// Works a piece out from its control points. Queries seldom need it, so it is kept out of their inner loops.
static __attribute__((noinline)) void work_out(Piece *piece, const BottomLevel *bottom, int surface, int record,
                                               int number) {
    Coefficients columns;
    find_coefficients(&columns, patch_data_of(bottom, surface), record, number, 0, 3);
    wide4 anchor = bottom->anchors[surface];
    columns.of[0].s0 -= anchor.x;
    columns.of[1].s0 -= anchor.y;
    columns.of[2].s0 -= anchor.z;
    real axes[3][16];
    vstore16(AS_REAL16(columns.of[0]), 0, axes[0]);
    vstore16(AS_REAL16(columns.of[1]), 0, axes[1]);
    vstore16(AS_REAL16(columns.of[2]), 0, axes[2]);

    if (is_triangle(bottom->headers[surface].sides)) {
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

// These copy term by term, so that the piece can stay in registers. `work_out` needs one in memory.

INLINE Piece stored_piece(const BottomLevel *bottom, int stored) {
    Piece piece;
#define COPY_STORED_TERM(k, s_power, t_power) piece.c[k] = bottom->pieces[stored].c[k];
    ALL_TERMS(COPY_STORED_TERM)
    return piece;
}

INLINE Piece piece_of(const BottomLevel *bottom, int surface, PieceId id) {
    if (bottom->pieces && id.stored != NOT_STORED) return stored_piece(bottom, id.stored);
    BottomLevel arrays = *bottom;
    Piece in_memory;
    work_out(&in_memory, &arrays, surface, id.record, id.number);
    Piece piece;
#define COPY_TERM(k, s_power, t_power) piece.c[k] = in_memory.c[k];
    ALL_TERMS(COPY_TERM)
    return piece;
}

INLINE CellRange range_of(global const Cell *cell, int sides) {
    int4 grid = convert_int4(cell->grid);
    return cell_in_grid(grid.xy, grid.zw, is_triangle(sides));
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
