// Surveying the cells: how closely their rows, and the points along each row, must lie (tessellate/survey.py).
//
// The surface is sampled on a grid of *nodes* over each cell. A row of nodes is a *line*, and a *band* lies between
// two lines. The kernels run in this order:
//
//      place_nodes      one work-item for each line
//      space_rows       for each band, the spacing of rows that takes the fewest triangles
//      measure_bands    for each cell, the measures of its rows, and of its left and right sides
//      measure_lines    for each line, the measure of the points that go with those rows
//      plan_cells       for each cell, the number of its rows, and where they start and end
//
// A *measure* counts the steps that are needed from the start of a line up to each node. See tracks.cl.
//
// This is only a good guess. check.cl judges the triangles, and split.cl mends those that fail.

#include "tessellate/forms.cl"
#include <subdivlab.tessellate.survey:SURVEY_SIZES>

#define WIDEST_SPACING 2     // of rows. It is more than the whole cell, so that a flat band adds little to the count
#define FIRST_SHARE 0.97f    // the search for a spacing starts at this share of the widest that can work
#define SHRINKING 0.85f      // and tries ever smaller ones,
#define MOST_TRIES 100       // so many at most
#define STEP_GROWTH 4.0f     // a step is longer than an earlier one by at most this times the distance between them
#define SLIGHT_MEASURE 0.4f  // of a bend that needs no easing
#define ROW_SHARE 0.2f       // of the distance to the next row, by which a row's chords may stray within the surface
#define CURVE_AIM 0.8f       // of the tolerance, by which the chords of a crease or a boundary may stray
#define LEAST_DENSITY 1e-3f  // of steps, so that every measure rises

// ---- The nodes

// The place of a node along an axis of `even` equal intervals, of which the first is halved `low` times toward its
// start, and the last `high` times toward its end.
INLINE real node_place(int node, int even, int low, int high) {
    int from_end = even + low + high - node;
    if (node == 0) return 0;
    if (from_end == 0) return 1;
    if (node <= low) return (real)1 / (even << (low + 1 - node));
    if (from_end <= high) return 1 - (real)1 / (even << (high + 1 - from_end));
    return (real)(node - low) / even;
}

KERNEL place_nodes(int count, global const Cell *cells, GRID_PARAMETERS, global const int *line_cells, int even,
                   global int *faces, global real *uvs) {
    int line = get_global_id(0);
    if (line >= count) return;
    global const Cell *cell = cells + line_cells[line];
    Grid grid = grids[line_cells[line]];
    real t = node_place(line - grid.first_line, even, grid.halvings[0], grid.halvings[2]);
    line_places[line] = t;
    for (int column = 0; column <= grid.columns; ++column) {
        int node = first_node_of(grid, line) + column;
        real s = node_place(column, even, grid.halvings[3], grid.halvings[1]);
        node_places[node] = s;
        faces[node] = cell->face;
        vstore2(uv_in_cell(cell, s, t), node, uvs);
    }
}

// ---- Rows

KERNEL space_rows(int count, global const Cell *cells, GRID_PARAMETERS, global const int *line_cells,
                  global const Surfel *nodes, TARGET_PARAMETERS, global real *spacings) {
    int line = get_global_id(0);
    if (line >= count) return;
    global const Cell *cell = cells + line_cells[line];
    Grid grid = grids[line_cells[line]];
    if (line == grid.first_line + grid.bands) return;  // the top line has no band above it

    Forms forms[MOST_INTERVALS];
    real most_across = 0;
    for (int column = 0; column < grid.columns; ++column) {
        forms[column] = forms_at(cell, grid, GRID_ARGUMENTS, nodes, targets, face_limits, line,
                                 column, 0.5f);
        most_across = largest_of(most_across, fabs(forms[column].error.tt), forms[column].length.tt);
    }

    // Closer rows allow longer steps along them. Rounding up adds half a step each way, on average.
    global const real *places = node_places + first_node_of(grid, line);
    real widest = cell->least_steps > 1 ? (real)1 / cell->least_steps : WIDEST_SPACING;
    real spacing = LESSER(FIRST_SHARE / sqrt(most_across), widest);
    real least_cost = INFINITY;
    spacings[line] = spacing;
    for (int tries = 0; tries < MOST_TRIES; ++tries) {
        real steps = 0;
        for (int column = 0; column < grid.columns; ++column)
            steps += (places[column + 1] - places[column]) * density_of_points(forms[column], spacing);
        real cost = (1 / spacing + 0.5f) * (steps + 0.5f);
        if (!(cost < least_cost)) break;
        least_cost = cost;
        spacings[line] = spacing;
        spacing *= SHRINKING;
    }
}

// ---- Creases and boundaries, which must also follow their curves within the surface

// The curvature of a run of nodes, `stride` apart, at one that is not at an end.
INLINE real curvature_at(global const Surfel *nodes, Targets targets, int node, int stride) {
    real3 before = (nodes[node].POINT - nodes[node - stride].POINT) * targets.scale;
    real3 after = (nodes[node + stride].POINT - nodes[node].POINT) * targets.scale;
    real length_before = magnitude(before);
    real length_after = magnitude(after);
    real shorter = LESSER(length_before, length_after);
    if (!(shorter > 0)) return 0;
    real turn = magnitude(after / length_after - before / length_before) - NOISE * targets.rounding / shorter;
    return GREATER(turn, 0) / ((length_before + length_after) / 2);
}

INLINE real distance_between(global const Surfel *nodes, Targets targets, int node, int other) {
    return magnitude((nodes[other].POINT - nodes[node].POINT) * targets.scale);
}

// The steps that keep chords within `distance` of a run of nodes, in one of its `intervals`.
INLINE real steps_along_curve(global const Surfel *nodes, Targets targets, int first, int stride, int intervals,
                              int interval, real distance) {
    real at_start = curvature_at(nodes, targets, first + stride * max(interval, 1), stride);
    real at_end = curvature_at(nodes, targets, first + stride * min(interval + 1, intervals - 1), stride);
    int node = first + stride * interval;
    return distance_between(nodes, targets, node, node + stride) * sqrt((at_start + at_end) / 2 / (8 * distance));
}

// ---- Measures

// Makes steps grow gradually, in one direction. A long chord that starts inside a tight bend strays up to four times
// as far as the measure says. That does no harm only if the whole bend is slight.
INLINE void ease_steps(real *densities, global const real *places, int intervals, bool forward) {
    real measure = 0;
    real step = INFINITY;
    for (int k = 0; k < intervals; ++k) {
        int i = forward ? k : intervals - 1 - k;
        real width = places[i + 1] - places[i];
        real own_density = densities[i];
        real longest_step = step + STEP_GROWTH * width / 2;
        if (own_density * longest_step < 1) densities[i] = 1 / longest_step;
        measure += own_density * width;
        step += STEP_GROWTH * width;
        if (measure > SLIGHT_MEASURE && own_density * step > 1) step = 1 / own_density;
    }
}

// Writes the measures along t: that of the rows, and those of the left and the right side.
KERNEL measure_bands(int count, global const Cell *cells, GRID_PARAMETERS, global const Surfel *nodes,
                     TARGET_PARAMETERS, global const real *spacings, global real *band_measures) {
    int index = get_global_id(0);
    if (index >= count) return;
    global const Cell *cell = cells + index;
    Grid grid = grids[index];
    global const real *places = line_places + grid.first_line;
    real densities[MOST_INTERVALS];
    for (int band = 0; band < grid.bands; ++band) densities[band] = 1 / spacings[grid.first_line + band];
    ease_steps(densities, places, grid.bands, true);
    ease_steps(densities, places, grid.bands, false);

    global real *rows = band_measures + band_measure_start(grid, NONE);
    global real *left = band_measures + band_measure_start(grid, LEFT);
    global real *right = band_measures + band_measure_start(grid, RIGHT);
    rows[0] = left[0] = right[0] = 0;
    for (int band = 0; band < grid.bands; ++band) {
        real row_steps = densities[band] * (places[band + 1] - places[band]);
        real side_steps[2] = {row_steps, row_steps};
        for (int end = 0; end < 2; ++end) {
            int crease = cell->creases[end == 0 ? LEFT : RIGHT];
            if (crease == SMOOTH) continue;
            real2 uv = uv_in_cell(cell, end, places[band]);
            real distance = CURVE_AIM * limits_at(targets, face_limits, cell->face, uv).tolerance;
            int first = grid.first_node + end * grid.columns;
            real steps = steps_along_curve(nodes, targets, first, grid.columns + 1, grid.bands, band, distance);
            side_steps[end] = fmax(side_steps[end], steps);
            // The rows start very near a semi-sharp side, so they must follow it too.
            if (crease == SEMI_SHARP) row_steps = fmax(row_steps, steps);
        }
        rows[band + 1] = rows[band] + row_steps;
        left[band + 1] = left[band] + side_steps[0];
        right[band + 1] = right[band] + side_steps[1];
    }
}

// How far apart the rows in a band will lie. A whole number of them lie a little closer than they need to.
INLINE real final_spacing(Track rows, int band) {
    real tightening = LESSER(total_measure(rows) / whole_steps(total_measure(rows)), 1);
    real steps = measure_of(rows, band + 1) - measure_of(rows, band);
    return tightening * (rows.places[band + 1] - rows.places[band]) / steps;
}

KERNEL measure_lines(int count, global const Cell *cells, GRID_PARAMETERS, global const int *line_cells,
                     global const Surfel *nodes, TARGET_PARAMETERS, global const real *band_measures,
                     global real *line_measures) {
    int line = get_global_id(0);
    if (line >= count) return;
    global const Cell *cell = cells + line_cells[line];
    Grid grid = grids[line_cells[line]];
    Track rows = band_track(grid, line_places, band_measures, NONE);
    int number = line - grid.first_line;
    int first = first_node_of(grid, line);
    global const real *places = node_places + first;

    // A line has the mean of what it needs for the band below and for the band above.
    int first_band = max(number - 1, 0);
    int last_band = min(number, grid.bands - 1);
    real densities[MOST_INTERVALS];
    for (int column = 0; column < grid.columns; ++column) densities[column] = 0;
    for (int band = first_band; band <= last_band; ++band) {
        real spacing = LESSER(final_spacing(rows, band), 1);
        for (int column = 0; column < grid.columns; ++column) {
            Forms forms = forms_at(cell, grid, GRID_ARGUMENTS, nodes, targets, face_limits,
                                   grid.first_line + band, column, number - band);
            // The forms on a line differ a little from those in the middle of the band, which chose the spacing.
            real widest = FIRST_SHARE / sqrt(GREATER(fabs(forms.error.tt), forms.length.tt));
            densities[column] += density_of_points(forms, LESSER(spacing, widest)) / (last_band - first_band + 1);
        }
    }
    ease_steps(densities, places, grid.columns, true);
    ease_steps(densities, places, grid.columns, false);

    // Beside a semi-sharp side, rows lie so close that a chord of one could cross the next.
    int top_crease = SIDES == 4 ? cell->creases[TOP] : SMOOTH;
    int crease = number == 0 ? cell->creases[BOTTOM] : number == grid.bands ? top_crease : SMOOTH;
    bool has_close_rows = cell->creases[BOTTOM] == SEMI_SHARP || top_crease == SEMI_SHARP;
    int band_node = first_node_of(grid, grid.first_line + last_band);
    real bands_in_row = final_spacing(rows, last_band) / (rows.places[last_band + 1] - rows.places[last_band]);

    real least_density = cell->least_steps > 1 ? cell->least_steps : LEAST_DENSITY;
    real measure = 0;
    line_measures[first] = 0;
    for (int column = 0; column < grid.columns; ++column) {
        real steps = (places[column + 1] - places[column]) * fmax(densities[column], least_density);
        if (crease != SMOOTH || has_close_rows) {
            real2 uv = uv_in_cell(cell, places[column], line_places[line]);
            real distance = CURVE_AIM * limits_at(targets, face_limits, cell->face, uv).tolerance;
            int lower = band_node + column;
            real band_width = distance_between(nodes, targets, lower, lower + grid.columns + 1);
            if (crease == SMOOTH) distance = GREATER(distance, ROW_SHARE * bands_in_row * band_width);
            steps = fmax(steps, steps_along_curve(nodes, targets, first, 1, grid.columns, column, distance));
        }
        measure += steps;
        line_measures[first + column + 1] = measure;
    }
}

KERNEL plan_cells(int count, TRACK_PARAMETERS, global Plan *plans) {
    int index = get_global_id(0);
    if (index >= count) return;
    Grid grid = grids[index];
    Track rows = band_track(grid, line_places, band_measures, NONE);

    // The margins are the shortest first step of any row, and the shortest last one.
    real left_margin = 0.5f;
    real right_margin = 0.5f;
    int most_steps = 1;
    real triangles = 0;
    for (int band = 0; band < grid.bands; ++band) {
        Track middle = line_track(grid, node_places, line_measures, grid.first_line + band, 0.5f);
        real measure = total_measure(middle);
        triangles += 2 * (measure_of(rows, band + 1) - measure_of(rows, band)) * GREATER(measure, 1);
        most_steps = max(most_steps, whole_steps(measure));
        if (whole_steps(measure) <= 2) continue;
        int interval = 0;
        real step = measure / whole_steps(measure);
        real width = width_at((rows.places[band] + rows.places[band + 1]) / 2);
        left_margin = fmin(left_margin, place_at(middle, step, &interval) * width);
        right_margin = fmin(right_margin, (1 - place_at(middle, measure - step, &interval)) * width);
    }

    Plan plan;
    int row_count = whole_steps(total_measure(rows));
    bool is_in_four = SIDES == 3 && row_count == 2 && most_steps == 2;  // a triangle in four has no inner point
    plan.inner_rows = most_steps == 1 || is_in_four ? 0 : row_count - 1;
    plan.triangles = triangles;

    // The margins must fit in the narrowest row.
    int interval = 0;
    real last_row = place_at(rows, total_measure(rows) * (row_count - 1) / row_count, &interval);
    real at_last_row = LESSER(width_at(last_row) / (left_margin + right_margin), 1);
    // So in a triangle they taper, but to no less than half of that at the apex. The strips then stay convex.
    real at_bottom = LESSER(at_last_row * (1 + last_row / (2 * (1 - last_row))), 1);
    plan.left_margin = left_margin * at_bottom;
    plan.right_margin = right_margin * at_bottom;
    plan.taper = last_row > 0 ? (1 - at_last_row / at_bottom) / last_row : 0;
    plans[index] = plan;
}
