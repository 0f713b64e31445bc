"""The regions of a cage, and a colouring of its vertices in which no region has a colour twice. See probing.py.

Region f has all the vertices that anything on face f depends on. After the faces' regions comes one for each vertex
alone, which serves the vertices that no face uses. A region names its vertices by their rows in the channel's data.
"""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.compute.call import read
from subdivlab.compute.runtime import Runtime
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Mask
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure

# For each work-item in a launch of the colouring. A launch must be short for a display's watchdog, and for llvmpipe.
_ROUNDS_IN_A_LAUNCH = 2**14


class Colour(IntEnum):
    """For kernels/refine/colouring.cl."""

    NO_COLOUR = -1
    WORD_COLOURS = 32  # the bits of a uint


class Regions(NamedTuple):
    """The rows of the data in region i are `members[starts[i]:starts[i + 1]]`. No two of them have one colour."""

    starts: cla.Array
    members: cla.Array
    colours: cla.Array  # of each row of the data
    colour_count: int


@dataclass(frozen=True)
class _DataRows:
    """What a `Channel` has besides its structure. Channels that share a structure have the same picks."""

    count: int
    picks: Indices | None = field(compare=False)


def coloured_regions(runtime: Runtime, channel: Channel, largest: float = math.inf) -> Regions:
    """A channel's regions. They are kept on its structure, which outlives it.

    The region of a face whose bound is over `largest` is left empty.
    """
    leaves_any_out = largest < math.inf and region_bounds(channel.structure).max() > largest
    rows = _DataRows(channel.rows, channel.picks)
    return _coloured_regions(channel.structure, runtime, rows, largest if leaves_any_out else math.inf)


@memoized
def region_bounds(structure: Structure) -> Indices:
    """For each face, a bound on the size of its region. It counts a vertex again for each corner that reaches it."""
    faces = structure.topology.polygons
    if structure.linear:
        return faces.sizes
    # Going round a vertex, each face brings the corners that it does not share with the one before.
    brought = (faces.sizes - 2).repeat(faces.sizes)
    round_vertices = np.bincount(faces.corners, brought).astype(np.int64)
    from_others = round_vertices[faces.corners] - brought
    return faces.sizes + np.add.reduceat(from_others, faces.starts[:-1])


def refined_regions(channel: Channel, level: int) -> Indices:
    """The region of each refined vertex, in the order of mesh/numbering.py."""
    structure = channel.structure
    topology = structure.topology
    faces = topology.polygons

    own_regions = len(faces) + np.arange(topology.vertex_count)
    at_vertices = np.where(topology.corner_at < 0, own_regions, faces.face_of[topology.corner_at])
    inside_edges = faces.face_of[topology.half_at].repeat(2**level - 1)
    parts = [at_vertices, inside_edges]

    inside_faces = structure.numbering(level).vertex_count - len(at_vertices) - len(inside_edges)
    face_numbers = np.arange(len(faces), dtype=np.int32)
    if structure.gridded:
        parts.append(face_numbers.repeat(inside_faces // len(faces)))
    elif level > 0:  # a pinwheel has each face's centre, and then as many points for each corner
        per_corner = (inside_faces - len(faces)) // len(faces.corners)
        parts += [face_numbers, faces.face_of.repeat(per_corner)]
    return np.concatenate(parts, dtype=np.int32, casting="unsafe")


@memoized
def _coloured_regions(structure: Structure, runtime: Runtime, rows: _DataRows, largest: float) -> Regions:
    row_of_vertex = np.arange(structure.topology.vertex_count) if rows.picks is None else rows.picks
    of_faces = _face_regions(structure, row_of_vertex, rows.count, largest)
    ends_of_vertex_regions = of_faces.indptr[-1] + 1 + np.arange(len(row_of_vertex))
    starts = np.concatenate([of_faces.indptr, ends_of_vertex_regions], dtype=np.int64)
    members = np.concatenate([of_faces.indices, row_of_vertex], dtype=np.int32)
    colours, colour_count = _greedy_colours(runtime, starts, members, rows.count)
    return Regions(runtime.array(starts), runtime.array(members), colours, colour_count)


def _face_regions(structure: Structure, row_of_vertex: Indices, row_count: int, largest: float) -> Any:
    """A compressed sparse matrix of (faces, rows of the data), with an entry for each member of a face's region."""
    from scipy.sparse import csr_array

    faces = structure.topology.polygons

    def incidence(column_of_corner: Indices, column_count: int, kept: Mask) -> Any:
        """A matrix with a row for each face, and an entry in it for each of the corners of a face that is `kept`."""
        matrix = csr_array(
            (kept.repeat(faces.sizes), column_of_corner, faces.starts), (len(faces), column_count), copy=True
        )
        matrix.eliminate_zeros()
        return matrix

    # Linear data on a face depends on that face's own corners alone.
    has_region = region_bounds(structure) <= largest if largest < math.inf else np.ones(len(faces), bool)
    if structure.linear:
        regions = incidence(row_of_vertex[faces.corners], row_count, has_region)
        regions.sum_duplicates()  # a product has none
    else:
        vertex_count = structure.topology.vertex_count
        is_in_regions = faces.sizes <= largest  # the neighbours of any larger face have none
        rows_of_faces = incidence(row_of_vertex[faces.corners], row_count, is_in_regions)
        rows_around_vertices = incidence(faces.corners, vertex_count, is_in_regions).T.tocsr() @ rows_of_faces
        regions = incidence(faces.corners, vertex_count, has_region) @ rows_around_vertices
    return regions


def _greedy_colours(runtime: Runtime, starts: Indices, members: Indices, row_count: int) -> tuple[cla.Array, int]:
    """Give each row in turn the lowest colour that none of its regions has yet. Also counts the colours."""
    from scipy.sparse import csr_array

    region_count = len(starts) - 1
    narrow_starts = starts.astype(np.int32) if starts[-1] <= LARGEST_INDEX else starts  # or SciPy widens `members`
    by_row = csr_array((np.ones(len(members), bool), members, narrow_starts), (region_count, row_count)).tocsc()
    row_starts = by_row.indptr.astype(np.int64)
    lists = {"starts": runtime.memory.upload(row_starts), "regions": runtime.memory.upload(by_row.indices.astype("i4"))}

    kernel = runtime.kernel("refine/colouring.cl", "colour_rows", runtime.tuning.colouring_group)
    rounds_before = row_starts // kernel.group + np.arange(row_count + 1)
    first_rows = np.searchsorted(rounds_before, np.arange(0, rounds_before[-1], _ROUNDS_IN_A_LAUNCH))
    colours = runtime.array(np.full(row_count, Colour.NO_COLOUR, np.int32))
    first_colour = 0
    while True:
        taken = runtime.memory.upload(np.zeros(region_count, np.uint32))
        for first_row, end_row in pairwise([*first_rows.tolist(), row_count]):
            rows = {"first_row": first_row, "end_row": end_row}
            kernel.run(1, **lists, **rows, first_colour=first_colour, taken=taken, colours=colours.base_data)
        so_far = read(runtime, colours)
        if so_far.min() != Colour.NO_COLOUR:
            return colours, int(so_far.max()) + 1
        first_colour += Colour.WORD_COLOURS
