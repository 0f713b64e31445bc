// Taking gradients at samples back to the control points. limit/transposed.py lists the steps.
//
// Every number is added up by one work-item, in a fixed order. A launch's second dimension runs through the frames, and
// within each through the *chunks* of the data, which have up to four columns.
//
// Constants: those of polynomials.cl; SIDES, of a face; TEAM, the work-items that share a patch; PREFETCH.

#include "compute/prefetch.cl"
#include "limit/monomials.cl"
#include <subdivlab.limit.segments:SEGMENT>

typedef JOINED(REAL, 2) real2;

#define CHUNKS ((WIDTH + MOST_COLUMNS - 1) / MOST_COLUMNS)
#define SAMPLES_AHEAD 16  // whose data a CPU asks for early

INLINE long own_frame(void) { return (uint)get_global_id(1) / CHUNKS; }
INLINE int first_column(void) { return (uint)get_global_id(1) % CHUNKS * MOST_COLUMNS; }

// A statement for each column k of this work-item's chunk. It is written out, so that sums stay in registers.
#define IN_COLUMN(number, statement)                                    \
    if (WIDTH % MOST_COLUMNS == 0 || first_column() + number < WIDTH) { \
        const int k = number;                                           \
        statement;                                                      \
    }
#define FOR_EACH_COLUMN(statement) \
    IN_COLUMN(0, statement) IN_COLUMN(1, statement) IN_COLUMN(2, statement) IN_COLUMN(3, statement)

// Where this work-item's chunk starts, in row 0 of its frame.
INLINE long chunk_start(long rows_in_frame) { return own_frame() * rows_in_frame * WIDTH + first_column(); }

// One work-item takes one segment, and the gradient of one derivative. `sums` has a row for each segment, in which each
// column is the gradient of 16 coefficients. With `adds`, it holds those from other derivatives already.
KERNEL sum_segments(global const Segment *restrict segments, int segment_count, int sample_count,
                    global const int *restrict order, global const real2 *restrict places,
                    global const real4 *restrict jacobians, global const real *restrict gradient, long gradient_start,
                    int by_u, int by_v, int adds, global real16 *restrict sums) {
    long number = get_global_id(0);
    if (number >= segment_count) return;
    Segment segment = segments[number];
    gradient += gradient_start + chunk_start(sample_count);

    real16 sum[MOST_COLUMNS];
    FOR_EACH_COLUMN(sum[k] = 0)
    for (int i = segment.start; i < segment.end; ++i) {
        if (PREFETCH && i < sample_count - SAMPLES_AHEAD) {
            long later = order[i + SAMPLES_AHEAD];
            prefetch_bytes(places + later, sizeof(real2));
            prefetch_bytes(gradient + later * WIDTH, sizeof(real4));
        }
        long sample = order[i];
        real2 place = places[sample];
        real16 monomials = monomials_at(place.x, place.y);
        FOR_EACH_COLUMN(sum[k] += gradient[sample * WIDTH + k] * monomials)
    }

    if (by_u + by_v > 0) {
        real4 jacobian = jacobians[order[segment.start]];  // which is the same throughout a polynomial
        FOR_EACH_COLUMN(sum[k] = differentiated(sum[k], jacobian, by_u, by_v))
    }
    sums += chunk_start(segment_count) + number * WIDTH;
    FOR_EACH_COLUMN(sums[k] = adds ? sums[k] + sum[k] : sum[k])
}

// A team takes one patch, and each member some of its slots. A slot gets its control point's share of the sums.
// A patch with no samples only says so, in `are_filled`. So few samples on a large cage touch little memory.
KERNEL fill_slots(global const PatchRecord *restrict records, global const wide16 *restrict matrices, int patch_count,
                  global const Segment *restrict segments, int segment_count, global const int *restrict first_segments,
                  global const real16 *restrict sums, global const int *restrict first_slots, int slot_count,
                  global wide *restrict slots, global uchar *restrict are_filled) {
    int patch = get_global_id(0) / TEAM;
    if (patch >= patch_count) return;
    global const PatchRecord *record = records + patch;
    int state_count = record->state_rows == 0 ? 1 : SPLINE_RINGS;
    int end = first_segments[patch + 1];
    bool has_samples = first_segments[patch] < end;
    if (get_global_id(1) == 0) {
        are_filled += first_slots[patch];
        int own_slots = state_count * record->point_count;
        for (int slot = get_global_id(0) % TEAM; slot < own_slots; slot += TEAM) are_filled[slot] = has_samples;
    }
    if (!has_samples) return;

    sums += chunk_start(segment_count);
    slots += chunk_start(slot_count) + (long)first_slots[patch] * WIDTH;

    for (int point = get_global_id(0) % TEAM; point < record->point_count; point += TEAM) {
        long next = first_segments[patch];
        for (int state = 0; state < state_count; ++state) {
            wide sum[MOST_COLUMNS];
            FOR_EACH_COLUMN(sum[k] = 0)
            for (; next < end && state_offset_of(record, segments[next].number) == state * record->state_rows; ++next) {
                wide16 weights = weights_of(matrices, record, segments[next].number, point);
                FOR_EACH_COLUMN(sum[k] += weighted_sum(weights, widened(sums[next * WIDTH + k])))
            }
            FOR_EACH_COLUMN(slots[(long)(state * record->point_count + point) * WIDTH + k] = sum[k])
        }
    }
}

// One work-item takes one row of a sparse matrix. With no `weights`, they are all 1. The source and the target may be
// different rows of one array. Their first rows and their rows in each frame are given. If there is an array
// `are_filled`, it says which rows of the source count.
KERNEL pass_back(global const int *restrict starts, global const int *restrict columns,
                 global const wide *restrict weights, int row_count, global const wide *source, int source_first,
                 int source_rows, global wide *target, int target_first, int target_rows, int adds,
                 global const uchar *restrict are_filled) {
    long row = get_global_id(0);
    if (row >= row_count) return;
    source += chunk_start(source_rows) + (long)source_first * WIDTH;
    target += chunk_start(target_rows) + (target_first + row) * WIDTH;

    wide sum[MOST_COLUMNS];
    FOR_EACH_COLUMN(sum[k] = adds ? target[k] : 0)
    for (int i = starts[row]; i < starts[row + 1]; ++i) {
        if (are_filled && !are_filled[columns[i]]) continue;
        wide weight = weights ? weights[i] : 1;
        global const wide *values = source + (long)columns[i] * WIDTH;
        FOR_EACH_COLUMN(sum[k] += weight * values[k])
    }
    FOR_EACH_COLUMN(target[k] = sum[k])
}
