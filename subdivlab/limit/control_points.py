"""The control points that frames of data give a patch table."""

from __future__ import annotations

from collections.abc import Sequence

from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.table.patches import Level, PatchTable
from subdivlab.mesh.edits.addresses import moved_to
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.refine.edits import MergedEdits


def control_points(table: PatchTable, data: Rows, edits: Sequence[Edit | None], *, with_high_valence: bool) -> Rows:
    """Every level's points end to end, and then the state of the high-valence sectors for each spline ring."""
    state_rows = SPLINE_RINGS * table.state_rows if with_high_valence else 0
    points = new_rows(table.runtime, table.wide, data.frames, table.point_count + state_rows, data.width)
    move_rows(table.runtime, data, points.section(0, table.levels[0].rows), table.picks)
    for level in table.levels:
        for product in level.products:
            product.enqueue(points, [points.section(level.first + product.rows.start, len(product.rows))])
        if merged := edits_of_level(table, level, edits, data.width):
            merged.plan(points).enqueue()
    if state_rows:
        _subdivide_high_valence(table, points)
    return points


def edits_of_level(table: PatchTable, level: Level, edits: Sequence[Edit | None], width: int) -> MergedEdits | None:
    """One level's value edits, as a change to the control points. None if it has none."""
    in_part = []
    for number, rows in level.edited.items():
        edit = edits[number]
        if edit is not None:
            in_part.append(moved_to(edit, rows, width))
    if not in_part:
        return None
    return MergedEdits(table.runtime, in_part, [edit.vertices for edit in in_part], table.wide, width)


def _subdivide_high_valence(table: PatchTable, points: Rows) -> None:
    """The first state is made from the levels' points, and each later one from the state before it."""
    first_step, later_step = table.high_valence_steps
    source = points.section(0, table.point_count)
    for ring in range(SPLINE_RINGS):
        target = points.section(table.point_count + ring * table.state_rows, table.state_rows)
        step = first_step if ring == 0 else later_step
        step.enqueue(source, [target])
        source = target
