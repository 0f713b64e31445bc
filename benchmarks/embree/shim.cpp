// Embree's subdivision geometry behind a C interface. Links against Debian's libembree-dev.
#include <embree3/rtcore.h>

#include <cmath>
#include <numeric>

#include "../native/cage.h"
#include "../native/timing.h"

constexpr float INFINITELY_SHARP = 10;  // as in OpenSubdiv. Embree wants infinity itself.
constexpr int RAYS_PER_TASK = 1024;

static void spell_out_infinity(float* sharpness, int count) {
  std::replace_if(sharpness, sharpness + count, [](float value) { return value >= INFINITELY_SHARP; }, INFINITY);
}

// The scene reads the cage's arrays and the points in place.
static RTCScene new_scene(RTCDevice device, Cage const& cage, int rate, float* points) {
  RTCGeometry geometry = rtcNewGeometry(device, RTC_GEOMETRY_TYPE_SUBDIVISION);
  auto share = [&](RTCBufferType type, RTCFormat format, auto* rows, int width, int count) {
    if (count > 0) rtcSetSharedGeometryBuffer(geometry, type, 0, format, rows, 0, width * sizeof(*rows), count);
  };
  int index_count = std::accumulate(cage.face_sizes, cage.face_sizes + cage.face_count, 0);
  share(RTC_BUFFER_TYPE_VERTEX, RTC_FORMAT_FLOAT3, points, 3, cage.vertex_count);
  share(RTC_BUFFER_TYPE_FACE, RTC_FORMAT_UINT, cage.face_sizes, 1, cage.face_count);
  share(RTC_BUFFER_TYPE_INDEX, RTC_FORMAT_UINT, cage.face_vertices, 1, index_count);
  share(RTC_BUFFER_TYPE_EDGE_CREASE_INDEX, RTC_FORMAT_UINT2, cage.crease_vertices, 2, cage.crease_count);
  share(RTC_BUFFER_TYPE_EDGE_CREASE_WEIGHT, RTC_FORMAT_FLOAT, cage.crease_sharpness, 1, cage.crease_count);
  share(RTC_BUFFER_TYPE_VERTEX_CREASE_INDEX, RTC_FORMAT_UINT, cage.corner_vertices, 1, cage.corner_count);
  share(RTC_BUFFER_TYPE_VERTEX_CREASE_WEIGHT, RTC_FORMAT_FLOAT, cage.corner_sharpness, 1, cage.corner_count);
  share(RTC_BUFFER_TYPE_HOLE, RTC_FORMAT_UINT, cage.holes, 1, cage.hole_count);
  // Embree numbers its first three modes as OpenSubdiv numbers its boundary rules.
  rtcSetGeometrySubdivisionMode(geometry, 0, RTCSubdivisionMode(cage.boundary));
  rtcSetGeometryTessellationRate(geometry, rate);
  rtcCommitGeometry(geometry);

  RTCScene scene = rtcNewScene(device);
  rtcAttachGeometry(scene, geometry);
  rtcReleaseGeometry(geometry);
  rtcCommitScene(scene);
  return scene;
}

// The t of a ray's first hit, or infinity.
static float first_hit(RTCScene scene, float const* origin, float const* direction) {
  RTCRayHit query = {};
  query.ray.org_x = origin[0];
  query.ray.org_y = origin[1];
  query.ray.org_z = origin[2];
  query.ray.dir_x = direction[0];
  query.ray.dir_y = direction[1];
  query.ray.dir_z = direction[2];
  query.ray.tfar = INFINITY;
  query.ray.mask = ~0u;
  query.hit.geomID = RTC_INVALID_GEOMETRY_ID;

  RTCIntersectContext context;
  rtcInitIntersectContext(&context);
  rtcIntersect1(scene, &context, &query);
  return query.ray.tfar;
}

// Returns the seconds to build a scene and cast the rays, and fills `t`. Freeing the scene is not counted.
extern "C" double embree_time_rays(Cage* cage, int rate, float* points, int ray_count, float* origins,
                                   float* directions, int runs, float* t) {
  spell_out_infinity(cage->crease_sharpness, cage->crease_count);
  spell_out_infinity(cage->corner_sharpness, cage->corner_count);
  RTCDevice device = rtcNewDevice(nullptr);
  double shortest = INFINITY;
  for (int run = 0; run < runs; ++run) {
    RTCScene scene;
    double seconds = best(1, [&] {
      scene = new_scene(device, *cage, rate, points);
#pragma omp parallel for schedule(dynamic, RAYS_PER_TASK)
      for (long ray = 0; ray < ray_count; ++ray) t[ray] = first_hit(scene, origins + 3 * ray, directions + 3 * ray);
    });
    shortest = std::min(shortest, seconds);
    rtcReleaseScene(scene);
  }
  rtcReleaseDevice(device);
  return shortest;
}
