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

from subdivlab.compute.call import read
from subdivlab.compute.rows import Rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime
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
    region_of_member = np.arange(region_count).repeat(np.diff(regions.starts))
    batch_of_member, column_of_member = np.divmod(regions.colours[regions.members], COLOURS)
    batch_count = batch_of_member.max() + 1 if rows else 0
    results = new_rows(runtime, dtype, layers, rows, COLOURS)

    def probes_of(batch: int) -> Rows:
        """Data on the cage, with a probe for each of a batch's colours."""
        colours = batch * COLOURS + np.arange(COLOURS)
        probes = (regions.colours[:, None] == colours).astype(dtype)
        return packed_rows(runtime.memory.upload(probes), dtype, 1, data_rows, COLOURS)

    def vertices_of(batch: int) -> Indices:
        """(regions, COLOURS): the vertex that each probe finds in each region, or -1."""
        chosen = np.flatnonzero(batch_of_member == batch)
        vertices = np.full((region_count, COLOURS), -1, np.int32)
        vertices[region_of_member[chosen], column_of_member[chosen]] = regions.members[chosen]
        return vertices

    def probe_all_colours(kernel_name: str, **arguments: Any) -> None:
        """Run the map on each batch of colours, and then a kernel that reads its results."""
        kernel = runtime.kernel("refine/probing.cl", kernel_name, REAL=c_type(dtype), LAYERS=layers, COLOURS=COLOURS)
        for batch in range(batch_count):
            run(probes_of(batch), results)
            kernel.run(
                rows,
                results=results.buffer,
                vertices=runtime.memory.upload(vertices_of(batch)),
                regions=row_regions.base_data,
                rows=rows,
                **arguments,
            )

    # The first pass counts each row's weights, and the second writes them.
    counts = runtime.array(np.zeros(rows + 1, np.int32))  # with one to spare, so that the array is never empty
    probe_all_colours("count_entries", counts=counts.base_data)
    starts = row_starts(read(runtime, counts)[:rows])
    total = int(starts[-1])
    columns = runtime.empty(total, np.int32)
    weights = runtime.empty((layers, total), dtype)
    cursors = runtime.memory.upload(starts)
    probe_all_colours(
        "write_entries", cursors=cursors, columns=columns.base_data, weights=weights.base_data, total=total
    )
    return Sparse(runtime, runtime.array(starts), columns, weights, data_rows, range(rows), range(layers))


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
        if sets_only_some(edit, width):
            raise MeshError(
                f"An edit at level {edit.level} sets only some components, so they do not share one stencil table. "
                'Set all of them, or use op="add".'
            )
    return [on_probes(edit, width, component=0) for edit in edits]


def sets_only_some(edit: Edit, width: int) -> bool:
    """Whether an edit gives the components of data of some `width` different stencils."""
    return edit.op == "set" and len(_components(edit, width)) != width


def on_probes(edit: Edit, width: int, component: int) -> Edit | None:
    """What an edit does to the probes of one component.

    A value that is set does not depend on the cage, so its weights become zero. Adding changes no weight.
    """
    if edit.op == "set" and component in _components(edit, width):
        return edit.replace(values=np.zeros(COLOURS), offset=0)
    return None


def _components(edit: Edit, width: int) -> range:
    """The columns that an edit changes."""
    return range(edit.offset, edit.offset + value_rows(edit, width).shape[1])
