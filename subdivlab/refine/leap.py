"""Launching many steps at once, with the levels between them in local memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from subdivlab.compute.program import Constant
from subdivlab.compute.rows import c_type
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.steps import Launch, Step
from subdivlab.refine.tables import Tables, as_struct

_LEVELS = range(5, 13)  # with fewer, patches are too small to fill a work-group, and steps are quicker
_TILES = 64, 32
_RING_GROUP = 128
_WIDEST = 4
_FILES = "values", "numbering", "masks", "lines", "job", "levels"


def leap_of(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step | None:
    """The leap to `level` from level 0, or for a pinwheel from level 1, if there can be one. It is made once."""
    limits, levels, key = tables.device.limits, level - tables.pinwheel, (_leap, level, dtype, width)
    if levels not in _LEVELS or width > _WIDEST or not (tables.linear or 2 * tables.largest_ring <= _RING_GROUP):
        return None
    for tile in _TILES:
        points = (3 * tile // 4 + 8) * (tile // 2 + 3) + 12 * _LEVELS.stop  # in a work-group's local memory
        fits = (
            points * width * dtype.itemsize <= limits.local_memory
            and max(tile * width, _RING_GROUP) <= limits.work_group
        )
        if fits and tile <= 1 << levels:
            if key not in tables.steps:
                tables.steps[key] = _leap(tables, level, dtype, width, tile)
            return tables.steps[key]
    return None


def _leap(tables: Tables, level: int, dtype: np.dtype[Any], width: int, tile: int) -> Step:
    device, pinwheel, (_, _, faces, corners) = tables.device, tables.pinwheel, tables.counts
    levels, slots = level - pinwheel, corners << pinwheel
    rows = [refined_counts(tables.counts, tables.rules.triangles, each)[0] for each in (pinwheel, level)]
    header = as_struct([*tables.header["fields"], levels, corners, *rows, tables.linear or tables.has_unused])
    arguments = header, tables.buffer, *_weights(tables, range(pinwheel, level), dtype)
    constants: dict[str, Constant] = {"REAL": c_type(dtype), "WIDTH": width, **tables.scheme}

    group, count = tile * width, (corners if pinwheel else faces) * 4**levels // tile**2
    shape = {"LANES": 1, "SPREAD": width, "GROUP": group, "TILE": tile, "MOST_LEVELS": _LEVELS[-1]}
    tiles = Launch(
        device.program(*_FILES, "leap", **constants, **shape).leap_tiles, count * group, (group, 1), arguments
    )
    if tables.linear:
        return Step([tiles], rows[1], spare=1)

    group, stride = _RING_GROUP, _RING_GROUP + 1 - tables.largest_ring
    kernel = device.program(*_FILES, "rings", **constants, LANES=width, SPREAD=1, GROUP=group).follow_rings
    rings = Launch(kernel, -(-slots // stride) * group, (group, 1), (*arguments, np.int32(stride)))
    return Step([rings, tiles], rows[1], spare=slots * (3 * levels + 1) * (width + (width == 3)) * dtype.itemsize)


def _weights(tables: Tables, steps: range, dtype: np.dtype[Any]) -> list[Any]:
    """The crease sides and the weights of some steps, end to end, and where those of each step are."""
    each = [tables.weights(step) for step in steps]
    sides, values = [part.crease_sides for part in each], [part.values for part in each]
    side_starts, value_starts = (np.cumsum([0, *(part.size for part in parts)]) for parts in (sides, values))
    fields = [[part.fading_columns, *(value_starts[i] + part.starts), side_starts[i]] for i, part in enumerate(each)]
    arrays = np.concatenate(sides), np.concatenate(values, dtype=dtype), np.array(fields, np.int32)
    return list(map(tables.device.memory.upload, arrays))
