"""Finding the edges of some faces, and the places that are not manifold.

The rules follow OpenSubdiv 3.5 (Vtr::Level and Far::TopologyRefinerFactory):

- An edge is non-manifold if two half-edges run the same way along it, if one face uses it twice, or if it joins a
  vertex to itself. Such an edge is infinitely sharp.
- A vertex is non-manifold if it is on such an edge, or if its faces make more than one fan.
- A non-manifold vertex is *pinned*: it stays in place like an infinitely sharp corner. The exception is a vertex
  inside a line along which several sheets meet, which follows the crease rule.
"""

import numpy as np

from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.matching import distinct, sorted_with_order
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import Topology, edge_of, linked, opposite, pair_keys

_LONGEST_WALK = 64  # round a vertex, in corners. All walks take their steps together, so a longer one is slow


def connect(polygons: Polygons, vertex_count: int, ancestry: Ancestry | None = None) -> Topology:
    """The topology of some faces. Edges run from their lower vertex to their higher."""
    ancestry = ancestry or Ancestry()
    sides, non_manifold_edges = _find_sides(polygons, vertex_count, ancestry)
    topology = linked(polygons, sides, non_manifold_edges, vertex_count)
    _mark_vertices(topology, ancestry)
    return topology


def _find_sides(polygons: Polygons, vertex_count: int, ancestry: Ancestry) -> tuple[Indices, Mask]:
    """Each half-edge's side, and which edges are non-manifold."""
    starts = polygons.corners
    ends = polygons.at_next(starts)
    loops = starts == ends

    # In sorted order, each run of half-edges with one key makes an edge.
    keys, order = _sorted_half_edges(starts, ends, vertex_count, ancestry)
    starts_run = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts_run[1:])
    edges = np.cumsum(starts_run, dtype=np.int32) - 1
    run_count = int(edges[-1]) + 1 if len(edges) else 0

    # Some half-edges leave their run, each for an extra edge of its own.
    repeats = _repeated_uses(polygons, order, starts_run, loops)
    repeated_edges = edges[repeats]
    edges[repeats] = run_count + np.arange(len(repeats))
    edge_count = run_count + len(repeats)

    sides = np.empty(len(keys), np.int32)
    sides[order] = 2 * edges
    sides += (starts > ends).astype(np.int8)  # a half-edge that runs against its edge is on the odd side

    non_manifold = _has_crowded_side(sides, edge_count)
    non_manifold[repeated_edges] = True
    non_manifold[run_count:] = True
    non_manifold[edge_of(sides[loops])] = True
    non_manifold[edge_of(sides[ancestry.non_manifold])] = True
    return sides, non_manifold


def _sorted_half_edges(
    starts: Indices, ends: Indices, vertex_count: int, ancestry: Ancestry
) -> tuple[Indices, Indices]:
    """Sorted keys that are equal for the half-edges of one edge, and the half-edge that has each."""
    keys = pair_keys(starts, ends, vertex_count)
    pair_count = vertex_count**2
    if len(ancestry.parallel):  # edges that share both their vertices get separate keys, beyond those of all pairs
        _, numbers = distinct(np.column_stack([keys[ancestry.parallel], ancestry.labels]))
        keys[ancestry.parallel] = pair_count + numbers.astype(np.int64)
    return sorted_with_order(keys, pair_count + len(ancestry.parallel))


def _repeated_uses(polygons: Polygons, order: Indices, starts_run: Mask, loops: Mask) -> Indices:
    """Places in `order` where a face uses an edge again, or where an edge from a vertex to itself is used again."""
    faces = order // polygons.size if polygons.size else polygons.face_of.take(order)
    repeats = ~starts_run
    repeats[1:] &= faces[1:] == faces[:-1]  # the sort is stable, so one face's uses come together
    if loops.any():
        repeats |= loops[order] & ~starts_run
    return np.flatnonzero(repeats)


def _has_crowded_side(sides: Indices, edge_count: int) -> Mask:
    """The edges with several half-edges on one side: they have a third face, or one that is turned over."""
    used_side_count = np.count_nonzero(marked(sides.astype(np.intp), 2 * edge_count))
    if used_side_count == len(sides):  # the usual case, and quicker to find out than by counting
        return np.zeros(edge_count, bool)
    return marked(edge_of(np.flatnonzero(np.bincount(sides) > 1)), edge_count)


def _mark_vertices(topology: Topology, ancestry: Ancestry) -> None:
    """Fill in `topology.non_manifold` and `topology.pinned`."""
    non_manifold = _has_several_fans(topology)
    pinned = non_manifold
    if topology.non_manifold_edges.any():
        edge_counts = topology.count_at_vertices(topology.non_manifold_edges)
        on_line = edge_counts == 2
        non_manifold[edge_counts > 0] = True
        non_manifold[ancestry.sliding[on_line[ancestry.sliding]]] = False
        pinned = non_manifold & ~(on_line & _among_sheets(topology))
    topology.non_manifold[:] = non_manifold
    topology.pinned[:] = pinned | (topology.face_valence == 0)  # a vertex that no face uses stays in place too


def _has_several_fans(topology: Topology) -> Mask:
    """The vertices at which a walk round one fan does not meet all the corners."""
    corners = topology.corners
    if topology.largest_valence > _LONGEST_WALK:
        one_corner_per_fan = np.flatnonzero(topology.fans() == np.arange(len(corners), dtype=np.int32))
        return np.bincount(corners[one_corner_per_fan], minlength=topology.vertex_count) > 1

    # An open fan must be walked from its start: the corner that leaves along a boundary.
    starts = topology.corner_at.copy()
    beside_bare_sides = topology.halves[opposite(np.flatnonzero(topology.halves < 0))]
    on_boundary = beside_bare_sides[beside_bare_sides >= 0]
    starts[corners[on_boundary]] = on_boundary

    several = np.zeros(topology.vertex_count, bool)
    valences = topology.face_valence.astype(np.uint8)
    at = starts
    for met in range(1, topology.largest_valence):
        unfinished = valences > met
        if not unfinished.all():
            kept = np.flatnonzero(unfinished)
            starts, at, valences = starts.take(kept), at.take(kept), valences.take(kept)
        at = topology.around.take(at)
        ended = (at == starts) | (at < 0)
        if ended.any():
            several[corners[starts[ended]]] = True
    return several


def _among_sheets(topology: Topology) -> Mask:
    """Vertices on no boundary that have more faces than edges, as where three or more sheets meet along a line."""
    inner = topology.count_at_vertices(topology.boundary_edges) == 0
    edge_valence = np.bincount(topology.origins, minlength=topology.vertex_count)
    return inner & (topology.face_valence > edge_valence)
