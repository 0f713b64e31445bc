"""The nearest points of a limit surface."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.errors import MeshError
from subdivlab.limit.surface import LimitSurface
from subdivlab.query.batches import GROUP, brought, collect, declare, fields_on_host, vectors
from subdivlab.query.forest import forest_of
from subdivlab.query.order import coherent_order
from subdivlab.text import counted

_OUTPUTS = {"face": None, "uv": 2, "points": 3, "normals": 3, "distance": 0}


@dataclass(frozen=True, eq=False, repr=False)
class Closest:
    """The nearest place to each point. Where there is none, `face` is -1, `distance` is infinite and the rest NaN.

    For points of shape (..., 3), `face` and `distance` are (...), `uv` is (..., 2), and `points` and unit `normals`
    are (..., 3). From a pickle, all are NumPy arrays.
    """

    face: AnyArray
    uv: AnyArray
    points: AnyArray
    normals: AnyArray
    distance: AnyArray

    __getstate__ = fields_on_host

    def __repr__(self) -> str:
        return f"<Closest: face, uv, points, normals and distance for {counted(self.face.size, 'point')}>"


def closest(surface: LimitSurface, points: Any, *, signed: bool = False, max_distance: float = math.inf) -> Closest:
    """See `LimitSurface.closest`."""
    points = vectors(points, "points")
    if not (isinstance(max_distance, Real) and max_distance >= 0):
        raise ValueError(f"max_distance must be a number from 0 up, not {max_distance!r}.")
    if signed:
        _check_closed(surface)
    forest, shape = forest_of([surface]), points.shape[:-1]
    count, dtype = math.prod(shape), forest.dtype
    with Call(forest.device, points) as call, np.errstate(over="ignore"):
        targets = declare(call, shape, _OUTPUTS, dtype)
        source = brought(call, points, shape, (3,), dtype)
        order = coherent_order(forest, forest.hierarchy.bounds, count, source)
        arguments = *forest.arguments, np.int64(count), order, source.buffer, np.int64(source.start)
        kernel = forest.program("nearest", "search", "closest").find_closest
        kernel.over(count, *arguments, dtype.type(max_distance), *targets, group=GROUP)
        if signed:
            forest.program("rays", "search", "inside").sign_distances.over(count, *arguments, targets[-1], group=GROUP)
        return Closest(**collect(call, shape, _OUTPUTS))


def _check_closed(surface: LimitSurface) -> None:
    if _check_closed in surface.shared:
        return
    topology, patches = surface.cage.layout.structure.surface, surface.patches
    odd = np.bincount(topology.sides >> 1, minlength=topology.edge_count) % 2
    if odd.any():
        a, b = topology.edges[odd.argmax()]
        raise MeshError(f"A signed distance needs a closed surface, but it is open at the edge ({a}, {b}).")
    if surface.cage.holes or not np.array_equal(
        np.bincount(patches.face, patches.size**2, surface.face_count), np.ones(surface.face_count)
    ):
        raise MeshError("A signed distance needs a closed surface, but this one has holes.")
    surface.shared[_check_closed] = True
