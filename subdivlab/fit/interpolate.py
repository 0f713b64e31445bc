"""Moving a cage's points so that its limit surface passes through one given point at each vertex.

The limit points of the vertices are a sparse matrix times the cage's points, so this is a linear system. The matrix
may be singular, and the shortest solution is the one that moves the cage least.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu

from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import MeshError
from subdivlab.fit.inputs import anchor_of, check_cage, checked_points
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.mesh import Mesh

# Shares of the points' extent.
_SOLVED = 1e-11  # where solving stops
_MISSED = 1e-5  # beyond which it has failed

_NEGLIGIBLE_WEIGHT = 1e-14  # smaller ones come from rounding, and would fill the factors in
_MOST_FACTORED_VERTICES = 20_000  # with more, iterating is tried first, since factors take minutes for a million
_MOST_LSQR_ITERATIONS = 200
_REGULARIZATION = 1e-10  # on the diagonal of the normal equations, so that a singular matrix has factors
_MOST_REFINEMENTS = 8  # solutions with the same factors, each of which removes more of the regularization's error
_TINY = 1e-300  # keeps a divisor above 0


def interpolate(cage: Mesh, points: Any = None, *, device: DeviceLike = None) -> Mesh:
    """The cage whose limit surface passes through (vertices, 3) `points`: by default the cage's own.

    Where several cages do, it is the nearest to the one given. Vertices of no visible face stay where they are.
    It raises `MeshError` if a point would be missed by more than 1e-5 of the points' extent.

    >>> import subdivlab as sl
    >>> float(interpolate(sl.shapes.cube()).points.max().round(6))
    2.0
    """
    check_cage(cage)
    target = checked_points(cage if points is None else points, "points")
    if target.shape != cage.points.shape:
        raise MeshError(f"points must have shape {cage.points.shape}, one for each vertex, not {target.shape}.")
    anchor = anchor_of(cage)
    surface = LimitSurface(cage.replace(points=cage.points - anchor), device=device)
    face, uv = surface.coordinates(0)
    used = np.flatnonzero(face >= 0)
    if not len(used):
        return cage

    weights = surface.stencils(face[used], uv[used], 0).to_scipy().astype(float)[:, used]
    weights.data[np.abs(weights.data) < _NEGLIGIBLE_WEIGHT] = 0
    weights.eliminate_zeros()
    offsets = target[used] - anchor - surface.evaluate(face[used], uv[used], 0).points
    extent = np.ptp(target[used], axis=0).max() or np.ptp(cage.points[used], axis=0).max()
    moves, residual = _shortest_solution(weights, offsets, extent)
    if np.abs(residual).max() > _MISSED * extent:
        raise MeshError(
            f"No cage with these faces passes through all the points: {_worst_miss(residual, used)}. "
            "Subdivide the cage once, or use fit."
        )

    result = cage.points.copy()
    result[used] = cage.points[used] + moves
    rounding = result[used].astype(float) - cage.points[used] - moves
    residual = residual - weights @ rounding
    if not np.abs(residual).max() <= _MISSED * extent:
        advice = "Move the model nearer to the origin"
        if result.dtype == np.float32:
            advice += ", or give the cage float64 points"
        raise MeshError(
            f"{result.dtype} is too coarse for a cage through these points: {_worst_miss(residual, used)}. {advice}."
        )
    return cage.replace(points=result)


def _shortest_solution(weights: Any, offsets: Reals, extent: float) -> tuple[Reals, Reals]:
    """The shortest (n, 3) moves for which `weights @ moves` is nearest to `offsets`, and what is left of those.

    Iterating solves a large, regular cage. Factors cope with any other.
    """
    moves = np.zeros_like(offsets)
    residual = offsets.copy()

    def take(step: Reals) -> bool:
        """Add a step to the moves, and say whether that is enough."""
        moves[...] += step
        residual[...] -= weights @ step
        return bool(np.abs(residual).max() <= _SOLVED * extent)

    if len(offsets) > _MOST_FACTORED_VERTICES:
        tolerance = _SOLVED / 10 * extent + _TINY
        if take(np.column_stack([_iterated(weights, column, tolerance) for column in residual.T])):
            return moves, residual

    normal_matrix = sparse.csc_array(weights.T @ weights + _REGULARIZATION * sparse.eye_array(len(offsets)))
    # The matrix is symmetric and positive definite, so it needs no pivoting.
    factors = splu(normal_matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    for _ in range(_MOST_REFINEMENTS):
        if take(factors.solve(weights.T @ residual)):
            break
    return moves, residual


def _iterated(weights: Any, offsets: Reals, tolerance: float) -> Reals:
    """The moves along one axis, by LSQR. It stops once the norm of the residual is about `tolerance`."""
    relative_tolerance = tolerance / (np.linalg.norm(offsets) + tolerance)
    moves, *_ = lsqr(weights, offsets, atol=0, btol=relative_tolerance, iter_lim=_MOST_LSQR_ITERATIONS)
    return moves


def _worst_miss(residual: Reals, vertices: Indices) -> str:
    misses = np.abs(residual).max(axis=1)
    return f"vertex {vertices[misses.argmax()]} stays {misses.max():.3g} away"
