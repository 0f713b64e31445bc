"""Arrays of any type as rows of bytes, which is all that fill and copy need to know."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

BLOCK, LINE = 16, 128  # bytes: as in kernels/spans.cl, a span's first block starts a line
RUN = 1 << 14  # blocks that are worth waking a CPU core for
UNITS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}  # by their size in bytes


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

    def may_overlap(self, other: ByteRows) -> bool:
        """Whether the two reach into the same part of one buffer."""
        if self.buffer != other.buffer:
            return False
        (low, high), (other_low, other_high) = self._reach(), other._reach()
        return low < other_high and other_low < high

    def _reach(self) -> tuple[int, int]:
        last = self.start + (self.rows - 1) * self.step
        return min(self.start, last), max(self.start, last) + self.size


def byte_rows(array: Any, name: str) -> ByteRows:
    """A device array's rows, along its first axis. They may be far apart, but each must be in one piece."""
    if not isinstance(array, cla.Array):
        raise TypeError(f"{name} must be a device array, not {type(array).__name__}. Make one with device.array().")
    size = array.dtype.itemsize
    for length, stride in zip(array.shape[:0:-1], array.strides[:0:-1], strict=True):
        if length > 1 and stride != size and array.size:
            raise ValueError(
                f"Each row of {name} must be in one piece and in C order, "
                f"but it has shape {array.shape} and strides {array.strides}."
            )
        size *= length
    rows = array.shape[0] if array.shape else 1
    return ByteRows(array.base_data, array.offset, array.strides[0] if rows > 1 else size, rows, size)


def unit_of(*sizes: int) -> int:
    """The largest of UNITS that divides all of these numbers of bytes."""
    return math.gcd(BLOCK, *sizes)
