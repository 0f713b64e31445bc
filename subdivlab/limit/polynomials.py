"""Data on a patch table: its control points, and from those the patches' polynomials."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.compute.tuning import Tuning
from subdivlab.limit.bases.regular import COEFFICIENTS
from subdivlab.limit.bases.sectors import PATCHES_PER_RING, SPLINE_RINGS
from subdivlab.limit.table.builder import Level, PatchTable
from subdivlab.mesh.edits.addresses import moved_to
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.steps import one_step

COUNTS = struct(
    "PatchCounts",
    regular_count=np.int32,
    stored_rings=np.int32,  # the spline rings of each extraordinary patch that are stored, or _NOTHING_STORED
    top_depth=np.int32,  # at which searches of the quadtree start
    face_count=np.int32,
)
_NOTHING_STORED = -1  # not even the regular patches
_STORED_SHARE = 1 / 8  # of the device's largest buffer, at most
_CHUNK_COLUMNS = 4  # the kernels take wide data as vectors of this many columns


class Polynomials:
    """One array of data as polynomial patches. It is worked out in float64 where the device can, whatever `dtype`.

    `edits` stand for those that the table was built with, in order; None leaves one out. Patches are stored
    unless they are too many, or more than the `samples` that will be taken. Kernels work out the rest as needed.
    """

    def __init__(
        self, table: PatchTable, data: Rows, dtype: np.dtype[Any], edits: Sequence[Edit | None], samples: float = np.inf
    ) -> None:
        runtime = table.runtime
        self.table = table
        self.dtype = dtype
        self.width = data.width
        self.points = _control_points(table, data, edits)

        pitch = _pitch(self.width, dtype, runtime.tuning)
        patch_bytes = COEFFICIENTS * pitch * divided_up(self.width, _CHUNK_COLUMNS) * dtype.itemsize
        rings = _rings_to_store(table, patch_bytes)
        count = table.regular_count + PATCHES_PER_RING * rings * table.extraordinary_count
        if rings == _NOTHING_STORED or count > samples:
            rings = _NOTHING_STORED
            count = 0
        self.stored = runtime.memory.buffer(count * patch_bytes)

        # What the kernels that store and evaluate polynomials have in common.
        self.constants: dict[str, Constant] = {
            "REAL": c_type(dtype),
            "WIDE": c_type(table.wide),
            "WIDTH": self.width,
            "CHUNK_COLUMNS": _CHUNK_COLUMNS,
            "PITCH": pitch,
            "SIDES": table.sides,
            "SPLINE_RINGS": SPLINE_RINGS,
        }
        self.arguments = {
            "counts": pack(
                COUNTS,
                regular_count=table.regular_count,
                stored_rings=rings,
                top_depth=table.top_depth,
                face_count=table.tree.face_count,
            ),
            "records": table.records.base_data,
            "indices": table.indices.base_data,
            "matrices": table.matrices.base_data,
            "points": self.points.buffer,
        }
        kernel = runtime.kernel("limit/store.cl", "store_patches", runtime.tuning.store_group, **self.constants)
        kernel.run(count, **self.arguments, count=count, stored=self.stored)


def _pitch(width: int, dtype: np.dtype[Any], tuning: Tuning) -> int:
    """The numbers in one stored coefficient: a chunk's columns, and any padding."""
    if width == 3 and dtype == np.float32 and tuning.pads_coefficients:
        return _CHUNK_COLUMNS
    return min(width, _CHUNK_COLUMNS)


def _rings_to_store(table: PatchTable, patch_bytes: int) -> int:
    """How many spline rings of each extraordinary patch there is room for, after the regular patches."""
    tuning = table.runtime.tuning
    buffer_bytes = _STORED_SHARE * table.runtime.limits.largest_buffer
    if table.regular_count * patch_bytes > buffer_bytes:
        return _NOTHING_STORED
    room = int(min(buffer_bytes, tuning.most_stored_bytes)) // patch_bytes
    room_for_rings = min(max(room - table.regular_count, 0), tuning.most_stored_ring_patches)
    patches_in_one_ring_of_all = max(PATCHES_PER_RING * table.extraordinary_count, 1)
    return min(tuning.stored_rings, room_for_rings // patches_in_one_ring_of_all)


def _control_points(table: PatchTable, data: Rows, edits: Sequence[Edit | None]) -> Rows:
    """Every level's points end to end, and then the state of the high-valence sectors for each spline ring."""
    state_rows = len(table.high_valence_steps[0].rows) if table.high_valence_steps else 0
    points = new_rows(table.runtime, table.wide, 1, table.point_count + SPLINE_RINGS * state_rows, data.width)
    for level in table.levels:
        source = points.section(level.source.start, level.source.rows) if level.source else data
        target = points.section(level.start, level.rows)
        _fill_level(table.runtime, level, source, target)
        _apply_edits(table, level, edits, target)
    if table.high_valence_steps:
        _subdivide_high_valence(table, points, state_rows)
    return points


def _fill_level(runtime: Runtime, level: Level, source: Rows, target: Rows) -> None:
    """Pick a level's points from its source, and subdivide them once unless it is the cage."""
    if level.tables is None:
        move_rows(runtime, source, target, level.picks)
        return
    if level.picks is not None:
        picked = new_rows(runtime, target.dtype, 1, level.tables.rows_at(0), target.width)
        move_rows(runtime, source, picked, level.picks)
        source = picked
    for launch in one_step(level.tables, 0, target.dtype, target.width).launches(source, target):
        launch.enqueue()


def _subdivide_high_valence(table: PatchTable, points: Rows, state_rows: int) -> None:
    """The first state is made from the levels' points, and each later one from the state before it."""
    first_step, later_step = table.high_valence_steps
    source = points.section(0, table.point_count)
    for ring in range(SPLINE_RINGS):
        target = points.section(table.point_count + ring * state_rows, state_rows)
        step = first_step if ring == 0 else later_step
        step.enqueue(source, [target])
        source = target


def _apply_edits(table: PatchTable, level: Level, edits: Sequence[Edit | None], points: Rows) -> None:
    """Change one level's control points by that level's value edits."""
    in_part = []
    for number, vertices in level.edited.items():
        edit = edits[number]
        if edit is not None:
            in_part.append(moved_to(edit, vertices, points.width))
    if in_part:
        rows = [edit.vertices for edit in in_part]
        MergedEdits(table.runtime, in_part, rows, points.dtype, points.width).plan(points).enqueue()
