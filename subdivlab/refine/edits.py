"""Applying value edits on a device (kernels/refine/edits.cl)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import Launch
from subdivlab.compute.rows import Rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import c_type, struct
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.edits.kinds import Edit, value_rows

# One number that is changed: its amount is added to it, or else replaces it.
EDIT_ENTRY = struct("EditEntry", row=np.int32, column=np.int32, adds=np.int32)


class MergedEdits:
    """The edits of one level as one change to each number that they touch. `vertices` gives each edit's rows."""

    def __init__(
        self, runtime: Runtime, edits: Sequence[Edit], vertices: Sequence[Indices], dtype: np.dtype[Any], width: int
    ) -> None:
        # Every single change, in the order in which they apply. A place is row * width + column.
        places = []
        amounts = []
        sets = []
        for edit, rows in zip(edits, vertices, strict=True):
            values = value_rows(edit, width)
            columns = edit.offset + np.arange(values.shape[1])
            places.append((rows[:, None].astype(np.int64) * width + columns).ravel())
            amounts.append(values.ravel())
            sets.append(np.full(values.size, edit.op == "set"))

        # At each place, only the last change that sets it counts, and those after that one.
        touched, place_of_change = np.unique(np.concatenate(places), return_inverse=True)
        order = np.arange(len(place_of_change))
        last_set = np.full(len(touched), -1)
        np.maximum.at(last_set, place_of_change, np.where(np.concatenate(sets), order, -1))
        survives = order >= last_set[place_of_change]
        totals = np.bincount(place_of_change, np.where(survives, np.concatenate(amounts), 0))

        entries = np.empty(len(touched), EDIT_ENTRY)
        entries["row"], entries["column"] = np.divmod(touched, width)
        entries["adds"] = last_set < 0
        self.sets_any = not entries["adds"].all()
        self._runtime = runtime
        self._dtype = dtype
        self._count = len(entries)
        self._entries = runtime.memory.upload(entries)
        self._totals = runtime.memory.upload(totals.astype(dtype))

    def plan(self, data: Rows) -> Launch:
        """The launch that makes the change, in place, in every frame."""
        return self._plan(data, self._totals)

    def plan_linear_part(self, data: Rows) -> Launch:
        """The same for the change's linear part, which is its own transpose: numbers that are set become zero."""
        return self._plan(data, self._zeros)

    @cached_property
    def _zeros(self) -> cl.Buffer:
        return self._runtime.memory.upload(np.zeros(self._count, self._dtype))

    def _plan(self, data: Rows, amounts: cl.Buffer) -> Launch:
        return self._runtime.kernel("refine/edits.cl", "apply_edits", REAL=c_type(self._dtype)).plan(
            self._count,
            data.frames,
            entries=self._entries,
            amounts=amounts,
            count=self._count,
            data=data.buffer,
            start=data.start,
            frame_step=data.frame_step,
            row_step=data.row_step,
        )
