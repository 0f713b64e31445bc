"""Regular patches: from the control points around a face to the coefficients of a polynomial.

Points have grid coordinates (x, y), in which the face's first corner is (0, 0). The control points are gathered corner
by corner, four for each, into these `SLOTS`:

     y
     2   15  13  14  11          11  10                  A triangle's grid is sheared. Its edges run along x,
     1    2  12---8   9           1   8   9              along y, and from upper left to lower right.
              |   |                   | \\
     0    1   0---4  10           2   0---4   7
    -1    3   6   5   7               3   5   6
         -1   0   1   2          -1   0   1   2  x

A polynomial is 16 coefficients of s**i * t**j, in the order of `POWERS`. A triangle's quartic needs only 15 of them.
Throughout, `sides` is 4 for Catmull-Clark and 3 for Loop.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache, partial

import numpy as np

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.rules.weights import (
    LOOP_END_WEIGHT,
    LOOP_WING_WEIGHT,
    SPLINE_EDGE_MASK,
    SPLINE_VERTEX_MASK,
    loop_limit_mask,
    neighbour_weight,
)

GridPoint = tuple[int, int]
GridWeights = Callable[[int, int], Reals]  # for the point at (x, y), the weights that make it from some given points

COEFFICIENTS = 16
# By the number of sides: the exponents (i, j) of each coefficient.
POWERS = {
    4: [(i, j) for j in range(4) for i in range(4)],
    3: [(i, j) for j in range(5) for i in range(5 - j)],
}
# One segment of a uniform cubic B-spline: from its four points to the coefficients of 1, s, s**2 and s**3.
B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6

# In a grid of triangles: the steps to a point's neighbours, counter-clockwise, and to the next nearest points.
_HEXAGON = [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]
_SECOND_HEXAGON = [(1, 1), (-1, 2), (-2, 1), (-1, -1), (1, -2), (2, -1)]

# What each corner adds to a patch, in steps along its leaving edge and back along its arriving one.
_CORNER_POINTS = {4: [(0, 0), (-1, 0), (-1, 1), (-1, -1)], 3: [(0, 0), (-1, 1), (-1, 0), (0, -1)]}


class TriangleCase(IntEnum):
    """Where a triangle is, seen from one of its corners."""

    INSIDE = 0  # the surface
    FIRST = 1  # of the three faces on one side of a crease
    MIDDLE = 2
    LAST = 3
    ALONE = 4  # between two sharp edges


# For each case, the neighbours that lie beyond the sharp edges. Each is (missing, beside, opposite) as places in
# _HEXAGON, where the triangle itself is between 0 and 1. They are filled in in this order.
_MISSING_NEIGHBOURS: dict[int, list[tuple[int, int, int]]] = {
    TriangleCase.INSIDE: [],
    TriangleCase.FIRST: [(4, 3, 2), (5, 0, 1)],
    TriangleCase.MIDDLE: [(3, 2, 1), (4, 5, 0)],
    TriangleCase.LAST: [(2, 1, 0), (3, 4, 5)],
    TriangleCase.ALONE: [(2, 1, 0), (3, 2, 1), (5, 0, 1), (4, 5, 0)],
}


def _from_corner(sides: int, corner: int, steps: GridPoint) -> GridPoint:
    """The point that is some steps from a corner, along its leaving edge and back along its arriving one."""
    here = ORIGINS[sides][corner]
    leaving = ORIGINS[sides][(corner + 1) % sides] - here
    back = ORIGINS[sides][(corner - 1) % sides] - here
    x, y = (here + steps[0] * leaving + steps[1] * back).tolist()
    return x, y


def _slots(sides: int) -> list[GridPoint]:
    return [_from_corner(sides, corner, steps) for corner in range(sides) for steps in _CORNER_POINTS[sides]]


SLOTS = {3: _slots(3), 4: _slots(4)}


# ---- Subdividing a regular grid


def given_points(points: list[GridPoint]) -> GridWeights:
    """The grid of `points`, in which each has the weight 1 for itself."""
    identity = np.eye(len(points))
    return lambda x, y: identity[points.index((x, y))]


def subdivided(sides: int, coarse: GridWeights) -> GridWeights:
    """A regular grid after one step. The old point (x, y) becomes (2 x, 2 y)."""
    return partial(_catmull_clark_point if sides == 4 else _loop_point, coarse)


def _catmull_clark_point(coarse: GridWeights, x: int, y: int) -> Reals:
    terms = []
    for old_x, weight_x in _curve_stencil(x):
        for old_y, weight_y in _curve_stencil(y):
            terms.append(weight_x * weight_y * coarse(old_x, old_y))
    return np.sum(terms, axis=0)


def _curve_stencil(new: int) -> list[tuple[int, float]]:
    """The old points of a B-spline curve that make a new one, with their weights."""
    old = new // 2
    if new % 2 == 0:
        return list(zip((old - 1, old, old + 1), SPLINE_VERTEX_MASK, strict=True))
    return list(zip((old, old + 1), SPLINE_EDGE_MASK, strict=True))


def _loop_point(coarse: GridWeights, x: int, y: int) -> Reals:
    if _is_old(x, y):
        valence = len(_HEXAGON)
        weight = float(neighbour_weight(valence, triangles=True))
        return (1 - valence * weight) * coarse(x // 2, y // 2) + weight * _sum_of_neighbours(coarse, x // 2, y // 2)

    def sum_of_old_points(steps: list[GridPoint]) -> Reals:
        around = [(x + i, y + j) for i, j in steps]
        return np.sum([coarse(i // 2, j // 2) for i, j in around if _is_old(i, j)], axis=0)

    # Of an edge point's neighbours, two are old: the edge's ends. So are two of the next nearest: its wings.
    return LOOP_END_WEIGHT * sum_of_old_points(_HEXAGON) + LOOP_WING_WEIGHT * sum_of_old_points(_SECOND_HEXAGON)


def _is_old(x: int, y: int) -> bool:
    return x % 2 == 0 and y % 2 == 0


def _sum_of_neighbours(grid: GridWeights, x: int, y: int) -> Reals:
    return np.sum([grid(x + i, y + j) for i, j in _HEXAGON], axis=0)


# ---- Polynomials


@cache
def spline_matrix(sides: int) -> Reals:
    """(coefficients, slots): the bicubic B-spline, or the quartic box spline, of a regular face."""
    return _bicubic_matrix() if sides == 4 else _box_spline_matrix()


def _bicubic_matrix() -> Reals:
    """The tensor product of two curves, whose four points are at -1, 0, 1 and 2."""
    return np.array([[B_SPLINE[i, x + 1] * B_SPLINE[j, y + 1] for x, y in SLOTS[4]] for i, j in POWERS[4]])


def _box_spline_matrix() -> Reals:
    """A quartic is fixed by 15 values, and after two steps the face has just 15 vertices. Fit it to their limits."""
    grid = subdivided(3, subdivided(3, given_points(SLOTS[3])))
    vertices = [(x, y) for y in range(5) for x in range(5 - y)]
    own, neighbour = loop_limit_mask(len(_HEXAGON))
    limits = [own * grid(x, y) + neighbour * _sum_of_neighbours(grid, x, y) for x, y in vertices]
    monomials = [[(x / 4) ** i * (y / 4) ** j for i, j in POWERS[3]] for x, y in vertices]
    fitted = np.linalg.solve(monomials, limits)

    # The exact coefficients are twelfths (Stam 1998), so the fit's rounding errors can be taken out.
    matrix = np.zeros((COEFFICIENTS, len(SLOTS[3])))
    matrix[: len(fitted)] = np.round(12 * fitted) / 12
    return matrix


def linear_matrix(sides: int) -> Reals:
    """(coefficients, corners): linear interpolation between a face's corners."""
    if sides == 4:
        by_power = {(0, 0): [1, 0, 0, 0], (1, 0): [-1, 1, 0, 0], (0, 1): [-1, 0, 0, 1], (1, 1): [1, -1, 1, -1]}
    else:
        by_power = {(0, 0): [1, 0, 0], (1, 0): [-1, 1, 0], (0, 1): [-1, 0, 1]}
    matrix = np.zeros((COEFFICIENTS, sides))
    for power, weights in by_power.items():
        matrix[POWERS[sides].index(power)] = weights
    return matrix


# ---- Infinitely sharp edges


@cache
def mirror_matrix(sides: int, code: int) -> Reals:
    """(slots, slots): supplies phantom points beyond sharp edges, such that the regular masks give the crease rules.

    A quad's `code` has bit k set if its edge k is sharp. A triangle's digits are its corners' TriangleCases.
    """
    matrix = np.eye(len(SLOTS[sides]))
    base = len(TriangleCase)
    for corner in range(sides):
        if sides == 3:
            _complete_hexagon(matrix, corner, case=code // base**corner % base)
        elif code & (1 << corner):
            _reflect_through_edge(matrix, corner)
    return matrix


def _reflect_through_edge(matrix: Reals, corner: int) -> None:
    """Each point beyond a quad's edge is the reflection of the one within, through the point between them."""
    for along in (-1, 0, 1, 2):
        beyond, on_edge, within = (_slot(4, corner, (along, across)) for across in (-1, 0, 1))
        matrix[beyond] = 2 * matrix[on_edge] - matrix[within]


def _complete_hexagon(matrix: Reals, corner: int, case: int) -> None:
    """Each missing neighbour of a triangle's corner completes a parallelogram with the triangle next to it."""
    centre = _slot(3, corner, (0, 0))
    ring = [_slot(3, corner, steps) for steps in _HEXAGON]
    for missing, beside, opposite in _MISSING_NEIGHBOURS[case]:
        matrix[ring[missing]] = matrix[centre] + matrix[ring[beside]] - matrix[ring[opposite]]


def _slot(sides: int, corner: int, steps: GridPoint) -> int:
    return SLOTS[sides].index(_from_corner(sides, corner, steps))
