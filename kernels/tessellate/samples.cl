// The samples that triangles are made of (tessellate/triangulation.py).
//
// A sample belongs to one cell, so it has one place in one Ptex face, and one normal. Where cells meet, each has a
// sample of its own. One of those is the *owner* of the others, and stands for them all in the finished mesh.

#include "tessellate/cells.cl"

// `du` and `dv` are not set on a displaced surface.
// `sample_arcs` has the arc that each sample lies on or starts, or NONE inside a cell. `arc_samples` has each arc's
// first sample, and then the number of all that the arcs have before any is split.
#define SAMPLE_PARAMETERS \
    global int *faces, global real *uvs, global real *points, global real *normals, global real *du, global real *dv, \
    global int *owners, global int *sample_arcs, global const Arc *arcs, global const int *arc_samples
#define SAMPLE_ARGUMENTS faces, uvs, points, normals, du, dv, owners, sample_arcs, arcs, arc_samples

#define NEXT(corner) ((corner) == 2 ? 0 : (corner) + 1)  // of a triangle. Edge k runs from corner k to the next

// The arc along which a triangle's edge runs, or NONE if the edge is inside its cell.
INLINE int arc_along(global const int *sample_arcs, global const Arc *arcs, global const int *arc_samples, int start,
                     int end) {
    int arc = sample_arcs[start];
    if (arc == NONE) return NONE;
    return sample_arcs[end] == arc || end == arc_samples[arcs[arc].next] ? arc : NONE;
}

// How far a step goes in u, or in v if that is more.
INLINE real extent_of(real2 step) { return GREATER(fabs(step.x), fabs(step.y)); }
