// Welding samples into the rows of one array of the finished mesh (tessellate/welding.py).
//
// Samples at one place share a row, unless the array has a seam there. One of them *leads*, and gives the row's value.
// `corner_leaders` has for each arc the arc whose first sample leads its own. `seams` says which arcs lie on a seam.

#include "tessellate/samples.cl"

#define WELD_PARAMETERS \
    global const int *owners, global const int *sample_arcs, global const int *arc_samples, \
    global const int *corner_leaders, global const uchar *seams

INLINE int leader_of(WELD_PARAMETERS, int sample) {
    int arc = sample_arcs[sample];
    if (arc == NONE) return owners[sample];
    if (arc_samples[arc] == sample) return arc_samples[corner_leaders[arc]];
    return seams[arc] ? sample : owners[sample];
}

KERNEL mark_leaders(int count, WELD_PARAMETERS, global int *are_leaders) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    are_leaders[sample] = leader_of(owners, sample_arcs, arc_samples, corner_leaders, seams, sample) == sample ? 1 : 0;
}

// `places` is the scan of `are_leaders`. This writes each sample's row, and each row's sample.
KERNEL number_rows(int count, WELD_PARAMETERS, global const int *places, global int *rows, global int *leaders) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    int leader = leader_of(owners, sample_arcs, arc_samples, corner_leaders, seams, sample);
    rows[sample] = places[leader];
    if (leader == sample) leaders[places[sample]] = sample;
}

// ---- Results

KERNEL gather_corners(int count, global const int *triangles, global const int *rows, global int *indices) {
    int triangle = get_global_id(0);
    if (triangle >= count) return;
    int3 corners = vload3(triangle, triangles);
    vstore3((int3)(rows[corners.x], rows[corners.y], rows[corners.z]), triangle, indices);
}

KERNEL gather_vectors(int count, global const int *leaders, global const real *vectors, global real *gathered) {
    int row = get_global_id(0);
    if (row < count) vstore3(vload3(leaders[row], vectors), row, gathered);
}

KERNEL gather_faces(int count, global const int *triangles, global const int *faces, global int *gathered) {
    int triangle = get_global_id(0);
    if (triangle < count) gathered[triangle] = faces[triangles[3 * triangle]];
}
