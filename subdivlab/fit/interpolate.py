"""Moving a cage's points so that its limit surface passes through one given point at each vertex.

The limit points of the vertices are a sparse matrix times the cage's points, so this is a linear system. The matrix
may be singular. Conjugate gradients on the normal equations, started from zero, then find the shortest solution, which
is the one that moves the cage least.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from subdivlab.compute.call import read
from subdivlab.compute.rows import Rows, new_rows, packed_rows
from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import MeshError
from subdivlab.fit.inputs import box_of, check_cage, checked_points, unit_frame
from subdivlab.fit.limit_masks import LimitMasks
from subdivlab.fit.solver import ConjugateGradients
from subdivlab.limit.coordinates import MISS, Coordinates
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.table.parts import wide_type
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Mask, Reals
from subdivlab.mesh.mesh import Mesh

# Shares of the points' extent.
_SOLVED = {np.dtype(np.float64): 1e-11, np.dtype(np.float32): 1e-7}  # where solving stops
_MISSED = 1e-5  # beyond which it has failed

# The solver is started again from what is left, since its own residual drifts, and is not the one that counts.
_MOST_STARTS = 12
_MOST_ROUNDS = 20_000  # from each. A regular cage takes about 100, and one that is nearly singular thousands
_MARGIN = 0.2  # the solver aims this far below what is asked for
_ROUNDINGS = 1000  # no start aims for less than so many roundings of its first residual
_PROGRESS = 0.9  # a start that leaves more of the residual has done no good
_IDENTITY = (1, 1, 1, 0, 0, 0)  # as a block of the preconditioner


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
    if not len(cage.polygons):
        return cage
    frame = unit_frame(cage, target)
    surface = LimitSurface(frame.cage(cage), device=device)
    face, uv = surface.coordinates(0)
    is_used = face != MISS
    if not is_used.any():
        return cage

    system = _System(topology_of(surface), Coordinates(face, uv, face.shape, on_device=True))
    offsets = frame.points(target) - system.limits_of(surface)
    offsets[~is_used] = 0
    low, high = box_of(target, is_used)
    extent = float((high - low).max()) * frame.scale or 1.0
    moves, residual = system.shortest_solution(
        offsets, is_used, _SOLVED[surface.device.real(cage.points.dtype)] * extent
    )
    if not _largest(residual) <= _MISSED * extent:
        raise MeshError(
            f"No cage with these faces passes through all the points: {_worst_miss(residual / frame.scale)}. "
            "Subdivide the cage once, or use fit."
        )

    moves /= frame.scale
    result = (cage.points + moves).astype(cage.points.dtype, copy=False)
    rounding = (result.astype(float, copy=False) - cage.points - moves) * frame.scale
    # A limit is an average of points, so it takes on no more than their rounding.
    if _largest(residual) + _largest(rounding) > _MISSED * extent:
        residual = residual - system.times(rounding)
    if not _largest(residual) <= _MISSED * extent:
        advice = "Move the model nearer to the origin"
        if result.dtype == np.float32:
            advice += ", or give the cage float64 points"
        miss = _worst_miss(residual / frame.scale)
        raise MeshError(f"{result.dtype} is too coarse for a cage through these points: {miss}. {advice}.")
    return cage.replace(points=result)


class _System:
    """The equation on a device, for (vertices, 3) arrays on the host."""

    def __init__(self, topology: LimitTopology, at: Coordinates) -> None:
        self._runtime = topology.runtime
        self._wide = wide_type(self._runtime)
        self._count = at.sample_count
        self._masks = LimitMasks(topology, at)

    def shortest_solution(self, offsets: Reals, is_free: Mask, tolerance: float) -> tuple[Reals, Reals]:
        """The shortest moves that take the limits nearest to some offsets, and what is left of those."""
        solver = ConjugateGradients(self._runtime, self._count)
        right_side = new_rows(self._runtime, self._wide, 1, self._count, 3)
        blocks = None if is_free.all() else self._runtime.memory.upload(np.outer(is_free, _IDENTITY).astype(self._wide))
        moves = np.zeros_like(offsets)
        residual = offsets
        for _ in range(_MOST_STARTS):
            largest = _largest(residual)
            if not largest > tolerance:
                break
            share = max(_MARGIN * tolerance / largest, _ROUNDINGS * float(np.finfo(self._wide).eps))
            self._masks.transpose_times(self._uploaded(residual), right_side)
            solver.solve(self._multiply, right_side.buffer, blocks, share=share, most_rounds=_MOST_ROUNDS)
            left = residual - self._downloaded(self._masks.times(solver.solution))
            if not np.linalg.norm(left) < _PROGRESS * np.linalg.norm(residual):
                break
            moves += self._downloaded(solver.solution)
            residual = left
        return moves, residual

    def limits_of(self, surface: LimitSurface) -> Reals:
        """Those of the vertices of a surface that has this topology."""
        return self._downloaded(self._masks.limits_of(geometry_of(surface).polynomials.points))

    def times(self, moves: Reals) -> Reals:
        """How some moves of the cage move the limits."""
        return self._downloaded(self._masks.times(self._uploaded(moves)))

    def _multiply(self, vector: Rows, product: Rows) -> None:
        self._masks.transpose_times(self._masks.times(vector), product)

    def _uploaded(self, vectors: Reals) -> Rows:
        buffer = self._runtime.memory.pooled_copy(vectors.astype(self._wide, copy=False))
        return packed_rows(buffer, self._wide, 1, self._count, 3)

    def _downloaded(self, rows: Rows) -> Reals:
        return read(self._runtime, self._runtime.wrap(rows.buffer, (self._count, 3), self._wide))


def _largest(vectors: Reals) -> float:
    return float(np.maximum(vectors.max(), -vectors.min()))


def _worst_miss(residual: Reals) -> str:
    misses = np.abs(residual).max(axis=1)
    return f"vertex {misses.argmax()} stays {misses.max():.3g} away"
