"""The nearest points of a limit surface."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.limit.surface import LimitSurface
from subdivlab.query.batches import brought, collect, declare, fields_on_host, vectors
from subdivlab.query.forest import forest_of
from subdivlab.query.launches import Pass, run_queries
from subdivlab.query.order import Curve
from subdivlab.query.orientation import orientations_of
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
    orientations = orientations_of(surface) if signed else None
    forest, shape = forest_of([surface]), points.shape[:-1]
    count, dtype = math.prod(shape), forest.dtype
    with Call(forest.runtime, points) as call, np.errstate(over="ignore"):
        targets = declare(call, shape, _OUTPUTS, dtype)
        source = brought(call, points, shape, (3,), forest.wide)
        arguments = {**forest.arguments, "queries": source.buffer, "start": source.start}
        results = dict(zip(["faces", "uvs", "nearest", "normals", "distances"], targets, strict=True))
        find = forest.kernel("query/closest.cl", "find_closest")
        passes = [Pass(find, {**arguments, "farthest": float(dtype.type(max_distance)), **results})]
        if signed:
            sign = forest.kernel("query/inside.cl", "sign_distances")
            passes.append(Pass(sign, {**arguments, "orientations": orientations, "distances": results["distances"]}))
        curve = Curve(forest, forest.hierarchy.bounds, forest.anchors, forest.wide, source)
        run_queries(forest.runtime, count, passes, curve.order_of, wait=isinstance(points, np.ndarray))
        return Closest(**collect(call, shape, _OUTPUTS))
