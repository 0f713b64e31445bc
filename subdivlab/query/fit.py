"""Moving a cage's points so that its limit surface fits, or passes through, given points."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu
from tqdm.auto import tqdm

from subdivlab.compute.call import as_array
from subdivlab.compute.counts import whole_number
from subdivlab.compute.selection import DeviceLike, on_host
from subdivlab.errors import MeshError
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals, first_outside, integers
from subdivlab.mesh.mesh import Mesh
from subdivlab.query.closest import Closest, closest
from subdivlab.query.newton import step_solver

_FACTORED = 20_000  # vertices, up to which `interpolate` goes straight to factors


@dataclass(frozen=True, eq=False)
class Step:
    """A fit after so many iterations. `distance` is (n,), one for each target point, and `error` their RMS."""

    iteration: int
    cage: Mesh
    distance: Reals
    error: float


def fit(
    cage: Mesh,
    target_points: Any,
    *,
    iterations: int = 30,
    smoothness: float = 1e-5,
    fixed: Any = (),
    callback: Callable[[Step], object] | None = None,
    progress: bool = False,
    device: DeviceLike = None,
) -> Mesh:
    """The cage, moved so that its limit surface lies near (n, 3) `target_points`, or near the points of a Mesh.

    It finds the minimum nearest to the cage as given, which should be roughly in place.

    Args:
        iterations: at most. The fit stops once it no longer improves.
        smoothness: the weight of the mean squared difference between neighbours' movements, beside the mean squared
            distance. Raise it for noisy or sparse points.
        fixed: (k,) vertices that stay where they are.
        callback: gets a `Step` at the start and after each iteration.
        progress: show a progress bar with the error.
    """
    surface, target = LimitSurface(cage, device=device), _checked_points(target_points, "target_points")
    iterations, free, start = whole_number(iterations, "iterations"), _free(cage, fixed), cage.points.astype(float)
    if not (isinstance(smoothness, Real) and 0 <= float(smoothness) < np.inf):
        raise ValueError(f"smoothness must be a finite number from 0 up, not {smoothness!r}.")
    ends = cage.edges
    signs = np.tile([1.0, -1.0], len(ends)), (np.arange(len(ends)).repeat(2), ends.ravel())
    differences = sparse.csr_array(signs, shape=(len(ends), len(start)))
    stiffness = differences.T @ differences / max(len(ends), 1)

    def energy(at: LimitSurface, near: Closest, weight: float) -> float:
        moved = at.cage.points - start
        return float(np.mean(near.distance.astype(float) ** 2) + weight * np.vdot(moved, stiffness @ moved))

    def report(iteration: int) -> None:
        step = Step(iteration, surface.cage, near.distance, energy(surface, near, 0) ** 0.5)
        bar.set_postfix(error=f"{step.error:.3g}", refresh=False)
        bar.update(iteration > 0)
        if callback:
            callback(step)

    near, damping = closest(surface, target), 0.1
    if (near.face < 0).any():
        raise MeshError("The cage has no surface to fit, or the points are too far from it.")
    with tqdm(total=iterations, desc="fit", disable=not progress) as bar:
        report(0)
        for iteration in range(1, iterations + 1 if len(free) else 0):
            weight = smoothness + 0.25**iteration * (iteration < 10)  # stiff at first, so that large moves do not fold
            before, points = energy(surface, near, weight), surface.cage.points
            solve = step_solver(surface, near, target, free, weight * stiffness, points - start)
            for _ in range(6):
                moved = points.copy()
                moved[free] += solve(damping)
                trial = surface.replace(points=moved)
                if (after := energy(trial, found := closest(trial, target), weight)) < before:
                    surface, near, damping = trial, found, max(damping / 4, 1e-6)
                    break
                damping = min(8 * damping, 1e3)
            report(iteration)
            if iteration >= 10 and not after < 0.999 * before:
                break
    return surface.cage


def interpolate(cage: Mesh, points: Any = None, *, device: DeviceLike = None) -> Mesh:
    """The cage whose limit surface passes through (vertices, 3) `points`: by default the cage's own.

    Where several cages do, it is the nearest to the one given. Vertices of no visible face stay where they are.

    >>> import subdivlab as sl
    >>> float(interpolate(sl.shapes.cube()).points.max().round(6))
    2.0
    """
    if not isinstance(cage, Mesh):
        raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")
    target = _checked_points(cage if points is None else points, "points")
    if target.shape != cage.points.shape:
        raise MeshError(f"points must have shape {cage.points.shape}, one for each vertex, not {target.shape}.")
    result = cage.points.astype(float)
    surface = LimitSurface(cage.replace(points=result.copy()), device=device)
    face, uv = surface.coordinates(0)
    if not len(used := np.flatnonzero(face >= 0)):
        return cage
    weights = surface.stencils(face[used], uv[used], 0).to_scipy().astype(float)[:, used]
    weights.data[np.abs(weights.data) < 1e-14] = 0  # rounding's, which would fill the factors in
    weights.eliminate_zeros()
    left = target[used] - surface.evaluate(face[used], uv[used], 0).points
    size = np.abs(target).max()
    for step in _shortest_steps(weights, left, 1e-12 * size + 1e-300):
        result[used] += step
        left -= weights @ step
        if np.abs(left).max() <= 1e-11 * size:
            break
    if (miss := np.abs(left).max(axis=1)).max() > 1e-5 * size:
        raise MeshError(
            f"No cage with these faces passes through all the points: vertex {used[miss.argmax()]} stays "
            f"{miss.max():.3g} away. Subdivide the cage once, or use fit."
        )
    return cage.replace(points=result.astype(cage.points.dtype))


def _shortest_steps(weights: Any, left: Reals, tolerance: float) -> Iterator[Reals]:
    """Least-squares steps toward `weights @ x = left`, which the caller updates. The matrix may be singular.

    Iterating solves a large, regular cage. Factors cope with any other, but take minutes for a million vertices.
    """
    if len(left) > _FACTORED:
        limits = [{"atol": 0, "btol": tolerance / (np.linalg.norm(x) + tolerance), "iter_lim": 200} for x in left.T]
        yield np.column_stack([lsqr(weights, x, **limit)[0] for x, limit in zip(left.T, limits, strict=True)])
    normal = sparse.csc_array(weights.T @ weights + 1e-10 * sparse.eye_array(len(left)))
    factors = splu(normal, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    for _ in range(8):
        yield factors.solve(weights.T @ left)


def _checked_points(points: Any, name: str) -> Reals:
    array = as_array(points.points if isinstance(points, Mesh) else on_host(points), name).astype(float)
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise MeshError(f"{name} must have shape (n, 3), with at least one point, not {array.shape}.")
    if not (finite := np.isfinite(array).all(axis=1)).all():
        raise MeshError(f"Point {finite.argmin()} of {name} is not finite.")
    return array


def _free(cage: Mesh, fixed: Any) -> Indices:
    vertices, count = integers(list(fixed), "fixed").ravel(), len(cage.points)
    if (at := first_outside(vertices, count)) is not None:
        raise MeshError(f"fixed has vertex {vertices[at]}, but they run from 0 to {count - 1}.")
    return np.delete(np.arange(count), vertices)
