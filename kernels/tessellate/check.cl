// Checking suspect triangles on a lattice of probes, and asking for edges of those that fail to be split
// (tessellate/checking.py). One work-item does one triangle. It fails for the first of these that holds:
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

// No shorter edge is split, so the rounds come to an end whatever the surface.
#define SHORTEST_IN_UV (sizeof(real) == 4 ? 0x1p-20f : 0x1p-36f)

// Shares of the tolerance. A displacement that differs by more than the first across an arc *jumps* there. The second
// is the width of the triangles that bridge a jump.
#define JUMP_SHARE 0.25f
#define BRIDGE_SHARE 0.7f

// The suspects are those from `first` on. probes.cl has the order of the probes.
KERNEL place_probes(int count, global const int *suspects, int first, int steps, global const int *triangles,
                    global const int *faces, global const real *uvs, global int *probe_faces, global real *probe_uvs) {
    int i = get_global_id(0);
    if (i >= count) return;
    int3 corners = vload3(suspects[first + i], triangles);
    real2 origin = vload2(corners.x, uvs);
    real2 per_column = (vload2(corners.y, uvs) - origin) / steps;
    real2 per_row = (vload2(corners.z, uvs) - origin) / steps;
    int probe = i * probe_count(steps);
    for (int row = 0; row <= steps; ++row) {
        for (int column = 0; column <= steps - row; ++column) {
            probe_faces[probe] = faces[corners.x];
            vstore2(clamp(origin + column * per_column + row * per_row, (real)0, (real)1), probe, probe_uvs);
            ++probe;
        }
    }
}

// ---- Errors

// The edges that carry most of an error that is too large. If none does, it is a bump inside.
INLINE Edges edges_for_error(const Probed *triangle, const Findings *findings, real tolerance, bool is_late) {
    real worst_edge = largest_of(findings->on_edges[0], findings->on_edges[1], findings->on_edges[2]);
    if (GREATER(worst_edge, findings->inside) <= tolerance) return 0;
    Edges longest = edge_of_largest(triangle->lengths);
    if (2 * worst_edge < findings->inside) return longest;

    Edges edges = edges_with_most(findings->on_edges, tolerance);
    return is_late ? edges | longest : edges;  // which makes sure that triangles shrink in the end
}

// ---- Flipped triangles

// Whether the surface under a triangle lies within `width` of a line, as it does on a collapsed face.
INLINE bool is_narrower(const Probed *triangle, real width) {
    int longest = place_of_largest(triangle->lengths);
    for (int probe = 0; probe < probe_count(triangle->steps); ++probe) {
        real3 offset = offset_from_edge(triangle, longest, probe_point(triangle, probe));
        if (magnitude(offset) > width) return false;
    }
    return true;
}

// The surface's vector area is the triangle's, and that of a *lens* between each edge and its curve. So a triangle
// flips if a lens outweighs it, or else if the surface turns too far under it.
INLINE Edges edges_for_flip(const Probed *triangle, const Findings *findings, const real3 *normals,
                            bool touches_kink) {
    // One corner of a displaced triangle may lie on the far side of a ridge, however small the triangle is.
    bool is_displaced = !triangle->probe_normals;
    real mean_cosine = inner(normals[0] + normals[1] + normals[2], triangle->normal) / 3;
    bool is_flipped_on_edge = is_displaced ? mean_cosine < LEAST_EDGE_COSINE : findings->is_flipped_on_edge;
    if (!findings->is_flipped_inside && !is_flipped_on_edge) return 0;
    real narrowest = touches_kink && !findings->is_flipped_inside ? NARROWEST_AT_KINK : NARROWEST;
    if (is_narrower(triangle, GREATER(narrowest, triangle->noise))) return 0;

    real turns[3], lenses[3];
    for (int edge = 0; edge < 3; ++edge) {
        turns[edge] = -inner(normals[edge], normals[NEXT(edge)]);
        lenses[edge] = triangle->lengths[edge] * curve_error(triangle, edge);
    }
    bool turns_past_right_angle = turns[place_of_largest(turns)] > 0;
    return edge_of_largest(lenses) | (turns_past_right_angle ? edge_of_largest(turns) : 0);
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

// Writes the points that a triangle is judged with, and which of its corners jump.
//
// The mesh has the owners' points. Where one lies across a jump, the triangle is a *bridge*. It is then judged with its
// own side's point, and must be thin.
INLINE void find_jumps(SAMPLE_PARAMETERS, Targets targets, Limits limits, global const int *samples, real3 *corners,
                       bool *jumps) {
    real largest_gap = LESSER(JUMP_SHARE * limits.tolerance, limits.max_edge / 2);
    for (int k = 0; k < 3; ++k) {
        real3 own = vload3(samples[k], points);
        real3 shared = vload3(owners[samples[k]], points);
        jumps[k] = targets.is_displaced && magnitude((shared - own) * targets.scale) > largest_gap;
        corners[k] = jumps[k] ? own : shared;
    }
}

// The edges that reach further from a jump than `widest`, in u and v.
INLINE Edges edges_for_bridge(global const Cell *cells, SAMPLE_PARAMETERS, global const int *samples,
                              const bool *jumps, real widest) {
    Edges edges = 0;
    for (int k = 0; k < 3; ++k) {
        int start = samples[k];
        int end = samples[NEXT(k)];
        if (jumps[k] && reach_from_arc(cells, SAMPLE_ARGUMENTS, start, end) > widest) edges |= 1 << k;
        if (jumps[NEXT(k)] && reach_from_arc(cells, SAMPLE_ARGUMENTS, end, start) > widest) edges |= 1 << k;
    }
    return edges;
}

// ---- The kernel

// `flip_count` counts the triangles that fail only for being flipped. If it is null, those pass.
// `wanted_steps` gets the steps of a lattice that would show all the detail, or 0 if the triangle has failed already.
KERNEL check_triangles(int count, global const int *suspects, int first, int steps, int is_late, global int *flip_count,
                       global const int *triangles, global const Cell *cells, SAMPLE_PARAMETERS, TARGET_PARAMETERS,
                       global const FaceTraits *traits, global const real *probe_points,
                       global const real *probe_normals, REQUEST_PARAMETERS, global int *wanted_steps) {
    int i = get_global_id(0);
    if (i >= count) return;
    global const int *samples = triangles + 3 * suspects[first + i];
    int face = faces[samples[0]];
    real2 uv[3] = {vload2(samples[0], uvs), vload2(samples[1], uvs), vload2(samples[2], uvs)};
    real uv_lengths[3] = {extent_of(uv[1] - uv[0]), extent_of(uv[2] - uv[1]), extent_of(uv[0] - uv[2])};
    real extent = largest_of(uv_lengths[0], uv_lengths[1], uv_lengths[2]);
    Limits limits = limits_in_triangle(targets, face_limits, face, uv[0], uv[1], uv[2]);

    real3 corners[3];
    bool jumps[3];
    find_jumps(SAMPLE_ARGUMENTS, targets, limits, samples, corners, jumps);
    Probed triangle;
    triangle.scale = targets.scale;
    triangle.noise = NOISE * targets.rounding;
    triangle.steps = steps;
    triangle.probe_points = probe_points + 3 * i * probe_count(steps);
    triangle.probe_normals = probe_normals ? probe_normals + 3 * i * probe_count(steps) : 0;
    set_corners(&triangle, corners);

    Findings findings = {{0, 0, 0}, 0, false, false};
    examine_probes(&triangle, &findings);
    for (int edge = 0; edge < 3; ++edge) {
        int arc = arc_along(sample_arcs, arcs, arc_samples, samples[edge], samples[NEXT(edge)]);
        if (arc != NONE && arcs[arc].is_sharp)
            findings.on_edges[edge] = GREATER(findings.on_edges[edge], curve_error(&triangle, edge));
    }

    Edges edges = edges_for_error(&triangle, &findings, limits.tolerance, is_late);
    for (int k = 0; k < 3; ++k)
        if (triangle.lengths[k] > limits.max_edge) edges |= 1 << k;
    real widest_bridge = LESSER(BRIDGE_SHARE * limits.tolerance, limits.max_edge / 2);
    edges |= edges_for_bridge(cells, SAMPLE_ARGUMENTS, samples, jumps, widest_bridge / traits[face].speed);

    if (!edges && flip_count) {
        real3 at_corners[3] = {vload3(samples[0], normals), vload3(samples[1], normals), vload3(samples[2], normals)};
        edges = edges_for_flip(&triangle, &findings, at_corners, traits[face].touches_kink);
        if (edges) atomic_inc(flip_count);
    }

    int wanted = convert_int_sat(ceil(PROBES_PER_DETAIL * traits[face].details * extent));
    if (!edges && wanted > MOST_LATTICE_STEPS) edges = edge_of_largest(uv_lengths);
    wanted_steps[first + i] = edges ? 0 : wanted;

    for (int k = 0; k < 3; ++k)
        if (uv_lengths[k] <= SHORTEST_IN_UV) edges &= ~(1 << k);
    request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, suspects[first + i], edges);
}
