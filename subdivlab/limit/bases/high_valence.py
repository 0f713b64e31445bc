"""Vertices of high valence, where matrix powers would be quadratic. Their points are subdivided instead.

One sparse matrix takes a *state* from each depth to the next. For each sector the state is

    [ where the vertex was a step ago | its ring, relative to that | the ring's leading modes ]

and for each leaf it is [ its FINE points, relative to the same | du and dv at the vertex ].
"""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from subdivlab.limit.bases.regular import POWERS
from subdivlab.limit.bases.sectors import (
    CLOSED,
    FINE,
    OUTER,
    SPLINE_RINGS,
    Entries,
    Sector,
    joined,
    patch_matrices,
    step_matrix,
)
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.rules.creases import SMOOTH


class Hubs(NamedTuple):
    """Sectors of one kind and their leaves."""

    step: Any  # a square SciPy matrix over the state
    start: Any  # a SciPy matrix that makes the state at depth 0 from the control points
    columns: Indices  # for each leaf, the entries of the state that `hub_table` weighs


@cache
def hub_table(size: int, sharp_sides: int) -> Reals:
    """Like `leaf_table`, but over the state one step below each depth."""
    patches = patch_matrices(size, sharp_sides)
    table = np.zeros((3 * SPLINE_RINGS + 1, patches.shape[2] + 3, 16))
    table[:-1, 1:-2] = np.tile(patches.swapaxes(1, 2), (SPLINE_RINGS, 1, 1))
    table[-1, -2, POWERS[size].index((1, 0))] = table[-1, -1, POWERS[size].index((0, 1))] = 1
    return table


def hubs(sector: Sector, rings: Indices, owners: Indices, positions: Indices, outer: Indices) -> Hubs:
    """`rings` has each sector's control points. Each leaf has a sector, a position in it and its OUTER points."""
    from scipy import sparse

    size, ring_size = sector.size, sector.ring_size
    modes, spokes = _leading_modes(sector)
    per_sector, per_leaf = 1 + ring_size + len(modes), len(FINE[size]) + 2
    base = np.arange(len(rings))[:, None] * per_sector
    ring, mode = base + 1 + np.arange(ring_size), base + 1 + ring_size + np.arange(len(modes))
    own = base.size * per_sector + np.arange(len(owners) * per_leaf).reshape(-1, per_leaf)
    near = ring[owners[:, None], sector.near(positions)]
    local = np.hstack([near, own[:, : len(OUTER[size])]])
    steps = np.stack([step_matrix(size, sides, tuple(FINE[size])) for sides in range(4)])
    rows, columns, weights = sector.ring_matrix()
    entries: list[Entries] = [
        (base, base, 1.0),
        (base, ring[:, :1], 1.0),
        (ring[:, rows], ring[:, columns], weights),
        (ring, ring[:, :1], -1.0),
        (mode[:, :, None], ring[:, None], modes),
        (own[:, :-2, None], local[:, None], steps[sector.sharp_sides(positions)]),
        (own[:, :-2], near[:, :1], -1.0),
        (own[:, -2:, None], mode[owners, None], _tangents(sector, spokes, positions)),
    ]
    rows, columns, weights = joined(entries)
    count = int(own[-1, -1]) + 1
    step = sparse.csr_array((weights, (rows, columns)), (count, count))
    step.eliminate_zeros()
    given, points = np.r_[ring.ravel(), own[:, : outer.shape[1]].ravel()], np.r_[rings.ravel(), outer.ravel()]
    start = sparse.csr_array((np.ones(len(given)), (given, points)), (count, points.max() + 1))
    return Hubs(step, start, np.hstack([base[owners], near, own]))


@lru_cache(maxsize=64)
def _leading_modes(sector: Sector) -> tuple[Reals, Reals]:
    """Weights on the ring that measure its slowest modes, and each spoke in terms of those.

    The weights undo the shrinking of the SPLINE_RINGS - 2 steps after which they are used.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    rows, columns, weights = sector.ring_matrix()
    step = sparse.csc_array((weights, (rows, columns)), (sector.ring_size,) * 2)
    bound = 5 / 8 if sector.size == 3 else (3 + np.sqrt(5)) / 8  # of the eigenvalues below 1, at any valence
    solver = splu(sparse.csc_array(step - (bound + 0.1 / sector.faces**2) * sparse.eye_array(sector.ring_size)))
    right = left = np.random.default_rng(0).normal(size=(sector.ring_size, 3 if _is_spike(sector) else 2))
    for _ in range(80):  # inverse iteration
        right, left = np.linalg.qr(solver.solve(right))[0], np.linalg.qr(solver.solve(left, "T"))[0]
    modes = np.linalg.solve(left.T @ right, left.T)
    undo = np.linalg.matrix_power(modes @ (step @ right), 2 - SPLINE_RINGS)
    return undo @ modes, right[1 : 1 + sector.spokes]


def _tangents(sector: Sector, spokes: Reals, positions: Indices) -> Reals:
    """(leaves, 2, modes): du and dv at the vertex."""
    if sector.shape != CLOSED:  # the slowest modes vanish on sharp edges
        positions = positions.clip(1, sector.faces - 2)
    u, v = spokes[positions], spokes[(positions + 1) % sector.spokes]
    return np.stack([np.broadcast_to(spokes.mean(axis=0), u.shape), v - u] if _is_spike(sector) else [u, v], axis=1)


def _is_spike(sector: Sector) -> bool:
    """Whether the slowest mode moves all spokes together, so that the next two are needed as well."""
    return sector.shape == CLOSED and sector.rule != SMOOTH
