"""Which faces meet at each edge and vertex.

Half-edge h leaves corner h of a face. Edge e has two *sides*: side 2e runs along it and side 2e + 1 against it,
so `side ^ 1` turns round and `side >> 1` is the edge. Each half-edge lies on one side.

        origins[2e] o ------- halves[2e] ------> o origins[2e + 1]
                      <----- halves[2e + 1] ----

What counts as non-manifold follows OpenSubdiv 3.5 (Vtr::Level and Far::TopologyRefinerFactory).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Mask, compacted, fields_only, marked
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.polygons import Polygons, polygons_taking_over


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
    pinned: Mask  # vertices that connectivity alone keeps in place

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
        """Boundary and non-manifold edges, which are always sharp."""
        return (self.halves[0::2] | self.halves[1::2]) < 0

    @cached_property
    def non_manifold_edges(self) -> Mask:
        return (self.halves[0::2] & self.halves[1::2]) < 0

    @cached_property
    def boundary_edges(self) -> Mask:
        """Edges with one face."""
        return np.bincount(self.sides >> 1, minlength=self.edge_count) == 1

    @cached_property
    def face_valence(self) -> Indices:
        """The number of corners at each vertex."""
        return np.bincount(self.corners, minlength=self.vertex_count)

    @cached_property
    def largest_valence(self) -> int:
        """No vertex has more corners than this."""
        return int(self.face_valence.max())

    @cached_property
    def around(self) -> Indices:
        """For each corner, the next one counter-clockwise about its vertex, or -1 at an open edge."""
        return self.halves.take(self.polygons.at_previous(self.sides) ^ 1)

    @cached_property
    def rings(self) -> Indices:
        """All corners, grouped by vertex. Each group is as long as the vertex's `face_valence`."""
        return grouped(self.corners, self.vertex_count)

    @cached_property
    def corner_at(self) -> Indices:
        """One corner at each vertex, or -1."""
        return self._last_of(self.corners, self.vertex_count)

    @cached_property
    def half_at(self) -> Indices:
        """One half-edge on each edge."""
        return self._last_of(self.sides >> 1, self.edge_count)

    def count_at_vertices(self, edges: Mask) -> Indices:
        """How many ends of the chosen edges each vertex has."""
        return np.bincount(self.edges[edges].ravel(), minlength=self.vertex_count)

    def fans(self, cuts: Mask | None = None) -> Indices:
        """Label corners by fan: those at one vertex that are joined by edges neither open nor among `cuts`.

        The label is a corner of the fan, and of an open fan the last one counter-clockwise.
        """
        count = len(self.corners)
        label, ahead = np.arange(count, dtype=np.int32), self.around.astype(np.intp)
        stops = ahead < 0 if cuts is None else (ahead < 0) | cuts.take(self.polygons.at_previous(self.sides) >> 1)
        ends = np.flatnonzero(stops)
        ahead[ends], label[ends] = ends, ends - count  # below every other label
        active: slice | Indices = slice(None)
        for doubling in range((self.largest_valence - 1).bit_length()):
            if doubling >= 3:  # few vertices have more than 8 faces
                candidates = np.arange(count) if isinstance(active, slice) else active
                active = candidates[self.face_valence.take(self.corners[active]) > 1 << doubling]
            reach = ahead[active]
            label[active] = np.minimum(label[active], label.take(reach))
            ahead[active] = ahead.take(reach)
        return np.where(label < 0, label + count, label) if len(ends) else label

    def faces_around(self, faces: Indices) -> Mask:
        """The faces that share a vertex with any of `faces`."""
        touched = marked(self.corners.take(self.polygons.corners_of(faces)), self.vertex_count).take(self.corners)
        return marked(self.polygons.face_of.take(np.flatnonzero(touched)), self.face_count)

    def edges_of(self, faces: Indices) -> Mask:
        """The edges that any of `faces` has."""
        return marked(self.sides[self.polygons.corners_of(faces)] >> 1, self.edge_count)

    def find_edges(self, pairs: Indices) -> Indices:
        """The first edge between each pair of vertices, or -1."""
        near = np.flatnonzero(marked(pairs.ravel(), self.vertex_count)[self.origins[0::2]])
        if not len(near):
            return np.full(len(pairs), -1)
        keys, wanted = (pair_keys(p[:, 0], p[:, 1], self.vertex_count) for p in (self.edges[near], pairs))
        order = np.argsort(keys, kind="stable")
        found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(near) - 1)]
        return np.where(keys[found] == wanted, near[found], -1)

    def subset(self, faces: Indices) -> tuple[Topology, Indices, Indices]:
        """Some faces on their own, with the indices here of their vertices and of their edges."""
        halves = self.polygons.corners_of(faces)
        old_sides = self.sides.take(halves)
        vertices, corners = compacted(self.corners.take(halves), self.vertex_count)
        edges, edge_of = compacted(old_sides >> 1, self.edge_count)
        polygons = polygons_taking_over(corners, self.polygons.size or self.polygons.sizes[faces])
        part = linked(polygons, 2 * edge_of + (old_sides & 1), self.non_manifold_edges[edges], len(vertices))
        return replace(part, non_manifold=self.non_manifold[vertices], pinned=self.pinned[vertices]), vertices, edges

    def _last_of(self, owners: Indices, count: int) -> Indices:
        last = np.full(count, -1, np.int32)
        last[owners] = np.arange(len(owners), dtype=np.int32)
        return last


def linked(polygons: Polygons, sides: Indices, non_manifold_edges: Mask, vertex_count: int) -> Topology:
    """The topology of faces whose half-edges' sides are known. No vertex is marked yet."""
    where = sides.astype(np.intp)
    halves = np.full(2 * len(non_manifold_edges), -1, np.int32)
    halves[where] = np.arange(len(sides), dtype=np.int32)
    origins = np.empty_like(halves)
    origins[where] = polygons.corners
    if (bare := np.flatnonzero(halves < 0)).size:
        origins[bare] = polygons.at_next(polygons.corners)[halves[bare ^ 1]]
    halves.reshape(-1, 2)[np.flatnonzero(non_manifold_edges)] = -1
    return Topology(polygons, sides, origins, halves, np.zeros(vertex_count, bool), np.zeros(vertex_count, bool))


def connect(polygons: Polygons, vertex_count: int, ancestry: Ancestry | None = None) -> Topology:
    """Find the edges of some faces, and the parts that are not manifold."""
    ancestry = ancestry or Ancestry()
    topology = linked(polygons, *_find_sides(polygons, vertex_count, ancestry), vertex_count)
    valence, crossed = topology.face_valence, topology.non_manifold_edges
    leaders = np.flatnonzero(topology.fans() == np.arange(len(polygons.corners), dtype=np.int32))
    topology.non_manifold[:] = np.bincount(polygons.corners[leaders], minlength=vertex_count) > 1
    on_crease = np.zeros(vertex_count, bool)
    if crossed.any():
        crossings = topology.count_at_vertices(crossed)
        topology.non_manifold[crossings > 0] = True
        topology.non_manifold[ancestry.sliding[crossings[ancestry.sliding] == 2]] = False
        # Where sheets meet along a line, its vertices slide on it as on a crease.
        on_crease = (crossings == 2) & (topology.count_at_vertices(topology.boundary_edges) == 0)
        on_crease &= valence > np.bincount(topology.origins, minlength=vertex_count)
    topology.pinned[:] = (topology.non_manifold & ~on_crease) | (valence == 0)
    return topology


def _find_sides(polygons: Polygons, vertex_count: int, ancestry: Ancestry) -> tuple[Indices, Mask]:
    """Each half-edge's side, and which edges are non-manifold. Edges run from their lower vertex to their higher."""
    starts, ends = polygons.corners, polygons.at_next(polygons.corners)
    keys = pair_keys(starts, ends, vertex_count)
    if len(ancestry.parallel):  # each of these edges gets a key of its own, beyond those of all pairs
        labelled = np.column_stack([keys[ancestry.parallel], ancestry.labels])
        keys[ancestry.parallel] = vertex_count**2 + distinct(labelled)[1].astype(np.int64)
    keys, order = _sorted(keys, vertex_count**2 + len(ancestry.parallel))
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    edge = np.cumsum(first, dtype=np.int32) - 1
    count = int(edge[-1]) + 1

    # A face's second use of an edge, and an edge from a vertex to itself, get an edge of their own.
    faces = order // polygons.size if polygons.size else polygons.face_of.take(order)
    again = ~first
    again[1:] &= faces[1:] == faces[:-1]
    if (loops := starts == ends).any():
        again |= loops[order] & ~first
    extra = np.flatnonzero(again)
    shared, edge[extra] = edge[extra], count + np.arange(len(extra))

    sides = np.empty(len(keys), np.int32)
    sides[order] = 2 * edge
    sides += starts > ends
    crossed = np.zeros(count + len(extra), bool)
    if np.count_nonzero(marked(sides, 2 * len(crossed))) < len(sides):
        crossed[np.flatnonzero(np.bincount(sides) > 1) >> 1] = True
    crossed[shared] = crossed[count:] = crossed[sides[loops] >> 1] = True
    crossed[sides[ancestry.crossed] >> 1] = True
    return sides, crossed


def pair_keys(a: Indices, b: Indices, vertex_count: int) -> Indices:
    """A number for each pair of vertices, whichever comes first."""
    keys = np.minimum(a, b).astype(np.int64)
    keys *= vertex_count
    keys += np.maximum(a, b)
    return keys


def grouped(labels: Indices, bound: int) -> Indices:
    """The stable argsort of labels that are below `bound`."""
    return _sorted(labels.astype(np.int64), bound)[1]


def _sorted(keys: Indices, bound: int) -> tuple[Indices, Indices]:
    """Keys below `bound` in order, and their stable argsort. `keys` is overwritten."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    keys <<= bits  # sorting keys that carry their positions is several times quicker than argsort
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    return keys, order
