// Writing the results of evaluate.cl. Each output is an array with a row for each sample.
//
// Constants: WANTED, with a bit for each member of Output in limit/launch.py; WIDTH, the columns of the data; BATCH,
// the samples of a work-item; GROUP, the work-items of a work-group.

#include "limit/curvature.cl"
#include <subdivlab.limit.launch:Output>

#define WANTS(output) ((WANTED & (1 << (output))) != 0)
#define WANTS_ONLY(output) (WANTED == 1 << (output))
#define WANTS_SHAPE \
    (WANTS(NORMALS) || WANTS(MEAN_CURVATURE) || WANTS(GAUSSIAN_CURVATURE) || WANTS(PRINCIPAL_CURVATURES))

// A GPU writes rows of three at half speed. So its work-group gathers the points and the first derivatives in local
// memory, and then writes them with neighbouring work-items at neighbouring numbers.
#define GATHERS (BATCH == 1 && WIDTH == 3)
#define GATHERED_NUMBERS (GATHERS ? 3 * GROUP : 3)  // of one output. An array cannot be empty

typedef struct {
    global real *first_row;
    long step;             // from one row to the next
    local real *gathered;  // the work-group's rows, if this output is ever gathered
} OutputArray;

typedef struct {
    OutputArray points, du, dv, duu, duv, dvv;
    OutputArray normals, mean_curvature, gaussian_curvature, principal_curvatures;
} OutputArrays;

INLINE global real *row_of(OutputArray array, long sample) { return array.first_row + sample * array.step; }

// The last chunk of a row may have fewer than four columns.
INLINE void write_chunk(OutputArray array, long sample, int chunk, real4 x) {
    global real *target = row_of(array, sample) + CHUNK_COLUMNS * chunk;
    int columns = min(WIDTH - CHUNK_COLUMNS * chunk, CHUNK_COLUMNS);
    if (columns == 4) vstore4(x, 0, target);
    else if (columns == 3) vstore3(x.xyz, 0, target);
    else if (columns == 2) vstore2(x.xy, 0, target);
    else *target = x.x;
}

INLINE void write_or_gather(OutputArray array, long sample, int chunk, real4 x) {
    if (GATHERS) vstore3(x.xyz, get_local_id(0), array.gathered);
    else write_chunk(array, sample, chunk, x);
}

INLINE void write_jet(OutputArrays out, long sample, int chunk, SurfaceJet jet) {
    if (WANTS(POINTS)) write_or_gather(out.points, sample, chunk, jet.point);
    if (WANTS(DU)) write_or_gather(out.du, sample, chunk, jet.du);
    if (WANTS(DV)) write_or_gather(out.dv, sample, chunk, jet.dv);
    if (WANTS(DUU)) write_chunk(out.duu, sample, chunk, jet.duu);
    if (WANTS(DUV)) write_chunk(out.duv, sample, chunk, jet.duv);
    if (WANTS(DVV)) write_chunk(out.dvv, sample, chunk, jet.dvv);
}

INLINE void write_shape(OutputArrays out, long sample, LocalShape shape) {
    if (WANTS(NORMALS)) vstore3(shape.normal, 0, row_of(out.normals, sample));
    if (WANTS(MEAN_CURVATURE)) *row_of(out.mean_curvature, sample) = shape.mean;
    if (WANTS(GAUSSIAN_CURVATURE)) *row_of(out.gaussian_curvature, sample) = shape.gaussian;
    if (WANTS(PRINCIPAL_CURVATURES)) {
        global real *row = row_of(out.principal_curvatures, sample);
        row[0] = shape.mean + shape.spread;
        row[1] = shape.mean - shape.spread;
    }
}

// The work-group writes the 3 * GROUP numbers that it has gathered for one output, in three rounds.
INLINE void write_gathered(OutputArray array, long sample_count) {
    long first_sample = get_group_id(0) * GROUP;
    global real *first_row = row_of(array, first_sample);
#pragma unroll
    for (uint round = 0; round < 3; ++round) {
        uint number = round * GROUP + (uint)get_local_id(0);
        uint row = number / 3;
        uint column = number % 3;
        if (first_sample + row < sample_count) first_row[row * array.step + column] = array.gathered[number];
    }
}
