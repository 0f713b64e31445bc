"""Evaluating patches at samples."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.program import Constant
from subdivlab.compute.rows import Rows, c_type, new_rows
from subdivlab.errors import MeshError
from subdivlab.limit.coordinates import Ptex
from subdivlab.limit.patches import Polynomials
from subdivlab.mesh.arrays import first_outside, integers
from subdivlab.refine.tables import as_struct

DERIVATIVES = ("points", "du", "dv", "duu", "duv", "dvv")
CURVATURES = ("mean_curvature", "gaussian_curvature", "principal_curvatures")
OUTPUTS = (*DERIVATIVES, "normals", *CURVATURES, "patch")  # in the kernel's order
_ROW_SHAPES = {
    "normals": (3,),
    "mean_curvature": (),
    "gaussian_curvature": (),
    "principal_curvatures": (2,),
    "patch": (),
}
_SLACK = 1e-6  # by which rounding may put a sample outside a triangle
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Coordinates(NamedTuple):
    """Samples, with the shape that results take. `face` and `uv` have a leading axis even if that shape has none."""

    face: AnyArray
    uv: AnyArray
    shape: tuple[int, ...]
    on_device: bool


def checked_coordinates(ptex: Ptex, face: Any, uv: Any) -> Coordinates:
    """Broadcast samples against each other, and refuse those on the host that are out of range."""
    uv = as_array(uv, "uv")
    face = as_array(face, "face") if isinstance(face, cla.Array) else integers(face, "face")
    if face.dtype.kind not in "iu":
        raise MeshError(f"face must be integers, not {face.dtype}.")
    if uv.shape[-1:] != (2,):
        raise MeshError(f"uv must have shape (..., 2), not {uv.shape}.")
    try:
        shape = np.broadcast_shapes(face.shape, uv.shape[:-1])
    except ValueError:
        raise MeshError(f"face has shape {face.shape} and uv {uv.shape}, which do not match.") from None
    if isinstance(face, np.ndarray) and (position := first_outside(face, ptex.count)) is not None:
        raise MeshError(
            f"Sample {position} is on face {face.flat[position]}, but Ptex faces run from 0 to {ptex.count - 1}."
        )
    if isinstance(uv, np.ndarray) and uv.size:
        triangles = ptex.size == 3
        if not (uv.min() >= 0 and uv.max() <= 1) or (triangles and (uv[..., 0] + uv[..., 1]).max() > 1 + _SLACK):
            rows = uv.reshape(-1, 2)
            inside = ((rows >= 0) & (rows <= 1)).all(axis=1) & (triangles * rows.sum(axis=1) <= 1 + _SLACK)
            rule = "u and v must be from 0 to 1" + ", and on a triangle u + v at most 1" * triangles
            raise MeshError(f"Sample {inside.argmin()} has uv {rows[inside.argmin()].tolist()}, but {rule}.")
    on_device = isinstance(face, cla.Array) or isinstance(uv, cla.Array)
    return Coordinates(spread_to(face, shape or (1,)), spread_to(uv, (*(shape or (1,)), 2)), shape, on_device)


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
    device, count = data.table.device, math.prod(at.shape)
    with Call(device, on_device=at.on_device) as call:
        targets, shapes = {}, {name: (*at.shape, *_ROW_SHAPES.get(name, row)) for name in wanted}
        for name, out in wanted.items():
            width = math.prod(shapes[name][len(at.shape) :])
            plain = len(at.shape) == 1 and len(shapes[name]) <= 2
            target = call.output(shapes[name] or (1,), _INT32 if name == "patch" else data.dtype, out, strided=plain)
            targets[name] = target if plain else target._replace(row_step=width)
        face, uv = brought(call, device, at)
        copies = [new_rows(device, _INT32, 1, count, 1), new_rows(device, uv.dtype, 1, count, 2)] if keep else []
        enqueue(data, face, uv, targets, [copy.buffer for copy in copies])
        results = {
            name: array if shapes[name] else array[0] for name, array in zip(wanted, call.results(), strict=True)
        }
    if not keep:
        return results, None
    kept_face, kept_uv = (
        device.wrap(copies[0].buffer, (count,), _INT32),
        device.wrap(copies[1].buffer, (count, 2), uv.dtype),
    )
    return results, at._replace(face=kept_face, uv=kept_uv)


def brought(call: Call, device: Device, at: Coordinates) -> tuple[Rows, Rows]:
    """The coordinates on the device, in types that the kernel takes."""
    face = call.input(at.face, _INT32 if at.face.dtype == _INT32 else _INT64)
    return face, call.input(at.uv, device.real(at.uv.dtype))


def enqueue(data: Polynomials, face: Rows, uv: Rows, targets: Mapping[str, Rows], copies: list[cl.Buffer]) -> None:
    """Launch the kernel. The rows of each target are its samples."""
    table, count = data.table, face.frames * face.rows * face.width
    batch, group = (64, 16) if table.device.kind == "cpu" else (1, min(128, table.device.limits.work_group))
    options: dict[str, Constant] = {
        "GROUP": group,
        "BATCH": batch,
        "LANES": min(batch, 16),
        "PREFETCH": batch > 1 and table.device.driver.startswith(("PoCL", "Intel")),
        "BILINEAR": table.linear and table.size == 4,
        "FACE": c_type(face.dtype),
        "UV": c_type(uv.dtype),
        "WANTED": sum(1 << OUTPUTS.index(name) for name in targets),
    }
    kernel = table.device.program("patches", "tree", "evaluate", **data.constants, **options).evaluate
    views = [targets.get(name) for name in OUTPUTS]
    fields = [
        count,
        face.start,
        uv.start,
        *(v.start if v else 0 for v in views),
        *(v.row_step if v else 0 for v in views),
    ]
    tables = *data.arguments, data.stored, table.top.base_data, table.entries.base_data
    buffers = face.buffer, uv.buffer, *(copies or (None, None)), *(view and view.buffer for view in views)
    if groups := -(-count // (batch * group)):
        kernel.launch((groups * group, 1), (group, 1), *tables, as_struct(fields, np.int64), *buffers)
