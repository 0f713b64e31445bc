"""Launches from a source to a target that are planned once, and get their buffers each time that they run."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import Late, Launch, LaunchList
from subdivlab.compute.rows import Rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.refine.steps import Advance


class DataShape(NamedTuple):
    """What a plan needs to know of its data."""

    dtype: np.dtype[Any]
    frames: int
    width: int


class LateRows:
    """Stand-ins for the rows that planned launches use, and a count of the memory that those will need."""

    def __init__(self, shape: DataShape) -> None:
        self.shape = shape
        self.target_rows = 0
        self.scratch_elements = 0  # one buffer holds all levels that do not go straight to the target
        self.spare_bytes = 0  # another is for the launches within an advance

    def source(self, count: int) -> Rows:
        return self._rows(Late("source"), Late("source_start"), count)

    def target(self, count: int) -> Rows:
        self.target_rows = count
        return self._rows(Late("target"), Late("target_start"), count)

    def scratch(self, count: int) -> Rows:
        """Room for `count` more rows."""
        rows = self._rows(Late("scratch"), self.scratch_elements, count)
        self.scratch_elements += rows.frames * rows.frame_step
        return rows

    def launches_of(self, advance: Advance, source: Rows, target: Rows) -> list[Launch]:
        self.spare_bytes = max(self.spare_bytes, self.shape.frames * advance.spare_bytes)
        return advance.launches(source, target, Late("spare"))

    def _rows(self, buffer: Late, start: Late | int, count: int) -> Rows:
        return packed_rows(buffer, self.shape.dtype, self.shape.frames, count, self.shape.width, start)


class PlannedLaunches:
    """Launches whose rows came from `late`."""

    def __init__(self, runtime: Runtime, late: LateRows, launches: Iterable[Launch]) -> None:
        self._list = LaunchList(launches)
        self.launches = self._list.launches
        self.target_rows = late.target_rows
        self.temporary_bytes = {"scratch": late.scratch_elements * late.shape.dtype.itemsize, "spare": late.spare_bytes}
        self._target_bytes = late.shape.frames * late.target_rows * late.shape.width * late.shape.dtype.itemsize
        self._memory = runtime.memory

    def run(self, source: Rows, target: Rows) -> None:
        """Enqueue them all. Both are packed, and `source` is left as it is."""
        self._run(source.buffer, source.start, target.buffer, target.start)

    def result_of(self, source: cl.Buffer) -> cl.Buffer:
        """Like `run`, from the start of a buffer into a new one."""
        target = self._memory.buffer(self._target_bytes)
        self._run(source, 0, target, 0)
        return target

    def _run(self, source: cl.Buffer, source_start: int, target: cl.Buffer, target_start: int) -> None:
        scratch_bytes, spare_bytes = self.temporary_bytes.values()
        self._list.run(
            source=source,
            source_start=source_start,
            target=target,
            target_start=target_start,
            scratch=self._memory.buffer(scratch_bytes) if scratch_bytes else None,
            spare=self._memory.buffer(spare_bytes) if spare_bytes else None,
        )
