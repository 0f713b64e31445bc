// From the point of a piece that a query found, to what it reports: a Ptex face and (u, v), a position and a normal.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/surfaces.cl"

// Where tangents are parallel, the normal is taken from this share of the way toward the piece's middle. The share
// grows by a factor until that helps.
#define FIRST_RETREAT 0x1p-12f
#define RETREAT_GROWTH 16

typedef struct {
    int face;
    real2 uv;
    real4 position;
    real4 normal;  // of any length
} SurfacePoint;

// From a piece's (s, t) to those of its ring, which run from 0 to 2 and start at the vertex. A ring's pieces are
// the children 1 to 3 of mesh/split.py.
INLINE real2 in_ring(real2 st, int child, int sides) {
    if (child == 1) return st + (real2)(1, 0);
    if (sides == 3) return child == 2 ? st + (real2)(0, 1) : 1 - st;
    return st + (child == 2 ? (real2)(1, 1) : (real2)(0, 1));
}

// From coordinates that start at a corner of a patch to the patch's own.
INLINE real2 from_corner(real2 st, int corner, int sides) {
    real third = 1 - st.x - st.y;  // a triangle's third barycentric coordinate
    if (corner == 1) return (real2)(sides == 3 ? third : 1 - st.y, st.x);
    if (corner == 2) return sides == 3 ? (real2)(st.y, third) : 1 - st;
    if (corner == 3) return (real2)(st.y, 1 - st.x);
    return st;
}

// From a band's (s, t) to those of its single-crease patch, which start where the crease does.
INLINE real2 in_bands(real2 st, int band, int sharp_steps) {
    real width = power_of_half(sharp_steps);
    real start = band * width / 2;
    return (real2)(st.x, start + st.y * (band == BANDS - 1 ? 1 - width : width / 2));
}

// This undoes what limit/rings.cl does to find the piece under a sample.
INLINE real2 in_patch(PiecePoint point, global const PatchRecord *record, int sides) {
    PatchParam param = record->param;
    int number = point.piece.number;
    if (param.kind == REGULAR) return point.at;
    if (param.kind == SINGLE_CREASE) {
        return from_corner(in_bands(point.at, number, sharp_steps_of(record)), param.corner, sides);
    }
    int ring = number / PATCHES_PER_RING;
    int child = number % PATCHES_PER_RING + 1;
    real scale = number == TANGENT_PLANE ? 0 : power_of_half(ring + 1);
    return from_corner(in_ring(point.at, child, sides) * scale, param.corner, sides);
}

INLINE real2 ptex_coordinates(PiecePoint point, global const PatchRecord *record, int sides) {
    PatchParam param = record->param;
    real2 st = in_patch(point, record, sides);
    real2 origin = (real2)(param.origin_u, param.origin_v);
    real2 uv = (origin + (param.is_upside_down ? -st : st)) * power_of_half(param.depth);
    // Rounding must not put it outside the face.
    uv = clamp(uv, (real)0, (real)1);
    return (real2)(uv.x, sides == 3 ? LESSER(uv.y, 1 - uv.x) : uv.y);
}

// It has a size of about 1 at most, and is not zero, even where the cage is collapsed.
INLINE real4 normal_at(Piece piece, real2 at) {
    const real middle = 1 / (real)3;  // of a triangle. It is well inside a square too
    for (real retreat = 0; retreat <= 1; retreat = GREATER(RETREAT_GROWTH * retreat, (real)FIRST_RETREAT)) {
        Piece here = about(piece, at + retreat * (middle - at));
        real scale = 1 / largest(GREATER(fabs(here.c[S]), fabs(here.c[T])));
        real4 normal = cross(here.c[S] * scale, here.c[T] * scale);
        if (largest(fabs(normal)) > LEAST_CROSS_PRODUCT) return normal;
    }
    return (real4)(0, 0, 1, 0);
}

// For no point at all, the face is -1 and the rest is NaN.
INLINE SurfacePoint surface_point(const BottomLevel *bottom, int surface, PiecePoint point) {
    SurfacePoint result = {-1, (real2)NAN, (real4)NAN, (real4)NAN};
    if (is_nowhere(point)) return result;
    global const PatchRecord *record = record_of(bottom, surface, point.piece.record);
    result.face = record->param.face;
    result.uv = ptex_coordinates(point, record, bottom->headers[surface].sides);
    Piece piece = piece_of(bottom, surface, point.piece);
    result.position = AS_REAL4(bottom->anchors[surface] + AS_WIDE4(point_at(piece, point.at)));
    result.normal = normal_at(piece, point.at);
    return result;
}
