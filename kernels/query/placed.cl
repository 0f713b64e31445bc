// An instance, made ready for rays.

#include "query/precision.cl"

typedef struct {
    wide4 inverse[3];  // the rows of the inverse of the transform's linear part
    wide4 anchor;  // its surface's, in the scene
    int surface, row, id, mask;  // `row` is its place among the instances as given
} Placed;

// A vector of the scene in the instance's own space.
INLINE given4 in_own_space(const Placed *instance, given4 a) {
    given4 x = AS_GIVEN4(instance->inverse[0]) * a;
    given4 y = AS_GIVEN4(instance->inverse[1]) * a;
    given4 z = AS_GIVEN4(instance->inverse[2]) * a;
    return (given4)(x.x + x.y + x.z, y.x + y.y + y.z, z.x + z.y + z.z, 0);
}

// Normals go to the scene by the transpose of the inverse.
INLINE real4 normal_in_scene(const Placed *instance, real4 normal) {
    return unit(normal.x * AS_REAL4(instance->inverse[0]) + normal.y * AS_REAL4(instance->inverse[1]) +
                normal.z * AS_REAL4(instance->inverse[2]));
}
