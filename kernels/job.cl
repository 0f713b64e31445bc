// What one step of subdivision knows: its sizes, its buffers and the weights of refine/tables.py.

typedef struct {
    Sizes size;
    int cells, first_task, last_task;
    int centres_done;  // by a launch of their own, in a pinwheel's first step
    int smooth_triangles, source_rows, target_rows;
    int fading_columns, fading_weights, vertex_weights;  // the last two are offsets into `weights`
} Step;

typedef struct {
    Step step;
    Cage cage;
    Level old, new;
    global const int *crease_sides;
    global const real *weights, *source;
    global real *target;
    local real *gathered;
    local int *destinations;
} Job;

// The crease rule's weights along an edge, or null if it has no finite sharpness left.
INLINE global const real *fading_weights(Job job, int edge) {
    int row = job.step.fading_columns ? job.cage.tables[job.cage.size.fading_rows + edge] : -1;
    if (row < 0) return 0;
    global const real *weights = job.weights + job.step.fading_weights + (size_t)row * job.step.fading_columns;
    return *weights < 0 ? 0 : weights;
}

// The crease rule's weight at the new point t steps along a side.
INLINE real crease_share(Job job, int side, int t) {
    if (LINEAR || edge_record(job.cage, side >> 1).s2 < 0) return 1;
    global const real *fading = fading_weights(job, side >> 1);
    return fading ? fading[min(side & 1 ? job.new.n - t : t, job.step.fading_columns) - 1] : 0;
}

// Beside a sharp edge there may be no points to make `smooth` from, so it may be anything.
INLINE value creased(value smooth, value crease, real share) {
    return share == 1 ? crease : blend(smooth, crease, share);
}

// Where a vertex's ring starts, its row of weights if it is sharp, and where the ring ends.
INLINE int3 vertex_record(Job job, int vertex) {
    return vload3(0, job.cage.tables + job.cage.size.vertex_records + 2 * vertex);
}

// The weights of the smooth, crease and corner rules.
INLINE real3 vertex_rules(Job job, int3 record) {
    return record.s1 < 0 ? (real3)(1, 0, 0) : vload3(record.s1, job.weights + job.step.vertex_weights);
}

// The smooth rule, from sums over a vertex's edge neighbours and over the far corners of its quads. They are sums of
// differences from the vertex, which keeps float32 accurate at any valence.
INLINE value smoothed(Job job, value centre, int valence, value spokes, value diagonals) {
    value face_points = SIDES == 3 ? 0 : job.old.cells ? (real)0.25f * diagonals + (real)0.5f * spokes : diagonals;
    return centre + job.weights[valence] * (spokes + face_points);
}

INLINE value by_rules(real3 rules, value smooth, value crease, value corner) {
    if (rules.s0 == 1) return smooth;
    return (rules.s0 != 0 ? rules.s0 * smooth : 0) + rules.s2 * corner + (rules.s1 != 0 ? rules.s1 * crease : 0);
}

// OpenSubdiv's weight for a face point, under the smooth-triangle rule.
INLINE real face_weight(Job job, int h) {
    int2 range = corners_of(job.cage, face_of(job.cage, h));
    return range.s1 - range.s0 == 3 ? (real)47 / 100 : (real)0.25f;
}

// In a pinwheel's first step, how far a smooth edge's point goes from its middle toward its two face points.
INLINE real pull(Job job, int4 record) {
    return job.step.smooth_triangles ? face_weight(job, record.s2) + face_weight(job, record.s3) : (real)0.5f;
}
