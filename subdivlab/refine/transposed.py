"""The transpose of a plan, which takes gradients from a level back to the cage with no table of weights."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows, new_rows, plan_move
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.values import usual_sharing
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import both_sides_of, edge_of, grouped
from subdivlab.refine.fused import LinearTasks, linear_launch, linear_tasks
from subdivlab.refine.plan import Plan
from subdivlab.refine.planned import LateRows, PlannedLaunches
from subdivlab.refine.sparse import Sparse, uploaded_rows
from subdivlab.refine.steps import Advance, AdvanceLaunch, step_arguments
from subdivlab.refine.tables import CageTables, tables_of

_LARGEST_SMALL_GRID = 4  # in cells along a side


class _Lists(NamedTuple):
    """Compressed lists: list i is `members[starts[i]:starts[i + 1]]`."""

    starts: Indices
    members: Indices


def run_transposed(plan: Plan, source: Rows, target: Rows) -> None:
    """Enqueue the transpose of a plan's linear part. Both are packed, and `source` is left as it is."""
    launches = planned_transpose(plan)
    if plan.channel.picks is None:
        launches.run(source, target)
        return
    at_vertices = new_rows(plan.runtime, source.dtype, source.frames, len(plan.channel.picks), source.width)
    launches.run(source, at_vertices)
    _transposed_picks(plan).enqueue(at_vertices, [target])


@memoized
def planned_transpose(plan: Plan) -> PlannedLaunches:
    """From the last level back to the cage's vertices."""
    runtime = plan.runtime
    dtype, _, width = plan.shape
    last_level = len(plan.step_stages)
    fine_rows = plan.forward.target_rows
    late = LateRows(plan.shape)
    target = late.target(plan.channel.structure.topology.vertex_count)
    data = late.source(fine_rows)
    launches = []

    def has_setting_edits(level: int) -> bool:
        """An edit that sets a value stops its gradient. One that adds changes nothing."""
        return level in plan.edits and plan.edits[level].sets_any

    # The last level is read where it lies, unless it is the result, its rows are reordered, or edits change it.
    if last_level == 0 or plan.reordering or has_setting_edits(last_level):
        copy = late.scratch(fine_rows) if last_level else target
        launches.append(plan_move(runtime, data, copy, plan.reordering.back if plan.reordering else None))
        data = copy
    fuses = runtime.tuning.fuses_linear_transpose and plan.channel.structure.linear
    levels = plan.stops if fuses else range(last_level + 1)
    for level, old_level in pairwise(reversed(levels)):
        if has_setting_edits(level):
            launches.append(plan.edits[level].plan_linear_part(data))
        stage = plan.step_stages[old_level]
        if old_level == level - 1:
            back = _transposed_step(stage.structure, runtime, old_level - stage.level, dtype, width)
        else:
            back = _transposed_linear_levels(stage.structure, runtime, level - stage.level, dtype, width)
        coarse = target if old_level == 0 else late.scratch(back.rows)
        launches += late.launches_of(back, data, coarse)
        data = coarse
    if has_setting_edits(0):
        launches.append(plan.edits[0].plan_linear_part(data))
    return PlannedLaunches(runtime, late, launches)


@memoized
def _transposed_step(structure: Structure, runtime: Runtime, level: int, dtype: np.dtype[Any], width: int) -> Advance:
    """From `level + 1` to `level`, by the three kernels of kernels/refine/transposed.cl."""
    tables = tables_of(structure, runtime)
    tuning = runtime.tuning
    cells = tables.cells_at(level)
    new_rim = _rim_size(tables, level + 1)
    rows_per_grid = cells + 1 if cells else 0
    top_row_points = tables.grid_count * max(cells - 1, 0) if tables.pinwheel else 0
    is_sized = 0 < cells <= _LARGEST_SMALL_GRID and tables.rows_at(level + 1) >= tuning.points_for_sized_transpose
    tasks_per_grid = 1 if is_sized else rows_per_grid * divided_up(rows_per_grid, tuning.transpose_run)
    task_counts = {
        "scale_rim": new_rim,
        "filter_grids": tables.grid_count * tasks_per_grid,
        "sum_borders": _rim_size(tables, level) + top_row_points,
    }
    border_rows = tables.grid_count * tables.rules.face_size * cells
    spare_rows = new_rim + border_rows  # exactly, so that the tests under Oclgrind check the kernels against it
    source_rows = tables.rows_at(level + 1)
    target_rows = tables.rows_at(level)
    sharing = usual_sharing(runtime, dtype, width)
    incident = _incident(structure, runtime, tables.linear or cells == 0)

    parts = []
    for name, tasks in task_counts.items():
        kernel = runtime.kernel(
            "refine/transposed.cl",
            name,
            tuning.transpose_group,
            **sharing.constants,
            **tables.scheme_constants,
            TRANSPOSE_RUN=tuning.transpose_run,
            TRANSPOSE_BATCH=tuning.transpose_batch,
            SMALL_GRID=cells if is_sized else 0,
        )
        arguments = step_arguments(tables, level, dtype, range(tasks), source_rows, target_rows)
        arguments |= {"incident": incident, "spare_rows": spare_rows}
        parts.append(AdvanceLaunch(kernel, divided_up(tasks, tuning.transpose_batch) * sharing.spread, arguments))
    return Advance(parts, target_rows, spare_bytes=spare_rows * width * dtype.itemsize)


@memoized
def _transposed_linear_levels(
    structure: Structure, runtime: Runtime, level: int, dtype: np.dtype[Any], width: int
) -> Advance:
    """From `level` to the first level of grids, by the two kernels of kernels/refine/fused_linear_transposed.cl."""
    tables = tables_of(structure, runtime)
    tasks = linear_tasks(tables, level)
    old_rows = tables.rows_at(tables.first_grid_level)
    owners = _owners_of_shares(structure, tasks)
    starts, shares = _lists(owners, old_rows)
    arguments = {
        "lists": runtime.memory.upload(np.concatenate([starts + len(starts), shares])),
        "share_count": len(owners),
    }
    parts = [
        linear_launch(tables, level, dtype, width, "refine/fused_linear_transposed.cl", name, count, **arguments)
        for name, count in {"share_out": tasks.total, "add_shares": old_rows}.items()
    ]
    return Advance(parts, old_rows, spare_bytes=len(owners) * width * dtype.itemsize)


def _owners_of_shares(structure: Structure, tasks: LinearTasks) -> Indices:
    """The point, on the first level of grids, that each share of the tasks goes to."""
    topology = structure.topology
    faces = topology.polygons
    kept_points = np.arange(topology.vertex_count)
    if structure.gridded:
        edge_parts = topology.edges
        grids = faces.corners.reshape(-1, faces.size)
    else:
        middles = topology.vertex_count + edge_of(np.arange(len(topology.origins)))  # of each side
        centres = topology.vertex_count + topology.edge_count + np.arange(len(faces))
        ahead = middles[topology.sides]  # of each corner
        kept_points = np.concatenate([kept_points, centres])
        edge_parts = np.column_stack([topology.origins, middles])
        grids = np.column_stack([faces.corners, ahead, centres[faces.face_of], faces.at_previous(ahead)])
    of_runs = edge_parts.repeat(tasks.runs_per_edge_part, axis=0)
    of_bands = grids.repeat(tasks.bands_per_grid, axis=0)
    return np.concatenate([kept_points, of_runs, of_bands], axis=None)


def _rim_size(tables: CageTables, level: int) -> int:
    """The points of a level that lie on the cage's vertices and edges, or at a pinwheel's face centres."""
    centres = tables.sizes["faces"] if tables.pinwheel and level > 0 else 0
    return tables.sizes["vertices"] + tables.sizes["edges"] * (2**level - 1) + centres


@memoized
def _incident(structure: Structure, runtime: Runtime, all_edges_give: bool) -> cl.Buffer:
    """The lists of kernels/refine/transposed_borders.cl. Usually only sharp edges give by the crease rule."""
    topology = structure.topology
    edges = np.arange(topology.edge_count) if all_edges_give else tables_of(structure, runtime).sharp_edges
    sides = both_sides_of(edges)
    half_edges = np.arange(len(topology.corners))

    first_edge_list = topology.vertex_count
    first_side_list = first_edge_list + topology.edge_count
    owners = [topology.corners, first_edge_list + edge_of(topology.sides), first_side_list + topology.origins[sides]]
    members = np.concatenate([half_edges, half_edges, sides], dtype=np.int32)
    lists = _lists(np.concatenate(owners), first_side_list + topology.vertex_count)
    return runtime.memory.upload(np.concatenate([lists.starts + len(lists.starts), members[lists.members]]))


@memoized
def _transposed_picks(plan: Plan) -> Sparse:
    """The matrix that adds up, for each row of the data, the vertices that have picked it."""
    picks = np.asarray(plan.channel.picks)
    lists = _lists(picks, plan.channel.rows)
    return uploaded_rows(plan.runtime, lists.starts, lists.members, np.ones((1, len(picks)), np.float32), len(picks))


def _lists(owners: Indices, count: int) -> _Lists:
    """For each of `count` owners, the positions at which `owners` names it."""
    starts = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(owners, minlength=count), out=starts[1:])
    return _Lists(starts, grouped(owners, count).astype(np.int32))
