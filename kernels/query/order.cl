// Keys that bring similar queries together (query/order.py). One work-item takes one query.
//
// A point's key is its Morton code in a box. A ray's interleaves those of the points where it enters and leaves.
//
// Constants: REAL, WIDE, GIVEN.

#include "query/batches.cl"

#define KEY_BITS 30
#define ALMOST_ONE 0.9999f

// A point's Morton code, for a key that interleaves `coordinates` numbers: 3 for a point, or 6 for two. Points
// outside the box are moved onto it, and NaN counts as its low side.
INLINE uint morton_code(real4 point, Box box, int coordinates) {
    int bits = KEY_BITS / coordinates;
    real4 fraction = (point - box.low) / longest_side(box);
    uint4 whole = convert_uint4(fraction > 0 ? LESSER(fraction, (real4)ALMOST_ONE) * (1 << bits) : (real4)0);
    uint4 spread = 0;
    for (int bit = 0; bit < bits; ++bit) spread |= ((whole >> bit) & 1) << (coordinates * bit);
    return spread.x << 2 | spread.y << 1 | spread.z;
}

INLINE uint key_of_ray(real4 origin, real4 direction, Box box) {
    real4 at_low = (box.low - origin) / direction;
    real4 at_high = (box.high - origin) / direction;
    real entry_t = largest(LESSER(at_low, at_high));
    real exit_t = -largest(-GREATER(at_low, at_high));
    uint entry_code = morton_code(origin + GREATER(entry_t, 0) * direction, box, 6);
    uint exit_code = morton_code(origin + exit_t * direction, box, 6);
    return entry_code << 3 | exit_code;
}

// With no `directions`, the queries are points. With no `anchor`, the box is relative to the origin.
KERNEL query_keys(global const Box *bounds, global const wide4 *anchor, long batch_start, long batch_size,
                  global const given *origins, Stride origins_stride, global const given *directions,
                  Stride directions_stride, global uint *keys, global int *order) {
    long i = get_global_id(0);
    if (i >= batch_size) return;
    long row = batch_start + i;
    real4 origin = relative_to(anchor ? *anchor : (wide4)0, vector_in_row(origins, origins_stride, row));
    if (directions) keys[i] = key_of_ray(origin, AS_REAL4(vector_in_row(directions, directions_stride, row)), *bounds);
    else keys[i] = morton_code(origin, *bounds, 3);
    order[i] = i;
}
