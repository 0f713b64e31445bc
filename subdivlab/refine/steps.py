"""Launching the steps of subdivision."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.program import Kernel
from subdivlab.compute.values import value_constants
from subdivlab.errors import TooLargeError
from subdivlab.mesh.structure import Structure
from subdivlab.refine.tables import tables_of

_HEADER = np.dtype([("fields", np.int32, 22)])  # the kernels' Step
_OFFSETS = ("sides", "around", "edge_records", "vertex_records", "fading_rows", "face_of", "starts")
# A CPU core wants long runs through memory. A GPU wants neighbouring work-items at neighbouring addresses.
_CPU = {"COLUMNS": 0, "LINES": 16, "RUN": 256, "EDGE_RUN": 256, "BATCHED": 1}
_GPU = {"COLUMNS": 1, "LINES": 1, "RUN": 4, "EDGE_RUN": 1, "BATCHED": 0}
_GPU_GROUP = 128
_POINTS_IN_A_BATCH = 2048


class Launch(NamedTuple):
    kernel: Kernel
    size: int
    local: tuple[int, int]
    arguments: tuple[Any, ...]


class Step(NamedTuple):
    """The launches that take data from one level to the next, which has `rows` rows."""

    launches: list[Launch]
    rows: int

    def run(self, frames: int, source: Any, source_start: int, target: Any, target_start: int) -> None:
        """Enqueue the step between two buffers of packed rows. The starts count elements."""
        for kernel, size, local, arguments in self.launches:
            kernel.launch((size, frames), local, *arguments, source, source_start, target, target_start)


def step_of(device: Device, structure: Structure, level: int, dtype: np.dtype[Any], width: int) -> Step:
    """The step from `level` to the next, made once for each device and kind of data."""
    key = Step, device, level, dtype, width
    if key not in structure.cache:
        if structure.gridded or not level:
            structure.cache[key] = _step(device, structure, level, dtype, width)
        else:
            return step_of(device, structure.child, level - 1, dtype, width)
    return structure.cache[key]


def _step(device: Device, structure: Structure, level: int, dtype: np.dtype[Any], width: int) -> Step:
    shape, values = _CPU if device.kind == "cpu" else _GPU, value_constants(device, dtype, width)
    scheme = {"SIDES": structure.rules.face_size, "LINEAR": structure.linear}
    program = device.program("values", "numbering", "steps", **values, **shape, **scheme)
    n = 1 << level if structure.gridded else 0
    kernel = program.kernels[{0: "step_polygons", 1: "step_1", 2: "step_2", 4: "step_4"}.get(n, "step_n")]

    tables = tables_of(device, structure)
    vertices, edges, faces = tables.counts
    runs = edges * max(n // shape["EDGE_RUN"], 1)
    tiles = faces * max(n // shape["LINES"], 1) * max(n // shape["RUN"], 1)
    if n == 1 and structure.rules.triangles:
        tiles = 0
    face_tasks, end = vertices + runs, vertices + runs + tiles
    spread = int(values["SPREAD"])
    if end * spread >= 2**32:
        raise TooLargeError(f"Level {level + 1} is too large for data of width {width}. Refine fewer columns at a time.")
    rows = structure.grid(level).vertex_count, structure.grid(level + 1).vertex_count if n else end
    batch = max(_POINTS_IN_A_BATCH * end // rows[1], 1) if shape["BATCHED"] else 1
    group = 1 if shape["BATCHED"] else min(_GPU_GROUP, kernel.work_group)

    weights = tables.weights(level)
    buffers = tables.buffer, weights.crease_sides, device.memory.upload(weights.values.astype(dtype))
    launches = []
    for first, last in [(0, end)] if n or structure.linear else [(face_tasks, end), (0, face_tasks)]:
        fields = [n, *tables.counts, first, vertices, face_tasks, last]
        fields += [batch, weights.fading_columns, structure.rules.smooth_triangles]
        fields += [*(tables.offsets[name] for name in _OFFSETS), weights.fading_start, weights.vertex_start, *rows]
        header = np.array(fields, np.int32).view(_HEADER)[0]
        items = -(-(last - first) // batch) * spread
        launches.append(Launch(kernel, -(-items // group) * group, (group, 1), (header, *buffers)))
    return Step(launches, rows[1])
