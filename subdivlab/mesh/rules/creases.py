"""The crease rules: at each step, how much of the smooth, crease and corner rules each new point takes.

They are the same for all schemes, and follow OpenSubdiv's Sdc::Scheme. Kernels only blend by these weights.

    sharp edges at a vertex    0 or 1: smooth     2: crease (1/8, 3/4, 1/8)     more, or a sharp vertex: corner

Sharpness falls at each step (see sharpness.py). At the step where that changes a vertex's rule, the vertex takes a
blend of its old rule and its new one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.sharpness import child_sharpness, decayed, inner_joints
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import both_sides_of

SMOOTH, CREASE, CORNER = range(3)
_WHOLLY = np.eye(3)  # for each rule, the weights of a vertex that takes no other


class Blend(NamedTuple):
    """The weights of one step."""

    edges: Reals  # of the crease rule, for each semi-sharp edge: at each new point along it, or one for them all
    vertices: Reals  # of the smooth, crease and corner rules, for each sharp vertex
    sides: Indices  # the two sides along which each sharp vertex's crease leaves it


class _Remaining(NamedTuple):
    """The sharpness that is left at the start of a step."""

    vertices: Reals  # for each of `Creases.vertices`
    segments: Reals  # (edges, n) along the surface's semi-sharp edges. Segments that are all alike have one column
    children: Reals  # (edges, 2n): of those segments' halves, after the step

    def least(self) -> float:
        """The least sharpness above zero. It is INFINITE once all finite sharpness has run out."""
        left = np.concatenate([self.vertices, self.segments.ravel()])
        return float(left.compress(left > 0).min(initial=INFINITE))


def vertex_rule(sharp_edges: Indices | Reals, sharp_vertex: Mask) -> Indices:
    """SMOOTH, CREASE or CORNER, from the number of sharp edges at each vertex."""
    is_corner = (sharp_edges > 2) | sharp_vertex
    at_least_crease = (sharp_edges == 2) | is_corner
    # The rules are numbered in order of sharpness, so each condition adds one. That is quicker than selecting.
    return SMOOTH + at_least_crease.astype(np.int8) + is_corner.astype(np.int8)


@dataclass(frozen=True)
class Creases:
    """The sharp parts of a structure's data. A vertex's *row* is its place in `vertices`."""

    structure: Structure

    @cached_property
    def sharp_edges(self) -> Indices:
        """Edges of the data's topology with any sharpness, boundaries and seams included."""
        return np.flatnonzero(self.structure.data_sharpness.edges > 0)

    @cached_property
    def semi_sharp(self) -> Mask:
        """Which of the sharp edges have finite sharpness."""
        return self.structure.data_sharpness.edges[self.sharp_edges] < INFINITE

    @cached_property
    def vertices(self) -> Indices:
        """Vertices that are sharp or on a sharp edge."""
        chosen = self.structure.data_sharpness.vertices > 0
        chosen[self.structure.topology.edges.take(self.sharp_edges, axis=0)] = True
        return np.flatnonzero(chosen)

    def blends(self) -> Iterator[Blend]:
        """The weights of each step in turn, without end. Where they do not change, the same object comes again."""
        for blend in self.blends_until_final():
            yield blend
        yield from repeat(blend)

    def blends_until_final(self) -> Iterator[Blend]:
        """Those up to the first step that has no finite sharpness. Its weights serve all later steps."""
        remaining = self._at_first_step()
        least = remaining.least()
        while least < INFINITE:
            # Under the uniform rule, the weights stay as they are until the step in which some sharpness runs out.
            steps = 1 if self._varies_along_edges(remaining) else max(math.ceil(least) - 1, 1)
            yield from repeat(self._blend(remaining), steps)
            remaining = self._after(remaining, steps)
            least = remaining.least()
        yield self._blend(remaining)

    # ---- How sharpness falls. It does so on the surface, since a seam does not stop Chaikin's rule

    def _at_first_step(self) -> _Remaining:
        structure = self.structure
        edges = structure.semi_sharp_edges
        segments = structure.edge_tags[edges, None]
        if structure.inherited_child_tags is None:
            children = child_sharpness(segments, self._surface_ends, structure.rules)
        else:
            children = structure.inherited_child_tags[edges]
        return _Remaining(structure.data_sharpness.vertices[self.vertices], segments, children)

    def _after(self, remaining: _Remaining, steps: int) -> _Remaining:
        """`steps` must be 1 while the sharpness varies along edges."""
        varies = self._varies_along_edges(remaining)
        segments = remaining.children if varies else decayed(remaining.segments[:, :1], steps)
        children = child_sharpness(segments, self._surface_ends, self.structure.rules)
        return _Remaining(decayed(remaining.vertices, steps), segments, children)

    def _varies_along_edges(self, remaining: _Remaining) -> bool:
        return self.structure.rules.creasing == "chaikin" and bool(remaining.segments.any())

    # ---- The weights of one step

    def _blend(self, remaining: _Remaining) -> Blend:
        before = self._at_sides(remaining.segments)
        after = self._at_sides(remaining.children)
        weights, on_crease = _vertex_weights(self._side_rows, before, after, remaining.vertices)
        if len(self.structure.followers):
            followers, leaders = self._rows_of(self.structure.followers).T
            self._follow(weights, followers, leaders, remaining)
            on_crease |= np.isin(self._side_rows, followers)  # a follower's crease is its seam
        return Blend(self._edge_weights(remaining), weights, self._crease_sides(on_crease))

    def _at_sides(self, segments: Reals) -> Reals:
        """The sharpness where each of `_sides` starts: that of its edge's first segment, or of its last."""
        sharpness = np.full(len(self._sides), INFINITE)
        sharpness[0::2][self._semi_sharp_places] = segments[:, 0][self._segment_rows]
        sharpness[1::2][self._semi_sharp_places] = segments[:, -1][self._segment_rows]
        return sharpness

    def _edge_weights(self, remaining: _Remaining) -> Reals:
        segments = remaining.segments.take(self._segment_rows, axis=0)
        if self._varies_along_edges(remaining):
            return _weights_along_edges(segments, remaining.children.take(self._segment_rows, axis=0))
        return np.minimum(segments[:, :1], 1)

    def _crease_sides(self, on_crease: Mask) -> Indices:
        """(vertices, 2) sides, from a mask over `_sides` that chooses two at each vertex, or none."""
        chosen = np.flatnonzero(on_crease)
        rows = self._side_rows[chosen]
        sides = self._sides[chosen]
        # Of two writes to one row the later stays, so writing forward keeps one side and writing backward the other.
        pairs = np.zeros((len(self.vertices), 2), np.int32)
        first, second = pairs.T
        first[rows] = sides
        second[rows[::-1]] = sides[::-1]
        return pairs

    def _follow(self, weights: Reals, followers: Indices, leaders: Indices, remaining: _Remaining) -> None:
        """Keep each follower a corner for as long as its leader is one (OpenSubdiv's Vtr::FVarRefinement).

        At the leader's last step as a corner, the follower blends toward the crease rule as the leader does. But if an
        edge of the surface is still semi-sharp there after the step, the follower stays wholly a corner.
        """
        structure = self.structure
        surface_vertices = structure.surface.corners[structure.topology.corner_at[self.vertices[followers]]]
        sharp_ends = remaining.children[:, [0, -1]] > 0
        still_semi_sharp = np.isin(surface_vertices, self._surface_ends[sharp_ends])
        corner_weights = weights[leaders, CORNER]
        corner_weights[still_semi_sharp & (corner_weights > 0)] = 1
        weights[followers, CORNER] = corner_weights
        weights[followers, CREASE] = 1 - corner_weights

    # ---- Tables that all steps share

    @cached_property
    def _sides(self) -> Indices:
        """Both sides of each sharp edge."""
        return both_sides_of(self.sharp_edges)

    @cached_property
    def _semi_sharp_places(self) -> Indices:
        """Where the semi-sharp edges are among the sharp ones."""
        return np.flatnonzero(self.semi_sharp)

    @cached_property
    def _side_rows(self) -> Indices:
        """The row of the vertex that each of `_sides` leaves."""
        return self._rows_of(self.structure.topology.origins[self._sides])

    @cached_property
    def _segment_rows(self) -> Indices:
        """For each of the data's semi-sharp edges, its row in `_Remaining.segments`."""
        structure = self.structure
        if structure.topology is structure.surface:
            return np.arange(len(structure.semi_sharp_edges))
        surface_edges = np.arange(structure.surface.edge_count)[structure.surface_edges]
        return np.searchsorted(structure.semi_sharp_edges, surface_edges[self.sharp_edges[self.semi_sharp]])

    @cached_property
    def _surface_ends(self) -> Indices:
        """The two vertices of each of the surface's semi-sharp edges."""
        return self.structure.surface.edges.take(self.structure.semi_sharp_edges, axis=0)

    def _rows_of(self, vertices: Indices) -> Indices:
        rows = np.empty(self.structure.topology.vertex_count, np.intp)
        rows[self.vertices] = np.arange(len(self.vertices))
        return rows.take(vertices)


def _vertex_weights(at: Indices, before: Reals, after: Reals, own: Reals) -> tuple[Reals, Mask]:
    """Weights of the three rules at each vertex, and which edge ends form the creases that they use.

    Edge end i is at vertex `at[i]`, and its sharpness goes from `before[i]` to `after[i]`. `own` is each vertex's own
    sharpness before the step.
    """
    count = len(own)
    was_sharp = before > 0
    stays_sharp = after > 0
    running_out = np.flatnonzero(was_sharp & ~stays_sharp)
    edges_before = np.bincount(at.compress(was_sharp), minlength=count)
    edges_after = np.bincount(at.compress(stays_sharp), minlength=count)
    old_rules = vertex_rule(edges_before, own > 0)
    new_rules = vertex_rule(edges_after, own > 1)
    weights = _WHOLLY.take(new_rules, axis=0)

    # Where the rule changes, the old one's weight is the mean of the sharpness that runs out at the vertex, up to 1
    # (Sdc::Crease::ComputeFractionalWeightAtVertex).
    changing = np.flatnonzero(old_rules != new_rules)
    if len(changing):
        own_spent = np.where(own[changing] <= 1, own[changing], 0)
        spent = np.bincount(at[running_out], before[running_out], count)[changing] + own_spent
        spent_count = edges_before[changing] - edges_after[changing] + np.where(own_spent > 0, 1, 0)
        old_weights = np.minimum(spent / np.maximum(spent_count, 1), 1)
        weights[changing, old_rules[changing]] = old_weights
        weights[changing, new_rules[changing]] = 1 - old_weights

    on_old_crease = was_sharp & (old_rules == CREASE).take(at)
    on_new_crease = stays_sharp & (new_rules == CREASE).take(at)
    return weights, on_old_crease | on_new_crease


def _weights_along_edges(segments: Reals, children: Reals) -> Reals:
    """The crease rule's weight at each new point inside edges whose sharpness varies: (edges, 2n - 1).

    Those points are by turns the midpoint of one of the n segments, and a joint between two.
    """
    edge_count, n = segments.shape
    weights = np.empty((edge_count, 2 * n - 1))

    # Where a child turns smooth, OpenSubdiv blends by the parent's sharpness even if that is above 1.
    both_stay_sharp = (children[:, 0::2] > 0) & (children[:, 1::2] > 0)
    weights[:, 0::2] = np.where(both_stay_sharp, 1, segments)

    # A joint is a vertex with two edge ends and no sharpness of its own.
    before = segments.repeat(2, axis=1)[:, 1:-1].ravel()
    after = children[:, 1:-1].ravel()
    at_joints, _ = _vertex_weights(inner_joints(edge_count, n).ravel(), before, after, np.zeros(edge_count * (n - 1)))
    weights[:, 1::2] = at_joints[:, CREASE].reshape(edge_count, n - 1)
    return weights
