"""The mass and stiffness matrices, patch by patch (kernels/limit/integrals/elements.cl).

A symmetric matrix is held as a *half*: any matrix that gives it when added to its own transpose. That halves the work,
and makes the result symmetric to the last bit.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pyopencl.array as cla
from scipy import sparse

from subdivlab.compute.call import Call, read
from subdivlab.compute.scan import scan
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals.assembly import on_cage
from subdivlab.limit.integrals.cells import GaussCells, Placed, listed_cells, placed
from subdivlab.mesh.arrays import Indices

# By the sides of a patch. A product of two basis functions takes 4 or 5 nodes. The rest are for the surface's shape.
_LEAST_ORDERS = {4: 7, 3: 8}
_VALUES_AT_ONCE = 2**23
_INT32 = np.dtype(np.int32)


def mass_matrix(geometry: LimitGeometry) -> Any:
    """See `LimitSurface.mass_matrix`."""
    geometry.refuse_stack("A mass matrix")
    surface = placed(geometry)
    matrix = _matrix(surface, for_stiffness=False)
    matrix.data /= surface.scales[0]  # twice, since its square might overflow
    matrix.data /= surface.scales[0]
    return matrix


def stiffness_matrix(geometry: LimitGeometry) -> Any:
    """See `LimitSurface.stiffness_matrix`. It does not change with the surface's scale."""
    geometry.refuse_stack("A stiffness matrix")
    return _matrix(placed(geometry), for_stiffness=True)


def _matrix(surface: Placed, *, for_stiffness: bool) -> Any:
    half = on_cage(_half_on_control_points(surface, for_stiffness), surface.table)
    matrix = sparse.csr_array(half + half.T)
    matrix.sort_indices()
    return matrix


def _half_on_control_points(surface: Placed, for_stiffness: bool) -> Any:
    """The sum of all elements. They take ten times its memory, so they come in batches."""
    table = surface.table
    cells = listed_cells(surface, _LEAST_ORDERS[table.sides], for_stiffness=for_stiffness)
    counts = table.runtime.empty((table.patch_count + 1, 2), np.int64)
    surface.kernel("elements.cl", "count_elements", FOR_STIFFNESS=for_stiffness).run(
        table.patch_count,
        records=table.records.base_data,
        cells=cells.cells.base_data,
        first_cells=cells.first_cells.base_data,
        patch_count=table.patch_count,
        counts=counts.base_data,
    )
    scan(table.runtime, counts)
    before = read(table.runtime, counts)
    batch_starts = np.searchsorted(before[:, 1], np.arange(0, before[-1, 1], _VALUES_AT_ONCE))

    size = table.point_count + SPLINE_RINGS * table.state_rows
    half = sparse.csr_array((size, size))
    for first, end in pairwise(np.unique([*batch_starts, table.patch_count]).tolist()):
        rows, slots = _elements(surface, for_stiffness, cells, counts, range(first, end), before[end] - before[first])
        slot_count = len(rows)
        starts = np.arange(slot_count + 1, dtype=np.int32)
        slots_to_rows = sparse.csc_array((np.ones(slot_count), rows, starts), (size, slot_count))
        batch = slots_to_rows.tocsr() @ sparse.csr_array(slots, (slot_count, size))
        half = half + batch if first else batch
    return half


def _elements(
    surface: Placed, for_stiffness: bool, cells: GaussCells, counts: cla.Array, patches: range, sizes: Indices
) -> tuple[Indices, tuple[Any, ...]]:
    """The control point of each slot of some patches, and the slots' values, columns and starts."""
    slot_count, value_count = sizes.tolist()
    with Call(surface.table.runtime) as call:
        surface.kernel("elements.cl", "integrate_elements", FOR_STIFFNESS=for_stiffness).run(
            len(patches),
            **surface.arguments,
            cells=cells.cells.base_data,
            first_cells=cells.first_cells.base_data,
            counts=counts.base_data,
            first_patch=patches.start,
            end_patch=patches.stop,
            rows=call.output((slot_count,), _INT32).buffer,
            starts=call.output((slot_count,), _INT32).buffer,
            columns=call.output((value_count,), _INT32).buffer,
            values=call.output((value_count,), surface.table.wide).buffer,
        )
        rows, starts, columns, values = call.results()
    return rows, (values, columns, np.append(starts, np.int32(value_count)))
