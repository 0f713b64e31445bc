// The first launch of a leap (fused_tiles.cl): the points around each vertex, at every level.
//
// A vertex and its ring decide their own next level, with no other point. One work-item follows one corner of a
// patch down the levels, and a work-group has whole rings, so that it needs nothing from any other.
//
//           in o-----o far        For each corner and level it leaves three points for the patch:
//              |     |            its vertex, the `out` of the corner behind, and the `in` of the one ahead.
//      ahead   v-----o out        Corners are numbered like half-edges; a pinwheel's centres follow.
//               behind
//
// Constants: those of the files above; GROUP.

#include "refine/fused.cl"

typedef struct {
    value out, in, far;
} Corner;

typedef struct {
    int number, vertex, out, in, far;  // the last four are points
    int2 sides;                        // to `out` and `in`; below zero inside a face
    int first, last;                   // the slots of its ring
} Slot;

INLINE Slot slot_at(StepContext context, int slot, int corners) {
    Cage cage = context.cage;
    if (PINWHEEL && slot >= corners) {
        int h = slot - corners, before = previous(cage, h), face = face_of(cage, h);
        int2 range = corners_of(cage, face) + corners;
        Slot s = {slot, context.old.first_centre + face, spoke(cage, context.old, side_of(cage, before)),
                  spoke(cage, context.old, side_of(cage, h)), corner_of(cage, h), ~(int2)(before, h), range.s0, range.s1};
        return s;
    }
    int2 entry = vload2(slot, cage.tables + cage.size.rings);
    int h = entry.s0, vertex = corner_of(cage, h), arriving = side_of(cage, previous(cage, h)) ^ 1;
    int3 record = vertex_record(context, vertex);
    Slot s = {h, vertex, spoke(cage, context.old, entry.s1), spoke(cage, context.old, arriving),
              SIDES == 4 ? diagonal(cage, context.old, h) : vertex, (int2)(entry.s1, arriving), record.s0, record.s2};
    return s;
}

// The new point on the `out` side of a corner. `other` is the corner across that side, which has it as its `in`.
INLINE value new_spoke(StepContext context, int side, value vertex, Corner own, Corner other) {
    Window w = {.b1 = vertex, .b2 = own.out, .c1 = own.in, .c2 = own.far};
    w.a1 = other.out, w.a2 = SIDES == 4 ? other.far : other.out;
    return creased(on_edge(w), midpoint(vertex, own.out), side < 0 ? 0 : crease_share(context, side, 1));
}

INLINE Corner mirrored(Corner c) {
    Corner mirror = {c.in, c.out, c.far};
    return mirror;
}

INLINE value new_vertex(StepContext context, int3 record, value vertex, local const Corner *ring, local const int2 *sides,
                        int valence) {
    real3 rules = vertex_rules(context, record);
    value spokes = 0, diagonals = 0, left = vertex, right = vertex;
    for (int i = 0; i < valence; ++i)
        spokes += ring[i].out - vertex, diagonals += SIDES == 4 ? ring[i].far - vertex : 0;
    if (rules.s1 != 0) {
        int2 crease = vload2(record.s1, context.crease_sides);
        for (int i = 0; i < valence; ++i) {
            left = sides[i].s0 == crease.s0 ? ring[i].out : sides[i].s1 == crease.s0 ? ring[i].in : left;
            right = sides[i].s0 == crease.s1 ? ring[i].out : sides[i].s1 == crease.s1 ? ring[i].in : right;
        }
    }
    return by_rules(rules, smoothed(context, vertex, valence, spokes, diagonals), spline(left, vertex, right), vertex);
}

// One aligned store, padding included.
INLINE void leave(global real *place, value point) {
#if WIDTH == 3
    *(global JOINED(REAL, 4) *)place = point.xyzz;
#else
    *(global value *)place = point;
#endif
}

// `stride` is the slots in which a group's rings may start.
KERNEL follow_rings(FUSED_PARAMETERS, int stride, global const real *restrict source, long source_start,
                    global real *restrict target, long target_start, global real *restrict spare) {
    local Corner ring[GROUP];
    local int2 sides[GROUP];
    StepContext context = FUSED_CONTEXT;
    int start = get_group_id(0) * stride, own = get_local_id(0), slots = fused.corners << PINWHEEL;
    Slot s = slot_at(context, min(start + own, slots - 1), fused.corners);
    int first = s.first - start, last = s.last - start, behind = own, ahead = own;
    bool working = start + own < slots && first >= 0 && first < stride;
    if (!working) first = last = 0;
    value vertex = load(context.source, s.vertex);
    Corner c = {load(context.source, s.out), load(context.source, s.in), load(context.source, s.far)};
    int3 record = s.sides.s0 < 0 ? (int3)-1 : vertex_record(context, s.vertex);
    Rings rings = rings_in(fused, spare);
    if (working) rings.slots[s.number] = start + own;

    sides[own] = s.sides;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = first; i < last; ++i) {
        if (sides[i].s1 == s.sides.s0) behind = i;
        if (sides[i].s0 == s.sides.s1) ahead = i;
    }
    for (int level = 0; level < fused.levels; ++level) {
        StepContext step = at_level(context, levels, level);
        ring[own] = c;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (working) {
            Corner b = ring[behind], a = ring[ahead];
            leave(ring_point(rings, level, 0, start + own), vertex);
            leave(ring_point(rings, level, 1, start + own), b.out);
            leave(ring_point(rings, level, 2, start + own), a.in);
            Window cell = {.b1 = vertex, .b2 = c.out, .c1 = c.in, .c2 = c.far};
            Corner new = {new_spoke(step, s.sides.s0, vertex, c, b),
                          new_spoke(step, s.sides.s1, vertex, mirrored(c), mirrored(a)), in_cell(cell)};
            c = new, vertex = new_vertex(step, record, vertex, ring + first, sides + first, last - first);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (working && own == first)
        store(context.target, s.vertex + (s.sides.s0 < 0) * (context.new.first_centre - context.old.first_centre), vertex);
}
