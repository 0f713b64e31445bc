// Inverting instances' transforms and boxing them (query/instances.py). One work-item takes one instance.
//
// An instance gets an empty box if it is beyond the count, if its index or its surface is out of range, or if its
// transform is singular or not finite. Constants: that of nodes.cl; WIDE.

typedef JOINED(WIDE, 4) wide4;

typedef struct {
    long start, step;
} View;

typedef struct {
    long size, rows, surface_count, index_start;
    View transform, surface, id, mask;
} Layout;

#define FIELD(array, view, otherwise) (array ? array[layout.view.start + row * layout.view.step] : otherwise)

KERNEL place_instances(SL_COUNT, Layout layout, global const real *transforms, global const long *surfaces,
                       global const int *ids, global const int *masks, global const long *indices,
                       global const Box *bounds, global Placed *placed, global Box *boxes) {
    long i = get_global_id(0);
    if (i >= layout.size) return;
    boxes[i] = no_box();
    if (i >= SL_COUNT_VALUE) return;
    long row = indices ? indices[layout.index_start + i] : i;
    if (row < 0 || row >= layout.rows) return;
    long surface = FIELD(surfaces, surface, 0);
    if (surface < 0 || surface >= layout.surface_count) return;

    global const real *m = transforms + layout.transform.start + row * layout.transform.step;
    real4 rows[3], sizes[3];
    wide4 scaled[3];
    for (int k = 0; k < 3; ++k) rows[k] = (real4)(m[4 * k], m[4 * k + 1], m[4 * k + 2], 0), sizes[k] = fabs(rows[k]);
    WIDE scale = 1 / (WIDE)largest(GREATER(sizes[0], GREATER(sizes[1], sizes[2])));
    for (int k = 0; k < 3; ++k) scaled[k] = (wide4)(rows[k].x, rows[k].y, rows[k].z, 0) * scale;
    wide4 a = cross(scaled[1], scaled[2]), b = cross(scaled[2], scaled[0]), c = cross(scaled[0], scaled[1]);
    scale /= dot(scaled[0], a), a *= scale, b *= scale, c *= scale;
    Placed instance = {{(real4)(a.x, b.x, c.x, 0), (real4)(a.y, b.y, c.y, 0), (real4)(a.z, b.z, c.z, 0)},
                       (real4)(m[3], m[7], m[11], 0), surface, row, FIELD(ids, id, row), FIELD(masks, mask, -1)};
    if (!is_finite(instance.inverse[0]) || !is_finite(instance.inverse[1]) || !is_finite(instance.inverse[2])) return;
    placed[i] = instance;

    Box box = bounds[surface];
    real4 middle = box.low / 2 + box.high / 2, radius = (box.high - box.low) * 0.501f + 8 * EPSILON * fabs(middle);
    boxes[i] = box_around(times(rows, middle) + instance.translation, times(sizes, radius));
}
