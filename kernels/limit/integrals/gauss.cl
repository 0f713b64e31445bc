// Integrating over one cell of one polynomial, by a product of two rules on [0, 1] (limit/integrals/gauss.py).
//
//      t                         t
//      +---------+               +                 A triangle is a square with its right side collapsed (Duffy 1982).
//      | .  .  . |               | .\              So each column of nodes is squeezed, and so are their weights.
//      | .  .  . |               | . :\
//      | .  .  . |               | . : :\          The nodes of a column are taken NODE_LANES at a time.
//      +---------+ s             +--------+ s
//
// Constants: NODE_LANES, 1 or MOST_NODES; those of jets.cl, for one lane of points in the device's widest type.

#include "limit/cells.cl"
#include "limit/jets.cl"
#include "limit/monomials.cl"
#include <subdivlab.limit.integrals.gauss:RuleNumber>
#include <subdivlab.limit.integrals.gauss:rule_type>
#include <subdivlab.limit.integrals.cells:gauss_cell_type>

typedef JOINED(WIDE, 4) wide4;

#if NODE_LANES == 1
typedef wide column;
INLINE column load_column(global const wide *numbers) { return *numbers; }
INLINE wide sum_of(column x) { return x; }
#define ONLY_IF(condition, x) ((condition) ? (x) : 0)
#else
typedef JOINED(WIDE, 8) column;
INLINE column load_column(global const wide *numbers) { return vload8(0, numbers); }
INLINE wide sum_of(column x) {
    wide4 halves = x.lo + x.hi;
    return (halves.x + halves.z) + (halves.y + halves.w);
}
#define ONLY_IF(condition, x) select((column)0, x, condition)
#endif

// Tangents count as parallel if the sine of their angle, or the ratio of their lengths, is lost in rounding.
#define ROUNDING (sizeof(wide) == sizeof(float) ? 0x1p-21f : 0x1p-44f)

// The kernel parameters that say where the points are measured from, and in what unit (limit/integrals/cells.py).
#define PLACEMENT_PARAMETERS                                                                           \
    global const int *restrict shell_of_face, int shell_count, global const wide *restrict apexes, \
        global const wide *restrict scales

typedef struct {
    wide4 apex;
    wide scale;
} Placement;

// That of a Ptex face in this launch's frame.
INLINE Placement placement_of(PLACEMENT_PARAMETERS, int face) {
    long frame = get_global_id(1);
    return (Placement){(wide4)(vload3(frame * shell_count + shell_of_face[face], apexes), 0), scales[frame]};
}

// One of a patch's polynomials, relative to the apex, and scaled so that products neither overflow nor vanish.
INLINE void find_polynomial(Polynomial *p, PatchData data, Placement placement, int patch, int number) {
    *p = polynomial_of(data, patch, number, 0);
    p->vectors[0] -= placement.apex;
#define SCALE_COEFFICIENT(i, unused) p->vectors[i] *= placement.scale;
    UNROLLED_16(SCALE_COEFFICIENT)
}

// A high-valence sector has a set of control points for each spline ring. This is the set that a polynomial is made of.
INLINE int state_holding(global const PatchRecord *record, int number) {
    return record->state_rows != 0 ? number / PATCHES_PER_RING : 0;
}

// ---- One node at a time

// A node of a product rule, in the polynomial's own coordinates.
typedef struct {
    wide s, t, weight;
} Node;

// The height of the column of nodes at `across`, as a share of the cell's.
INLINE wide height_at(wide across) { return SIDES == 3 ? 1 - across : 1; }

INLINE Node node_of(global const Rule *rules, GaussCell listed, int i, int j) {
    Cell cell = descendant(whole_domain(), SIDES, listed.depth, listed.path);
    global const Rule *rule = rules + listed.order;
    wide height = cell.size * height_at(rule->nodes[i]);
    Node node;
    node.s = cell.origin.x + cell.size * rule->nodes[i];
    node.t = cell.origin.y + height * rule->nodes[j];
    node.weight = listed.factor * cell.size * rule->weights[i] * height * rule->weights[j];
    return node;
}

// ---- A column of nodes at a time

// A vector at each node of a column.
typedef struct {
    column x, y, z;
} Vectors;

INLINE column dots(Vectors a, Vectors b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

INLINE Vectors crosses(Vectors a, Vectors b) {
    return (Vectors){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// c0 + c1 t + c2 t**2 + ..., for a degree of 2, 3 or 4.
INLINE Vectors curve_at(int degree, column t, wide4 c0, wide4 c1, wide4 c2, wide4 c3, wide4 c4) {
#define LEADING_TERMS(k) (degree == 2 ? (column)c2.k : c2.k + t * (degree == 3 ? (column)c3.k : c3.k + t * c4.k))
#define HORNER(k) (c0.k + t * (c1.k + t * LEADING_TERMS(k)))
    return (Vectors){HORNER(x), HORNER(y), HORNER(z)};
}

// Integrals over a cell. x is the point, relative to the apex, and N is the cross product of its tangents.
typedef struct {
    wide4 area;    // of (x, 1) |N|: the first moments of the area, and then the area
    wide4 volume;  // of (3/4 x, 1) x . N / 3: the same for the cone from the apex to the cell
    wide energy;   // of (E + G) / |N|, which is the Dirichlet energy of s and t. E and G are the tangents' squares
    wide squares;  // of E + G, which says how large the rounding errors of the area are
} Integrals;

// The compiler drops the work for whichever integrals the caller does not read.
INLINE Integrals integrate_cell(const Polynomial *p, Cell cell, global const Rule *rule) {
    Vectors area_moments = {0, 0, 0};
    Vectors volume_moments = {0, 0, 0};
    column area = 0, flux = 0, energy = 0, squares = 0;
    for (int i = 0; i < rule->count; ++i) {
        wide s = cell.origin.x + cell.size * rule->nodes[i];
        wide height = cell.size * height_at(rule->nodes[i]);
        CurveJet r0 = row_at(p, 0, s);
        CurveJet r1 = row_at(p, 1, s);
        CurveJet r2 = row_at(p, 2, s);
        CurveJet r3 = row_at(p, 3, s);
        CurveJet r4 = SIDES == 3 ? row_at(p, 4, s) : r3;  // a quad has no such row, and does not use it

        for (int j = 0; j < MOST_NODES && j < rule->count; j += NODE_LANES) {
            column t = cell.origin.y + height * load_column(rule->nodes + j);
            column weight = cell.size * rule->weights[i] * height * load_column(rule->weights + j);
            int degree = degree_beside(0);
            Vectors x = curve_at(degree, t, r0.value, r1.value, r2.value, r3.value, r4.value);
            Vectors x_s = curve_at(degree_beside(1), t, r0.first, r1.first, r2.first, r3.first, r4.first);
            Vectors x_t = curve_at(degree - 1, t, r1.value, 2 * r2.value, 3 * r3.value, 4 * r4.value, 0);
            Vectors normal = crosses(x_s, x_t);
            column jacobian = sqrt(dots(normal, normal));
            column square = dots(x_s, x_s) + dots(x_t, x_t);

            column own_area = weight * jacobian;
            area += own_area;
            area_moments.x += own_area * x.x;
            area_moments.y += own_area * x.y;
            area_moments.z += own_area * x.z;

            column own_flux = weight * dots(x, normal);
            flux += own_flux;
            volume_moments.x += own_flux * x.x;
            volume_moments.y += own_flux * x.y;
            volume_moments.z += own_flux * x.z;

            squares += weight * square;
            energy += ONLY_IF(jacobian > ROUNDING * square, weight * square / jacobian);
        }
    }
    Integrals sums;
    sums.area = (wide4)(sum_of(area_moments.x), sum_of(area_moments.y), sum_of(area_moments.z), sum_of(area));
    sums.volume.xyz = (wide3)(sum_of(volume_moments.x), sum_of(volume_moments.y), sum_of(volume_moments.z)) / 4;
    sums.volume.w = sum_of(flux) / 3;
    sums.energy = sum_of(energy);
    sums.squares = sum_of(squares);
    return sums;
}
