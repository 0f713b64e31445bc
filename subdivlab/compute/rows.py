"""Stacks of rows in device memory: how kernels see arrays of shape (..., rows, width)."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.cltypes import make_long4
from pyopencl.tools import dtype_to_ctype

from subdivlab.compute.spans import UNITS

if TYPE_CHECKING:
    from subdivlab.compute.device import Device


class Rows(NamedTuple):
    """A (frames, rows, width) view of a buffer. The start and the steps count elements."""

    buffer: cl.Buffer
    dtype: np.dtype[Any]
    frames: int
    rows: int
    width: int
    start: int
    frame_step: int
    row_step: int
    column_step: int

    @property
    def packed(self) -> bool:
        """Whether the elements follow each other with no gaps."""
        return self[6:] == (self.rows * self.width, self.width, 1)

    def section(self, first: int, count: int) -> Rows:
        """`count` rows of each frame, from row `first` on."""
        return self._replace(start=self.start + first * self.row_step, rows=count)


def packed_rows(buffer: cl.Buffer, dtype: np.dtype[Any], frames: int, rows: int, width: int, start: int = 0) -> Rows:
    """Rows that lie in `buffer` with no gaps."""
    return tuple.__new__(Rows, (buffer, dtype, frames, rows, width, start, rows * width, width, 1))  # twice as fast


def new_rows(device: Device, dtype: np.dtype[Any], frames: int, rows: int, width: int) -> Rows:
    """Packed rows in a buffer from the device's pool."""
    return packed_rows(device.memory.buffer(frames * rows * width * dtype.itemsize), dtype, frames, rows, width)


def stack_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Frames, rows and width of an array. A 1-D array is one column."""
    return (math.prod(shape[:-2]), *shape[-2:]) if len(shape) > 1 else (1, shape[0], 1)  # type: ignore[return-value]


def views_of(array: cla.Array) -> list[Rows]:
    """An array's frames in order: all in one view where one step leads from each to the next."""
    size, (frames, rows, width) = array.dtype.itemsize, stack_shape(array.shape)
    if not array.offset % size and (array.strides in ((width * size, size), (size,)) or array.flags.c_contiguous):
        return [packed_rows(array.base_data, array.dtype, frames, rows, width, array.offset // size)]
    if any(step % size for step in (array.offset, *array.strides)):
        raise ValueError(f"The array's offset and strides must be multiples of its {size}-byte elements.")
    *outer, row_step, column_step = [step // size for step in array.strides] + [1] * (array.ndim == 1)
    frame_step, frames = (outer.pop(), array.shape[-3]) if outer else (0, 1)
    starts = [array.offset // size + sum(map(operator.mul, at, outer)) for at in np.ndindex(array.shape[: len(outer)])]
    steps = frame_step, row_step, column_step
    return [Rows(array.base_data, array.dtype, frames, rows, width, start, *steps) for start in starts]


def move_rows(device: Device, source: Rows, target: Rows, picks: cl.Buffer | None = None) -> None:
    """Fill `target` from `source`, or from the rows of it that `picks` lists, which are trusted to be in range."""
    if source.dtype != target.dtype:
        types = c_type(source.dtype), c_type(target.dtype)
    elif source.dtype.itemsize in UNITS:
        types = UNITS[source.dtype.itemsize], UNITS[source.dtype.itemsize]
    else:
        raise TypeError(f"A device array of {source.dtype} must have no gaps here. Pack it with device.copy().")
    kernel = device.program("rows", SOURCE=types[0], TARGET=types[1]).move_rows
    views = source.buffer, make_long4(*source[5:])[()], target.buffer, make_long4(*target[5:])[()]
    kernel.over(target.rows, *views, picks, np.int64(target.rows), np.int64(target.width), frames=target.frames)


def c_type(dtype: np.dtype[Any]) -> str:
    """OpenCL C's name for a NumPy number type."""
    if dtype.kind not in "biuf" or dtype == np.float16 or dtype.itemsize > 8 or not dtype.isnative:
        raise TypeError(f"A device array must hold integers, float32 or float64, not {dtype}.")
    return "uchar" if dtype.kind == "b" else dtype_to_ctype(dtype)
