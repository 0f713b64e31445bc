// Where each patch lies in its Ptex face (query/cells.py). One work-item takes one slot of the tree (limit/table/quadtree.py).
//
// A chart is a record's Ptex face, complemented for a leaf; its origin in units of its size; and
// depth << 3 | upside down << 2 | irregular corner. Slots 4 n to 4 n + 3 are the children of node n.

#include "limit/entries.cl"

kernel void find_parents(global const uint *entries, int count, global int *parents) {
    int slot = get_global_id(0);
    if (slot < count && KIND_OF(entries[slot]) == NODE) parents[NUMBER_OF(entries[slot])] = slot;
}

kernel void chart_patches(global const uint *entries, int count, global const int *parents, int face_count, int sides,
                          int regular_count, int start, global int4 *charts) {
    int slot = get_global_id(0);
    if (slot >= count) return;
    uint entry = entries[slot];
    int kind = KIND_OF(entry), depth = 0, upside_down = 0;
    if (kind == NODE || kind == HOLE) return;
    int2 origin = 0;
    for (; slot >= face_count; slot = parents[slot / 4], ++depth) {
        int child = slot % 4, right = sides == 4 ? child == 1 || child == 2 : child % 2;
        if (sides == 3 && child == 3) origin = -origin, upside_down ^= 1;
        origin += (int2)(right << depth, child / 2 << depth);
    }
    bool leaf = IS_EXTRAORDINARY(entry);
    charts[start + NUMBER_OF(entry) + (leaf ? regular_count : 0)] =
        (int4)(leaf ? ~slot : slot, origin, depth << 3 | upside_down << 2 | (leaf ? CORNER_OF(entry) : 0));
}
