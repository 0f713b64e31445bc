"""The arrays of a batch of queries, which broadcast against each other."""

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
from subdivlab.compute.structs import struct

INT32 = np.dtype(np.int32)
VIEW = struct("View", start=np.int64, step=np.int64)  # of an Input


class Input(NamedTuple):
    """Query i reads `buffer` from element `start + i * step`."""

    buffer: cl.Buffer | None
    start: int
    step: int

    @property
    def view(self) -> dict[str, int]:
        """The fields of VIEW."""
        return {"start": self.start, "step": self.step}

    def from_query(self, first: int) -> Input:
        """The input of the queries from `first` on."""
        return self._replace(start=self.start + first * self.step)


ABSENT = Input(None, 0, 0)


def vectors(data: Any, name: str) -> AnyArray:
    """`data` as an array of shape (..., 3)."""
    array = as_array(data, name)
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} must have shape (..., 3), not {array.shape}.")
    return array


def bits(data: Any, name: str) -> AnyArray:
    """Integers of 32 bits, signed or not. Those on the host come back as int32."""
    array = as_array(data, name)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}.")
    if isinstance(array, cla.Array):
        return array
    if array.size and not (array.min() >= -(2**31) and array.max() < 2**32):
        raise ValueError(f"{name} must fit in 32 bits.")
    return array.astype(np.int32)


def brought(call: Call, array: AnyArray, shape: tuple[int, ...], row: tuple[int, ...], dtype: Any) -> Input:
    """An input with a `row` for each query. One row is not copied for all to share."""
    width = math.prod(row)
    shared = array.size == width
    with np.errstate(over="ignore"):
        rows = call.input(spread_to(array, array.shape or (1,)) if shared else spread_to(array, (*shape, *row)), dtype)
    return Input(rows.buffer, rows.start, 0 if shared else width)


def fields_on_host(result: Any) -> dict[str, Any]:
    """The `__getstate__` of a query's result."""
    return {name: on_host(array) for name, array in vars(result).items()}


def declare(call: Call, shape: tuple[int, ...], rows: Mapping[str, int | None], dtype: Any) -> list[cl.Buffer]:
    """Outputs with so many real numbers for each query. A width of 0 is a bare number, and None a bare integer."""
    shape = shape or (1,)
    return [call.output((*shape, n) if n else shape, INT32 if n is None else dtype).buffer for n in rows.values()]


def collect(call: Call, shape: tuple[int, ...], rows: Mapping[str, int | None]) -> dict[str, AnyArray]:
    """The outputs that were declared, by name."""
    return {name: array if shape else array[0] for name, array in zip(rows, call.results(), strict=True)}
