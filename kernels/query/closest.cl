// The nearest points of a surface (query/closest.py). One work-item takes one point.
//
// Constants: those of cells.cl.

#include "query/launches.cl"
#include "query/nearest.cl"
#include "query/search.cl"

KERNEL find_closest(SHARE_PARAMETERS, FOREST_PARAMETERS, global const given *queries, long start, real farthest,
                    global int *faces, global real *uvs, global real *nearest, global real *normals,
                    global real *distances) {
    long i = own_query(share, order);
    if (i < 0) return;
    Forest forest = FOREST;
    real4 point = relative_to(anchors[0], load_given(queries + start + 3 * i));
    Query query = query_at(point, farthest, &forest);
    if (is_finite(point)) search_surface(&query, &forest, 0);
    real distance = query.distance / query.scale;
    if (distance > farthest) query.found.name.record = -1, distance = ENDLESS;
    Sample at = sample_at(&forest, 0, query.found);
    faces[i] = at.face, distances[i] = is_finite(point) ? distance : (real)NAN;
    vstore2(at.uv, i, uvs), vstore3(at.point.xyz, i, nearest), vstore3(at.normal.xyz, i, normals);
}
