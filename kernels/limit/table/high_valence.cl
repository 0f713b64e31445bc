// Finding the sectors of high valence, whose patches the host completes (limit/table/high_valence.py).
//
// If each of their corners walked its whole fan, that would be quadratic. So one corner of each fan walks for all.
//
// Constants: those of fans.cl; HIGH_VALENCE_POINTS, the length of such a patch's list of control points.

#include "limit/table/fans.cl"
#include <subdivlab.limit.table.patches:PATCH_PARAM>
#include <subdivlab.limit.table.patches:patch_record_type>

// An open fan is led by its first corner, and a closed one by its lowest. Looking both ways at once, all corners of a
// fan of n together take about n log n steps.
INLINE bool leads_its_fan(const Part *part, int h) {
    if (is_infinitely_sharp(part, part->sides[h])) return true;
    int forward = h;
    int backward = h;
    do {
        forward = ahead(part, forward);
        backward = behind(part, backward);
    } while (forward > h && backward > h);
    return forward == h;
}

// One work-item takes one corner. Only the corners of high-valence fans get an entry in `fans`.
KERNEL share_fans(PART_PARAMETERS, int corner_count, global Fan *fans) {
    int h = get_global_id(0);
    if (h >= corner_count) return;
    Part part = {PART_ARGUMENTS};
    if (!leads_its_fan(&part, h)) return;
    Fan fan = fan_of(&part, h, INT_MAX);
    if (!has_high_valence(fan)) return;
    for (fan.position = 0; fan.position < fan.faces; ++fan.position) {
        fans[h] = fan;
        h = ahead(&part, h);
    }
}

// One work-item takes one of the `chosen` faces, which are high-valence patches.
KERNEL describe_patches(PART_PARAMETERS, global const PatchParam *params, global const int4 *patch_counts,
                        global const Fan *fans, global const int *chosen, int chosen_count, global Fan *own_fans,
                        global int *vertex_rules, global int *numbers, global int *outer) {
    int i = get_global_id(0);
    if (i >= chosen_count) return;
    Part part = {PART_ARGUMENTS};
    int face = chosen[i];
    int h = turned_corner(&part, face, params[face].corner, 0);
    own_fans[i] = fans[h];
    vertex_rules[i] = final_rule_of(&part, vertices[corners[h]]);
    numbers[i] = patch_counts[face].s2;  // among the part's extraordinary patches
    gather_outer(&part, face, params[face].corner, outer + (long)OUTER_COUNT * i);
}

// One work-item takes one sector. Their rings all have one size.
KERNEL gather_rings(PART_PARAMETERS, global const Fan *fans, int sector_count, int size, global int *rings) {
    int sector = get_global_id(0);
    if (sector >= sector_count) return;
    Part part = {PART_ARGUMENTS};
    gather_ring(&part, fans[sector], rings + (long)size * sector);
}

// One work-item takes one patch, and gives it its rows of the high-valence state.
KERNEL complete_patches(global const int *numbers, global const int *lists, int patch_count, int state_rows,
                        global PatchRecord *records, global int *indices) {
    int i = get_global_id(0);
    if (i >= patch_count) return;
    global PatchRecord *record = records + numbers[i];
    record->state_rows = state_rows;
    for (int k = 0; k < HIGH_VALENCE_POINTS; ++k) {
        indices[record->first_index + k] = lists[(long)HIGH_VALENCE_POINTS * i + k];
    }
}
