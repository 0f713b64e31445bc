// The first hits of rays on instances (query/scene.py). One work-item takes one ray.
//
// The hierarchy over the instances is searched with the ray rounded to `real`. The ray as given goes to each
// instance's space, and is rounded only beside the surface.
//
// Constants: those of cells.cl.

#include "query/launches.cl"
#include "query/placed.cl"
#include "query/rays.cl"
#include "query/search.cl"
#include <subdivlab.query.batches:VIEW>
#include <subdivlab.query.scene:RAY_INPUTS>

#define OWN(array, view) (array + rays.view.start + i * rays.view.step)

// The first crossing so far ends the ray.
INLINE void offer(Query *ray, Crossing crossing) { ray->limit = crossing.t, ray->found = crossing.place; }

// A t with room for the rounding of the ray that meets the instances' boxes.
INLINE real later(given t) { return (real)t * (t > 0 ? 1 + 8 * EPSILON : 1 - 8 * EPSILON); }
INLINE real earlier(given t) { return -later(-t); }

KERNEL cast_rays(SHARE_PARAMETERS, FOREST_PARAMETERS, global const Node *restrict top,
                 global const Placed *restrict placed, RayInputs rays, global const given *origins,
                 global const given *directions, global const given *starts, global const given *ends,
                 global const int *masks, global real *ts, global int *rows, global int *ids, global int *faces,
                 global real *uvs, global real *hits, global real *normals) {
    long i = own_query(share, order);
    if (i < 0) return;
    Forest forest = FOREST;
    given4 origin = load_given(OWN(origins, origin)), direction = load_given(OWN(directions, direction));
    given start = *OWN(starts, start), end = *OWN(ends, end);
    int mask = *OWN(masks, mask), winner = -1;
    real4 heading = AS_REAL4(direction);
    bool valid = is_finite(AS_REAL4(origin)) && is_finite(heading) && largest(fabs(heading)) > 0 && start <= end;

    Query world = ray_through_boxes(AS_REAL4(origin), heading, earlier(start), later(end));
    Stack stack;
    int height = valid ? start_at(&stack, 0) : 0;
    for (int leaf; (leaf = next_leaf(&stack, &height, top, &world)) >= 0;) {
        Placed instance = placed[leaf];
        if (!(instance.mask & mask)) continue;
        given4 from = in_own_space(&instance, AS_GIVEN4(AS_WIDE4(origin) - instance.anchor));
        Query ray = ray_at_surface(from, in_own_space(&instance, direction), start, end, &forest, instance.surface);
        search_surface(&ray, &forest, instance.surface);
        if (ray.found.name.record < 0) continue;
        end = clamp(ray.limit + ray.skipped, start, end);
        world.limit = LESSER(later(end), world.limit);
        world.found = ray.found;
        winner = leaf;
    }

    Placed instance = {{(wide4)NAN, (wide4)NAN, (wide4)NAN}, (wide4)0, 0, -1, -1};
    if (winner >= 0) instance = placed[winner];
    Sample at = sample_at(&forest, instance.surface, world.found);
    given4 point = winner < 0 ? (given4)NAN : fma((given4)end, direction, origin);
    ts[i] = winner < 0 ? ENDLESS : (real)end, rows[i] = instance.row, ids[i] = instance.id, faces[i] = at.face;
    vstore2(at.uv, i, uvs);
    vstore3(normal_in_scene(&instance, at.normal).xyz, i, normals);
    vstore3(AS_REAL4(point).xyz, i, hits);
}
