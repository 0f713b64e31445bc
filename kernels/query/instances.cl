// Going between the scene's space and an instance's own. query/top_level.py declares the struct.
//
// Constants: REAL, WIDE, GIVEN.

#include "query/precision.cl"
#include <subdivlab.query.top_level:placed_instance_type>

INLINE given4 vector_in_instance(const PlacedInstance *instance, given4 vector) {
    given4 x = AS_GIVEN4(instance->inverse[0]) * vector;
    given4 y = AS_GIVEN4(instance->inverse[1]) * vector;
    given4 z = AS_GIVEN4(instance->inverse[2]) * vector;
    return (given4)(x.x + x.y + x.z, y.x + y.y + y.z, z.x + z.y + z.z, 0);
}

// The result is relative to the anchor of the instance's surface.
INLINE given4 point_in_instance(const PlacedInstance *instance, given4 point) {
    return vector_in_instance(instance, AS_GIVEN4(AS_WIDE4(point) - instance->anchor));
}

// Normals go to the scene by the transpose of the inverse.
INLINE real4 normal_in_scene(const PlacedInstance *instance, real4 normal) {
    return unit(normal.x * AS_REAL4(instance->inverse[0]) + normal.y * AS_REAL4(instance->inverse[1]) +
                normal.z * AS_REAL4(instance->inverse[2]));
}
