// How far a cage reaches from the apexes of its shells (limit/integrals/cells.py). One work-item takes a run of vertices
// in one frame, and finds the largest difference in any coordinate.
//
// Constants: WIDE, the type of the points; RUN, the vertices in a run.

typedef WIDE wide;
typedef JOINED(WIDE, 3) wide3;

// Each of `pairs` is a vertex that faces use, and the apex of its shell.
KERNEL find_extents(global const wide *restrict points, int point_count, global const int2 *restrict pairs,
                    int pair_count, global wide *restrict extents, int run_count) {
    int run = get_global_id(0);
    if (run >= run_count) return;
    size_t frame = get_global_id(1);
    points += frame * point_count * 3;
    wide3 largest = 0;
    for (int i = run * RUN; i < run * RUN + min(RUN, pair_count - run * RUN); ++i) {
        largest = fmax(largest, fabs(vload3(pairs[i].s0, points) - vload3(pairs[i].s1, points)));
    }
    extents[frame * run_count + run] = fmax(fmax(largest.x, largest.y), largest.z);
}
