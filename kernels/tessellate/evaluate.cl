// The limit surface at runs of samples that lie close together (tessellate/shape.py).
// One work-item does BATCH of them. It locates them all first, so that a CPU can fetch their polynomials meanwhile.
//
// limit/evaluate.cl expects samples in any order, and takes a polynomial for each. Here neighbours share theirs, so
// each polynomial is evaluated in all lanes at once, and the lanes that it does not hold ignore the result.
//
// Constants: BATCH, a multiple of LANES; those of limit/surface.cl.

#include "limit/surface.cl"
#include "tessellate/lanes.cl"

typedef struct {
    Vectors point, along_s, along_t;
} Jets;

typedef struct {
    reals value, by_s, by_t;
} ColumnJets;

// One column of a polynomial by Horner's rule, with the coefficients that limit/jets.cl describes.
INLINE ColumnJets column_jets(const Polynomial *p, int column, reals s, reals t) {
    ColumnJets jets = {0, 0, 0};
#pragma unroll
    for (int j = degree_beside(0); j >= 0; --j) {
        const real *row = p->numbers + first_of_row(j) * PITCH + column;
        int degree = degree_beside(j);
        reals value = row[degree * PITCH];
        reals slope = 0;
#pragma unroll
        for (int i = 3; i >= 0; --i) {
            if (i >= degree) continue;
            slope = i == degree - 1 ? value : slope * s + value;
            value = value * s + row[i * PITCH];
        }
        bool is_top_row = j == degree_beside(0);
        jets.by_t = j == degree_beside(0) - 1 ? jets.value : jets.by_t * t + jets.value;
        jets.by_s = is_top_row ? slope : jets.by_s * t + slope;
        jets.value = is_top_row ? value : jets.value * t + value;
    }
    return jets;
}

INLINE void take_jets(Jets *jets, conditions holds, const Polynomial *p, reals s, reals t) {
    ColumnJets x = column_jets(p, 0, s, t);
    ColumnJets y = column_jets(p, 1, s, t);
    ColumnJets z = column_jets(p, 2, s, t);
    jets->point = choose_vectors(holds, vectors_of(x.value, y.value, z.value), jets->point);
    jets->along_s = choose_vectors(holds, vectors_of(x.by_s, y.by_s, z.by_s), jets->along_s);
    jets->along_t = choose_vectors(holds, vectors_of(x.by_t, y.by_t, z.by_t), jets->along_t);
}

INLINE void find_jets(Jets *jets, PatchedSurface surface, const LocationLanes *at) {
    jets->point = jets->along_s = jets->along_t = vectors_of(0, 0, 0);
    for (int lanes_left = (1 << LANES) - 1; lanes_left;) {
        int lane = first_lane(lanes_left);
        int record = at->record.each[lane];
        int number = at->number.each[lane];
        conditions holds = at->record.all == record && at->number.all == number;
        if (at->stored.each[lane] != ABSENT) {
            Polynomial stored = surface.stored[at->stored.each[lane]];
            take_jets(jets, holds, &stored, at->s.all, at->t.all);
        } else {
            Polynomial worked;
            PatchData data = surface.data;
            work_out_polynomial(&worked, data.records, data.indices, data.matrices, data.points, record, number, 0);
            take_jets(jets, holds, &worked, at->s.all, at->t.all);
        }
        lanes_left &= ~lanes_where(holds);
    }
}

INLINE reals largest_parts(Vectors a) { return largest_of_three(fabs(a.x), fabs(a.y), fabs(a.z)); }

// Writes the rows of LANES samples, of which `left` at most are real. All arrays start at the first of them.
INLINE void write_samples(PatchedSurface surface, const SampleLanes *samples, const LocationLanes *at, int left,
                          global const int *faces, global const real *uvs, global Surfel *surfels,
                          global real8 *tangents) {
    Jets jets;
    find_jets(&jets, surface, at);
    Vectors du = plus(times(jets.along_s, at->ds_du.all), times(jets.along_t, at->dt_du.all));
    Vectors dv = plus(times(jets.along_s, at->ds_dv.all), times(jets.along_t, at->dt_dv.all));
    if (tangents) write_rows(tangents, eight_of(du.x, du.y, du.z, dv.x, dv.y, dv.z, 0, 0));

    reals scale = 1 / max(largest_parts(du), largest_parts(dv));  // so that no product overflows or underflows
    Vectors perpendicular = crosses(times(du, scale), times(dv, scale));
    reals area = magnitudes(perpendicular);
    Vectors point = jets.point;
    write_rows(surfels, eight_of(point.x, point.y, point.z, perpendicular.x / area, perpendicular.y / area,
                                          perpendicular.z / area, samples->u.all, samples->v.all));

    // Where the cage is collapsed, the tangents span no plane.
    for (int lanes = lanes_where(NOT(WHERE(area > LEAST_AREA))); lanes; lanes &= lanes - 1) {
        int lane = first_lane(lanes);
        if (lane >= left) break;
        SurfaceJet without_tangents = {surfels[lane].lo, (real4)0, (real4)0, (real4)0, (real4)0, (real4)0};
        surfels[lane].NORMAL = shape_near(surface, without_tangents, faces + lane, uvs + 2 * lane).normal;
    }
}

// The samples are those from `first` on. The results have LANES rows to spare. `tangents` may be null. Unless
// `counter` is null too, there are `per_count` samples for each that it has counted, and `count` is only a limit.
KERNEL evaluate_samples(int count, global const int *counter, int per_count, int first, PATCH_DATA_PARAMETERS,
                        PatchCounts counts, global const Polynomial *restrict stored, global const uint *restrict top,
                        global const uint *restrict entries, global const int *faces, global const real *uvs,
                        global Surfel *restrict surfels, global real8 *restrict tangents) {
    if (counter) count = *counter * per_count;
    PatchedSurface surface = {{entries, top, counts.top_depth}, counts, {records, indices, matrices, points}, stored};
    size_t start = first + get_global_id(0) * BATCH;
    int left = count - (int)get_global_id(0) * BATCH;

    SampleLanes samples[BATCH / LANES];
    LocationLanes located[BATCH / LANES];
    for (int i = 0; i < BATCH && i < left; i += LANES) {
        read_samples(&samples[i / LANES], faces + start + i, uvs + 2 * (start + i), left - i);
        locate(&located[i / LANES], surface.tree, records, counts, &samples[i / LANES]);
        prefetch_polynomials(stored, &located[i / LANES]);
    }
    for (int i = 0; i < BATCH && i < left; i += LANES) {
        size_t sample = start + i;
        write_samples(surface, &samples[i / LANES], &located[i / LANES], left - i, faces + sample, uvs + 2 * sample,
                      surfels + sample, tangents ? tangents + sample : 0);
    }
}
