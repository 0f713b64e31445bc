// Estimating a triangle's error from its corners' points and normals, for screen.cl.
//
// Along an edge, the surface's height over the chord is 0 at both ends, and the two normals give its slopes there.
// That decides a cubic in the share t of the way:
//
//      height = bulge t (1 - t) + wave t (1 - t) (1 - 2t)
//
// The three bulges decide a quadratic over the triangle, whose peak has a closed form.

#include "tessellate/samples.cl"

// Those of LANES triangles.
typedef struct {
    Reals bulges[3];
    reals peak;
    reals wave;            // the largest
    reals curvature;       // how fast the normal turns, in the direction in which that is fastest
    reals squared_length;  // of the longest edge
    reals extent;          // in u, or in v if that is more
    reals facing;          // the least cosine from its normal to a corner's. It is NaN if the triangle has no area
} Estimates;

// The largest magnitude of a x y + b y z + c z x, where x, y and z are barycentric coordinates.
//
// If a, b and c have one sign, take them for the squared sides of a triangle. If that is acute, the peak is inside,
// and is its circumradius squared. Otherwise the peak is in the middle of an edge.
INLINE reals peak_of_quadratic(reals a, reals b, reals c) {
    reals largest = max(max(fabs(a), fabs(b)), fabs(c));
    reals sum = fabs(a + b + c);  // which is at most twice the largest, unless all have one sign
    reals inside = a * b * fabs(c) / (4 * (a * b + b * c + c * a) - sum * sum);
    return choose(WHERE(sum > 2 * largest), inside, largest / 4);
}

// `at` has the three corners. Lengths are multiplied by `scale`.
INLINE void estimate(const Surfels *at, real scale, Estimates *out) {
    Vectors edges[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) edges[k] = times(minus(at[NEXT(k)].point, at[k].point), scale);
    Vectors area = crosses(edges[0], edges[1]);
    reals per_area = 1 / magnitudes(area);

    reals waves[3], squared_lengths[3], squared_turns[3], extents[3], facings[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        Vectors turn = minus(at[NEXT(k)].normal, at[k].normal);
        out->bulges[k].all = inners(edges[k], turn) / 2;
        waves[k] = fabs(inners(edges[k], at[k].normal) + out->bulges[k].all);
        squared_lengths[k] = squares(edges[k]);
        squared_turns[k] = squares(turn);
        extents[k] = max(fabs(at[NEXT(k)].u - at[k].u), fabs(at[NEXT(k)].v - at[k].v));
        facings[k] = inners(area, at[k].normal);
    }
    out->peak = peak_of_quadratic(out->bulges[0].all, out->bulges[1].all, out->bulges[2].all);
    out->wave = largest_of_three(waves[0], waves[1], waves[2]);
    out->squared_length = largest_of_three(squared_lengths[0], squared_lengths[1], squared_lengths[2]);
    out->extent = largest_of_three(extents[0], extents[1], extents[2]);
    out->facing = least_of_three(facings[0], facings[1], facings[2]) * per_area;

    // The cotangent formula for a squared gradient. Across a thin triangle, it may be far more than any edge shows.
    reals half_sum = (squared_lengths[0] + squared_lengths[1] + squared_lengths[2]) / 2;
    reals weighted = squared_turns[0] * (half_sum - squared_lengths[0]) +
                     squared_turns[1] * (half_sum - squared_lengths[1]) +
                     squared_turns[2] * (half_sum - squared_lengths[2]);
    out->curvature = sqrt(fabs(weighted)) * per_area;
}
