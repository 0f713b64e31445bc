"""Which faces meet at each edge and vertex. connect.py works this out from the faces.

Half-edge h leaves corner h of a face. Edge e has two *sides*: side 2e runs along it and side 2e + 1 against it.
Each half-edge lies on one side.

        origins[2e] o ------- halves[2e] ------> o origins[2e + 1]
                      <----- halves[2e + 1] ----

A side is like a half-edge that needs no face. A boundary edge has one half-edge and a non-manifold edge may have
many, but every edge has exactly two sides. So formulas can number a refined mesh by the sides of its cage.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, compacted, fields_only, marked
from subdivlab.mesh.matching import sorted_with_order
from subdivlab.mesh.polygons import Polygons, polygons_taking_over

_REGULAR_VALENCES = {3: 6, 4: 4}  # by the size of the faces. Few vertices have more faces than this
_COMMON_VALENCE = 8  # the same, for any other faces


def both_sides_of(edges: Indices) -> Indices:
    """The forward side of each edge, each followed by its backward side."""
    return np.column_stack([2 * edges, 2 * edges + 1]).ravel()


def edge_of(sides: Indices) -> Indices:
    """The edge that each side belongs to."""
    return sides >> 1


def direction_of(sides: Indices) -> Indices:
    """0 for a side that runs along its edge, and 1 for one that runs against it."""
    return sides & 1


def opposite(sides: Indices) -> Indices:
    """The other side of the same edge."""
    return sides ^ 1


class Counts(NamedTuple):
    """How many elements of each kind a topology has."""

    vertices: int
    edges: int
    faces: int
    corners: int


@dataclass(frozen=True, eq=False)
class Topology:
    """A mesh's connectivity. Tables beyond the fields are made on first use."""

    polygons: Polygons
    sides: Indices  # of each half-edge
    origins: Indices  # the vertex that each side leaves
    halves: Indices  # the half-edge on each side: -1 at a boundary, and on both sides of a non-manifold edge
    non_manifold: Mask  # vertices; those that subdivision adds along a non-manifold edge do not count
    pinned: Mask  # vertices that are infinitely sharp whatever their tags: see connect.py and rules/seams.py

    __getstate__ = fields_only

    @property
    def corners(self) -> Indices:
        """The vertex at each corner."""
        return self.polygons.corners

    @property
    def vertex_count(self) -> int:
        return len(self.pinned)

    @property
    def edge_count(self) -> int:
        return len(self.origins) // 2

    @property
    def face_count(self) -> int:
        return len(self.polygons)

    @property
    def counts(self) -> Counts:
        return Counts(self.vertex_count, self.edge_count, self.face_count, len(self.corners))

    @property
    def edges(self) -> Indices:
        """The two vertices of each edge."""
        return self.origins.reshape(-1, 2)

    @cached_property
    def open_edges(self) -> Mask:
        """Boundary and non-manifold edges, which are always sharp. At least one side lists no half-edge."""
        return (self.halves[0::2] < 0) | (self.halves[1::2] < 0)

    @cached_property
    def non_manifold_edges(self) -> Mask:
        """Edges of which neither side lists a half-edge."""
        return (self.halves[0::2] < 0) & (self.halves[1::2] < 0)

    @cached_property
    def boundary_edges(self) -> Mask:
        """Edges with one face."""
        return np.bincount(edge_of(self.sides), minlength=self.edge_count) == 1

    @cached_property
    def face_valence(self) -> Indices:
        """The number of corners at each vertex."""
        return np.bincount(self.corners, minlength=self.vertex_count)

    @cached_property
    def largest_valence(self) -> int:
        """No vertex has more corners than this."""
        return int(self.face_valence.max(initial=0))

    @cached_property
    def around(self) -> Indices:
        """For each corner, the next one counter-clockwise about its vertex, or -1 at an open edge."""
        arriving = self.polygons.at_previous(self.sides)
        return self.halves.take(opposite(arriving))

    @cached_property
    def rings(self) -> Indices:
        """All corners, grouped by vertex. Each group is as long as the vertex's `face_valence`."""
        return grouped(self.corners, self.vertex_count)

    @cached_property
    def corner_at(self) -> Indices:
        """One corner at each vertex, or -1."""
        return _last_places(self.corners, self.vertex_count)

    @property
    def side_at(self) -> Indices:
        """One side that leaves each vertex, or -1."""
        return _last_places(self.origins, self.vertex_count)

    @cached_property
    def half_at(self) -> Indices:
        """One half-edge on each edge."""
        return _last_places(edge_of(self.sides), self.edge_count)

    def preferring(self, faces: Indices) -> Topology:
        """The same topology, whose `corner_at` and `half_at` are on the last of `faces` that they can be on."""
        corners = self.polygons.corners_of(faces)
        preferred = replace(self)
        preferred.corner_at[self.corners[corners]] = corners
        preferred.half_at[edge_of(self.sides[corners])] = corners
        return preferred

    def count_at_vertices(self, edges: Mask) -> Indices:
        """How many ends of the chosen edges each vertex has."""
        return np.bincount(self.edges[edges].ravel(), minlength=self.vertex_count)

    def fans(self, cuts: Mask | None = None) -> Indices:
        """Label corners by fan: those at one vertex that are joined by edges neither open nor among `cuts`.

        The label of a closed fan is its lowest corner, and that of an open fan its last one counter-clockwise.
        """
        count = len(self.corners)
        ahead = self.around.astype(np.intp)
        ends_fan = ahead < 0
        if cuts is not None:
            ends_fan |= cuts.take(edge_of(self.polygons.at_previous(self.sides)))
        last_corners = np.flatnonzero(ends_fan)
        ahead[last_corners] = last_corners
        labels = np.arange(count, dtype=np.int32)
        labels[last_corners] -= count  # negative for the time being, so that they are the lowest of their fans
        self._spread_lowest(labels, ahead)
        return np.where(labels < 0, labels + count, labels) if len(last_corners) else labels

    def _spread_lowest(self, labels: Indices, ahead: Indices) -> None:
        """Give each corner the lowest label that following `ahead` leads to. Both arrays are overwritten.

        This is pointer jumping. Each label is the lowest of `reach` corners, and each round doubles the reach.
        """
        common_valence = _REGULAR_VALENCES.get(self.polygons.size, _COMMON_VALENCE)
        active: slice | Indices = slice(None)
        reach = 1
        while True:
            labels[active] = np.minimum(labels[active], labels.take(ahead[active]))
            reach *= 2
            if reach >= self.largest_valence:
                return
            if reach >= common_valence:  # go on with just the vertices that have more corners than that
                unfinished = np.flatnonzero((self.face_valence > reach).take(self.corners[active]))
                active = unfinished if isinstance(active, slice) else active[unfinished]
            ahead[active] = ahead.take(ahead[active])

    def faces_around(self, faces: Indices) -> Mask:
        """The faces that share a vertex with any of `faces`."""
        touched = marked(self.corners.take(self.polygons.corners_of(faces)), self.vertex_count)
        touching_corners = np.flatnonzero(touched.take(self.corners))
        return marked(self.polygons.face_of.take(touching_corners), self.face_count)

    def edges_of(self, faces: Indices) -> Mask:
        """The edges that any of `faces` has."""
        return marked(edge_of(self.sides[self.polygons.corners_of(faces)]), self.edge_count)

    def find_edges(self, pairs: Indices) -> Indices:
        """The first edge between each pair of vertices, or -1."""
        # There are usually few pairs, so only the edges that start at one of their vertices are sorted.
        named = marked(pairs.ravel(), self.vertex_count)
        candidates = np.flatnonzero(named.take(self.origins[0::2]))
        if not len(candidates):
            return np.full(len(pairs), -1)
        ends = self.edges.take(candidates, axis=0)
        keys = pair_keys(ends[:, 0], ends[:, 1], self.vertex_count)
        wanted = pair_keys(pairs[:, 0], pairs[:, 1], self.vertex_count)
        order = np.argsort(keys, kind="stable")
        nearest = order[np.searchsorted(keys[order], wanted).clip(max=len(candidates) - 1)]
        return np.where(keys[nearest] == wanted, candidates[nearest], -1)

    def subset(self, faces: Indices) -> tuple[Topology, Indices, Indices]:
        """Some faces on their own, with the indices here of their vertices and of their edges."""
        halves = self.polygons.corners_of(faces)
        old_sides = self.sides.take(halves)
        vertices, new_corners = compacted(self.corners.take(halves), self.vertex_count)
        edges, new_edges = compacted(edge_of(old_sides), self.edge_count)
        polygons = polygons_taking_over(new_corners, self.polygons.size or self.polygons.sizes[faces])
        new_sides = 2 * new_edges + direction_of(old_sides)
        part = linked(polygons, new_sides, self.non_manifold_edges[edges], len(vertices))
        part = replace(part, non_manifold=self.non_manifold[vertices], pinned=self.pinned[vertices])
        return part, vertices, edges


def linked(polygons: Polygons, sides: Indices, non_manifold_edges: Mask, vertex_count: int) -> Topology:
    """The topology of faces whose half-edges' sides are known. No vertex is marked as non-manifold or pinned yet."""
    places = sides.astype(np.intp)  # converted once, rather than by each indexing
    halves = np.full(2 * len(non_manifold_edges), -1, np.int32)
    halves[places] = np.arange(len(sides), dtype=np.int32)
    origins = np.empty_like(halves)
    origins[places] = polygons.corners

    # A side with no half-edge starts where the half-edge on the opposite side ends.
    bare_sides = np.flatnonzero(halves < 0)
    if len(bare_sides):
        origins[bare_sides] = polygons.at_next(polygons.corners)[halves[opposite(bare_sides)]]

    halves.reshape(-1, 2)[np.flatnonzero(non_manifold_edges)] = -1
    non_manifold = np.zeros(vertex_count, bool)
    pinned = np.zeros(vertex_count, bool)
    return Topology(polygons, sides, origins, halves, non_manifold, pinned)


def pair_keys(a: Indices, b: Indices, vertex_count: int) -> Indices:
    """A number below `vertex_count` squared for each pair of vertices, whichever comes first."""
    keys = np.minimum(a, b).astype(np.int64)
    keys *= vertex_count
    keys += np.maximum(a, b)
    return keys


def grouped(labels: Indices, bound: int) -> Indices:
    """The stable argsort of labels that are below `bound`."""
    _, order = sorted_with_order(labels.astype(np.int64), bound)
    return order


def _last_places(values: Indices, count: int) -> Indices:
    """Where each number of `range(count)` last occurs in `values`, or -1."""
    places = np.full(count, -1, np.int32)
    places[values.astype(np.intp)] = np.arange(len(values), dtype=np.int32)  # quicker than indexing by int32
    return places
