"""Applying value edits on a device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, c_type
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.edits import Edit


class MergedEdits:
    """The edits of one level as one change to each number that they touch. `vertices` gives each edit's rows."""

    def __init__(
        self, device: Device, edits: Sequence[Edit], vertices: Sequence[Indices], dtype: np.dtype, width: int
    ) -> None:
        places, amounts, sets = [], [], []
        for edit, rows in zip(edits, vertices, strict=True):
            values = edit.rows(width)
            places.append((rows[:, None].astype(np.int64) * width + edit.offset + np.arange(values.shape[1])).ravel())
            amounts.append(values.ravel())
            sets.append(np.full(values.size, edit.op == "set"))
        place, target = np.unique(np.concatenate(places), return_inverse=True)
        order = np.arange(len(target))
        last_set = np.full(len(place), -1)
        np.maximum.at(last_set, target, np.where(np.concatenate(sets), order, -1))
        totals = np.bincount(target, np.concatenate(amounts) * (order >= last_set[target]))

        entries = np.column_stack([*np.divmod(place, width), last_set < 0]).astype(np.int32)
        self.sets, self._count = bool((last_set >= 0).any()), len(place)
        self._entries, self._totals = device.memory.upload(entries), device.memory.upload(totals.astype(dtype))
        self._device, self._dtype = device, dtype
        self._kernel = device.program("edits", REAL=c_type(dtype)).apply_edits

    def apply(self, data: Rows) -> None:
        """Enqueue the change, in place, in every frame."""
        self._change(data, self._totals)

    def clear(self, data: Rows) -> None:
        """Enqueue the change's linear part, which is its own transpose: numbers that are set become zero."""
        self._change(data, self._zeros)

    @cached_property
    def _zeros(self) -> cl.Buffer:
        return self._device.memory.upload(np.zeros(self._count, self._dtype))

    def _change(self, data: Rows, amounts: cl.Buffer) -> None:
        view = data.buffer, np.int64(data.start), np.int64(data.frame_step), np.int64(data.row_step)
        self._kernel.over(self._count, self._entries, amounts, np.int32(self._count), *view, frames=data.frames)
