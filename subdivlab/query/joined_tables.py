"""The patch tables of a batch of surfaces, end to end on the device, and how their patches are cut into cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.rows import move_rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import struct
from subdivlab.errors import TooLargeError
from subdivlab.limit.table.builder import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.query.cells import PATCH_CUT, TableCut, cut_table
from subdivlab.query.patch_params import PATCH_PARAM, write_patch_params

_CELLS_IN_BATCH = 60_000  # to aim for
_LEAST_CELLS_IN_SURFACE = 1_000

# Where one surface's part of each joined list starts.
SURFACE_HEADER = struct(
    "SurfaceHeader",
    root=np.int32,  # of its BVH. That is also the index of its first cell
    sides=np.int32,  # of its patches
    first_record=np.int32,
    first_index=np.int32,
    first_weights=np.int32,
    first_point=np.int32,
    record_count=np.int32,
)


class JoinedTables(NamedTuple):
    """All of a bottom level that does not depend on the surfaces' points."""

    tables: list[PatchTable]  # one for each surface
    arguments: dict[str, cl.Buffer]  # for PATCH_PARAMETERS in kernels/query/surfaces.cl, but for the control points
    cuts: cl.Buffer  # a PATCH_CUT for each patch, and a last one that says where they end
    patch_count: int
    piece_count: int
    cell_starts: Indices  # of each surface's cells, and where the last ones end


def join_tables(runtime: Runtime, tables: list[PatchTable], point_counts: Sequence[int]) -> JoinedTables:
    """Join the tables of surfaces with so many control points each. Surfaces with one table share its lists."""
    distinct = list(dict.fromkeys(tables))
    number_of_table = {table: number for number, table in enumerate(distinct)}
    table_of_surface = [number_of_table[table] for table in tables]

    budget = max(_CELLS_IN_BATCH // len(tables), _LEAST_CELLS_IN_SURFACE)
    distinct_cuts = [cut_table(table, budget) for table in distinct]
    surface_cuts = [distinct_cuts[number] for number in table_of_surface]
    cuts = _patch_cuts(surface_cuts)
    cell_starts = cuts["first_cell"][_starts([len(cut.records) for cut in surface_cuts])]

    record_starts = _starts([len(table.records) for table in distinct])
    headers = np.zeros(len(tables), SURFACE_HEADER)
    headers["root"] = cell_starts[:-1]
    headers["sides"] = [table.sides for table in tables]
    headers["first_record"] = record_starts[table_of_surface]
    headers["first_index"] = _starts([len(table.indices) for table in distinct])[table_of_surface]
    headers["first_weights"] = _starts([len(table.matrices) for table in distinct])[table_of_surface]
    headers["first_point"] = _starts(point_counts)[:-1]
    headers["record_count"] = [len(table.records) for table in tables]

    params = runtime.memory.buffer(int(record_starts[-1]) * PATCH_PARAM.itemsize)
    for table, first_record in zip(distinct, record_starts[:-1], strict=True):
        write_patch_params(table, params, first_record)
    arguments = {
        "headers": runtime.memory.upload(headers),
        "records": _joined_arrays(runtime, [table.records for table in distinct]),
        "params": params,
        "indices": _joined_arrays(runtime, [table.indices for table in distinct]),
        "matrices": _joined_arrays(runtime, [table.matrices for table in distinct]),
    }
    return JoinedTables(
        tables=tables,
        arguments=arguments,
        cuts=runtime.memory.upload(cuts),
        patch_count=len(cuts) - 1,
        piece_count=int(cuts["first_piece"][-1]),
        cell_starts=cell_starts,
    )


def joined_buffers(runtime: Runtime, parts: list[tuple[cl.Buffer, int]], dtype: np.dtype[Any]) -> cl.Buffer:
    """Buffers, each with its number of elements, end to end. A single one is not copied."""
    if len(parts) == 1:
        buffer, _ = parts[0]
        return buffer
    whole = new_rows(runtime, dtype, 1, sum(size for _, size in parts), 1)
    start = 0
    for buffer, size in parts:
        move_rows(runtime, packed_rows(buffer, dtype, 1, size, 1), whole.section(start, size))
        start += size
    return whole.buffer


def _joined_arrays(runtime: Runtime, arrays: list[cla.Array]) -> cl.Buffer:
    """Arrays of any type are copied as 32-bit words."""
    word = np.dtype(np.int32)
    return joined_buffers(runtime, [(array.base_data, array.nbytes // word.itemsize) for array in arrays], word)


def _patch_cuts(surface_cuts: list[TableCut]) -> np.ndarray[Any, Any]:
    patch_counts = [len(cut.records) for cut in surface_cuts]
    cuts = np.zeros(sum(patch_counts) + 1, PATCH_CUT)
    cuts["surface"][:-1] = np.arange(len(surface_cuts)).repeat(patch_counts)
    cuts["record"][:-1] = np.concatenate([cut.records for cut in surface_cuts])
    cuts["level"][:-1] = np.concatenate([cut.levels for cut in surface_cuts])
    cuts["first_piece"] = _starts(np.concatenate([cut.piece_counts for cut in surface_cuts]))
    cuts["first_cell"] = _starts(np.concatenate([cut.cell_counts for cut in surface_cuts]))
    return cuts


def _starts(sizes: Any) -> Indices:
    """Where parts of these sizes start when they lie end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    if starts[-1] > LARGEST_INDEX:
        raise TooLargeError("The surfaces together are too large for 32-bit indices.")
    return starts
