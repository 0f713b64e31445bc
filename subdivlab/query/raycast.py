"""Casting a batch of rays at a scene's BVHs (kernels/query/raycast.cl)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.query.batches import (
    INT32,
    ResultRow,
    checked_integers,
    checked_vectors,
    collect_results,
    declare_results,
    fields_on_host,
    strided_input,
)
from subdivlab.query.bottom_level import BottomLevel
from subdivlab.query.order import MortonOrder
from subdivlab.query.slices import QueryKernel, run_queries
from subdivlab.query.top_level import TopLevel
from subdivlab.text import counted

_RESULTS = {
    "t": ResultRow(),
    "instance": ResultRow(is_integer=True),
    "id": ResultRow(is_integer=True),
    "face": ResultRow(is_integer=True),
    "uv": ResultRow((2,)),
    "points": ResultRow((3,)),
    "normals": ResultRow((3,)),
}


@dataclass(frozen=True, eq=False, repr=False)
class Hits:
    """Each ray's first hit. For a miss, `t` is infinite, `instance`, `id` and `face` are -1, and the rest are NaN.

    For rays of shape (..., 3), `t` and the int32 `instance`, `id` and `face` are (...), and `uv` is (..., 2).
    `points` and unit `normals` are (..., 3), in the scene's space. A normal points out of its surface, not toward the
    ray. From a pickle, all are NumPy arrays.
    """

    t: AnyArray
    instance: AnyArray
    id: AnyArray
    face: AnyArray
    uv: AnyArray
    points: AnyArray
    normals: AnyArray

    __getstate__ = fields_on_host

    def __repr__(self) -> str:
        return f"<Hits: {', '.join(_RESULTS)} for {counted(self.t.size, 'ray')}>"


class RayArrays(NamedTuple):
    """The arguments of `Scene.raycast`."""

    origins: AnyArray
    directions: AnyArray
    t_min: AnyArray
    t_max: AnyArray
    mask: AnyArray


def checked_rays(given: RayArrays) -> RayArrays:
    """Refuse arrays of the wrong type, and origins or directions that are not vectors."""
    return RayArrays(
        origins=checked_vectors(given.origins, "origins"),
        directions=checked_vectors(given.directions, "directions"),
        t_min=as_array(given.t_min, "t_min"),
        t_max=as_array(given.t_max, "t_max"),
        mask=checked_integers(given.mask, "mask"),
    )


def cast_rays(bottom: BottomLevel, top: TopLevel, rays: RayArrays) -> Hits:
    """The first hits of checked rays."""
    runtime = bottom.runtime
    shape = _broadcast_shape(rays)
    given = _ray_type(bottom, rays)
    with Call(runtime, *rays) as call:
        results = declare_results(call, shape, _RESULTS, bottom.real)
        origins = strided_input(call, rays.origins, shape, (3,), given)
        directions = strided_input(call, rays.directions, shape, (3,), given)
        arguments = {
            **bottom.arguments,
            "top_nodes": top.bvh.nodes,
            "placed": top.placed,
            **origins.named("origins"),
            **directions.named("directions"),
            **strided_input(call, rays.t_min, shape, (), given).named("t_min"),
            **strided_input(call, rays.t_max, shape, (), given).named("t_max"),
            **strided_input(call, rays.mask, shape, (), INT32).named("mask"),
            **results,
        }
        launcher = bottom.kernel("query/raycast.cl", "cast_rays", given)
        kernel = QueryKernel(launcher, arguments, runtime.tuning.ray_slices)
        order = MortonOrder(bottom, top.bvh.bounds, None, given, origins, directions)
        from_host = all(isinstance(array, np.ndarray) for array in rays)
        run_queries(runtime, math.prod(shape), [kernel], order.of_batch, wait=from_host)
        return Hits(**collect_results(call, shape, _RESULTS))


def _broadcast_shape(rays: RayArrays) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(
            rays.origins.shape[:-1], rays.directions.shape[:-1], rays.t_min.shape, rays.t_max.shape, rays.mask.shape
        )
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in rays)
        raise ValueError(f"origins, directions, t_min, t_max and mask do not match: they are {shapes}.") from None


def _ray_type(bottom: BottomLevel, rays: RayArrays) -> np.dtype[Any]:
    """The widest type, unless the surfaces and the rays are float32.

    Beside one float32 array, a shared row such as [0, 0, -1] passes as float32 if it loses nothing by that.
    """
    others = [array for array in (rays.origins, rays.directions) if array.dtype != np.float32]
    is_float32 = not others or (len(others) == 1 and _is_one_float32_row(others[0]))
    return bottom.real if is_float32 else bottom.wide


def _is_one_float32_row(array: AnyArray) -> bool:
    with np.errstate(over="ignore"):
        return isinstance(array, np.ndarray) and array.size == 3 and np.array_equal(array.astype(np.float32), array)
