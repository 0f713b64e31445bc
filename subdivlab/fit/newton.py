"""One damped Gauss-Newton step of a fit. Its matrix is never formed: factoring it would take most of the time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.query.closest import Closest

_MOST_ROUNDS, _RESIDUAL = 200, 0.03  # of conjugate gradients. The next step makes up for what they leave
_SEARCH_NOISE = 500  # an offset has no direction below so many roundings of the extent, and one of the points


def step_solver(
    surface: LimitSurface, near: Closest, target: Reals, free: Indices, stiffness: Any, moved: Reals
) -> Callable[[float], Reals]:
    """The (free, 3) step on the distances, as a function of how much sliding along the surface costs."""
    weights = surface.stencils(near.face, near.uv, 0).to_scipy().astype(float)[:, free]
    offset, count = target - near.points, len(target)
    length = np.linalg.norm(offset, axis=1, keepdims=True)
    extent = max(np.ptp(target, axis=0).max(), np.ptp(near.points, axis=0).max())
    noise = np.finfo(near.points.dtype).eps * (_SEARCH_NOISE * extent + np.abs(near.points).max())
    normals = np.where(length > noise, offset / length.clip(1e-300), near.normals)  # they differ at creases and rims

    def along_normals(vectors: Reals) -> Reals:
        return normals * np.einsum("ni,ni->n", normals, vectors)[:, None]

    pull = weights.T @ along_normals(offset) / count - (stiffness @ moved)[free]
    stiffness, squares, floor = stiffness[free][:, free], weights.power(2).T / count, 1e-3 / len(free)
    blocks = (squares @ (normals[:, :, None] * normals[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)

    def solve(damping: float) -> Reals:
        def times(step: Reals) -> Reals:
            change = weights @ step
            cost = along_normals(change) + damping * change
            return weights.T @ cost / count + stiffness @ step + damping * floor * step

        diagonal = stiffness.diagonal() + damping * (squares.sum(axis=1) + floor)
        return _conjugate_gradients(times, blocks + diagonal[:, None, None] * np.eye(3), pull)

    return solve


def _conjugate_gradients(times: Callable[[Reals], Reals], blocks: Reals, right: Reals) -> Reals:
    """Roughly the (n, 3) x for which `times(x)` is `right`, given the (n, 3, 3) diagonal blocks of that matrix."""
    inverse, x, left = np.linalg.inv(blocks), np.zeros_like(right), right.copy()
    direction, size, enough = np.zeros_like(right), np.inf, 0.0
    for _ in range(_MOST_ROUNDS):
        scaled = np.einsum("nij,nj->ni", inverse, left)
        size, earlier = (scaled * left).sum(), size
        enough = enough or _RESIDUAL**2 * size
        if not size > enough:
            break
        direction = scaled + size / earlier * direction
        pushed = times(direction)
        length = size / (direction * pushed).sum()
        x += length * direction
        left -= length * pushed
    return x
