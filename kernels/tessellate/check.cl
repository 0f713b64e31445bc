// Checking suspect triangles on a lattice of probes, and asking for edges of those that fail to be split
// (tessellate/checking.py). One work-item does LANES triangles. Each fails for the first of these that holds:
//
//      it is too far from the surface, has too long an edge, or bridges a jump and is too wide;
//      it is flipped;
//      it covers more detail than any lattice would show.

#include "tessellate/probes.cl"
#include "tessellate/requests.cl"
#include <subdivlab.tessellate.checking:CHECK_SIZES>
#include <subdivlab.tessellate.traits:FACE_TRAITS>

// Where the surface itself folds, flips never end. So none is mended where the surface is narrower than this, which
// keeps vertices apart in float32. It often folds a little at a concave corner of a kink. So beside a kink, a triangle
// that faces the right way inside is given up sooner.
#define NARROWEST 0x1p-20f
#define NARROWEST_AT_KINK 0x1p-14f

#define ONE_SHEET_COSINE 0.5f  // between normals

// No shorter edge is split, so the rounds come to an end whatever the surface.
#define SHORTEST_IN_UV (sizeof(real) == 4 ? 0x1p-20f : 0x1p-36f)

// Shares of the tolerance. A displacement that differs by more than the first across an arc *jumps* there. The second
// is the width of the triangles that bridge a jump.
#define JUMP_SHARE 0.25f
#define BRIDGE_SHARE 0.7f

// The coordinates at barycentric `weights` in a triangle that has a pole. They lie on a line from the opposite edge.
INLINE real2 uv_beside_pole(global const real *uvs, global const uchar *features, global const int *corners, int pole,
                            const real *weights) {
    int a = NEXT(pole);
    int b = NEXT(a);
    real2 on_edge = mix(vload2(corners[a], uvs), vload2(corners[b], uvs), weights[b] / (weights[a] + weights[b]));
    return mix(on_edge, uv_reached(uvs, features, corners[pole], on_edge), weights[pole]);
}

// The suspects are those from `first` on. Unless `counter` is null, it has their number, and `count` is only a limit.
// probes.cl has the order of the probes.
KERNEL place_probes(int count, global const int *counter, global const int *suspects, int first, int steps,
                    global const int *triangles, global const int *faces, global const real *uvs,
                    global const uchar *features, global int *probe_faces, global real *probe_uvs) {
    int i = get_global_id(0);
    if (i >= (counter ? *counter : count)) return;
    global const int *corners = triangles + 3 * suspects[first + i];
    real2 origin = vload2(corners[0], uvs);
    real2 per_column = (vload2(corners[1], uvs) - origin) / steps;
    real2 per_row = (vload2(corners[2], uvs) - origin) / steps;
    int pole = NONE;
    for (int k = 0; k < 3; ++k)
        if (features[corners[k]] & POLE) pole = k;
    int probe = i * stored_probe_count(steps);
    for (int row = 0; row <= steps; ++row) {
        for (int column = 0; column <= steps - row; ++column) {
            if (corner_of_probe(steps, probe_at(steps, column, row)) != NONE) continue;
            real2 uv = origin + column * per_column + row * per_row;
            if (pole != NONE) {
                real weights[3] = {(real)(steps - column - row) / steps, (real)column / steps, (real)row / steps};
                uv = uv_beside_pole(uvs, features, corners, pole, weights);
            }
            probe_faces[probe] = faces[corners[0]];
            vstore2(clamp(uv, (real)0, (real)1), probe, probe_uvs);
            ++probe;
        }
    }
}

// ---- Errors

// The edges that carry most of an error that is too large. If none does, it is a bump inside.
INLINE Edges edges_for_error(const Findings *findings, int lane, Edges sharp_edges, real tolerance, bool is_late) {
    real on_edges[3], lengths[3];
    for (int edge = 0; edge < 3; ++edge) {
        lengths[edge] = findings->lengths[edge].each[lane];
        on_edges[edge] = findings->on_edges[edge].each[lane];
        if (sharp_edges & 1 << edge) on_edges[edge] = GREATER(on_edges[edge], findings->curve_errors[edge].each[lane]);
    }
    real inside = findings->inside.each[lane];
    real worst_edge = largest_of(on_edges[0], on_edges[1], on_edges[2]);
    if (GREATER(worst_edge, inside) <= tolerance) return 0;
    Edges longest = edge_of_largest(lengths);
    if (2 * worst_edge < inside) return longest;

    Edges edges = edges_with_most(on_edges, tolerance);
    return is_late ? edges | longest : edges;  // which makes sure that triangles shrink in the end
}

// ---- Flipped triangles

// Twice the vector area of the surface under a triangle, which depends only on its outline.
INLINE Vectors vector_area_under(const Probed *triangle) {
    Vectors area = vectors_of(0, 0, 0);
    Vectors start = probe_of(triangle, 0).point;
    for (int edge = 0; edge < 3; ++edge) {
        for (int i = 1; i <= triangle->steps; ++i) {
            Vectors end = probe_of(triangle, probe_on_edge(triangle->steps, edge, i)).point;
            area = plus(area, crosses(start, end));
            start = end;
        }
    }
    return area;
}

// A part of a displaced triangle may lie on the far side of a ridge, however small the triangle is. So it is judged by
// mean normals: that of all the surface under it, and that of its corners.
INLINE void compare_mean_normals(const Probed *triangle, Findings *findings) {
    Vectors area = vector_area_under(triangle);
    findings->is_flipped_inside.all = WHERE(inners(area, triangle->normal) < LEAST_INNER_COSINE * magnitudes(area));
    reals cosines = 0;
    for (int k = 0; k < 3; ++k)
        cosines += inners(surfels_at(triangle->surfels, triangle->samples[k].each).normal, triangle->normal);
    findings->is_flipped_on_edge.all = WHERE(cosines / 3 < LEAST_EDGE_COSINE);
}

// The surface's vector area is the triangle's, and that of a *lens* between each edge and its curve. So a triangle
// flips if a lens outweighs it, or else if the surface turns too far under it.
INLINE Edges edges_for_flip(const Findings *findings, int lane, global const Surfel *surfels, global const int *samples,
                            real noise, bool touches_kink) {
    bool is_flipped_inside = findings->is_flipped_inside.each[lane];
    if (!is_flipped_inside && !findings->is_flipped_on_edge.each[lane]) return 0;
    real narrowest = touches_kink && !is_flipped_inside ? NARROWEST_AT_KINK : NARROWEST;
    if (findings->width.each[lane] <= GREATER(narrowest, noise)) return 0;

    real turns[3], lenses[3];
    for (int edge = 0; edge < 3; ++edge) {
        turns[edge] = -inner(surfels[samples[edge]].NORMAL, surfels[samples[NEXT(edge)]].NORMAL);
        lenses[edge] = findings->lengths[edge].each[lane] * findings->curve_errors[edge].each[lane];
    }
    bool turns_past_right_angle = turns[place_of_largest(turns)] > 0;
    return edge_of_largest(lenses) | (turns_past_right_angle ? edge_of_largest(turns) : 0);
}

// Whether the surface does not fold between a triangle's corners. If that is flipped, it is then a *sliver*: narrower
// than the lens of one of its edges.
INLINE bool is_on_one_sheet(global const Surfel *surfels, global const int *samples) {
    for (int k = 0; k < 3; ++k)
        if (inner(surfels[samples[k]].NORMAL, surfels[samples[NEXT(k)]].NORMAL) < ONE_SHEET_COSINE) return false;
    return true;
}

// ---- Jumps of a displacement

// How far in u and v an edge reaches from a sample on an arc: away from the arc, or any way from its first sample.
INLINE real reach_from_arc(global const Cell *cells, SAMPLE_PARAMETERS, int sample, int other_end) {
    real2 step = vload2(other_end, uvs) - vload2(sample, uvs);
    int arc = sample_arcs[sample];
    if (arc == NONE || arc_samples[arc] == sample) return length(step);
    global const Cell *cell = cells + arcs[arc].cell;
    int side = arcs[arc].side;
    real2 along = normalize(cell_corner(cell, (side + 1) % SIDES) - cell_corner(cell, side));
    return fabs(along.x * step.y - along.y * step.x);
}

// The mesh has the owners' points. Where one lies across a jump, the triangle is a *bridge*. It is then judged with its
// own side's point, and must be thin.
INLINE bool jumps_at(SAMPLE_PARAMETERS, Targets targets, Limits limits, int sample) {
    if (!targets.is_displaced) return false;
    real gap = magnitude((surfels[owners[sample]].POINT - surfels[sample].POINT) * targets.scale);
    return gap > LESSER(JUMP_SHARE * limits.tolerance, limits.max_edge / 2);
}

// The edges that reach further than `widest`, in u and v, from a corner in the set `jumps`.
INLINE Edges edges_for_bridge(global const Cell *cells, SAMPLE_PARAMETERS, global const int *samples, int jumps,
                              real widest) {
    Edges edges = 0;
    for (int k = 0; jumps && k < 3; ++k) {
        int start = samples[k];
        int end = samples[NEXT(k)];
        if (jumps & 1 << k && reach_from_arc(cells, SAMPLE_ARGUMENTS, start, end) > widest) edges |= 1 << k;
        if (jumps & 1 << NEXT(k) && reach_from_arc(cells, SAMPLE_ARGUMENTS, end, start) > widest) edges |= 1 << k;
    }
    return edges;
}

// ---- Forecasts. The survey sees neither a jump nor what lies between its nodes, so it may guess far too few triangles

// A low guess at how many parts a triangle will end in. A round makes three or four, each with a quarter of the error.
INLINE real parts_for_error(const Findings *findings, int lane, real tolerance) {
    real error = findings->inside.each[lane];
    for (int edge = 0; edge < 3; ++edge) error = GREATER(error, findings->on_edges[edge].each[lane]);
    real root = cbrt(error / tolerance);
    return root * root;
}

// The same for a bridge with an edge along a jump. That edge is cut into steps. Each round then halves the triangles on
// each step, which gives it one more edge to halve in the next.
INLINE real parts_for_bridge(global const Cell *cells, SAMPLE_PARAMETERS, global const int *samples, int jumps,
                             real widest, const Findings *findings, int lane, real tolerance) {
    for (int k = 0; jumps && k < 3; ++k) {
        if (!(jumps & 1 << k && jumps & 1 << NEXT(k))) continue;
        if (arc_along(SAMPLE_ARGUMENTS, samples[k], samples[NEXT(k)]) == NONE) continue;
        real steps = sqrt(GREATER(findings->on_edges[k].each[lane] / tolerance, 1));
        int apex = samples[NEXT(NEXT(k))];
        real reach = LESSER(reach_from_arc(cells, SAMPLE_ARGUMENTS, samples[k], apex),
                            reach_from_arc(cells, SAMPLE_ARGUMENTS, samples[NEXT(k)], apex));
        real rounds = log2(GREATER(reach / steps / GREATER(widest, SHORTEST_IN_UV), 1));
        return steps * rounds * rounds;
    }
    return 0;
}

// ---- The suspects of a work-item

typedef struct {
    Ints corners[3];
    Ints judged_at[3];  // the samples whose points stand for the corners
    Ints sharp_edges, jumps;
    Limits limits[LANES];
} Suspects;

INLINE void read_suspect(Suspects *batch, int lane, global const int *samples, SAMPLE_PARAMETERS, TARGET_PARAMETERS) {
    Limits limits = limits_in_triangle(targets, face_limits, faces[samples[0]], surfels[samples[0]].PTEX_UV,
                                       surfels[samples[1]].PTEX_UV, surfels[samples[2]].PTEX_UV);
    Edges sharp_edges = 0;
    int jumps = 0;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        if (is_sharp_edge(SAMPLE_ARGUMENTS, samples[k], samples[NEXT(k)])) sharp_edges |= 1 << k;
        if (jumps_at(SAMPLE_ARGUMENTS, targets, limits, samples[k])) jumps |= 1 << k;
        batch->corners[k].each[lane] = samples[k];
        batch->judged_at[k].each[lane] = jumps & 1 << k ? samples[k] : owners[samples[k]];
    }
    batch->limits[lane] = limits;
    batch->sharp_edges.each[lane] = sharp_edges;
    batch->jumps.each[lane] = jumps;
}

INLINE void examine(Probed *triangle, const Suspects *batch, global const Surfel *surfels, Findings *findings) {
    Vectors points[3];
    for (int k = 0; k < 3; ++k) points[k] = surfels_at(surfels, batch->judged_at[k].each).point;
    set_corners(triangle, points);
    if (triangle->is_displaced) compare_mean_normals(triangle, findings);
    else compare_normals(triangle, findings);
    measure_errors(triangle, findings);

    bool has_flips = lanes_where(is_flipped(findings));
    if (has_flips) findings->width.all = width_of(triangle, findings);
    if (has_flips || lanes_where(batch->sharp_edges.all != 0))
        for (int edge = 0; edge < 3; ++edge) findings->curve_errors[edge].all = curve_error(triangle, edge);
}

// ---- The kernel

// The suspects are `suspect_count` from `first` on, or as many as `counter` says. Unless it `mends_flips`, those that
// are only flipped pass. `wanted_steps` gets the steps of a lattice that would show all the detail, or 0 if the
// triangle has failed already. `forecasts`, unless it is null, gets how many more triangles each will become.
KERNEL check_triangles(int count, int suspect_count, global const int *counter, global const int *suspects, int first,
                       int steps, int is_late, int mends_flips, global const int *triangles, global const Cell *cells,
                       SAMPLE_PARAMETERS, TARGET_PARAMETERS, global const FaceTraits *traits,
                       global const Surfel *probes, REQUEST_PARAMETERS, global int *wanted_steps,
                       global float *forecasts) {
    if (counter) suspect_count = *counter;
    int first_here = get_global_id(0) * LANES;
    if (first_here >= suspect_count) return;
    Probed triangle;
    triangle.scale = targets.scale;
    triangle.noise = NOISE * targets.rounding;
    triangle.steps = steps;
    triangle.is_displaced = targets.is_displaced;
    triangle.surfels = surfels;
    triangle.probes = probes;
    Suspects batch;
    for (int lane = 0; lane < LANES; ++lane) {
        int i = min(first_here + lane, suspect_count - 1);
        triangle.first_probes[lane] = i * stored_probe_count(steps);
        read_suspect(&batch, lane, triangles + 3 * suspects[first + i], SAMPLE_ARGUMENTS, targets, face_limits);
    }
    for (int k = 0; k < 3; ++k) triangle.samples[k].all = batch.corners[k].all;
    Findings findings;
    examine(&triangle, &batch, surfels, &findings);

    for (int lane = 0; lane < LANES && first_here + lane < suspect_count; ++lane) {
        int i = first + first_here + lane;
        global const int *samples = triangles + 3 * suspects[i];
        FaceTraits face = traits[faces[samples[0]]];
        Limits limits = batch.limits[lane];

        Edges edges = edges_for_error(&findings, lane, batch.sharp_edges.each[lane], limits.tolerance, is_late);
        for (int k = 0; k < 3; ++k)
            if (findings.lengths[k].each[lane] > limits.max_edge) edges |= 1 << k;
        real widest_bridge = LESSER(BRIDGE_SHARE * limits.tolerance, limits.max_edge / 2) / face.speed;
        edges |= edges_for_bridge(cells, SAMPLE_ARGUMENTS, samples, batch.jumps.each[lane], widest_bridge);
        if (!edges && mends_flips) {
            edges = edges_for_flip(&findings, lane, surfels, samples, triangle.noise, face.touches_kink);
            if (edges) atomic_inc(&tally->flips);
            if (edges) atomic_inc(&face_logs[faces[samples[0]]].flips);
        }
        // A displacement can fold the surface between corners that agree, and no finer dicing would mend that.
        bool stays_flipped = !edges && findings.is_flipped_inside.each[lane];
        if (stays_flipped && !targets.is_displaced && is_on_one_sheet(surfels, samples)) {
            atomic_inc(&tally->slivers);
            atomic_inc(&face_logs[faces[samples[0]]].slivers);
        }

        real extents[3];
        for (int k = 0; k < 3; ++k) {
            real2 start = uv_of_end(SAMPLE_ARGUMENTS, samples[k], samples[NEXT(k)]);
            real2 end = uv_of_end(SAMPLE_ARGUMENTS, samples[NEXT(k)], samples[k]);
            extents[k] = extent_of(end - start);
        }
        real wanted = PROBES_PER_DETAIL * face.details * largest_of(extents[0], extents[1], extents[2]);
        if (!edges && wanted > MOST_LATTICE_STEPS) edges = edge_of_largest(extents);
        wanted_steps[i] = edges ? 0 : (int)ceil(wanted);

        for (int k = 0; k < 3; ++k)
            if (extents[k] <= SHORTEST_IN_UV) edges &= ~(1 << k);
        request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, suspects[i], edges);

        if (!forecasts) continue;
        real for_error = parts_for_error(&findings, lane, limits.tolerance);
        real for_bridge = parts_for_bridge(cells, SAMPLE_ARGUMENTS, samples, batch.jumps.each[lane], widest_bridge,
                                           &findings, lane, limits.tolerance);
        forecasts[i - first] = edges ? for_error + for_bridge : 0;
    }
}
