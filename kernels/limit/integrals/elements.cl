// Each patch's mass or stiffness matrix, over its control points (limit/integrals/elements.py). One work-item takes one
// patch, and goes through its listed cells.
//
// A control point's basis function is a row of weights W on the 16 monomials (polynomials.cl). So the nodes only add up
// the monomials' own matrix G, and each polynomial then adds  W G transpose(W)  to an *element*.
//
// A patch is one element. But in a high-valence sector each spline ring has control points of its own, and so is one.
// An element is symmetric, so only a triangle is written, with half of the diagonal. It has a *slot* for each point:
//
//      slot 0    d/2
//      slot 1     x  d/2           The slots are the rows of a compressed sparse matrix. `starts` says where each one's
//      slot 2     x   x  d/2       `values` and `columns` start, and `rows` which control point it belongs to.
//
// Constants: FOR_STIFFNESS, or else it is the mass matrix; those of gauss.cl.

#include "limit/integrals/gauss.cl"

#define MONOMIALS 16

typedef struct {
    wide16 rows[MONOMIALS];
} MonomialMatrix;

typedef union {
    wide16 all;
    wide each[MONOMIALS];
} Monomials;

// The mass matrix integrates  f g.  The stiffness matrix integrates  grad f . grad g,  which in parameters is
//
//      (G f_s g_s - F (f_s g_t + f_t g_s) + E f_t g_t) / |N|**2,  with the first fundamental form E, F, G.
INLINE void add_node(MonomialMatrix *matrix, const Polynomial *p, Node node) {
    SurfaceJet jet = own_jet(p, node.s, node.t);
    wide4 normal = cross(jet.du, jet.dv);
    wide jacobian = sqrt(dot(normal, normal));
    Monomials f = {monomials_at(node.s, node.t)};
    if (!FOR_STIFFNESS) {
        wide16 weighted = node.weight * jacobian * f.all;
        for (int i = 0; i < MONOMIALS; ++i) matrix->rows[i] += f.each[i] * weighted;
        return;
    }

    wide E = dot(jet.du, jet.du);
    wide F = dot(jet.du, jet.dv);
    wide G = dot(jet.dv, jet.dv);
    if (jacobian <= ROUNDING * (E + G)) return;  // where there is no area, there is no energy
    Monomials f_s = {derivative_along(f.all, 1, 0)};
    Monomials f_t = {derivative_along(f.all, 0, 1)};
    wide weight = node.weight / jacobian;
    wide16 with_s = weight * G * f_s.all - weight * F * f_t.all;
    wide16 with_t = weight * E * f_t.all - weight * F * f_s.all;
    for (int i = 0; i < MONOMIALS; ++i) matrix->rows[i] += f_s.each[i] * with_s + f_t.each[i] * with_t;
}

INLINE int triangle_size(int slots) { return slots * (slots + 1) / 2; }

INLINE int element_count_of(global const PatchRecord *record, GaussCell last_cell) {
    return state_holding(record, last_cell.number) + 1;
}

// Adds  W G transpose(W)  for one of a patch's polynomials.
INLINE void add_to_element(global wide *values, global const wide16 *matrices, global const PatchRecord *record,
                           int number, const MonomialMatrix *matrix) {
    for (int i = 0; i < record->point_count; ++i) {
        Monomials weights = {weights_of(matrices, record, number, i)};
        wide16 row = 0;
        for (int k = 0; k < MONOMIALS; ++k) row += weights.each[k] * matrix->rows[k];
        for (int j = 0; j < i; ++j) *values++ += weighted_sum(row, weights_of(matrices, record, number, j));
        *values++ += weighted_sum(row, weights.all) / 2;
    }
}

// The slots and the values of each patch.
KERNEL count_elements(global const PatchRecord *records, global const GaussCell *cells, global const int *first_cells,
                      int patch_count, global long *counts) {
    int patch = get_global_id(0);
    if (patch >= patch_count) return;
    global const PatchRecord *record = records + patch;
    long element_count = element_count_of(record, cells[first_cells[patch + 1] - 1]);
    counts[2 * patch] = element_count * record->point_count;
    counts[2 * patch + 1] = element_count * triangle_size(record->point_count);
}

// For a batch of patches. `counts` have been scanned, and the results start at those of the batch's first patch.
KERNEL integrate_elements(PATCH_DATA_PARAMETERS, PLACEMENT_PARAMETERS, global const Rule *restrict rules,
                          global const GaussCell *restrict cells, global const int *restrict first_cells,
                          global const long *restrict counts, int first_patch, int end_patch, global int *restrict rows,
                          global int *restrict starts, global int *restrict columns, global wide *restrict values) {
    int patch = first_patch + get_global_id(0);
    if (patch >= end_patch) return;
    global const PatchRecord *record = records + patch;
    int end_cell = first_cells[patch + 1];
    int first_value = counts[2 * patch + 1] - counts[2 * first_patch + 1];

    int slot = counts[2 * patch] - counts[2 * first_patch];
    int place = first_value;
    global const int *own_indices = indices + record->first_index;
    for (int element = 0; element < element_count_of(record, cells[end_cell - 1]); ++element) {
        int offset = state_offset_of(record, element * PATCHES_PER_RING);
        for (int i = 0; i < record->point_count; ++i, ++slot) {
            rows[slot] = own_indices[i] + offset;
            starts[slot] = place;
            for (int j = 0; j <= i; ++j, ++place) {
                columns[place] = own_indices[j] + offset;
                values[place] = 0;
            }
        }
    }

    Placement placement = placement_of(shell_of_face, shell_count, apexes, scales, record->param.face);
    for (int next = first_cells[patch]; next < end_cell;) {
        int number = cells[next].number;
        Polynomial p;
        find_polynomial(&p, (PatchData){records, indices, matrices, points}, placement, patch, number);
        MonomialMatrix matrix;
        for (int i = 0; i < MONOMIALS; ++i) matrix.rows[i] = 0;
        for (; next < end_cell && cells[next].number == number; ++next) {
            GaussCell cell = cells[next];
            for (int i = 0; i < cell.order; ++i) {
                for (int j = 0; j < cell.order; ++j) add_node(&matrix, &p, node_of(rules, cell, i, j));
            }
        }
        int first_of_element = first_value + state_holding(record, number) * triangle_size(record->point_count);
        add_to_element(values + first_of_element, matrices, record, number, &matrix);
    }
}
