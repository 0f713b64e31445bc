// A sparse matrix in compressed rows, with up to six layers of weights, times rows of data (refine/sparse.py).
//
// A *team* of work-items shares the entries of one row of the matrix, and adds up in a fixed order. It is one
// work-item, or with LONG_ROWS the whole work-group. SPREAD teams share the columns of the data.
//
// Constants, besides those of values.cl:
//     WEIGHT        the type of the weights
//     LAYERS        the layers in use, each of which has its own target
//     PLAIN_LAYERS  how many of those come before the ones whose weights add up to zero in each row
//     LONG_ROWS     whether a team is a work-group. Then there is one layer
//     GROUP         the size of a work-group

#include "compute/checks.cl"
#include "compute/values.cl"
#include <subdivlab.refine.sparse:PRODUCT_LAYOUT>

#define TEAM (LONG_ROWS ? GROUP : 1)
#define MOST_LAYERS 6

// The next two functions are called once for each layer, and not in a loop. With `layer` a constant, the sums can stay
// in registers, and the layers that are not in use are compiled away.

// Add the data's value x, times the weight of one entry. `weights` points to that entry in the first layer.
// Weights that add up to zero give the same sum relative to any anchor. A near one keeps their terms small.
INLINE void add_entry(value *sums, int layer, global const WEIGHT *weights, long entries, value x, value anchor) {
    if (layer >= LAYERS) return;
    value term = layer < PLAIN_LAYERS ? x : x - anchor;
    sums[layer] += (real)weights[layer * entries] * term;
}

INLINE void write_sum(const value *sums, int layer, global real *target, ProductLayout layout, long row, int column) {
    if (layer >= LAYERS) return;
    size_t frame = get_global_id(1);
    long start = layout.target_starts[layer] + frame * layout.target_frame_steps[layer];
    WRITE(target + start + row * layout.target_row_steps[layer] + column, sums[layer]);
}

// The sum of what all members of a team have. Only member 0 gets it.
INLINE value team_sum(value own, size_t member, local value *partial_sums) {
    barrier(CLK_LOCAL_MEM_FENCE);  // member 0 may still be reading those of the column before
    partial_sums[member] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    value sum = own;
    if (member == 0) {
        for (int other = 1; other < TEAM; ++other) sum += partial_sums[other];
    }
    return sum;
}

KERNEL apply_stencils(global const int *restrict starts, global const int *restrict columns,
                      global const WEIGHT *restrict weights, global const real *source, global real *target_0,
                      global real *target_1, global real *target_2, global real *target_3, global real *target_4,
                      global real *target_5, ProductLayout layout) {
    COMPILE_TIME_CHECK(python_has_as_many_targets, sizeof(layout.target_starts) == MOST_LAYERS * sizeof(long));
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

    int column = team % SPREAD * LANES;
    do {
        value sums[MOST_LAYERS] = {0};
        value anchor = 0;
        if (PLAIN_LAYERS < LAYERS && first < end) {
            anchor = READ(source + columns[first] * layout.source_row_step + column);
        }
        for (long i = first + member; i < end; i += TEAM) {
            value x = READ(source + columns[i] * layout.source_row_step + column);
            add_entry(sums, 0, weights + i, layout.entries, x, anchor);
            add_entry(sums, 1, weights + i, layout.entries, x, anchor);
            add_entry(sums, 2, weights + i, layout.entries, x, anchor);
            add_entry(sums, 3, weights + i, layout.entries, x, anchor);
            add_entry(sums, 4, weights + i, layout.entries, x, anchor);
            add_entry(sums, 5, weights + i, layout.entries, x, anchor);
        }
#if TEAM > 1
        sums[0] = team_sum(sums[0], member, partial_sums);
#endif
        if (has_row && member == 0) {
            write_sum(sums, 0, target_0, layout, row, column);
            write_sum(sums, 1, target_1, layout, row, column);
            write_sum(sums, 2, target_2, layout, row, column);
            write_sum(sums, 3, target_3, layout, row, column);
            write_sum(sums, 4, target_4, layout, row, column);
            write_sum(sums, 5, target_5, layout, row, column);
        }
        column = next_column(column);
    } while (column != NO_COLUMN);
}
