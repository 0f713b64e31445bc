// Reading a cage's topology from its tables (refine/tables.py).
//
// Half-edge h leaves corner h of a face. It lies on a *side* of an edge: side 2e runs forward along edge e, and side
// 2e + 1 runs backward.
//
// Constants:
//     SIDES     the corners of a refined face, 3 or 4
//     PINWHEEL  whether some of the cage's faces have another number of corners
//     INDEX     the type of the number of a point, a corner, a side, and so on. compute/tuning.py gives the reason

#include <subdivlab.refine.tables:CAGE_SIZES>
#include <subdivlab.refine.tables:CORNER_LINKS>
#include <subdivlab.refine.tables:EDGE_RECORD>
#include <subdivlab.refine.tables:RING_ENTRY>
#include <subdivlab.refine.tables:VERTEX_RECORD>

#define INTS_IN(record) ((int)(sizeof(record) / sizeof(int)))

typedef INDEX index;

typedef struct {
    CageSizes size;
    global const int *tables;
} Cage;

// From `first` up to, but not including, `end`.
typedef struct {
    int first, end;
} IndexRange;

INLINE int length_of(IndexRange range) { return range.end - range.first; }

// ------------------------------------------------------------------------------------------------------ Sides

INLINE index forward_side(index edge) { return 2 * edge; }
INLINE index edge_of(index side) { return side >> 1; }
INLINE index opposite(index side) { return side ^ 1; }
INLINE index direction_of(index side) { return side & 1; }  // 0 if it runs forward, and 1 if backward
INLINE bool runs_backward(index side) { return direction_of(side) == 1; }
INLINE index sign_of(index side) { return 1 - 2 * direction_of(side); }  // 1 or -1

// The vertex that a side leaves: the `start` of its edge's record, or the `end` that follows it.
INLINE index origin_of(Cage cage, index side) {
    return cage.tables[cage.size.edge_records_at + edge_of(side) * INTS_IN(EdgeRecord) + direction_of(side)];
}

// ------------------------------------------------------------------------------------------ Faces and corners

INLINE index vertex_at(Cage cage, index h) { return cage.tables[h]; }
INLINE index side_of(Cage cage, index h) { return cage.tables[cage.size.sides_at + h]; }

// Only a pinwheel has tables for the following. In any other cage, face f has the corners from SIDES * f on.
INLINE global const CornerLinks *links_of(Cage cage, index h) {
    return (global const CornerLinks *)(cage.tables + (cage.size.links_at + INTS_IN(CornerLinks) * h));
}

// Which corner of its face h is, outside a pinwheel. Unsigned division by a constant is the quicker.
INLINE int place_in_face(index h) { return (uint)h % SIDES; }

INLINE index face_of(Cage cage, index h) { return PINWHEEL ? links_of(cage, h)->face : (uint)h / SIDES; }

INLINE index next(Cage cage, index h) {
    if (PINWHEEL) return links_of(cage, h)->next;
    return h + (place_in_face(h) == SIDES - 1 ? 1 - SIDES : 1);
}

INLINE index previous(Cage cage, index h) {
    if (PINWHEEL) return links_of(cage, h)->previous;
    return h + (place_in_face(h) == 0 ? SIDES - 1 : -1);
}

// The corner across a quad from h, outside a pinwheel: corners 0 and 2 swap, and so do 1 and 3.
INLINE index opposite_corner(index h) { return h ^ 2; }

// The corners of a face of a pinwheel.
INLINE IndexRange corners_of(Cage cage, index face) {
    int2 starts = vload2(0, cage.tables + cage.size.starts_at + face);
    return (IndexRange){starts.s0, starts.s1};
}

// ---------------------------------------------------------------- Records, each of which is one vector's load

INLINE EdgeRecord edge_record(Cage cage, index edge) {
    int4 fields = vload4(edge, cage.tables + cage.size.edge_records_at);
    return (EdgeRecord){fields.s0, fields.s1, fields.s2, fields.s3};
}

INLINE bool is_always_sharp(EdgeRecord record) { return record.forward_half_edge < 0; }

// Records overlap by one field, since each ring ends where the next one starts.
INLINE VertexRecord vertex_record(Cage cage, index vertex) {
    int3 fields = vload3(0, cage.tables + cage.size.vertex_records_at + (INTS_IN(VertexRecord) - 1) * vertex);
    return (VertexRecord){fields.s0, fields.s1, fields.s2};
}

// The number of faces at a vertex, which is its valence wherever the smooth rule applies.
INLINE int valence_of(VertexRecord record) { return record.ring_end - record.ring_start; }

INLINE RingEntry ring_entry(Cage cage, index entry) {
    int2 fields = vload2(entry, cage.tables + cage.size.rings_at);
    return (RingEntry){fields.s0, fields.s1};
}
