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

from subdivlab.checks import whole_number
from subdivlab.compute.call import as_array
from subdivlab.compute.selection import DeviceLike, on_host
from subdivlab.errors import MeshError
from subdivlab.fit.newton import step_solver
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals, first_outside, frozen, integers
from subdivlab.mesh.mesh import Mesh
from subdivlab.query.closest import Closest, closest

_FACTORED = 20_000  # vertices, up to which `interpolate` goes straight to factors
_SOLVED, _MISSED = 1e-11, 1e-5  # shares of the extent: where `interpolate` stops, and beyond which it has failed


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
    _check_cage(cage)
    anchor = _anchor(cage)
    target = _checked_points(target_points, "target_points") - anchor
    surface = LimitSurface(cage.replace(points=(cage.points - anchor).astype(cage.points.dtype)), device=device)
    start = surface.cage.points.astype(float)
    iterations = whole_number(iterations, "iterations")
    free = _free(cage, fixed)
    if not (isinstance(smoothness, Real) and 0 <= float(smoothness) < np.inf):
        raise ValueError(f"smoothness must be a finite number from 0 up, not {smoothness!r}.")
    ends = cage.edges
    signs = np.tile([1.0, -1.0], len(ends)), (np.arange(len(ends)).repeat(2), ends.ravel())
    differences = sparse.csr_array(signs, shape=(len(ends), len(start)))
    stiffness = differences.T @ differences / max(len(ends), 1)

    def energy(at: LimitSurface, near: Closest, weight: float) -> float:
        moved = at.cage.points - start
        return float(np.mean(near.distance.astype(float) ** 2) + weight * np.vdot(moved, stiffness @ moved))

    def moved_cage() -> Mesh:
        return cage.replace(points=(cage.points + (surface.cage.points - start)).astype(cage.points.dtype))

    def report(iteration: int) -> None:
        step = Step(iteration, moved_cage(), frozen(near.distance.copy()), energy(surface, near, 0) ** 0.5)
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
    return moved_cage()


def interpolate(cage: Mesh, points: Any = None, *, device: DeviceLike = None) -> Mesh:
    """The cage whose limit surface passes through (vertices, 3) `points`: by default the cage's own.

    Where several cages do, it is the nearest to the one given. Vertices of no visible face stay where they are.
    It raises `MeshError` if a point would be missed by more than 1e-5 of the points' extent.

    >>> import subdivlab as sl
    >>> float(interpolate(sl.shapes.cube()).points.max().round(6))
    2.0
    """
    _check_cage(cage)
    target = _checked_points(cage if points is None else points, "points")
    if target.shape != cage.points.shape:
        raise MeshError(f"points must have shape {cage.points.shape}, one for each vertex, not {target.shape}.")
    anchor = _anchor(cage)
    surface = LimitSurface(cage.replace(points=cage.points - anchor), device=device)
    face, uv = surface.coordinates(0)
    if not len(used := np.flatnonzero(face >= 0)):
        return cage
    weights = surface.stencils(face[used], uv[used], 0).to_scipy().astype(float)[:, used]
    weights.data[np.abs(weights.data) < 1e-14] = 0  # rounding's, which would fill the factors in
    weights.eliminate_zeros()
    left = target[used] - anchor - surface.evaluate(face[used], uv[used], 0).points
    extent = np.ptp(target[used], axis=0).max() or np.ptp(cage.points[used], axis=0).max()
    moves = np.zeros_like(left)
    for step in _shortest_steps(weights, left, _SOLVED / 10 * extent + 1e-300):
        moves += step
        left -= weights @ step
        if np.abs(left).max() <= _SOLVED * extent:
            break
    if (miss := np.abs(left).max(axis=1)).max() > _MISSED * extent:
        raise MeshError(
            f"No cage with these faces passes through all the points: vertex {used[miss.argmax()]} stays "
            f"{miss.max():.3g} away. Subdivide the cage once, or use fit."
        )

    result = cage.points.copy()
    result[used] = cage.points[used] + moves
    rounding = result[used].astype(float) - cage.points[used] - moves
    miss = np.abs(left - weights @ rounding).max(axis=1)
    if not miss.max() <= _MISSED * extent:
        advice = "Move the model nearer to the origin"
        if result.dtype == np.float32:
            advice += ", or give the cage float64 points"
        raise MeshError(
            f"{result.dtype} is too coarse for a cage through these points: vertex {used[miss.argmax()]} stays "
            f"{miss.max():.3g} away. {advice}."
        )
    return cage.replace(points=result)


def _check_cage(cage: Any) -> None:
    if not isinstance(cage, Mesh):
        raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")


def _anchor(cage: Mesh) -> Reals:
    """The point of the cage's box that is nearest to the origin. Relative to it, rounding follows the cage's extent.

    An edit may set a point to a place of its own, so a cage with edits is left where it is.
    """
    if cage.edits or not len(cage.polygons):
        return np.zeros(3)
    points = cage.points[cage.polygons.corners]
    return np.clip(np.zeros(3), points.min(axis=0), points.max(axis=0))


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
