"""The nearest points of a limit surface (kernels/query/closest.cl), and their signs (kernels/query/inside.cl)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from subdivlab.compute.arrays import copied
from subdivlab.compute.call import AnyArray, Call
from subdivlab.limit.surface import LimitSurface, frames_of, geometry_of
from subdivlab.query.batches import (
    INT32,
    ResultRow,
    checked_vectors,
    collect_results,
    declare_results,
    fields_on_host,
    strided_input,
)
from subdivlab.query.bottom_level import bottom_level_of
from subdivlab.query.order import MortonOrder
from subdivlab.query.orientation import orientations_of
from subdivlab.query.slices import QueryKernel, run_queries
from subdivlab.text import counted

_RESULTS = {
    "face": ResultRow(is_integer=True),
    "uv": ResultRow((2,)),
    "points": ResultRow((3,)),
    "normals": ResultRow((3,)),
    "distance": ResultRow(),
}


@dataclass(frozen=True, eq=False, repr=False)
class Closest:
    """The nearest place to each point. Where there is none, `face` is -1, `distance` is infinite and the rest NaN.

    For points of shape (..., 3), `face` and `distance` are (...), `uv` is (..., 2), and `points` and unit `normals`
    are (..., 3). A stack of frames puts its leading axes before those. From a pickle, all are NumPy arrays.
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
    points = checked_vectors(points, "points")
    if not (isinstance(max_distance, Real) and max_distance >= 0):
        raise ValueError(f"max_distance must be a number from 0 up, not {max_distance!r}.")
    if geometry_of(surface).frame_shape:
        return _closest_in_each_frame(surface, points, signed, max_distance)
    return _closest_in_one_frame(surface, points, signed, max_distance)


def _closest_in_each_frame(surface: LimitSurface, points: AnyArray, signed: bool, max_distance: float) -> Closest:
    """The frames take turns, so that only one has a BVH at any time."""
    geometry = geometry_of(surface)
    empty = np.empty if isinstance(points, np.ndarray) else surface.device.empty
    shape = (*geometry.frame_shape, *points.shape[:-1])
    results = {
        name: empty((*shape, *row.shape), INT32 if row.is_integer else geometry.polynomials.dtype)
        for name, row in _RESULTS.items()
    }
    for index, frame in zip(np.ndindex(geometry.frame_shape), frames_of(surface), strict=True):
        found = _closest_in_one_frame(frame, points, signed, max_distance)
        for name, result in results.items():
            if isinstance(result, np.ndarray):
                result[index] = getattr(found, name)
            else:
                copied(geometry.topology.runtime, getattr(found, name), result[index])
    return Closest(**results)


def _closest_in_one_frame(surface: LimitSurface, points: AnyArray, signed: bool, max_distance: float) -> Closest:
    orientations = orientations_of(surface) if signed else None
    bottom = bottom_level_of([surface])
    runtime = bottom.runtime
    shape = points.shape[:-1]
    with np.errstate(over="ignore"):
        max_distance = float(bottom.real.type(max_distance))  # it may become infinite

    with Call(runtime, points) as call:
        results = declare_results(call, shape, _RESULTS, bottom.real)
        queries = strided_input(call, points, shape, (3,), bottom.wide)
        inputs = {**bottom.arguments, **queries.named("queries")}

        find = bottom.kernel("query/closest.cl", "find_closest")
        kernels = [QueryKernel(find, {**inputs, "max_distance": max_distance, **results}, runtime.tuning.point_slices)]
        if signed:
            sign = bottom.kernel("query/inside.cl", "sign_distances")
            arguments = {**inputs, "orientations": orientations, "distance": results["distance"]}
            kernels.append(QueryKernel(sign, arguments, runtime.tuning.ray_slices))

        order = MortonOrder(bottom, bottom.bvh.bounds, bottom.anchors, bottom.wide, queries)
        run_queries(runtime, math.prod(shape), kernels, order.of_batch, wait=isinstance(points, np.ndarray))
        return Closest(**collect_results(call, shape, _RESULTS))
