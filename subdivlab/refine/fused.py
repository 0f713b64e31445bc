"""Planning fused levels: many steps at once, without writing the levels between them.

They start where each grid has one cell: at level 0, or for a pinwheel at level 1. Linear data is interpolated in one
launch (kernels/refine/fused_linear.cl). Smooth data takes two: one follows the ring of each vertex down the levels
(fused_rings.cl), and one then refines each small grid in registers (fused_grids.cl), or each block of a large one in
local memory (fused_blocks.cl).
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import pack, struct
from subdivlab.compute.values import RowSharing, spread_rows, usual_sharing, whole_rows
from subdivlab.refine.steps import Advance, AdvanceLaunch
from subdivlab.refine.tables import CAGE_SIZES, WEIGHT_OFFSETS, CageTables

FUSED_SIZES = struct(
    "FusedSizes",
    cage=CAGE_SIZES,
    levels=np.int32,  # the number of steps
    corners=np.int32,  # of the cage
    source_rows=np.int32,
    target_rows=np.int32,
    has_unused=np.int32,  # whether the cage has a vertex that no face uses
)

# The spare memory between the two smooth launches (kernels/refine/fused_history.cl).
HISTORY_SIZES = struct(
    "HistorySizes",
    slots=np.int32,  # the corners of all rings
    point_rows=np.int64,  # in one frame
    frame_rows=np.int64,  # those, and then room for the slot of each corner
)


class RingPoint(IntEnum):
    """The points that the first smooth launch leaves for the second, for each corner at each level."""

    RING_VERTEX = 0
    RING_BEHIND = 1
    RING_AHEAD = 2


_LEAST_LINEAR_CELLS = 4  # along the side of a grid. For fewer, there is only one step to fuse
_MOST_LINEAR_ITEMS = 2**31

# The cells along the side of a block, best first. Smaller grids would not fill a work-group, and are refined whole.
_BLOCK_SIDES = (64, 32)
_LEAST_SMOOTH_CELLS = 4
_MOST_HELD_BYTES = 512  # of a whole grid: half of the registers that a GPU's work-item can have
_TILE_SIDE = 32
_MOST_LEVELS = 12
_WIDEST = 4
_RING_GROUP = 128
_MOST_SIDES = 4  # of a grid


@memoized
def fused_levels(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    """The advance from the first level of grids to `level`, or None where steps are better or the only way."""
    tuning = tables.runtime.tuning
    if tables.linear:
        return _linear(tables, level, dtype, width) if tuning.fuses_linear_levels else None
    return _smooth(tables, level, dtype, width) if tuning.fuses_smooth_levels else None


class LinearTasks(NamedTuple):
    """How fused linear levels are cut up (kernels/refine/fused_linear_tasks.cl)."""

    runs_per_edge_part: int
    bands_per_grid: int
    total: int


def linear_tasks(tables: CageTables, level: int) -> LinearTasks:
    """Points that stay as they are, runs along edges or a pinwheel's half edges, and bands of runs across grids."""
    tuning = tables.runtime.tuning
    cells = tables.cells_at(level)
    kept_points = tables.sizes["vertices"] + (tables.sizes["faces"] if tables.pinwheel else 0)
    edge_parts = tables.sizes["edges"] * (2 if tables.pinwheel else 1)
    runs_per_line = max(cells // tuning.linear_run, 1)
    runs_per_edge_part = cells if tuning.linear_in_columns else runs_per_line
    bands_per_grid = max(cells // tuning.linear_band, 1) * runs_per_line
    total = kept_points + edge_parts * runs_per_edge_part + tables.grid_count * bands_per_grid
    return LinearTasks(runs_per_edge_part, bands_per_grid, total)


def linear_launch(
    tables: CageTables, level: int, dtype: np.dtype[Any], width: int, file: str, name: str, tasks: int, **more: Any
) -> AdvanceLaunch:
    """One kernel of fused linear levels or of their transpose, with any `more` arguments that it takes."""
    tuning = tables.runtime.tuning
    sharing = _linear_sharing(tables, dtype, width)
    kernel = tables.runtime.kernel(
        file,
        name,
        tuning.linear_group,
        **sharing.constants,
        **tables.scheme_constants,
        LINEAR_IN_COLUMNS=tuning.linear_in_columns,
        LINEAR_RUN=tuning.linear_run,
        LINEAR_BAND=tuning.linear_band,
    )
    arguments = {"fused": _sizes(tables, level), "tables": tables.buffer, "tasks": tasks, **more}
    return AdvanceLaunch(kernel, tasks * sharing.spread, arguments)


def _linear(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    tasks = linear_tasks(tables, level).total
    items = tasks * _linear_sharing(tables, dtype, width).spread
    if tables.cells_at(level) < _LEAST_LINEAR_CELLS or items >= _MOST_LINEAR_ITEMS:
        return None
    launch = linear_launch(tables, level, dtype, width, "refine/fused_linear.cl", "interpolate", tasks)
    return Advance([launch], tables.rows_at(level))


def _linear_sharing(tables: CageTables, dtype: np.dtype[Any], width: int) -> RowSharing:
    runtime = tables.runtime
    return spread_rows(dtype, width) if runtime.tuning.linear_in_columns else usual_sharing(runtime, dtype, width)


def _smooth(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    steps = level - tables.first_grid_level
    if steps > _MOST_LEVELS or width > _WIDEST or not _holds_rings(tables, _RING_GROUP):
        return None
    grids = _launch_of_blocks(tables, level, dtype, width) or _launch_of_whole_grids(tables, level, dtype, width)
    if not grids:
        return None
    ring_constants = whole_rows(dtype, width).constants | _smooth_constants(tables, width)
    ring_kernel = tables.runtime.kernel("refine/fused_rings.cl", "follow_rings", _RING_GROUP, **ring_constants)
    if not _holds_rings(tables, ring_kernel.group):
        return None

    # A slot is one corner of a ring. A pinwheel has rings about its face centres too.
    slots = tables.corner_count * (2 if tables.pinwheel else 1)
    point_rows = slots * len(RingPoint) * steps
    spare_rows = point_rows + slots
    arguments = {
        "fused": _sizes(tables, level),
        "history_sizes": pack(HISTORY_SIZES, slots=slots, point_rows=point_rows, frame_rows=spare_rows),
        "tables": tables.buffer,
        **_weights(tables, level, dtype),
    }

    # A work-group takes the rings that start in its first `stride` slots.
    stride = ring_kernel.group + 1 - tables.largest_ring
    rings = AdvanceLaunch(ring_kernel, divided_up(slots, stride) * ring_kernel.group, arguments | {"stride": stride})

    grids = grids._replace(arguments=arguments | grids.arguments)
    spare_bytes = spare_rows * _padded_width(width) * dtype.itemsize
    return Advance([rings, grids], tables.rows_at(level), spare_bytes)


def _smooth_constants(tables: CageTables, width: int) -> dict[str, Constant]:
    return {**tables.scheme_constants, "PADDED_WIDTH": _padded_width(width), "POINTS_PER_CORNER": len(RingPoint)}


def _padded_width(width: int) -> int:
    """The numbers in an aligned vector. One of three takes the room of four."""
    return 4 if width == 3 else width


def _holds_rings(tables: CageTables, group: int) -> bool:
    """Whether a work-group holds the largest ring with at least as much again to spare."""
    return 2 * tables.largest_ring <= group


def _launch_of_blocks(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> AdvanceLaunch | None:
    """With the largest block that fits. A work-group has one work-item for each number in a block's row."""
    cells = tables.cells_at(level)
    for side in _BLOCK_SIDES:
        if side > cells:
            continue
        local_bytes = _local_rows(side) * width * dtype.itemsize
        constants = {"BLOCK_CELLS": side, "MOST_LEVELS": _MOST_LEVELS}
        if kernel := _kernel_of_workers(tables, "blocks", side, local_bytes, dtype, width, **constants):
            block_count = tables.grid_count * (cells // side) ** 2
            return AdvanceLaunch(kernel, block_count * kernel.group, {})
    return None


def _launch_of_whole_grids(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> AdvanceLaunch | None:
    """With one work-item for each number of a grid's points, if its registers hold the level before the last."""
    cells = tables.cells_at(level)
    held_points = (cells // 2 + 3) ** 2  # one more point than cells along a side, and a margin at each end
    if cells < _LEAST_SMOOTH_CELLS or held_points * dtype.itemsize > _MOST_HELD_BYTES:
        return None
    tile_bytes = _TILE_SIDE * (_TILE_SIDE + 1) * width * dtype.itemsize
    side_bytes = _TILE_SIDE * _MOST_SIDES * np.dtype(np.int32).itemsize
    constants = {"LEVELS": level - tables.first_grid_level, "TILE_SIDE": _TILE_SIDE}
    kernel = _kernel_of_workers(tables, "grids", _TILE_SIDE, tile_bytes + side_bytes, dtype, width, **constants)
    return AdvanceLaunch(kernel, tables.grid_count * width, {"grid_count": tables.grid_count}) if kernel else None


def _kernel_of_workers(
    tables: CageTables, kind: str, workers: int, local_bytes: int, dtype: np.dtype[Any], width: int, **more: Constant
) -> Launcher | None:
    """The kernel for "blocks" or "grids", or None if the device has no room for a work-group of so many workers."""
    runtime = tables.runtime
    group = workers * width
    if local_bytes > runtime.limits.local_memory or runtime.compiler.group_within(group) < group:
        return None
    constants = spread_rows(dtype, width).constants | _smooth_constants(tables, width) | more
    kernel = runtime.kernel(f"refine/fused_{kind}.cl", f"refine_{kind}", group, **constants, LOCAL_BYTES=local_bytes)
    return kernel if kernel.group == group else None


def _local_rows(side: int) -> int:
    """The points that a block's work-group keeps in local memory, at most. Its kernel checks this as it compiles."""
    pitch = side // 2 + 3  # one more point than cells, and a margin at each end
    larger_rows = side // 2 + 4  # likewise, with a row to spare
    smaller_rows = side // 4 + 4
    ring_points = _MOST_SIDES * len(RingPoint) * _MOST_LEVELS
    side_flags = _MOST_SIDES
    return (larger_rows + smaller_rows) * pitch + ring_points + side_flags


def _sizes(tables: CageTables, level: int) -> bytes:
    return pack(
        FUSED_SIZES,
        cage=tables.sizes,
        levels=level - tables.first_grid_level,
        corners=tables.corner_count,
        source_rows=tables.rows_at(tables.first_grid_level),
        target_rows=tables.rows_at(level),
        has_unused=tables.has_unused_vertices,
    )


def _weights(tables: CageTables, level: int, dtype: np.dtype[Any]) -> dict[str, Any]:
    """The crease sides and the weights of all the steps, end to end, and where those of each step are."""
    steps = [tables.weights(old_level) for old_level in range(tables.first_grid_level, level)]
    offsets = b""
    values_start = 0
    sides_start = 0
    for step in steps:
        offsets += pack(WEIGHT_OFFSETS, **step.offsets(values_start, sides_start))
        values_start += step.values.size
        sides_start += step.crease_sides.size
    upload = tables.runtime.memory.upload
    return {
        "crease_sides": upload(np.concatenate([step.crease_sides for step in steps])),
        "weights": upload(np.concatenate([step.values for step in steps], dtype=dtype)),
        "weight_offsets": upload(np.frombuffer(offsets, np.uint8)),
    }
