// Negating the distances of points inside one closed surface (query/closest.py). One work-item takes one point.
//
// A point is inside if the surface's winding number about it is not 0. That is the sum, over all crossings of a ray
// from the point, of 1 where the ray leaves and -1 where it enters. Faces that coincide each count.
//
// A crossing at the border of a cell may be found again next door. A ray with such a crossing is in doubt, and
// another is cast in a new direction. If all are in doubt, they vote. Each then leaves out a crossing that is at the
// same place as the one reported before it. That catches most repeats, and the vote is there for the rest.
//
// `orientations` has a number for each Ptex face (query/orientation.py): 1, -1 if it counts as turned over, or 0 if
// its part has no orientation. Each crossing of such a part swaps inside and outside.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/batches.cl"
#include "query/crossings.cl"
#include "query/slices.cl"

#define ONLY_SURFACE 0
#define MOST_CASTS 9

// Unit vectors that spread over the sphere, and avoid the axes and diagonals along which models are built.
constant float directions[MOST_CASTS][3] = {
    {0.8147f, 0.4713f, -0.3379f},  {-0.4713f, 0.3379f, 0.8147f},   {-0.3379f, -0.8147f, -0.4713f},
    {-0.8693f, 0.2291f, -0.4380f}, {0.2291f, -0.4380f, 0.8693f},   {0.4380f, 0.8693f, 0.2291f},
    {0.7411f, -0.6529f, -0.1565f}, {-0.1565f, 0.6529f, -0.7411f},  {-0.7411f, -0.6529f, 0.1565f},
};

typedef struct {
    int winding, swaps;
} Tally;

typedef struct {
    global const PatchRecord *records;
    global const char *orientations;
    Tally all;
    Tally distinct;  // without the crossings that seem to be repeats
    real last_entry, last_exit;  // the t of the crossing of each kind that was reported last
    bool in_doubt;
} CrossingCounter;

typedef CrossingCounter Collector;
#include "query/rays.cl"

INLINE void add_crossing(Tally *tally, int sign, int orientation) {
    tally->winding += sign * orientation;
    if (orientation == 0) ++tally->swaps;
}

INLINE bool says_inside(Tally tally) {
    bool is_wound = tally.winding != 0;
    return is_odd(tally.swaps) ? !is_wound : is_wound;
}

INLINE void collect(RayQuery *ray, Crossing crossing) {
    CrossingCounter *counter = &ray->found.collector;
    if (!crossing.is_clear) counter->in_doubt = true;
    if (crossing.sign == 0) return;
    int orientation = counter->orientations[counter->records[crossing.point.piece.record].param.face];
    add_crossing(&counter->all, crossing.sign, orientation);

    bool is_exit = (orientation < 0 ? -crossing.sign : crossing.sign) > 0;
    real last = is_exit ? counter->last_exit : counter->last_entry;
    bool is_distinct = fabs(crossing.t - last) > SAME_PLACE * ray->tolerance;
    if (is_distinct) add_crossing(&counter->distinct, crossing.sign, orientation);
    if (is_exit) counter->last_exit = crossing.t;
    else counter->last_entry = crossing.t;
}

INLINE bool is_inside(real4 point, const BottomLevel *bottom, global const char *orientations) {
    int votes = 0;
    for (int cast = 0; cast < MOST_CASTS; ++cast) {
        given4 direction = (given4)(directions[cast][0], directions[cast][1], directions[cast][2], 0);
        CrossingCounter counter = {bottom->records, orientations, .last_entry = -ENDLESS, .last_exit = -ENDLESS};
        RayQuery ray = ray_at_surface(AS_GIVEN4(point), direction, 0, ENDLESS, bottom, ONLY_SURFACE, counter);
        search_surface(&ray, bottom, ONLY_SURFACE);
        counter = ray.found.collector;
        if (!counter.in_doubt) return says_inside(counter.all);
        votes += says_inside(counter.distinct) ? 1 : -1;
    }
    return votes > 0;
}

INLINE bool is_in_box(real4 point, Box box) {
    return is_finite(point) && largest(GREATER(box.low - point, point - box.high)) <= 0;
}

KERNEL sign_distances(SLICE_PARAMETERS, BOTTOM_LEVEL_PARAMETERS, global const given *queries, Stride queries_stride,
                      global const char *orientations, global real *distance) {
    long i = own_query(slice, order);
    if (i == NO_QUERY) return;
    BottomLevel bottom = {BOTTOM_LEVEL_ARGUMENTS};
    real4 point = relative_to(anchors[ONLY_SURFACE], vector_in_row(queries, queries_stride, i));
    if (!is_in_box(point, bounds[ONLY_SURFACE]) || !(distance[i] > 0)) return;
    if (is_inside(point, &bottom, orientations)) distance[i] = -distance[i];
}
