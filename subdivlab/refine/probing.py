"""Reading stencils off the kernels that subdivide and evaluate, by running them on probes.

All that lies on a face depends only on the vertices of the faces around it: its *region*. Vertices are coloured so
that no region has a colour twice. Data that is 1 at one colour and 0 elsewhere then gives, in each row of the
result, the weight of a single known vertex (Curtis, Powell and Reid 1974).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, c_type, new_rows, packed_rows
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.seams import Channel
from subdivlab.refine.stencils import Sparse

COLOURS = 16  # probed at once


def probe(
    device: Device,
    channel: Channel,
    regions: cla.Array,
    layers: int,
    dtype: np.dtype[Any],
    run: Callable[[Rows, Rows], None],
) -> Sparse:
    """The matrices of a linear map. `run` takes data on the cage to `layers` frames of results.

    `regions` has the face that each row lies on, or for an unused vertex v, the number of faces plus v.
    """
    if probe not in channel.structure.cache:
        lists = _regions(channel)
        channel.structure.cache[probe] = *lists, _colours(*lists, channel.rows)
    rows, (starts, members, colours) = regions.size, channel.structure.cache[probe]
    region_of, batch = np.arange(len(starts) - 1).repeat(np.diff(starts)), colours[members] // COLOURS
    program = device.program("probing", REAL=c_type(dtype), LAYERS=layers)
    results = new_rows(device, dtype, layers, rows, COLOURS)

    def each_batch(kernel: Any, *arguments: Any) -> None:
        for number in range(batch.max() + 1 if rows else 0):
            data = (colours[:, None] == number * COLOURS + np.arange(COLOURS)).astype(dtype)
            run(packed_rows(device.memory.upload(data), dtype, 1, channel.rows, COLOURS), results)
            vertices, chosen = np.full((len(starts) - 1, COLOURS), -1, np.int32), np.flatnonzero(batch == number)
            vertices[region_of[chosen], colours[members[chosen]] % COLOURS] = members[chosen]
            kernel.over(
                rows, results.buffer, device.memory.upload(vertices), regions.base_data, np.int64(rows), *arguments
            )

    counts = device.array(np.zeros(rows + 1, np.int32))
    each_batch(program.count_entries, counts.base_data)
    ends = np.cumsum(device.read(counts), dtype=np.int64)
    if (total := int(ends[-1])) > LARGEST_INDEX:
        raise TooLargeError(f"The stencils have {total:,} weights; the limit is {LARGEST_INDEX:,}.")
    firsts = np.concatenate([[0], ends[:-1]], dtype=np.int32, casting="unsafe")
    columns, weights = device.empty(total, np.int32), device.empty((layers, total), dtype)
    each_batch(
        program.write_entries, device.memory.upload(firsts), columns.base_data, weights.base_data, np.int64(total)
    )
    return Sparse(device, device.array(firsts), columns, weights, channel.rows, range(rows), range(layers))


def linear_edits(edits: Sequence[Edit], values: NDArray[Any]) -> list[Edit | None]:
    """What each edit of `values` does to probes, which must be the same for all their components."""
    width = math.prod(values.shape[1:])
    for edit in edits:
        if sets_only_some(edit, width):
            raise MeshError(
                f"An edit at level {edit.level} sets only some components, so they do not share one stencil table. "
                'Set all of them, or use op="add".'
            )
    return [on_probes(edit, width, 0) for edit in edits]


def sets_only_some(edit: Edit, width: int) -> bool:
    """Whether an edit gives the components of data of some `width` different stencils."""
    return edit.op == "set" and edit.rows(width).shape[1] != width


def on_probes(edit: Edit, width: int, component: int) -> Edit | None:
    """What an edit does to the probes of one component: it zeroes them if it sets that, and else nothing."""
    sets = edit.op == "set" and 0 <= component - edit.offset < edit.rows(width).shape[1]
    return edit.replace(values=np.zeros(COLOURS), offset=0) if sets else None


def _regions(channel: Channel) -> tuple[Indices, Indices]:
    """The rows of the data in each face's region, and then each vertex alone, as compressed lists."""
    from scipy.sparse import csr_array

    topology, faces = channel.structure.topology, channel.structure.topology.polygons
    picks = np.arange(topology.vertex_count) if channel.picks is None else channel.picks

    def incidence(columns: Indices, count: int) -> Any:
        return csr_array((np.ones(len(columns), bool), columns, faces.starts), (len(faces), count), copy=True)

    around = incidence(picks[faces.corners], channel.rows)
    if not channel.structure.linear:
        touches = incidence(faces.corners, topology.vertex_count)
        around = touches @ (touches.T.tocsr() @ around)
    around.sum_duplicates()
    return np.r_[around.indptr, around.indptr[-1] + 1 + np.arange(len(picks))], np.r_[around.indices, picks]


def _colours(starts: Indices, members: Indices, count: int) -> Indices:
    """Give each vertex in turn the lowest colour that none of its regions has. Each choice depends on the last."""
    order = np.argsort(members, kind="stable")
    regions = np.arange(len(starts) - 1).repeat(np.diff(starts))[order].tolist()
    taken, colours = [0] * (len(starts) - 1), []
    for first, last in pairwise(np.searchsorted(members[order], np.arange(count + 1)).tolist()):
        own, used = regions[first:last], 0
        for region in own:
            used |= taken[region]
        free = ~used & (used + 1)
        for region in own:
            taken[region] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours)


def refined_regions(channel: Channel, level: int) -> Indices:
    """The region of each refined vertex."""
    topology, faces = channel.structure.topology, channel.structure.topology.polygons
    vertices, inner = np.arange(topology.vertex_count), (1 << level) - 1
    parts = [np.where(topology.corner_at < 0, len(faces) + vertices, faces.face_of[topology.corner_at])]
    parts.append(faces.face_of[topology.half_at].repeat(inner))
    inside = channel.structure.numbering(level).vertex_count - topology.vertex_count - topology.edge_count * inner
    if channel.structure.gridded:
        parts.append(np.arange(len(faces), dtype=np.int32).repeat(inside // len(faces)))
    elif level:
        parts += [np.arange(len(faces)), faces.face_of.repeat((inside - len(faces)) // len(faces.corners))]
    return np.concatenate(parts, dtype=np.int32, casting="unsafe")
