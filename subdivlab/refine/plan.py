"""The plan that takes one kind of data from a cage to a level: steps or fused levels, with edits between them.

A sharpness edit makes its level a new cage, which begins a new *stage*. From there on, vertices are numbered as that
cage's are, and a last launch puts them back in the order of the first cage.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.launches import Launch
from subdivlab.compute.rows import plan_move
from subdivlab.compute.runtime import Runtime
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.edits.addresses import addresses_of
from subdivlab.mesh.edits.hierarchy import Hierarchy, Stage
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.faces import list_faces
from subdivlab.refine.fused import fused_levels
from subdivlab.refine.planned import DataShape, LateRows, PlannedLaunches
from subdivlab.refine.steps import Advance, one_step, single_use_step
from subdivlab.refine.tables import tables_of


class Reordering(NamedTuple):
    """For each vertex of a level as the cage numbers it, its number in the last stage, and the other way."""

    forth: cl.Buffer
    back: cl.Buffer


class Plan:
    """The launches for data of one shape. With `fuse`, steps that have no edits between them become one if they can.

    A `single_use` plan will run once, and so it would rather compile little than take the quickest kernels.

    `forward` has the launches. Its transpose reads `step_stages`, the stage of each step; `stops`, the levels
    that it goes through; `edits`, by level; and `reordering`.
    """

    def __init__(
        self,
        runtime: Runtime,
        hierarchy: Hierarchy,
        channel: Channel,
        edits: Sequence[Edit],
        level: int,
        shape: DataShape,
        *,
        fuse: bool,
        single_use: bool = False,
    ) -> None:
        cage = channel.structure
        stages = hierarchy.located.stages(cage, level)
        self.runtime = runtime
        self.channel = channel
        self.step_stages = [_stage_at(stages, old_level) for old_level in range(level)]
        self.shape = shape
        self._step = single_use_step if single_use else one_step

        self.edits: dict[int, MergedEdits] = {}
        for edited_level in {edit.level for edit in edits if edit.level <= level}:
            stage = _stage_at(stages, max(edited_level - 1, 0))  # whose step has made that level
            chosen = [edit for edit in edits if edit.level == edited_level]
            vertices = [_in_stage(edit.vertices, cage, stage, edited_level) for edit in chosen]
            self.edits[edited_level] = MergedEdits(runtime, chosen, vertices, shape.dtype, shape.width)

        last_stage = _stage_at(stages, max(level - 1, 0))
        self.reordering = None
        if last_stage.level:
            self.reordering = _reordering(last_stage.structure, last_stage.level, cage, level, runtime)

        advances = self._advances(level, stops={level, *self.edits, *(stage.level for stage in stages)}, fuse=fuse)
        self.stops = [0, *advances]
        late = LateRows(shape)
        self.forward = PlannedLaunches(runtime, late, self._launches(advances, late))

    def _advances(self, level: int, stops: set[int], fuse: bool) -> dict[int, Advance]:
        """The advances in turn, by the level that each reaches. None goes past any of the `stops`."""
        dtype, _, width = self.shape
        advances = {}
        reached = 0
        while reached < level:
            stage = self.step_stages[reached]
            tables = tables_of(stage.structure, self.runtime)
            stop = min(each for each in stops if each > reached)
            fused = None
            if fuse and reached - stage.level == tables.first_grid_level:
                fused = fused_levels(tables, stop - stage.level, dtype, width)
            advance = fused or self._step(tables, reached - stage.level, dtype, width)
            reached = stop if fused else reached + 1
            advances[reached] = advance
        return advances

    def _launches(self, advances: dict[int, Advance], late: LateRows) -> list[Launch]:
        runtime = self.runtime
        channel = self.channel
        cage_rows = channel.structure.topology.vertex_count
        last_level = max(advances, default=0)
        target_rows = advances[last_level].rows if advances else cage_rows
        target = late.target(target_rows)
        data = late.source(channel.rows)
        launches = []

        # Level 0 is read where it lies, unless it is the result, its rows are picked, or edits change it.
        if not advances or channel.picks is not None or 0 in self.edits:
            copy = late.scratch(cage_rows) if advances else target
            picks = None if channel.picks is None else runtime.memory.upload(channel.picks)
            launches.append(plan_move(runtime, data, copy, picks))
            data = copy
        if 0 in self.edits:
            launches.append(self.edits[0].plan(data))

        for level, advance in advances.items():
            is_result = level == last_level and not self.reordering
            fine = target if is_result else late.scratch(advance.rows)
            launches += late.launches_of(advance, data, fine)
            if level in self.edits:
                launches.append(self.edits[level].plan(fine))
            data = fine
        if self.reordering:
            launches.append(plan_move(runtime, data, target, self.reordering.forth))
        return launches


def _stage_at(stages: list[Stage], level: int) -> Stage:
    """The stage that takes `level` to the next."""
    return [stage for stage in stages if stage.level <= level][-1]


def _in_stage(vertices: Indices, cage: Structure, stage: Stage, level: int) -> Indices:
    """Vertices of `cage.numbering(level)` as a stage numbers them."""
    if stage.level == 0:
        return vertices
    return addresses_of(cage, level, vertices).vertices_in(stage.structure, stage.level)


@memoized
def _reordering(stage_cage: Structure, stage_level: int, cage: Structure, level: int, runtime: Runtime) -> Reordering:
    # Both list the same faces, so their corners pair the two numbers of each vertex.
    forth = np.arange(cage.numbering(level).vertex_count, dtype=np.int32)
    forth[list_faces(runtime, cage, level)] = list_faces(runtime, stage_cage, level - stage_level)
    back = np.empty_like(forth)
    back[forth] = np.arange(len(forth), dtype=np.int32)
    return Reordering(runtime.memory.upload(forth), runtime.memory.upload(back))
