// Which query a work-item takes (query/slices.py).
//
// A batch of queries is cut into runs of neighbours. One launch takes a slice of those runs:
//
//     run 0   run 1   run 2   run 3   run 4   run 5
//     ....    ####    ....    ....    ....    ####         first_run = 1, run_step = 4, run_length = 4

#include <subdivlab.query.slices:SLICE>

#define SLICE_PARAMETERS Slice slice, global const int *order
#define NO_QUERY (-1)

// The number of this work-item's query, or NO_QUERY. With no `order`, a batch is taken as it comes.
INLINE long own_query(Slice slice, global const int *order) {
    uint item = get_global_id(0);
    uint run_length = slice.run_length;  // a GPU divides 32-bit numbers far faster
    long run = slice.first_run + item / run_length * slice.run_step;
    long position = run * run_length + item % run_length;
    if (position >= slice.batch_size) return NO_QUERY;
    return slice.batch_start + (order ? order[position] : position);
}
