// The tasks of a step (steps.cl) that move the points which may be extraordinary: the cage's vertices, and a pinwheel's
// face centres. A task is one such point.
//
// Constants: STEP_RING_READS, which steps.cl explains.

#include "refine/step_common.cl"

// The point next to a vertex along a half-edge. In the cage itself, the face has that nearer in memory than the edge.
INLINE index edge_neighbour(StepContext context, RingEntry entry) {
    if (!PINWHEEL && context.old.segments == 1) return vertex_at(context.cage, next(context.cage, entry.half_edge));
    return spoke(context.cage, context.old, entry.side);
}

// What the face at corner h adds to the `diagonals` of the smooth rule. Under Loop's it adds nothing.
INLINE value across_face(StepContext context, index h, value centre) {
    if (from_polygons(context)) return face_point(context, h);
    if (SIDES == 3) return centre;
    return old_point(context, diagonal(context.cage, context.old, h));
}

// Several entries of the ring are read in each round, with no branch before them, so that a GPU's waits for them
// overlap. Past the ring's end, its last entry is read again and not counted.
INLINE value by_smooth_rule(StepContext context, VertexRecord record, value centre) {
    value spokes = 0;
    value diagonals = 0;
    for (index first = record.ring_start; first < record.ring_end; first += STEP_RING_READS) {
#pragma unroll
        for (int k = 0; k < STEP_RING_READS; ++k) {
            index place = STEP_RING_READS == 1 ? first : LESSER(first + k, record.ring_end - 1);
            RingEntry entry = ring_entry(context.cage, place);
            value near = old_point(context, edge_neighbour(context, entry));
            value far = across_face(context, entry.half_edge, centre);
            if (first + k < record.ring_end) {
                spokes += near - centre;
                diagonals += far - centre;
            }
        }
    }
    return smoothed(context, centre, valence_of(record), spokes, diagonals);
}

INLINE value by_crease_rule(StepContext context, VertexRecord record, value centre) {
    CreaseSides sides = crease_sides_at(context, record);
    value left = old_point(context, spoke(context.cage, context.old, sides.left));
    value right = old_point(context, spoke(context.cage, context.old, sides.right));
    return spline(left, centre, right);
}

INLINE value refined_vertex(StepContext context, index vertex) {
    value centre = old_point(context, vertex);
    if (LINEAR) return centre;
    VertexRecord record = vertex_record(context.cage, vertex);
    RuleShares shares = rule_shares(context, record);
    value smooth = shares.smooth != 0 ? by_smooth_rule(context, record, centre) : centre;
    value crease = shares.crease != 0 ? by_crease_rule(context, record, centre) : centre;
    return by_rules(shares, smooth, crease, centre);
}

// A face's centre is made in a pinwheel's first step. From then on it is a smooth vertex, at (m, m) in each grid.
INLINE value refined_centre(StepContext context, index face) {
    if (from_polygons(context)) return centroid(context, face);
    value centre = old_point(context, context.old.first_centre + face);
    if (LINEAR) return centre;
    int m = context.old.cells;
    IndexRange grids = corners_of(context.cage, face);
    value spokes = 0;
    value diagonals = 0;
    for (index grid = grids.first; grid < grids.end; ++grid) {
        GridOutline outline = outline_of(context.cage, context.old, grid);
        spokes += on_line(context, row_of(context.old, outline, m), m - 1) - centre;
        diagonals += on_line(context, row_of(context.old, outline, m - 1), m - 1) - centre;
    }
    return smoothed(context, centre, length_of(grids), spokes, diagonals);
}
