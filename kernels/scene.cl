// The first hits of rays on instances (query/scene.py). One work-item takes one ray.
//
// Constants: those of cells.cl.

// Each input's start and step, in elements. A step of 0 gives all rays the same.
typedef struct {
    long count, origin[2], direction[2], start[2], end[2], mask[2];
} Rays;

#define OWN(array, view) (array + rays.view[0] + i * rays.view[1])

KERNEL cast_rays(FOREST_PARAMETERS, global const Node *restrict top, global const Placed *restrict placed, Rays rays,
                 global const int *order, global const real *origins, global const real *directions,
                 global const real *starts, global const real *ends, global const int *masks, global real *ts,
                 global int *rows, global int *ids, global int *faces, global real *uvs, global real *hits,
                 global real *normals) {
    long i = get_global_id(0);
    if (i >= rays.count) return;
    if (order) i = order[i];
    Forest forest = FOREST;
    real4 origin = load_point(OWN(origins, origin)), direction = load_point(OWN(directions, direction));
    real start = *OWN(starts, start), end = *OWN(ends, end);
    int mask = *OWN(masks, mask), winner = -1;
    bool valid = is_finite(origin) && is_finite(direction) && largest(fabs(direction)) > 0 && start <= end;

    Query world = ray_through_boxes(origin, direction, start, end);
    Stack stack;
    int height = valid ? start_at(&stack, 0) : 0;
    for (int leaf; (leaf = next_leaf(&stack, &height, top, &world)) >= 0;) {
        Placed instance = placed[leaf];
        if (!(instance.mask & mask)) continue;
        real4 from = times(instance.inverse, origin - instance.translation), along = times(instance.inverse, direction);
        Query ray = ray_at_surface(from, along, world.start, world.limit, bounds[instance.surface]);
        search_surface(&ray, &forest, instance.surface);
        if (ray.found.name.record < 0) continue;
        world.limit = clamp(ray.limit + ray.skipped, world.start, world.limit), world.found = ray.found, winner = leaf;
    }

    Placed instance = {{(real4)NAN, (real4)NAN, (real4)NAN}, (real4)0, 0, -1, -1};
    if (winner >= 0) instance = placed[winner];
    Sample at = sample_at(&forest, instance.surface, world.found);
    real4 normal = at.normal.x * instance.inverse[0] + at.normal.y * instance.inverse[1] +
                   at.normal.z * instance.inverse[2];
    ts[i] = winner < 0 ? ENDLESS : world.limit, rows[i] = instance.row, ids[i] = instance.id, faces[i] = at.face;
    vstore2(at.uv, i, uvs), vstore3(unit(normal).xyz, i, normals);
    vstore3(fma((real4)(winner < 0 ? (real)NAN : world.limit), direction, origin).xyz, i, hits);
}
