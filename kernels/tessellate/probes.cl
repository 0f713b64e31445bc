// Measuring a triangle against samples of the surface, for check.cl.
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
INLINE int probe_at(int steps, int column, int row) { return row * (2 * steps + 3 - row) / 2 + column; }

INLINE int probe_on_edge(int steps, int edge, int i) {
    if (edge == 0) return probe_at(steps, i, 0);
    return edge == 1 ? probe_at(steps, steps - i, i) : probe_at(steps, 0, steps - i);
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

INLINE void set_corners(Probed *triangle, const real3 *corners) {
    triangle->origin = corners[0];
    for (int k = 0; k < 3; ++k) {
        triangle->corners[k] = (corners[k] - corners[0]) * triangle->scale;
        triangle->lengths[k] = magnitude((corners[NEXT(k)] - corners[k]) * triangle->scale);
    }
    real3 area = cross(triangle->corners[1], triangle->corners[2]);
    triangle->normal = squared(area) > 0 ? area / magnitude(area) : (real3)0;
}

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
    real along_slant = 0;
    if (column > 0 && before_long_edge)
        along_row = height_at(triangle, column - 1, row) + height_at(triangle, column + 1, row) - 2 * height;
    if (row > 0 && before_long_edge)
        along_column = height_at(triangle, column, row - 1) + height_at(triangle, column, row + 1) - 2 * height;
    if (column > 0 && row > 0)
        along_slant = height_at(triangle, column - 1, row + 1) + height_at(triangle, column + 1, row - 1) - 2 * height;
    return largest_of(fabs(along_row), fabs(along_column), fabs(along_slant));
}

INLINE real hidden_by(const Probed *triangle, real bend) {
    return (triangle->probe_normals ? HIDDEN_IF_SMOOTH : HIDDEN_IF_DISPLACED) * GREATER(bend - triangle->noise, 0);
}

// ---- Errors

typedef struct {
    real on_edges[3];
    real inside;
    bool is_flipped_inside, is_flipped_on_edge;
} Findings;

INLINE void compare_normals(const Probed *triangle, Findings *findings) {
    int steps = triangle->steps;
    for (int row = 0; row <= steps; ++row) {
        for (int column = 0; column <= steps - row; ++column) {
            bool is_inside = row > 0 && column > 0 && column + row < steps;
            real cosine = inner(vload3(probe_at(steps, column, row), triangle->probe_normals), triangle->normal);
            if (is_inside && cosine < LEAST_INNER_COSINE) findings->is_flipped_inside = true;
            if (!is_inside && cosine < LEAST_EDGE_COSINE) findings->is_flipped_on_edge = true;
        }
    }
}

INLINE void examine_probes(const Probed *triangle, Findings *findings) {
    int steps = triangle->steps;
    if (triangle->probe_normals) compare_normals(triangle, findings);
    bool is_flipped = findings->is_flipped_inside || findings->is_flipped_on_edge;
    for (int row = 0; row < steps; ++row) {
        for (int column = row == 0 ? 1 : 0; column <= steps - row && column < steps; ++column) {  // all but the corners
            int probe = probe_at(steps, column, row);
            real3 point = probe_point(triangle, probe);
            real height = inner(point, triangle->normal);
            int edge = row == 0 ? 0 : column + row == steps ? 1 : column == 0 ? 2 : NONE;

            real tilt = 1;  // a displaced or folded surface may turn any way
            real edge_depth = 0;
            if (triangle->probe_normals) {
                real3 normal = vload3(probe, triangle->probe_normals);
                if (!is_flipped) tilt = magnitude(cross(normal, triangle->normal));
                if (edge != NONE) edge_depth = fabs(inner(offset_from_edge(triangle, edge, point), normal));
            }
            real to_mesh = fabs(height) + tilt * overshoot_of(triangle, point, height);
            real to_surface = DEPTH_MARGIN * edge_depth;
            real hidden = hidden_by(triangle, bend_at(triangle, column, row, height));
            real error = GREATER(to_mesh + hidden, to_surface);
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
