"""Regular patches: from the control points around a face to the coefficients of a polynomial.

Points have grid coordinates in which the face is (0, 0), (1, 0), (1, 1), (0, 1), or (0, 0), (1, 0), (0, 1).
A polynomial is 16 coefficients of s**i * t**j, in the order of `POWERS`.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.numbering import ORIGINS

Point = tuple[int, int]
Field = Callable[[int, int], Reals]  # the weights that make the point at (x, y)

POWERS = {4: [(i, j) for j in range(4) for i in range(4)], 3: [(i, j) for j in range(5) for i in range(5 - j)]}
_HEXAGON = [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]
# What each corner adds to a patch, in steps along its leaving edge and back along its arriving one.
_CORNER_POINTS = {4: [(0, 0), (-1, 0), (-1, 1), (-1, -1)], 3: [(0, 0), (-1, 1), (-1, 0), (0, -1)]}
B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6

# A triangle's corner, for `mirror_matrix`: inside the surface, in one of three faces beside a crease, or between two.
INSIDE, FIRST, MIDDLE, LAST, ALONE = range(5)


def _from_corner(size: int, corner: int, steps: Point) -> Point:
    here, after, before = ORIGINS[size][[corner, (corner + 1) % size, (corner - 1) % size]]
    x, y = (here + steps[0] * (after - here) + steps[1] * (before - here)).tolist()
    return x, y


# A patch's control points, in the order in which they are gathered.
SLOTS = {size: [_from_corner(size, k, steps) for k in range(size) for steps in _CORNER_POINTS[size]] for size in (3, 4)}


def field_of(points: list[Point]) -> Field:
    """Weights over `points`, for those points."""
    identity = np.eye(len(points))
    return lambda x, y: identity[points.index((x, y))]


def subdivided(size: int, coarse: Field) -> Field:
    """A regular grid after one step of Catmull-Clark (size 4) or Loop (size 3)."""

    def curve(fine: int) -> list[tuple[int, float]]:
        at = fine // 2
        return [(at, 1 / 2), (at + 1, 1 / 2)] if fine % 2 else [(at - 1, 1 / 8), (at, 3 / 4), (at + 1, 1 / 8)]

    def quads(x: int, y: int) -> Reals:
        return np.sum([a * b * coarse(i, j) for (i, a), (j, b) in product(curve(x), curve(y))], axis=0)

    def triangles(x: int, y: int) -> Reals:
        if not x % 2 and not y % 2:
            return 5 / 8 * coarse(x // 2, y // 2) + _ring_sum(coarse, x // 2, y // 2) / 16
        ends = [(x + i, y + j) for i, j in _HEXAGON if not (x + i) % 2 and not (y + j) % 2]
        wings = [(x + i, y + j) for i, j in [(1, 1), (-1, 2), (-2, 1), (-1, -1), (1, -2), (2, -1)]]
        weighted = [(3 / 8, end) for end in ends] + [(1 / 8, (i, j)) for i, j in wings if not i % 2 and not j % 2]
        return np.sum([weight * coarse(i // 2, j // 2) for weight, (i, j) in weighted], axis=0)

    return quads if size == 4 else triangles


@cache
def spline_matrix(size: int) -> Reals:
    """(16, slots): the bicubic B-spline, or the quartic box spline, of a regular face."""
    if size == 4:
        return np.array([[B_SPLINE[i, x + 1] * B_SPLINE[j, y + 1] for x, y in SLOTS[4]] for i, j in POWERS[4]])
    # A quartic is fixed by its values on the grid of level 2, and its coefficients are twelfths.
    fine = subdivided(3, subdivided(3, field_of(SLOTS[3])))
    values = [fine(x, y) / 2 + _ring_sum(fine, x, y) / 12 for x, y in POWERS[3]]
    monomials = [[(x / 4) ** i * (y / 4) ** j for i, j in POWERS[3]] for x, y in POWERS[3]]
    return np.vstack([np.round(12 * np.linalg.solve(monomials, values)) / 12, np.zeros(12)])


def linear_matrix(size: int) -> Reals:
    """(16, size): linear interpolation between a face's corners."""
    rows = {(0, 0): [1, 0, 0, 0], (1, 0): [-1, 1, 0, 0], (0, 1): [-1, 0, 0, 1], (1, 1): [1, -1, 1, -1]}
    if size == 3:
        rows = {(0, 0): [1, 0, 0], (1, 0): [-1, 1, 0], (0, 1): [-1, 0, 1]}
    matrix = np.zeros((16, size))
    matrix[[POWERS[size].index(power) for power in rows]] = list(rows.values())
    return matrix


@cache
def mirror_matrix(size: int, code: int) -> Reals:
    """(slots, slots): supplies the points beyond infinitely sharp edges, so that regular masks give the crease rules.

    A quad's `code` has bit k set if its edge k is sharp. A triangle's has a digit in base 5 for each corner.
    """
    matrix = np.eye(len(SLOTS[size]))

    def row(corner: int, steps: Point) -> int:
        return SLOTS[size].index(_from_corner(size, corner, steps))

    for k in range(size):
        if size == 4 and code >> k & 1:
            for along in range(-1, 3):
                matrix[row(k, (along, -1))] = 2 * matrix[row(k, (along, 0))] - matrix[row(k, (along, 1))]
        elif size == 3:
            ring = [row(k, steps) for steps in _HEXAGON]
            # Each missing neighbour completes a parallelogram with the two before it, going one way or the other.
            missing = [[], [(4, 1), (5, -1)], [(3, 1), (4, -1)], [(2, 1), (3, -1)], [(2, 1), (3, 1), (5, -1), (4, -1)]]
            for j, way in missing[code // 5**k % 5]:
                matrix[ring[j]] = matrix[row(k, (0, 0))] + matrix[ring[(j - way) % 6]] - matrix[ring[(j - 2 * way) % 6]]
    return matrix


def _ring_sum(field: Field, x: int, y: int) -> Reals:
    return np.sum([field(x + i, y + j) for i, j in _HEXAGON], axis=0)
