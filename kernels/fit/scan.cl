// The points of a scan, and finding the nearest ones among them (fit/scan.py). One work-item takes one point.
//
// The points are the leaves of a BVH, which is walked like that of a surface.
//
// Constants: those of query/nearest.cl; NEIGHBOURS.

#include "query/nearest.cl"
#include "query/slices.cl"

typedef JOINED(REAL, 3) real3;

#define NO_POINT (-1)
#define NO_LIMIT ((real)FLT_MAX / 2)  // of a squared distance. Empty boxes lie beyond it

// `normals` and `weights` are null if none were given.
#define SCAN_PARAMETERS                                                                                    \
    int point_count, global const real *restrict scan_points, global const real *restrict scan_normals,    \
        global const real *restrict scan_weights, global const BvhNode *restrict scan_nodes

INLINE real4 row_of(global const real *rows, long i) { return (real4)(vload3(i, rows), 0); }
INLINE real length_of(real4 a) { return sqrt(squared_length(a)); }

// Those points are left out of the BVH that have no weight, or that are so far away that they would spoil its order.
KERNEL box_points(int point_count, global const real *scan_points, global const real *scan_weights, float furthest,
                  global Box *boxes) {
    long i = get_global_id(0);
    if (i >= point_count) return;
    real4 point = row_of(scan_points, i);
    Box box = {point, point};
    bool counts = largest(fabs(point)) <= furthest && !(scan_weights && scan_weights[i] == 0);
    boxes[i] = counts ? box : empty_box();
}

// A query that walks the BVH for as long as it has points within a squared distance.
INLINE PointQuery query_among_points(real4 point, real limit) {
    PointQuery query = {.point = point, .scale = 1, .found.limit = LESSER(limit, NO_LIMIT)};
    return query;
}

// The points that are nearest to one of them, in order, with their squared distances. The first is that point itself.
typedef struct {
    int points[NEIGHBOURS + 1];
    real squares[NEIGHBOURS + 1];
} Neighbours;

// If the scan has too few points, the rest are NO_POINT, and endlessly far.
INLINE void find_neighbours(Neighbours *found, global const BvhNode *nodes, global const real *points, long own) {
    for (int k = 0; k <= NEIGHBOURS; ++k) {
        found->points[k] = NO_POINT;
        found->squares[k] = ENDLESS;
    }
    PointQuery query = query_among_points(row_of(points, own), ENDLESS);
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, nodes, 0, &query);
    while (found->squares[NEIGHBOURS] > 0) {
        int point = next_leaf(&walk, &stack, nodes, 0, &query);
        if (point == NO_LEAF) return;
        real square = squared_length(row_of(points, point) - query.point);
        if (!(square < query.found.limit)) continue;
        int k = NEIGHBOURS;
        for (; k > 0 && found->squares[k - 1] > square; --k) {
            found->points[k] = found->points[k - 1];
            found->squares[k] = found->squares[k - 1];
        }
        found->points[k] = point;
        found->squares[k] = square;
        query.found.limit = LESSER(found->squares[NEIGHBOURS], query.found.limit);
    }
}

// A point's *spacing* is the distance to the last of its neighbours.
KERNEL measure_spacings(SLICE_PARAMETERS, SCAN_PARAMETERS, global const Box *boxes, global real *spacings) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    spacings[i] = ENDLESS;
    if (is_empty(boxes[i])) return;
    Neighbours neighbours;
    find_neighbours(&neighbours, scan_nodes, scan_points, i);
    spacings[i] = sqrt(neighbours.squares[NEIGHBOURS]);
}

// Leaves a box only to the points that have over `least_spacing`. It holds the ball that they stand for.
KERNEL box_sparse_points(int point_count, global const real *spacings, float least_spacing, global Box *boxes) {
    long i = get_global_id(0);
    if (i >= point_count) return;
    bool is_sparse = spacings[i] > least_spacing && !is_empty(boxes[i]);
    boxes[i] = is_sparse ? box_around(boxes[i].low, (real4)spacings[i]) : empty_box();
}
