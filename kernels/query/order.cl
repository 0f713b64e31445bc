// Keys that bring similar queries together (query/order.py). One work-item takes one query.
//
// A point's key is its Morton code in a box. A ray's interleaves those of the places where it enters and leaves.
//
// Constants: those of precision.cl.

#include "query/precision.cl"

INLINE uint key_of(real4 point, Box box, int bits, int spacing) {
    real4 fraction = (point - box.low) / largest(box.high - box.low);
    uint4 cell = convert_uint4(fraction > 0 ? LESSER(fraction, (real4)0.9999f) * (1 << bits) : (real4)0), spread = 0;
    for (int bit = 0; bit < bits; ++bit) spread |= (cell >> bit & 1) << (spacing * bit);
    return spread.x << 2 | spread.y << 1 | spread.z;
}

// With no `directions`, the queries are points. With no `anchor`, the box is relative to the origin.
KERNEL query_keys(global const Box *bounds, global const wide4 *anchor, long count, global const given *origins,
                  long origin_start, long origin_step, global const given *directions, long direction_start,
                  long direction_step, global uint *keys, global int *order) {
    long i = get_global_id(0);
    if (i >= count) return;
    Box box = bounds[0];
    real4 origin = relative_to(anchor ? *anchor : (wide4)0, load_given(origins + origin_start + i * origin_step));
    order[i] = i;
    if (!directions) {
        keys[i] = key_of(origin, box, 10, 3);
        return;
    }
    real4 direction = AS_REAL4(load_given(directions + direction_start + i * direction_step));
    real4 low = (box.low - origin) / direction, high = (box.high - origin) / direction;
    real in = largest(LESSER(low, high)), out = -largest(-GREATER(low, high));
    keys[i] = key_of(origin + GREATER(in, 0) * direction, box, 5, 6) << 3 | key_of(origin + out * direction, box, 5, 6);
}
