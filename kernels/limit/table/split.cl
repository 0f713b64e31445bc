// From one part to the next (limit/table/parts.py): a step of subdivision that makes only what touches a wanted vertex.
//
//      o-------o-------o            Each corner at a wanted vertex W gets a child, and each side that leaves W gets an
//      |   .---.---.   |            edge. Loop's middle triangle is made if two of its parent's corners are wanted.
//      o---.---W---.---o
//      |   .---.---.   |            All the new points are exact, since a part has every face at a wanted vertex.
//      o-------o-------o
//
// One work-item takes one *element*. Those are [ faces | edges | vertices ], and the new points come in that order.
// `count_children` says what each makes, a prefix sum places that, and `make_children` writes it. Each new point is a
// row of a sparse matrix over the earlier points and the new face points. The children are those of mesh/split.py.
//
// Constants: those of part.cl.

#include "limit/table/part.cl"
#include <subdivlab.limit.table.entries:EntryKind>
#include <subdivlab.limit.table.patches:PATCH_PARAM>

// What an element makes, as the lanes of an int4. After the prefix sum, they say where its first one goes.
#define POINTS s0
#define WEIGHTS s1
#define EDGES s2
#define FACES s3

#define MIDDLE_TRIANGLE 3

// The old part, with all that says where its children go.
typedef struct {
    const Part *part;
    global const uchar *wanted;
    global const int4 *places;
    int first_point;  // of the new part
} Parents;

INLINE bool wants_corner(const Part *part, global const uchar *wanted, int h) { return wanted[part->corners[h]]; }
INLINE bool wants_side(const Part *part, global const uchar *wanted, int side) { return wanted[part->origins[side]]; }

INLINE int wanted_corner_count(const Part *part, global const uchar *wanted, int face) {
    int count = 0;
    for (int h = first_corner_of(part, face); h < first_corner_of(part, face + 1); ++h) {
        if (wants_corner(part, wanted, h)) ++count;
    }
    return count;
}

// A quad's inner edge h lies between the children of the corners h and h + 1. A triangle's is on the child of h.
INLINE bool has_inner_edge(const Part *part, global const uchar *wanted, int h, bool has_middle) {
    if (wants_corner(part, wanted, h)) return true;
    return SIDES == 4 ? wants_corner(part, wanted, next(part, h)) : has_middle;
}

// ---- The weights of the new points

// With no `columns`, it only counts the weights.
typedef struct {
    global int *columns;
    global real *weights;
    int length;
} Row;

INLINE void add_weight(Row *row, int point, real weight) {
    if (row->columns) {
        row->columns[row->length] = point;
        row->weights[row->length] = weight;
    }
    ++row->length;
}

INLINE int new_vertex_of_face(Parents old, int face) { return old.places[face].POINTS; }
INLINE int new_vertex_of_edge(Parents old, int edge) { return old.places[old.part->count.faces + edge].POINTS; }

INLINE int new_vertex_of_vertex(Parents old, int vertex) {
    return old.places[old.part->count.faces + old.part->count.edges + vertex].POINTS;
}

// While the weights are only counted, there are no places yet.
INLINE int face_point_at(Parents old, int h) {
    return old.places ? old.first_point + new_vertex_of_face(old, face_of(old.part, h)) : NONE;
}

INLINE void weigh_face(Row *row, const Part *part, int face) {
    real weight = 1 / (real)size_of(part, face);
    for (int h = first_corner_of(part, face); h < first_corner_of(part, face + 1); ++h) {
        add_weight(row, point_of(part, part->corners[h]), weight);
    }
}

INLINE real face_point_weight(const Part *part, int h) {
    bool is_smooth_triangle = part->rules.smooth_triangles && size_of(part, face_of(part, h)) == 3;
    return is_smooth_triangle ? EDGE_SMOOTH_TRIANGLE : EDGE_FACE_POINT;
}

// An edge's *wings* are its two face points, or under Loop the corners opposite it.
INLINE void weigh_edge(Row *row, Parents old, int edge) {
    const Part *part = old.part;
    real smooth = part->rules.is_linear ? 0 : 1 - crease_weight_of_edge(part, edge);
    int2 halves = vload2(edge, part->halves);
    real wing = 0;
    if (smooth != 0 && SIDES == 3) {
        wing = smooth * LOOP_EDGE_OPPOSITE;
        add_weight(row, point_of(part, part->corners[previous(part, halves.s0)]), wing);
        add_weight(row, point_of(part, part->corners[previous(part, halves.s1)]), wing);
    } else if (smooth != 0) {
        wing = smooth * (face_point_weight(part, halves.s0) + face_point_weight(part, halves.s1)) / 2;
        add_weight(row, face_point_at(old, halves.s0), wing);
        add_weight(row, face_point_at(old, halves.s1), wing);
    }
    add_weight(row, point_of(part, part->origins[2 * edge]), MIDPOINT_END - wing);
    add_weight(row, point_of(part, part->origins[2 * edge + 1]), MIDPOINT_END - wing);
}

// The smooth rule applies only inside the surface, where a vertex's corners make one closed ring.
INLINE int corner_around(const Part *part, int h) { return part->halves[side_behind(part, h)]; }

// Returns the sum of the neighbours' weights. The part's table of weights starts with theirs, by valence.
INLINE real weigh_neighbours(Row *row, Parents old, PartVertex vertex, real smooth) {
    const Part *part = old.part;
    int first = part->halves[vertex.side];
    int valence = 1;
    for (int h = corner_around(part, first); h != first; h = corner_around(part, h)) ++valence;

    real weight = smooth * part->weights[valence];
    int h = first;
    for (int spoke = 0; spoke < valence; ++spoke) {
        add_weight(row, point_at_end_of(part, part->sides[h]), weight);
        if (SIDES == 4) add_weight(row, face_point_at(old, h), weight);
        h = corner_around(part, h);
    }
    return weight * valence * (SIDES == 4 ? 2 : 1);
}

INLINE void weigh_vertex(Row *row, Parents old, int number) {
    const Part *part = old.part;
    PartVertex vertex = part->vertices[number];
    RuleWeights rule = part->rules.is_linear ? (RuleWeights){0, 0, 1} : rule_weights_of(part, vertex);
    real own = 1;
    if (rule.smooth != 0) own -= weigh_neighbours(row, old, vertex, rule.smooth);
    if (rule.crease != 0) {
        real weight = rule.crease * SPLINE_NEIGHBOUR;
        add_weight(row, point_at_end_of(part, vertex.side), weight);
        add_weight(row, point_at_end_of(part, vertex.other_side), weight);
        own -= 2 * weight;
    }
    add_weight(row, point_of(part, number), own);
}

// Returns whether an element makes a point, and if so fills in its row.
INLINE bool weigh_element(Row *row, Parents old, int element) {
    const Part *part = old.part;
    int edge = element - part->count.faces;
    int vertex = edge - part->count.edges;
    if (vertex >= 0) {
        if (!old.wanted[vertex]) return false;
        weigh_vertex(row, old, vertex);
    } else if (edge >= 0) {
        if (!wants_side(part, old.wanted, 2 * edge) && !wants_side(part, old.wanted, 2 * edge + 1)) return false;
        weigh_edge(row, old, edge);
    } else {
        if (SIDES == 3 || wanted_corner_count(part, old.wanted, element) == 0) return false;
        weigh_face(row, part, element);
    }
    return true;
}

KERNEL count_children(PART_PARAMETERS, global const uchar *wanted, global int4 *places) {
    int element = get_global_id(0);
    if (element >= count.faces + count.edges + count.vertices) return;
    Part part = {PART_ARGUMENTS};
    Parents old = {&part, wanted, 0, 0};
    Row row = {0, 0, 0};
    int4 made = 0;
    made.POINTS = weigh_element(&row, old, element) ? 1 : 0;
    made.WEIGHTS = row.length;

    int edge = element - count.faces;
    if (element < count.faces) {
        made.FACES = wanted_corner_count(&part, wanted, element);
        bool has_middle = SIDES == 3 && made.FACES >= 2;
        if (has_middle) ++made.FACES;
        for (int h = first_corner_of(&part, element); h < first_corner_of(&part, element + 1); ++h) {
            if (has_inner_edge(&part, wanted, h, has_middle)) ++made.EDGES;
        }
    } else if (edge < count.edges) {
        if (wants_side(&part, wanted, 2 * edge)) ++made.EDGES;
        if (wants_side(&part, wanted, 2 * edge + 1)) ++made.EDGES;
    }
    places[element] = made;
}

// ---- The new topology

typedef struct {
    global int *corners, *sides, *origins, *halves;
    global CageSegment *segments;
    global PartVertex *vertices;
    global PatchParam *params;
    global uint *numbers;
} Children;

// The new side that starts where an old side does, and ends at its edge's point. NONE unless its origin is wanted.
INLINE int child_side(Parents old, int side) {
    if (side == NONE || !wants_side(old.part, old.wanted, side)) return NONE;
    int first = old.places[old.part->count.faces + edge_of(side)].EDGES;
    bool is_second = direction_of(side) == 1 && wants_side(old.part, old.wanted, opposite(side));
    return 2 * (is_second ? first + 1 : first);
}

INLINE void make_edge(Children made, int side, int start, int end, CageSegment segment) {
    vstore2((int2)(start, end), edge_of(side), made.origins);
    made.segments[edge_of(side)] = segment;
}

// The faces write their own half-edges into `halves`, so this marks only the sides that have none.
INLINE void halve_edge(Children made, Parents old, int edge) {
    const Part *part = old.part;
    CageSegment whole = part->segments[edge];
    int middle = new_vertex_of_edge(old, edge);
    int leaving[2] = {NONE, NONE};  // the middle
    for (int direction = 0; direction < 2; ++direction) {
        int side = 2 * edge + direction;
        int child = child_side(old, side);
        if (child == NONE) continue;
        CageSegment segment = whole;
        if (whole.side != NONE) {
            segment.side = whole.side ^ direction;
            segment.number = 2 * whole.number + direction_of(segment.side);
        }
        make_edge(made, child, new_vertex_of_vertex(old, part->origins[side]), middle, segment);
        if (part->halves[side] == NONE) made.halves[child] = NONE;
        if (part->halves[opposite(side)] == NONE) made.halves[opposite(child)] = NONE;
        leaving[direction] = opposite(child);
    }
    made.vertices[middle] = (PartVertex){leaving[0], leaving[1], NONE};
}

// Makes a corner of a child. On a non-manifold edge, its half-edge is not `listed` in `halves`.
INLINE void make_corner(Children made, int child, int place, int vertex, int side, bool is_listed) {
    int h = SIDES * child + place % SIDES;
    made.corners[h] = vertex;
    made.sides[h] = side;
    if (is_listed) made.halves[side] = h;
}

// Where child k lies. Each child of a polygon is a Ptex face of its own.
INLINE PatchParam param_of_child(PatchParam parent, int k, bool is_polygon) {
    if (parent.kind != NODE) return (PatchParam){.face = NONE};
    if (is_polygon) return (PatchParam){.face = parent.face + k};
    bool is_right = k == 1 || k == (SIDES == 4 ? 2 : MIDDLE_TRIANGLE);
    bool is_up = k >= 2;
    int step = parent.is_upside_down ? -1 : 1;
    bool turns_over = SIDES == 3 && k == MIDDLE_TRIANGLE;
    return (PatchParam){
        .face = parent.face,
        .origin_u = 2 * parent.origin_u + (is_right ? step : 0),
        .origin_v = 2 * parent.origin_v + (is_up ? step : 0),
        .depth = parent.depth + 1,
        .is_upside_down = turns_over ? !parent.is_upside_down : parent.is_upside_down,
    };
}

INLINE int edge_point_after(Parents old, int h) { return new_vertex_of_edge(old, edge_of(old.part->sides[h])); }

// `first_number` is that of the face's first child, in the whole of the next level.
INLINE void split_face(Children made, Parents old, int face, PatchParam param, uint first_number) {
    const Part *part = old.part;
    const CageSegment smooth = {NONE, 0};
    int4 first = old.places[face];
    int4 end = old.places[face + 1];
    int size = size_of(part, face);
    bool has_middle = SIDES == 3 && end.FACES - first.FACES > 1;
    int middle = end.FACES - 1;
    int centre = first.POINTS;
    if (SIDES == 4) made.vertices[centre] = (PartVertex){opposite(2 * first.EDGES), NONE, NONE};

    int child = first.FACES;
    int inner = 2 * first.EDGES;  // the side that leaves the next edge point
    for (int k = 0; k < size; ++k) {
        int h = first_corner_of(part, face) + k;
        if (!has_inner_edge(part, old.wanted, h, has_middle)) continue;
        int before = previous(part, h);
        int ahead = edge_point_after(old, h);
        int behind = edge_point_after(old, before);
        make_edge(made, inner, ahead, SIDES == 4 ? centre : behind, smooth);

        if (wants_corner(part, old.wanted, h)) {
            int turn = size == SIDES ? k : 0;
            int own = new_vertex_of_vertex(old, part->corners[h]);
            int arriving = opposite(child_side(old, side_behind(part, h)));
            make_corner(made, child, turn, own, child_side(old, part->sides[h]), part->halves[part->sides[h]] == h);
            make_corner(made, child, turn + 1, ahead, inner, true);
            int inner_before = k > 0 ? inner - 2 : 2 * (end.EDGES - 1);
            if (SIDES == 4) make_corner(made, child, turn + 2, centre, opposite(inner_before), true);
            make_corner(made, child, turn + SIDES - 1, behind, arriving, part->halves[part->sides[before]] == before);
            made.params[child] = param_of_child(param, k, size != SIDES);
            made.numbers[child] = first_number + k;
            ++child;
        } else {
            made.halves[inner] = NONE;
        }

        // The middle triangle's corner k is opposite its parent's. So the inner edge k leaves its corner k + 1.
        if (has_middle) make_corner(made, middle, k + 1, behind, opposite(inner), true);
        else if (SIDES == 3 || !wants_corner(part, old.wanted, next(part, h))) made.halves[opposite(inner)] = NONE;
        inner += 2;
    }
    if (has_middle) {
        made.params[middle] = param_of_child(param, MIDDLE_TRIANGLE, false);
        made.numbers[middle] = first_number + MIDDLE_TRIANGLE;
    }
}

// `numbers` has each face's number in the whole of its level. It is null for the cage.
KERNEL make_children(PART_PARAMETERS, global const uchar *wanted, global const int4 *places,
                     global const PatchParam *params, global const uint *numbers, int first_new_point,
                     global int *new_corners, global int *new_sides, global int *new_origins, global int *new_halves,
                     global CageSegment *new_segments, global PartVertex *new_vertices, global PatchParam *new_params,
                     global uint *new_numbers, global uchar *new_wanted, global int *row_starts, global int *columns,
                     global real *row_weights) {
    int element = get_global_id(0);
    int element_count = count.faces + count.edges + count.vertices;
    if (element > element_count) return;
    int4 first = places[element];
    if (element == element_count) {  // what follows the last point
        row_starts[first.POINTS] = first.WEIGHTS;
        new_wanted[first.POINTS] = false;
        return;
    }

    Part part = {PART_ARGUMENTS};
    Parents old = {&part, wanted, places, first_new_point};
    Row row = {columns + first.WEIGHTS, row_weights + first.WEIGHTS, 0};
    bool has_point = weigh_element(&row, old, element);
    if (has_point) {
        row_starts[first.POINTS] = first.WEIGHTS;
        new_wanted[first.POINTS] = false;
    }

    Children made = {new_corners,  new_sides,    new_origins, new_halves,
                     new_segments, new_vertices, new_params,  new_numbers};
    int edge = element - count.faces;
    int vertex = edge - count.edges;
    if (edge < 0) {
        uint first_number = starts ? starts[element] : 4 * (numbers ? numbers[element] : element);
        if (places[element + 1].FACES > first.FACES) split_face(made, old, element, params[element], first_number);
    } else if (has_point && vertex < 0) {
        halve_edge(made, old, edge);
    } else if (has_point) {
        PartVertex own = vertices[vertex];
        PartVertex child = {child_side(old, own.side), child_side(old, own.other_side), own.sharp_row};
        new_vertices[first.POINTS] = child;
    }
}
