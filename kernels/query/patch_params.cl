// Where each patch lies in its Ptex face (query/patch_params.py).
//
// One work-item takes one slot of the quadtree (limit/table/quadtree.py). The first slots are the Ptex faces, and
// slots 4 n to 4 n + 3 are the children of node n, in the order of mesh/split.py.

#include "limit/entries.cl"
#include <subdivlab.query.patch_params:PATCH_PARAM>

#define MIDDLE_TRIANGLE 3  // the child that is upside down

// Notes the slot that holds each node.
kernel void find_parents(global const uint *entries, int slot_count, global int *parents) {
    int slot = get_global_id(0);
    if (slot < slot_count && KIND_OF(entries[slot]) == NODE) parents[NUMBER_OF(entries[slot])] = slot;
}

// A child's origin in its parent, in units of the child's size.
INLINE int2 origin_of_child(int child, int sides) {
    bool is_right = child == 1 || child == (sides == 4 ? 2 : MIDDLE_TRIANGLE);
    bool is_up = child >= 2;
    return (int2)(is_right ? 1 : 0, is_up ? 1 : 0);
}

// Climbs from a patch's slot to its Ptex face.
kernel void find_patch_params(global const uint *entries, int slot_count, global const int *parents, int face_count,
                              int sides, int regular_count, int first_record, global PatchParam *params) {
    int slot = get_global_id(0);
    if (slot >= slot_count) return;
    uint entry = entries[slot];
    if (KIND_OF(entry) == NODE || KIND_OF(entry) == HOLE) return;

    int2 origin = 0;  // of the patch within the slot's cell, in units of the patch's size
    int depth = 0;
    bool is_upside_down = false;
    while (slot >= face_count) {
        int child = slot % 4;
        if (sides == 3 && child == MIDDLE_TRIANGLE) {
            origin = -origin;  // the middle child's axes run backward
            is_upside_down = !is_upside_down;
        }
        origin += origin_of_child(child, sides) << depth;
        slot = parents[slot / 4];
        ++depth;
    }

    bool is_extraordinary = IS_EXTRAORDINARY(entry);
    PatchParam param = {
        .face = slot,
        .origin_u = origin.x,
        .origin_v = origin.y,
        .depth = depth,
        .is_upside_down = is_upside_down,
        .is_extraordinary = is_extraordinary,
        .corner = is_extraordinary ? CORNER_OF(entry) : 0,
    };
    int record = NUMBER_OF(entry) + (is_extraordinary ? regular_count : 0);
    params[first_record + record] = param;
}
