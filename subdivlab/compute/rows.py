"""Stacks of rows in device memory: how kernels see arrays of shape (..., rows, width)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.launches import Launch
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.spans import UNIT_TYPES
from subdivlab.compute.structs import c_type


class Rows(NamedTuple):
    """A (frames, rows, width) view of a buffer. The start and the steps count elements.

    For a planned launch, the buffer and the start may be `Late`.
    """

    buffer: cl.Buffer
    dtype: np.dtype[Any]
    frames: int
    rows: int
    width: int
    start: Any
    frame_step: int
    row_step: int
    column_step: int

    @property
    def packed(self) -> bool:
        """Whether the elements follow each other with no gaps."""
        return self.column_step == 1 and self.row_step == self.width and self.frame_step == self.rows * self.width

    def section(self, first: int, count: int) -> Rows:
        """`count` rows of each frame, from row `first` on."""
        start = self.start + first * self.row_step
        steps = self.frame_step, self.row_step, self.column_step
        return Rows(self.buffer, self.dtype, self.frames, count, self.width, start, *steps)


def packed_rows(buffer: cl.Buffer, dtype: np.dtype[Any], frames: int, rows: int, width: int, start: Any = 0) -> Rows:
    """Rows that lie in `buffer` with no gaps."""
    return Rows(buffer, dtype, frames, rows, width, start, rows * width, width, 1)


def new_rows(runtime: Runtime, dtype: np.dtype[Any], frames: int, rows: int, width: int) -> Rows:
    """Packed rows in a buffer from the device's pool."""
    buffer = runtime.memory.buffer(frames * rows * width * dtype.itemsize)
    return packed_rows(buffer, dtype, frames, rows, width)


def stack_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Frames, rows and width of an array. A 1-D array is one column."""
    if len(shape) == 1:
        return 1, shape[0], 1
    return math.prod(shape[:-2]), shape[-2], shape[-1]


def with_rows(shape: tuple[int, ...], rows: int) -> tuple[int, ...]:
    """The shape of an array, (..., rows, width) or (rows,), with another number of rows."""
    return (*shape[:-2], rows, shape[-1]) if len(shape) > 1 else (rows,)


def views_of(array: cla.Array) -> list[Rows]:
    """A device array as views, in order. One is enough, unless it has gaps and more than three axes."""
    itemsize = array.dtype.itemsize
    frames, rows, width = stack_shape(array.shape)
    plainly_packed = array.strides in ((width * itemsize, itemsize), (itemsize,))  # quicker to see than the flags
    if array.offset % itemsize == 0 and (plainly_packed or array.flags.c_contiguous):
        return [packed_rows(array.base_data, array.dtype, frames, rows, width, array.offset // itemsize)]
    if any(step % itemsize for step in (array.offset, *array.strides)):
        raise ValueError(f"The array's offset and strides must be multiples of its {itemsize}-byte elements.")

    shape = array.shape
    steps = [stride // itemsize for stride in array.strides]
    if len(shape) == 1:  # one column
        shape = (*shape, 1)
        steps = [*steps, 1]
    if len(shape) == 2:  # one frame
        shape = (1, *shape)
        steps = [0, *steps]
    views = []
    for outer_index in np.ndindex(shape[:-3]):
        start = array.offset // itemsize + sum(i * step for i, step in zip(outer_index, steps, strict=False))
        views.append(Rows(array.base_data, array.dtype, shape[-3], rows, width, start, *steps[-3:]))
    return views


def move_rows(runtime: Runtime, source: Rows, target: Rows, picks: cl.Buffer | None = None) -> None:
    """Fill `target` from `source`, or from the rows of it that `picks` lists, which are trusted to be in range."""
    plan_move(runtime, source, target, picks).enqueue()


def plan_move(runtime: Runtime, source: Rows, target: Rows, picks: cl.Buffer | None = None) -> Launch:
    """The launch of `move_rows`."""
    if source.dtype != target.dtype:
        source_type = c_type(source.dtype)
        target_type = c_type(target.dtype)
    elif source.dtype.itemsize in UNIT_TYPES:  # only bits move, so the size is all that matters
        source_type = target_type = UNIT_TYPES[source.dtype.itemsize]
    else:
        raise TypeError(f"A device array of {source.dtype} must have no gaps here. Pack it with device.copy().")
    return runtime.kernel("compute/rows.cl", "move_rows", SOURCE=source_type, TARGET=target_type).plan(
        target.rows,
        target.frames,
        source=source.buffer,
        source_start=source.start,
        source_frame_step=source.frame_step,
        source_row_step=source.row_step,
        source_column_step=source.column_step,
        target=target.buffer,
        target_start=target.start,
        target_frame_step=target.frame_step,
        target_row_step=target.row_step,
        target_column_step=target.column_step,
        picks=picks,
        rows=target.rows,
        width=target.width,
    )
