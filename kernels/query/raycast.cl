// The first hits of rays on a scene's instances (query/raycast.py). One work-item takes one ray.
//
// The top-level BVH is searched with the ray rounded to `real`. The ray as it was given goes to each instance's
// space, and is rounded only beside the surface.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/batches.cl"
#include "query/crossings.cl"
#include "query/instances.cl"
#include "query/results.cl"
#include "query/slices.cl"

typedef struct {
    given4 origin, direction;
    given t_min, t_max;
    int mask;
} GivenRay;

typedef struct {
    int leaf;  // of the top-level BVH, or NO_LEAF for a miss
    PiecePoint point;
    given t;
} SceneHit;

typedef PiecePoint Collector;  // the first crossing so far
#include "query/rays.cl"

// A crossing ends the ray, so each one that follows is earlier.
INLINE void collect(RayQuery *ray, Crossing crossing) {
    ray->found.collector = crossing.point;
    ray->found.limit = crossing.t;
    ray->found.limit_is_crossing = true;
}

// A t with room for the rounding of the ray that meets the instances' boxes.
INLINE real a_little_later(given t) { return (real)t * (t > 0 ? 1 + ROUNDING_ROOM : 1 - ROUNDING_ROOM); }
INLINE real a_little_earlier(given t) { return -a_little_later(-t); }

INLINE bool is_valid(GivenRay ray) {
    real4 direction = AS_REAL4(ray.direction);
    bool has_direction = is_finite(direction) && largest(fabs(direction)) > 0;
    return is_finite(AS_REAL4(ray.origin)) && has_direction && ray.t_min <= ray.t_max;
}

INLINE SceneHit first_hit(GivenRay ray, global const BvhNode *top_nodes, global const PlacedInstance *placed,
                          const BottomLevel *bottom) {
    SceneHit hit = {NO_LEAF, nowhere(), ray.t_max};
    RayQuery in_scene = ray_through_boxes(AS_REAL4(ray.origin), inverse_of_each(AS_REAL4(ray.direction)),
                                          a_little_earlier(ray.t_min), a_little_later(ray.t_max), 0);
    if (!is_valid(ray)) return hit;
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, top_nodes, 0, &in_scene);
    while (true) {
        int leaf = next_leaf(&walk, &stack, top_nodes, 0, &in_scene);
        if (leaf == NO_LEAF) return hit;
        PlacedInstance instance = placed[leaf];
        if ((instance.mask & ray.mask) == 0) continue;

        given4 origin = point_in_instance(&instance, ray.origin);
        given4 direction = vector_in_instance(&instance, ray.direction);
        RayQuery in_instance = ray_at_surface(origin, direction, ray.t_min, hit.t, bottom, instance.surface, nowhere());
        if (is_in_range(&in_instance)) search_surface(&in_instance, bottom, instance.surface);
        if (is_nowhere(in_instance.found.collector)) continue;

        hit.leaf = leaf;
        hit.point = in_instance.found.collector;
        hit.t = clamp(in_instance.found.limit + in_instance.skipped, ray.t_min, hit.t);
        in_scene.found.limit = LESSER(a_little_later(hit.t), in_scene.found.limit);
    }
}

// Stands in for the instance of a miss, and gives it the right results.
INLINE PlacedInstance no_instance(void) {
    PlacedInstance instance = {.inverse = {(wide4)NAN, (wide4)NAN, (wide4)NAN}, .row = -1, .id = -1};
    return instance;
}

KERNEL cast_rays(SLICE_PARAMETERS, BOTTOM_LEVEL_PARAMETERS,
                 global const BvhNode *restrict top_nodes, global const PlacedInstance *restrict placed,
                 global const given *origins, Stride origins_stride,
                 global const given *directions, Stride directions_stride,
                 global const given *t_min, Stride t_min_stride,
                 global const given *t_max, Stride t_max_stride,
                 global const int *mask, Stride mask_stride,
                 global real *t, global int *instance, global int *id, global int *face, global real *uv,
                 global real *points, global real *normals) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    BottomLevel bottom = {BOTTOM_LEVEL_ARGUMENTS};
    GivenRay ray = {
        .origin = vector_in_row(origins, origins_stride, i),
        .direction = vector_in_row(directions, directions_stride, i),
        .t_min = t_min[start_of_row(t_min_stride, i)],
        .t_max = t_max[start_of_row(t_max_stride, i)],
        .mask = mask[start_of_row(mask_stride, i)],
    };
    SceneHit hit = first_hit(ray, top_nodes, placed, &bottom);

    bool missed = hit.leaf == NO_LEAF;
    PlacedInstance shown = no_instance();
    if (!missed) shown = placed[hit.leaf];
    SurfacePoint found = surface_point(&bottom, shown.surface, hit.point);
    given4 position = missed ? (given4)NAN : fma((given4)hit.t, ray.direction, ray.origin);
    t[i] = missed ? ENDLESS : (real)hit.t;
    instance[i] = shown.row;
    id[i] = shown.id;
    face[i] = found.face;
    vstore2(found.uv, i, uv);
    vstore3(AS_REAL4(position).xyz, i, points);
    vstore3(normal_in_scene(&shown, found.normal).xyz, i, normals);
}
