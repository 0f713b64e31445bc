// Walking round vertices, to find a face's control points. A *fan* is the corners of one sector: those round a vertex,
// counter-clockwise from one infinitely sharp edge to the next, or all the way if there is none.
//
//                \   1   /
//              2  \     /  0          The corner at position 1 is *ahead* of that at 0, and *behind* that at 2.
//          ========  v  ========
//
// Constants: those of part.cl; OUTER_COUNT and OUTER_SLOTS, which say where a regular patch has the OUTER points of
// limit/bases/sectors.py.

#include "limit/table/part.cl"
#include <subdivlab.limit.bases.sectors:SectorShape>
#include <subdivlab.limit.table.matrices:Basis>
#include <subdivlab.limit.table.parts:FAN>

#define SLOT_COUNT (4 * SIDES)  // the control points of a regular patch

// These give NONE at an infinitely sharp edge, and for NONE.

INLINE int ahead(const Part *part, int h) {
    if (h == NONE) return NONE;
    int side = side_behind(part, h);
    return is_infinitely_sharp(part, side) ? NONE : part->halves[side];
}

INLINE int behind(const Part *part, int h) {
    if (h == NONE || is_infinitely_sharp(part, part->sides[h])) return NONE;
    int twin = part->halves[opposite(part->sides[h])];
    return twin == NONE ? NONE : next(part, twin);
}

// A corner's fan. A closed one is counted from that corner. The walk gives up after `most` faces, and then says more.
INLINE Fan fan_of(const Part *part, int h, int most) {
    int first = h;
    int position = 0;
    for (int other = behind(part, h); other != NONE; other = behind(part, other)) {
        if (other == h || position >= most) return (Fan){h, 0, position + 1, CLOSED};
        first = other;
        ++position;
    }
    int last = h;
    int faces = position + 1;
    for (int other = ahead(part, h); other != NONE && faces <= most; other = ahead(part, other)) {
        last = other;
        ++faces;
    }
    bool is_joined = edge_of(part->sides[first]) == edge_of(side_behind(part, last));
    return (Fan){first, position, faces, is_joined ? DART : OPEN};
}

INLINE bool has_high_valence(Fan fan) {
    return fan.faces > (fan.shape == CLOSED ? MOST_FACES_IF_CLOSED : MOST_FACES_OTHERWISE);
}

// Corner k of a face with SIDES corners, counted from its corner `turn`.
INLINE int turned_corner(const Part *part, int face, int turn, int k) {
    return first_corner_of(part, face) + (turn + k) % SIDES;
}

// ---- Control points

// The control point so many corners on from h, in a face with SIDES corners. For NONE, it is `stand_in`.
INLINE int point_after(const Part *part, int h, int steps, int stand_in) {
    if (h == NONE) return stand_in;
    int face = face_of(part, h);
    return point_of(part, part->corners[turned_corner(part, face, h - first_corner_of(part, face), steps)]);
}

// The SLOTS of limit/bases/regular.py. Where a sharp edge is in the way, the first point stands in.
static void gather_slots(const Part *part, int face, int turn, int *slots) {
    int stand_in = point_of(part, part->corners[turned_corner(part, face, turn, 0)]);
    for (int k = 0; k < SIDES; ++k) {
        int h = turned_corner(part, face, turn, k);
        int first = ahead(part, h);
        int second = ahead(part, first);
        slots[4 * k] = point_of(part, part->corners[h]);
        slots[4 * k + 1] = point_after(part, first, SIDES - 1, stand_in);
        slots[4 * k + 2] = point_after(part, SIDES == 4 ? first : second, 2, stand_in);
        if (SIDES == 4) slots[4 * k + 3] = point_after(part, second, 2, stand_in);
        else slots[4 * k + 3] = point_after(part, behind(part, behind(part, h)), 1, stand_in);
    }
}

constant int outer_slots[OUTER_COUNT] = OUTER_SLOTS;

// The control points of an extraordinary patch that are not in its vertex's ring.
INLINE void gather_outer(const Part *part, int face, int turn, global int *outer) {
    int slots[SLOT_COUNT];
    gather_slots(part, face, turn, slots);
    for (int i = 0; i < OUTER_COUNT; ++i) outer[i] = slots[outer_slots[i]];
}

// The ring of a sector is laid out as `Sector` says, in limit/bases/sectors.py.

INLINE int spoke_count(Fan fan) { return fan.shape == OPEN ? fan.faces + 1 : fan.faces; }
INLINE int far_corner_count(Fan fan) { return SIDES == 4 ? fan.faces : 0; }

INLINE int extra_count(Fan fan, int rule) {
    if (rule != CREASE || fan.shape == OPEN) return 0;
    return fan.shape == DART ? 1 : 2;
}

INLINE int ring_size(Fan fan, int rule) {
    return 1 + spoke_count(fan) + far_corner_count(fan) + extra_count(fan, rule);
}

// Returns the ring's size.
static int gather_ring(const Part *part, Fan fan, global int *ring) {
    int vertex = part->corners[fan.first];
    global int *spokes = ring + 1;
    global int *far_corners = spokes + spoke_count(fan);
    global int *extras = far_corners + far_corner_count(fan);

    ring[0] = point_of(part, vertex);
    int h = fan.first;
    for (int position = 0; position < fan.faces; ++position) {
        if (position > 0) h = ahead(part, h);
        spokes[position] = point_at_end_of(part, part->sides[h]);
        if (SIDES == 4) far_corners[position] = point_after(part, h, 2, NONE);
    }
    if (fan.shape == OPEN) spokes[fan.faces] = point_at_end_of(part, side_behind(part, h));

    PartVertex own = part->vertices[vertex];
    int rule = final_rule_of(part, own);
    if (extra_count(fan, rule) > 0) {
        bool is_first_spoke = own.side == part->sides[fan.first];
        extras[0] = point_at_end_of(part, is_first_spoke ? own.other_side : own.side);
    }
    if (extra_count(fan, rule) > 1) extras[1] = point_at_end_of(part, own.other_side);
    return ring_size(fan, rule);
}
