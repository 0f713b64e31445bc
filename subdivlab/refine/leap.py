"""Launching many steps at once, without writing the levels between them."""

from __future__ import annotations

from typing import Any

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.program import Constant
from subdivlab.compute.rows import c_type
from subdivlab.compute.values import value_constants
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.steps import Launch, Step
from subdivlab.refine.tables import Tables, as_struct

_TILES = 64, 32  # smaller patches would not fill a work-group, and steps are quicker for them
_MOST_LEVELS = 12
_RING_GROUP = 128
_WIDEST = 4
_FILES = "values", "numbering", "masks", "lines", "job", "levels"


def leap_of(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step | None:
    """The leap to `level` from level 0, or for a pinwheel from level 1, if there can be one. It is made once."""
    if (key := (leap_of, level, dtype, width)) not in tables.steps:
        tables.steps[key] = (_linear if tables.linear else _smooth)(tables, level, dtype, width)
    return tables.steps[key]


def _linear(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step | None:
    device, pinwheel, (vertices, edges, faces, _) = tables.device, tables.pinwheel, tables.counts
    gpu, cells = device.kind != "cpu", 1 << level >> pinwheel
    values = value_constants(device, dtype, width, spread=gpu)
    run, band = (8, 1) if gpu else (256, 16)
    tasks = vertices + faces * pinwheel + (edges << pinwheel) * (cells if gpu else max(cells // run, 1))
    tasks += tables.patches * max(cells // run, 1) * max(cells // band, 1)
    if cells < 4 or (items := tasks * int(values["SPREAD"])) >= 2**31:
        return None
    kernel = device.program(*_FILES, "linear", **values, **tables.scheme, COLUMNS=gpu, RUN=run, BAND=band).interpolate
    group, (header, rows) = min(128 if gpu else 16, kernel.work_group), _header(tables, level)
    return Step(
        [Launch(kernel, -(-items // group) * group, (group, 1), (header, tables.buffer, np.uint32(tasks)))], rows
    )


def _smooth(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step | None:
    device, pinwheel, corners = tables.device, tables.pinwheel, tables.counts[3]
    levels, slots = level - pinwheel, corners << pinwheel
    tile = max((tile for tile in _TILES if tile <= 1 << levels and _fits(device, tile, dtype, width)), default=0)
    if not tile or levels > _MOST_LEVELS or width > _WIDEST or 2 * tables.largest_ring > _RING_GROUP:
        return None
    header, rows = _header(tables, level)
    arguments = header, tables.buffer, *_weights(tables, range(pinwheel, level), dtype)
    constants: dict[str, Constant] = {"REAL": c_type(dtype), "WIDTH": width, **tables.scheme}

    group, count = tile * width, tables.patches * 4**levels // tile**2
    shape = {"LANES": 1, "SPREAD": width, "GROUP": group, "TILE": tile, "MOST_LEVELS": _MOST_LEVELS}
    tiles = Launch(
        device.program(*_FILES, "leap", **constants, **shape).leap_tiles, count * group, (group, 1), arguments
    )

    group, stride = _RING_GROUP, _RING_GROUP + 1 - tables.largest_ring
    kernel = device.program(*_FILES, "rings", **constants, LANES=width, SPREAD=1, GROUP=group).follow_rings
    rings = Launch(kernel, -(-slots // stride) * group, (group, 1), (*arguments, np.int32(stride)))
    return Step([rings, tiles], rows, spare=slots * (3 * levels + 1) * (width + (width == 3)) * dtype.itemsize)


def _fits(device: Device, tile: int, dtype: np.dtype[Any], width: int) -> bool:
    """Whether a work-group has room for two levels above a tile, and for the points at a patch's corners."""
    size = ((3 * tile // 4 + 8) * (tile // 2 + 3) + 12 * _MOST_LEVELS + 4) * width * dtype.itemsize
    return size <= device.limits.local_memory and max(tile * width, _RING_GROUP) <= device.limits.work_group


def _header(tables: Tables, level: int) -> tuple[np.void, int]:
    """The Leap of kernels/levels.cl, and the rows of the result."""
    rows = [refined_counts(tables.counts, tables.rules.triangles, each)[0] for each in (tables.pinwheel, level)]
    fields = [level - tables.pinwheel, tables.counts[3], *rows, not tables.linear and tables.has_unused]
    return as_struct([*tables.header["fields"], *fields]), rows[1]


def _weights(tables: Tables, steps: range, dtype: np.dtype[Any]) -> list[Any]:
    """The crease sides and the weights of some steps, end to end, and where those of each step are."""
    each = [tables.weights(step) for step in steps]
    sides, values = [part.crease_sides for part in each], [part.values for part in each]
    side_starts, value_starts = (np.cumsum([0, *(part.size for part in parts)]) for parts in (sides, values))
    fields = [[part.fading_columns, *(value_starts[i] + part.starts), side_starts[i]] for i, part in enumerate(each)]
    arrays = np.concatenate(sides), np.concatenate(values, dtype=dtype), np.array(fields, np.int32)
    return list(map(tables.device.memory.upload, arrays))
