// How an integral changes with the control points (limit/integrals/gradients.py). One work-item takes one patch, and
// goes through its listed cells.
//
// The integrand is a *density*  f = a x + b y + c z + d,  given as (a, b, c, d) for each shell. If the surface x
// moves by m, and N = x_s × x_t has the direction n, then the integral of f changes by that of
//
//      over the solid      f N . m
//      over the area       |N| (a, b, c) . m  +  f (x_t × n) . m_s  +  f (n × x_s) . m_t
//
// With each monomial as m, the nodes add up the gradient of a polynomial's coefficients. The patch's matrix takes that
// to its *slots* (limit/table/transposed.py), which have three numbers each.
//
// Constants: OVER_SOLID, or else it is over the area; those of gauss.cl.

#include "limit/integrals/gauss.cl"

// A number for each of the 16 coefficients of x, of y and of z.
typedef struct {
    wide16 x, y, z;
} CoefficientGradient;

INLINE void add_product(CoefficientGradient *gradient, wide4 vector, wide16 monomials) {
    gradient->x += vector.x * monomials;
    gradient->y += vector.y * monomials;
    gradient->z += vector.z * monomials;
}

INLINE void add_node(CoefficientGradient *gradient, const Polynomial *p, Node node, wide4 density) {
    SurfaceJet jet = own_jet(p, node.s, node.t);
    wide4 normal = cross(jet.du, jet.dv);
    wide mass = node.weight * (dot(density.xyz, jet.point.xyz) + density.w);
    wide16 monomials = monomials_at(node.s, node.t);
    if (OVER_SOLID) {
        add_product(gradient, mass * normal, monomials);
        return;
    }

    wide jacobian = sqrt(dot(normal, normal));
    if (jacobian <= ROUNDING * (dot(jet.du, jet.du) + dot(jet.dv, jet.dv))) return;  // it has no normal
    add_product(gradient, node.weight * jacobian * density, monomials);
    add_product(gradient, mass / jacobian * cross(jet.dv, normal), derivative_along(monomials, 1, 0));
    add_product(gradient, mass / jacobian * cross(normal, jet.du), derivative_along(monomials, 0, 1));
}

KERNEL integrate_gradients(PATCH_DATA_PARAMETERS, PLACEMENT_PARAMETERS, global const Rule *restrict rules,
                           global const GaussCell *restrict cells, global const int *restrict first_cells,
                           int patch_count, global const wide *restrict densities,
                           global const char *restrict outward_signs, global const int *restrict first_slots,
                           global wide *restrict slots) {
    int patch = get_global_id(0);
    if (patch >= patch_count) return;
    global const PatchRecord *record = records + patch;
    Placement placement = placement_of(shell_of_face, shell_count, apexes, scales, record->param.face);
    wide4 density = vload4(shell_of_face[record->param.face], densities);
    if (OVER_SOLID) density *= (wide)outward_signs[record->param.face];

    slots += 3L * first_slots[patch];
    int state_count = record->state_rows == 0 ? 1 : SPLINE_RINGS;
    for (int i = 0; i < 3 * state_count * record->point_count; ++i) slots[i] = 0;

    int end_cell = first_cells[patch + 1];
    for (int next = first_cells[patch]; next < end_cell;) {
        int number = cells[next].number;
        Polynomial p;
        find_polynomial(&p, (PatchData){records, indices, matrices, points}, placement, patch, number);
        CoefficientGradient gradient = {0, 0, 0};
        for (; next < end_cell && cells[next].number == number; ++next) {
            GaussCell cell = cells[next];
            for (int i = 0; i < cell.order; ++i) {
                for (int j = 0; j < cell.order; ++j) add_node(&gradient, &p, node_of(rules, cell, i, j), density);
            }
        }

        global wide *slot = slots + 3 * state_holding(record, number) * record->point_count;
        for (int i = 0; i < record->point_count; ++i, slot += 3) {
            wide16 weights = weights_of(matrices, record, number, i);
            slot[0] += weighted_sum(weights, gradient.x);
            slot[1] += weighted_sum(weights, gradient.y);
            slot[2] += weighted_sum(weights, gradient.z);
        }
    }
}
