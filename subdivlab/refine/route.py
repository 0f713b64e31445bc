"""The launches that take one kind of data from a cage to a level."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.hierarchy import Hierarchy, Stage
from subdivlab.mesh.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.faces import list_faces
from subdivlab.refine.steps import Step, step_of


class Route:
    """Steps, with edits between them. After a sharpness edit they number vertices in their own way until the end."""

    def __init__(
        self,
        device: Device,
        hierarchy: Hierarchy,
        channel: Channel,
        edits: Sequence[Edit],
        level: int,
        dtype: np.dtype[Any],
        width: int,
    ) -> None:
        cage, stages = channel.structure, hierarchy.stages(channel.structure, level)
        self._device = device
        self._picks = None if channel.picks is None else device.memory.upload(channel.picks)
        self._cage_rows = cage.topology.vertex_count
        self._steps: list[Step] = []
        self._edits: dict[int, MergedEdits] = {}
        self._scratch: dict[int, tuple[int, list[np.int64 | None]]] = {}  # by the number of frames
        stage = stages[0]
        for here in range(level + 1):
            if chosen := [edit for edit in edits if edit.level == here]:
                vertices = [_renumbered(edit.vertices, cage, stage, here) for edit in chosen]
                self._edits[here] = MergedEdits(device, chosen, vertices, dtype, width)
            if here < level:
                stage = next((later for later in stages if later.level == here), stage)
                self._steps.append(step_of(device, stage.structure, here - stage.level, dtype, width))
        self._order = _final_order(device, cage, stage, level) if stage.level else None

    def run(self, source: Rows, target: Rows) -> None:
        """Enqueue it all. Both are packed, and `source` is left as it is."""
        device, (_, dtype, frames, _, width, start, *_) = self._device, source
        if self._picks or 0 in self._edits or not self._steps:
            copy = new_rows(device, dtype, frames, self._cage_rows, width) if self._steps else target
            move_rows(device, source, copy, self._picks)
            source, start = copy, copy.start
            if 0 in self._edits:
                self._edits[0].apply(copy)
        if frames not in self._scratch:
            self._scratch[frames] = self._scratch_layout(frames * width)
        size, starts = self._scratch[frames]
        buffer, start, scratch = source.buffer, np.int64(start), size and device.memory.buffer(size * dtype.itemsize)
        for level, (step, fine_start) in enumerate(zip(self._steps, starts, strict=True), 1):
            fine, fine_start = (target.buffer, np.int64(target.start)) if fine_start is None else (scratch, fine_start)
            for kernel, items, local, arguments in step.launches:
                kernel.launch((items, frames), local, *arguments, buffer, start, fine, fine_start)
            buffer, start = fine, fine_start
            if level in self._edits:
                self._edits[level].apply(packed_rows(buffer, dtype, frames, step.rows, width, int(start)))
        if self._order:
            move_rows(device, target._replace(buffer=buffer, start=int(start)), target, self._order)

    def _scratch_layout(self, numbers_per_row: int) -> tuple[int, list[np.int64 | None]]:
        """The size of one buffer for all levels that do not go straight to the target, and where each starts."""
        inner = self._steps if self._order else self._steps[:-1]
        *starts, size = accumulate((step.rows * numbers_per_row for step in inner), initial=0)
        return size, [*map(np.int64, starts), None][: len(self._steps)]


def _renumbered(vertices: Indices, cage: Structure, stage: Stage, level: int) -> Indices:
    """Vertices of `cage.numbering(level)` as a stage numbers them. Corners are the same in both."""
    if not stage.level:
        return vertices
    corners = cage.numbering(level).corners_at(vertices)
    return np.where(corners < 0, vertices, stage.structure.numbering(level - stage.level).vertices_at(corners.clip(0)))


def _final_order(device: Device, cage: Structure, stage: Stage, level: int) -> cl.Buffer:
    """For each vertex of `cage.numbering(level)`, its number in the last stage."""
    cache, key = stage.structure.cache, (Route, device, level)
    if key not in cache:
        order = np.arange(cage.numbering(level).vertex_count, dtype=np.int32)
        order[list_faces(device, cage, level)] = list_faces(device, stage.structure, level - stage.level)
        cache[key] = device.memory.upload(order)
    return cache[key]
