// Which query a work-item takes (query/launches.py).
//
// A batch is `count` queries from `offset` on, in runs of `run` neighbours. A launch takes every `stride`-th run:
//
//     run 0   run 1   run 2   run 3   run 4   run 5
//     ....    ####    ....    ....    ....    ####         first = 1, stride = 4

#include <subdivlab.query.launches:SHARE>

#define SHARE_PARAMETERS Share share, global const int *order

// The query's number, or -1 if this work-item has none. With no `order`, a batch is taken as it comes.
INLINE long own_query(Share share, global const int *order) {
    uint item = get_global_id(0), run = share.run;
    long place = (share.first + item / run * share.stride) * run + item % run;
    if (place >= share.count) return -1;
    return share.offset + (order ? order[place] : place);
}
