"""The transposes of the sparse matrices that lead from a cage's data to its patches. A table keeps them.

A *slot* is one control point as one patch sees it, so it is an entry of the table's `indices`. A high-valence patch has
other control points for each spline ring. Its slots follow all the others, ring after ring.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.call import read
from subdivlab.compute.runtime import Runtime
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals
from subdivlab.refine.sparse import Sparse


class Transpose(NamedTuple):
    """Compressed rows. They are the columns of the original matrix, from the first that it uses to the last."""

    rows: range
    starts: cl.Buffer
    columns: cl.Buffer
    weights: cl.Buffer | None  # None if they are all 1


class Slots(NamedTuple):
    """Where each patch's slots are, and the matrix that adds them up for each control point."""

    total: int
    first_slots: cl.Buffer
    to_points: Transpose


@memoized
def slots_of(table: PatchTable) -> Slots:
    """The slots of a table that has patches."""
    runtime = table.runtime
    records = read(runtime, table.records)
    points = read(runtime, table.indices)
    first_slots = records["first_index"].copy()
    if table.high_valence_steps:
        high_valence = records[table.high_valence_patches]
        in_first_ring = points[high_valence["first_index"][:, None] + np.arange(high_valence["point_count"][0])]
        in_all_rings = in_first_ring[:, None] + table.state_rows * np.arange(SPLINE_RINGS)[:, None]
        if len(points) + in_all_rings.size > LARGEST_INDEX:
            raise TooLargeError(f"The patches have over {LARGEST_INDEX:,} control points, too many for gradients.")
        first_slots[table.high_valence_patches] = len(points) + in_all_rings[0].size * np.arange(len(high_valence))
        is_written = np.r_[points < table.point_count, np.ones(in_all_rings.size, bool)]
        points = np.r_[points, in_all_rings.ravel()][is_written]
    else:
        is_written = np.ones(len(points), bool)

    starts = np.r_[0, np.cumsum(is_written)]
    all_points = range(table.point_count + SPLINE_RINGS * table.state_rows)
    to_points = _transposed(runtime, starts, points, None, all_points)
    return Slots(len(is_written), runtime.memory.upload(first_slots), to_points)


@memoized
def transposed_picks(table: PatchTable, row_count: int) -> Transpose:
    """The matrix that adds up the control points of level 0 for each of the data's rows that they are copies of."""
    picks = np.empty(table.levels[0].rows, np.int32)
    table.runtime.memory.read(picks, table.picks)
    return _transposed(table.runtime, np.arange(len(picks) + 1), picks, None, range(row_count))


@memoized
def transposed_product(product: Sparse) -> Transpose:
    """The transpose of one of the matrices that make control points."""
    starts, columns, weights = product.on_host()
    used = range(columns.min(), columns.max() + 1) if len(columns) else range(0)
    return _transposed(product.runtime, starts, columns, weights[0], used)


def transposed_rows(matrix: Sparse, columns_used: range) -> Transpose:
    """The transpose of any matrix with one layer. It has a row for each of `columns_used`."""
    starts, columns, weights = matrix.on_host()
    return _transposed(matrix.runtime, starts, columns, weights[0], columns_used)


def _transposed(runtime: Runtime, starts: Indices, columns: Indices, weights: Reals | None, used: range) -> Transpose:
    from scipy.sparse import csr_array  # which is slow to import

    entries = np.ones(len(columns), bool) if weights is None else weights
    matrix = csr_array((entries, columns - used.start, starts), (len(starts) - 1, len(used))).tocsc()
    upload = runtime.memory.upload
    return Transpose(
        rows=used,
        starts=upload(matrix.indptr.astype(np.int32, copy=False)),
        columns=upload(matrix.indices.astype(np.int32, copy=False)),
        weights=None if weights is None else upload(matrix.data),
    )
