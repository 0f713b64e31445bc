// Measuring LANES triangles against samples of the surface, for check.cl.
//
// The samples are *probes*, on a lattice with `steps` steps along each edge. They are numbered row by row:
//
//      corner 2   14
//                 12 13
//                  9 10 11
//                  5  6  7  8
//      corner 0    0  1  2  3  4   corner 1
//
// Those at the corners are the triangle's own samples. Only the others are evaluated and stored.
//
// A probe's error has three parts:
//
//      its height over the triangle's plane;
//      half the largest second difference of the heights there, which is the most that a kink between probes can hide;
//      how far it lies beside the triangle, times the sine of the surface's tilt. There it is over a neighbour.
//
// The other way round, each edge must lie near the tangent planes at its probes: that distance is its *depth*.
// The probes of a sharp edge must also be near that edge itself, since it has no neighbour in its own surface. So the
// triangles cover the surface up to its borders, and as none is flipped, each is near the surface too.

#include "tessellate/targets.cl"
#include "tessellate/samples.cl"

// The shares of a second difference that may hide between probes. A displacement may have a kink half way between
// two. The limit surface bends tightly only at a triangle's ends, where a quarter would do.
#define HIDDEN_IF_DISPLACED 0.5f
#define HIDDEN_IF_SMOOTH 0.3f

#define DEPTH_MARGIN 1.15f  // for the depth of an edge between its probes

// Between the triangle's normal and the surface's: along its edges, and inside it.
#define LEAST_EDGE_COSINE 0.002f
#define LEAST_INNER_COSINE 0.1f

// ---- The lattice

INLINE int probe_count(int steps) { return (steps + 1) * (steps + 2) / 2; }
INLINE int stored_probe_count(int steps) { return probe_count(steps) - 3; }
INLINE int probe_at(int steps, int column, int row) { return row * (2 * steps + 3 - row) / 2 + column; }

INLINE int corner_of_probe(int steps, int probe) {
    return probe == 0 ? 0 : probe == steps ? 1 : probe == probe_count(steps) - 1 ? 2 : NONE;
}

INLINE int probe_on_edge(int steps, int edge, int i) {
    if (edge == 0) return probe_at(steps, i, 0);
    return edge == 1 ? probe_at(steps, steps - i, i) : probe_at(steps, 0, steps - i);
}

// ---- The triangles and their probes, relative to their first corners, and scaled

typedef struct {
    Vectors origin;
    Vectors corners[3], edges[3];
    Vectors normal;  // 0 if a triangle has no area
    reals per_squared_lengths[3];  // 0 if an edge has no length
    real scale, noise;
    int steps;
    bool is_displaced;  // the probes then have no normals
    global const Surfel *surfels, *probes;
    Ints samples[3];  // at the corners
    int first_probes[LANES];
} Probed;

INLINE reals inverse_or_zero(reals x) { return choose(WHERE(x > 0), 1 / x, 0); }

INLINE void set_corners(Probed *triangle, const Vectors *points) {
    triangle->origin = points[0];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        triangle->corners[k] = times(minus(points[k], points[0]), triangle->scale);
        triangle->edges[k] = times(minus(points[NEXT(k)], points[k]), triangle->scale);
        triangle->per_squared_lengths[k] = inverse_or_zero(squares(triangle->edges[k]));
    }
    Vectors area = crosses(triangle->corners[1], triangle->corners[2]);
    triangle->normal = times(area, inverse_or_zero(magnitudes(area)));
}

INLINE Surfels probe_of(const Probed *triangle, int probe) {
    int corner = corner_of_probe(triangle->steps, probe);
    int corners_before = probe < triangle->steps ? 1 : 2;
    Surfels at;
    if (corner == NONE) at = surfels_at(triangle->probes + (probe - corners_before), triangle->first_probes);
    else at = surfels_at(triangle->surfels, triangle->samples[corner].each);
    at.point = times(minus(at.point, triangle->origin), triangle->scale);
    return at;
}

INLINE reals height_at(const Probed *triangle, int column, int row) {
    return inners(probe_of(triangle, probe_at(triangle->steps, column, row)).point, triangle->normal);
}

// The shortest way from an edge to a point.
INLINE Vectors offset_from_edge(const Probed *triangle, int edge, Vectors point) {
    Vectors from_start = minus(point, triangle->corners[edge]);
    reals share = inners(from_start, triangle->edges[edge]) * triangle->per_squared_lengths[edge];
    return minus(from_start, times(triangle->edges[edge], min(max(share, (reals)0), (reals)1)));
}

// How far a point lies beside the triangle, within its plane.
INLINE reals overshoot_of(const Probed *triangle, Vectors point, reals height) {
    Vectors in_plane = minus(point, times(triangle->normal, height));
    reals least_turn = INFINITY;
    reals least_square = INFINITY;
#pragma unroll
    for (int edge = 0; edge < 3; ++edge) {
        Vectors turn = crosses(triangle->edges[edge], minus(point, triangle->corners[edge]));
        least_turn = min(least_turn, inners(turn, triangle->normal));
        least_square = min(least_square, squares(offset_from_edge(triangle, edge, in_plane)));
    }
    return choose(WHERE(least_turn > 0), 0, sqrt(least_square));
}

// The largest second difference of the heights at a probe, along those lines of the lattice that go on both ways.
INLINE reals bend_at(const Probed *triangle, int column, int row, reals height) {
    reals largest = 0;
    for (int line = 0; line < 3; ++line) {  // along the row, along the column, and along the long edge
        int right = line == 0 ? 1 : line == 1 ? 0 : -1;
        int up = line == 0 ? 0 : 1;
        if (column < right * right || row < up || column + row + right + up > triangle->steps) continue;
        reals beside = height_at(triangle, column - right, row - up) + height_at(triangle, column + right, row + up);
        largest = max(largest, fabs(beside - 2 * height));
    }
    return largest;
}

INLINE reals hidden_by(const Probed *triangle, reals bend) {
    real share = triangle->is_displaced ? HIDDEN_IF_DISPLACED : HIDDEN_IF_SMOOTH;
    return share * max(bend - triangle->noise, (reals)0);
}

// ---- What the probes show

typedef struct {
    Reals lengths[3];
    Reals on_edges[3], inside;  // the errors
    Ints is_flipped_inside, is_flipped_on_edge;
    Reals curve_errors[3];  // which are needed only with a sharp edge or a flip,
    Reals width;            // and this only with a flip
} Findings;

INLINE void compare_normals(const Probed *triangle, Findings *findings) {
    int steps = triangle->steps;
    reals least_inside = 1;
    reals least_on_edge = 1;
    for (int row = 0; row <= steps; ++row) {
        for (int column = 0; column <= steps - row; ++column) {
            reals cosine = inners(probe_of(triangle, probe_at(steps, column, row)).normal, triangle->normal);
            if (row > 0 && column > 0 && column + row < steps) least_inside = min(least_inside, cosine);
            else least_on_edge = min(least_on_edge, cosine);
        }
    }
    findings->is_flipped_inside.all = WHERE(least_inside < LEAST_INNER_COSINE);
    findings->is_flipped_on_edge.all = WHERE(least_on_edge < LEAST_EDGE_COSINE);
}

INLINE conditions is_flipped(const Findings *findings) {
    return findings->is_flipped_inside.all | findings->is_flipped_on_edge.all;
}

// Call this once the flips are found.
INLINE void measure_errors(const Probed *triangle, Findings *findings) {
    int steps = triangle->steps;
    findings->inside.all = 0;
    for (int edge = 0; edge < 3; ++edge) {
        findings->on_edges[edge].all = 0;
        findings->lengths[edge].all = magnitudes(triangle->edges[edge]);
    }
    for (int row = 0; row < steps; ++row) {
        for (int column = row == 0 ? 1 : 0; column <= steps - row && column < steps; ++column) {  // all but the corners
            Surfels probe = probe_of(triangle, probe_at(steps, column, row));
            reals height = inners(probe.point, triangle->normal);
            int edge = row == 0 ? 0 : column + row == steps ? 1 : column == 0 ? 2 : NONE;

            reals tilt = 1;  // a displaced or folded surface may turn any way
            reals edge_depth = 0;
            if (!triangle->is_displaced) {
                tilt = choose(is_flipped(findings), tilt, magnitudes(crosses(probe.normal, triangle->normal)));
                if (edge != NONE)
                    edge_depth = fabs(inners(offset_from_edge(triangle, edge, probe.point), probe.normal));
            }
            reals to_mesh = fabs(height) + tilt * overshoot_of(triangle, probe.point, height);
            reals hidden = hidden_by(triangle, bend_at(triangle, column, row, height));
            reals error = max(to_mesh + hidden, DEPTH_MARGIN * edge_depth);
            if (edge == NONE) findings->inside.all = max(findings->inside.all, error);
            else findings->on_edges[edge].all = max(findings->on_edges[edge].all, error);
        }
    }
}

// How far the surface's curve along an edge strays from it, in any direction.
INLINE reals curve_error(const Probed *triangle, int edge) {
    Vectors before = vectors_of(0, 0, 0);
    Vectors here = before;
    reals largest = 0;
    for (int i = 0; i <= triangle->steps; ++i) {
        Vectors point = probe_of(triangle, probe_on_edge(triangle->steps, edge, i)).point;
        Vectors after = offset_from_edge(triangle, edge, point);
        reals bend = magnitudes(minus(plus(before, after), times(here, 2)));
        if (i >= 2) largest = max(largest, magnitudes(here) + hidden_by(triangle, bend));
        before = here;
        here = after;
    }
    return largest;
}

// How far from the longest edge the surface under a triangle reaches. That is 0 on a collapsed face.
INLINE reals width_of(const Probed *triangle, const Findings *findings) {
    reals longest = -1;
    reals squared_width = 0;
    for (int edge = 0; edge < 3; ++edge) {
        reals furthest = 0;
        for (int probe = 0; probe < probe_count(triangle->steps); ++probe)
            furthest = max(furthest, squares(offset_from_edge(triangle, edge, probe_of(triangle, probe).point)));
        squared_width = choose(WHERE(findings->lengths[edge].all > longest), furthest, squared_width);
        longest = max(longest, findings->lengths[edge].all);
    }
    return sqrt(squared_width);
}
