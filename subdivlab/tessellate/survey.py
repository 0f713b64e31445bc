"""Finding out from its curvature how densely each cell must be sampled (kernels/tessellate/survey.cl)."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.shape import Shape
from subdivlab.tessellate.targets import Targets

# Every cell's grid has the same number of even intervals each way, and more of them the fewer cells share this many.
NODES = 2**14
_FEWEST_EVEN_INTERVALS = 3
_MOST_EVEN_INTERVALS = 32
_MOST_HALVINGS = 10  # enough for any crease of the cage. An edit can make a sharper one
_BAND_MEASURES = 3  # see tracks.cl

SURVEY_SIZES = IntEnum("SURVEY_SIZES", {"MOST_INTERVALS": _MOST_EVEN_INTERVALS + 2 * _MOST_HALVINGS})

# A cell's nodes. `halvings` says how often the interval beside the bottom, right, top and left is halved toward it.
GRID = struct(
    "Grid", first_node=np.int32, first_line=np.int32, columns=np.int32, bands=np.int32, halvings=(np.int32, 4)
)


def plan_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """How a cell is to be diced (kernels/tessellate/strips.cl), and about how many triangles that makes."""
    return struct("Plan", left_margin=real, right_margin=real, taper=real, triangles=real, inner_rows=np.int32)


class Survey(NamedTuple):
    """What the survey finds, on the device."""

    plans: cla.Array
    tracks: dict[str, cla.Array]  # the TRACK_PARAMETERS of dice.cl


def survey(shape: Shape, targets: Targets, cells: Cells, device_cells: cla.Array) -> Survey:
    """Sample each cell on a grid, and plan its rows."""
    runtime = shape.runtime
    even = min(_FEWEST_EVEN_INTERVALS + math.isqrt(NODES // max(cells.count, 1)), _MOST_EVEN_INTERVALS)
    grids = _grids(cells, even)
    line_cells = np.arange(cells.count, dtype=np.int32).repeat(grids["bands"] + 1)
    line_count = len(line_cells)
    node_count = int(((grids["bands"] + 1) * (grids["columns"] + 1)).sum())

    grid = {
        "grids": shape.upload(grids),
        "node_places": runtime.empty(node_count, shape.dtype),
        "line_places": runtime.empty(line_count, shape.dtype),
    }
    lines = {"cells": device_cells, "line_cells": shape.upload(line_cells), **grid}
    faces = runtime.empty(node_count, np.int32)
    uvs = runtime.empty((node_count, 2), shape.dtype)
    surfels = shape.new_surfels(node_count)
    shape.run("survey", "place_nodes", line_count, **lines, even=even, faces=faces, uvs=uvs)
    shape.find_surfels(faces, uvs, range(node_count), surfels)

    line_measures = runtime.empty(node_count, shape.dtype)
    band_measures = runtime.empty(_BAND_MEASURES * line_count, shape.dtype)
    plans = runtime.empty(cells.count, plan_type(shape.dtype))
    spacings = runtime.empty(line_count, shape.dtype)
    nodes = {"nodes": surfels, **targets.arguments}
    measures = {"line_measures": line_measures, "band_measures": band_measures}
    shape.run("survey", "space_rows", line_count, **lines, **nodes, spacings=spacings)
    bands = {"spacings": spacings, "band_measures": band_measures}
    shape.run("survey", "measure_bands", cells.count, cells=device_cells, **grid, **nodes, **bands)
    shape.run("survey", "measure_lines", line_count, **lines, **nodes, **measures)
    shape.run("survey", "plan_cells", cells.count, **grid, **measures, plans=plans)
    return Survey(plans, grid | measures)


def _grids(cells: Cells, even: int) -> NDArray[Any]:
    """A crease of sharpness s is rounded off within about 2^-s of its side, so the nodes crowd that far toward it."""
    sharpness = cells.side_sharpness
    halvings = np.ceil(sharpness + 1 - math.log2(even)).clip(0, _MOST_HALVINGS).astype(np.int32)
    if sharpness.shape[1] == 3:  # which has no top
        halvings = np.insert(halvings, 2, 0, axis=1)
    bottom, right, top, left = halvings.T
    columns = even + left + right
    bands = even + bottom + top
    nodes = (columns + 1) * (bands + 1)

    grids = np.empty(cells.count, GRID)
    grids["first_node"] = np.cumsum(nodes) - nodes
    grids["first_line"] = np.cumsum(bands + 1) - (bands + 1)
    grids["columns"] = columns
    grids["bands"] = bands
    grids["halvings"] = halvings
    return grids
