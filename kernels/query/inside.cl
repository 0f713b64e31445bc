// Negating the distances of points inside a closed surface (query/closest.py). One work-item takes one point.
//
// A point is inside if the surface's winding number about it is not 0. That is the sum, over all crossings of a ray
// from the point, of 1 where the ray leaves and -1 where it enters. Faces that coincide each count.
//
// A crossing at the border of a cell may be found again next door. A ray with such a crossing is in doubt, and
// another is cast in a new direction. If all are in doubt, they vote, with crossings at one place counted once.
//
// `orientations` has a number for each Ptex face (query/orientation.py): 1, -1 if it counts as turned over, or 0 if
// its part has no orientation. Each crossing of such a part swaps inside and outside.
//
// Constants: those of cells.cl.

#include "query/launches.cl"
#include "query/rays.cl"
#include "query/search.cl"

#define MOST_CASTS 9
#define SAME_PLACE 16  // crossings this many tolerances apart along a ray are at one place

typedef struct {
    int winding, swaps;
} Tally;

typedef struct {
    Query ray;  // first, so that `offer` can find the rest
    global const int4 *charts;
    global const char *orientations;
    Tally all, distinct;
    real last_entry, last_exit;  // the t of the latest crossing of each kind
    bool in_doubt;
} Count;

INLINE void add(Tally *tally, int sign, int orientation) {
    tally->winding += sign * orientation;
    if (orientation == 0) ++tally->swaps;
}

INLINE bool is_inside(Tally tally) {
    bool wound = tally.winding != 0, swapped = tally.swaps % 2 != 0;
    return wound != swapped;
}

INLINE void offer(Query *ray, Crossing crossing) {
    Count *count = (Count *)ray;
    if (!crossing.clear) count->in_doubt = true;
    if (crossing.sign == 0) return;
    int orientation = count->orientations[ptex_face(count->charts[crossing.place.name.record])];
    add(&count->all, crossing.sign, orientation);

    bool leaves = (orientation < 0 ? -crossing.sign : crossing.sign) > 0;
    real last = leaves ? count->last_exit : count->last_entry;
    if (fabs(crossing.t - last) > SAME_PLACE * ray->tolerance) add(&count->distinct, crossing.sign, orientation);
    if (leaves) count->last_exit = crossing.t;
    else count->last_entry = crossing.t;
}

// Unit vectors that spread over the sphere, and avoid the axes and diagonals along which models are built.
constant float directions[MOST_CASTS][3] = {
    {0.8147f, 0.4713f, -0.3379f},  {-0.4713f, 0.3379f, 0.8147f},   {-0.3379f, -0.8147f, -0.4713f},
    {-0.8693f, 0.2291f, -0.4380f}, {0.2291f, -0.4380f, 0.8693f},   {0.4380f, 0.8693f, 0.2291f},
    {0.7411f, -0.6529f, -0.1565f}, {-0.1565f, 0.6529f, -0.7411f},  {-0.7411f, -0.6529f, 0.1565f},
};

KERNEL sign_distances(SHARE_PARAMETERS, FOREST_PARAMETERS, global const given *queries, long start,
                      global const char *orientations, global real *distances) {
    long i = own_query(share, order);
    if (i < 0) return;
    Forest forest = FOREST;
    real4 origin = relative_to(anchors[0], load_given(queries + start + 3 * i));
    Box box = bounds[0];
    bool in_box = is_finite(origin) && largest(GREATER(box.low - origin, origin - box.high)) <= 0;
    if (!in_box || !(distances[i] > 0)) return;

    int votes = 0;
    bool inside = false;
    for (int cast = 0; cast < MOST_CASTS; ++cast) {
        given4 direction = (given4)(directions[cast][0], directions[cast][1], directions[cast][2], 0);
        Query ray = ray_at_surface(AS_GIVEN4(origin), direction, 0, ENDLESS, &forest, 0);
        Count count = {ray, charts, orientations, {0, 0}, {0, 0}, -ENDLESS, -ENDLESS, false};
        search_surface(&count.ray, &forest, 0);
        if (!count.in_doubt) {
            inside = is_inside(count.all);
            break;
        }
        votes += is_inside(count.distinct) ? 1 : -1;
        inside = votes > 0;
    }
    if (inside) distances[i] = -distances[i];
}
