"""Moving a cage's points so that its limit surface lies near given points.

The energy is the mean squared distance from the target points to the surface, plus a weight times the mean squared
difference between the movements of neighbouring vertices. Each iteration finds the nearest points and takes a damped
Gauss-Newton step (newton.py). The damping adapts as in the Levenberg-Marquardt method.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from tqdm.auto import tqdm

from subdivlab.checks import whole_number
from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import MeshError
from subdivlab.fit.inputs import anchor_of, check_cage, checked_points
from subdivlab.fit.newton import newton_system
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Reals, first_outside, frozen, integers
from subdivlab.mesh.mesh import Mesh
from subdivlab.query.closest import Closest, closest

# Early iterations add _SMOOTHING_DECAY**iteration to the smoothness, so that their large moves do not fold the cage.
_SMOOTHING_DECAY = 0.25
_FIRST_SUPPLE_ITERATION = 10
_STALLED = 0.999  # from then on, the fit stops once an iteration leaves this share of the energy

_FIRST_DAMPING = 0.1
_LEAST_DAMPING = 1e-6
_MOST_DAMPING = 1e3
_DAMPING_FALL = 4  # its divisor after a step that lowers the energy
_DAMPING_RISE = 8  # its factor after a step that does not
_MOST_TRIALS = 6  # of steps, in one iteration


@dataclass(frozen=True, eq=False)
class Step:
    """A fit after so many iterations. `distance` is (n,), one for each target point, and `error` their RMS."""

    iteration: int
    cage: Mesh
    distance: Reals
    error: float


class _FitProblem(NamedTuple):
    """What stays the same throughout a fit. Points are relative to the cage's anchor."""

    target: Reals
    start: Reals  # the cage's points as given
    free: Indices  # the vertices that may move
    laplacian: Any  # the sparse matrix of the smoothness term


class _Estimate(NamedTuple):
    """A surface, and its nearest points to the target."""

    surface: LimitSurface
    near: Closest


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
    check_cage(cage)
    anchor = anchor_of(cage)
    target = checked_points(target_points, "target_points") - anchor
    iterations = whole_number(iterations, "iterations")
    free = _free_vertices(cage, fixed)
    if not (isinstance(smoothness, Real) and 0 <= float(smoothness) < np.inf):
        raise ValueError(f"smoothness must be a finite number from 0 up, not {smoothness!r}.")

    dtype = cage.points.dtype
    surface = LimitSurface(cage.replace(points=(cage.points - anchor).astype(dtype)), device=device)
    problem = _FitProblem(target, surface.cage.points.astype(float), free, _laplacian(cage))
    first = _Estimate(surface, closest(surface, target))
    if (first.near.face < 0).any():
        raise MeshError("The cage has no surface to fit, or the points are too far from it.")

    with tqdm(total=iterations, desc="fit", disable=not progress) as bar:
        for iteration, estimate in enumerate(_estimates(problem, first, iterations, smoothness)):
            moved = cage.replace(points=(cage.points + _movement(problem, estimate)).astype(dtype))
            error = _energy(problem, estimate, weight=0) ** 0.5
            bar.set_postfix(error=f"{error:.3g}", refresh=False)
            bar.update(1 if iteration > 0 else 0)
            if callback:
                callback(Step(iteration, moved, frozen(estimate.near.distance.copy()), error))
    return moved


def _estimates(problem: _FitProblem, estimate: _Estimate, iterations: int, smoothness: float) -> Iterator[_Estimate]:
    """The given estimate, and then the one after each iteration."""
    yield estimate
    if not len(problem.free):
        return
    damping = _FIRST_DAMPING
    for iteration in range(1, iterations + 1):
        is_supple = iteration >= _FIRST_SUPPLE_ITERATION
        weight = smoothness + (0.0 if is_supple else _SMOOTHING_DECAY**iteration)
        before = _energy(problem, estimate, weight)
        estimate, damping = _improved(problem, estimate, weight, damping)
        yield estimate
        if is_supple and not _energy(problem, estimate, weight) < _STALLED * before:
            return


def _improved(problem: _FitProblem, estimate: _Estimate, weight: float, damping: float) -> tuple[_Estimate, float]:
    """An estimate with less energy, or the same one if no trial step gives that; and the damping to go on with."""
    surface, near = estimate
    before = _energy(problem, estimate, weight)
    stiffness = weight * problem.laplacian
    system = newton_system(surface, near, problem.target, problem.free, stiffness, _movement(problem, estimate))
    for _ in range(_MOST_TRIALS):
        points = surface.cage.points.copy()
        points[problem.free] += system.step(damping)
        moved = surface.replace(points=points)
        trial = _Estimate(moved, closest(moved, problem.target))
        if _energy(problem, trial, weight) < before:
            return trial, max(damping / _DAMPING_FALL, _LEAST_DAMPING)
        damping = min(_DAMPING_RISE * damping, _MOST_DAMPING)
    return estimate, damping


def _energy(problem: _FitProblem, estimate: _Estimate, weight: float) -> float:
    movement = _movement(problem, estimate)
    mean_squared_distance = np.mean(estimate.near.distance.astype(float) ** 2)
    roughness = np.vdot(movement, problem.laplacian @ movement)
    return float(mean_squared_distance + weight * roughness)


def _movement(problem: _FitProblem, estimate: _Estimate) -> Reals:
    return estimate.surface.cage.points - problem.start


def _laplacian(cage: Mesh) -> Any:
    """The matrix K for which x · K x is the mean over the edges of the squared difference of x: a graph Laplacian."""
    edge_count = len(cage.edges)
    signs = np.tile([1.0, -1.0], edge_count)
    rows = np.arange(edge_count).repeat(2)
    differences = sparse.csr_array((signs, (rows, cage.edges.ravel())), shape=(edge_count, len(cage.points)))
    return differences.T @ differences / max(edge_count, 1)


def _free_vertices(cage: Mesh, fixed: Any) -> Indices:
    vertices = integers(list(fixed), "fixed").ravel()
    count = len(cage.points)
    outside = first_outside(vertices, count)
    if outside is not None:
        raise MeshError(f"fixed has vertex {vertices[outside]}, but they run from 0 to {count - 1}.")
    return np.delete(np.arange(count), vertices)
