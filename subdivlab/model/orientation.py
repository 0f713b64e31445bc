"""Which way faces must turn to agree with their neighbours, and which way is outward.

Two faces agree if they run along their shared edge in opposite directions. Only edges with exactly two faces count.
A *part* is a set of faces that such edges connect.
"""

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, unit_scale
from subdivlab.mesh.matching import components, distinct
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import Topology, edge_of
from subdivlab.model.triangles import area_normals


class Agreement(NamedTuple):
    """An entry for each face."""

    parts: Indices  # a label that the faces of one part share
    signs: Indices  # -1 for the faces to turn over so that all agree with their part's first face, and otherwise 1
    one_sided: Mask  # whether its part is like a Möbius strip, so that no turning helps. Its sign is then 1


def faces_agree(topology: Topology) -> bool:
    """Whether all neighbours agree as they are."""
    halves, twins = _twin_half_edges(topology)
    return not (topology.sides[halves] == topology.sides[twins]).any()


def agreement(topology: Topology) -> Agreement:
    """Find the parts, and how to make the faces of each agree.

    This searches the surface's double cover: a graph with two nodes for each face, one as it is and one turned over,
    and a link wherever two neighbours agree. A part with two sides makes two sheets, and a one-sided part only one.
    """
    count = topology.face_count
    halves, twins = _twin_half_edges(topology)
    faces = topology.polygons.face_of[halves]
    neighbours = topology.polygons.face_of[twins]
    clash = topology.sides[halves] == topology.sides[twins]

    # Node f is face f as it is, and node count + f is that face turned over.
    agrees_with_face = np.where(clash, neighbours + count, neighbours)
    agrees_with_turned_face = np.where(clash, neighbours, neighbours + count)
    sheets = components(np.r_[faces, faces + count], np.r_[agrees_with_face, agrees_with_turned_face], 2 * count)
    as_it_is = sheets[:count]
    turned = sheets[count:]
    return Agreement(
        parts=np.minimum(as_it_is, turned),
        signs=np.where(as_it_is <= turned, 1, -1),
        one_sided=as_it_is == turned,
    )


def cone_volumes(points: Reals, faces: Polygons, parts: Indices) -> Reals:
    """In proportion to the signed volume of the cone from one vertex of a part to each of its faces.

    Over a closed part whose faces agree, the sum is positive if they face outward. An apex on the part itself keeps
    the sum accurate however far from the origin the part lies.
    """
    on_face = points[faces.corners[faces.starts[:-1]]].astype(np.float64)
    first_faces, part_of_face = distinct(parts)
    from_apex = on_face - on_face[first_faces[part_of_face]]
    return np.einsum("ij,ij->i", area_normals(points, faces), from_apex * unit_scale(from_apex))


def _twin_half_edges(topology: Topology) -> tuple[Indices, Indices]:
    """The one and the other half-edge of each edge that has exactly two."""
    edges = edge_of(topology.sides)
    halves = np.flatnonzero(np.bincount(edges)[edges] == 2)
    twins = topology.half_at[edges[halves]]
    once = halves != twins
    return halves[once], twins[once]
