// Bounds on a tip: all of an extraordinary patch that lies within some of its rings.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/surfaces.cl"

#define BOXED_RINGS 2  // of a high-valence tip

// The same region in two boxes: along the surface's axes, and along its own.
typedef struct {
    Box box;
    Axes axes;
    Box turned;
} TipBounds;

INLINE Box widened(Box box, real4 amount) {
    Box wider = {box.low - amount, box.high + amount};
    return is_finite(amount) ? wider : empty_box();
}

// The tip's cubic, and the errors of that, as limit/bases/tips.py explains. They are each matrix row's last number.
INLINE void bound_by_cubic(TipBounds *bounds, const BottomLevel *bottom, int surface, int patch, int ring) {
    CellRange whole = whole_piece(bottom->headers[surface].sides);
    Piece cubic = piece_of(bottom, surface, (PieceId){NOT_STORED, patch, FIRST_TIP + ring});
    cubic.c[3 * S + 3 * T] = 0;
    cubic = zoomed(cubic, whole);
    Axes axes = axes_beside(cubic.c[S], cubic.c[T]);

    PatchData data = patch_data_of(bottom, surface);
    global const PatchRecord *record = data.records + patch;
    global const int *indices = data.indices + record->first_index;
    global const wide16 *rows = data.matrices + record->first_weights + (FIRST_TIP + ring) * record->point_count;
    wide4 first = (wide4)(vload3(indices[0], data.points), 0);
    real4 error = 0;
    real4 turned_error = 0;
    for (int i = 1; i < record->point_count; ++i) {
        real4 offset = AS_REAL4(rows[i].sf * ((wide4)(vload3(indices[i], data.points), 0) - first));
        error += fabs(offset);
        turned_error += fabs(along_axes(axes, offset));
    }
    bounds->box = widened(box_of(cubic, whole.halved), error);
    bounds->axes = axes;
    bounds->turned = widened(box_of(turned_to(axes, cubic), whole.halved), turned_error);
}

// A high-valence patch has no cubics, so its next rings are boxed. Each ring lies nearer to the vertex than the one
// before, by a factor that tends to 0.66 at most. So a ball about the vertex that holds one is taken to hold all later.
INLINE void bound_by_rings(TipBounds *bounds, const BottomLevel *bottom, int surface, int patch, int ring) {
    CellRange whole = whole_piece(bottom->headers[surface].sides);
    Piece plane = piece_of(bottom, surface, (PieceId){NOT_STORED, patch, TANGENT_PLANE});
    real4 vertex = plane.c[CONSTANT];
    Axes axes = axes_beside(plane.c[S], plane.c[T]);
    Box box = empty_box();
    Box turned = empty_box();
    real reach = 0;
    int end = PATCHES_PER_RING * min(ring + BOXED_RINGS, (int)SPLINE_RINGS);
    for (int number = PATCHES_PER_RING * ring; number < end; ++number) {
        Piece p = zoomed(piece_of(bottom, surface, (PieceId){NOT_STORED, patch, number}), whole);
        Box own = box_of(p, whole.halved);
        box = joined(box, own);
        turned = joined(turned, box_of(turned_to(axes, p), whole.halved));
        if (number >= end - PATCHES_PER_RING) reach = fmax(reach, reach_of(own, vertex));
    }
    bounds->box = joined(box, box_around(vertex, (real4)reach));
    bounds->axes = axes;
    bounds->turned = joined(turned, box_around(along_axes(axes, vertex), (real4)reach));
}

// The tip that starts at some ring.
INLINE void bound_tip(TipBounds *bounds, const BottomLevel *bottom, int surface, int patch, int ring) {
    if (record_of(bottom, surface, patch)->state_rows != 0) bound_by_rings(bounds, bottom, surface, patch, ring);
    else bound_by_cubic(bounds, bottom, surface, patch, ring);
}

INLINE Slabs slabs_of_tip(const TipBounds *bounds) {
    return slabs_around(bounds->axes, bounds->turned, largest(furthest_from_origin(bounds->box)));
}
