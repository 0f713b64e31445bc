// The nodes of listed cells, as samples of the surface (limit/integrals/quadrature.py). One work-item takes one cell.
//
// This undoes what locate.cl and rings.cl do: it goes from a polynomial's (s, t) to the Ptex face's (u, v).
//
// Constants: those of gauss.cl.

#include "limit/integrals/gauss.cl"

// An affine map:  origin + s * along_s + t * along_t.
typedef struct {
    wide2 origin, along_s, along_t;
} Axes;

INLINE wide2 mapped(Axes axes, wide s, wide t) { return axes.origin + s * axes.along_s + t * axes.along_t; }

INLINE wide2 corner_of_domain(int corner) {
    corner %= SIDES;
    return (wide2)(corner == 1 || (SIDES == 4 && corner == 2) ? 1 : 0, corner >= 2 ? 1 : 0);
}

// The patch's (x, y) start at its extraordinary vertex, or where its crease does.
INLINE Axes axes_of_patch(PatchParam param) {
    int corner = param.kind == REGULAR ? 0 : param.corner;
    Cell cell = cell_of_patch(param);
    wide2 start = corner_of_domain(corner);
    Axes axes;
    axes.origin = cell.origin + cell.size * start;
    axes.along_s = cell.size * (corner_of_domain(corner + 1) - start);
    axes.along_t = cell.size * (corner_of_domain(corner + SIDES - 1) - start);
    return axes;
}

INLINE Axes axes_of_polynomial(global const PatchRecord *record, int number) {
    wide2 origin = 0;
    wide2 size = 1;
    if (record->param.kind == EXTRAORDINARY) {
        Cell tip = {(wide2)0, ldexp((wide)1, -(number / PATCHES_PER_RING))};
        Cell child = descendant(tip, SIDES, 1, 1 + number % PATCHES_PER_RING);
        origin = child.origin;
        size = child.size;
    } else if (record->param.kind == SINGLE_CREASE) {
        wide narrow = ldexp((wide)1, -1 - sharp_steps_of(record));  // the width of each band but the last
        origin.y = number * narrow;
        size.y = number == BANDS - 1 ? 1 - origin.y : narrow;
    }
    Axes patch = axes_of_patch(record->param);
    return (Axes){mapped(patch, origin.x, origin.y), size.x * patch.along_s, size.y * patch.along_t};
}

KERNEL count_nodes(global const GaussCell *cells, int cell_count, global long *first_nodes) {
    int number = get_global_id(0);
    if (number < cell_count) first_nodes[number] = cells[number].order * cells[number].order;
}

// The weights are shares of the surface's area, or if `in_parameters`, of that of the faces' domains.
KERNEL list_nodes(PATCH_DATA_PARAMETERS, PLACEMENT_PARAMETERS, global const Rule *restrict rules,
                  global const GaussCell *cells, int cell_count, global const long *first_nodes, int in_parameters,
                  global int *faces, global wide *uvs, global wide *weights) {
    int number = get_global_id(0);
    if (number >= cell_count) return;
    GaussCell cell = cells[number];
    int face = records[cell.patch].param.face;
    Placement placement = placement_of(shell_of_face, shell_count, apexes, scales, face);
    Polynomial p;
    find_polynomial(&p, (PatchData){records, indices, matrices, points}, placement, cell.patch, cell.number);
    Axes axes = axes_of_polynomial(records + cell.patch, cell.number);
    wide domain_jacobian = fabs(axes.along_s.x * axes.along_t.y - axes.along_s.y * axes.along_t.x);

    long place = first_nodes[number];
    for (int i = 0; i < cell.order; ++i) {
        for (int j = 0; j < cell.order; ++j, ++place) {
            Node node = node_of(rules, cell, i, j);
            SurfaceJet jet = own_jet(&p, node.s, node.t);
            wide4 normal = cross(jet.du, jet.dv);
            wide area = node.weight * sqrt(dot(normal, normal)) / placement.scale / placement.scale;
            faces[place] = face;
            vstore2(mapped(axes, node.s, node.t), place, uvs);
            weights[place] = in_parameters ? node.weight * domain_jacobian : area;
        }
    }
}
