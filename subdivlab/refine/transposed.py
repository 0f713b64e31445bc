"""The transpose of a plan, which takes gradients from a level back to the cage with no table of weights."""

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.values import usual_sharing
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import edge_of, grouped
from subdivlab.refine.plan import Plan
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
    runtime = plan.runtime
    picks = plan.channel.picks

    def new(rows: int) -> Rows:
        return new_rows(runtime, source.dtype, source.frames, rows, source.width)

    def moved(rows: Rows, order: cl.Buffer | None = None) -> Rows:
        copy = new(rows.rows)
        move_rows(runtime, rows, copy, order)
        return copy

    data = moved(source, plan.reordering.back) if plan.reordering else source
    for level in reversed(range(len(plan.step_stages) + 1)):
        if level in plan.edits and plan.edits[level].sets_any:
            data = moved(data) if data is source else data
            plan.edits[level].plan_linear_part(data).enqueue()
        if level > 0:
            stage = plan.step_stages[level - 1]
            step = _transposed_step(stage.structure, runtime, level - 1 - stage.level, data.dtype, data.width)
            coarse = target if level == 1 and picks is None else new(step.rows)
            for launch in step.launches(data, coarse, runtime.memory.buffer(step.spare_bytes * data.frames)):
                launch.enqueue()
            data = coarse
    if picks is not None:
        _transposed_picks(plan).enqueue(data, [target])
    elif data is not target:
        move_rows(runtime, data, target)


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
        arguments |= {"incident": _incident(structure, runtime), "spare_rows": spare_rows}
        parts.append(AdvanceLaunch(kernel, divided_up(tasks, tuning.transpose_batch) * sharing.spread, arguments))
    return Advance(parts, target_rows, spare_bytes=spare_rows * width * dtype.itemsize)


def _rim_size(tables: CageTables, level: int) -> int:
    """The points of a level that lie on the cage's vertices and edges, or at a pinwheel's face centres."""
    centres = tables.sizes["faces"] if tables.pinwheel and level > 0 else 0
    return tables.sizes["vertices"] + tables.sizes["edges"] * (2**level - 1) + centres


@memoized
def _incident(structure: Structure, runtime: Runtime) -> cl.Buffer:
    """The corners at each vertex and then the half-edges on each edge, after where each list starts."""
    topology = structure.topology
    edges = edge_of(topology.sides)
    owners = np.concatenate([topology.corners, topology.vertex_count + edges])
    lists = _lists(owners, topology.vertex_count + topology.edge_count)
    half_edges = lists.members % len(topology.corners)
    return runtime.memory.upload(np.concatenate([lists.starts + len(lists.starts), half_edges]))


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
