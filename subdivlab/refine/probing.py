"""Reading stencils off the kernels that subdivide and evaluate, by running them on probes.

All that lies on a face depends only on the vertices of the faces around it: its *region*. Vertices are coloured so
that no region has a colour twice. Data that is 1 at one colour and 0 elsewhere then gives, in each row of the
result, the weight of a single known vertex (Curtis, Powell and Reid 1974).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.call import read
from subdivlab.compute.rows import Rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import c_type
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.mesh.edits.kinds import Edit, value_rows
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.refine.sparse import Sparse

COLOURS = 16  # probed at once


class _Regions(NamedTuple):
    """The rows of the data in region i are `members[starts[i]:starts[i + 1]]`. No two of them have one colour."""

    starts: Indices
    members: Indices
    colours: Indices  # of each row of the data


def probe(
    runtime: Runtime,
    channel: Channel,
    row_regions: cla.Array,
    layers: int,
    dtype: np.dtype[Any],
    run: Callable[[Rows, Rows], None],
) -> Sparse:
    """The matrices of a linear map. `run` takes data on the cage to `layers` frames of results.

    `row_regions` has the face that each row lies on, or for an unused vertex v, the number of faces plus v.
    """
    rows = row_regions.size
    regions = _coloured_regions(channel.structure, channel.rows, _hashable(channel.picks))
    region_count = len(regions.starts) - 1
    region_of_member = np.arange(region_count).repeat(np.diff(regions.starts))
    batch_of_member, lane_of_member = np.divmod(regions.colours[regions.members], COLOURS)
    batch_count = batch_of_member.max() + 1 if rows else 0
    results = new_rows(runtime, dtype, layers, rows, COLOURS)

    def probe_all_colours(kernel_name: str, **arguments: Any) -> None:
        """Run the map on each batch of colours, and then a kernel that reads its results."""
        kernel = runtime.kernel("refine/probing.cl", kernel_name, REAL=c_type(dtype), LAYERS=layers)
        for batch in range(batch_count):
            probes = (regions.colours[:, None] == batch * COLOURS + np.arange(COLOURS)).astype(dtype)
            run(packed_rows(runtime.memory.upload(probes), dtype, 1, channel.rows, COLOURS), results)
            chosen = np.flatnonzero(batch_of_member == batch)
            vertices = np.full((region_count, COLOURS), -1, np.int32)
            vertices[region_of_member[chosen], lane_of_member[chosen]] = regions.members[chosen]
            kernel.run(
                rows,
                results=results.buffer,
                vertices=runtime.memory.upload(vertices),
                regions=row_regions.base_data,
                rows=rows,
                **arguments,
            )

    # The first pass counts each row's weights, and the second writes them.
    counts = runtime.array(np.zeros(rows + 1, np.int32))
    probe_all_colours("count_entries", counts=counts.base_data)
    ends = np.cumsum(read(runtime, counts), dtype=np.int64)
    total = int(ends[-1])
    if total > LARGEST_INDEX:
        raise TooLargeError(f"The stencils have {total:,} weights; the limit is {LARGEST_INDEX:,}.")
    starts = np.concatenate([[0], ends[:-1]], dtype=np.int32, casting="unsafe")
    columns = runtime.empty(total, np.int32)
    weights = runtime.empty((layers, total), dtype)
    cursors = runtime.memory.upload(starts)
    probe_all_colours(
        "write_entries", cursors=cursors, columns=columns.base_data, weights=weights.base_data, total=total
    )
    return Sparse(runtime, runtime.array(starts), columns, weights, channel.rows, range(rows), range(layers))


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
    return edit.op == "set" and value_rows(edit, width).shape[1] != width


def on_probes(edit: Edit, width: int, component: int) -> Edit | None:
    """What an edit does to the probes of one component: it zeroes them if it sets that, and else nothing."""
    sets = edit.op == "set" and 0 <= component - edit.offset < value_rows(edit, width).shape[1]
    return edit.replace(values=np.zeros(COLOURS), offset=0) if sets else None


@memoized
def _coloured_regions(structure: Structure, rows: int, picks: bytes | None) -> _Regions:
    starts, members = _regions(Channel(structure, rows, None if picks is None else np.frombuffer(picks, np.int32)))
    return _Regions(starts, members, _colours(starts, members, rows))


def _hashable(picks: Indices | None) -> bytes | None:
    return None if picks is None else picks.astype(np.int32).tobytes()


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
