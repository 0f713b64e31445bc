"""The matrix from a movement of a cage to that of its vertices' limits (kernels/fit/limit_masks.cl)."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.call import Call
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.scan import scan, total_of
from subdivlab.errors import TooLargeError
from subdivlab.fit.levels import Levels
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import coordinates_on_device
from subdivlab.limit.launch import locating_constants
from subdivlab.limit.polynomials import NOTHING_STORED, column_constants, patch_counts
from subdivlab.limit.table.patches import PatchTable
from subdivlab.limit.table.transposed import transposed_rows
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.refine.sparse import Sparse


class LimitMasks:
    """It goes through the levels of the patch table, and then takes a few control points for each vertex.

    `at` has each vertex's place. The row of one that is a miss is zero.
    """

    def __init__(self, topology: LimitTopology, at: Coordinates) -> None:
        table = topology.table(None)
        self._levels = Levels(topology, table.wide)
        self._masks = _on_control_points(table, at)
        self._transpose = transposed_rows(self._masks, range(self._masks.column_count))

    def times(self, movement: Rows) -> Rows:
        """The product with a movement of the cage."""
        return self.limits_of(self._levels.to_control_points(movement))

    def limits_of(self, control_points: Rows) -> Rows:
        """The vertices' limits, from the control points of all levels."""
        limits = self._new_rows(len(self._masks.rows))
        self._masks.enqueue(control_points, [limits])
        return limits

    def transpose_times(self, offsets: Rows, product: Rows) -> None:
        """Write the transpose's product with offsets of the limits."""
        forces = product if self._levels.is_identity else self._new_rows(self._masks.column_count)
        self._levels.backward.pass_back(self._transpose, offsets, 0, forces, 0, adds=False)
        if forces is not product:
            move_rows(self._masks.runtime, self._levels.to_vertices(forces, product.rows), product)

    def _new_rows(self, count: int) -> Rows:
        return new_rows(self._masks.runtime, self._levels.table.wide, 1, count, 3)


def _on_control_points(table: PatchTable, at: Coordinates) -> Sparse:
    runtime = table.runtime
    count = at.sample_count
    starts = runtime.empty(count + 1, np.int32)
    with Call(runtime, on_device=True) as call:
        face, uv = coordinates_on_device(call, runtime, at)
        constants = column_constants(table, table.wide, 1) | locating_constants(table, face, uv) | {"LANES": 1}
        kernel = runtime.kernel("fit/limit_masks.cl", "list_limit_masks", **constants)
        arguments = {
            "records": table.records.base_data,
            "indices": table.indices.base_data,
            "matrices": table.matrices.base_data,
            "counts": patch_counts(table, table.point_count, NOTHING_STORED),
            "top": table.top.base_data,
            "entries": table.entries.base_data,
            "vertex_count": count,
            "faces": face.buffer,
            "uvs": uv.buffer,
            "starts": starts.base_data,
        }
        kernel.run(count, **arguments, columns=None, weights=None)
        scan(runtime, starts)
        total = int(total_of(runtime, starts))
        if total >= LARGEST_INDEX:
            raise TooLargeError(f"The limits of {count:,} vertices have over {LARGEST_INDEX:,} weights.")
        columns = runtime.empty(total, np.int32)
        weights = runtime.empty((1, total), table.wide)
        kernel.run(count, **arguments, columns=columns.base_data, weights=weights.base_data)
        call.results()
    column_count = table.point_count + SPLINE_RINGS * table.state_rows
    return Sparse(runtime, starts, columns, weights, column_count, range(count), range(1))
