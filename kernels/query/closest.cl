// The nearest points of one surface (query/closest.py). One work-item takes one point.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/batches.cl"
#include "query/nearest.cl"
#include "query/results.cl"
#include "query/slices.cl"

KERNEL find_closest(SLICE_PARAMETERS, BOTTOM_LEVEL_PARAMETERS, global const given *queries, Stride queries_stride,
                    real max_distance, global int *face, global real *uv, global real *points, global real *normals,
                    global real *distance) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    BottomLevel bottom = {BOTTOM_LEVEL_ARGUMENTS};
    const int surface = 0;
    real4 point = relative_to(anchors[surface], vector_in_row(queries, queries_stride, i));
    PointQuery query = point_query(point, max_distance, &bottom, surface);
    if (is_finite(point)) search_surface(&query, &bottom, surface);

    real best_distance = query.found.distance / query.scale;
    if (best_distance > max_distance) {
        query.found.best = nowhere();
        best_distance = ENDLESS;
    }
    SurfacePoint found = surface_point(&bottom, surface, query.found.best);
    face[i] = found.face;
    vstore2(found.uv, i, uv);
    vstore3(found.position.xyz, i, points);
    vstore3(unit(found.normal).xyz, i, normals);
    distance[i] = is_finite(point) ? best_distance : (real)NAN;
}
