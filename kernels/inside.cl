// Negating the distances of points inside a closed surface (query/closest.py). One work-item takes one point.
//
// A point is inside if a ray from it crosses the surface an odd number of times, whichever way the faces turn. One
// that grazes the surface may miscount, so rays go in up to three directions until two agree.
//
// Constants: those of cells.cl.

#define MOST_CROSSINGS 4096

KERNEL sign_distances(FOREST_PARAMETERS, long count, global const int *order, global const real *queries, long start,
                      global real *distances) {
    long i = get_global_id(0);
    if (i >= count) return;
    if (order) i = order[i];
    Forest forest = FOREST;
    real4 origin = load_point(queries + start + 3 * i);
    if (!is_finite(origin) || !(distances[i] > 0)) return;
    real4 direction = (real4)(0.8147f, 0.4713f, -0.3379f, 0);
    int inside = 0;
    for (int cast = 0; inside < 2 && cast - inside < 2; ++cast, direction = direction.yzxw) {
        int crossings = 0;
        for (real from = 0; crossings < MOST_CROSSINGS; ++crossings) {
            Query ray = ray_at_surface(origin, direction, from, ENDLESS, bounds[0]);
            search_surface(&ray, &forest, 0);
            if (ray.found.name.record < 0) break;
            // Go on far enough not to meet the same place again in the piece next door.
            real steepness = fabs(inner(sample_at(&forest, 0, ray.found).normal, direction));
            from = ray.limit + ray.skipped;
            from += 4 * ray.tolerance / fmax(steepness, (real)0.01f) + 4 * EPSILON * fabs(from);
        }
        inside += crossings & 1;
    }
    if (inside == 2) distances[i] = -distances[i];
}
