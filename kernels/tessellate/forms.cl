// The fundamental forms on the survey's grid, and the steps that they allow, for survey.cl.
//
// Over a step d = (x, y) in s and t, a chord strays from the surface by II(d) / 8, where II is the second fundamental
// form. A triangle with sides (h, 0), (0, g) and (h, g) strays by at most (|II(h, 0)| + |II(0, g)|) / 8 if the surface
// has no twist. Its squared lengths come from the first fundamental form in the same way, so one rule serves both.

#include "tessellate/targets.cl"
#include "tessellate/tracks.cl"

// The shares of the limits that are aimed at. The rest is for what the nodes do not show.
#define TOLERANCE_AIM 0.9f
#define MAX_EDGE_AIM 0.97f

#define SHEAR_SHARE 0.9f  // of the gain from joining rows at a slant, which their ends cannot do

// The form ss x^2 + 2 st x y + tt y^2, scaled so that a step may take it from -1 to 1. ss and st are not negative.
typedef struct {
    real ss, st, tt;
    real sheared_tt;  // what is left of tt on the best step from one row to the next
} Form;

typedef struct {
    Form error, length;
} Forms;

// Of the two diagonals of a quad, stitch.cl takes the better. That makes up for as much twist as an ellipse has.
INLINE Form form_of(real ss, real st, real tt) {
    real harmless_twist = ss * tt > 0 ? sqrt(ss * tt) : 0;
    Form form = {fabs(ss), GREATER(fabs(st) - harmless_twist, 0), ss < 0 ? -tt : tt};
    real used_twist = LESSER(fabs(st), harmless_twist);
    form.sheared_tt = used_twist > 0 ? form.tt - SHEAR_SHARE * used_twist * used_twist / form.ss : form.tt;
    return form;
}

// The forms in one quad of the band above `line`, at a share `up` of its height. II is -dP . dN.
INLINE Forms forms_at(global const Cell *cell, Grid grid, GRID_PARAMETERS, global const Surfel *nodes,
                      TARGET_PARAMETERS, int line, int column, real up) {
    int lower = first_node_of(grid, line) + column;
    int upper = lower + grid.columns + 1;
    real per_s = 1 / (node_places[lower + 1] - node_places[lower]);
    real per_t = 1 / (line_places[line + 1] - line_places[line]);
    Surfel along_s = mix(nodes[lower + 1] - nodes[lower], nodes[upper + 1] - nodes[upper], up);
    Surfel along_t = ((nodes[upper] - nodes[lower]) + (nodes[upper + 1] - nodes[lower + 1])) / 2;
    real3 dp_ds = along_s.POINT * (targets.scale * per_s);
    real3 dp_dt = along_t.POINT * (targets.scale * per_t);
    real3 dn_ds = along_s.NORMAL * per_s;
    real3 dn_dt = along_t.NORMAL * per_t;

    real2 uv = 0;
    if (face_limits) {
        real s = (node_places[lower] + node_places[lower + 1]) / 2;
        uv = uv_in_cell(cell, s, mix(line_places[line], line_places[line + 1], up));
    }
    Limits limits = limits_at(targets, face_limits, cell->face, uv);
    real per_error = 1 / (8 * TOLERANCE_AIM * limits.tolerance);
    real per_length = 1 / (MAX_EDGE_AIM * MAX_EDGE_AIM * limits.max_edge * limits.max_edge);

    real twist = (inner(dp_ds, dn_dt) + inner(dp_dt, dn_ds)) / 2;
    Forms forms;
    forms.error = form_of(inner(dp_ds, dn_ds) * per_error, twist * per_error, inner(dp_dt, dn_dt) * per_error);
    forms.length.ss = squared(dp_ds) * per_length;
    forms.length.st = 0;
    forms.length.tt = squared(dp_dt) * per_length;
    return forms;
}

// 1 / h, for the longest step h along rows that are `spacing` apart. The form must stay within 1 on the step (h, 0),
// and on the steps (x, spacing) for all x from -h to h, since the points of two rows need not line up.
INLINE real density_under(Form form, real spacing) {
    real across = form.sheared_tt * spacing * spacing;
    real twist = form.st * spacing;
    real room_above = 1 - across;
    real room_below = 1 + across;
    real density = GREATER(sqrt(form.ss), (twist + sqrt(twist * twist + form.ss * room_above)) / room_above);
    real discriminant = twist * twist - form.ss * room_below;
    return discriminant > 0 ? GREATER(density, (twist + sqrt(discriminant)) / room_below) : density;
}

INLINE real density_of_points(Forms forms, real spacing) {
    real for_length = sqrt(forms.length.ss / (1 - forms.length.tt * spacing * spacing));
    real for_error = density_under(forms.error, spacing);
    return GREATER(for_error, for_length);
}
