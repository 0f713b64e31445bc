// The weights of its patch's control points in each sample's point and derivatives (limit/pulling.py).
//
// One work-item takes one sample, which must lie in a patch. A control point's weights in the coefficients are a
// polynomial too, so they are evaluated like any other.
//
// Constants: those of jets.cl, for one lane and one column.

#include "limit/jets.cl"

#define RESULT_COUNT 6  // the point, and its first and second derivatives

// Each sample has `row_length` columns, and as many weights for each of its results. The host has cleared them.
KERNEL weigh_control_points(global const PatchRecord *records, global const int *indices,
                            global const wide16 *matrices, PatchCounts counts, global const uint *top,
                            global const uint *entries, int sample_count, global const FACE *faces,
                            global const coordinate *uvs, int row_length, global int *columns, global real *weights) {
    long i = get_global_id(0);
    if (i >= sample_count) return;
    SampleLanes sample = {{faces[i]}, {uvs[2 * i]}, {uvs[2 * i + 1]}};
    Quadtree tree = {entries, top, counts.top_depth};
    LocationLanes located;
    locate(&located, tree, records, counts, &sample);
    Location at = location_in_lane(&located, 0);
    if (at.record == ABSENT) return;

    global const PatchRecord *record = records + at.record;
    for (int k = 0; k < record->point_count; ++k) {
        Polynomial p;
        vstore16(weights_of(matrices, record, at.number, k), 0, p.numbers);
        SurfaceJet jet = jet_of(&p, at);
        real results[RESULT_COUNT] = {jet.point.x, jet.du.x, jet.dv.x, jet.duu.x, jet.duv.x, jet.dvv.x};
        long place = i * row_length + k;
        columns[place] = indices[record->first_index + k] + state_offset_of(record, at.number);
        for (long layer = 0; layer < RESULT_COUNT; ++layer) {
            weights[layer * sample_count * row_length + place] = results[layer];
        }
    }
}
