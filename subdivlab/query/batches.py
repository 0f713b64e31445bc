"""The arrays of a batch of queries: inputs that broadcast against each other, and results by name."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.arrays import spread_to
from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.selection import on_host
from subdivlab.compute.structs import pack, struct

INT32 = np.dtype(np.int32)
STRIDE = struct("Stride", start=np.int64, step=np.int64)  # row i of an input begins at element `start + i * step`


class StridedInput(NamedTuple):
    """An input on the device. Its `step` is 0 if all rows are the same."""

    buffer: cl.Buffer | None
    start: int
    step: int

    def named(self, name: str) -> dict[str, Any]:
        """The arguments for a kernel's two parameters: the pointer `name`, and its Stride."""
        return {name: self.buffer, f"{name}_stride": pack(STRIDE, start=self.start, step=self.step)}


NO_INPUT = StridedInput(None, 0, 0)


class ResultRow(NamedTuple):
    """What each query has in one array of results."""

    shape: tuple[int, ...] = ()
    is_integer: bool = False


def checked_vectors(data: Any, name: str) -> AnyArray:
    """`data` as an array of shape (..., 3)."""
    array = as_array(data, name)
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} must have shape (..., 3), not {array.shape}.")
    return array


def checked_integers(data: Any, name: str) -> AnyArray:
    """Integers of 32 bits, signed or not. Those on the host come back as int32."""
    array = as_array(data, name)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}.")
    if isinstance(array, cla.Array):
        return array
    if array.size and not (array.min() >= -(2**31) and array.max() < 2**32):
        raise ValueError(f"{name} must fit in 32 bits.")
    return array.astype(np.int32)


def strided_input(
    call: Call, array: AnyArray, shape: tuple[int, ...], row: tuple[int, ...], dtype: np.dtype[Any]
) -> StridedInput:
    """`array`, broadcast to have a `row` for each of `shape`. A single row is not copied for all to share."""
    width = math.prod(row)
    is_shared = array.size == width
    full_shape = (array.shape or (1,)) if is_shared else (*shape, *row)
    with np.errstate(over="ignore"):  # what is too large for `dtype` becomes infinite, which kernels expect
        rows = call.input(spread_to(array, full_shape), dtype)
    return StridedInput(rows.buffer, rows.start, 0 if is_shared else width)


def declare_results(
    call: Call, shape: tuple[int, ...], rows: Mapping[str, ResultRow], real: np.dtype[Any]
) -> dict[str, cl.Buffer]:
    """Where kernels write each result, by name. One query with the shape () is run as a batch of one."""
    batch_shape = shape or (1,)
    return {
        name: call.output((*batch_shape, *row.shape), INT32 if row.is_integer else real).buffer
        for name, row in rows.items()
    }


def collect_results(call: Call, shape: tuple[int, ...], rows: Mapping[str, ResultRow]) -> dict[str, AnyArray]:
    """The results that were declared, by name."""
    return {name: array if shape else array[0] for name, array in zip(rows, call.results(), strict=True)}


def fields_on_host(result: Any) -> dict[str, Any]:
    """The `__getstate__` of a query's result."""
    return {name: on_host(array) for name, array in vars(result).items()}
