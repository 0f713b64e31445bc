"""Planning the launches of one step of subdivision (kernels/refine/steps.cl).

A launch is a list of *tasks*, in this order:

    [ the cage's vertices | runs along its edges | a pinwheel's face centres | blocks or columns of its grids ]

A step is quickest in a *sized* program, which is compiled for its size of grid. The *general* program takes all sizes,
and gives the same numbers.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.compiler import power_of_two_below
from subdivlab.compute.launches import Launch, Launcher
from subdivlab.compute.rows import Rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import pack, struct
from subdivlab.compute.values import RowSharing, spread_rows, usual_sharing
from subdivlab.errors import TooLargeError
from subdivlab.refine.tables import CAGE_SIZES, WEIGHT_OFFSETS, CageTables

STEP_SIZES = struct(
    "StepSizes",
    cage=CAGE_SIZES,
    cells=np.int32,  # along the side of a grid, at the old level
    first_task=np.int32,
    end_task=np.int32,  # the one after this launch's last
    centres_done=np.int32,  # whether a launch before this one has made a pinwheel's first face points
    smooth_triangles=np.int32,
    source_rows=np.int32,
    target_rows=np.int32,
    weights=WEIGHT_OFFSETS,
)

_MOST_WORK_ITEMS = 2**32
_GATHERED_NUMBERS = 50  # that a work-item keeps in local memory, at most. step_common.cl checks it
_LARGE_GRID = 8  # cells along a side. Grids of this size or more share one sized program
_LEAST_CELLS_FOR_COLUMNS = 4
_POINTS_IN_A_BATCH = 4096  # at least, so that a small step wakes few cores
_BATCHES_FOR_A_CORE = 16  # at most. Several even out the cores' work


class AdvanceLaunch(NamedTuple):
    """A launch with all its arguments but the data."""

    kernel: Launcher
    items: int
    arguments: dict[str, Any]


class Advance(NamedTuple):
    """What takes data from one level to a later one, which has `rows` rows: one step, or several fused."""

    parts: list[AdvanceLaunch]
    rows: int
    spare_bytes: int = 0  # that the parts need between them, for each frame

    def launches(self, source: Rows, target: Rows, spare: cl.Buffer | None = None) -> list[Launch]:
        """The launches between packed rows."""
        data = data_arguments(source, target)
        if self.spare_bytes:
            data["spare"] = spare
        return [kernel.plan(items, source.frames, **arguments, **data) for kernel, items, arguments in self.parts]


def single_use_step(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance:
    """A step that will run once. It takes the general program, until its sized one would have made enough points."""
    sized_program = (min(tables.cells_at(level), _LARGE_GRID), dtype, width, *tables.scheme_constants.values())
    points_made = _points_by_sized_program(tables.runtime)
    points_made[sized_program] += tables.rows_at(level + 1)
    general = points_made[sized_program] < tables.runtime.tuning.points_before_sized_step
    return one_step(tables, level, dtype, width, general)


@memoized
def _points_by_sized_program(runtime: Runtime) -> Counter[tuple[Any, ...]]:
    return Counter()


@memoized
def one_step(tables: CageTables, level: int, dtype: np.dtype[Any], width: int, general: bool = False) -> Advance:
    """The step from `level` to the next, for one kind of data."""
    cells = tables.cells_at(level)
    in_columns = _goes_up_columns(tables, cells)
    sharing = spread_rows(dtype, width) if in_columns else usual_sharing(tables.runtime, dtype, width)
    kernel = _step_kernel(tables, cells, sharing, in_columns, general)

    runs_per_edge = max(2**level // tables.runtime.tuning.step_block_columns, 1)
    first_centre = tables.sizes["vertices"] + tables.sizes["edges"] * runs_per_edge
    centres = tables.sizes["faces"] if tables.pinwheel else 0
    tasks_per_grid = _columns_per_grid(tables, cells) if in_columns else _blocks_per_grid(tables, cells)
    task_count = first_centre + centres + tables.grid_count * tasks_per_grid
    if task_count * sharing.spread + kernel.group >= _MOST_WORK_ITEMS:
        raise TooLargeError(
            f"Level {level + 1} is too large for data of width {width}. Refine fewer columns at a time."
        )

    centres_first = _needs_centres_first(tables, cells)
    launched_tasks = [range(first_centre, task_count), range(first_centre)] if centres_first else [range(task_count)]
    source_rows = tables.rows_at(level)
    target_rows = tables.rows_at(level + 1)
    parts = [
        AdvanceLaunch(
            kernel,
            _batch_count(tables, target_rows) if tables.runtime.tuning.step_batched else len(tasks) * sharing.spread,
            step_arguments(tables, level, dtype, tasks, source_rows, target_rows, centres_done=centres_first),
        )
        for tasks in launched_tasks
    ]
    return Advance(parts, target_rows)


def step_arguments(
    tables: CageTables,
    level: int,
    dtype: np.dtype[Any],
    tasks: range,
    source_rows: int,
    target_rows: int,
    *,
    centres_done: bool = False,
) -> dict[str, Any]:
    """What the kernels of a step, or of its transpose, need to know besides the data."""
    sizes = pack(
        STEP_SIZES,
        cage=tables.sizes,
        cells=tables.cells_at(level),
        first_task=tasks.start,
        end_task=tasks.stop,
        centres_done=centres_done,
        smooth_triangles=tables.rules.smooth_triangles,
        source_rows=source_rows,
        target_rows=target_rows,
        weights=tables.weights(level).offsets(),
    )
    return {"step": sizes, "tables": tables.buffer, **_uploaded_weights(tables, level, dtype)}


def data_arguments(source: Rows, target: Rows) -> dict[str, Any]:
    """The packed rows that a kernel of refinement reads and writes."""
    return {
        "source": source.buffer,
        "source_start": source.start,
        "target": target.buffer,
        "target_start": target.start,
    }


@memoized
def _uploaded_weights(tables: CageTables, level: int, dtype: np.dtype[Any]) -> dict[str, cl.Buffer | None]:
    weights = tables.weights(level)
    arrays = {"crease_sides": weights.crease_sides, "weights": weights.values.astype(dtype)}
    return {name: tables.runtime.memory.upload(array) if array.size else None for name, array in arrays.items()}


def _step_kernel(tables: CageTables, cells: int, sharing: RowSharing, in_columns: bool, general: bool) -> Launcher:
    runtime = tables.runtime
    tuning = runtime.tuning
    items_with_room = runtime.limits.local_memory // (_GATHERED_NUMBERS * sharing.dtype.itemsize)
    if general:
        name = "step_any"  # as profiles show it
        known_cells = _LARGE_GRID
        least_cells = tables.cells_at(0)
    else:
        name = f"step_{cells}" if cells < _LARGE_GRID else "step_n"
        known_cells = least_cells = min(cells, _LARGE_GRID)
    return runtime.kernel(
        "refine/steps.cl",
        name,
        min(tuning.step_group, power_of_two_below(items_with_room)),
        **sharing.constants,
        **tables.scheme_constants,
        NAME=name,
        PREFETCH=runtime.can_prefetch,
        LARGE_GRID=_LARGE_GRID,
        KNOWN_CELLS=known_cells,
        LEAST_CELLS=least_cells,
        GATHERED_NUMBERS=_GATHERED_NUMBERS,
        STEP_BATCHED=tuning.step_batched,
        STEP_BLOCK_ROWS=tuning.step_block_rows,
        STEP_BLOCK_COLUMNS=tuning.step_block_columns,
        STEP_COLUMN_ROWS=tuning.step_column_rows if in_columns else 0,
        STEP_RING_READS=tuning.step_ring_reads,
    )


def _goes_up_columns(tables: CageTables, cells: int) -> bool:
    """Whether a task is part of one new column rather than a block. That takes the masks of smooth quads."""
    smooth_quads = not tables.linear and not tables.rules.triangles
    return tables.runtime.tuning.step_column_rows > 0 and smooth_quads and cells >= _LEAST_CELLS_FOR_COLUMNS


def _columns_per_grid(tables: CageTables, cells: int) -> int:
    new_columns = 2 * cells
    bands = max(cells // tables.runtime.tuning.step_column_rows, 1)
    return new_columns * bands


def _blocks_per_grid(tables: CageTables, cells: int) -> int:
    tuning = tables.runtime.tuning
    triangles = tables.rules.triangles
    gains_inner_points = cells >= (2 if triangles else 1)
    if not gains_inner_points:
        return 0
    if triangles and not tuning.step_batched:
        # The triangle is folded into a rectangle half as high: its short rows fill out its long ones.
        bands = cells // 2 // tuning.step_block_rows + 1
    else:
        bands = max(cells // tuning.step_block_rows, 1)
    blocks_per_band = max(cells // tuning.step_block_columns, 1)
    return bands * blocks_per_band


def _needs_centres_first(tables: CageTables, cells: int) -> bool:
    """Whether a pinwheel's first step makes its face points in a launch of their own, for the other points to read."""
    if cells > 0 or tables.linear:
        return False
    tuning = tables.runtime.tuning
    return tuning.step_batched or tables.largest_face > tuning.most_sides_to_recompute


def _batch_count(tables: CageTables, target_rows: int) -> int:
    return min(1 + target_rows // _POINTS_IN_A_BATCH, _BATCHES_FOR_A_CORE * tables.runtime.limits.compute_units)
