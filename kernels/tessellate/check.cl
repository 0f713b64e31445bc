// Checking triangles against samples of the surface, and asking for edges of those that fail to be split
// (tessellate/checking.py). One work-item does one triangle.
//
// The samples are *probes*, on a lattice with `steps` steps along each edge. They are stored row by row:
//
//      corner 2   14
//                 12 13
//                  9 10 11
//                  5  6  7  8
//      corner 0    0  1  2  3  4   corner 1
//
// A probe's error has three parts:
//
//      its height over the triangle's plane;
//      half the largest second difference of the heights there, which is the most that a kink between probes can hide;
//      how far it lies beside the triangle, times the sine of the surface's tilt. There it is over a neighbour.
//
// The probes of a sharp edge must also be near that edge itself, since it has no neighbour in its own surface. So the
// triangles cover the surface up to its borders, and as none is flipped, each is near the surface too.

#include "tessellate/requests.cl"
#include "tessellate/targets.cl"
#include <subdivlab.tessellate.checking:CHECK_SIZES>
#include <subdivlab.tessellate.traits:FACE_TRAITS>

// The shares of a second difference that may hide between probes. A displacement may have a kink half way between
// two. The limit surface bends tightly only at a triangle's ends, where a quarter would do.
#define HIDDEN_IF_DISPLACED 0.5f
#define HIDDEN_IF_SMOOTH 0.3f

#define LEAST_EDGE_COSINE 0.002f  // between the triangle's normal and the surface's along its edges,
#define LEAST_INNER_COSINE 0.1f  // and inside it
#define SHARP_TURN_COSINE 0.5f   // between the normals at the ends of an edge
#define SHORTEST_IN_UV (sizeof(real) == 4 ? 0x1p-20f : 0x1p-36f)  // an edge that is no longer is never asked for
#define SHORTEST_FLIPPED_IN_UV 0x1p-16f  // A smaller flipped triangle lies at a point where the surface has no normal
#define SHORTEST_FLIPPED 0x1p-19f
#define BRIDGE_SHARE 0.7f      // of the tolerance: the width of the triangles that bridge a jump
#define JUMP_SHARE 0.25f       // of the tolerance. A displacement that differs by more across an arc jumps there

// ---- The lattice

INLINE int probe_count(int steps) { return (steps + 1) * (steps + 2) / 2; }
INLINE int probe_at(int steps, int column, int row) { return row * (2 * steps + 3 - row) / 2 + column; }

INLINE int probe_on_edge(int steps, int edge, int i) {
    if (edge == 0) return probe_at(steps, i, 0);
    return edge == 1 ? probe_at(steps, steps - i, i) : probe_at(steps, 0, steps - i);
}

// The suspects are those from `first` on.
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

// ---- A triangle and its probes, relative to its first corner, and scaled

typedef struct {
    real3 origin;
    real3 corners[3];
    real3 normal;  // 0 if it has no area
    real lengths[3];
    real scale, noise;
    int steps;
    global const real *probe_points;
    global const real *probe_normals;  // null on a displaced surface
} Probed;

INLINE real3 probe_point(const Probed *triangle, int probe) {
    return (vload3(probe, triangle->probe_points) - triangle->origin) * triangle->scale;
}

INLINE real height_at(const Probed *triangle, int column, int row) {
    return inner(probe_point(triangle, probe_at(triangle->steps, column, row)), triangle->normal);
}

// The shortest way from an edge to a point.
INLINE real3 offset_from_edge(const Probed *triangle, int edge, real3 point) {
    real3 along = triangle->corners[NEXT(edge)] - triangle->corners[edge];
    real3 from_start = point - triangle->corners[edge];
    real share = squared(along) > 0 ? clamp(inner(from_start, along) / squared(along), (real)0, (real)1) : 0;
    return from_start - share * along;
}

// How far a point lies beside the triangle, within its plane.
INLINE real overshoot_of(const Probed *triangle, real3 point, real height) {
    bool is_inside = true;
    for (int edge = 0; edge < 3; ++edge) {
        real3 along = triangle->corners[NEXT(edge)] - triangle->corners[edge];
        is_inside = is_inside && inner(cross(along, point - triangle->corners[edge]), triangle->normal) > 0;
    }
    if (is_inside) return 0;
    real3 in_plane = point - height * triangle->normal;
    real3 from_0 = offset_from_edge(triangle, 0, in_plane);
    real3 from_1 = offset_from_edge(triangle, 1, in_plane);
    real3 from_2 = offset_from_edge(triangle, 2, in_plane);
    return sqrt(least_of(squared(from_0), squared(from_1), squared(from_2)));
}

// The largest second difference of the heights at a probe, along those lines of the lattice that go on both ways.
INLINE real bend_at(const Probed *triangle, int column, int row, real height) {
    bool before_long_edge = column + row < triangle->steps;
    real along_row = 0;
    real along_column = 0;
    real along_diagonal = 0;
    if (column > 0 && before_long_edge)
        along_row = height_at(triangle, column - 1, row) + height_at(triangle, column + 1, row) - 2 * height;
    if (row > 0 && before_long_edge)
        along_column = height_at(triangle, column, row - 1) + height_at(triangle, column, row + 1) - 2 * height;
    if (column > 0 && row > 0)
        along_diagonal = height_at(triangle, column - 1, row + 1) + height_at(triangle, column + 1, row - 1) - 2 * height;
    return largest_of(fabs(along_row), fabs(along_column), fabs(along_diagonal));
}

INLINE real hidden_by(const Probed *triangle, real bend) {
    return (triangle->probe_normals ? HIDDEN_IF_SMOOTH : HIDDEN_IF_DISPLACED) * GREATER(bend - triangle->noise, 0);
}

// ---- Errors

typedef struct {
    real on_edges[3];
    real inside;
    bool is_flipped;
} Findings;

INLINE bool faces_away(const Probed *triangle) {
    int steps = triangle->steps;
    for (int row = 0; row <= steps; ++row) {
        for (int column = 0; column <= steps - row; ++column) {
            bool is_inside = row > 0 && column > 0 && column + row < steps;
            real cosine = inner(vload3(probe_at(steps, column, row), triangle->probe_normals), triangle->normal);
            if (cosine < (is_inside ? LEAST_INNER_COSINE : LEAST_EDGE_COSINE)) return true;
        }
    }
    return false;
}

INLINE void examine_probes(const Probed *triangle, Findings *findings) {
    int steps = triangle->steps;
    findings->is_flipped = triangle->probe_normals && faces_away(triangle);
    for (int row = 0; row < steps; ++row) {
        for (int column = row == 0 ? 1 : 0; column <= steps - row && column < steps; ++column) {  // all but the corners
            int probe = probe_at(steps, column, row);
            real3 point = probe_point(triangle, probe);
            real height = inner(point, triangle->normal);
            int edge = row == 0 ? 0 : column + row == steps ? 1 : column == 0 ? 2 : NONE;

            real tilt = 1;  // a displaced or folded surface may turn any way
            if (triangle->probe_normals && !findings->is_flipped)
                tilt = magnitude(cross(vload3(probe, triangle->probe_normals), triangle->normal));
            real error = fabs(height) + hidden_by(triangle, bend_at(triangle, column, row, height)) +
                         tilt * overshoot_of(triangle, point, height);
            if (edge == NONE) findings->inside = GREATER(findings->inside, error);
            else findings->on_edges[edge] = GREATER(findings->on_edges[edge], error);
        }
    }
}

// How far the surface's curve along an edge strays from it, in any direction.
INLINE real curve_error(const Probed *triangle, int edge) {
    int steps = triangle->steps;
    real3 before = offset_from_edge(triangle, edge, probe_point(triangle, probe_on_edge(steps, edge, 0)));
    real3 here = offset_from_edge(triangle, edge, probe_point(triangle, probe_on_edge(steps, edge, 1)));
    real largest = 0;
    for (int i = 2; i <= steps; ++i) {
        real3 after = offset_from_edge(triangle, edge, probe_point(triangle, probe_on_edge(steps, edge, i)));
        real error = magnitude(here) + hidden_by(triangle, magnitude(before + after - 2 * here));
        largest = GREATER(largest, error);
        before = here;
        here = after;
    }
    return largest;
}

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

// Whether the surface itself has no area here, as on a collapsed face. No splitting would give the triangle any.
INLINE bool is_collapsed(const Probed *triangle) {
    int longest = place_of_largest(triangle->lengths);
    for (int probe = 0; probe < probe_count(triangle->steps); ++probe)
        if (magnitude(offset_from_edge(triangle, longest, probe_point(triangle, probe))) > triangle->noise) return false;
    return true;
}

// A triangle flips if it is a sliver along a curve, or if the surface turns too far under it.
INLINE Edges edges_for_flip(const Probed *triangle, const Findings *findings, const real3 normals[3]) {
    // One corner of a displaced triangle may lie on the far side of a ridge, however small the triangle is.
    bool is_displaced = !triangle->probe_normals;
    real mean_cosine = inner(normals[0] + normals[1] + normals[2], triangle->normal) / 3;
    bool is_flipped = is_displaced ? mean_cosine < LEAST_EDGE_COSINE : findings->is_flipped;
    if (!is_flipped || is_collapsed(triangle)) return 0;

    real turns[3];
    for (int edge = 0; edge < 3; ++edge) turns[edge] = -inner(normals[edge], normals[NEXT(edge)]);
    bool turns_sharply = largest_of(turns[0], turns[1], turns[2]) > -SHARP_TURN_COSINE;
    return edge_of_largest(triangle->lengths) | (turns_sharply ? edge_of_largest(turns) : 0);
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

// ---- The kernel

// `flip_count` counts the triangles that fail only for being flipped. If it is null, those pass.
// `wanted_steps` gets the steps of a lattice that would show all the detail, or 0 if the triangle has failed already.
KERNEL check_triangles(int count, global const int *suspects, int first, int steps, int is_late,
                       global int *flip_count, global const int *triangles, global const Cell *cells, SAMPLE_PARAMETERS,
                       TARGET_PARAMETERS, global const FaceTraits *traits,
                       global const real *probe_points, global const real *probe_normals, REQUEST_PARAMETERS,
                       global int *wanted_steps) {
    int i = get_global_id(0);
    if (i >= count) return;
    global const int *samples = triangles + 3 * (size_t)suspects[first + i];
    int face = faces[samples[0]];
    real2 uv[3] = {vload2(samples[0], uvs), vload2(samples[1], uvs), vload2(samples[2], uvs)};
    Limits limits = limits_in_triangle(targets, face_limits, face, uv[0], uv[1], uv[2]);

    // The mesh has the owners' points. Where one lies across a jump, the triangle is a bridge. It is then judged with
    // its own side's point, and must be thin.
    real largest_gap = LESSER(JUMP_SHARE * limits.tolerance, limits.max_edge / 2);
    bool jumps[3];
    real3 corners[3], corner_normals[3];
    for (int k = 0; k < 3; ++k) {
        real3 own = vload3(samples[k], points);
        real3 shared = vload3(owners[samples[k]], points);
        jumps[k] = targets.is_displaced && magnitude((shared - own) * targets.scale) > largest_gap;
        corners[k] = jumps[k] ? own : shared;
        corner_normals[k] = vload3(samples[k], normals);
    }

    Probed triangle;
    triangle.origin = corners[0];
    triangle.scale = targets.scale;
    triangle.noise = NOISE * targets.rounding;
    triangle.steps = steps;
    triangle.probe_points = probe_points + 3 * i * probe_count(steps);
    triangle.probe_normals = probe_normals ? probe_normals + 3 * i * probe_count(steps) : 0;
    real uv_lengths[3];
    for (int k = 0; k < 3; ++k) {
        triangle.corners[k] = (corners[k] - corners[0]) * targets.scale;
        triangle.lengths[k] = magnitude((corners[NEXT(k)] - corners[k]) * targets.scale);
        uv_lengths[k] = extent_of(uv[k], uv[k], uv[NEXT(k)]);
    }
    real3 area = cross(triangle.corners[1], triangle.corners[2]);
    triangle.normal = squared(area) > 0 ? area / magnitude(area) : (real3)0;

    Findings findings = {{0, 0, 0}, 0, false};
    examine_probes(&triangle, &findings);
    for (int edge = 0; edge < 3; ++edge) {
        int arc = arc_along(sample_arcs, arcs, arc_samples, samples[edge], samples[NEXT(edge)]);
        if (arc != NONE && arcs[arc].is_sharp)
            findings.on_edges[edge] = GREATER(findings.on_edges[edge], curve_error(&triangle, edge));
    }

    Edges edges = edges_for_error(&triangle, &findings, limits.tolerance, is_late);
    real widest_bridge = LESSER(BRIDGE_SHARE * limits.tolerance, limits.max_edge / 2) / traits[face].speed;
    for (int k = 0; k < 3; ++k) {
        int next = NEXT(k);
        if (triangle.lengths[k] > limits.max_edge) edges |= 1 << k;
        if (jumps[k] && reach_from_arc(cells, SAMPLE_ARGUMENTS, samples[k], samples[next]) > widest_bridge)
            edges |= 1 << k;
        if (jumps[next] && reach_from_arc(cells, SAMPLE_ARGUMENTS, samples[next], samples[k]) > widest_bridge)
            edges |= 1 << k;
    }
    real extent = extent_of(uv[0], uv[1], uv[2]);
    bool is_tiny = extent < SHORTEST_FLIPPED_IN_UV ||
                   largest_of(triangle.lengths[0], triangle.lengths[1], triangle.lengths[2]) < SHORTEST_FLIPPED;
    if (!edges && flip_count && !is_tiny) {
        edges = edges_for_flip(&triangle, &findings, corner_normals);
        if (edges) atomic_inc(flip_count);
    }

    int wanted = convert_int_sat(ceil(PROBES_PER_DETAIL * traits[face].details * extent));
    if (!edges && wanted > MOST_LATTICE_STEPS) edges = edge_of_largest(uv_lengths);
    wanted_steps[first + i] = edges ? 0 : wanted;

    for (int k = 0; k < 3; ++k)
        if (uv_lengths[k] <= SHORTEST_IN_UV) edges &= ~(1 << k);
    request_splits(REQUEST_ARGUMENTS, SAMPLE_ARGUMENTS, triangles, suspects[first + i], edges);
}
