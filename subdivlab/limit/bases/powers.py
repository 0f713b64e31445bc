"""A leaf's patches at every depth, from powers of its subdivision matrix (Stam 1998; Zorin and Kristjansson 2002)."""

from functools import lru_cache

import numpy as np

from subdivlab.limit.bases.regular import POWERS
from subdivlab.limit.bases.sectors import CLOSED, FINE, NEAR, OUTER, SPLINE_RINGS, Sector, patch_matrices, step_matrix
from subdivlab.mesh.arrays import Reals


@lru_cache(maxsize=256)
def leaf_table(sector: Sector, position: int) -> Reals:
    """(3 * SPLINE_RINGS + 1, ring + OUTER, 16): three polynomials for each depth, and last the tangent plane."""
    size, ring, positions = sector.size, sector.ring_size, np.array([position])
    count, sides = ring + len(OUTER[size]), int(sector.sharp_sides(positions)[0])
    near = sector.near(positions)[0]
    fine = step_matrix(size, sides, tuple(FINE[size])) @ np.eye(count)[[*near, *range(ring, count)]]
    step = np.zeros((count, count))
    rows, columns, weights = sector.ring_matrix()
    np.add.at(step, (rows, columns), weights)
    step[ring:] = fine[: count - ring]

    # With the limit point taken out, the powers shrink to nothing without cancelling.
    limit = np.linalg.solve((np.eye(count) - step).T + 1, np.ones(count))
    shrink = step - limit
    table = np.zeros((3 * SPLINE_RINGS + 1, 16, count))
    first = (patch_matrices(size, sides) @ np.vstack([step[near], fine])).reshape(48, count)
    first[::16] -= limit
    for depth in range(SPLINE_RINGS):
        table[3 * depth : 3 * depth + 3] = first.reshape(3, 16, count)
        first = first @ shrink
    along = [POWERS[size].index(power) for power in ((1, 0), (0, 1))]
    spokes = np.eye(count)[near[[NEAR[size].index(point) for point in ((1, 0), (0, 1))]]] - limit
    du, dv = _on_diagonal(size, table[:3])
    if sector.shape == CLOSED or 2 * position + 1 == sector.faces:
        # The diagonal is an axis of symmetry. Rounding must not mix the modes that are even and odd about it.
        mirror, same = _mirror(sector, position), np.eye(count)
        parts = (dv + du, same + mirror), (dv - du, same - mirror)
        plane = np.vstack([_limit_span(row[None], shrink @ modes / 2) for row, modes in parts])
    else:
        plane = _limit_span(np.stack([dv + du, dv - du]), shrink)
    table[-1, along] = _tangents(sector, spokes, plane, shrink)
    table[:, 0] += limit
    return np.ascontiguousarray(table.swapaxes(1, 2))


def _on_diagonal(size: int, patches: Reals) -> Reals:
    """The two derivatives at a point of the leaf's diagonal, in its middle child. For a triangle both are negated."""
    i, j = np.array(POWERS[size]).T
    scale = 0.25 ** (i + j - 1.0)
    return np.stack([i * scale, j * scale]) @ patches[1 if size == 4 else 2, : len(i)]


def _mirror(sector: Sector, position: int) -> Reals:
    """The matrix that reflects a ring and a leaf's OUTER points in the leaf's diagonal."""
    spokes = 1 + (2 * position + 1 - np.arange(sector.spokes)) % sector.spokes
    far = 1 + sector.spokes + (2 * position - np.arange(sector.faces * (sector.size == 4))) % sector.faces
    extras = sector.ring_size - sector.extras + np.arange(sector.extras)
    outer = [sector.ring_size + OUTER[sector.size].index((y, x)) for x, y in OUTER[sector.size]]
    order = [0, *spokes, *far, *extras, *outer]
    return np.eye(len(order))[order]


def _tangents(sector: Sector, spokes: Reals, plane: Reals, shrink: Reals) -> Reals:
    """Weights for du and dv at the vertex, given the limit of the tangent plane along and across the diagonal.

    They are the tangents of the leaf's two edges where those span that plane, and else another basis of it.
    """
    edges = np.vstack([_limit_span(spoke[None], shrink) for spoke in spokes])
    # The length that an edge's first step would have if it shrank at its final rate from the start.
    rates = np.linalg.norm(edges @ shrink, axis=1)
    steps = max(SPLINE_RINGS, sector.faces**2 * (sector.shape == CLOSED))
    later = [spoke @ np.linalg.matrix_power(shrink / rate, steps) for spoke, rate in zip(spokes, rates, strict=True)]
    lengths = np.linalg.norm(later, axis=1)
    within = edges @ plane.T
    return (
        within @ plane if np.linalg.det(within) > 1e-3 else np.sqrt(0.5) * np.array([[1, -1], [1, 1]]) @ plane
    ) * lengths[:, None]


def _limit_span(rows: Reals, step: Reals) -> Reals:
    """The limit of the span of `rows @ step**d`, as orthonormal rows that keep their orientation."""
    basis, power, squarings = _orthonormal(rows)[0], step @ step, 0  # even powers, in case a mode alternates
    for _ in range(200):
        later, spread = _orthonormal(basis @ power)
        if np.abs(later - later @ basis.T @ basis).max() < 1e-13:
            break
        basis = later
        strength = np.abs(basis @ power).max() / np.abs(power).max()
        if min(spread, strength) > 0.03 and squarings < 24:  # beyond that, a weaker mode would be lost in rounding
            power, squarings = power @ power, squarings + 1
            power /= np.abs(power).max()
    return basis


def _orthonormal(rows: Reals) -> tuple[Reals, float]:
    q, r = np.linalg.qr(rows.T)
    diagonal = np.diag(r)
    return (q * np.sign(diagonal)).T, float(np.abs(diagonal).min() / np.abs(diagonal).max())
