// Tracks: lines across a cell, along which points are to be placed (tessellate/survey.py).
//
// A track has a *measure*, which rises by 1 over each step that the limits allow. It is known at the survey's nodes,
// and is linear between them. Points at even steps of the measure share the error evenly, whatever their number.
//
//      measure 3 |                 ..o
//              2 |         ....o'''
//              1 |   .o''''
//              0 o..'---------------- place
//                ^    ^        ^     ^   points

#include "tessellate/cells.cl"
#include <subdivlab.tessellate.survey:GRID>
#include <subdivlab.tessellate.survey:plan_type>

// s at each node, and t at each line.
#define GRID_PARAMETERS global const Grid *grids, global real *node_places, global real *line_places
#define GRID_ARGUMENTS grids, node_places, line_places

#define TRACK_PARAMETERS GRID_PARAMETERS, global const real *line_measures, global const real *band_measures
#define TRACK_ARGUMENTS GRID_ARGUMENTS, line_measures, band_measures

#define MOST_STEPS 8192    // on a track. Splitting adds any more, so that no work-item runs for long
#define STEP_SLACK 0.001f  // a measure that rounding has put this little over a whole number takes no further step

typedef struct {
    global const real *places;
    global const real *measures, *other_measures;  // of two lines, between which it lies
    real weight;                                   // of the other
    int intervals;
} Track;

INLINE int first_node_of(Grid grid, int line) {
    return grid.first_node + (line - grid.first_line) * (grid.columns + 1);
}

// The track along s at a share `up` of the way from one line to the next.
INLINE Track line_track(Grid grid, global const real *node_places, global const real *line_measures, int line,
                        real up) {
    global const real *measures = line_measures + first_node_of(grid, line);
    Track track = {node_places + grid.first_node, measures, measures + grid.columns + 1, up, grid.columns};
    return track;
}

// A cell has three measures along t, one after another: for its LEFT and RIGHT sides, and for its rows, as side NONE.
INLINE int band_measure_start(Grid grid, int side) {
    int number = side == NONE ? 0 : side == LEFT ? 1 : 2;
    return 3 * grid.first_line + number * (grid.bands + 1);
}

INLINE Track band_track(Grid grid, global const real *line_places, global const real *band_measures, int side) {
    global const real *measures = band_measures + band_measure_start(grid, side);
    Track track = {line_places + grid.first_line, measures, measures, 0, grid.bands};
    return track;
}

INLINE real measure_of(Track track, int node) {
    return mix(track.measures[node], track.other_measures[node], track.weight);
}

INLINE real total_measure(Track track) { return measure_of(track, track.intervals); }

INLINE int whole_steps(real measure) { return clamp(convert_int_sat(ceil(measure - STEP_SLACK)), 1, MOST_STEPS); }

// The interval between two of the rising `places` that holds a place.
INLINE int interval_of(global const real *places, int intervals, real place) {
    int interval = 0;
    while (interval + 1 < intervals && places[interval + 1] <= place) ++interval;
    return interval;
}

INLINE real share_between(real start, real end, real x) {
    return end > start ? clamp((x - start) / (end - start), (real)0, (real)1) : 0;
}

INLINE real measure_at(Track track, real place) {
    int i = interval_of(track.places, track.intervals, place);
    real share = share_between(track.places[i], track.places[i + 1], place);
    return mix(measure_of(track, i), measure_of(track, i + 1), share);
}

// The inverse of `measure_at`. The search starts at `interval`, and leaves it where it ended, for the next call.
INLINE real place_at(Track track, real measure, int *interval) {
    int i = *interval;
    while (i + 1 < track.intervals && measure_of(track, i + 1) < measure) ++i;
    while (i > 0 && measure_of(track, i) > measure) --i;
    *interval = i;
    real share = share_between(measure_of(track, i), measure_of(track, i + 1), measure);
    return mix(track.places[i], track.places[i + 1], share);
}
