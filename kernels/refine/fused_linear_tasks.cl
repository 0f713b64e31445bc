// The tasks of fused linear levels, for fused_linear.cl and for its transpose. A work-item does one task in one frame,
// and the tasks are in this order:
//
//     [ the cage's vertices | a pinwheel's face centres | runs along edges | bands of runs across grids ]
//
// Constants, besides those of fused.cl. compute/tuning.py gives their reasons:
//     LINEAR_IN_COLUMNS  whether a run goes up a column of a grid, and not along a row
//     LINEAR_RUN         the points in a run
//     LINEAR_BAND        the runs side by side in a task

#include "refine/fused.cl"

// Where runs go up columns, neighbouring work-items write neighbouring points. So along an edge each has just one.
#define EDGE_RUN (LINEAR_IN_COLUMNS ? 1 : LINEAR_RUN)
#define NO_POINT 0  // for the ends of a line, which are in no run

// ------------------------------------------------------------------------------------------ Vertices and centres

INLINE uint end_of_kept_points(CageSizes cage) { return cage.vertices + (PINWHEEL ? cage.faces : 0); }

// A vertex keeps its value and its number. A face centre keeps its value, but more edge points come before it.
INLINE int kept_point(Cage cage, LevelNumbering level, uint task) {
    int face = task - cage.size.vertices;
    return face < 0 ? task : level.first_centre + face;
}

// ------------------------------------------------------------------------------------------------------- Edges

// A pinwheel's edge has two parts, one along each side as far as the middle. The forward one has the middle.
INLINE uint runs_in_part(LevelNumbering level) { return max(level.cells / EDGE_RUN, 1); }

INLINE uint end_of_edge_runs(CageSizes cage, LevelNumbering level) {
    return end_of_kept_points(cage) + GRIDS_ALONG_EDGE * cage.edges * runs_in_part(level);
}

INLINE int side_of_run(LevelNumbering level, uint task) {
    int part = task / runs_in_part(level);
    return PINWHEEL ? part : forward_side(part);
}

INLINE int start_of_run(LevelNumbering level, uint task) { return 1 + task % runs_in_part(level) * EDGE_RUN; }

INLINE PointLine part_of_edge(LevelNumbering level, int side) {
    bool has_middle = PINWHEEL && !runs_backward(side);
    return along_side(level, side, NO_POINT, NO_POINT, has_middle ? level.cells + 1 : level.cells);
}

// ------------------------------------------------------------------------------------------------------- Grids

// A grid as a function of s, which goes from 0 to 1 along its runs, and r, which does so across them:
//
//     origin + s * forth + r * aside + s * r * twist
typedef struct {
    value origin, forth, aside, twist;
} BilinearGrid;

// Runs side by side, in the lines from `first_line` on, each from its point `start` on.
typedef struct {
    int grid, first_line, start;
} Band;

// Tasks are numbered by grid, then along the lines, and then by band.
INLINE Band band_of(LevelNumbering level, uint task) {
    uint n = level.cells;
    uint bands = max(n / LINEAR_BAND, 1u);
    uint runs_in_line = max(n / LINEAR_RUN, 1u);
    uint run = divided_by_power(task, bands);
    return (Band){
        .grid = divided_by_power(run, runs_in_line),
        .first_line = 1 + modulo_power(task, bands) * LINEAR_BAND,
        .start = 1 + modulo_power(run, runs_in_line) * LINEAR_RUN,
    };
}

INLINE bool has_line(LevelNumbering level, Band band, int i) {
    uint end_of_lines = PINWHEEL && !LINEAR_IN_COLUMNS ? level.cells + 1 : level.cells;
    return i < band.first_line + LINEAR_BAND && i < end_of_lines;
}

// Column i or row i of a grid. A pinwheel's columns are one longer, since its grids own their top rows.
INLINE PointLine line_of_runs(LevelNumbering level, int grid, int i) {
    int last = SIDES == 3 ? level.cells - i : level.cells;
    if (PINWHEEL && LINEAR_IN_COLUMNS) last += 1;
    if (LINEAR_IN_COLUMNS) return through_grid(level, grid, (int2)(i, 1), ALONG_Y, NO_POINT, NO_POINT, last);
    return through_grid(level, grid, (int2)(1, i), ALONG_X, NO_POINT, NO_POINT, last);
}
