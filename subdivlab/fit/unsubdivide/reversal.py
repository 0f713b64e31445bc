"""The subdivision rules run backward, after Lanquetin and Neveu (2006).

A vertex's old value follows from its new one and those of its new neighbours. That is exact for a mesh that
subdivision made, away from semi-sharp creases, and it spares the solver nearly all its work. But it magnifies any
detail or noise, so it is only a first guess. Arrays have a row for each vertex of the mesh, whatever the level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from subdivlab.fit.unsubdivide.candidates import Candidates
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked
from subdivlab.mesh.rules.creases import CREASE, SMOOTH, vertex_rule
from subdivlab.mesh.rules.weights import LOOP_END_WEIGHT, LOOP_WING_WEIGHT, SPLINE_VERTEX_MASK, neighbour_weight
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import edge_of

_QUAD_EDGE_WEIGHT = 1 / 4  # of each end and each face point, in Catmull-Clark's rule for an edge
_MOST_SPREADS = 8  # of values across edges, to vertices that their own rule does not decide


class _SmoothEdges(NamedTuple):
    """Smooth edges of the coarser level, by the vertices in their rule."""

    ends: Indices  # (2, edges)
    wings: Indices  # (2, edges): opposite the edge. Under Catmull-Clark they are the face points of the finer level
    middles: Indices


@dataclass(frozen=True, eq=False)
class Reversal:
    """For one kind of data on the mesh: the `structure` of its channel, and its `samples` at that one's vertices."""

    structure: Structure
    samples: Reals
    linear: bool

    def at_coarsest(self, levels: Sequence[Candidates]) -> Reals:
        """The values of the last of some levels, which start with the mesh itself."""
        values = self.samples
        for finer, coarser in pairwise(levels):
            values = self.step(finer, coarser, values)
        return values

    def step(self, finer: Candidates, coarser: Candidates, values: Reals) -> Reals:
        """The values of the coarser level, from those of the finer."""
        if self.linear:
            return values
        old = self._by_vertex_rules(finer, coarser, values)
        self._by_edge_rule(finer, coarser, values, old)
        return old

    def edge_misses(self, finer: Candidates, coarser: Candidates, values: Reals, old: Reals, corners: Indices) -> Reals:
        """The squared error of the new point on the coarser edge that arrives at each corner. Sharp edges have none."""
        is_smooth = ~self._arrives_sharp.take(corners)
        misses = np.zeros(len(corners))
        errors = self._edge_errors(self._edges(finer, coarser, corners[is_smooth]), values, old)
        misses[is_smooth] = np.einsum("ij,ij->i", errors, errors)
        return misses

    # ---- From the rule of a vertex

    def _by_vertex_rules(self, finer: Candidates, coarser: Candidates, values: Reals) -> Reals:
        """A smooth vertex has `(new - a * the sum of its edge points + b * the sum of its face points) / divisor`."""
        vertex_at = self._vertex_at
        corners = coarser.corners
        smooth = corners[self._is_reversible.take(vertex_at.take(corners))]
        vertices = vertex_at.take(smooth)
        at_edge_points = finer.previous.take(smooth)
        if self._triangles:
            rings = self._sums(vertices, at_edge_points, values) / (LOOP_END_WEIGHT + 2 * LOOP_WING_WEIGHT)
        else:
            rings = self._sums(vertices, at_edge_points, values) / _QUAD_EDGE_WEIGHT
            rings -= self._sums(vertices, finer.previous.take(at_edge_points), values)

        old = values.copy()
        rows = np.flatnonzero(marked(vertices, len(values)))
        weights = neighbour_weight(self._valences[rows], self._triangles)
        old[rows] = (values[rows] - weights[:, None] * rings[rows]) / self._divisors[rows, None]
        self._along_creases(finer, corners, values, old)
        return old

    def _along_creases(self, finer: Candidates, corners: Indices, values: Reals, old: Reals) -> None:
        """Fill in the vertices on creases and boundaries, from the mean of the two edge points beside each."""
        corners = corners[(self._rules == CREASE).take(self._vertex_at.take(corners))]
        arriving = corners[self._arrives_sharp[corners]]
        leaving = corners[self._leaves_sharp[corners]]
        ahead = leaving
        for _ in range(self.structure.surface.polygons.size - 1):
            ahead = finer.previous[ahead]
        vertices = self._vertex_at[np.concatenate([arriving, leaving])]
        sums = self._sums(vertices, np.concatenate([finer.previous[arriving], ahead]), values)
        rows, counts = np.unique(vertices, return_counts=True)
        edge_share = 4 * SPLINE_VERTEX_MASK[0]  # the new value is this much of that mean, and the rest of the old one
        old[rows] = (values[rows] - edge_share * sums[rows] / counts[:, None]) / (1 - edge_share)

    def _sums(self, vertices: Indices, corners: Indices, values: Reals) -> Reals:
        """For each vertex, the sum of the values at the corners that are paired with it."""
        pairs = (vertices, self._vertex_at.take(corners))
        return sparse.coo_array((np.ones(len(vertices)), pairs), shape=(len(values), len(values))) @ values

    @cached_property
    def _divisors(self) -> Reals:
        """The weight that a smooth vertex's old value has in its new one, once the new neighbours are given."""
        ring_weights = self._valences * neighbour_weight(self._valences, self._triangles)
        if self._triangles:
            return 1 - ring_weights / (LOOP_END_WEIGHT + 2 * LOOP_WING_WEIGHT)
        return 1 - 3 * ring_weights

    @cached_property
    def _is_reversible(self) -> Mask:
        """Smooth vertices, but for darts, and for valence 3 under Catmull-Clark, where the divisor is 0."""
        return (self._rules == SMOOTH) & (self._sharp_edge_counts == 0) & ~np.isclose(self._divisors, 0)

    # ---- From the rule of an edge

    def _by_edge_rule(self, finer: Candidates, coarser: Candidates, values: Reals, old: Reals) -> None:
        """Fill in the other smooth vertices from their neighbours. Where none is known, they stay as in the mesh."""
        unknown = (self._rules == SMOOTH) & ~self._is_reversible
        corners = coarser.corners[unknown.take(self._vertex_at.take(coarser.corners))]
        vertices = self._vertex_at[corners]
        old[vertices] = self.samples[vertices]
        edges = self._edges(finer, coarser, corners[~self._arrives_sharp[corners]])
        end_weight = LOOP_END_WEIGHT if self._triangles else _QUAD_EDGE_WEIGHT
        for _ in range(_MOST_SPREADS):
            decides = unknown[edges.ends[0]] & ~unknown[edges.ends[1]]
            if not decides.any():
                return
            deciding = _SmoothEdges(*(vertices[..., decides] for vertices in edges))
            rows = deciding.ends[0]
            old[rows] = old[rows] + self._edge_errors(deciding, values, old) / end_weight
            unknown[rows] = False

    def _edges(self, finer: Candidates, coarser: Candidates, corners: Indices) -> _SmoothEdges:
        """Those that arrive at some corners."""
        starts = coarser.previous.take(corners)
        middles = finer.previous.take(corners)
        across = self.structure.surface.around.take(corners)  # in the edge's other face, from which it leaves
        if self._triangles:
            wings = [coarser.previous.take(starts), coarser.previous.take(across)]
        else:
            wings = [finer.previous.take(middles), finer.previous.take(finer.previous.take(across))]
        vertex_at = self._vertex_at
        return _SmoothEdges(vertex_at.take([corners, starts]), vertex_at.take(wings), vertex_at.take(middles))

    def _edge_errors(self, edges: _SmoothEdges, values: Reals, old: Reals) -> Reals:
        """Each edge's new point, less what the rule gives."""
        ends = old.take(edges.ends, axis=0).sum(axis=0)
        if self.linear:
            expected = ends / 2
        elif self._triangles:
            expected = LOOP_END_WEIGHT * ends + LOOP_WING_WEIGHT * old.take(edges.wings, axis=0).sum(axis=0)
        else:
            expected = _QUAD_EDGE_WEIGHT * (ends + values.take(edges.wings, axis=0).sum(axis=0))
        return values.take(edges.middles, axis=0) - expected

    # ---- What is the same at every level

    @property
    def _triangles(self) -> bool:
        return self.structure.surface.polygons.size == 3

    @property
    def _vertex_at(self) -> Indices:
        return self.structure.topology.corners

    @property
    def _valences(self) -> Indices:
        return self.structure.topology.face_valence

    @cached_property
    def _is_sharp(self) -> Mask:
        return self.structure.data_sharpness.edges > 0

    @cached_property
    def _leaves_sharp(self) -> Mask:
        """For each corner, whether the edge that leaves it is sharp."""
        return self._is_sharp.take(edge_of(self.structure.topology.sides))

    @cached_property
    def _arrives_sharp(self) -> Mask:
        return self.structure.topology.polygons.at_previous(self._leaves_sharp)

    @cached_property
    def _sharp_edge_counts(self) -> Indices:
        return self.structure.topology.count_at_vertices(self._is_sharp)

    @cached_property
    def _rules(self) -> Indices:
        return vertex_rule(self._sharp_edge_counts, self.structure.data_sharpness.vertices > 0)
