// Making a batch of probes (refine/probing.py), and turning their results into entries of a sparse matrix. One
// work-item does one row, or one region.
//
// `results` is LAYERS frames of rows, with a number for each colour of the batch. `vertices` has, for each region, the
// vertex that has each of those colours, or -1. A row's region is `regions[row]`.
//
// Constants:
//     REAL     float or double
//     LAYERS   the layers of weights
//     COLOURS  the colours in a batch

#include "compute/checks.cl"

typedef REAL real;

COMPILE_TIME_CHECK(a_row_of_results_is_one_vector, COLOURS == vec_step(int16));

#define LANE_NUMBERS ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#define BIT_OF_EACH_LANE ((int16)1 << LANE_NUMBERS)

// Data on the cage, with a column for each colour of the batch. A comparison of vectors gives -1 where it holds.
KERNEL make_probes(global const int *restrict colours, int first_colour, int data_rows, global real *restrict probes) {
    long row = get_global_id(0);
    if (row >= data_rows) return;
    int16 is_own = -(LANE_NUMBERS == colours[row] - first_colour);
    vstore16(JOINED(convert_, JOINED(REAL, 16))(is_own), row, probes);
}

KERNEL find_vertices(global const int *restrict colours, int first_colour, global const long *restrict starts,
                     global const int *restrict members, int region_count, global int *restrict vertices) {
    long region = get_global_id(0);
    if (region >= region_count) return;
    int16 found = -1;
    for (long i = starts[region]; i < starts[region + 1]; ++i) {
        found = select(found, (int16)members[i], LANE_NUMBERS == colours[members[i]] - first_colour);
    }
    vstore16(found, region, vertices);
}

INLINE uint union_of_lanes(int16 bits) {
    int8 eight = bits.lo | bits.hi;
    int4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
}

// A set with a bit for each colour whose vertex has any weight in a row. The pointers are to that row and its region.
// A comparison of vectors gives all ones in the lanes where it holds.
INLINE uint colours_in_row(global const real *results, global const int *vertices, long rows) {
    int16 has_weight = 0;
    for (int layer = 0; layer < LAYERS; ++layer) has_weight |= convert_int16(vload16(layer * rows, results) != 0);
    int16 has_vertex = vload16(0, vertices) >= 0;
    return union_of_lanes(has_weight & has_vertex & BIT_OF_EACH_LANE);
}

// In two's complement, a number and its negative have only their lowest set bit in common.
INLINE int lowest_colour(uint colours) { return 31 - clz(colours & -colours); }
INLINE uint without_lowest(uint colours) { return colours & (colours - 1); }

KERNEL count_entries(global const real *restrict results, global const int *restrict vertices,
                     global const int *restrict regions, long rows, global int *restrict counts) {
    long row = get_global_id(0);
    if (row >= rows) return;
    results += COLOURS * row;
    vertices += COLOURS * (long)regions[row];
    counts[row] += popcount(colours_in_row(results, vertices, rows));
}

// `cursors` says where each row's next entry goes. Weights are `total` apart from layer to layer.
KERNEL write_entries(global const real *restrict results, global const int *restrict vertices,
                     global const int *restrict regions, long rows, global int *restrict cursors,
                     global int *restrict columns, global real *restrict weights, long total) {
    long row = get_global_id(0);
    if (row >= rows) return;
    results += COLOURS * row;
    vertices += COLOURS * (long)regions[row];
    int cursor = cursors[row];
    for (uint colours = colours_in_row(results, vertices, rows); colours != 0; colours = without_lowest(colours)) {
        int colour = lowest_colour(colours);
        columns[cursor] = vertices[colour];
        for (int layer = 0; layer < LAYERS; ++layer) {
            weights[layer * total + cursor] = results[COLOURS * layer * rows + colour];
        }
        ++cursor;
    }
    cursors[row] = cursor;
}
