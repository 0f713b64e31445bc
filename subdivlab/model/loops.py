"""Loops and rings of edges, and cutting along a ring.

o---o---o---o        o---o---o---o
|   |   |   |        |   |   |   |
o===o===o===o        o---o---o---o        The edges of a *loop* lie end to end. Those of a *ring* lie side by
|   |   |   |        H   H   H   H        side, like rungs, and the quads between them are a *face loop*.
o---o---o---o        o---o---o---o
  edge loop            edge ring
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, marked, ranges
from subdivlab.mesh.matching import reached
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import listed_topology
from subdivlab.mesh.topology import Topology, edge_of, opposite
from subdivlab.model.arguments import checked_number, checked_side
from subdivlab.model.attributes import Blends
from subdivlab.model.draft import NONE, Draft, draft_of
from subdivlab.model.rebuild import rebuilt


class _Ring(NamedTuple):
    """An edge ring, from one end to the other."""

    sides: Indices  # one of each edge. All run the same way
    faces: Indices  # the quads between them, in order


def edge_loop(cage: Mesh, edge: ArrayLike) -> Indices:
    """The (edges, 2) vertices of the loop through `edge`, in order and in its direction.

    It goes straight on through regular vertices, and ends at any other. From an edge on a boundary it follows that
    boundary, as far as a vertex with only one face.

    >>> from subdivlab.shapes import grid
    >>> edge_loop(grid(3), (5, 6)).tolist()
    [[4, 5], [5, 6], [6, 7]]
    """
    topology = listed_topology(layout_of(cage))
    side = checked_side(edge, topology)
    if topology.open_edges[side // 2]:
        successors = _along_boundary(topology)
    else:
        successors = _straight_on(topology, valence=6 if cage.scheme == "loop" else 4)
    ahead, behind = _both_ways(successors, side)
    return _pairs(topology, np.r_[opposite(behind[:0:-1]), ahead])


def edge_ring(cage: Mesh, edge: ArrayLike) -> Indices:
    """The (edges, 2) vertices of the ring through `edge`, in order and in its direction.

    It crosses quads, and ends at any other face or at a boundary.

    >>> from subdivlab.shapes import cube
    >>> edge_ring(cube(), (0, 4)).tolist()
    [[0, 4], [3, 7], [2, 6], [1, 5]]
    """
    topology = listed_topology(layout_of(cage))
    return _pairs(topology, _ring(topology, checked_side(edge, topology)).sides)


def face_loop(cage: Mesh, edge: ArrayLike) -> Indices:
    """The quads between the edges of `edge_ring`, in order. One at which the ring crosses itself is listed once."""
    topology = listed_topology(layout_of(cage))
    faces = _ring(topology, checked_side(edge, topology)).faces
    return faces[_is_first(faces)]


def cut_loop(cage: Mesh, edge: ArrayLike, at: float = 0.5) -> Mesh:
    """Add an edge loop across the ring of quads through `edge`, a share `at` of the way from its first vertex.

    The loop ends at a boundary, at a face that is no quad, and where it would cross itself. Such a face gains a vertex,
    or under Loop's scheme is cut in two. One part of each cut face keeps its number. Both parts of a crease stay sharp.

    >>> from subdivlab.shapes import cube
    >>> cut_loop(cube(), (0, 4), at=0.75).points[8:, 2].tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    at = checked_number(at, "at")
    if not 0 < at < 1:
        raise MeshError(f"at must lie between 0 and 1, not {at:g}.")
    topology = listed_topology(layout_of(cage))
    side = checked_side(edge, topology)
    ring = _ring(topology, side, may_cross=False)
    draft, blends = _with_vertices_on(ring.sides, at, draft_of(cage), topology)
    starts, ends = cage.points[_pairs(topology, ring.sides).T]
    points = np.concatenate([cage.points, (1 - at) * starts + at * ends])

    faces = draft.faces
    gained = np.flatnonzero(draft.blends != NONE)
    if cage.scheme == "loop":
        cuts = np.sort(np.column_stack([gained, faces.next[faces.next[gained]]]))
    else:
        # Where a ring would cross itself, a quad has gained more vertices than the two that its cut joins.
        cut_vertices = len(cage.points) + np.arange(len(ring.faces) + 1) % len(ring.sides)
        place_in_ring = np.full(len(faces), NONE)
        place_in_ring[ring.faces] = np.arange(len(ring.faces))
        places = place_in_ring[faces.face_of[gained]]
        on_cut = (faces.corners[gained] == cut_vertices[places]) | (faces.corners[gained] == cut_vertices[places + 1])
        cuts = gained[on_cut & (places != NONE)].reshape(-1, 2)
    return rebuilt(cage, _cut(draft, cuts), points=points, blends=blends)


def _with_vertices_on(sides: Indices, at: float, old: Draft, topology: Topology) -> tuple[Draft, Blends]:
    """With a new vertex a share `at` along each of `sides`, in all the faces that have its edge."""
    place_in_ring = np.full(topology.edge_count, NONE)
    place_in_ring[edge_of(sides)] = np.arange(len(sides))
    places = place_in_ring[edge_of(topology.sides)]
    halves = np.flatnonzero(places != NONE)
    places = places[halves]

    ends = np.column_stack([halves, old.faces.next[halves]])
    runs_along = topology.sides[halves] == sides[places]
    ends = np.where(runs_along[:, None], ends, ends[:, ::-1])
    blends = Blends(ends, np.tile([1 - at, at], (len(ends), 1)), deciding_columns=2)

    vertices = np.insert(old.faces.corners, halves + 1, topology.vertex_count + places)
    sizes = old.faces.sizes + np.bincount(old.faces.face_of[halves], minlength=len(old.faces))
    corners = np.insert(old.corners, halves + 1, halves)
    rows = np.insert(old.blends, halves + 1, np.arange(len(halves)))
    return Draft(Polygons(vertices, sizes), corners, halves=corners, blends=rows, holes=old.holes), blends


def _cut(draft: Draft, cuts: Indices) -> Draft:
    """With faces cut between pairs of their corners. What lies from the lower to the higher becomes a new face."""
    faces = draft.faces
    lower, higher = cuts.T
    between = higher - lower - 1
    staying = np.delete(np.arange(len(faces.corners)), ranges(lower + 1, between))
    sizes = faces.sizes.copy()
    sizes[faces.face_of[lower]] -= between
    return draft.picked(np.r_[staying, ranges(lower, between + 2)], np.r_[sizes, between + 2])


def _ring(topology: Topology, side: int, may_cross: bool = True) -> _Ring:
    """The ring through a side. Unless it `may_cross` itself, it ends at a quad that it has been through."""
    polygons = topology.polygons
    # Each side leads through its quad to the edge across, and there to the side that faces away from the quad.
    halves = topology.halves
    leads_on = (halves != NONE) & (polygons.sizes[polygons.face_of[halves]] == 4)
    successors = np.where(leads_on, opposite(topology.sides[polygons.next[polygons.next[halves]]]), NONE)
    ahead, behind = _both_ways(successors, side)

    is_closed = successors[ahead[-1]] == side
    faces_ahead = polygons.face_of[halves[ahead if is_closed else ahead[:-1]]]
    faces_behind = polygons.face_of[halves[behind[:-1]]]
    if not may_cross and not _is_first(np.r_[faces_ahead, faces_behind]).all():
        if is_closed:  # it will not close after all, so it goes both ways
            behind = opposite(np.r_[side, ahead[:0:-1]])
            faces_behind = faces_ahead[::-1]
        faces_ahead = faces_ahead[np.logical_and.accumulate(_is_first(faces_ahead))]
        is_new = _is_first(faces_behind) & ~marked(faces_ahead, len(polygons))[faces_behind]
        faces_behind = faces_behind[np.logical_and.accumulate(is_new)]
        ahead = ahead[: len(faces_ahead) + 1]
        behind = behind[: len(faces_behind) + 1]
    sides = np.r_[opposite(behind[:0:-1]), ahead]
    once = _is_first(edge_of(sides))  # both ends may be at one non-manifold edge
    return _Ring(sides[once], np.r_[faces_behind[::-1], faces_ahead])


def _straight_on(topology: Topology, valence: int) -> Indices:
    """For each side, the one that leaves its end across from it. NONE unless that is an inner vertex of `valence`."""
    on_open_edge = topology.count_at_vertices(topology.open_edges) > 0
    is_regular = (topology.face_valence == valence) & ~on_open_edge & ~topology.non_manifold
    returning = opposite(np.arange(len(topology.origins)))
    corners = topology.halves[returning]
    for _ in range(valence // 2):
        corners = topology.around[corners]
    return np.where(is_regular[topology.origins[returning]], topology.sides[corners], NONE)


def _along_boundary(topology: Topology) -> Indices:
    """For each side of an open edge, the one that goes on along the other such edge at its end, or NONE."""
    sides = np.flatnonzero(topology.open_edges.repeat(2))
    is_passage = (topology.count_at_vertices(topology.open_edges) == 2) & (topology.face_valence > 1)
    sides = sides[is_passage[topology.origins[sides]]]
    one, other = sides[np.argsort(topology.origins[sides])].reshape(-1, 2).T  # the two that leave each vertex
    successors = np.full(len(topology.origins), NONE)
    successors[opposite(one)] = other
    successors[opposite(other)] = one
    return successors


def _both_ways(successors: Indices, side: int) -> tuple[Indices, Indices]:
    """The paths from a side and from its opposite. If the first comes round to its start, the second goes nowhere."""
    start = np.array([side])
    ahead = reached(successors, start)
    is_closed = successors[ahead[-1]] == side
    return ahead, opposite(start) if is_closed else reached(successors, opposite(start))


def _pairs(topology: Topology, sides: Indices) -> Indices:
    """The vertices at which each side starts and ends."""
    return np.column_stack([topology.origins[sides], topology.origins[opposite(sides)]])


def _is_first(values: Indices) -> Mask:
    """The entries whose value has not come before."""
    _, first = np.unique(values, return_index=True)
    return marked(first, len(values))
