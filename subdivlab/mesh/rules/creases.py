"""The crease rules: at each step, how much of the smooth, crease and corner rules each new point takes.

They are the same for all schemes, and follow OpenSubdiv's Sdc::Scheme. Kernels only blend by these weights.

    sharp edges at a vertex    0 or 1: smooth     2: crease (1/8, 3/4, 1/8)     more, or a sharp vertex: corner
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.sharpness import child_sharpness, decayed, joints
from subdivlab.mesh.structure import Structure

SMOOTH, CREASE, CORNER = range(3)


class Blend(NamedTuple):
    """The weights of one step."""

    edges: Reals  # of the crease rule, for each semi-sharp edge: at each new point along it, or one for them all
    vertices: Reals  # of the smooth, crease and corner rules, for each sharp vertex
    sides: Indices  # the two sides along which each sharp vertex's crease leaves it


def vertex_rule(sharp_edges: Indices | Reals, sharp_vertex: Mask) -> Indices:
    """SMOOTH, CREASE or CORNER, from the number of sharp edges at each vertex."""
    return np.add((sharp_edges > 1) | sharp_vertex, (sharp_edges > 2) | sharp_vertex, dtype=np.int8)


@dataclass(frozen=True)
class Creases:
    """The sharp parts of a structure's data."""

    structure: Structure

    @cached_property
    def sharp_edges(self) -> Indices:
        return np.flatnonzero(self.structure.data_sharpness[0] > 0)

    @cached_property
    def semi_sharp(self) -> Mask:
        """Which of the sharp edges have finite sharpness."""
        return self.structure.data_sharpness[0][self.sharp_edges] < INFINITE

    @cached_property
    def vertices(self) -> Indices:
        """Vertices that are sharp or on a sharp edge."""
        chosen = self.structure.data_sharpness[1] > 0
        chosen[self.structure.topology.edges.take(self.sharp_edges, 0)] = True
        return np.flatnonzero(chosen)

    def blends(self) -> Iterator[Blend]:
        """The weights of each step in turn, without end. Once they stop changing, the same object comes again."""
        structure = self.structure
        row_of = np.empty(structure.topology.vertex_count, np.intp)
        row_of[self.vertices] = np.arange(len(self.vertices))
        sides = (2 * self.sharp_edges[:, None] + np.arange(2)).ravel()
        at, followers = row_of[structure.topology.origins[sides]], row_of[structure.followers]
        ends = structure.surface.edges[structure.semi_sharp_edges]
        semi_sharp = np.flatnonzero(self.semi_sharp)
        under = np.arange(structure.surface.edge_count)[structure.surface_edges][self.sharp_edges[semi_sharp]]
        rows = np.searchsorted(structure.semi_sharp_edges, under)

        own = structure.data_sharpness[1][self.vertices]
        segments = structure.edge_tags[structure.semi_sharp_edges, None]
        children = structure.side_sharpness[structure.semi_sharp_edges] if len(ends) else np.empty((0, 2))
        before, after = np.full((2, len(self.sharp_edges), 2), INFINITE)
        while True:
            for end in 0, -1:
                before[:, end][semi_sharp], after[:, end][semi_sharp] = segments[:, end][rows], children[:, end][rows]
            weights, creased = _vertex_weights(at, before.ravel(), after.ravel(), own)
            if len(followers):
                still_semi_sharp = np.isin(self._surface_vertices(followers[:, 0]), ends[children[:, [0, -1]] > 0])
                _follow(weights, followers, still_semi_sharp)
                creased |= np.isin(at, followers[:, 0])
            pairs = np.zeros((len(own), 2), np.int32)
            chosen = np.flatnonzero(creased)
            pairs[:, 0][at[chosen]], pairs[:, 1][at[chosen[::-1]]] = sides[chosen], sides[chosen[::-1]]
            uniform = structure.rules.creasing == "uniform" or not segments.any()
            edges = (
                np.minimum(segments[:, :1].take(rows, 0), 1)
                if uniform
                else _along_edges(segments[rows], children[rows])
            )
            blend = Blend(edges, weights, pairs)
            settled = not segments.any() and not ((own > 0) & (own < INFINITE)).any()
            yield blend
            while settled:
                yield blend
            own, segments = decayed(own), children[:, :1] if uniform else children
            children = child_sharpness(segments, ends, structure.rules)

    def _surface_vertices(self, rows: Indices) -> Indices:
        return self.structure.surface.corners[self.structure.topology.corner_at[self.vertices[rows]]]


def _vertex_weights(at: Indices, before: Reals, after: Reals, own: Reals) -> tuple[Reals, Mask]:
    """Weights of the three rules at each vertex, and which edge ends form the creases that they use.

    Edge end i is at vertex `at[i]`, and its sharpness goes from `before[i]` to `after[i]`. Where a vertex changes
    rule, the old rule's weight is the mean of the sharpness that runs out there, up to 1.
    """
    count, was, stays = len(own), before > 0, after > 0
    sharp, lasting = np.bincount(at, was, count), np.bincount(at, stays, count)
    old, new = vertex_rule(sharp, own > 0), vertex_rule(lasting, own > 1)
    own_spent = (own > 0) & (own <= 1)
    spent = np.bincount(at, before * ~stays, count) + own * own_spent
    share = np.maximum(np.minimum(spent / np.maximum(sharp - lasting + own_spent, 1), 1), old == new)
    weights, first = np.zeros(3 * count), np.arange(0, 3 * count, 3)
    weights[first + new] = 1 - share
    weights[first + old] = share
    return weights.reshape(-1, 3), (was & (old == CREASE).take(at)) | (stays & (new == CREASE).take(at))


def _along_edges(segments: Reals, children: Reals) -> Reals:
    """The crease rule's weight at each new point inside edges whose sharpness varies: (edges, 2n - 1)."""
    count, n = segments.shape
    weights = np.empty((count, 2 * n - 1))
    # Where a child turns smooth, OpenSubdiv blends by the parent's sharpness even if that is above 1.
    weights[:, 0::2] = np.where((children[:, 0::2] > 0) & (children[:, 1::2] > 0), 1, segments)
    at = joints(np.zeros((count, 2), int), n)[:, 1:-1].ravel() - 1
    before, after = segments.repeat(2, axis=1)[:, 1:-1].ravel(), children[:, 1:-1].ravel()
    weights[:, 1::2] = _vertex_weights(at, before, after, np.zeros(count * (n - 1)))[0][:, CREASE].reshape(count, n - 1)
    return weights


def _follow(weights: Reals, followers: Indices, still_semi_sharp: Mask) -> None:
    """Keep a face-varying value a corner for as long as the one across the seam (OpenSubdiv's Vtr::FVarRefinement).

    It blends like that value at the last step, unless a seam there has finite sharpness left.
    """
    corner = weights[followers[:, 1], CORNER]
    corner[still_semi_sharp & (corner > 0)] = 1
    weights[followers[:, 0], CREASE], weights[followers[:, 0], CORNER] = 1 - corner, corner
