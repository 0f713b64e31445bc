// Estimating a triangle's error from its corners' points and normals, for screen.cl.
//
// Along an edge, the surface's height over the chord is 0 at both ends, and the two normals give its slopes there.
// That decides a cubic in the share t of the way:
//
//      height = bulge t (1 - t) + wave t (1 - t) (1 - 2t)
//
// The three bulges decide a quadratic over the triangle, whose peak has a closed form.
//
// Every triangle comes through here, so LANES of them are done at once. Nothing here branches.
//
// Constant: LANES, which is 8 on a CPU, where they are vectors, and 1 on a GPU.

#include "tessellate/samples.cl"

#if LANES == 1
typedef real reals;
#else
typedef JOINED(REAL, LANES) reals;
#endif

// Lanes that can be used `all` at once, or `each` by its number.
typedef union {
    reals all;
    real each[LANES];
} Lanes;

typedef struct {
    reals x, y, z;
} Vectors;

typedef struct {
    Lanes bulges[3];
    Lanes peak;
    Lanes wave;            // the largest
    Lanes curvature;       // how fast the normal turns, in the direction in which that is fastest
    Lanes squared_length;  // of the longest edge
    Lanes extent;          // in u, or in v if that is more
    Lanes facing;          // the least cosine from its normal to a corner's. It is NaN if the triangle has no area
} Estimates;

// ---- Reading one row for each lane

// Reading four numbers is quicker than reading three. The arrays have a spare row for that.
#define ROW(lane) vload4(0, rows + 3 * (size_t)samples[lane])

INLINE Vectors vectors_at(global const real *rows, const int *samples) {
#if LANES == 1
    real3 row = vload3(samples[0], rows);
    Vectors lanes = {row.x, row.y, row.z};
#else
    typedef JOINED(REAL, 16) real16;
    real16 first = (real16)(ROW(0), ROW(1), ROW(2), ROW(3));
    real16 second = (real16)(ROW(4), ROW(5), ROW(6), ROW(7));
    real16 x_and_z = (real16)(first.even, second.even);
    real16 y_and_spare = (real16)(first.odd, second.odd);
    Vectors lanes = {x_and_z.even, y_and_spare.even, x_and_z.odd};
#endif
    return lanes;
}

#define PAIR(lane) vload2(samples[lane], uvs)

// u and v, as x and y.
INLINE Vectors coordinates_at(global const real *uvs, const int *samples) {
#if LANES == 1
    real2 pairs = PAIR(0);
#else
    typedef JOINED(REAL, 16) real16;
    real16 pairs = (real16)(PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5), PAIR(6), PAIR(7));
#endif
    Vectors lanes = {pairs.even, pairs.odd, 0};
    return lanes;
}

// ---- Algebra

INLINE reals inners(Vectors a, Vectors b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE reals largest_of_three(const reals *values) { return max(max(values[0], values[1]), values[2]); }
INLINE reals least_of_three(const reals *values) { return min(min(values[0], values[1]), values[2]); }

INLINE Vectors steps_between(Vectors start, Vectors end, real scale) {
    Vectors lanes = {(end.x - start.x) * scale, (end.y - start.y) * scale, (end.z - start.z) * scale};
    return lanes;
}

INLINE Vectors crosses(Vectors a, Vectors b) {
    Vectors lanes = {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
    return lanes;
}

// The largest magnitude of a x y + b y z + c z x, where x, y and z are barycentric coordinates.
//
// If a, b and c have one sign, take them for the squared sides of a triangle. If that is acute, the peak is inside,
// and is its circumradius squared. Otherwise the peak is in the middle of an edge.
INLINE reals peak_of_quadratic(reals a, reals b, reals c) {
    reals largest = max(max(fabs(a), fabs(b)), fabs(c));
    reals sum = fabs(a + b + c);  // which is at most twice the largest, unless all have one sign
    reals inside = a * b * fabs(c) / (4 * (a * b + b * c + c * a) - sum * sum);
    return sum > 2 * largest ? inside : largest / 4;
}

// ---- The estimate. Lengths are multiplied by `scale`

INLINE void estimate(SAMPLE_PARAMETERS, real scale, int corners[3][LANES], Estimates *out) {
    Vectors at[3] = {vectors_at(points, corners[0]), vectors_at(points, corners[1]), vectors_at(points, corners[2])};
    Vectors edges[3] = {steps_between(at[0], at[1], scale), steps_between(at[1], at[2], scale),
                        steps_between(at[2], at[0], scale)};
    Vectors normal[3] = {vectors_at(normals, corners[0]), vectors_at(normals, corners[1]),
                         vectors_at(normals, corners[2])};
    Vectors uv[3] = {coordinates_at(uvs, corners[0]), coordinates_at(uvs, corners[1]), coordinates_at(uvs, corners[2])};
    Vectors area = crosses(edges[0], edges[1]);
    reals per_area = 1 / sqrt(inners(area, area));

    reals waves[3], squared_lengths[3], squared_turns[3], extents[3], facings[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        Vectors turn = steps_between(normal[k], normal[NEXT(k)], 1);
        Vectors uv_step = steps_between(uv[k], uv[NEXT(k)], 1);
        out->bulges[k].all = inners(edges[k], turn) / 2;
        waves[k] = fabs(inners(edges[k], normal[k]) + out->bulges[k].all);
        squared_lengths[k] = inners(edges[k], edges[k]);
        squared_turns[k] = inners(turn, turn);
        extents[k] = max(fabs(uv_step.x), fabs(uv_step.y));
        facings[k] = inners(area, normal[k]);
    }
    out->peak.all = peak_of_quadratic(out->bulges[0].all, out->bulges[1].all, out->bulges[2].all);
    out->wave.all = largest_of_three(waves);
    out->squared_length.all = largest_of_three(squared_lengths);
    out->extent.all = largest_of_three(extents);
    out->facing.all = least_of_three(facings) * per_area;

    // The cotangent formula for a squared gradient. Across a thin triangle, it may be far more than any edge shows.
    reals half_sum = (squared_lengths[0] + squared_lengths[1] + squared_lengths[2]) / 2;
    reals weighted = squared_turns[0] * (half_sum - squared_lengths[0]) +
                     squared_turns[1] * (half_sum - squared_lengths[1]) +
                     squared_turns[2] * (half_sum - squared_lengths[2]);
    out->curvature.all = sqrt(fabs(weighted)) * per_area;
}
