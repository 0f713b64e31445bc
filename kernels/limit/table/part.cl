// Reading a *part*: those faces of one level that the patch table still needs (limit/table/parts.py).
//
// Its topology is that of mesh/topology.py. Half-edge h leaves corner h of a face. Edge e has the sides 2e and 2e + 1,
// and each half-edge lies on one side. Only the cage may have faces that do not have SIDES corners.
//
// Sharpness is not worked out here. Each sharp edge and vertex knows where it came from in the cage, and looks its
// weights up in tables that mesh/rules/creases.py has filled (limit/table/sharpness.py).
//
// Constants: SIDES, of a refined face; REAL, the device's widest type; ANY_FACES, unless the program is only for cages
// whose faces all have SIDES corners.

#include "refine/weights.cl"
#include <subdivlab.limit.table.parts:PART_COUNTS>
#include <subdivlab.limit.table.parts:PART_VERTEX>
#include <subdivlab.limit.table.sharpness:CAGE_SEGMENT>
#include <subdivlab.limit.table.sharpness:SHARP_VERTEX>
#include <subdivlab.limit.table.sharpness:STEP_RULES>
#include <subdivlab.limit.table.sharpness:VertexRule>

typedef REAL real;

#define NONE (-1)

typedef struct {
    PartCounts count;
    global const int *corners;  // the vertex at each corner
    global const int *sides;  // of each half-edge
    global const int *origins;  // the vertex that each side leaves
    global const int *halves;  // the half-edge on each side, or NONE
    global const CageSegment *segments;  // for each edge
    global const PartVertex *vertices;

    // These are null if all faces have SIDES corners.
    global const int *starts;  // each face's first corner
    global const int *faces;  // each corner's face
    global const uchar *on_polygon;  // for each vertex: whether one of its faces has another number of corners

    StepRules rules;
    global const real *weights;
    global const SharpVertex *sharp_vertices;
} Part;

// A kernel cannot take a struct of pointers. It declares them with the first macro, and gathers them with the second.
#define PART_PARAMETERS                                                                                       \
    PartCounts count, global const int *corners, global const int *sides, global const int *origins,          \
        global const int *halves, global const CageSegment *segments, global const PartVertex *vertices,      \
        global const int *starts, global const int *faces, global const uchar *on_polygon, StepRules rules,   \
        global const real *weights, global const SharpVertex *sharp_vertices
#define PART_ARGUMENTS                                                                    \
    count, corners, sides, origins, halves, segments, vertices, starts, faces, on_polygon, \
        rules, weights, sharp_vertices

// ---- Faces

INLINE int edge_of(int side) { return side >> 1; }
INLINE int opposite(int side) { return side ^ 1; }
INLINE int direction_of(int side) { return side & 1; }  // 0 if it runs forward, and 1 if backward

INLINE int face_of(const Part *part, int h) { return ANY_FACES && part->faces ? part->faces[h] : (uint)h / SIDES; }

INLINE int first_corner_of(const Part *part, int face) {
    return ANY_FACES && part->starts ? part->starts[face] : SIDES * face;
}

INLINE int size_of(const Part *part, int face) { return first_corner_of(part, face + 1) - first_corner_of(part, face); }

INLINE int next(const Part *part, int h) {
    int face = face_of(part, h);
    return h + 1 < first_corner_of(part, face + 1) ? h + 1 : first_corner_of(part, face);
}

INLINE int previous(const Part *part, int h) {
    int face = face_of(part, h);
    return h > first_corner_of(part, face) ? h - 1 : first_corner_of(part, face + 1) - 1;
}

// The side that leaves a corner's vertex along the edge by which its face arrives there.
INLINE int side_behind(const Part *part, int h) { return opposite(part->sides[previous(part, h)]); }

// The control point of a vertex: its row among those of all levels.
INLINE int point_of(const Part *part, int vertex) { return part->count.first_point + vertex; }
INLINE int point_at_end_of(const Part *part, int side) { return point_of(part, part->origins[opposite(side)]); }

// ---- Sharpness. Among the cage's sharp edges, the semi-sharp ones come first.

INLINE int cage_edge_under(const Part *part, int side) { return edge_of(part->segments[edge_of(side)].side); }

INLINE bool is_infinitely_sharp(const Part *part, int side) {
    return cage_edge_under(part, side) >= part->rules.semi_sharp_count;
}

// The weight of the crease rule at one of the new points along a sharp edge of the cage. `place` counts those from 0.
INLINE real crease_weight(const Part *part, int cage_edge, int place) {
    StepRules rules = part->rules;
    if (cage_edge == NONE) return 0;
    if (cage_edge >= rules.semi_sharp_count) return 1;
    int column = rules.edge_columns > 1 ? place : 0;
    return part->weights[rules.edge_weights_at + (long)cage_edge * rules.edge_columns + column];
}

// The new points along the cage's edge are by turns the middle of a segment, and a joint between two.
INLINE real crease_weight_of_edge(const Part *part, int edge) {
    CageSegment segment = part->segments[edge];
    return crease_weight(part, edge_of(segment.side), 2 * segment.number);
}

INLINE real crease_weight_of_joint(const Part *part, int leaving_side) {
    CageSegment segment = part->segments[edge_of(leaving_side)];
    bool leaves_backward = direction_of(segment.side) != direction_of(leaving_side);
    return crease_weight(part, edge_of(segment.side), 2 * segment.number + (leaves_backward ? 1 : -1));
}

// The weights of the three rules at a vertex.
typedef struct {
    real smooth, crease, corner;
} RuleWeights;

INLINE RuleWeights rule_weights_of(const Part *part, PartVertex vertex) {
    if (vertex.sharp_row == NONE) {
        real crease = crease_weight_of_joint(part, vertex.side);
        return (RuleWeights){1 - crease, crease, 0};
    }
    global const real *row = part->weights + part->rules.vertex_weights_at + 3L * vertex.sharp_row;
    return (RuleWeights){row[SMOOTH], row[CREASE], row[CORNER]};
}

// The rule that a vertex is left with when all finite sharpness has run out.
INLINE int final_rule_of(const Part *part, PartVertex vertex) {
    if (vertex.sharp_row != NONE) return part->sharp_vertices[vertex.sharp_row].final_rule;
    return is_infinitely_sharp(part, vertex.side) ? CREASE : SMOOTH;
}

INLINE bool is_semi_sharp(const Part *part, int side) {
    return !is_infinitely_sharp(part, side) && crease_weight_of_edge(part, edge_of(side)) > 0;
}

INLINE bool is_on_polygon(const Part *part, int vertex) {
    return ANY_FACES && part->on_polygon && part->on_polygon[vertex];
}

// Whether the rules at a vertex and along its edges will never change again.
INLINE bool is_settled(const Part *part, int vertex) {
    if (is_on_polygon(part, vertex)) return false;
    PartVertex own = part->vertices[vertex];
    if (own.sharp_row != NONE) return part->rules.step >= part->sharp_vertices[own.sharp_row].unsettled_steps;
    bool is_joint = cage_edge_under(part, own.side) != NONE;
    return !is_joint || !(is_semi_sharp(part, own.side) || is_semi_sharp(part, own.other_side));
}
