// A sparse matrix in compressed rows, with up to six layers of weights, times rows of data.
//
// TEAM work-items share one row: one, unless rows are long and the device is a GPU. They add up in a fixed order.
//
// Constants: those of values.cl; WEIGHT, the type of the weights; LAYERS; TEAM.

typedef struct {
    long start, frame_step, row_step;
} View;

typedef struct {
    long first_row, rows, first_weight, entries;  // each layer has `entries` weights
    View source, targets[6];
} Views;

#define EACH_LAYER(f) f(0) f(1) f(2) f(3) f(4) f(5)
#define TARGET(i) global real *target##i,

KERNEL apply_stencils(global const int *restrict starts, global const int *restrict columns,
                      global const WEIGHT *restrict weights, global const real *source,
                      EACH_LAYER(TARGET) Views views) {
    size_t item = get_global_id(0) / TEAM, frame = get_global_id(1), lane = get_local_id(0);
    long row = item / SPREAD;
    int first = 0, last = 0;
    if (row < views.rows) first = starts[views.first_row + row], last = starts[views.first_row + row + 1];
    source += views.source.start + frame * views.source.frame_step;
#if TEAM > 1
    local value partial[TEAM];
#endif
    EACH_COLUMN(column, item) {
        value sums[6] = {0};
        for (long i = first + lane % TEAM; i < last; i += TEAM) {
            value x = READ(source + columns[i] * views.source.row_step + column);
#define ADD(layer) if (layer < LAYERS) sums[layer] += (real)weights[views.first_weight + layer * views.entries + i] * x;
            EACH_LAYER(ADD)
        }
#if TEAM > 1  // then there is one layer, and a work-group is one team
        barrier(CLK_LOCAL_MEM_FENCE);
        partial[lane] = sums[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane == 0)
            for (int other = 1; other < TEAM; ++other) sums[0] += partial[other];
#endif
#define PUT(layer)                                                                                        \
    if (layer < LAYERS && row < views.rows && lane % TEAM == 0) {                                         \
        View view = views.targets[layer];                                                                 \
        WRITE(target##layer + view.start + frame * view.frame_step + row * view.row_step + column, sums[layer]); \
    }
        EACH_LAYER(PUT)
    }
}
