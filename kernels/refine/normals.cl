// Normals of a mesh, one for each fan of faces about a vertex: the sum of those faces' normals, weighted by area.
//
// One work-item does one face in the first kernel, and one fan in the second. Both read lists in which item i has
// entries starts[i] to starts[i + 1].
//
// Constants: those of values.cl, with a WIDTH of 3.

#include "compute/values.cl"

KERNEL face_normals(global const real *points, long start, global const int *starts, global const int *corners,
                    int count, global real *normals) {
    int face = get_global_id(0);
    if (face >= count) return;
    points += start;
    int h = starts[face];
    real3 first = vload3(corners[h], points), spoke = vload3(corners[h + 1], points) - first, sum = 0;
    for (h += 2; h < starts[face + 1]; ++h) {
        real3 next = vload3(corners[h], points) - first;
        sum += cross(spoke, next);
        spoke = next;
    }
    vstore3(sum, face, normals);
}

KERNEL fan_normals(global const real *face_normals, global const int *starts, global const int *faces, int count,
                   global real *normals, long start) {
    int fan = get_global_id(0);
    if (fan >= count) return;
    real3 sum = 0;
    for (int i = starts[fan]; i < starts[fan + 1]; ++i) sum += vload3(faces[i], face_normals);
    vstore3(any(sum != 0) ? unit(sum) : (real3)(0, 0, 1), fan, normals + start);
}
