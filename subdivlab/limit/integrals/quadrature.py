"""Samples and weights that integrate over the surface (kernels/limit/integrals/quadrature.cl)."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.call import Call
from subdivlab.compute.scan import scan, total_of
from subdivlab.errors import TooLargeError
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals.cells import listed_cells, placed
from subdivlab.mesh.arrays import Indices, Reals

# By the sides of a patch: the nodes that make the volume of any patch exact, and the mass matrix of an undistorted one.
_LEAST_ORDERS = {4: 5, 3: 6}


def quadrature(geometry: LimitGeometry, *, in_parameters: bool = False) -> tuple[Indices, Reals, Reals]:
    """See `LimitSurface.quadrature`. Weights `in_parameters` are yet to be multiplied by the length of du × dv."""
    geometry.refuse_stack("A quadrature rule")
    surface = placed(geometry)
    table = surface.table
    runtime = table.runtime
    cells = listed_cells(surface, _LEAST_ORDERS[table.sides]).cells

    first_nodes = runtime.empty(len(cells) + 1, np.int64)
    listed = {"cells": cells.base_data, "cell_count": len(cells), "first_nodes": first_nodes.base_data}
    surface.kernel("quadrature.cl", "count_nodes").run(len(cells), **listed)
    scan(runtime, first_nodes)
    count = int(total_of(runtime, first_nodes))
    if count * 2 * table.wide.itemsize > runtime.limits.largest_buffer:
        raise TooLargeError(f"The rule has {count:,} samples, which is more than the buffers of {runtime.label} hold.")

    with Call(runtime) as call:
        surface.kernel("quadrature.cl", "list_nodes").run(
            len(cells),
            **surface.arguments,
            **listed,
            in_parameters=in_parameters,
            faces=call.output((count,), np.dtype(np.int32)).buffer,
            uvs=call.output((count, 2), table.wide).buffer,
            weights=call.output((count,), table.wide).buffer,
        )
        face, uv, weights = call.results()
    return face, uv.astype(np.float64, copy=False), weights.astype(np.float64, copy=False)
