"""Launching the steps of subdivision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.program import Kernel
from subdivlab.compute.rows import Rows
from subdivlab.compute.values import value_constants
from subdivlab.errors import TooLargeError
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.tables import Tables, as_struct

# A CPU core wants long runs through memory. A GPU wants little for each work-item.
_CPU = {"LINES": 16, "RUN": 256, "BATCHED": 1, "RING": 1, "GROUP": 1}
_GPU = {"LINES": 2, "RUN": 1, "BATCHED": 0, "RING": 3}
_GATHERED_NUMBERS = 50  # in local memory for each work-item, at most
_POINTS_IN_A_BATCH, _BATCHES_A_CORE = 4096, 16
_COLUMN = 8  # old rows for each work-item, where a GPU goes up the columns of quads
_SMALL_FACE = 12  # a GPU would rather work out the centres of such faces again than wait for another launch


class Launch(NamedTuple):
    """A kernel with all but its last arguments: the source and the target, each a buffer and a start in elements,
    and then the step's spare buffer if it has one."""

    kernel: Kernel
    size: int
    local: tuple[int, int]
    arguments: tuple[Any, ...]


class Step(NamedTuple):
    """The launches that take data from one level to a later one, which has `rows` rows."""

    launches: list[Launch]
    rows: int
    spare: int = 0  # the bytes that they need between them, for each frame

    def run(self, source: Rows, target: Rows) -> None:
        """Enqueue the step between packed rows."""
        ends = source.buffer, np.int64(source.start), target.buffer, np.int64(target.start)
        spare = [self.launches[0].kernel.device.memory.buffer(self.spare * source.frames)] if self.spare else []
        for kernel, items, local, arguments in self.launches:
            kernel.launch((items, source.frames), local, *arguments, *ends, *spare)


def step_of(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step:
    """The step from `level` to the next, made once for each kind of data."""
    if (level, dtype, width) not in tables.steps:
        tables.steps[level, dtype, width] = _step(tables, level, dtype, width)
    return tables.steps[level, dtype, width]


def _step(tables: Tables, level: int, dtype: np.dtype[Any], width: int) -> Step:
    device, triangles, pinwheel = tables.device, tables.rules.triangles, tables.pinwheel
    room = min(device.limits.work_group, device.limits.local_memory // (_GATHERED_NUMBERS * dtype.itemsize), 128)
    shape = _CPU if device.kind == "cpu" else _GPU | {"GROUP": 1 << (room.bit_length() - 1)}
    group = shape["GROUP"]

    n = 1 << level
    cells = n >> pinwheel  # along the side of a patch: a face, or a pinwheel's corner
    vertices, edges, faces, _ = tables.counts
    bands = cells // 2 // shape["LINES"] + 1 if triangles and not shape["BATCHED"] else max(cells // shape["LINES"], 1)
    tiles = bands * max(cells // shape["RUN"], 1) if cells > triangles else 0
    columns = _COLUMN * (not (shape["BATCHED"] or triangles or tables.linear) and cells >= 4)
    if columns:
        tiles = 2 * cells * max(cells // columns, 1)
    values = value_constants(device, dtype, width, spread=bool(columns))
    centres_start = vertices + edges * max(n // shape["RUN"], 1)
    end = centres_start + faces * pinwheel + tables.patches * tiles
    if end * int(values["SPREAD"]) >= 2**32 - group:
        raise TooLargeError(
            f"Level {level + 1} is too large for data of width {width}. Refine fewer columns at a time."
        )
    rows = [refined_counts(tables.counts, triangles, each)[0] for each in (level, level + 1)]
    centres_first = not cells and not tables.linear and (shape["BATCHED"] or tables.largest_face > _SMALL_FACE)

    name, files = f"step_{cells if cells <= 4 else 'n'}", ("values", "numbering", "masks", "lines", "job", "steps")
    kernel = device.program(
        *files, **values, **shape, **tables.scheme, COLUMNS=columns, CELLS=min(cells, 8), NAME=name
    ).kernels[name]
    launches, batches = [], min(1 + rows[1] // _POINTS_IN_A_BATCH, _BATCHES_A_CORE * device.limits.compute_units)
    for tasks in [range(centres_start, end), range(centres_start)] if centres_first else [range(end)]:
        items = batches if shape["BATCHED"] else len(tasks) * int(values["SPREAD"])
        arguments = step_arguments(tables, level, dtype, tasks, rows, bool(centres_first))
        launches.append(Launch(kernel, -(-items // group) * group, (group, 1), arguments))
    return Step(launches, rows[1])


def step_arguments(
    tables: Tables, level: int, dtype: np.dtype[Any], tasks: range, rows: Sequence[int], centres_done: bool = False
) -> tuple[Any, ...]:
    """The Step of kernels/job.cl, and the tables and weights. `rows` are those of the source and of the target."""
    weights, cells = tables.weights(level), 1 << level >> tables.pinwheel
    fields = [cells, tasks.start, tasks.stop, centres_done, tables.rules.smooth_triangles, *rows]
    header = as_struct([*tables.header["fields"], *fields, weights.fading_columns, *weights.starts])
    if (level, dtype) not in tables.steps:
        arrays = weights.crease_sides, weights.values.astype(dtype)
        tables.steps[level, dtype] = [tables.device.memory.upload(each) if each.size else None for each in arrays]
    return header, tables.buffer, *tables.steps[level, dtype]
