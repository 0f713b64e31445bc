"""High-valence sectors. Powers of their matrices would grow with the square of the valence.

So their points are subdivided instead, once for each spline ring. One sparse matrix takes a *state* from each depth to
the next. For each sector the state is

    [ its anchor: where the vertex was a step ago | its ring, relative to the anchor | the ring's leading modes ]

and for each of its extraordinary patches it is

    [ its FINE points, relative to the anchor | du and dv at the vertex ]

Relative points keep their precision while the ring shrinks. The modes and the tangents count only at the last depth.
"""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from subdivlab.limit.bases.regular import COEFFICIENTS, POWERS
from subdivlab.limit.bases.sectors import (
    CLOSED,
    FINE,
    OUTER,
    PATCHES_PER_RING,
    SPLINE_RINGS,
    Sector,
    SparsePart,
    sparse_entries,
    spline_ring_matrices,
    step_matrices,
)
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.rules.creases import SMOOTH
from subdivlab.mesh.rules.weights import subdominant_eigenvalue

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import csr_array

_TANGENTS = 2  # du and dv
_INVERSE_ITERATIONS = 80


class HighValenceSectors(NamedTuple):
    """Sectors of one kind, with their patches."""

    step: csr_array  # from the state at one depth to that at the next
    start: csr_array  # from the control points to the state at depth 0
    columns: Indices  # for each patch, the rows of the state that `high_valence_matrices` weighs


class _StateRows(NamedTuple):
    """Where each thing is in the state. The sectors come first, and then the patches."""

    anchor: Indices  # (sectors, 1)
    ring: Indices  # (sectors, ring_size)
    modes: Indices  # (sectors, modes)
    fine: Indices  # (patches, FINE)
    tangents: Indices  # (patches, 2)
    total: int


@cache
def high_valence_matrices(sides: int, sharp_sides: int) -> Reals:
    """Like `extraordinary_matrices`, but on [ anchor | NEAR | FINE | du | dv ] in the state one step below each ring.

    So all spline rings have the same matrices.
    """
    spline_ring = spline_ring_matrices(sides, sharp_sides).swapaxes(1, 2)
    point_count = spline_ring.shape[1]
    du_row = 1 + point_count
    dv_row = du_row + 1
    matrices = np.zeros((PATCHES_PER_RING * SPLINE_RINGS + 1, 1 + point_count + _TANGENTS, COEFFICIENTS))
    matrices[:, 0, POWERS[sides].index((0, 0))] = 1  # all else is relative to the anchor
    matrices[:-1, 1:du_row] = np.tile(spline_ring, (SPLINE_RINGS, 1, 1))
    tangent_plane = matrices[-1]
    tangent_plane[du_row, POWERS[sides].index((1, 0))] = 1
    tangent_plane[dv_row, POWERS[sides].index((0, 1))] = 1
    return matrices


def high_valence_sectors(
    sector: Sector, rings: Indices, owners: Indices, positions: Indices, outer: Indices
) -> HighValenceSectors:
    """The matrices that subdivide some sectors of one kind.

    `rings` has each sector's control points. For each patch, `owners` has its sector, `positions` its place in that,
    and `outer` its OUTER points.
    """
    from scipy import sparse

    state = _state_rows(sector, len(rings), len(owners))
    near = state.ring[owners[:, None], sector.near(positions)]
    outer_rows = state.fine[:, : len(OUTER[sector.sides])]
    mode_weights, spoke_modes = _leading_modes(sector)
    fine_weights = step_matrices(sector.sides, tuple(FINE[sector.sides]))[sector.sharp_sides(positions)]
    ring_rows, ring_columns, ring_weights = sector.ring_matrix()
    vertex = state.ring[:, :1]
    parts: list[SparsePart] = [
        # The anchor moves to the vertex.
        (state.anchor, state.anchor, 1.0),
        (state.anchor, vertex, 1.0),
        # The ring is subdivided, and taken relative to that new anchor.
        (state.ring[:, ring_rows], state.ring[:, ring_columns], ring_weights),
        (state.ring, vertex, -1.0),
        # The modes are measured on the old ring.
        (state.modes[:, :, None], state.ring[:, None], mode_weights),
        # The FINE points are made from NEAR and OUTER, and taken relative to the new anchor too.
        (state.fine[:, :, None], np.hstack([near, outer_rows])[:, None], fine_weights),
        (state.fine, vertex[owners], -1.0),
        # The tangents are made from the old modes.
        (state.tangents[:, :, None], state.modes[owners, None], _tangents(sector, spoke_modes, positions)),
    ]
    rows, columns, weights = sparse_entries(parts)
    step = sparse.csr_array((weights, (rows, columns)), (state.total, state.total))
    step.eliminate_zeros()

    # At depth 0 the anchors are at the origin, and the rings and the OUTER points are the control points.
    given_rows = np.concatenate([state.ring.ravel(), outer_rows.ravel()])
    points = np.concatenate([rings.ravel(), outer.ravel()])
    start = sparse.csr_array((np.ones(len(points)), (given_rows, points)), (state.total, points.max() + 1))
    return HighValenceSectors(step, start, np.hstack([state.anchor[owners], near, state.fine, state.tangents]))


def _state_rows(sector: Sector, sector_count: int, patch_count: int) -> _StateRows:
    per_sector = 1 + sector.ring_size + _mode_count(sector)
    per_patch = len(FINE[sector.sides]) + _TANGENTS
    of_sectors = np.arange(sector_count * per_sector).reshape(sector_count, per_sector)
    of_patches = of_sectors.size + np.arange(patch_count * per_patch).reshape(patch_count, per_patch)
    anchor, ring, modes = np.split(of_sectors, [1, 1 + sector.ring_size], axis=1)
    fine, tangents = np.split(of_patches, [len(FINE[sector.sides])], axis=1)
    return _StateRows(anchor, ring, modes, fine, tangents, total=of_sectors.size + of_patches.size)


@lru_cache(maxsize=64)
def _leading_modes(sector: Sector) -> tuple[Reals, Reals]:
    """The eigenvectors of the ring that shrink most slowly, and so decide the tangent plane.

    Returns (modes, ring_size) weights that measure them, and (spokes, modes) for each spoke in terms of them.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    rows, columns, weights = sector.ring_matrix()
    step = sparse.csc_array((weights, (rows, columns)), (sector.ring_size, sector.ring_size))

    # Inverse iteration finds the eigenvalues nearest to a shift. Those below 1 all stay under the subdominant one of
    # infinite valence, and the largest are about 1 / faces**2 apart. So the shift goes a little above that bound.
    bound = subdominant_eigenvalue(np.inf, triangles=sector.sides == 3)
    shift = bound + 0.1 / sector.faces**2
    solver = splu(sparse.csc_array(step - shift * sparse.eye_array(sector.ring_size)))
    right = np.random.default_rng(0).normal(size=(sector.ring_size, _mode_count(sector)))
    left = right
    for _ in range(_INVERSE_ITERATIONS):
        right, _ = np.linalg.qr(solver.solve(right))
        left, _ = np.linalg.qr(solver.solve(left, "T"))
    measure = np.linalg.solve(left.T @ right, left.T)  # such that `measure @ right` is the identity

    # A step makes the modes from the ring, and the next makes the tangents from those. So the last tangents come from
    # the ring of two steps before. Undo the shrinking up to there.
    step_on_modes = measure @ (step @ right)
    undo = np.linalg.matrix_power(step_on_modes, -(SPLINE_RINGS - 2))
    return undo @ measure, right[1 : 1 + sector.spokes]


def _tangents(sector: Sector, spoke_modes: Reals, positions: Indices) -> Reals:
    """(patches, 2, modes): du and dv at the vertex. Usually they are the patch's two spokes."""
    if sector.shape != CLOSED:  # the leading modes vanish on sharp spokes, so the end patches borrow from the next
        positions = positions.clip(1, sector.faces - 2)
    along_x = spoke_modes[positions]
    along_y = spoke_modes[(positions + 1) % sector.spokes]
    if _is_spike(sector):
        axis = np.broadcast_to(spoke_modes.mean(axis=0), along_x.shape)
        return np.stack([axis, along_y - along_x], axis=1)
    return np.stack([along_x, along_y], axis=1)


def _is_spike(sector: Sector) -> bool:
    """Whether the slowest mode moves all spokes together, so that they close up around one axis."""
    return sector.shape == CLOSED and sector.rule != SMOOTH


def _mode_count(sector: Sector) -> int:
    """Two modes span the tangent plane. A spike has its axis before those."""
    return 3 if _is_spike(sector) else 2
