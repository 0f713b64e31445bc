// Storing the polynomials that most samples will need, as store.cl lays them out. One work-item stores one.
// limit/polynomials.py launches this.

#include "limit/store.cl"

KERNEL store_patches(PATCH_DATA_PARAMETERS, PatchCounts counts, global Polynomial *restrict stored) {
    int place = get_global_id(0);
    if (place >= counts.stored_count) return;

    int patch = place;
    int number = 0;
    if (place >= first_ring_place(counts)) {
        int per_patch = PATCHES_PER_RING * counts.stored_rings;
        int among_rings = place - first_ring_place(counts);
        patch = counts.first_extraordinary + among_rings / per_patch;
        number = among_rings % per_patch;
    } else if (place >= counts.first_single_crease) {
        int among_bands = place - counts.first_single_crease;
        patch = counts.first_single_crease + among_bands / BANDS;
        number = among_bands % BANDS;
    }

    PatchData data = {records, indices, matrices, points + first_number_of_frame(counts)};
    stored += first_stored_of_frame(counts) + (long)place * CHUNKS;
    for (int chunk = 0; chunk < CHUNKS; ++chunk) stored[chunk] = polynomial_of(data, patch, number, chunk);
}
