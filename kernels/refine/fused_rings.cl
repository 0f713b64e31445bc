// The first launch of fused smooth levels (refine/fused.py): the points around each vertex, at every level.
//
// A vertex and its ring decide their own next level, with no other point. One work-item follows one corner of a grid
// down the levels. A work-group has whole rings, so it needs nothing from any other.
//
//             in o------o far     The cells on either side are `ahead` and `behind`. At each level, it leaves three
//        ahead   |      |         points in the history (fused_history.cl): the vertex v, the `in` of the cell ahead,
//      A---------v------o out     and the `out` of the cell behind. Those are A and B, or RING_AHEAD and RING_BEHIND.
//                | behind
//                B                It writes only the last level's vertex to the target.
//
// The slots are the entries of the cage's rings (refine/tables.py). In a pinwheel they go on with the corners at the
// face centres, one for each grid.
//
// Constants: GROUP, the size of a work-group; those of fused.cl, with a whole row in each value, and fused_history.cl.

#include "refine/fused_history.cl"

// The points of the cell at a corner, besides the vertex. Under Loop's scheme `far` is not used.
typedef struct {
    value out, in, far;
} CornerCell;

INLINE CornerCell mirrored(CornerCell cell) { return (CornerCell){.out = cell.in, .in = cell.out, .far = cell.far}; }

// The sides that lead from a corner's vertex to its `out` and to its `in`. A vector is read in one access.
typedef int2 CornerSides;
INLINE int out_side(CornerSides sides) { return sides.s0; }
INLINE int in_side(CornerSides sides) { return sides.s1; }

// A line from a face's centre to the middle of half-edge h is no side of the cage. It gets a negative number instead.
INLINE int inner_side(int h) { return -1 - h; }
INLINE bool is_inner_side(int side) { return side < 0; }

// What the tables say of a slot.
typedef struct {
    int corner;                // its half-edge, or at a face centre the slot itself
    int vertex, out, in, far;  // points of the source
    CornerSides sides;
    IndexRange ring;  // the slots about the same vertex
} RingSlot;

INLINE RingSlot slot_at_centre(StepContext context, int slot, int cage_corners) {
    Cage cage = context.cage;
    int h = slot - cage_corners;
    int before = previous(cage, h);
    int face = face_of(cage, h);
    IndexRange corners = corners_of(cage, face);
    return (RingSlot){
        .corner = slot,
        .vertex = context.old.first_centre + face,
        .out = spoke(cage, context.old, side_of(cage, before)),
        .in = spoke(cage, context.old, side_of(cage, h)),
        .far = vertex_at(cage, h),
        .sides = (CornerSides)(inner_side(before), inner_side(h)),
        .ring = {cage_corners + corners.first, cage_corners + corners.end},
    };
}

INLINE RingSlot slot_at_vertex(StepContext context, int slot) {
    Cage cage = context.cage;
    RingEntry entry = ring_entry(cage, slot);
    int h = entry.half_edge;
    int vertex = vertex_at(cage, h);
    int side_to_in = opposite(side_of(cage, previous(cage, h)));
    VertexRecord record = vertex_record(cage, vertex);
    return (RingSlot){
        .corner = h,
        .vertex = vertex,
        .out = spoke(cage, context.old, entry.side),
        .in = spoke(cage, context.old, side_to_in),
        .far = SIDES == 4 ? diagonal(cage, context.old, h) : vertex,
        .sides = (CornerSides)(entry.side, side_to_in),
        .ring = {record.ring_start, record.ring_end},
    };
}

INLINE RingSlot ring_slot(StepContext context, int slot, int cage_corners) {
    if (PINWHEEL && slot >= cage_corners) return slot_at_centre(context, slot, cage_corners);
    return slot_at_vertex(context, slot);
}

// The work-items that have the corners on either hand of this one's. Where there is none, it is this work-item.
typedef struct {
    int behind, ahead;
} RingNeighbours;

INLINE RingNeighbours neighbours_in(IndexRange ring, local const CornerSides *sides, CornerSides own_sides) {
    RingNeighbours neighbours = {get_local_id(0), get_local_id(0)};
    for (int i = ring.first; i < ring.end; ++i) {
        if (in_side(sides[i]) == out_side(own_sides)) neighbours.behind = i;
        if (out_side(sides[i]) == in_side(own_sides)) neighbours.ahead = i;
    }
    return neighbours;
}

// A window with a corner's cell at its upper right.
INLINE MaskWindow window_on(value vertex, CornerCell cell) {
    return (MaskWindow){.b1 = vertex, .b2 = cell.out, .c1 = cell.in, .c2 = cell.far};
}

// A corner's next `out`, which lies on `side`.
INLINE value new_spoke(StepContext context, int side, value vertex, CornerCell own, CornerCell behind) {
    MaskWindow window = window_on(vertex, own);
    window.a1 = behind.out;
    window.a2 = SIDES == 4 ? behind.far : behind.out;
    real share = is_inner_side(side) ? 0 : crease_share(context, side, 1);
    return creased(on_edge(window), midpoint(vertex, own.out), share);
}

// A corner's next cell. Its `in` is the `out` of its mirror image, in which the corner ahead is behind.
INLINE CornerCell new_cell(StepContext context, CornerSides sides, value vertex, CornerCell own, CornerCell behind,
                           CornerCell ahead) {
    return (CornerCell){
        .out = new_spoke(context, out_side(sides), vertex, own, behind),
        .in = new_spoke(context, in_side(sides), vertex, mirrored(own), mirrored(ahead)),
        .far = in_cell(window_on(vertex, own)),
    };
}

// The point of a corner's cell that lies on `side`, or else `otherwise`.
INLINE value point_on_side(int side, local const CornerCell *cell, local const CornerSides *sides, value otherwise) {
    if (out_side(*sides) == side) return cell->out;
    if (in_side(*sides) == side) return cell->in;
    return otherwise;
}

// The vertex at the next level. `cells` and `sides` start at its ring.
INLINE value new_vertex(StepContext context, VertexRecord record, value vertex, local const CornerCell *cells,
                        local const CornerSides *sides, int valence) {
    RuleShares shares = rule_shares(context, record);
    value spokes = 0;
    value diagonals = 0;
    for (int i = 0; i < valence; ++i) {
        spokes += cells[i].out - vertex;
        if (SIDES == 4) diagonals += cells[i].far - vertex;
    }
    value left = vertex;
    value right = vertex;
    if (shares.crease != 0) {
        CreaseSides crease = crease_sides_at(context, record);
        for (int i = 0; i < valence; ++i) {
            left = point_on_side(crease.left, cells + i, sides + i, left);
            right = point_on_side(crease.right, cells + i, sides + i, right);
        }
    }
    value smooth = smoothed(context, vertex, valence, spokes, diagonals);
    return by_rules(shares, smooth, spline(left, vertex, right), vertex);
}

// Write a point into the history with one aligned store, padding included.
INLINE void record_point(RingHistory history, int level, int which, int slot, value point) {
    global real *place = history_point(history, level, which, slot);
#if WIDTH == 3
    *(global JOINED(REAL, 4) *)place = point.xyzz;
#else
    *(global value *)place = point;
#endif
}

// Work-groups start `stride` slots apart, so they overlap. Each takes the rings that start in its first `stride` slots.
// The work-items of other slots do nothing but keep the barriers.
KERNEL follow_rings(FusedSizes fused, HistorySizes history_sizes, global const int *restrict tables,
                    global const int *restrict crease_sides, global const real *restrict weights,
                    global const WeightOffsets *restrict weight_offsets, int stride,
                    global const real *restrict source, long source_start, global real *restrict target,
                    long target_start, global real *restrict spare) {
    local CornerCell cells[GROUP];
    local CornerSides sides[GROUP];
    StepContext context =
        fused_context(fused, tables, crease_sides, weights, source + source_start, target + target_start);
    RingHistory history = history_in(history_sizes, spare);
    int item = get_local_id(0);
    int group_start = get_group_id(0) * stride;
    int slot_number = group_start + item;
    RingSlot slot = ring_slot(context, min(slot_number, history.slots - 1), fused.corners);
    IndexRange ring = {slot.ring.first - group_start, slot.ring.end - group_start};  // as work-items
    bool working = slot_number < history.slots && ring.first >= 0 && ring.first < stride;
    if (!working) ring = (IndexRange){0, 0};

    value vertex = load(context.source, slot.vertex);
    CornerCell cell = {load(context.source, slot.out), load(context.source, slot.in), load(context.source, slot.far)};
    bool at_centre = is_inner_side(out_side(slot.sides));
    VertexRecord record = {.sharp_row = -1};  // a face centre is always smooth
    if (!at_centre) record = vertex_record(context.cage, slot.vertex);
    if (working) history.slot_of_corner[slot.corner] = slot_number;

    sides[item] = slot.sides;
    barrier(CLK_LOCAL_MEM_FENCE);
    RingNeighbours neighbours = neighbours_in(ring, sides, slot.sides);
    for (int level = 0; level < fused.levels; ++level) {
        StepContext step = at_step(context, weight_offsets, level);
        cells[item] = cell;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (working) {
            CornerCell behind = cells[neighbours.behind];
            CornerCell ahead = cells[neighbours.ahead];
            record_point(history, level, RING_VERTEX, slot_number, vertex);
            record_point(history, level, RING_BEHIND, slot_number, behind.out);
            record_point(history, level, RING_AHEAD, slot_number, ahead.in);
            cell = new_cell(step, slot.sides, vertex, cell, behind, ahead);
            vertex = new_vertex(step, record, vertex, cells + ring.first, sides + ring.first, length_of(ring));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (working && item == ring.first) {
        int renumbering = at_centre ? context.new.first_centre - context.old.first_centre : 0;
        store(context.target, slot.vertex + renumbering, vertex);
    }
}
