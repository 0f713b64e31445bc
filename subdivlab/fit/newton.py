"""One damped Gauss-Newton step of a fit.

Let W be the stencils of the nearest points, so that a step x of the cage moves them by W x. To first order, only the
part of that along the normals changes the distances. With N the projection onto the normals, n target points and the
stiffness K, the step solves

    (Wᵀ (N + damping) W / n  +  K  +  damping · floor) x  =  Wᵀ N offsets / n  −  K movement

The offsets lead from the nearest points to the target points. The movement is that of the cage so far, and the floor
is a small constant. The damping is the cost of sliding along the surface.

The matrix is never formed, because factoring it would take most of a fit's time. Conjugate gradients need only its
products.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.query.closest import Closest

# Conjugate gradients stop early, since the next step makes up for what they leave.
_MOST_ROUNDS = 200
_RESIDUAL_SHARE = 0.03

_FLOOR = 1e-3  # shared among the free vertices. It holds those that no target point reaches
_SEARCH_NOISE = 500  # how many roundings of the surface's extent a nearest point may be off by
_TINY = 1e-300  # keeps a divisor above 0


@dataclass(frozen=True)
class NewtonSystem:
    """The equation above, for any damping. Its unknowns are the free vertices."""

    weights: Any  # W, sparse
    normals: Reals  # (n, 3), from `_distance_gradients`
    stiffness: Any  # K, sparse
    right_side: Reals  # (free, 3)
    normal_blocks: Reals  # the (free, 3, 3) diagonal blocks of Wᵀ N W / n
    sliding_diagonal: Reals  # the (free,) diagonal of Wᵀ W / n

    def step(self, damping: float) -> Reals:
        """The (free, 3) solution."""
        floor = _FLOOR / len(self.right_side)

        def times(step: Reals) -> Reals:
            change = self.weights @ step
            cost = _projected(change, self.normals) + damping * change
            return self.weights.T @ cost / len(self.normals) + self.stiffness @ step + damping * floor * step

        diagonal = self.stiffness.diagonal() + damping * (self.sliding_diagonal + floor)
        blocks = self.normal_blocks + diagonal[:, None, None] * np.eye(3)
        return _conjugate_gradients(times, blocks, self.right_side)


def newton_system(
    surface: LimitSurface, near: Closest, target: Reals, free: Indices, stiffness: Any, movement: Reals
) -> NewtonSystem:
    """The system at a surface whose cage has had a `movement` so far, and whose nearest points are `near`."""
    weights = surface.stencils(near.face, near.uv, 0).to_scipy().astype(float)[:, free]
    count = len(target)
    normals = _distance_gradients(near, target)
    pull = weights.T @ _projected(target - near.points, normals) / count
    squared_weights = weights.power(2).T / count
    projections = normals[:, :, None] * normals[:, None]
    return NewtonSystem(
        weights=weights,
        normals=normals,
        stiffness=stiffness[free][:, free],
        right_side=pull - (stiffness @ movement)[free],
        normal_blocks=(squared_weights @ projections.reshape(-1, 9)).reshape(-1, 3, 3),
        sliding_diagonal=squared_weights.sum(axis=1),
    )


def _distance_gradients(near: Closest, target: Reals) -> Reals:
    """Unit vectors from the nearest points to the target. Unlike the surface's normals, they suit creases and rims.

    An offset that is lost in rounding has no direction, so there the surface's normal stands in.
    """
    offsets = target - near.points
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    extent = max(np.ptp(target, axis=0).max(), np.ptp(near.points, axis=0).max())
    noise = np.finfo(near.points.dtype).eps * (_SEARCH_NOISE * extent + np.abs(near.points).max())
    return np.where(lengths > noise, offsets / lengths.clip(_TINY), near.normals)


def _projected(vectors: Reals, normals: Reals) -> Reals:
    return normals * np.einsum("ni,ni->n", normals, vectors)[:, None]


def _conjugate_gradients(times: Callable[[Reals], Reals], blocks: Reals, right_side: Reals) -> Reals:
    """Roughly the (n, 3) x for which `times(x)` is `right_side`.

    The matrix's (n, 3, 3) diagonal `blocks` are the preconditioner.
    """
    inverse_blocks = np.linalg.inv(blocks)
    x = np.zeros_like(right_side)
    residual = right_side.copy()
    direction = np.zeros_like(right_side)
    earlier_square = np.inf  # so that the first direction is the preconditioned residual
    for round_number in range(_MOST_ROUNDS):
        preconditioned = np.einsum("nij,nj->ni", inverse_blocks, residual)
        square = (preconditioned * residual).sum()  # of the residual's norm, as the preconditioner measures it
        if round_number == 0:
            small_enough = _RESIDUAL_SHARE**2 * square
        if not square > small_enough:
            break
        direction = preconditioned + square / earlier_square * direction
        product = times(direction)
        length = square / (direction * product).sum()
        x += length * direction
        residual -= length * product
        earlier_square = square
    return x
