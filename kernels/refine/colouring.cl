// Colouring the rows of the data so that no region has a colour twice (refine/regions.py).
//
// Each row in turn takes the lowest colour that none of its regions has yet. A choice depends on all before it, so one
// work-group does them all. Its work-items share the regions of a row.
//
// A pass gives out WORD_COLOURS colours, and `taken` has a bit for each of those in each region. A row that finds none
// free waits for the next pass.

#include <subdivlab.refine.regions:Colour>

// The regions of row i are `regions[starts[i]]` onward. This launch takes the rows from `first_row` to `end_row`.
KERNEL colour_rows(global const long *restrict starts, global const int *restrict regions, int first_row, int end_row,
                   int first_colour, global uint *taken, global int *colours) {
    local uint taken_nearby;
    int member = get_local_id(0);
    for (int row = first_row; row < end_row; ++row) {
        if (member == 0) taken_nearby = 0;
        long first = starts[row] + member;
        long end = colours[row] == NO_COLOUR ? starts[row + 1] : 0;
        uint seen = 0;
        for (long i = first; i < end; i += GROUP) seen |= taken[regions[i]];
#if GROUP > 1
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        atomic_or(&taken_nearby, seen);
        barrier(CLK_LOCAL_MEM_FENCE);
        seen = taken_nearby;
#endif
        uint lowest_free = ~seen & (seen + 1);  // adding 1 carries up to the lowest bit that is 0
        for (long i = first; i < end; i += GROUP) taken[regions[i]] |= lowest_free;
        bool has_chosen = member == 0 && colours[row] == NO_COLOUR && lowest_free != 0;
        if (has_chosen) colours[row] = first_colour + WORD_COLOURS - 1 - clz(lowest_free);
#if GROUP > 1
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
    }
}
