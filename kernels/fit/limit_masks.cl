// The weights of its patch's control points in the limit of each vertex (fit/interpolate.py).
//
// One work-item takes one vertex. A first launch, with no `columns`, counts the weights. A second writes them.
//
// Constants: those of limit/locate.cl, for one lane and one column.

#include "limit/locate.cl"
#include "limit/monomials.cl"

#define NEGLIGIBLE (sizeof(wide) == 8 ? 1e-14f : 1e-7f)  // smaller weights come from rounding

KERNEL list_limit_masks(global const PatchRecord *records, global const int *indices, global const wide16 *matrices,
                        PatchCounts counts, global const uint *top, global const uint *entries, int vertex_count,
                        global const FACE *faces, global const coordinate *uvs, global int *starts,
                        global int *columns, global wide *weights) {
    long vertex = get_global_id(0);
    if (vertex >= vertex_count) return;
    SampleLanes sample = {{faces[vertex]}, {uvs[2 * vertex]}, {uvs[2 * vertex + 1]}};
    Quadtree tree = {entries, top, counts.top_depth};
    LocationLanes located;
    locate(&located, tree, records, counts, &sample);
    Location at = location_in_lane(&located, 0);

    int count = 0;
    global const PatchRecord *record = records + max(at.record, 0);
    wide16 monomials = monomials_at(at.s, at.t);
    for (int k = 0; at.record != ABSENT && k < record->point_count; ++k) {
        wide weight = weighted_sum(weights_of(matrices, record, at.number, k), monomials);
        if (fabs(weight) < NEGLIGIBLE) continue;
        if (columns) {
            columns[starts[vertex] + count] = indices[record->first_index + k] + state_offset_of(record, at.number);
            weights[starts[vertex] + count] = weight;
        }
        ++count;
    }
    if (!columns) starts[vertex] = count;
}
