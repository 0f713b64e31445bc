"""Arrays of any type as rows of bytes, which is all that fill and copy need to know."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla


class SpanBytes(IntEnum):
    """How kernels/compute/spans.cl cuts a span of bytes."""

    BLOCK_BYTES = 16  # what a work-item writes at once
    LINE_BYTES = 128  # the first block starts a cache line, so that a GPU's neighbouring blocks fill whole lines


BLOCK_BYTES = int(SpanBytes.BLOCK_BYTES)
LINE_BYTES = int(SpanBytes.LINE_BYTES)
LEAST_BLOCKS = 2**14  # that are worth waking a CPU core for
UNIT_TYPES = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}  # for moving so many bytes at once


class ByteRows(NamedTuple):
    """Rows of `size` bytes, of which row r begins at byte `start + r * step` of a buffer."""

    buffer: cl.Buffer
    start: int
    step: int
    rows: int
    size: int

    @property
    def packed(self) -> bool:
        """Whether the rows make one span."""
        return self.step == self.size

    @property
    def nbytes(self) -> int:
        return self.rows * self.size

    def may_overlap(self, other: ByteRows) -> bool:
        """Whether the two reach into the same part of one buffer."""
        if self.buffer != other.buffer:
            return False
        low, high = self._reach()
        other_low, other_high = other._reach()
        return low < other_high and other_low < high

    def _reach(self) -> tuple[int, int]:
        """The first byte, and the one after the last. The step may be negative."""
        last_row = self.start + (self.rows - 1) * self.step
        return min(self.start, last_row), max(self.start, last_row) + self.size


def byte_rows(array: Any, name: str) -> ByteRows:
    """A device array's rows, along its first axis. They may be far apart, but each must be in one piece."""
    if not isinstance(array, cla.Array):
        raise TypeError(f"{name} must be a device array, not {type(array).__name__}. Make one with device.array().")
    size = array.dtype.itemsize
    for axis in reversed(range(1, array.ndim)):
        if array.shape[axis] > 1 and array.strides[axis] != size and array.size:
            raise ValueError(
                f"Each row of {name} must be in one piece and in C order, "
                f"but it has shape {array.shape} and strides {array.strides}."
            )
        size *= array.shape[axis]
    rows = array.shape[0] if array.shape else 1
    step = array.strides[0] if rows > 1 else size
    return ByteRows(array.base_data, array.offset, step, rows, size)
