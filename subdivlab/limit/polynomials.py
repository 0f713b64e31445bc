"""Data on a patch table: its control points, and from those the patches' polynomials."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.table.builder import Level, PatchTable
from subdivlab.mesh.edits.addresses import moved_to
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.steps import one_step

COUNTS = struct(
    "PatchCounts",
    regular_count=np.int32,
    stored_depths=np.int32,  # -1 if not even the regular patches are stored
    top_depth=np.int32,
    face_count=np.int32,
)
_STORED_SHARE = 1 / 8  # of the device's largest buffer


class Polynomials:
    """One array of data as polynomial patches. It is worked out in float64 where the device can, whatever `dtype`.

    `edits` stand for those that the table was built with, in order; None leaves one out. Patches are stored
    unless they are too many, or more than the `samples` that will be taken. Kernels work out the rest as needed.
    """

    def __init__(
        self, table: PatchTable, data: Rows, dtype: np.dtype[Any], edits: Sequence[Edit | None], samples: float = np.inf
    ) -> None:
        runtime, width = table.runtime, data.width
        self.table, self.dtype, self.width = table, dtype, width
        self.points = _control_points(table, data, edits)
        pitch = 4 if width > 3 or (width == 3 and runtime.tuning.pads_coefficients and dtype == np.float32) else width
        self.constants: dict[str, Constant] = {
            "REAL": c_type(dtype),
            "WIDE": c_type(table.wide),
            "WIDTH": width,
            "PITCH": pitch,
            "SIDES": table.sides,
            "SPLINE_RINGS": SPLINE_RINGS,
        }

        patch_bytes = 16 * pitch * -(-width // 4) * dtype.itemsize
        count, depths = _stored(table, patch_bytes, samples)
        self.stored = runtime.memory.buffer(count * patch_bytes)
        self.arguments = {
            "counts": pack(
                COUNTS,
                regular_count=table.regular_count,
                stored_depths=depths,
                top_depth=table.top_depth,
                face_count=table.tree.face_count,
            ),
            "records": table.records.base_data,
            "indices": table.indices.base_data,
            "matrices": table.matrices.base_data,
            "points": self.points.buffer,
        }
        kernel = runtime.kernel("limit/polynomials.cl", "store_patches", 64, **self.constants)
        kernel.run(count, **self.arguments, count=count, stored=self.stored)


def _stored(table: PatchTable, patch_bytes: int, samples: float) -> tuple[int, int]:
    """How many polynomials to store, and how many depths of each leaf that is: -1 if it is none at all."""
    tuning, room = table.runtime.tuning, _STORED_SHARE * table.runtime.limits.largest_buffer
    if table.regular_count * patch_bytes <= room:
        room = max(min(room, tuning.most_stored_bytes), table.regular_count * patch_bytes)
    room = int(room) // patch_bytes
    depths, most = tuning.stored_rings, tuning.most_stored_ring_patches
    depths = min(depths, min(most, room - table.regular_count) // max(3 * table.extraordinary_count, 1))
    count = table.regular_count + 3 * depths * table.extraordinary_count
    return (count, depths) if depths >= 0 and count <= samples else (0, -1)


def _control_points(table: PatchTable, data: Rows, edits: Sequence[Edit | None]) -> Rows:
    """Every level's points end to end, and then the hubs' states."""
    runtime, wide, width = table.runtime, table.wide, data.width
    state = len(table.high_valence_steps[0].rows) if table.high_valence_steps else 0
    points = new_rows(runtime, wide, 1, table.point_count + SPLINE_RINGS * state, width)
    for level in table.levels:
        source = points.section(level.source.start, level.source.rows) if level.source else data
        target = points.section(level.start, level.rows)
        if level.picks or not level.tables:
            whole, source = (
                source,
                new_rows(runtime, wide, 1, level.tables.counts[0], width) if level.tables else target,
            )
            move_rows(runtime, whole, source, level.picks)
        if level.tables:
            for launch in one_step(level.tables, 0, wide, width).launches(source, target):
                launch.enqueue()
        _apply_edits(table, level, edits, target)
    source = points.section(0, table.point_count)
    for depth in range(SPLINE_RINGS if table.high_valence_steps else 0):
        target = points.section(table.point_count + depth * state, state)
        table.high_valence_steps[min(depth, 1)].enqueue(source, [target])
        source = target
    return points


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
