"""Whether a mesh is closed, and the loops that its boundary edges make."""

import numpy as np

from subdivlab.mesh.arrays import Indices, marked
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.matching import components, distinct, reached
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import Topology, edge_of, grouped


def is_closed(hierarchy: Hierarchy) -> bool:
    """See `Mesh.is_closed`."""
    structure = hierarchy.layout.structure
    faces_at_edges = np.bincount(edge_of(structure.surface.sides))
    has_holes = structure.holes.any() or any(len(hiding.faces) for hiding in hierarchy.located.hidings)
    return not has_holes and not (faces_at_edges % 2).any()


def boundary_halves(topology: Topology) -> Indices:
    """The half-edges that have their edge to themselves."""
    return np.flatnonzero(topology.boundary_edges[edge_of(topology.sides)])


def boundary_loops(topology: Topology) -> Polygons:
    """The half-edges of each loop, in order from its lowest vertex. No loop passes a vertex twice."""
    halves = boundary_halves(topology)
    halves = halves[np.argsort(topology.corners[halves], kind="stable")]
    if not len(halves):
        return Polygons(halves, np.empty(0, np.int32))

    # From here on, a half-edge is known by its place in `halves`.
    vertices = topology.corners[halves]
    successors = _successors(topology, halves)
    while True:
        loops = _cycles(successors)
        visits, counts = _repeated_visits(loops, vertices)
        if not len(visits):
            return loops.with_corners(halves[loops.corners])
        # What lies between two visits to a vertex becomes a loop of its own.
        arriving = loops.at_previous(loops.corners)[visits]
        leaving = loops.corners[visits]
        successors[arriving] = Polygons(leaving, counts).at_previous(leaving)


def _successors(topology: Topology, halves: Indices) -> Indices:
    """Which of the boundary's half-edges comes after each. It is -1 where the boundary ends on a non-manifold edge.

    Where two gaps touch at a vertex, the boundary goes on along the other fan of faces, and so stays with its gap.
    """
    far_corners = topology.polygons.next[halves]
    starts = topology.corners[halves]
    ends = topology.corners[far_corners]
    leaving_counts = np.bincount(starts, minlength=topology.vertex_count)
    passable = leaving_counts == np.bincount(ends, minlength=topology.vertex_count)

    # Sorted by vertex and then by fan, the half-edges that arrive line up with those that leave.
    fans = topology.fans()
    arriving = np.lexsort([fans[far_corners], ends])
    leaving = np.lexsort([fans[halves], starts])
    arriving = arriving[passable[ends[arriving]]]
    leaving = leaving[passable[starts[leaving]]]
    at_each_vertex = Polygons(leaving, leaving_counts[passable & (leaving_counts > 0)])
    successors = np.full(len(halves), -1)
    successors[arriving] = at_each_vertex.at_next(leaving)
    return successors


def _cycles(successors: Indices) -> Polygons:
    """The nodes of each cycle, in order from its lowest. Chains that end are left out."""
    count = len(successors)
    goes_on = successors >= 0
    labels = components(np.flatnonzero(goes_on), successors[goes_on], count)
    lowest, chain_of = distinct(labels)
    is_cycle = ~marked(chain_of[~goes_on], len(lowest))
    nodes = reached(successors, lowest[is_cycle])
    return Polygons(nodes[grouped(chain_of[nodes], len(lowest))], np.bincount(chain_of)[is_cycle])


def _repeated_visits(loops: Polygons, vertices: Indices) -> tuple[Indices, Indices]:
    """The places where loops visit one vertex several times, and how many times. A loop gives one vertex at most."""
    if not len(loops):
        return loops.corners, loops.sizes
    first_visits, stop_of = distinct(np.column_stack([loops.face_of, vertices[loops.corners]]))
    counts = np.bincount(stop_of)
    # A random choice tends to halve a long chain of loops, where the first would split off only one.
    repeated = np.random.default_rng(0).permutation(np.flatnonzero(counts > 1))
    _, first_in_loop = np.unique(loops.face_of[first_visits[repeated]], return_index=True)
    chosen = repeated[first_in_loop]
    return np.flatnonzero(marked(chosen, len(counts))[stop_of]), counts[chosen]
