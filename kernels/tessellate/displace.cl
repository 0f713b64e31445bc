// Displacing points, and the normals of the displaced surface (tessellate/shape.py). One work-item does one sample.
//
// A displacement is known only by its values. So the normal at a sample is that of a *stencil*: a tiny triangle of
// three more displaced points, right beside it. Each kernel takes the `count` samples from row `first` on.
//
// Constants: REAL; SIDES, of a Ptex face.

#include "tessellate/lanes.cl"
#include "tessellate/vectors.cl"

#define STENCIL_POINTS 3

// As a displacement function takes them.
KERNEL unpack_surfels(int count, int first, global const Surfel *surfels, global real *points, global real *normals) {
    int i = get_global_id(0);
    if (i >= count) return;
    Surfel surfel = surfels[first + i];
    vstore3(surfel.POINT, i, points);
    vstore3(surfel.NORMAL, i, normals);
}

// A row of `amounts` is a height along the normal if `width` is 1, or else a vector.
KERNEL displace(int count, int first, global const real *amounts, int width, global Surfel *surfels) {
    int i = get_global_id(0);
    if (i >= count) return;
    Surfel surfel = surfels[first + i];
    surfel.POINT += width == 1 ? amounts[i] * surfel.NORMAL : vload3(i, amounts);
    surfels[first + i] = surfel;
}

// The middle of the cell that holds `uv`, if a Ptex face is cut into `cells` along each side.
INLINE real2 middle_of_cell(real2 uv, int cells) {
    real2 corner = fmin(floor(uv * cells), (real)(cells - 1));
    if (SIDES == 4) return (corner + 0.5f) / cells;

    if (corner.x + corner.y >= cells) corner.x -= 1;  // a point on the long side belongs to the cell before it
    real2 within = uv * cells - corner;
    bool has_upper_triangle = corner.x + corner.y < cells - 1;
    real thirds = has_upper_triangle && within.x + within.y > 1 ? 2 : 1;
    return (corner + thirds / 3) / cells;
}

// A stencil's sides are `step` long, or less in a tiny cell. It lies wholly in the sample's cell, and so on one side
// of any kink.
KERNEL place_stencils(int count, int first, global const int *faces, global const real *uvs, int cells, real step,
                      global int *stencil_faces, global real *stencil_uvs) {
    int i = get_global_id(0);
    if (i >= count) return;
    real2 uv = vload2(first + i, uvs);

    // Going a share of the way to the middle leaves room of at least a third of that share of the cell, all round.
    real share = LESSER(4 * step * cells, (real)1);
    real side = share / (4 * cells);
    real2 origin = mix(uv, middle_of_cell(uv, cells), share);
    int row = STENCIL_POINTS * i;
    vstore2(origin, row, stencil_uvs);
    vstore2(origin + (real2)(side, 0), row + 1, stencil_uvs);
    vstore2(origin + (real2)(0, side), row + 2, stencil_uvs);
    for (int k = 0; k < STENCIL_POINTS; ++k) stencil_faces[row + k] = faces[first + i];
}

// Where a stencil has no area, its surfel keeps the normal that it has.
KERNEL stencil_normals(int count, int first, global const Surfel *stencils, global Surfel *surfels) {
    int i = get_global_id(0);
    if (i >= count) return;
    global const Surfel *stencil = stencils + STENCIL_POINTS * i;
    real3 along_u = stencil[1].POINT - stencil[0].POINT;
    real3 along_v = stencil[2].POINT - stencil[0].POINT;
    real3 normal = cross(along_u / largest_part(along_u), along_v / largest_part(along_v));
    Surfel surfel = surfels[first + i];
    if (squared(normal) > 0) surfel.NORMAL = normal / magnitude(normal);
    surfels[first + i] = surfel;
}
