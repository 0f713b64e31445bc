"""Moving a cage's points so that its limit surface lies near the points of a scan.

Each iteration ties the surface to the scan with springs (pairs.py), chooses how stiff the cage is (stiffness.py), and
takes a Gauss-Newton step (newton.py). All of that happens in a frame where the cage is about as large as 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from subdivlab.checks import whole_number
from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import MeshError
from subdivlab.fit.edges import Edges, edges_of
from subdivlab.fit.inputs import check_cage, checked_target, free_vertices, unit_frame, without_repeats
from subdivlab.fit.newton import Newton
from subdivlab.fit.pairs import Pairs
from subdivlab.fit.stiffness import Schedule
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Reals, frozen
from subdivlab.mesh.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Step:
    """A fit after so many iterations.

    `distance` is (n,), from each target point to the surface, and `error` is their RMS, outliers included.
    `surface_distance` goes the other way, to the nearest target point from several places on each face, and
    `surface_error` is their RMS. Those show webs and parts that were not scanned, but also the gaps between points.
    """

    iteration: int
    cage: Mesh
    distance: Reals
    error: float
    surface_distance: Reals
    surface_error: float


def fit(
    cage: Mesh,
    target_points: Any,
    normals: Any = None,
    weights: Any = None,
    *,
    iterations: int = 30,
    smoothness: float | None = None,
    fixed: Any = (),
    callback: Callable[[Step], object] | None = None,
    progress: bool = False,
    device: DeviceLike = None,
) -> Mesh:
    """The cage, moved so that its limit surface lies near (n, 3) `target_points`, or near the points of a Mesh.

    The cage should be roughly in place. Noise is smoothed away, outliers do not pull, and the parts of the surface
    that the points do not cover stay where they are.

    Args:
        normals: (n, 3), of the scan. A point then pulls only at surface that faces its way, which keeps apart the two
            sides of a thin part. A normal of zero is unknown.
        weights: (n,), how much each point counts beside the others. One with a weight of 0 is ignored. One that
            is repeated counts once, with its largest weight.
        iterations: at most. The fit stops once it no longer improves.
        smoothness: the weight of the mean squared difference between neighbours' movements, beside the mean squared
            distance. By default it is chosen from the data.
        fixed: (k,) vertices that stay where they are, or a mask of them.
        callback: gets a `Step` at the start and after each iteration.
        progress: show a progress bar with the error.
    """
    check_cage(cage)
    target = checked_target(target_points, normals, weights)
    iterations = whole_number(iterations, "iterations")
    is_free = free_vertices(cage, fixed)
    if not (smoothness is None or (isinstance(smoothness, Real) and 0 <= float(smoothness) < np.inf)):
        raise ValueError(f"smoothness must be None or a finite number from 0 up, not {smoothness!r}.")
    if not len(cage.polygons):
        raise MeshError("The cage has no surface to fit.")

    scan, places = without_repeats(target)
    frame = unit_frame(cage, scan.points)
    surface = LimitSurface(frame.cage(cage), device=device)
    edges = edges_of(topology_of(surface).runtime, surface.cage, by_length=smoothness is None)
    pairs = Pairs(surface, scan._replace(points=frame.points(scan.points)))
    newton = Newton(surface, edges, is_free)

    def moved() -> Mesh:
        movement = surface.device.read(newton.movement).astype(float) / frame.scale
        return cage.replace(points=(cage.points + movement).astype(cage.points.dtype))

    def measured(distances: Reals, weights: Reals | None = None) -> tuple[Reals, float]:
        rms = np.sqrt(np.average(distances.astype(float) ** 2, weights=weights))
        return frozen((distances.astype(float) / frame.scale).astype(distances.dtype)), float(rms / frame.scale)

    with tqdm(total=iterations, desc="fit", disable=not progress) as bar:
        for iteration in _iterate(pairs, newton, edges, iterations if is_free.any() else 0, smoothness):
            if progress or callback:
                distance, error = measured(pairs.distances[places], target.weights)
                bar.set_postfix(error=f"{error:.3g}", refresh=False)
                bar.update(1 if iteration > 0 else 0)
            if callback:
                callback(Step(iteration, moved(), distance, error, *measured(pairs.site_distances())))
    return moved()


def _iterate(pairs: Pairs, newton: Newton, edges: Edges, iterations: int, smoothness: float | None) -> Iterator[int]:
    """Yields 0, and then the number of each iteration once it is over."""
    yield 0
    schedule = Schedule(edges, pairs.misfit, smoothness)
    for iteration in range(1, iterations + 1):
        pairs.pair_sites(schedule.holds)
        outcome = newton.step(pairs, schedule.stiffness, schedule.recoil, schedule.damping)
        pairs.follow(newton.points)
        schedule.update(outcome, pairs.misfit)
        yield iteration
        if schedule.is_done:
            return
