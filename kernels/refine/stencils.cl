// A sparse matrix in compressed rows, with up to six layers of weights, times rows of data.
//
// A *team* of work-items shares one row, and adds up in a fixed order. It is one work-item, or with LONG_ROWS the
// whole work-group.
//
// Constants: those of values.cl; WEIGHT, the type of the weights; LAYERS; LONG_ROWS; GROUP.

#include "compute/values.cl"
#include <subdivlab.refine.sparse:PRODUCT_LAYOUT>

#define TEAM (LONG_ROWS ? GROUP : 1)

// Layers are written out, since their targets are separate parameters. Those beyond LAYERS are compiled away.
#define EACH_LAYER(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)

KERNEL apply_stencils(global const int *restrict starts, global const int *restrict columns,
                      global const WEIGHT *restrict weights, global const real *source, global real *target_0,
                      global real *target_1, global real *target_2, global real *target_3, global real *target_4,
                      global real *target_5, ProductLayout layout) {
    size_t team = get_global_id(0) / TEAM;
    size_t member = get_local_id(0) % TEAM;
    size_t frame = get_global_id(1);
    long row = team / SPREAD;
    bool has_row = row < layout.rows;  // the others stay for the barriers
    int first = has_row ? starts[layout.first_row + row] : 0;
    int end = has_row ? starts[layout.first_row + row + 1] : 0;
    source += layout.source_start + frame * layout.source_frame_step;
    weights += layout.first_weight;
#if TEAM > 1
    local value partial_sums[TEAM];
#endif

    EACH_COLUMN(column, team) {
        value sums[6] = {0};
        for (long i = first + member; i < end; i += TEAM) {
            value x = READ(source + columns[i] * layout.source_row_step + column);
#define ADD(layer) \
    if (layer < LAYERS) sums[layer] += (real)weights[layer * layout.entries + i] * x;
            EACH_LAYER(ADD)
        }
#if TEAM > 1  // then there is one layer
        barrier(CLK_LOCAL_MEM_FENCE);
        partial_sums[member] = sums[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member == 0)
            for (int other = 1; other < TEAM; ++other) sums[0] += partial_sums[other];
#endif
#define PUT(layer)                                                                                  \
    if (layer < LAYERS && has_row && member == 0) {                                                 \
        long start = layout.target_starts[layer] + frame * layout.target_frame_steps[layer];       \
        WRITE(target_##layer + start + row * layout.target_row_steps[layer] + column, sums[layer]); \
    }
        EACH_LAYER(PUT)
    }
}
