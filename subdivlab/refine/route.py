"""The launches that take one kind of data from a cage to a level."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows
from subdivlab.compute.watch import watchers
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.hierarchy import Hierarchy, Stage
from subdivlab.mesh.numbering import translated
from subdivlab.mesh.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.faces import list_faces
from subdivlab.refine.leap import leap_of
from subdivlab.refine.replay import Replay
from subdivlab.refine.steps import Step, step_of
from subdivlab.refine.tables import tables_of


class Route:
    """Steps, with edits between them. After a sharpness edit they number vertices in their own way until the end.

    With `leaps`, steps that have no edits between them become one where they can.
    """

    def __init__(
        self,
        device: Device,
        hierarchy: Hierarchy,
        channel: Channel,
        edits: Sequence[Edit],
        level: int,
        dtype: np.dtype[Any],
        width: int,
        frames: int = 1,
        leaps: bool = False,
    ) -> None:
        cage, stages = channel.structure, hierarchy.stages(channel.structure, level)
        self.device, self.channel = device, channel
        self._picks = None if channel.picks is None else device.memory.upload(channel.picks)
        self._cage_rows = cage.topology.vertex_count
        self.stages = [[stage for stage in stages if stage.level <= here][-1] for here in range(level)]  # of each step
        self.edits: dict[int, MergedEdits] = {}
        for here in {edit.level for edit in edits if edit.level <= level}:
            chosen, stage = [edit for edit in edits if edit.level == here], [stages[0], *self.stages][here]
            vertices = [_renumbered(edit.vertices, cage, stage, here) for edit in chosen]
            self.edits[here] = MergedEdits(device, chosen, vertices, dtype, width)

        self._steps: list[Step] = []
        self._levels, stage = [0], stages[0]  # that the steps reach
        stops = {level, *self.edits, *(each.level for each in stages)}
        while (here := self._levels[-1]) < level:
            stage, stop = self.stages[here], min(each for each in stops if each > here)
            tables = tables_of(device, stage.structure)
            first = leaps and here - stage.level == tables.pinwheel
            leap = leap_of(tables, stop - stage.level, dtype, width) if first else None
            self._steps.append(leap or step_of(tables, here - stage.level, dtype, width))
            self._levels.append(stop if leap else here + 1)
        self.order = _final_order(device, cage, stage, level) if stage.level else None

        # One buffer holds all levels that do not go straight to the target.
        inner = self._steps if self.order else self._steps[:-1]
        *starts, size = accumulate((step.rows * frames * width for step in inner), initial=0)
        self._starts, self._scratch_size = list(map(np.int64, starts)), size * dtype.itemsize
        self._only_steps = level and not (self._picks or self.edits or self.order)
        self._replay: Replay | None = None
        self._used = False

    def run(self, source: Rows, target: Rows) -> None:
        """Enqueue it all. Both are packed, and `source` is left as it is."""
        scratch = self.device.memory.buffer(self._scratch_size) if self._scratch_size else None
        if self._used and self._only_steps and not (source.start or target.start or watchers):
            self._replay = self._replay or Replay(self.device, self._steps, self._starts, source.frames)
            self._replay.run(source.buffer, scratch, target.buffer)
            return
        self._used = True
        if self._picks or 0 in self.edits or not self._steps:
            shape = source.frames, self._cage_rows, source.width
            source, given = new_rows(self.device, source.dtype, *shape) if self._steps else target, source
            move_rows(self.device, given, source, self._picks)
            if 0 in self.edits:
                self.edits[0].apply(source)
        for level, step, start in zip_longest(self._levels[1:], self._steps, self._starts):
            shape = source.frames, step.rows, source.width
            fine = target if start is None else packed_rows(scratch, source.dtype, *shape, int(start))
            step.run(source, fine)
            if level in self.edits:
                self.edits[level].apply(fine)
            source = fine
        if self.order:
            move_rows(self.device, source, target, self.order.forth)


def _renumbered(vertices: Indices, cage: Structure, stage: Stage, level: int) -> Indices:
    """Vertices of `cage.numbering(level)` as a stage numbers them."""
    if not stage.level:
        return vertices
    return translated(vertices, cage.numbering(level), stage.structure.numbering(level - stage.level))


class _Order(NamedTuple):
    """For each vertex of a level as the cage numbers it, its number in the last stage, and the other way."""

    forth: cl.Buffer
    back: cl.Buffer


def _final_order(device: Device, cage: Structure, stage: Stage, level: int) -> _Order:
    cache, key = stage.structure.cache, (Route, device, level)
    if key not in cache:
        order = np.arange(cage.numbering(level).vertex_count, dtype=np.int32)
        order[list_faces(device, cage, level)] = list_faces(device, stage.structure, level - stage.level)
        back = np.empty_like(order)
        back[order] = np.arange(len(order), dtype=np.int32)
        cache[key] = _Order(*map(device.memory.upload, (order, back)))
    return cache[key]
