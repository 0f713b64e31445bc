// What the triangles must achieve (tessellate/targets.py).
//
// Every length is multiplied by `scale`, which makes the cage about 1 across, so that no square overflows.

#include "tessellate/vectors.cl"
#include <subdivlab.tessellate.targets:targets_type>

// `face_limits` is null, or has two vectors for each Ptex face: the tolerance and the longest edge at its corners.
#define TARGET_PARAMETERS Targets targets, global const real *face_limits

#define NOISE 4  // times `targets.rounding`: how far a second difference of points may be off

typedef struct {
    real tolerance, max_edge;
} Limits;

INLINE real between_corners(real4 corners, real2 uv) {
    return mix(mix(corners.s0, corners.s1, uv.x), mix(corners.s3, corners.s2, uv.x), uv.y);
}

INLINE Limits limits_at(TARGET_PARAMETERS, int face, real2 uv) {
    Limits limits = {targets.tolerance, targets.max_edge};
    if (face_limits) {  // the scalars are then the least of all, which rounding must not undercut
        limits.tolerance = GREATER(limits.tolerance, between_corners(vload4(2 * face, face_limits), uv));
        limits.max_edge = GREATER(limits.max_edge, between_corners(vload4(2 * face + 1, face_limits), uv));
    }
    return limits;
}

// A triangle has the strictest limits of its corners.
INLINE Limits limits_in_triangle(TARGET_PARAMETERS, int face, real2 uv_a, real2 uv_b, real2 uv_c) {
    Limits a = limits_at(targets, face_limits, face, uv_a);
    Limits b = limits_at(targets, face_limits, face, uv_b);
    Limits c = limits_at(targets, face_limits, face, uv_c);
    Limits least = {least_of(a.tolerance, b.tolerance, c.tolerance), least_of(a.max_edge, b.max_edge, c.max_edge)};
    return least;
}
