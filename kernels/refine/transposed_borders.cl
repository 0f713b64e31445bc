// The third launch of a transposed step (transposed.cl): each old point on the borders of grids adds up their parts,
// and what the crease and corner rules give it.
//
// `incident` (refine/transposed.py) has three kinds of list, after where each of them starts:
//
//     [ each vertex's corners | each edge's half-edges | the sides that leave each vertex, if their edges may give ]
//
// Constants: SIDES, PINWHEEL, LINEAR and those of values.cl.

#include "refine/transposed_grids.cl"
#include "refine/transposed_rim.cl"

INLINE IndexRange list_of_vertex(global const int *incident, index vertex) {
    return (IndexRange){incident[vertex], incident[vertex + 1]};
}

INLINE IndexRange list_of_edge(global const int *incident, Cage cage, index edge) {
    global const int *starts = incident + cage.size.vertices;
    return (IndexRange){starts[edge], starts[edge + 1]};
}

INLINE IndexRange giving_sides_of(global const int *incident, Cage cage, index vertex) {
    global const int *starts = incident + cage.size.vertices + cage.size.edges;
    return (IndexRange){starts[vertex], starts[vertex + 1]};
}

// ---------------------------------------------------------------------------------------------- The smooth rule

// A grid's part of the old point t steps along its side k.
INLINE value from_grid(StepContext context, TransposeSpare spare, index grid, int k, int t) {
    return load(spare.borders, border_row(context.old, grid, k, t));
}

// In a pinwheel's first step, a polygon's part of the vertex at corner h. It comes through the face's point, and from
// the vertices at the far ends of two edges, each of which another face shares.
INLINE value from_polygon(StepContext context, TransposeSpare spare, index h) {
    Cage cage = context.cage;
    value after = load(spare.rim, vertex_at(cage, next(cage, h)));
    value before = load(spare.rim, vertex_at(cage, previous(cage, h)));
    value through_face_point = load(spare.rim, context.new.first_centre + face_of(cage, h));
    return through_face_point + BORDER_SHARE * REGULAR_NEIGHBOUR * (after + before);
}

// A face's part of the old point t steps along its half-edge h, short of the far end.
INLINE value from_face(StepContext context, TransposeSpare spare, index h, int t) {
    // Half-edge h is side h % SIDES of grid h / SIDES, and borders follow each other. So it is "side h" of grid 0.
    if (!PINWHEEL) return from_grid(context, spare, 0, h, t);
    if (starts_from_polygons(context)) return from_polygon(context, spare, h);
    // The first half is the bottom of grid h, and the second is the left side of the next. Both have the middle.
    int middle = context.old.cells;
    value sum = t <= middle ? from_grid(context, spare, h, 0, t) : 0;
    if (t >= middle) sum += from_grid(context, spare, next(context.cage, h), 3, t - middle);
    return sum;
}

// Let w be the weight of each of a smooth vertex's n neighbours. The vertex's weight in its own child is then
// 1 - n w (TAKEN_BY_EDGE + TAKEN_BY_CELL). That is 1 - n w under Loop's scheme. Among quads it is 1 - (7/4) n w,
// since the vertex is itself a corner of each face point.
#define TAKEN_BY_EDGE 1
#define TAKEN_BY_FACE_POINT 1
#define TAKEN_BY_CELL (SIDES == 3 ? 0 : TAKEN_BY_FACE_POINT - QUAD_CORNER)

// What remains to be added of that weight, which may be negative. The filter of each of the n grids has added (9/4) w
// already, or (5/2) w under Loop's scheme. In a pinwheel's first step, each face has added what its face point has.
INLINE real own_weight(StepContext context, int valence) {
    real in_part_of_grid = BORDER_SHARE * BORDER_SHARE * grid_weight(0, 0) * (1 / REGULAR_NEIGHBOUR);
    real taken_by_face = starts_from_polygons(context) ? TAKEN_BY_FACE_POINT : TAKEN_BY_CELL + in_part_of_grid;
    real taken = TAKEN_BY_EDGE + taken_by_face;
    return 1 - taken * valence * valence_factor(context, valence) * REGULAR_NEIGHBOUR;
}

// ---------------------------------------------------------------------------------------------- The crease rule

// In a pinwheel's first step, and for linear data, even a smooth edge's point comes partly from the edge alone.
INLINE bool edge_gives(StepContext context, index edge) {
    if (LINEAR || starts_from_polygons(context)) return true;
    return is_always_sharp(edge_record(context.cage, edge)) || semi_sharp_weights(context, edge);
}

// `sum`, plus what a side's origin gives to the point next to it by the crease rule, if the old point is that one.
INLINE value with_crease_of_origin(StepContext context, index side, bool next_to_origin, value sum) {
    index vertex = origin_of(context.cage, side);
    VertexRecord record = vertex_record(context.cage, vertex);
    real share = rule_shares(context, record).crease;
    if (!next_to_origin || share == 0) return sum;
    CreaseSides crease = crease_sides_at(context, record);
    int uses = 0;
    if (crease.left == side) ++uses;
    if (crease.right == side) ++uses;
    return sum + uses * share * SPLINE_NEIGHBOUR * given(context, vertex);
}

// What the crease rule along a side gives to its old point t, short of the far end.
INLINE value from_crease(StepContext context, index side, int t) {
    int segments = context.old.segments;
    value sum = 0;
    if (!edge_gives(context, edge_of(side))) return sum;
    // The new points inside the edge that are up to two half steps away, or one for linear data.
    int reach = LINEAR ? 1 : 2;
    for (int offset = -reach; offset <= reach; ++offset) {
        int new_t = 2 * t + offset;
        if (new_t < 1 || new_t >= 2 * segments) continue;
        real share = 1 - smooth_share(context, side, new_t);
        sum += share * curve_weight(offset) * given(context, along(context.new, side, new_t));
    }
    if (LINEAR) return sum;
    sum = with_crease_of_origin(context, side, t == 1, sum);
    return with_crease_of_origin(context, opposite(side), t == segments - 1, sum);
}

// ----------------------------------------------------------------------------------------------- The old points

INLINE value old_vertex(StepContext context, TransposeSpare spare, global const int *incident, index vertex) {
    Cage cage = context.cage;
    IndexRange corners = list_of_vertex(incident, vertex);
    RuleShares shares = {.corner = 1};
    if (!LINEAR) shares = rule_shares(context, vertex_record(cage, vertex));
    real smooth_weight = own_weight(context, length_of(corners));
    real weight = shares.smooth * smooth_weight + shares.crease * curve_weight(0) + shares.corner;
    value sum = weight * given(context, vertex);
    for (int i = corners.first; i < corners.end; ++i) sum += from_face(context, spare, incident[i], 0);
    IndexRange sides = giving_sides_of(incident, cage, vertex);
    for (int i = sides.first; i < sides.end; ++i) sum += from_crease(context, incident[i], 0);
    return sum;
}

INLINE value old_edge_point(StepContext context, TransposeSpare spare, global const int *incident, PlaceOnEdge place) {
    value sum = from_crease(context, forward_side(place.edge), place.t);
    IndexRange half_edges = list_of_edge(incident, context.cage, place.edge);
    for (int i = half_edges.first; i < half_edges.end; ++i) {
        index h = incident[i];
        int t = runs_backward(side_of(context.cage, h)) ? context.old.segments - place.t : place.t;
        sum += from_face(context, spare, h, t);
    }
    return sum;
}

// A face's centre is corner 2 of each of its grids, where side 2 starts.
INLINE value old_centre(StepContext context, TransposeSpare spare, index face) {
    IndexRange grids = corners_of(context.cage, face);
    value sum = own_weight(context, length_of(grids)) * given(context, context.new.first_centre + face);
    for (index grid = grids.first; grid < grids.end; ++grid) sum += from_grid(context, spare, grid, 2, 0);
    return sum;
}

// A pinwheel's top row is side 2 of its own grid, and side 1 of the grid before.
INLINE void sum_top_row_point(StepContext context, TransposeSpare spare, uint number) {
    int m = context.old.cells;
    uint points_in_row = m - 1;
    index grid = number / points_in_row;
    int x = number % points_in_row + 1;
    value own_part = from_grid(context, spare, grid, 2, m - x);
    value other_part = from_grid(context, spare, previous(context.cage, grid), 1, x);
    store(context.target, grid_point(context.old, grid, x, m), own_part + other_part);
}

// Tasks are the old points of the rim, and then those of a pinwheel's top rows.
INLINE void sum_task(StepContext context, TransposeSpare spare, global const int *incident, index task) {
    LevelNumbering old = context.old;
    if (task < old.first_on_edge) {
        store(context.target, task, old_vertex(context, spare, incident, task));
    } else if (!PINWHEEL || task < old.first_centre) {
        store(context.target, task, old_edge_point(context, spare, incident, place_on_edge(old, task)));
    } else if (task < old.first_in_grid) {
        store(context.target, task, old_centre(context, spare, task - old.first_centre));
    } else {
        sum_top_row_point(context, spare, task - old.first_in_grid);
    }
}
