// The normal and the curvatures of a surface, from its jet. A sphere with outward normals has positive curvature.
//
// Constants: REAL, the type of the results.

#include "limit/jets.cl"

// Tangents that span less area than this, once their largest component is 1, are parallel but for rounding.
#define LEAST_AREA (16 * (sizeof(real) == sizeof(float) ? FLT_EPSILON : FLT_EPSILON * FLT_EPSILON))

typedef struct {
    bool is_defined;  // whether du and dv span a plane
    real3 normal;
    real mean, gaussian;
    real spread;  // the principal curvatures are mean + spread and mean - spread
} LocalShape;

INLINE LocalShape shape_of(SurfaceJet jet) {
    // Work on a scaled copy of the surface, so that no product overflows or underflows.
    real3 largest = fmax(fabs(jet.du.xyz), fabs(jet.dv.xyz));
    real scale = 1 / fmax(largest.x, fmax(largest.y, largest.z));
    real3 du = jet.du.xyz * scale;
    real3 dv = jet.dv.xyz * scale;

    LocalShape shape;
    real3 perpendicular = cross(du, dv);
    real area = sqrt(dot(perpendicular, perpendicular));
    shape.is_defined = area > LEAST_AREA;
    shape.normal = perpendicular / area;

    // The first fundamental form is E, F and G, where E G - F**2 = area**2. The second is L, M and N.
    real E = dot(du, du);
    real F = dot(du, dv);
    real L = -dot(jet.duu.xyz * scale, shape.normal);
    real M = -dot(jet.duv.xyz * scale, shape.normal);
    real N = -dot(jet.dvv.xyz * scale, shape.normal);

    // The shape operator is [a b; b c] in the orthonormal frame along du and dv - lean * du. The last factor undoes
    // the scaling.
    real lean = F / E;
    real a = L / E * scale;
    real b = (M - lean * L) / area * scale;
    real c = (N - lean * (2 * M - lean * L)) * E / (area * area) * scale;
    shape.mean = (a + c) / 2;
    shape.gaussian = a * c - b * b;
    shape.spread = hypot((a - c) / 2, b);
    return shape;
}
