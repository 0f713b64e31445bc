// Locating samples: from (face, u, v) to a polynomial, and to coordinates (s, t) in it.
//
// All but the search of the quadtree is done for LANES samples at once and with no branch, which a CPU would
// mispredict. Most samples need no search, since their entry at the top of the tree is already a patch.
//
// Constants: SIDES, of a face; LANES; FACE and UV, the types of the samples' arrays; REAL, the type of the results;
// BILINEAR, if all patches are; TRIANGLE_SLACK, by which rounding may put a sample outside a triangle.

#include "limit/quadtree.cl"
#include "limit/rings.cl"
#include "limit/store.cl"

#define ABSENT (-1)  // in place of a cell, a record or a stored polynomial. It is also the face of a miss

typedef struct {
    LANES_OF(FACE) face;
    LANES_OF(UV) u, v;
} SampleLanes;

// Where one sample is.
typedef struct {
    int record;  // of its patch. It is ABSENT in a hole or out of range
    int number;  // which of the patch's polynomials holds it
    int stored;  // where that polynomial is stored, or ABSENT
    real s, t;
    real ds_du, dt_du, ds_dv, dt_dv;
} Location;

typedef struct {
    LANES_OF(int) record, number, stored;
    LANES_OF(REAL) s, t;
    LANES_OF(REAL) ds_du, dt_du, ds_dv, dt_dv;
} LocationLanes;

// The samples' entries of the quadtree, and the fixed-point coordinates at which they were found.
typedef struct {
    LANES_OF(int) entry, u, v;
} EntryLanes;

INLINE Location location_in_lane(const LocationLanes *lanes, int lane) {
    Location at;
    at.record = lanes->record.each[lane];
    at.number = lanes->number.each[lane];
    at.stored = lanes->stored.each[lane];
    at.s = lanes->s.each[lane];
    at.t = lanes->t.each[lane];
    at.ds_du = lanes->ds_du.each[lane];
    at.dt_du = lanes->dt_du.each[lane];
    at.ds_dv = lanes->ds_dv.each[lane];
    at.dt_dv = lanes->dt_dv.each[lane];
    return at;
}

// Reads the next LANES samples. Each has a face, and u and v side by side. If fewer are `left`, the last one is repeated.
INLINE void read_samples(SampleLanes *samples, global const FACE *faces, global const coordinate *uvs, int left) {
#if LANES > 1
    if (left >= LANES) {
        coordinates first_half = vload16(0, uvs);
        coordinates second_half = vload16(1, uvs);
        samples->face.all = vload16(0, faces);
        samples->u.all = (coordinates)(first_half.even, second_half.even);
        samples->v.all = (coordinates)(first_half.odd, second_half.odd);
        return;
    }
#endif
    for (int lane = 0; lane < LANES; ++lane) {
        int i = min(lane, left - 1);
        samples->face.each[lane] = faces[i];
        samples->u.each[lane] = uvs[2 * i];
        samples->v.each[lane] = uvs[2 * i + 1];
    }
}

// Which samples are on a face. Samples that were already on the device have not been checked by the host.
INLINE conditions in_range(const SampleLanes *samples, int face_count) {
    coordinates u = samples->u.all;
    coordinates v = samples->v.all;
    conditions inside = WHERE(u >= 0 && v >= 0 && u <= 1 && v <= 1);
    if (SIDES == 3) inside = inside && WHERE(u + v <= (coordinate)(1 + TRIANGLE_SLACK));
    return inside && WHERE(samples->face.all >= 0 && samples->face.all < (FACE)face_count);
}

INLINE ints to_fraction(coordinates x, ints largest) {
    return clamp(TO(int, x * (1 << FRACTION_BITS)), (ints)0, largest);
}

// A sample that is out of range gets a HOLE.
INLINE void find_entries(EntryLanes *found, Quadtree tree, int face_count, const SampleLanes *samples) {
    conditions valid = in_range(samples, face_count);
    ints face = pick(valid, TO(int, samples->face.all), 0);
    ints u = to_fraction(samples->u.all, (ints)LAST_FRACTION);
    ints v = to_fraction(samples->v.all, (ints)LAST_V(u));
    found->u.all = u;
    found->v.all = v;

    LANES_OF(int) cells;
    cells.all = pick(valid, TOP_CELL(face, u, v, tree.top_depth), ABSENT);
    for (int lane = 0; lane < LANES; ++lane) {
        int cell = cells.each[lane];
        uint entry = cell == ABSENT ? HOLE : tree.top[cell];
        bool is_patch = KIND_OF(entry) != NODE && KIND_OF(entry) != HOLE;
        if (!is_patch && cell != ABSENT)
            entry = find_entry(tree, entry, samples->face.each[lane], &found->u.each[lane], &found->v.each[lane]);
        found->entry.each[lane] = entry;
    }
}

// From coordinates in a face to those in each entry's cell: s = scale * u - shift_s, and likewise for t.
INLINE CellPoints enter_cells(const EntryLanes *found, const SampleLanes *samples) {
    ints depth = DEPTH_OF(found->entry.all);
    ints column = CELL_INDEX(found->u.all, depth);
    ints row = CELL_INDEX(found->v.all, depth);

    // An upside-down cell has its origin at its upper right, and its coordinates run backward from there.
    conditions upside_down = IS_UPSIDE_DOWN(found->u.all, found->v.all, depth);
    ints cells_across = (ints)1 << depth;
    ints scale = pick(upside_down, -cells_across, cells_across);
    ints shift_s = pick(upside_down, -(column + 1), column);
    ints shift_t = pick(upside_down, -(row + 1), row);

    CellPoints at;
    at.s = TO(UV, scale) * samples->u.all - TO(UV, shift_s);
    at.t = TO(UV, scale) * samples->v.all - TO(UV, shift_t);
    at.scale = TO(REAL, scale);
    return at;
}

// Where a polynomial is among those that are stored, or ABSENT. store.cl has their order.
INLINE ints stored_place(PatchCounts counts, ints record, ints number) {
    int per_patch = PATCHES_PER_RING * counts.stored_rings;
    ints of_band = counts.first_single_crease + (record - counts.first_single_crease) * BANDS + number;
    ints of_ring = first_ring_place(counts) + (record - counts.first_extraordinary) * per_patch + number;
    ints place = pick(record >= counts.first_single_crease, of_band, record);
    place = pick(record >= counts.first_extraordinary, pick(number < per_patch, of_ring, ABSENT), place);
    return counts.stored_count > 0 ? place : (ints)ABSENT;
}

// What the entries of single-crease patches have no room for.
typedef struct {
    LANES_OF(int) corner, sharp_steps;
} CreaseLanes;

// Other patches read the first single-crease record, which is cheaper than a branch.
INLINE void read_creases(CreaseLanes *creases, global const PatchRecord *records, PatchCounts counts, ints entry) {
    conditions is_creased = KIND_OF(entry) == (ints)SINGLE_CREASE;
    LANES_OF(int) read;
    read.all = pick(is_creased, RECORD_OF(entry), counts.first_single_crease);
    for (int lane = 0; lane < LANES; ++lane) {
        creases->corner.each[lane] = records[read.each[lane]].param.corner;
        creases->sharp_steps.each[lane] = sharp_steps_of(records + read.each[lane]);
    }
    creases->corner.all = pick(is_creased, creases->corner.all, 0);
    creases->sharp_steps.all = pick(is_creased, creases->sharp_steps.all, NO_CREASE);
}

INLINE void locate(LocationLanes *locations, Quadtree tree, global const PatchRecord *records, PatchCounts counts,
                   const SampleLanes *samples) {
    EntryLanes found;
    find_entries(&found, tree, counts.face_count, samples);
    ints entry = found.entry.all;

    bool has_creases = SIDES == 4 && !BILINEAR && counts.first_extraordinary > counts.first_single_crease;
    CreaseLanes creases;
    creases.corner.all = 0;
    if (has_creases) read_creases(&creases, records, counts, entry);

    conditions extraordinary = !BILINEAR && IS_EXTRAORDINARY(entry);
    ints corner = pick(extraordinary, CORNER_OF(entry), creases.corner.all);
    PolynomialPoints at = enter_patches(enter_cells(&found, samples), extraordinary, corner);
    if (has_creases) enter_bands(&at, creases.sharp_steps.all);
    locations->number.all = at.number;
    locations->s.all = at.s;
    locations->t.all = at.t;
    locations->ds_du.all = at.ds_du;
    locations->dt_du.all = at.dt_du;
    locations->ds_dv.all = at.ds_dv;
    locations->dt_dv.all = at.dt_dv;

    conditions missed = KIND_OF(entry) == (ints)HOLE;
    locations->record.all = pick(missed, ABSENT, RECORD_OF(entry));
    locations->stored.all = pick(missed, ABSENT, stored_place(counts, RECORD_OF(entry), at.number));
}
