// What the launches of a leap (rings.cl and leap.cl, or linear.cl) know:
// the steps from patches of one cell to patches of 2**levels.

typedef struct {
    Sizes size;
    int levels, corners, source_rows, target_rows;
    int has_unused;  // vertices
} Leap;

// For each step, `levels` has the last three fields of its Step, and where its crease sides start.
#define LEAP_PARAMETERS                                                                                 \
    Leap leap, global const int *restrict tables, global const int *restrict crease_sides,              \
        global const real *restrict weights, global const int4 *restrict levels

// The whole leap as one job, for this work-item's frame.
#define LEAP_JOB                                                                                        \
    job_of(leap, tables, crease_sides, weights, source + source_start, target + target_start)

INLINE Job job_of(Leap leap, global const int *tables, global const int *crease_sides, global const real *weights,
                  global const real *source, global real *target) {
    Cage cage = {leap.size, tables};
    size_t frame = get_global_id(1) * WIDTH;
    Job job = {{leap.size}, cage, level_of(cage, 1), level_of(cage, 1 << leap.levels), crease_sides, weights,
               source + frame * leap.source_rows, target + frame * leap.target_rows};
    return job;
}

// One of its steps.
INLINE Job at_level(Job job, global const int4 *levels, int level) {
    int4 fields = levels[level];
    job.step.fading_columns = fields.s0, job.step.fading_weights = fields.s1, job.step.vertex_weights = fields.s2;
    job.crease_sides += fields.s3, job.new = level_of(job.cage, 2 << level);
    return job;
}

// What the first launch leaves for the second, in one frame: points by level, kind and slot, and each corner's slot.
typedef struct {
    global real *points;
    global int *slots;
    int count;
} Rings;

#define PADDED (WIDTH + (WIDTH == 3))

INLINE Rings rings_in(Leap leap, global const real *spare) {
    size_t count = leap.corners << PINWHEEL, numbers = count * leap.levels * 3 * PADDED;
    global real *points = (global real *)spare + get_global_id(1) * (numbers + count * PADDED);
    Rings rings = {points, (global int *)(points + numbers), count};
    return rings;
}

INLINE global real *ring_point(Rings rings, int level, int kind, int slot) {
    return rings.points + ((size_t)(3 * level + kind) * rings.count + slot) * PADDED;
}
