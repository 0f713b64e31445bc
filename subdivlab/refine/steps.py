"""Launching the steps of subdivision."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.program import Kernel
from subdivlab.compute.values import value_constants
from subdivlab.errors import TooLargeError
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.structure import Structure
from subdivlab.refine.tables import as_struct, tables_of

# A CPU core wants long runs through memory. A GPU wants one cell for each work-item.
_CPU = {"LINES": 16, "RUN": 256, "BATCHED": 1, "GROUP": 1}
_GPU = {"LINES": 1, "RUN": 1, "BATCHED": 0, "GROUP": 128}
_POINTS_IN_A_BATCH = 4096
_SMALL_FACE = 12  # a GPU would rather work out the centres of such faces again than wait for another launch


class Launch(NamedTuple):
    """A kernel with all but its last arguments: the source and the target, each a buffer and a start in elements."""

    kernel: Kernel
    size: int
    local: tuple[int, int]
    arguments: tuple[Any, ...]


class Step(NamedTuple):
    """The launches that take data from one level to the next, which has `rows` rows."""

    launches: list[Launch]
    rows: int


def step_of(device: Device, structure: Structure, level: int, dtype: np.dtype[Any], width: int) -> Step:
    """The step from `level` to the next, made once for each device and kind of data."""
    key = Step, device, level, dtype, width
    if key not in structure.cache:
        structure.cache[key] = _step(device, structure, level, dtype, width)
    return structure.cache[key]


def _step(device: Device, structure: Structure, level: int, dtype: np.dtype[Any], width: int) -> Step:
    tables, triangles, pinwheel = tables_of(device, structure), structure.rules.triangles, not structure.gridded
    shape = _CPU if device.kind == "cpu" else _GPU | {"GROUP": min(_GPU["GROUP"], device.limits.work_group)}
    values, group = value_constants(device, dtype, width), shape["GROUP"]
    scheme = {"SIDES": structure.rules.face_size, "PINWHEEL": pinwheel, "LINEAR": structure.linear}
    program = device.program("values", "numbering", "masks", "lines", "steps", **values, **shape, **scheme)

    n = 1 << level
    cells = n >> pinwheel  # along the side of a patch: a face, or a pinwheel's corner
    vertices, edges, faces = tables.counts
    patches = len(structure.topology.corners) if pinwheel else faces
    bands = cells // 2 + 1 if triangles and not shape["BATCHED"] else max(cells // shape["LINES"], 1)
    tiles = bands * max(cells // shape["RUN"], 1) if cells > triangles else 0
    centres_start = vertices + edges * max(n // shape["RUN"], 1)
    end = centres_start + faces * pinwheel + patches * tiles
    if end * int(values["SPREAD"]) >= 2**32 - group:
        raise TooLargeError(
            f"Level {level + 1} is too large for data of width {width}. Refine fewer columns at a time."
        )
    rows = [refined_counts(structure.topology, triangles, each)[0] for each in (level, level + 1)]
    centres_first = not cells and not structure.linear and (shape["BATCHED"] or tables.largest_face > _SMALL_FACE)

    kernel = program.kernels[f"step_{cells if cells <= 4 else 'n'}"]
    weights = tables.weights(level)
    buffers = tables.buffer, weights.crease_sides, device.memory.upload(weights.values.astype(dtype))
    launches = []
    for first, last in [(centres_start, end), (0, centres_start)] if centres_first else [(0, end)]:
        fields = [cells, first, last, centres_first, structure.rules.smooth_triangles, *rows]
        header = as_struct([*tables.header["fields"], *fields, weights.fading_columns, *weights.starts])
        items = 1 + rows[1] // _POINTS_IN_A_BATCH if shape["BATCHED"] else (last - first) * int(values["SPREAD"])
        launches.append(Launch(kernel, -(-items // group) * group, (group, 1), (header, *buffers)))
    return Step(launches, rows[1])
