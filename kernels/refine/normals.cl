// Normals of a mesh (refine/normals.py), one for each fan of faces about a vertex: the sum of those faces' normals,
// weighted by area.
//
// One work-item does one face in the first kernel, and one fan in the second. Both read lists in which item i has
// entries starts[i] to starts[i + 1].
//
// Constants: those of values.cl, with a WIDTH of 3.

#include "compute/values.cl"

// A vector scaled to length 1. Dividing by its largest part first keeps the squares from overflow and underflow.
INLINE real3 unit(real3 v) {
    v /= fmax(fmax(fabs(v.x), fabs(v.y)), fabs(v.z));
    return v / sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}

// Twice each face's vector area, as a sum over the triangles that fan out from its first corner.
KERNEL face_normals(global const real *points, long start, global const int *starts, global const int *corners,
                    int count, global real *normals) {
    int face = get_global_id(0);
    if (face >= count) return;
    points += start;
    int first_corner = starts[face];
    real3 apex = vload3(corners[first_corner], points);
    real3 spoke = vload3(corners[first_corner + 1], points) - apex;
    real3 sum = 0;
    for (int corner = first_corner + 2; corner < starts[face + 1]; ++corner) {
        real3 next_spoke = vload3(corners[corner], points) - apex;
        sum += cross(spoke, next_spoke);
        spoke = next_spoke;
    }
    vstore3(sum, face, normals);
}

// A fan with no area gets the z axis.
KERNEL fan_normals(global const real *face_normals, global const int *starts, global const int *faces, int count,
                   global real *normals, long start) {
    int fan = get_global_id(0);
    if (fan >= count) return;
    real3 sum = 0;
    for (int i = starts[fan]; i < starts[fan + 1]; ++i) sum += vload3(faces[i], face_normals);
    real3 normal = any(sum != 0) ? unit(sum) : (real3)(0, 0, 1);
    vstore3(normal, fan, normals + start);
}
