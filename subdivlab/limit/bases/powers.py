"""An extraordinary patch's polynomials, from powers of its subdivision matrix (Stam 1998; Zorin and Kristjansson 2002).

Stam diagonalises that matrix. Powers need no eigenbasis, so they serve creases, corners and darts alike.

Nearly every array here is rows of weights on the patch's control points: its sector's ring, and then its OUTER points.
If `row` measures something on the patch, then `row @ step` measures the same on the patch of half the size.
"""

import numpy as np

from subdivlab.limit.bases.regular import COEFFICIENTS, POWERS
from subdivlab.limit.bases.sectors import (
    CLOSED,
    FINE,
    NEAR,
    OUTER,
    PATCHES_PER_RING,
    RING_CHILDREN,
    SPLINE_RINGS,
    Sector,
    spline_ring_matrices,
    step_matrices,
)
from subdivlab.limit.bases.tips import tip_matrices
from subdivlab.mesh.arrays import Reals

_AXES = ((1, 0), (0, 1))  # as grid points they are the ends of the patch's spokes, and as POWERS they are s and t
_LEAST_SINE = 1e-3  # of the angle between two tangents that are taken to span a plane

# For `_limit_span`.
_MOST_ITERATIONS = 200
_CONVERGED = 1e-13
_MOST_SQUARINGS = 24
_LEAST_RATIO_TO_SQUARE = 0.03  # of a weak mode to a strong one. Squaring beyond it would lose the weak one in rounding


def extraordinary_matrices(sector: Sector, position: int) -> Reals:
    """(matrices, control points, coefficients): three for each spline ring, the tangent plane, and one for each tip."""
    step, first_ring = _step_and_first_ring(sector, position)
    count = len(step)

    # With the limit point taken out, the powers shrink to nothing and no large terms cancel.
    limit = _limit_mask(step)
    shrink = step - limit  # from each row, which turns the eigenvalue 1 into 0
    first_ring[:, 0] -= limit  # from the constant coefficients

    matrices = np.zeros((PATCHES_PER_RING * SPLINE_RINGS + 1, COEFFICIENTS, count))
    rows = first_ring.reshape(-1, count)
    for ring in range(SPLINE_RINGS):
        matrices[PATCHES_PER_RING * ring : PATCHES_PER_RING * (ring + 1)] = rows.reshape(first_ring.shape)
        rows = rows @ shrink

    near = sector.near(np.array([position]))[0]
    spoke_ends = [near[NEAR[sector.sides].index(point)] for point in _AXES]
    spokes = np.eye(count)[spoke_ends] - limit
    plane = _tangent_plane(sector, position, first_ring, shrink)
    linear_terms = [POWERS[sector.sides].index(power) for power in _AXES]
    matrices[-1, linear_terms] = _tangents(sector, spokes, plane, shrink)

    rings = matrices[:-1].reshape(SPLINE_RINGS, *first_ring.shape)
    matrices = np.concatenate([matrices, tip_matrices(sector.sides, rings)])
    matrices[:, 0] += limit
    return np.ascontiguousarray(matrices.swapaxes(1, 2))


def _step_and_first_ring(sector: Sector, position: int) -> tuple[Reals, Reals]:
    """The subdivision matrix, and (RING_CHILDREN, coefficients, control points) for the outermost spline ring."""
    sides = sector.sides
    outer_count = len(OUTER[sides])
    count = sector.ring_size + outer_count
    near = sector.near(np.array([position]))[0]
    sharp_sides = int(sector.sharp_sides(np.array([position]))[0])

    near_and_outer = np.eye(count)[[*near, *range(sector.ring_size, count)]]
    fine = step_matrices(sides, tuple(FINE[sides]))[sharp_sides] @ near_and_outer

    step = np.zeros((count, count))
    rows, columns, weights = sector.ring_matrix()
    np.add.at(step, (rows, columns), weights)
    step[sector.ring_size :] = fine[:outer_count]
    return step, spline_ring_matrices(sides, sharp_sides) @ np.vstack([step[near], fine])


def _limit_mask(step: Reals) -> Reals:
    """The weights of the vertex's limit: the row that a step leaves as it is, and that adds up to 1.

    Adding the second condition to each equation of the first gives  (I - step.T + ones) l = 1,  with one solution.
    """
    count = len(step)
    return np.linalg.solve((np.eye(count) - step).T + 1, np.ones(count))


def _tangent_plane(sector: Sector, position: int, first_ring: Reals, shrink: Reals) -> Reals:
    """The limit of the tangent plane along the patch's diagonal, as two orthonormal rows: along it, and across it."""
    du, dv = _derivatives_on_diagonal(sector.sides, first_ring)
    along = dv + du
    across = dv - du
    is_symmetric = sector.shape == CLOSED or 2 * position + 1 == sector.faces
    if not is_symmetric:
        return _limit_span(np.stack([along, across]), shrink)

    # The diagonal is an axis of symmetry. Rounding must not mix the modes that are even and odd about it.
    reflection = _reflection(sector, position)
    identity = np.eye(len(shrink))
    shrink_even = shrink @ (identity + reflection) / 2
    shrink_odd = shrink @ (identity - reflection) / 2
    return np.vstack([_limit_span(along[None], shrink_even), _limit_span(across[None], shrink_odd)])


def _derivatives_on_diagonal(sides: int, first_ring: Reals) -> Reals:
    """The two derivatives at s = t = 1/4 in the child on the patch's diagonal."""
    child = 2 if sides == 4 else 3
    direction = 1 if sides == 4 else -1  # a triangle's middle child is upside down
    i, j = np.array(POWERS[sides]).T
    monomials = 0.25 ** (i + j - 1.0)
    coefficients = first_ring[RING_CHILDREN.index(child), : len(i)]
    return direction * np.stack([i * monomials, j * monomials]) @ coefficients


def _reflection(sector: Sector, position: int) -> Reals:
    """The matrix that reflects a patch's control points in its diagonal."""
    spokes = sector.spoke_places(2 * position + 1 - np.arange(sector.spokes))
    far_corners = sector.far_corner_places(2 * position - np.arange(sector.far_corners))
    outer = [sector.ring_size + OUTER[sector.sides].index((y, x)) for x, y in OUTER[sector.sides]]
    order = [0, *spokes, *far_corners, *sector.extra_places(), *outer]
    return np.eye(len(order))[order]


def _tangents(sector: Sector, spokes: Reals, plane: Reals, shrink: Reals) -> Reals:
    """The rows for du and dv at the vertex.

    They point along the limits of the patch's two spokes if those span the tangent `plane`. Otherwise they point
    45 degrees to either side of the diagonal.
    """
    directions = np.vstack([_limit_span(spoke[None], shrink) for spoke in spokes])
    in_plane = directions @ plane.T
    if not np.linalg.det(in_plane) > _LEAST_SINE:
        in_plane = np.sqrt(0.5) * np.array([[1, -1], [1, 1]])
    return in_plane @ plane * _tangent_lengths(sector, spokes, directions, shrink)[:, None]


def _tangent_lengths(sector: Sector, spokes: Reals, directions: Reals, shrink: Reals) -> Reals:
    """The length that each spoke would start with, if it had always shrunk at its final rate."""
    rates = np.linalg.norm(directions @ shrink, axis=1)
    # In a closed sector the leading eigenvalues are about 1 / faces**2 apart, so it takes that long for one to win.
    steps = max(SPLINE_RINGS, sector.faces**2) if sector.shape == CLOSED else SPLINE_RINGS
    later = [spoke @ np.linalg.matrix_power(shrink / rate, steps) for spoke, rate in zip(spokes, rates, strict=True)]
    return np.linalg.norm(later, axis=1)


def _limit_span(rows: Reals, step: Reals) -> Reals:
    """The limit of the span of `rows @ step**d`, as orthonormal rows that keep their orientation.

    This is subspace iteration, sped up by squaring the matrix for as long as that is safe.
    """
    basis, _ = _orthonormal(rows)
    power = step @ step  # even powers, in case a mode changes its sign at each step
    squarings = 0
    for _ in range(_MOST_ITERATIONS):
        later, independence = _orthonormal(basis @ power)
        outside_span = later - later @ basis.T @ basis
        if np.abs(outside_span).max() < _CONVERGED:
            break
        basis = later
        strength = np.abs(basis @ power).max() / np.abs(power).max()  # of these modes, against the strongest of all
        if min(independence, strength) > _LEAST_RATIO_TO_SQUARE and squarings < _MOST_SQUARINGS:
            power = power @ power
            power /= np.abs(power).max()
            squarings += 1
    return basis


def _orthonormal(rows: Reals) -> tuple[Reals, float]:
    """Gram-Schmidt on `rows`, and the ratio of the shortest to the longest that it had to normalise."""
    q, r = np.linalg.qr(rows.T)
    signed_lengths = np.diag(r)
    lengths = np.abs(signed_lengths)
    return (q * np.sign(signed_lengths)).T, float(lengths.min() / lengths.max())
