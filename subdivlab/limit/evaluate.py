"""Evaluating patches at samples."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.errors import MeshError
from subdivlab.limit.launch import TRIANGLE_SLACK, enqueue
from subdivlab.limit.polynomials import Polynomials
from subdivlab.mesh.arrays import Mask, Reals, integers
from subdivlab.mesh.ptex import Ptex

ROW_SHAPES = {
    "normals": (3,),
    "mean_curvature": (),
    "gaussian_curvature": (),
    "principal_curvatures": (2,),
    "patch": (),
}
MISS = -1  # the face of a sample that is not on the surface
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Coordinates(NamedTuple):
    """Samples, with the shape that results take. `face` and `uv` have a leading axis even if that shape has none."""

    face: AnyArray
    uv: AnyArray
    shape: tuple[int, ...]
    on_device: bool


def checked_faces(ptex: Ptex, face: Any) -> AnyArray:
    """Ptex faces as an array of integers. On the host, each must exist or be a miss."""
    face = as_array(face, "face") if isinstance(face, cla.Array) else integers(face, "face")
    if face.dtype.kind not in "iu":
        raise MeshError(f"face must be integers, not {face.dtype}.")
    if isinstance(face, np.ndarray) and face.size and not (int(face.min()) >= MISS and face.max() < ptex.count):
        position = np.argmax((face < MISS) | (face >= ptex.count))
        raise MeshError(
            f"Sample {position} is on face {face.flat[position]}, but Ptex faces run from 0 to {ptex.count - 1}, "
            f"with {MISS} for a miss."
        )
    return face


def checked_coordinates(ptex: Ptex, face: Any, uv: Any) -> Coordinates:
    """Broadcast samples against each other, and refuse those on the host that are out of range, other than misses."""
    uv = as_array(uv, "uv")
    face = checked_faces(ptex, face)
    if uv.shape[-1:] != (2,):
        raise MeshError(f"uv must have shape (..., 2), not {uv.shape}.")
    try:
        shape = np.broadcast_shapes(face.shape, uv.shape[:-1])
    except ValueError:
        raise MeshError(f"face has shape {face.shape} and uv {uv.shape}, which do not match.") from None
    triangles = ptex.size == 3
    if isinstance(uv, np.ndarray) and not _all_inside(uv, triangles):
        wrong = ~_inside(uv, triangles) & (on_host(face) != MISS)
        if wrong.any():
            position = wrong.argmax()
            given = np.broadcast_to(uv, (*shape, 2)).reshape(-1, 2)[position].tolist()
            on_triangles = ", and on a triangle u + v at most 1" if triangles else ""
            raise MeshError(f"Sample {position} has uv {given}, but u and v must be from 0 to 1{on_triangles}.")
    on_device = isinstance(face, cla.Array) or isinstance(uv, cla.Array)
    return Coordinates(spread_to(face, shape or (1,)), spread_to(uv, (*(shape or (1,)), 2)), shape, on_device)


def _all_inside(uv: Reals, triangles: bool) -> bool:
    """`_inside(...).all()`, but quicker."""
    if not uv.size:
        return True
    in_square = uv.min() >= 0 and uv.max() <= 1
    return bool(in_square and (not triangles or (uv[..., 0] + uv[..., 1]).max() <= 1 + TRIANGLE_SLACK))


def _inside(uv: Reals, triangles: bool) -> Mask:
    """Which coordinates lie in a face."""
    u, v = uv[..., 0], uv[..., 1]
    in_square = (u >= 0) & (u <= 1) & (v >= 0) & (v <= 1)
    with np.errstate(invalid="ignore", over="ignore"):
        return in_square & (u + v <= 1 + TRIANGLE_SLACK) if triangles else in_square


def copied(runtime: Runtime, array: AnyArray, out: cla.Array | None = None) -> AnyArray:
    """A packed copy of an array, where the array lies or else in `out`."""
    if isinstance(array, np.ndarray) and out is None:
        return array.copy()
    if not array.shape:
        return copied(runtime, array.reshape(1), None if out is None else out.reshape(1)).reshape(())
    with Call(runtime, array) as call:
        target = call.output(array.shape, array.dtype, out, strided=True)
        move_rows(runtime, call.input(array, array.dtype, strided=True), target)
        return call.results()[0]


def spread_to(array: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    """A NumPy or device array broadcast to `shape`, with no copy."""
    if array.shape == shape:
        return array
    if isinstance(array, np.ndarray):
        return np.broadcast_to(array, shape)
    strides = [0 if length == 1 else step for length, step in zip(array.shape, array.strides, strict=True)]
    view = {"data": array.base_data, "offset": array.offset, "events": array.events}
    strides = [0] * (len(shape) - array.ndim) + strides
    return cla.Array(array.queue or array.context, shape, array.dtype, strides=tuple(strides), **view)


def evaluate(
    data: Polynomials, row: tuple[int, ...], at: Coordinates, wanted: Mapping[str, AnyArray | None], keep: bool = False
) -> tuple[dict[str, AnyArray], Coordinates | None]:
    """The `wanted` outputs, each into its array if it has one, and with `keep` a private copy of the coordinates.

    `row` is the shape of the data at one vertex.
    """
    runtime, count = data.table.runtime, math.prod(at.shape)
    with Call(runtime, on_device=at.on_device) as call:
        targets, shapes = {}, {name: (*at.shape, *ROW_SHAPES.get(name, row)) for name in wanted}
        for name, out in wanted.items():
            width = math.prod(shapes[name][len(at.shape) :])
            plain = len(at.shape) == 1 and len(shapes[name]) <= 2
            target = call.output(shapes[name] or (1,), _INT32 if name == "patch" else data.dtype, out, strided=plain)
            targets[name] = target if plain else target._replace(row_step=width)
        face, uv = brought(call, runtime, at)
        copies = [new_rows(runtime, _INT32, 1, count, 1), new_rows(runtime, uv.dtype, 1, count, 2)] if keep else []
        enqueue(data, face, uv, targets, [copy.buffer for copy in copies])
        results = {
            name: array if shapes[name] else array[0] for name, array in zip(wanted, call.results(), strict=True)
        }
    if not keep:
        return results, None
    kept_face, kept_uv = (
        runtime.wrap(copies[0].buffer, (count,), _INT32),
        runtime.wrap(copies[1].buffer, (count, 2), uv.dtype),
    )
    return results, at._replace(face=kept_face, uv=kept_uv)


def brought(call: Call, runtime: Runtime, at: Coordinates) -> tuple[Rows, Rows]:
    """The coordinates on the device, in types that the kernel takes."""
    face = call.input(at.face, _INT32 if at.face.dtype == _INT32 else _INT64)
    return face, call.input(at.uv, runtime.real(at.uv.dtype))
