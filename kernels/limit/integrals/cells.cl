// Adaptive integration (limit/integrals/cells.py). One work-item takes one patch of one frame.
//
// It goes through the patch's polynomials, and splits each into cells until Gauss's rule and Lobatto's agree on them.
// Lobatto's is the less accurate, and has nodes on the cell's border, so no fold can slip past between the nodes.
//
// The first launch adds the cells up and counts them. A second one may list them, each with the fewest nodes that do.
//
// Constants: FOR_STIFFNESS, if the cells are to suit the Dirichlet energy and not the area; those of gauss.cl.

#include "limit/integrals/gauss.cl"

// Only a fold or a pinch point goes this deep.
#define MOST_DEPTH (FOR_STIFFNESS ? 15 : 12)

// Along a fold the energy is infinite, so no number of cells would settle it. At a pinch point it is finite, and takes
// a few cells at each depth. So one polynomial may split only so many cells that are this deep.
#define DEEP 4
#define MOST_DEEP_SPLITS (FOR_STIFFNESS ? 256 : INT_MAX)

// The square of 0.655, which at any vertex bounds the eigenvalues that are below 1.
#define SLOWEST_DECAY 0.43f

// Gauss's rule gains about this factor with each node, on a smooth function.
#define GAIN_OF_A_NODE 32

// What stays the same while a work-item goes through its patch.
typedef struct {
    PatchData data;
    Placement placement;
    global const Rule *rules;
    int patch;
    wide tolerance;            // relative to the whole patch
    int least_order;           // of a cell that is the whole patch
    global GaussCell *listed;  // where the patch's cells go, or null
} Settings;

// The cells so far.
typedef struct {
    wide4 area, volume;
    wide size;  // what the tolerance is relative to
    int cell_count;
} Totals;

// What the cells must get right.
INLINE wide size_of(Integrals integrals) { return FOR_STIFFNESS ? integrals.energy : integrals.area.w; }

INLINE wide difference(Integrals a, Integrals b) {
    if (FOR_STIFFNESS) return fabs(a.energy - b.energy);
    wide4 each = fmax(fabs(a.area - b.area), fabs(a.volume - b.volume));
    return fmax(fmax(each.x, each.y), fmax(each.z, each.w));
}

// Users integrate more than the area, so a cell gets nodes for its share of the patch even if it is flat.
INLINE int least_order_for(const Settings *settings, wide share) {
    int order = settings->least_order;
    for (; order > 2 && share * GAIN_OF_A_NODE < 1; share *= GAIN_OF_A_NODE) --order;
    return order;
}

// Gives a cell the lowest rule that comes near enough to the `best` one. Its factor makes up the rest of the area.
INLINE void choose_rule(GaussCell *listed, const Settings *settings, const Polynomial *p, Cell cell, Integrals best,
                        int least_order, wide allowed) {
    for (int order = least_order; order < MOST_NODES; ++order) {
        Integrals tried = integrate_cell(p, cell, settings->rules + order);
        if (difference(tried, best) > allowed) continue;
        listed->order = order;
        bool has_area = tried.area.w > ROUNDING * tried.squares;
        if (!FOR_STIFFNESS && has_area) listed->factor = best.area.w / tried.area.w;
        return;
    }
}

// Adds one polynomial's cells, depth first. Their sizes count `importance` times.
INLINE void add_polynomial(Totals *totals, const Settings *settings, int number, wide importance) {
    Polynomial p;
    find_polynomial(&p, settings->data, settings->placement, settings->patch, number);
    wide whole = 0;  // the patch's size so far, with a first guess for this polynomial
    int depth = 0;
    uint path = 0;
    int deep_splits = 0;
    do {
        Cell cell = descendant(whole_domain(), SIDES, depth, path);
        Integrals best = integrate_cell(&p, cell, settings->rules + MOST_NODES);
        wide error = fabs(size_of(best) - size_of(integrate_cell(&p, cell, settings->rules + LOBATTO_RULE)));
        if (depth == 0) whole = totals->size / importance + size_of(best);

        // A fold crosses 1 / size cells, and their errors add up like a random walk.
        wide allowed = settings->tolerance * whole * sqrt(fabs(cell.size));
        if (!FOR_STIFFNESS) allowed += ROUNDING * best.squares;
        bool may_split = depth < DEEP || (depth < MOST_DEPTH && deep_splits < MOST_DEEP_SPLITS);
        if (error > allowed && may_split) {
            deep_splits += depth >= DEEP;
            ++depth;
            path *= 4;
            continue;
        }

        if (settings->listed) {
            GaussCell listed = {1, settings->patch, path, depth, number, MOST_NODES};
            int least_order = least_order_for(settings, whole > 0 ? size_of(best) / whole : 1);
            choose_rule(&listed, settings, &p, cell, best, least_order, allowed);
            settings->listed[totals->cell_count] = listed;
        }
        totals->area += best.area;
        totals->volume += best.volume;
        totals->size += importance * size_of(best);
        ++totals->cell_count;

        // On to the next sibling, of this cell or of its nearest ancestor that has one.
        for (; depth > 0 && path % 4 == 3; path /= 4) --depth;
        ++path;
    } while (depth > 0);
}

// ---- The spline rings of an extraordinary patch

// The rings' areas tend to a geometric series. So the tip within a ring is about this many times that ring.
INLINE wide tip_over_ring(wide ring_area, wide previous_area) {
    wide ratio = ring_area < previous_area / 2 ? ring_area / previous_area : 0.5f;
    return ratio / (1 - ratio);
}

// Lets the last ring stand for the tip as well. `before` are the totals without that ring.
INLINE void add_tip(Totals *totals, const Settings *settings, const Totals *before, wide multiple) {
    totals->area += multiple * (totals->area - before->area);
    totals->volume += multiple * (totals->volume - before->volume);
    if (!settings->listed) return;
    for (int i = before->cell_count; i < totals->cell_count; ++i) settings->listed[i].factor *= 1 + multiple;
}

// Whether a tip's area has stopped changing, and it is so small that it may as well lie on the last ring.
INLINE bool is_settled(const Settings *settings, wide tip, wide change, wide whole) {
    wide share = tip / whole;
    return !(fabs(change) > settings->tolerance * whole || share * sqrt(share) > settings->tolerance);
}

// The energy of s and t does not shrink from ring to ring, but that of the basis functions does. This is in proportion
// to the square of how much they vary over a ring.
INLINE wide variation_over(const Settings *settings, int ring) {
    global const PatchRecord *record = settings->data.records + settings->patch;
    if (record->state_rows != 0) return pown((wide)SLOWEST_DECAY, ring);  // its matrices do not tell
    wide sum = 0;
    for (int i = 0; i < record->point_count; ++i) {
        wide16 weights = weights_of(settings->data.matrices, record, PATCHES_PER_RING * ring, i);
        weights.s0 = 0;
        sum += weighted_sum(weights, weights);
    }
    return sum;
}

// A patch's polynomials come in groups: a spline ring is one, and any other patch has only one.
INLINE void add_patch(Totals *totals, const Settings *settings) {
    global const PatchRecord *record = settings->data.records + settings->patch;
    int group_size = 1;
    if (record->param.kind == EXTRAORDINARY) group_size = PATCHES_PER_RING;
    if (record->param.kind == SINGLE_CREASE) group_size = sharp_steps_of(record) > 0 ? BANDS : BANDS - 1;

    wide importance = 1;
    wide previous_size = 0;
    wide previous_tip = 0;
    for (int ring = 0; ring < SPLINE_RINGS; ++ring) {
        Totals before = *totals;
        for (int k = 0; k < group_size; ++k) add_polynomial(totals, settings, ring * group_size + k, importance);
        if (record->param.kind != EXTRAORDINARY) return;

        wide size = totals->size - before.size;
        if (FOR_STIFFNESS) {
            // Each basis function's energy shrinks at a rate of its own, so no one series can stand for the tip.
            if (!(size > settings->tolerance * totals->size)) return;
            importance = variation_over(settings, ring + 1) / variation_over(settings, 0);
            continue;
        }
        wide multiple = tip_over_ring(size, previous_size);
        wide tip = multiple * size;
        if (ring > 0 && is_settled(settings, tip, size + tip - previous_tip, totals->size)) {
            add_tip(totals, settings, &before, multiple);
            return;
        }
        previous_size = size;
        previous_tip = tip;
    }
}

// With no `cells`, this writes each patch's `sums`, which are its area and its volume as in Integrals, and the number
// of its cells. Otherwise those numbers have been scanned, and it lists the cells. Both launches decide alike.
KERNEL integrate_patches(PATCH_DATA_PARAMETERS, PLACEMENT_PARAMETERS, global const Rule *restrict rules,
                         int patch_count, long point_count, float tolerance, int least_order, global wide *sums,
                         global int *first_cells, global GaussCell *cells) {
    int patch = get_global_id(0);
    if (patch >= patch_count) return;
    long frame = get_global_id(1);

    Settings settings;
    settings.data = (PatchData){records, indices, matrices, points + frame * point_count * WIDTH};
    settings.placement = placement_of(shell_of_face, shell_count, apexes, scales, records[patch].param.face);
    settings.rules = rules;
    settings.patch = patch;
    settings.tolerance = tolerance;
    settings.least_order = least_order;
    settings.listed = cells ? cells + first_cells[patch] : 0;

    Totals totals = {0, 0, 0, 0};
    add_patch(&totals, &settings);
    if (cells) return;
    vstore4(totals.area, 2 * (frame * patch_count + patch), sums);
    vstore4(totals.volume, 2 * (frame * patch_count + patch) + 1, sums);
    if (frame == 0) first_cells[patch] = totals.cell_count;
}
