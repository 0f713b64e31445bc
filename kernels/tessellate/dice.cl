// Placing samples along the arcs and the rows, as the survey found that they should lie (tessellate/dicing.py).
// One work-item does one arc, or one strip. A kernel counts, a scan turns the counts into places, and a kernel writes.
//
// Constant: TEAM, the work-items that share an arc or a strip when they write its samples.

#include "tessellate/strips.cl"
#include "tessellate/tracks.cl"

#define SHORTEST_ROW 0.25f  // as a share of its margins. A shorter row is one sample

// A part of a track, by the measures at its ends. It may run backward.
typedef struct {
    Track track;
    real start, end;
} Span;

INLINE Span span_of(Track track, real start, real end) {
    Span span = {track, measure_at(track, start), measure_at(track, end)};
    return span;
}

INLINE real steps_in(Span span) { return fabs(span.end - span.start); }

// ---- Arcs

INLINE Span arc_span(TRACK_PARAMETERS, Arc arc) {
    Grid grid = grids[arc.cell];
    Track track;
    if (arc.side == LEFT || arc.side == RIGHT) track = band_track(grid, line_places, band_measures, arc.side);
    else if (arc.side == BOTTOM) track = line_track(grid, node_places, line_measures, grid.first_line, 0);
    else track = line_track(grid, node_places, line_measures, grid.first_line + grid.bands - 1, 1);
    return span_of(track, arc.start, arc.end);
}

KERNEL measure_arcs(int count, global const Arc *arcs, TRACK_PARAMETERS, global real *needs) {
    int arc = get_global_id(0);
    if (arc < count) needs[arc] = steps_in(arc_span(TRACK_ARGUMENTS, arcs[arc]));
}

// Of the arcs along one edge, the one that needs the most steps decides for all.
INLINE int deciding_arc(global const Arc *arcs, global const real *needs, int arc) {
    int first = arcs[arc].edge_owner;
    int deciding = first;
    for (int other = arcs[first].twin; other != first; other = arcs[other].twin)
        if (needs[other] > needs[deciding]) deciding = other;
    return deciding;
}

// An arc has a sample at the start of each step.
KERNEL count_arc_samples(int count, global const Arc *arcs, global const real *needs, global int *arc_samples) {
    int arc = get_global_id(0);
    if (arc < count) arc_samples[arc] = arcs[arc].is_pole ? 0 : whole_steps(needs[deciding_arc(arcs, needs, arc)]);
}

KERNEL place_arc_samples(int count, global const Cell *cells, TRACK_PARAMETERS, global const real *needs,
                         SAMPLE_PARAMETERS) {
    if (get_global_id(0) >= count) return;
    int index = get_global_id(0) / TEAM;
    Arc arc = arcs[index];
    global const Cell *cell = cells + arc.cell;
    Arc deciding = arcs[deciding_arc(arcs, needs, index)];
    Span span = arc_span(TRACK_ARGUMENTS, deciding);
    bool runs_as_deciding = arc.direction == deciding.direction;
    bool runs_as_owner = arc.direction == arcs[arc.edge_owner].direction;

    int previous = index == cell->side_arcs[0] ? cell->side_arcs[SIDES] - 1 : index - 1;
    int along = arc.is_sharp ? ON_SHARP_ARC : 0;
    int at_start = along | (arcs[previous].is_sharp ? ON_SHARP_ARC : 0) | (arc.starts_irregular ? IRREGULAR : 0);
    if (arcs[previous].is_pole) {
        bool top_runs_along_u = cell_corner(cell, TOP).y == cell_corner(cell, LEFT).y;
        at_start |= IRREGULAR | (top_runs_along_u ? POLE_ALONG_U : POLE_ALONG_V);
    }

    int first = arc_samples[index];
    int steps = arc_samples[index + 1] - first;
    int interval = 0;
    for (int i = get_global_id(0) % TEAM; i < steps; i += TEAM) {
        real share = 0;
        int owner = arc_samples[arc.vertex_owner];
        if (i > 0) {
            real measure = mix(span.start, span.end, (real)(runs_as_deciding ? i : steps - i) / steps);
            share = (place_at(span.track, measure, &interval) - deciding.start) / (deciding.end - deciding.start);
            if (!runs_as_deciding) share = 1 - share;
            owner = arc_samples[arc.edge_owner] + (runs_as_owner ? i : steps - i);
        }
        real2 uv = uv_on_side(cell, arc.side, mix((real)arc.start, (real)arc.end, share));
        place_sample(SAMPLE_ARGUMENTS, first + i, cell->face, uv, owner, index, i == 0 ? at_start : along);
    }
}

// ---- Rows

typedef struct {
    Span span;
    real t;
    int steps;  // one fewer than its samples
} Row;

INLINE Row row_of(TRACK_PARAMETERS, int cell, Plan plan, int number) {
    Grid grid = grids[cell];
    Track rows = band_track(grid, line_places, band_measures, NONE);
    int band = 0;
    Row row;
    row.t = place_at(rows, total_measure(rows) * (number + 1) / (plan.inner_rows + 1), &band);
    real up = share_between(rows.places[band], rows.places[band + 1], row.t);
    Track track = line_track(grid, node_places, line_measures, grid.first_line + band, up);

    real to_s = (1 - plan.taper * row.t) / width_at(row.t);
    real left = plan.left_margin * to_s;
    real right = plan.right_margin * to_s;
    row.span = span_of(track, left, 1 - right);
    row.steps = 1 - left - right < SHORTEST_ROW * LESSER(left, right) ? 0 : whole_steps(steps_in(row.span));
    return row;
}

// The samples of each strip's row, and its triangles: one for each step along either of its two chains.
KERNEL count_strips(int count, STRIP_PARAMETERS, TRACK_PARAMETERS, global const int *arc_samples,
                    global int2 *strip_starts) {
    int strip = get_global_id(0);
    if (strip >= count) return;
    int index = strip_cells[strip];
    global const Cell *cell = cells + index;
    Plan plan = plans[index];
    if (plan.inner_rows == 0) {
        int corners = side_start(cell, arc_samples, SIDES) - side_start(cell, arc_samples, 0);
        strip_starts[strip] = (int2)(0, corners - 2);
        return;
    }

    int number = strip - cell_strips[index];
    int side = side_of_strip(plan, number);
    int samples = 0;
    int triangles = side == NONE ? 0 : side_steps(cell, arc_samples, side);
    if (number < plan.inner_rows) {
        int steps = row_of(TRACK_ARGUMENTS, index, plan, number).steps;
        samples = steps + 1;
        triangles += steps;
    }
    if (side == NONE || side == BOTTOM)
        triangles += row_of(TRACK_ARGUMENTS, index, plan, side == BOTTOM ? 0 : number + 1).steps;
    if (side == LEFT || side == RIGHT) triangles += plan.inner_rows - 1;
    strip_starts[strip] = (int2)(samples, triangles);
}

KERNEL place_row_samples(int count, STRIP_PARAMETERS, TRACK_PARAMETERS, global const int2 *strip_starts,
                         int first_inner, SAMPLE_PARAMETERS) {
    if (get_global_id(0) >= count) return;
    int strip = get_global_id(0) / TEAM;
    int samples = strip_starts[strip + 1].x - strip_starts[strip].x;
    if (samples == 0) return;
    int index = strip_cells[strip];
    Row row = row_of(TRACK_ARGUMENTS, index, plans[index], strip - cell_strips[index]);
    int face = cells[index].face;
    real2 left_end = uv_in_cell(cells + index, 0, row.t);
    real2 right_end = uv_in_cell(cells + index, 1, row.t);

    real step = (row.span.end - row.span.start) / max(samples - 1, 1);
    int interval = 0;
    for (int i = get_global_id(0) % TEAM; i < samples; i += TEAM) {
        int sample = first_inner + strip_starts[strip].x + i;
        real s = place_at(row.span.track, row.span.start + i * step, &interval);
        place_sample(SAMPLE_ARGUMENTS, sample, face, mix(left_end, right_end, s), sample, NONE, 0);
    }
}
