"""Planning fused levels: many steps at once, without writing the levels between them.

They start where each grid has one cell: at level 0, or for a pinwheel at level 1. Linear data is interpolated in one
launch (kernels/refine/fused_linear.cl). Smooth data takes two: one follows the ring of each vertex down the levels
(fused_rings.cl), and one then refines each block of a grid in local memory (fused_tiles.cl).
"""

from typing import Any

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.structs import pack, struct
from subdivlab.compute.values import spread_rows, usual_sharing, whole_rows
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

_LEAST_LINEAR_CELLS = 4  # along the side of a grid. For fewer, there is only one step to fuse
_MOST_LINEAR_ITEMS = 2**31

# The cells along the side of a block, best first. Smaller grids would not fill a work-group, and steps are quicker.
_BLOCK_SIDES = (64, 32)
_MOST_LEVELS = 12
_WIDEST = 4
_RING_GROUP = 128
_POINTS_PER_CORNER = 3  # that the first launch leaves for the second, at each level


@memoized
def fused_levels(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    """The advance from the first level of grids to `level`, or None where steps are better or the only way."""
    tuning = tables.runtime.tuning
    if tables.linear:
        return _linear(tables, level, dtype, width) if tuning.fuses_linear_levels else None
    return _smooth(tables, level, dtype, width) if tuning.fuses_smooth_levels else None


def _linear(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    runtime = tables.runtime
    tuning = runtime.tuning
    cells = tables.cells_at(level)
    sharing = spread_rows(dtype, width) if tuning.linear_in_columns else usual_sharing(runtime, dtype, width)

    # The tasks: points that stay as they are, runs along edges or a pinwheel's half edges, and runs across grids.
    kept_points = tables.sizes["vertices"] + (tables.sizes["faces"] if tables.pinwheel else 0)
    edge_parts = tables.sizes["edges"] * (2 if tables.pinwheel else 1)
    runs_per_line = max(cells // tuning.linear_run, 1)
    runs_per_edge_part = cells if tuning.linear_in_columns else runs_per_line
    bands_per_grid = max(cells // tuning.linear_band, 1)
    tasks = kept_points + edge_parts * runs_per_edge_part + tables.grid_count * bands_per_grid * runs_per_line
    if cells < _LEAST_LINEAR_CELLS or tasks * sharing.spread >= _MOST_LINEAR_ITEMS:
        return None

    kernel = runtime.kernel(
        "refine/fused_linear.cl",
        "interpolate",
        tuning.linear_group,
        **sharing.constants,
        **tables.scheme_constants,
        COLUMNS=tuning.linear_in_columns,
        RUN=tuning.linear_run,
        BAND=tuning.linear_band,
    )
    arguments = {"fused": _sizes(tables, level), "tables": tables.buffer, "tasks": tasks}
    return Advance([AdvanceLaunch(kernel, tasks * sharing.spread, arguments)], tables.rows_at(level))


def _smooth(tables: CageTables, level: int, dtype: np.dtype[Any], width: int) -> Advance | None:
    steps = level - tables.first_grid_level
    cells = tables.cells_at(level)
    if steps > _MOST_LEVELS or width > _WIDEST or not _holds_rings(tables, _RING_GROUP):
        return None
    block_kernel = _block_kernel(tables, cells, dtype, width)
    if not block_kernel:
        return None
    ring_constants = whole_rows(dtype, width).constants | tables.scheme_constants
    ring_kernel = tables.runtime.kernel("refine/fused_rings.cl", "follow_rings", _RING_GROUP, **ring_constants)
    if not _holds_rings(tables, ring_kernel.group):
        return None
    arguments = {"fused": _sizes(tables, level), "tables": tables.buffer, **_weights(tables, level, dtype)}

    # A slot is one corner of a ring. A work-group takes the rings that start in its first `stride` slots.
    slots = tables.counts[3] * (2 if tables.pinwheel else 1)  # a pinwheel has rings about its face centres too
    stride = ring_kernel.group + 1 - tables.largest_ring
    rings = AdvanceLaunch(ring_kernel, divided_up(slots, stride) * ring_kernel.group, arguments | {"stride": stride})

    block_side = block_kernel.group // width
    block_count = tables.grid_count * (cells // block_side) ** 2
    blocks = AdvanceLaunch(block_kernel, block_count * block_kernel.group, arguments)

    padded_width = 4 if width == 3 else width
    spare_rows = slots * (_POINTS_PER_CORNER * steps + 1)  # the last is room for the slot of each corner
    return Advance([rings, blocks], tables.rows_at(level), spare_bytes=spare_rows * padded_width * dtype.itemsize)


def _holds_rings(tables: CageTables, group: int) -> bool:
    """Whether a work-group holds the largest ring with at least as much again to spare."""
    return 2 * tables.largest_ring <= group


def _block_kernel(tables: CageTables, cells: int, dtype: np.dtype[Any], width: int) -> Launcher | None:
    """The kernel for the largest block that fits. Its work-group has one work-item for each number in a block's row."""
    runtime = tables.runtime
    for side in _BLOCK_SIDES:
        group = side * width
        has_room = _local_rows(side) * width * dtype.itemsize <= runtime.limits.local_memory
        if side > cells or not has_room or runtime.compiler.group_within(group) < group:
            continue
        constants = spread_rows(dtype, width).constants | tables.scheme_constants
        kernel = runtime.kernel(
            "refine/fused_tiles.cl", "refine_tiles", group, **constants, TILE=side, MOST_LEVELS=_MOST_LEVELS
        )
        if kernel.group == group:
            return kernel
    return None


def _local_rows(side: int) -> int:
    """The points that a block's work-group keeps in local memory, as its kernel declares them."""
    pitch = side // 2 + 3
    last_two_levels = (side // 2 + 4) * pitch + (side // 4 + 4) * pitch
    corner_points = 4 * _POINTS_PER_CORNER * _MOST_LEVELS
    side_flags = 4
    return last_two_levels + corner_points + side_flags


def _sizes(tables: CageTables, level: int) -> bytes:
    return pack(
        FUSED_SIZES,
        cage=tables.sizes,
        levels=level - tables.first_grid_level,
        corners=tables.counts[3],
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
        "levels": upload(np.frombuffer(offsets, np.uint8)),
    }
