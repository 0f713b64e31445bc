// Inverting instances' transforms, and boxing them for the top-level BVH (query/top_level.py).
//
// One work-item takes one instance. That gets an empty box if it is beyond the count, if its index or its surface is
// out of range, or if its transform is singular or not finite.
//
// Constants: REAL, WIDE, GIVEN.

#include "compute/dispatch.cl"
#include "query/batches.cl"
#include "query/instances.cl"

#define ALL_MASK_BITS (-1)
#define PADDED_HALF 0.501f  // from a box's side to its radius, with room for the rounding of a transform

// The linear part of a transform.
typedef struct {
    wide4 rows[3];
} Matrix3;

INLINE wide4 times(Matrix3 m, wide4 a) {
    return (wide4)(dot(m.rows[0].xyz, a.xyz), dot(m.rows[1].xyz, a.xyz), dot(m.rows[2].xyz, a.xyz), 0);
}

INLINE Matrix3 absolute(Matrix3 m) {
    Matrix3 sizes = {{fabs(m.rows[0]), fabs(m.rows[1]), fabs(m.rows[2])}};
    return sizes;
}

// The columns of the inverse are cross products of the rows, over the determinant. The rows are first scaled to
// a size of about 1, so that those products neither overflow nor vanish.
INLINE Matrix3 inverse_of(Matrix3 m) {
    Matrix3 sizes = absolute(m);
    wide scale = 1 / (wide)largest(AS_REAL4(GREATER(sizes.rows[0], GREATER(sizes.rows[1], sizes.rows[2]))));
    wide4 x = m.rows[0] * scale;
    wide4 y = m.rows[1] * scale;
    wide4 z = m.rows[2] * scale;
    wide factor = scale / dot(x, cross(y, z));
    wide4 a = cross(y, z) * factor;
    wide4 b = cross(z, x) * factor;
    wide4 c = cross(x, y) * factor;
    Matrix3 inverse = {{(wide4)(a.x, b.x, c.x, 0), (wide4)(a.y, b.y, c.y, 0), (wide4)(a.z, b.z, c.z, 0)}};
    return inverse;
}

INLINE bool is_finite_matrix(Matrix3 m) {
    return is_finite(AS_REAL4(m.rows[0])) && is_finite(AS_REAL4(m.rows[1])) && is_finite(AS_REAL4(m.rows[2]));
}

// The scene's box around a surface's own, which is relative to an anchor that lies at `anchor` in the scene.
// `box_around` leaves room for narrowing it to `real`, and for narrowing the origin of a ray beside it.
INLINE Box box_in_scene(Box box, Matrix3 linear, wide4 anchor) {
    real4 middle = middle_of(box);
    real4 radius = (box.high - box.low) * PADDED_HALF + ROUNDING_ROOM * fabs(middle);
    wide4 moved_middle = anchor + times(linear, AS_WIDE4(middle));
    wide4 moved_radius = times(absolute(linear), AS_WIDE4(radius));
    return box_around(AS_REAL4(moved_middle), AS_REAL4(moved_radius));
}

// All inputs but `transforms` may be null. They have `row_count` rows, except for `indices`, which chooses among those.
KERNEL place_instances(SL_COUNT, long box_count, long row_count, long surface_count,
                       global const wide *transforms, Stride transforms_stride,
                       global const long *surfaces, Stride surfaces_stride,
                       global const int *ids, Stride ids_stride,
                       global const int *masks, Stride masks_stride,
                       global const long *indices, Stride indices_stride,
                       global const wide4 *anchors, global const Box *bounds,
                       global PlacedInstance *placed, global Box *boxes) {
    long i = get_global_id(0);
    if (i >= box_count) return;
    boxes[i] = empty_box();
    if (i >= SL_COUNT_VALUE) return;
    long row = indices ? indices[start_of_row(indices_stride, i)] : i;
    if (row < 0 || row >= row_count) return;
    long surface = surfaces ? surfaces[start_of_row(surfaces_stride, row)] : 0;
    if (surface < 0 || surface >= surface_count) return;

    global const wide *m = transforms + start_of_row(transforms_stride, row);
    Matrix3 linear = {{(wide4)(m[0], m[1], m[2], 0), (wide4)(m[4], m[5], m[6], 0), (wide4)(m[8], m[9], m[10], 0)}};
    wide4 translation = (wide4)(m[3], m[7], m[11], 0);
    Matrix3 inverse = inverse_of(linear);
    if (!is_finite_matrix(inverse)) return;

    PlacedInstance instance = {
        .inverse = {inverse.rows[0], inverse.rows[1], inverse.rows[2]},
        .anchor = times(linear, anchors[surface]) + translation,
        .surface = surface,
        .row = row,
        .id = ids ? ids[start_of_row(ids_stride, row)] : row,
        .mask = masks ? masks[start_of_row(masks_stride, row)] : ALL_MASK_BITS,
    };
    placed[i] = instance;
    boxes[i] = box_in_scene(bounds[surface], linear, instance.anchor);
}
