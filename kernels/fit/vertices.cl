// The cage's part of a Newton step (fit/newton.py). One work-item takes one vertex.
//
// A vertex's edges are `starts[vertex]` up to `starts[vertex + 1]` in the arrays `neighbours`, `edge_weights` and
// `couplings`. `loads` has a frame for each Load, with what the springs put on each vertex.
//
// Constants: REAL, WIDE.

#include "fit/vectors.cl"
#include <subdivlab.fit.newton:Load>

typedef REAL real;
typedef JOINED(WIDE, 4) wide4;

#define AS_WIDE3 JOINED(convert_, JOINED(WIDE, 3))
#define AS_REAL3 JOINED(convert_, JOINED(REAL, 3))

#define EDGE_PARAMETERS int vertex_count, global const int *restrict starts, global const int *restrict neighbours

// A row of the springs' matrix adds up to a vertex's load. This much of that is on the diagonal, for bicubic B-splines.
#define DIAGONAL_SHARE 0.25f

// The damping of a vertex's step, and of the difference from each neighbour's, for each unit of `looseness_of`.
#define STEP_DAMPING 0.004f
#define STRAIN_DAMPING 0.0075f

INLINE wide3 load_on(global const real *loads, int load, int vertex_count, long vertex) {
    return AS_WIDE3(vload3((long)load * vertex_count + vertex, loads));
}

// The springs' matrix, with each row's sum on the diagonal.
INLINE Symmetric lumped_block(global const real *loads, int vertex_count, long vertex) {
    Symmetric block = {load_on(loads, DIAGONAL, vertex_count, vertex), load_on(loads, MIXED, vertex_count, vertex)};
    return block;
}

// The weight of a vertex's springs, times their length in units of its edges. The further points are from the surface,
// the less its tangent planes say about a step.
INLINE wide looseness_of(global const real *loads, global const float *edge_lengths, int vertex_count, long vertex) {
    return fabs(load_on(loads, WEIGHT_AND_TENSION, vertex_count, vertex).y) / edge_lengths[vertex];
}

// The inverse of `m` plus `ridge` times the identity. Where rounding or an edit has left `m` indefinite, only its
// diagonal counts.
INLINE Symmetric inverse_of(Symmetric m, wide ridge) {
    const wide least_ridge = 1e-5f;  // of the trace, which keeps the rounding of float32 small
    wide3 diagonal = fabs(m.diagonal) + ridge;
    wide trace = diagonal.x + diagonal.y + diagonal.z;
    if (!(trace > 0)) return (Symmetric){(wide3)0, (wide3)0};
    diagonal = diagonal / trace + least_ridge;
    wide3 mixed = m.mixed / trace;

    Symmetric cofactors = {diagonal.yzx * diagonal.zxy - mixed * mixed, mixed.yzx * mixed.zxy - diagonal * mixed};
    wide determinant = times_symmetric(cofactors, (wide3)(diagonal.x, mixed.z, mixed.y)).x;
    if (!(determinant > 0 && cofactors.diagonal.z > 0)) return (Symmetric){1 / (diagonal * trace), (wide3)0};
    return (Symmetric){cofactors.diagonal / (determinant * trace), cofactors.mixed / (determinant * trace)};
}

// Writes the equation's right side, the terms of its matrix that are not the springs', and the preconditioner. That is
// zero at a vertex that is not free, which so never moves.
KERNEL assemble(EDGE_PARAMETERS, global const float *edge_weights, global const float *edge_lengths,
                global const uchar *is_free, global const real *loads, global const wide *movement, float stiffness,
                float recoil, float damping, global wide *couplings, global wide *ridges, global wide *right_side,
                global wide *blocks) {
    long vertex = get_global_id(0);
    if (vertex >= vertex_count) return;
    wide looseness = looseness_of(loads, edge_lengths, vertex_count, vertex);
    wide ridge = damping * STEP_DAMPING * looseness;
    ridges[vertex] = ridge;

    wide3 force = load_on(loads, FORCE, vertex_count, vertex);
    wide3 own_movement = vload3(vertex, movement);
    wide all_couplings = 0;
    for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
        int other = neighbours[edge];
        wide edge_looseness = (looseness + looseness_of(loads, edge_lengths, vertex_count, other)) / 2;
        wide coupling = (wide)stiffness * edge_weights[edge] + damping * STRAIN_DAMPING * edge_looseness;
        force -= (wide)recoil * edge_weights[edge] * (own_movement - vload3(other, movement));
        couplings[edge] = coupling;
        all_couplings += coupling;
    }
    vstore3(force, vertex, right_side);

    Symmetric lumped = lumped_block(loads, vertex_count, vertex);
    Symmetric block = {DIAGONAL_SHARE * lumped.diagonal, DIAGONAL_SHARE * lumped.mixed};
    Symmetric none = {(wide3)0, (wide3)0};
    write_symmetric(blocks, vertex, is_free[vertex] ? inverse_of(block, ridge + all_couplings) : none);
}

// Completes the matrix's product with a `direction`, from the springs' part of it. With none, they are lumped.
KERNEL add_couplings(EDGE_PARAMETERS, global const wide *restrict couplings, global const wide *restrict ridges,
                     global const wide *restrict direction, global const wide *restrict of_springs,
                     global const real *restrict loads, global wide *restrict product) {
    long vertex = get_global_id(0);
    if (vertex >= vertex_count) return;
    wide3 own = vload3(vertex, direction);
    wide3 sum = ridges[vertex] * own;
    sum += of_springs ? vload3(vertex, of_springs) : times_symmetric(lumped_block(loads, vertex_count, vertex), own);
    for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
        sum += couplings[edge] * (own - vload3(neighbours[edge], direction));
    }
    vstore3(sum, vertex, product);
}

// The share of a vertex's height that the points decide, and not the stiffness. This is a fit to the exact share for
// bicubic B-splines on an endless grid, averaged over all frequencies.
INLINE wide freedom_of(wide weight, wide stiffness) {
    return weight > 0 ? 1 / (1 + 3.4f * pow((float)(stiffness / weight), 0.62f)) : 0;
}

// `tallies` gets the vertex's share of the roughness, of the degrees of freedom, and of the energy that the step saves.
KERNEL take_step(EDGE_PARAMETERS, global const float *edge_weights, global const uchar *is_free,
                 global const real *loads, float stiffness, global const wide *right_side, global const wide *step,
                 global const wide *movement, global const real *first_points, global wide *new_movement,
                 global real *points, global wide4 *tallies) {
    long vertex = get_global_id(0);
    if (vertex >= vertex_count) return;
    wide3 own = vload3(vertex, movement) + vload3(vertex, step);
    vstore3(own, vertex, new_movement);
    vstore3(AS_REAL3(AS_WIDE3(vload3(vertex, first_points)) + own), vertex, points);

    wide roughness = 0;
    wide all_weights = 0;
    for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
        wide3 difference = own - (vload3(neighbours[edge], movement) + vload3(neighbours[edge], step));
        roughness += edge_weights[edge] * inner3(difference, difference) / 2;  // the other end has the other half
        all_weights += edge_weights[edge];
    }
    wide weight = is_free[vertex] ? load_on(loads, WEIGHT_AND_TENSION, vertex_count, vertex).x : 0;
    wide saving = inner3(vload3(vertex, step), vload3(vertex, right_side));
    tallies[vertex] = (wide4)(roughness, freedom_of(weight, stiffness * all_weights), saving, 0);
}
