// Writing a part's share of the patch table, once its size is known (limit/table/builder.py).
//
// One work-item takes one face. It writes the face's entry of the quadtree, and if that is a patch, its record and the
// list of its control points.
//
// Constants: those of classify.cl.

#include "limit/quadtree.cl"
#include "limit/table/classify.cl"
#include <subdivlab.limit.table.builder:PART_PLACES>
#include <subdivlab.limit.table.patches:patch_record_type>

// The record of a face that is a patch. `before` counts the part's earlier patches of each kind.
INLINE int record_of(PartPlaces places, int kind, int4 before) {
    if (kind == REGULAR) return places.first_regular + before.s0;
    return kind == SINGLE_CREASE ? places.first_single_crease + before.s1 : places.first_extraordinary + before.s2;
}

// Returns how many there are.
INLINE int list_control_points(const Part *part, int face, PatchParam param, int basis, global int *indices) {
    if (param.kind == EXTRAORDINARY && basis < FIRST_SECTOR_BASIS) return HIGH_VALENCE_POINTS;  // see high_valence.cl
    if (param.kind == EXTRAORDINARY) {
        Fan fan = fan_of(part, turned_corner(part, face, param.corner, 0), MOST_FACES_IF_CLOSED);
        int ring_size = gather_ring(part, fan, indices);
        gather_outer(part, face, param.corner, indices + ring_size);
        return ring_size + OUTER_COUNT;
    }
    if (basis == LINEAR_BASIS) {
        for (int k = 0; k < SIDES; ++k) indices[k] = point_of(part, part->corners[turned_corner(part, face, 0, k)]);
        return SIDES;
    }
    int slots[SLOT_COUNT];
    gather_slots(part, face, param.corner, slots);
    for (int i = 0; i < SLOT_COUNT; ++i) indices[i] = slots[i];
    return SLOT_COUNT;
}

// `child_places` are those of split.cl, and `first_rows` says where each basis starts in the table's matrices.
KERNEL write_patches(PART_PARAMETERS, global const PatchParam *params, global const short *bases,
                     global const int4 *patch_counts, global const int4 *child_places, PartPlaces places,
                     global const int *first_rows, global uint *entries, global PatchRecord *records,
                     global int *indices) {
    int face = get_global_id(0);
    if (face >= count.faces) return;
    PatchParam param = params[face];
    if (param.face == NONE) return;
    Part part = {PART_ARGUMENTS};

    int size = size_of(&part, face);
    int slot = param.depth == 0 ? param.face : places.first_slot + face;
    if (size != SIDES) {  // its children are Ptex faces, which write their own entries unless it is a hole
        for (int k = 0; k < size && param.kind == HOLE; ++k) entries[slot + k] = HOLE;
        return;
    }
    if (param.kind == HOLE) {
        entries[slot] = HOLE;
        return;
    }
    if (param.kind == NODE) {
        entries[slot] = node_entry(places.first_child_slot + child_places[face].s3);
        return;
    }

    // Regular and single-crease patches have lists of one length, so their records say where those start.
    int4 before = patch_counts[face];
    int number = record_of(places, param.kind, before);
    int list_length = rules.is_linear ? SIDES : SLOT_COUNT;
    PatchRecord record = {.param = param, .basis = bases[face], .first_weights = first_rows[bases[face]]};
    record.first_index = param.kind == EXTRAORDINARY ? places.first_listed_point + before.s3 : list_length * number;
    record.point_count = list_control_points(&part, face, param, record.basis, indices + record.first_index);
    if (param.kind == SINGLE_CREASE) {
        real sharpness = sharpness_of(&part, sides[turned_corner(&part, face, param.corner, 0)]);
        record.last_sharpness = sharpness - (record.basis - FIRST_SINGLE_CREASE_BASIS);
    }
    records[number] = record;
    int kind = param.kind == EXTRAORDINARY ? EXTRAORDINARY + param.corner : param.kind;
    entries[slot] = patch_entry(number, param.depth, kind);
}

// One work-item takes one cell of the flat copy of the quadtrees' top, and searches for the middle of it.
KERNEL flatten_top(global const uint *entries, int depth, int cell_count, global uint *top) {
    int cell = get_global_id(0);
    if (cell >= cell_count) return;
    int square = SIDES == 3 ? cell / 2 : cell;
    int last = (1 << depth) - 1;
    int third = (1 << (FRACTION_BITS - depth)) / 3;
    int within = SIDES == 3 && cell % 2 == 1 ? 2 * third : third;
    int u = ((square & last) << (FRACTION_BITS - depth)) + within;
    int v = ((square >> depth & last) << (FRACTION_BITS - depth)) + within;

    uint entry = v <= LAST_V(u) ? entries[square >> 2 * depth] : HOLE;
    for (int above = 0; above < depth && KIND_OF(entry) == NODE; ++above) {
        entry = entries[FIRST_CHILD_OF(entry) + child_holding(u, v, above)];
    }
    top[cell] = entry;
}
