"""The patch tables of a batch of surfaces, end to end on the device."""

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
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.query.cells import Storage

# Where one surface's part of each joined list starts, and how long some are.
SURFACE_HEADER = struct(
    "SurfaceHeader",
    sides=np.int32,  # of its patches
    first_record=np.int32,
    first_index=np.int32,
    first_weights=np.int32,
    first_point=np.int32,
    first_piece=np.int32,
    first_leaf=np.int32,
    regular_count=np.int32,
    single_crease_count=np.int32,
    extraordinary_count=np.int32,
    stored_rings=np.int32,
    piece_count=np.int32,
    spare_cells=np.int32,
)


class JoinedTables(NamedTuple):
    """All of a bottom level that does not depend on the surfaces' points."""

    arguments: dict[str, cl.Buffer]  # for PATCH_PARAMETERS in kernels/query/surfaces.cl, but for the control points
    piece_count: int
    leaf_starts: Indices  # of each surface's leaves, and where the last ones end


def join_tables(tables: list[PatchTable], point_counts: Sequence[int], storage: Storage) -> JoinedTables:
    """Join the tables of surfaces with so many control points each."""
    runtime = tables[0].runtime
    records, first_records = _joined_once(runtime, [table.records for table in tables])
    indices, first_indices = _joined_once(runtime, [table.indices for table in tables])
    matrices, first_weights = _joined_once(runtime, [table.matrices for table in tables])
    piece_counts = np.array([storage.piece_count(table) for table in tables])
    piece_starts = _starts(piece_counts)
    leaf_starts = _starts(piece_counts + storage.spare_cells)

    headers = np.zeros(len(tables), SURFACE_HEADER)
    for name in "sides", "regular_count", "single_crease_count", "extraordinary_count":
        headers[name] = [getattr(table, name) for table in tables]
    headers["first_record"] = first_records
    headers["first_index"] = first_indices
    headers["first_weights"] = first_weights
    headers["first_point"] = _starts(point_counts)[:-1]
    headers["first_piece"] = piece_starts[:-1]
    headers["first_leaf"] = leaf_starts[:-1]
    headers["stored_rings"] = storage.rings
    headers["piece_count"] = piece_counts
    headers["spare_cells"] = storage.spare_cells
    arguments = {
        "headers": runtime.memory.upload(headers),
        "records": records,
        "indices": indices,
        "matrices": matrices,
    }
    return JoinedTables(arguments, int(piece_starts[-1]), leaf_starts)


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


def _joined_once(runtime: Runtime, arrays: list[cla.Array]) -> tuple[cl.Buffer, Indices]:
    """Arrays end to end, and the row at which each starts. Of those in one buffer, the longest serves all."""
    longest = {id(array.base_data): array for array in sorted(arrays, key=len)}
    starts = dict(zip(longest, _starts([len(array) for array in longest.values()]), strict=False))
    word = np.dtype(np.int32)  # as which arrays of any type are copied
    parts = [(array.base_data, array.nbytes // word.itemsize) for array in longest.values()]
    return joined_buffers(runtime, parts, word), np.array([starts[id(array.base_data)] for array in arrays])


def _starts(sizes: Any) -> Indices:
    """Where parts of these sizes start when they lie end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    if starts[-1] > LARGEST_INDEX:
        raise TooLargeError("The surfaces together are too large for 32-bit indices.")
    return starts
