"""Evaluating patches at samples: bringing the arrays to the kernel of launch.py, and its results back."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.rows import Rows
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.launch import enqueue
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.results import Samples, Wanted

POINT_WIDTH = 3
POINT_SHAPE = (POINT_WIDTH,)

# The shape of these results at one sample. The point and its derivatives have that of the data at one vertex.
RESULT_SHAPES = {
    "normals": (3,),
    "mean_curvature": (),
    "gaussian_curvature": (),
    "principal_curvatures": (2,),
    "patch": (),
}
_INT32 = np.dtype(np.int32)
_INT64 = np.dtype(np.int64)


def evaluate(
    polynomials: Polynomials,
    at: Coordinates,
    wanted: Wanted,
    row_shape: tuple[int, ...] = POINT_SHAPE,
    frame_shape: tuple[int, ...] = (),
) -> dict[str, AnyArray]:
    """The `wanted` results. The data has the shape `row_shape` at one vertex, and its frames have `frame_shape`."""
    with Call(polynomials.table.runtime, on_device=at.on_device) as call:
        return _run(call, polynomials, at, wanted, row_shape, frame_shape, copies=[])


def evaluate_with_deferred(
    polynomials: Polynomials, at: Coordinates, wanted: Wanted, frame_shape: tuple[int, ...]
) -> Samples:
    """The `wanted` results for points, as `Samples` that compute normals and curvatures when those are first read.

    By then the caller may have changed its `face` and `uv`. So the kernel also copies those as it reads them.
    """
    runtime = polynomials.table.runtime
    count = at.sample_count
    with Call(runtime, on_device=at.on_device) as call:
        uv_dtype = runtime.real(at.uv.dtype)
        face_copy = runtime.memory.buffer(count * _INT32.itemsize)
        uv_copy = runtime.memory.buffer(count * 2 * uv_dtype.itemsize)
        arrays = _run(call, polynomials, at, wanted, POINT_SHAPE, frame_shape, copies=[face_copy, uv_copy])

    shape = at.shape
    on_device = at.on_device

    def deferred(names: Iterable[str]) -> dict[str, AnyArray]:
        face = runtime.wrap(face_copy, (count,), _INT32)
        uv = runtime.wrap(uv_copy, (count, 2), uv_dtype)
        kept = Coordinates(face, uv, shape, on_device)
        return evaluate(polynomials, kept, dict.fromkeys(names), frame_shape=frame_shape)

    return Samples(arrays, deferred)


def find_patches(polynomials: Polynomials, at: Coordinates) -> AnyArray:
    """The patch that each sample lies in, or -1 for a miss and in a hole."""
    return evaluate(polynomials, at, {"patch": None})["patch"]


def coordinates_on_device(call: Call, runtime: Runtime, at: Coordinates) -> tuple[Rows, Rows]:
    """`face` and `uv` as inputs of a call, in types that the kernel takes."""
    face = call.input(at.face, _INT32 if at.face.dtype == _INT32 else _INT64)
    uv = call.input(at.uv, runtime.real(at.uv.dtype))
    return face, uv


def _run(
    call: Call,
    polynomials: Polynomials,
    at: Coordinates,
    wanted: Wanted,
    row_shape: tuple[int, ...],
    frame_shape: tuple[int, ...],
    copies: list[cl.Buffer],
) -> dict[str, AnyArray]:
    """Launch the kernel and collect its results. `copies` is empty, or has buffers that receive `face` and `uv`."""
    leading_axes = (*frame_shape, *at.shape)
    targets = {}
    for name, out in wanted.items():
        dtype = _INT32 if name == "patch" else polynomials.dtype
        targets[name] = _target(call, leading_axes, RESULT_SHAPES.get(name, row_shape), dtype, out)
    face, uv = coordinates_on_device(call, polynomials.table.runtime, at)
    enqueue(polynomials, face, uv, targets, copies)

    results = dict(zip(wanted, call.results(), strict=True))
    if not leading_axes:
        for name in wanted:
            if not RESULT_SHAPES.get(name, row_shape):
                results[name] = results[name][0]  # a single number, which `_target` gave an axis
    return results


def _target(
    call: Call, leading_axes: tuple[int, ...], result_shape: tuple[int, ...], dtype: np.dtype[Any], out: AnyArray | None
) -> Rows:
    """Where the kernel writes one result, with `row_step` elements from one sample to the next."""
    shape = (*leading_axes, *result_shape)
    if len(leading_axes) == 1 and len(result_shape) <= 1:
        return call.output(shape, dtype, out, strided=True)  # the array's rows are the samples, and may have gaps
    packed = call.output(shape or (1,), dtype, out)
    return packed._replace(row_step=math.prod(result_shape))
