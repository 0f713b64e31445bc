// Displacing points, and the normals of the displaced surface (tessellate/shape.py). One work-item does one sample.
//
// A displacement is known only by its values. So the normal at a sample is that of a *stencil*: a tiny triangle of
// three more displaced points, right beside it.
//
// Constants: REAL; SIDES, of a Ptex face.

#include "tessellate/lanes.cl"
#include "tessellate/vectors.cl"

#define STENCIL_POINTS 3

// A row of `amounts` is a height along the normal if `width` is 1, or else a vector.
KERNEL displace(int count, global const real *amounts, int width, global const real *normals, global real *points) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    real3 move = width == 1 ? amounts[sample] * vload3(sample, normals) : vload3(sample, amounts);
    vstore3(vload3(sample, points) + move, sample, points);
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
// of any kink. The samples start at row `first` of their arrays.
KERNEL place_stencils(int count, global const int *faces, global const real *uvs, long first, int cells, real step,
                      global int *stencil_faces, global real *stencil_uvs) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    real2 uv = vload2(first + sample, uvs);

    // Going a share of the way to the middle leaves room of at least a third of that share of the cell, all round.
    real share = LESSER(4 * step * cells, (real)1);
    real side = share / (4 * cells);
    real2 origin = mix(uv, middle_of_cell(uv, cells), share);
    int row = STENCIL_POINTS * sample;
    vstore2(origin, row, stencil_uvs);
    vstore2(origin + (real2)(side, 0), row + 1, stencil_uvs);
    vstore2(origin + (real2)(0, side), row + 2, stencil_uvs);
    for (int i = 0; i < STENCIL_POINTS; ++i) stencil_faces[row + i] = faces[first + sample];
}

// Where a stencil has no area, `normals` keeps what it has.
KERNEL stencil_normals(int count, global const real *stencil_points, global real *normals) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    int row = STENCIL_POINTS * sample;
    real3 origin = vload3(row, stencil_points);
    real3 along_u = vload3(row + 1, stencil_points) - origin;
    real3 along_v = vload3(row + 2, stencil_points) - origin;
    real3 normal = cross(along_u / largest_part(along_u), along_v / largest_part(along_v));
    if (squared(normal) > 0) vstore3(normal / magnitude(normal), sample, normals);
}

// The surfels of samples from `first` on, from their displaced points. `normals` may be null.
KERNEL pack_surfels(int count, int first, global const real *uvs, global const real *points, global const real *normals,
                    global Surfel *surfels) {
    int i = get_global_id(0);
    if (i >= count) return;
    real3 normal = normals ? vload3(i, normals) : (real3)0;
    surfels[first + i] = (Surfel)(vload3(i, points), normal, vload2(first + i, uvs));
}
