// The samples that triangles are made of (tessellate/triangulation.py).
//
// A sample belongs to one cell, so it has one place in one Ptex face, and one normal. Where cells meet, each has a
// sample of its own. One of those is the *owner* of the others, and stands for them all in the finished mesh.
//
//      [ on the arcs | inside the cells | in the middles of edges that were split ]

#include "tessellate/cells.cl"

// `faces` and `uvs` say where each sample is, and evaluating those gives `surfels` and `tangents` (lanes.cl). A
// displaced surface has no tangents. `sample_arcs` has the arc that each sample lies on or starts, or NONE inside a
// cell. `arc_samples` has each arc's first sample, and then the number of all that the arcs have before any is split.
// requests.cl explains `first_requests` and `end_rounds`.
#define SAMPLE_PARAMETERS \
    global int *faces, global real *uvs, global const Surfel *surfels, global const real8 *tangents, \
    global int *owners, global int *sample_arcs, global uchar *features, global int *first_requests, \
    global uchar *end_rounds, global const Arc *arcs, global const int *arc_samples
#define SAMPLE_ARGUMENTS \
    faces, uvs, surfels, tangents, owners, sample_arcs, features, first_requests, end_rounds, arcs, arc_samples

// The bits of `features`.
#define IRREGULAR 1     // at a vertex round which the surface is no polynomial
#define ON_SHARP_ARC 2  // or at an end of one
#define POLE_ALONG_U 4  // it stands for a whole side of its Ptex face (tessellate/poles.py)
#define POLE_ALONG_V 8
#define POLE (POLE_ALONG_U | POLE_ALONG_V)

#define NEXT(corner) ((corner) == 2 ? 0 : (corner) + 1)  // of a triangle. Edge k runs from corner k to the next

INLINE void place_sample(SAMPLE_PARAMETERS, int sample, int face, real2 uv, int owner, int arc, int its_features) {
    faces[sample] = face;
    vstore2(uv, sample, uvs);
    owners[sample] = owner;
    sample_arcs[sample] = arc;
    features[sample] = its_features;
    first_requests[sample] = NONE;
    end_rounds[sample] = 0;
}

// The arc along which a triangle's edge runs, or NONE if the edge is inside its cell.
INLINE int arc_along(SAMPLE_PARAMETERS, int start, int end) {
    int arc = sample_arcs[start];
    if (arc == NONE) return NONE;
    return sample_arcs[end] == arc || end == arc_samples[arcs[arc].next] ? arc : NONE;
}

INLINE bool is_sharp_edge(SAMPLE_PARAMETERS, int start, int end) {
    if (!(features[start] & features[end] & ON_SHARP_ARC)) return false;
    int arc = arc_along(SAMPLE_ARGUMENTS, start, end);
    return arc != NONE && arcs[arc].is_sharp;
}

// Where a line that comes from `from` reaches a sample, in u and v. It goes straight across to a pole.
INLINE real2 uv_reached(global const real *uvs, global const uchar *features, int sample, real2 from) {
    real2 uv = vload2(sample, uvs);
    if (features[sample] & POLE_ALONG_U) uv.x = from.x;
    if (features[sample] & POLE_ALONG_V) uv.y = from.y;
    return uv;
}

// The coordinates of a sample, as one end of an edge.
INLINE real2 uv_of_end(SAMPLE_PARAMETERS, int end, int other_end) {
    return uv_reached(uvs, features, end, vload2(other_end, uvs));
}

// How far a step goes in u, or in v if that is more.
INLINE real extent_of(real2 step) { return GREATER(fabs(step.x), fabs(step.y)); }
