"""Whether a surface is closed, and the sign with which each face counts toward a winding number or a volume."""

from __future__ import annotations

import numpy as np

from subdivlab.caching import memoized
from subdivlab.errors import MeshError
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted, marked
from subdivlab.mesh.matching import components
from subdivlab.mesh.mesh import layout_of
from subdivlab.mesh.topology import Topology, direction_of, edge_of
from subdivlab.model.orientation import agreement, cone_volumes, faces_agree

_CLEAR_MAJORITY = 2  # times as many faces must turn one way as the other


@memoized
def opening_of(limit: LimitTopology) -> str | None:
    """What keeps a surface from being closed, in words, or None if it is closed."""
    structure = layout_of(limit.cage).structure
    topology = structure.surface
    is_open = np.bincount(edge_of(topology.sides), minlength=topology.edge_count) % 2 == 1
    if is_open.any():
        a, b = topology.edges[is_open.argmax()]
        return f"it is open at the edge ({a}, {b})"
    patches = limit.patches
    covered_share = np.bincount(patches.face, patches.size**2, limit.ptex.count)
    if structure.holes.any() or (covered_share != 1).any():
        return "this one has holes"
    return None


def check_closed(limit: LimitTopology, what: str) -> None:
    """For something that only a closed surface has."""
    if opening := opening_of(limit):
        raise MeshError(f"{what} needs a closed surface, but {opening}.")


def shells_of_faces(topology: Topology) -> Indices:
    """A number for each face, the same for those that edges connect. But closed parts that only touch stay apart."""
    from scipy.sparse import csr_array  # which is slow to import

    found = agreement(topology)
    labels, parts = compacted(found.parts, 2 * topology.face_count)
    part_count = len(labels)

    # A part is open at an edge where its own faces do not cancel. There it needs the other parts on that edge.
    contacts = (parts[topology.polygons.face_of], edge_of(topology.sides))
    open_parts, open_edges = csr_array((_flow(topology, found.signs), contacts)).nonzero()
    edges, edge_numbers = np.unique(open_edges, return_inverse=True)
    return components(open_parts, part_count + edge_numbers, part_count + len(edges))[parts]


def face_signs(geometry: LimitGeometry) -> Indices:
    """An int8 for each Ptex face of a closed surface: 1, -1 if it counts as turned over, or 0 if it is one-sided.

    Within a connected part, faces are turned to agree with a clear majority, so a shell that faces inward stays a
    cavity. With no such majority, they are turned so that its volume is positive, in the first frame of a stack.
    """
    shared = signs_by_majority(geometry.topology)
    return _signs_by_volume(geometry) if shared is None else shared


@memoized
def signs_by_majority(limit: LimitTopology) -> Indices | None:
    """`face_signs`, unless they depend on the points."""
    return _signs(limit, None)


@memoized
def _signs_by_volume(geometry: LimitGeometry) -> Indices:
    points = geometry.points_on_host()
    frames = points.reshape(-1, *points.shape[-2:])
    signs = _signs(geometry.topology, frames[0] if len(frames) else geometry.topology.cage.points)
    assert signs is not None
    return signs


def _signs(limit: LimitTopology, points: Reals | None) -> Indices | None:
    """None if a volume must decide, and there are no `points`."""
    topology = layout_of(limit.cage).structure.surface
    part, signs = _agreeing_signs(topology)

    # For each face, how many of its part's faces keep their orientation, and how many count as turned over.
    agreeing = np.bincount(part, signs > 0)[part]
    opposed = np.bincount(part, signs < 0)[part]
    undecided = np.maximum(agreeing, opposed) < _CLEAR_MAJORITY * np.minimum(agreeing, opposed)
    turn_over = opposed > agreeing
    if undecided.any():
        if points is None:
            return None
        volumes = _volumes(points, topology, part, signs)
        turn_over = np.where(undecided, volumes[part] < 0, turn_over)
    signs[turn_over] *= -1
    if _imbalance(topology, signs).any():
        signs = _balanced(topology, signs)
        signs[_unbalanced(topology, signs)] = 0
    return signs[limit.ptex.owners()].astype(np.int8)


def _agreeing_signs(topology: Topology) -> tuple[Indices, Indices]:
    """Each face's part, and 1 or -1 so that a part's faces agree. Parts are joined by edges with just two faces."""
    if faces_agree(topology):  # with nothing to turn, parts need not be told apart
        return np.zeros(topology.face_count, int), np.ones(topology.face_count, int)
    found = agreement(topology)
    return found.parts, found.signs


def _volumes(points: Reals, topology: Topology, part: Indices, signs: Indices) -> Reals:
    """A multiple of the signed volume of each part of the cage."""
    return np.bincount(part, signs * cone_volumes(points, topology.polygons, part)).astype(np.float64)


def _flow(topology: Topology, signs: Indices) -> Indices:
    """For each half-edge, 1 if its face, as `signs` turn it, runs along its edge, or else -1."""
    along = np.where(direction_of(topology.sides) == 0, 1, -1)
    return along * signs[topology.polygons.face_of]


def _imbalance(topology: Topology, signs: Indices) -> Reals:
    """For each edge, how many more faces run along it than against it. A winding number needs 0 everywhere."""
    return np.bincount(edge_of(topology.sides), _flow(topology, signs)).astype(np.float64)


def _balanced(topology: Topology, signs: Indices) -> Indices:
    """The signs, after turning over parts for as long as that lessens the imbalance.

    Where solids are welded together, a wall between them is a part of its own, which no neighbour's majority turns.
    Of the parts on one edge that could be turned, the smallest goes first.
    """
    _, part_of_face, part_sizes = np.unique(agreement(topology).parts, return_inverse=True, return_counts=True)
    part_count = len(part_sizes)
    rank = part_sizes.argsort(kind="stable").argsort()
    # A *contact* is a part and one of its edges.
    keys = edge_of(topology.sides).astype(np.int64) * part_count + part_of_face[topology.polygons.face_of]
    contacts, contact_of_half = np.unique(keys, return_inverse=True)
    edge, part = np.divmod(contacts, part_count)
    while True:
        imbalance = _imbalance(topology, signs)[edge]
        own_flow = np.bincount(contact_of_half, _flow(topology, signs))
        gain = np.bincount(part, np.abs(imbalance) - np.abs(imbalance - 2 * own_flow))
        turns = gain > 0
        if not turns.any():
            return signs
        first_on_edge = np.full(topology.edge_count, part_count)
        np.minimum.at(first_on_edge, edge[turns[part]], rank[part[turns[part]]])
        turns[part[rank[part] > first_on_edge[edge]]] = False
        signs = np.where(turns[part_of_face], -signs, signs)


def _unbalanced(topology: Topology, signs: Indices) -> Mask:
    """The faces that are connected to an edge with an imbalance.

    They have no winding number. Every surface with only one side, such as a Klein bottle, has such an edge.
    """
    face_of = topology.polygons.face_of
    edge = edge_of(topology.sides)
    faulty = _imbalance(topology, signs)[edge] != 0
    group = components(face_of, face_of[topology.half_at[edge]], topology.face_count)
    return marked(group[face_of[faulty]], topology.face_count)[group]
