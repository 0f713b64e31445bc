"""Reading stencils off the kernels that subdivide and evaluate, by probing them (kernels/refine/probing.cl).

All that lies on a face depends only on the vertices of the faces around it: its *region*. Vertices are coloured so
that no region has a colour twice. A *probe* is data that is 1 at one colour and 0 elsewhere. It gives, in each row of
the result, the weight of a single known vertex (Curtis, Powell and Reid 1974).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.arrays import copied
from subdivlab.compute.launches import Launcher
from subdivlab.compute.rows import Rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import c_type
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.mesh.edits.kinds import Edit, value_rows
from subdivlab.refine.regions import Regions
from subdivlab.refine.sparse import Sparse

COLOURS = 16  # probed at once, as the columns of one array


def probe(
    runtime: Runtime,
    regions: Regions,
    row_regions: cla.Array,
    layers: int,
    dtype: np.dtype[Any],
    run: Callable[[Rows, Rows], None],
) -> Sparse:
    """The matrices of a linear map. `run` takes data on the cage to `layers` frames of results.

    `row_regions` has the region of each row of the results, numbered as in regions.py.
    """
    rows = row_regions.size
    data_rows = len(regions.colours)
    region_count = len(regions.starts) - 1
    first_colours = range(0, regions.colour_count if rows else 0, COLOURS)  # of each batch
    probes = new_rows(runtime, dtype, 1, data_rows, COLOURS)
    results = new_rows(runtime, dtype, layers, rows, COLOURS)
    vertices = runtime.empty((region_count, COLOURS), np.int32)
    probed = {"results": results.buffer, "vertices": vertices.base_data, "regions": row_regions.base_data, "rows": rows}

    def kernel(name: str) -> Launcher:
        return runtime.kernel("refine/probing.cl", name, REAL=c_type(dtype), LAYERS=layers, COLOURS=COLOURS)

    def probe_batch(first_colour: int) -> None:
        """Fill `results` and `vertices` for a batch of colours."""
        batch = {"colours": regions.colours.base_data, "first_colour": first_colour}
        kernel("make_probes").run(data_rows, **batch, data_rows=data_rows, probes=probes.buffer)
        run(probes, results)
        kernel("find_vertices").run(
            region_count,
            **batch,
            starts=regions.starts.base_data,
            members=regions.members.base_data,
            region_count=region_count,
            vertices=vertices.base_data,
        )

    # The first pass counts each row's weights. It goes backward, and so leaves the batch that the second starts with.
    starts = runtime.array(np.zeros(rows + 1, np.int32))
    for first_colour in reversed(first_colours):
        probe_batch(first_colour)
        kernel("count_entries").run(rows, **probed, counts=starts.base_data)
    scan(runtime, starts)
    total = int(total_of(runtime, starts))
    if total == LARGEST_INDEX:  # at which a scan stops
        raise TooLargeError(f"The stencils have too many weights; the limit is {LARGEST_INDEX:,}.")

    columns = runtime.empty(total, np.int32)
    weights = runtime.empty((layers, total), dtype)
    table = {"columns": columns.base_data, "weights": weights.base_data, "total": total}
    cursors: cla.Array = copied(runtime, starts)
    for first_colour in first_colours:
        if first_colour > 0:
            probe_batch(first_colour)
        kernel("write_entries").run(rows, **probed, **table, cursors=cursors.base_data)
    return Sparse(runtime, starts, columns, weights, data_rows, range(rows), range(layers))


def row_starts(counts: Indices) -> Indices:
    """Where each row's weights start, and then the number of them all."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    if starts[-1] > LARGEST_INDEX:
        raise TooLargeError(f"The stencils have {int(starts[-1]):,} weights; the limit is {LARGEST_INDEX:,}.")
    return starts.astype(np.int32)


def linear_edits(edits: Sequence[Edit], values: NDArray[Any]) -> list[Edit | None]:
    """What each edit of `values` does to probes, which must be the same for all their components."""
    width = math.prod(values.shape[1:])
    for edit in edits:
        if edit.op == "set" and value_rows(edit, width).shape[1] != width:
            raise MeshError(
                f"An edit at level {edit.level} sets only some components, so they do not share one stencil table. "
                'Set all of them, or use op="add".'
            )
    # A value that is set does not depend on the cage, so its weights become zero. Adding changes no weight.
    return [edit.replace(values=np.zeros(COLOURS), offset=0) if edit.op == "set" else None for edit in edits]
