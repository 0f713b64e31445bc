// Turning the results of 16 probes (refine/probing.py) into entries of a sparse matrix. One work-item does one row.
//
// `results` is LAYERS frames of rows of 16 numbers. `vertices` has, for each region, the vertex that has each of the
// probes' 16 colours, or -1. A row's region is `regions[row]`.
//
// Constants: REAL, LAYERS.

typedef REAL real;

#define BITS ((int16)1 << (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

// A bit for each colour whose vertex has any weight in the row.
INLINE uint entries(global const real *results, global const int *vertices, long rows) {
    int16 weighed = 0;
    for (int layer = 0; layer < LAYERS; ++layer) weighed |= convert_int16(vload16(layer * rows, results) != 0);
    int16 bits = weighed & (vload16(0, vertices) >= 0) & BITS;
    int8 eight = bits.lo | bits.hi;
    int4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
}

#define PARAMETERS \
    global const real *restrict results, global const int *restrict vertices, global const int *restrict regions, \
        long rows

KERNEL count_entries(PARAMETERS, global int *restrict counts) {
    long row = get_global_id(0);
    if (row < rows) counts[row] += popcount(entries(results + 16 * row, vertices + 16L * regions[row], rows));
}

// `cursors` says where each row's next entry goes. Weights are `total` apart from layer to layer.
KERNEL write_entries(PARAMETERS, global int *restrict cursors, global int *restrict columns,
                     global real *restrict weights, long total) {
    long row = get_global_id(0);
    if (row >= rows) return;
    results += 16 * row, vertices += 16L * regions[row];
    int cursor = cursors[row];
    for (uint left = entries(results, vertices, rows); left; left &= left - 1, ++cursor) {
        int colour = 31 - clz(left & -left);
        columns[cursor] = vertices[colour];
        for (int layer = 0; layer < LAYERS; ++layer)
            weights[layer * total + cursor] = results[16 * layer * rows + colour];
    }
    cursors[row] = cursor;
}
