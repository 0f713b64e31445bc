// The first launch of a transposed step (transposed.cl): scaling the new points of the rim.
//
// Each is scaled by its share of the smooth rule, and for its valence. A smooth vertex's weights on other points are
// all proportional to its neighbour weight w(n), so a factor of w(n) / w(regular) leaves the same regular filter
// everywhere. Only its weight on itself is not, and `own_weight` in transposed_borders.cl makes up for that.
//
// Constants: SIDES, PINWHEEL, LINEAR and those of values.cl.

#include "refine/context.cl"

// A new point as the caller gave it.
INLINE value given(StepContext context, index point) { return load(context.source, point); }

// A smooth vertex's weight for its neighbours, as a multiple of that in a regular grid.
INLINE real valence_factor(StepContext context, int valence) {
    return LINEAR ? 0 : (1 / REGULAR_NEIGHBOUR) * neighbour_weight(context, valence);
}

INLINE value scaled_vertex(StepContext context, index vertex) {
    if (LINEAR) return 0;
    VertexRecord record = vertex_record(context.cage, vertex);
    return rule_shares(context, record).smooth * valence_factor(context, valence_of(record)) * given(context, vertex);
}

// The share of the new point t steps along a side that does not come from the edge alone.
INLINE real smooth_share(StepContext context, index side, int t) {
    real share = 1 - crease_share(context, side, t);
    if (!starts_from_polygons(context) || share == 0) return share;
    return share * share_of_face_points(context, edge_record(context.cage, edge_of(side)));
}

INLINE value scaled_on_edge(StepContext context, index edge, int t) {
    index side = forward_side(edge);
    return smooth_share(context, side, t) * given(context, along(context.new, side, t));
}

// In a pinwheel's first step, the new points of a face's corners and edges are made from the face's point. So that
// collects from them, and the result is what it passes on to each corner.
INLINE value scaled_face_point(StepContext context, IndexRange corners, value own) {
    value sum = own;
    for (index h = corners.first; h < corners.end; ++h) {
        value from_vertex = scaled_vertex(context, vertex_at(context.cage, h));
        value from_edge = scaled_on_edge(context, edge_of(side_of(context.cage, h)), 1);
        sum += REGULAR_NEIGHBOUR * from_vertex + MIDPOINT_END * from_edge;
    }
    return sum / length_of(corners);
}

INLINE value scaled_centre(StepContext context, index face) {
    IndexRange corners = corners_of(context.cage, face);
    value own = given(context, context.new.first_centre + face);
    if (starts_from_polygons(context)) return scaled_face_point(context, corners, own);
    return valence_factor(context, length_of(corners)) * own;
}

// The edge that a point is inside, and how many steps along it.
typedef struct {
    index edge, t;
} PlaceOnEdge;

INLINE PlaceOnEdge place_on_edge(LevelNumbering level, index point) {
    uint number = point - level.first_on_edge;
    uint points_in_edge = level.segments - 1;
    return (PlaceOnEdge){.edge = number / points_in_edge, .t = number % points_in_edge + 1};
}

INLINE value scaled_rim_point(StepContext context, index point) {
    if (point < context.new.first_on_edge) return scaled_vertex(context, point);
    if (point >= context.new.first_centre) return scaled_centre(context, point - context.new.first_centre);
    PlaceOnEdge place = place_on_edge(context.new, point);
    return scaled_on_edge(context, place.edge, place.t);
}
