// Random samples that are spread evenly by area (limit/even_sampling.py).
//
// Each patch is divided `level` times, into cells that are numbered as the quadtree's are. One work-item takes one
// cell, or one sample.
//
// Constants: WIDE, the device's widest type; REAL, that of the surface's derivatives.

#include "limit/cells.cl"
#include <subdivlab.limit.table.patches:patch_record_type>

typedef WIDE wide;

#define CELL_PARAMETERS global const PatchRecord *records, int sides, int level, int cell_count

INLINE PatchParam patch_of_cell(global const PatchRecord *records, int level, int number) {
    return records[number >> 2 * level].param;
}

// Where a cell lies in its Ptex face.
INLINE Cell area_cell(global const PatchRecord *records, int sides, int level, int number) {
    return descendant(cell_of_patch(patch_of_cell(records, level, number)), sides, level, number);
}

KERNEL find_centres(CELL_PARAMETERS, global int *faces, global wide *uvs) {
    int number = get_global_id(0);
    if (number >= cell_count) return;
    Cell cell = area_cell(records, sides, level, number);
    faces[number] = patch_of_cell(records, level, number).face;
    vstore2(cell.origin + cell.size / (sides == 3 ? 3 : 2), number, uvs);
}

INLINE wide3 tangent_of(global const REAL *tangents, int number) {
    return JOINED(convert_, JOINED(WIDE, 3))(vload3(number, tangents));
}

// These add up to the mean size of the tangents.
KERNEL size_tangents(int cell_count, global const REAL *du, global const REAL *dv, global wide *sizes) {
    int number = get_global_id(0);
    if (number >= cell_count) return;
    wide3 larger = fmax(fabs(tangent_of(du, number)), fabs(tangent_of(dv, number)));
    sizes[number] = fmax(larger.x, fmax(larger.y, larger.z)) / cell_count;
}

// By the midpoint rule. For triangles, this is twice the area. Lengths are in units of the tangents' mean size, so that
// their products neither overflow nor vanish.
KERNEL measure_cells(CELL_PARAMETERS, global const REAL *du, global const REAL *dv, global const wide *size_before,
                     global wide *areas) {
    int number = get_global_id(0);
    if (number >= cell_count) return;
    wide size = area_cell(records, sides, level, number).size;
    wide unit = size_before[cell_count];
    areas[number] = size * size * length(cross(tangent_of(du, number) / unit, tangent_of(dv, number) / unit));
}

// ---- Random numbers

// Number n of the sequence that SplitMix64 makes from a seed (Steele, Lea and Flood 2014).
INLINE ulong random_bits(ulong seed, ulong n) {
    ulong bits = seed + (n + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
    return bits ^ bits >> 31;
}

// From 0 up to, but not including, 1.
INLINE wide random_fraction(ulong seed, ulong n) {
    int digits = sizeof(wide) == 8 ? 53 : 24;
    return (wide)(random_bits(seed, n) >> (64 - digits)) / (wide)(1UL << digits);
}

#define SHUFFLE_ROUNDS 4

// A random permutation of the numbers below `count`. A Feistel network permutes those of so many bits, and is applied
// again until the result is in range (Black and Rogaway 2002).
INLINE ulong shuffled(ulong number, ulong count, ulong seed) {
    int half_bits = (64 - clz(count) + 1) / 2;
    ulong mask = (1UL << half_bits) - 1;
    do {
        for (int round = 0; round < SHUFFLE_ROUNDS; ++round) {
            ulong low = number & mask;
            ulong high = number >> half_bits;
            number = low << half_bits | (high ^ (random_bits(seed, SHUFFLE_ROUNDS * low + round) & mask));
        }
    } while (number >= count);
    return number;
}

// ---- Drawing

// The last cell that starts at or before some area, by binary search.
INLINE int cell_at(global const wide *area_before, int cell_count, wide area) {
    int low = 0;
    for (int length = cell_count; length > 1; length -= length / 2) {
        int middle = low + length / 2;
        low = area_before[middle] <= area ? middle : low;
    }
    return low;
}

// Each sample lies in its own one of `count` equal shares of the whole area, and anywhere in the cell that it finds.
KERNEL draw_samples(CELL_PARAMETERS, global const wide *area_before, long count, ulong order_seed, ulong place_seed,
                    global int *faces, global wide *uvs) {
    long i = get_global_id(0);
    if (i >= count) return;
    wide share = shuffled(i, count, order_seed) + random_fraction(place_seed, 3 * i);
    int number = cell_at(area_before, cell_count, share * (area_before[cell_count] / count));
    Cell cell = area_cell(records, sides, level, number);

    wide2 within = (wide2)(random_fraction(place_seed, 3 * i + 1), random_fraction(place_seed, 3 * i + 2));
    bool is_beyond_diagonal = sides == 3 && within.x + within.y > 1;
    if (is_beyond_diagonal) within = 1 - within;
    faces[i] = patch_of_cell(records, level, number).face;
    vstore2(cell.origin + cell.size * within, i, uvs);
}
