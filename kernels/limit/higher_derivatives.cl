// One derivative of any order at samples (limit/higher_derivatives.py).
//
// One work-item takes one sample of one frame, and works its polynomial out. With no patch, the result is NaN.
//
// Constants: those of locate.cl, for one lane.

#include "limit/locate.cl"
#include "limit/monomials.cl"

KERNEL differentiate(PATCH_DATA_PARAMETERS, PatchCounts counts, global const uint *top, global const uint *entries,
                     long sample_count, global const FACE *faces, long face_start, global const coordinate *uvs,
                     long uv_start, int by_u, int by_v, global real *derivatives) {
    long i = get_global_id(0);
    if (i >= sample_count) return;
    SampleLanes sample;
    read_samples(&sample, faces + face_start + i, uvs + uv_start + 2 * i, 1);
    Quadtree tree = {entries, top, counts.top_depth};
    LocationLanes located;
    locate(&located, tree, records, counts, &sample);
    Location at = location_in_lane(&located, 0);

    real4 jacobian = (real4)(at.ds_du, at.dt_du, at.ds_dv, at.dt_dv);
    wide16 weights = widened(differentiated(monomials_at(at.s, at.t), jacobian, by_u, by_v));
    PatchData data = {records, indices, matrices, points + first_number_of_frame(counts)};
    global real *row = derivatives + (get_global_id(1) * sample_count + i) * WIDTH;
    for (int column = 0; column < WIDTH; ++column) {
        row[column] = NAN;
        if (at.record == ABSENT) continue;
        Coefficients coefficients;
        find_coefficients(&coefficients, data, at.record, at.number, column, 1);
        row[column] = weighted_sum(weights, coefficients.of[0]);
    }
}
