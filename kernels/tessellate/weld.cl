// Welding samples into the rows of one array of the finished mesh (tessellate/welding.py).
//
// Samples at one place share a row, unless the array has a seam there. One of them *leads*, and gives the row's value.
// Most samples were diced inside a cell, and are alone at their places. So they need no tables:
//
//      samples     [ on the arcs | inner | middles ]
//      shared      [ on the arcs | middles ]
//      rows        [ inner | the leaders among the shared ones ]

#include "tessellate/samples.cl"

#define INNER_PARAMETERS int first_inner, int inner_count
#define INNER_ARGUMENTS first_inner, inner_count

// `corner_leaders` has for each arc the arc whose first sample leads its own, and `seams` says which arcs lie on a
// seam. Both are null for the vertices themselves.
#define SEAM_PARAMETERS global const int *corner_leaders, global const uchar *seams

INLINE int sample_of_shared(INNER_PARAMETERS, int shared) {
    return shared < first_inner ? shared : shared + inner_count;
}

INLINE int shared_of_sample(INNER_PARAMETERS, int sample) {
    return sample < first_inner ? sample : sample - inner_count;
}

INLINE int leader_of(SAMPLE_PARAMETERS, SEAM_PARAMETERS, int sample) {
    if (!seams) return owners[sample];
    int arc = sample_arcs[sample];
    if (arc == NONE) return owners[sample];
    if (arc_samples[arc] == sample) return arc_samples[corner_leaders[arc]];
    return seams[arc] ? sample : owners[sample];
}

// ---- Numbering. One work-item does one shared sample

KERNEL mark_leaders(int count, INNER_PARAMETERS, SAMPLE_PARAMETERS, SEAM_PARAMETERS, global int *are_leaders) {
    int shared = get_global_id(0);
    if (shared >= count) return;
    int sample = sample_of_shared(INNER_ARGUMENTS, shared);
    are_leaders[shared] = leader_of(SAMPLE_ARGUMENTS, corner_leaders, seams, sample) == sample ? 1 : 0;
}

// `places` is the scan of `are_leaders`. This writes each shared sample's row, and the sample of each of those rows.
KERNEL number_rows(int count, INNER_PARAMETERS, SAMPLE_PARAMETERS, SEAM_PARAMETERS, global const int *places,
                   global int *shared_rows, global int *leaders) {
    int shared = get_global_id(0);
    if (shared >= count) return;
    int sample = sample_of_shared(INNER_ARGUMENTS, shared);
    int leader = leader_of(SAMPLE_ARGUMENTS, corner_leaders, seams, sample);
    shared_rows[shared] = inner_count + places[shared_of_sample(INNER_ARGUMENTS, leader)];
    if (leader == sample) leaders[places[shared]] = sample;
}

// ---- Results. One work-item does one triangle, or one row

INLINE int row_of(INNER_PARAMETERS, global const int *shared_rows, int sample) {
    bool is_inner = (uint)(sample - first_inner) < (uint)inner_count;
    int if_shared = shared_rows[is_inner ? 0 : shared_of_sample(INNER_ARGUMENTS, sample)];  // a branch would cost more
    return is_inner ? sample - first_inner : if_shared;
}

INLINE int sample_of_row(INNER_PARAMETERS, global const int *leaders, int row) {
    return row < inner_count ? first_inner + row : leaders[row - inner_count];
}

KERNEL gather_corners(int count, INNER_PARAMETERS, global const int *triangles, global const int *shared_rows,
                      global int *indices) {
    int triangle = get_global_id(0);
    if (triangle >= count) return;
#pragma unroll
    for (int k = 0; k < 3; ++k)
        indices[3 * triangle + k] = row_of(INNER_ARGUMENTS, shared_rows, triangles[3 * triangle + k]);
}

// The rows from `first_row` on. Either result may be null.
KERNEL gather_surfels(int count, int first_row, INNER_PARAMETERS, global const int *leaders,
                      global const Surfel *surfels, global real *points, global real *normals) {
    int i = get_global_id(0);
    if (i >= count) return;
    Surfel surfel = surfels[sample_of_row(INNER_ARGUMENTS, leaders, first_row + i)];
    if (points) vstore3(surfel.POINT, i, points);
    if (normals) vstore3(surfel.NORMAL, i, normals);
}

KERNEL gather_coordinates(int count, INNER_PARAMETERS, global const int *leaders, global const int *faces,
                          global const real *uvs, global int *row_faces, global real *row_uvs) {
    int row = get_global_id(0);
    if (row >= count) return;
    int sample = sample_of_row(INNER_ARGUMENTS, leaders, row);
    row_faces[row] = faces[sample];
    vstore2(vload2(sample, uvs), row, row_uvs);
}

KERNEL gather_faces(int count, global const int *triangles, global const int *faces, global int *gathered) {
    int triangle = get_global_id(0);
    if (triangle < count) gathered[triangle] = faces[triangles[3 * triangle]];
}
