"""One step of subdivision applied to a topology, by formula.

New vertices are [old vertices | edge points | face points]. New edges are one for each old side, from that side's
origin to the edge point, and then an *inner* one for each old half-edge, from its edge point into its face. Faces
come in OpenSubdiv's order:

        3 +---+---+ 2              2 +                 The child at corner k comes k-th. The children of a
          | 3 | 2 |                  |2\\               quad or of a Loop triangle keep their parent's
          +---+---+                  +--+              orientation; those of other polygons start at the
          | 0 | 1 |                  |\\3|\\             parent's corner.
        0 +---+---+ 1              0 +0-+1-+ 1

Under either split, each old corner makes four new ones. Two are ahead of it and behind it on its face's outline:

    behind +<-------+ inside       behind +            In a triangle, the inner edge runs from ahead to
           |        ^                     | \\          behind, and "inside" is the corner of the middle
           v        | inner edge          v   \\        child that lies opposite the old corner.
       own +------->+ ahead           own +--->+ ahead
"""

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.polygons import polygons_taking_over
from subdivlab.mesh.topology import Topology, edge_of, opposite


class _NewCorner(NamedTuple):
    """One new corner for each old corner."""

    places: Indices  # among all the new corners
    vertices: Indices
    sides: Indices  # of the new half-edge that leaves it


class _Children(NamedTuple):
    """The four new corners of the picture above."""

    own: _NewCorner
    ahead: _NewCorner
    behind: _NewCorner
    inside: _NewCorner


def split(topology: Topology, triangles: bool) -> Topology:
    """Split each triangle into four triangles, or each polygon into quads."""
    children = _triangle_children(topology) if triangles else _quad_children(topology)
    corners = np.empty(4 * len(topology.corners), np.int32)
    sides = np.empty_like(corners)
    for new in children:
        places = new.places.astype(np.intp)
        corners[places] = new.vertices
        sides[places] = new.sides

    inner_ends = children.behind.vertices if triangles else children.inside.vertices
    face_point_count = 0 if triangles else topology.face_count
    unmarked = np.zeros(topology.edge_count + face_point_count, bool)
    return Topology(
        polygons=polygons_taking_over(corners, 3 if triangles else 4),
        sides=sides,
        origins=_origins(topology, children.ahead.vertices, inner_ends),
        halves=_halves(topology, children),
        non_manifold=np.concatenate([topology.non_manifold, unmarked]),
        pinned=np.concatenate([topology.pinned, unmarked]),
    )


def _quad_children(topology: Topology) -> _Children:
    faces = topology.polygons
    edge_points = topology.vertex_count + edge_of(topology.sides)
    face_points = topology.vertex_count + topology.edge_count + faces.face_of
    leaving, inner, arriving = _new_sides(topology)
    first_places = 4 * np.arange(len(faces.corners), dtype=np.int32)

    def places(steps: int) -> Indices:
        """Of the corner that comes so many steps after the own one."""
        return first_places + ((faces.turns + steps) & 3)  # modulo 4, which NumPy is slow to divide by

    return _Children(
        own=_NewCorner(places(0), faces.corners, leaving),
        ahead=_NewCorner(places(1), edge_points, inner),
        inside=_NewCorner(places(2), face_points, opposite(faces.at_previous(inner))),
        behind=_NewCorner(places(3), faces.at_previous(edge_points), arriving),
    )


def _triangle_children(topology: Topology) -> _Children:
    faces = topology.polygons
    edge_points = topology.vertex_count + edge_of(topology.sides)
    leaving, inner, arriving = _new_sides(topology)
    k = np.arange(len(faces.corners), dtype=np.int32) - 3 * faces.face_of  # each corner's number in its face
    first_places = 3 * (4 * faces.face_of + k)
    middle_places = 3 * (4 * faces.face_of + 3) + k
    return _Children(
        own=_NewCorner(first_places + k, faces.corners, leaving),
        ahead=_NewCorner(first_places + (k + 1) % 3, edge_points, inner),
        behind=_NewCorner(first_places + (k + 2) % 3, faces.at_previous(edge_points), arriving),
        inside=_NewCorner(middle_places, faces.at_next(edge_points), opposite(faces.at_previous(inner))),
    )


def _new_sides(topology: Topology) -> tuple[Indices, Indices, Indices]:
    """For each old corner: the new side that leaves it, that along its inner edge, and that which arrives at it."""
    leaving_edges = topology.sides
    inner_edges = 2 * topology.edge_count + np.arange(len(topology.sides), dtype=np.int32)
    arriving_edges = opposite(topology.polygons.at_previous(topology.sides))  # these start at the corner too
    return 2 * leaving_edges, 2 * inner_edges, 2 * arriving_edges + 1


def _origins(topology: Topology, inner_starts: Indices, inner_ends: Indices) -> Indices:
    """The vertex that each new side leaves."""
    old_side_count = 2 * topology.edge_count
    origins = np.empty((old_side_count + len(inner_starts), 2), np.int32)
    outer, inner = origins[:old_side_count], origins[old_side_count:]
    edge_points = topology.vertex_count + np.arange(topology.edge_count)
    outer[:, 0] = topology.origins
    outer[0::2, 1] = edge_points
    outer[1::2, 1] = edge_points
    inner[:, 0] = inner_starts
    inner[:, 1] = inner_ends
    return origins.ravel()


def _halves(topology: Topology, children: _Children) -> Indices:
    """The new half-edge on each new side."""
    faces = topology.polygons
    old_side_count = 2 * topology.edge_count
    halves = np.empty((old_side_count + len(faces.corners), 2), np.int32)
    outer, inner = halves[:old_side_count], halves[old_side_count:]

    # The half-edge on an old side becomes two. The first runs along that side's new edge, and the second runs
    # against the opposite side's.
    first_parts = _take_or_missing(children.own.places, topology.halves)
    second_parts = _take_or_missing(faces.at_next(children.behind.places), topology.halves)
    outer[:, 0] = first_parts
    outer[0::2, 1] = second_parts[1::2]
    outer[1::2, 1] = second_parts[0::2]

    inner[:, 0] = children.ahead.places
    inner[:, 1] = faces.at_next(children.inside.places)
    return halves.ravel()


def _take_or_missing(table: Indices, indices: Indices) -> Indices:
    """`table[indices]`, but -1 where the index is -1."""
    return np.append(table, np.int32(-1)).take(indices)
