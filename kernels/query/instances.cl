// Inverting instances' transforms and boxing them (query/instances.py). One work-item takes one instance.
//
// An instance gets an empty box if it is beyond the count, if its index or its surface is out of range, or if its
// transform is singular or not finite. Constants: those of precision.cl.

#include "compute/dispatch.cl"
#include "query/placed.cl"
#include <subdivlab.query.batches:VIEW>
#include <subdivlab.query.instances:INSTANCE_INPUTS>

#define FIELD(array, view, otherwise) (array ? array[layout.view.start + row * layout.view.step] : otherwise)

INLINE wide4 times(const wide4 rows[3], wide4 a) {
    return (wide4)(dot(rows[0].xyz, a.xyz), dot(rows[1].xyz, a.xyz), dot(rows[2].xyz, a.xyz), 0);
}

KERNEL place_instances(SL_COUNT, InstanceInputs layout, global const WIDE *transforms, global const long *surfaces,
                       global const int *ids, global const int *masks, global const long *indices,
                       global const wide4 *anchors, global const Box *bounds, global Placed *placed,
                       global Box *boxes) {
    long i = get_global_id(0);
    if (i >= layout.size) return;
    boxes[i] = no_box();
    if (i >= SL_COUNT_VALUE) return;
    long row = indices ? indices[layout.index_start + i] : i;
    if (row < 0 || row >= layout.rows) return;
    long surface = FIELD(surfaces, surface, 0);
    if (surface < 0 || surface >= layout.surface_count) return;

    global const WIDE *m = transforms + layout.transform.start + row * layout.transform.step;
    wide4 rows[3], sizes[3], scaled[3];
    for (int k = 0; k < 3; ++k) rows[k] = (wide4)(m[4 * k], m[4 * k + 1], m[4 * k + 2], 0), sizes[k] = fabs(rows[k]);
    WIDE scale = 1 / (WIDE)largest(AS_REAL4(GREATER(sizes[0], GREATER(sizes[1], sizes[2]))));
    for (int k = 0; k < 3; ++k) scaled[k] = rows[k] * scale;
    wide4 a = cross(scaled[1], scaled[2]), b = cross(scaled[2], scaled[0]), c = cross(scaled[0], scaled[1]);
    scale /= dot(scaled[0], a), a *= scale, b *= scale, c *= scale;
    if (!is_finite(AS_REAL4(a)) || !is_finite(AS_REAL4(b)) || !is_finite(AS_REAL4(c))) return;
    wide4 anchor = times(rows, anchors[surface]) + (wide4)(m[3], m[7], m[11], 0);
    Placed instance = {{(wide4)(a.x, b.x, c.x, 0), (wide4)(a.y, b.y, c.y, 0), (wide4)(a.z, b.z, c.z, 0)},
                       anchor, surface, row, FIELD(ids, id, row), FIELD(masks, mask, -1)};
    placed[i] = instance;

    // `box_around` leaves room for narrowing the box, and for narrowing the origin of a ray beside it.
    Box box = bounds[surface];
    real4 middle = box.low / 2 + box.high / 2, radius = (box.high - box.low) * 0.501f + 8 * EPSILON * fabs(middle);
    boxes[i] = box_around(AS_REAL4(anchor + times(rows, AS_WIDE4(middle))), AS_REAL4(times(sizes, AS_WIDE4(radius))));
}
