"""A cage's crease rules, as tables for the kernels that build patches (kernels/limit/table/part.cl).

mesh/rules/creases.py gives the weights of every step, for the cage's sharp edges and vertices. A refined edge finds its
own by the segment of the cage's edge that it lies on, and a vertex by its row.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from subdivlab.compute.structs import pack, struct
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.rules import creases as crease_rules
from subdivlab.mesh.rules.creases import Blend, Creases
from subdivlab.mesh.rules.weights import neighbour_weight
from subdivlab.mesh.structure import Structure

NONE = -1
_REGULAR_VALENCE = 6  # the larger of the two schemes'

# `side` is 2 * (the number of a sharp edge of the cage), plus 1 if the edge runs against that. It is NONE for an edge
# that lies on none. `number` counts the segments from the start of the cage's edge.
CAGE_SEGMENT = struct("CageSegment", side=np.int32, number=np.int32)

SHARP_VERTEX = struct("SharpVertex", final_rule=np.int32, unsettled_steps=np.int32)

# One step's rules. Those that end in "at" say where a table starts, among all the weights.
STEP_RULES = struct(
    "StepRules",
    step=np.int32,  # counted from the cage
    is_linear=np.int32,
    smooth_triangles=np.int32,
    semi_sharp_count=np.int32,  # of the cage's edges
    edge_columns=np.int32,  # the weights for each of those
    tags_at=np.int32,  # their sharpness in the cage. It is NONE under Chaikin's rule, where that varies along them
    edge_weights_at=np.int64,
    vertex_weights_at=np.int64,
)


class VertexRule(IntEnum):
    """Those of mesh/rules/creases.py, for the kernels."""

    SMOOTH = crease_rules.SMOOTH
    CREASE = crease_rules.CREASE
    CORNER = crease_rules.CORNER


class SharpElements(NamedTuple):
    """What each edge and vertex of a topology needs to find its weights."""

    segments: Indices  # (edges, 2), as CAGE_SEGMENT
    # (vertices, 3), as PART_VERTEX in parts.py: a side that leaves each, the other side of its crease, and its row.
    vertices: Indices


class CageSharpness:
    """The tables for one structure, on the host.

    Attributes:
        weights: those of smooth vertices by valence; the tags; and then each step's, of edges and of vertices.
        sharp_vertices: (rows, 2), as SHARP_VERTEX.
    """

    def __init__(self, structure: Structure) -> None:
        topology = structure.topology
        self._rules = structure.rules
        self._linear = structure.linear
        self.elements = _all_smooth(structure)
        self.sharp_vertices = np.empty((0, 2), np.int32)

        largest_valence = _REGULAR_VALENCE
        if not structure.linear:
            largest_valence = max(largest_valence, topology.largest_valence, int(topology.polygons.sizes.max()))
        by_valence = neighbour_weight(np.arange(largest_valence + 1), self._rules.triangles)
        tags: Reals = np.empty(0)
        self._blends: list[Blend] = []
        creases = Creases(structure)
        if not structure.linear and len(creases.vertices):
            tags = structure.data_sharpness.edges[creases.sharp_edges[creases.semi_sharp]]
            self._blends = list(creases.blends_until_final())
            self._mark_sharp_elements(creases)

        tables = [by_valence, tags]
        for blend in self._blends:
            tables += [blend.edges.ravel(), blend.vertices.ravel()]
        self._semi_sharp_count = len(tags)
        self._starts = np.cumsum([0, *map(len, tables)]).tolist()
        self.weights = np.concatenate(tables)

    def step_rules(self, step: int) -> bytes:
        """STEP_RULES, after so many steps. The last weights serve all later steps."""
        last = min(step, len(self._blends) - 1)
        _, tags_at, *step_starts = self._starts
        return pack(
            STEP_RULES,
            step=step,
            is_linear=self._linear,
            smooth_triangles=self._rules.smooth_triangles,
            semi_sharp_count=self._semi_sharp_count,
            edge_columns=self._blends[last].edges.shape[1] if self._blends else 0,
            tags_at=tags_at if self._rules.creasing == "uniform" else NONE,
            edge_weights_at=step_starts[2 * last] if self._blends else 0,
            vertex_weights_at=step_starts[2 * last + 1] if self._blends else 0,
        )

    def _mark_sharp_elements(self, creases: Creases) -> None:
        segments, vertices = self.elements
        semi_sharp_edges = creases.sharp_edges[creases.semi_sharp]
        in_order = np.concatenate([semi_sharp_edges, creases.sharp_edges[~creases.semi_sharp]])
        segments[in_order, 0] = 2 * np.arange(len(in_order))
        rows = vertices[:, 2]
        rows[creases.vertices] = np.arange(len(creases.vertices))

        edge_ends = creases.structure.topology.edges.take(semi_sharp_edges, axis=0)
        start_rows, end_rows = rows[edge_ends.T.astype(np.intp)]
        final_rules = self._blends[-1].vertices.argmax(axis=1)
        final_places = len(VertexRule) * np.arange(len(final_rules)) + final_rules  # among all of a step's weights
        unsettled_steps = np.zeros(len(final_rules), np.int32)
        for step, blend in enumerate(self._blends):
            is_last = step == len(self._blends) - 1
            if not is_last and blend is self._blends[step + 1]:
                continue
            unsettled_steps[np.flatnonzero(blend.vertices.take(final_places) != 1)] = step + 1
            unsettled_steps[start_rows.compress(blend.edges[:, 0] > 0)] = step + 1
            unsettled_steps[end_rows.compress(blend.edges[:, -1] > 0)] = step + 1
            # Sharpness only falls, so a vertex has the same two crease edges at every step at which it has any.
            on_crease = np.flatnonzero(blend.vertices[:, VertexRule.CREASE.value] != 0)
            vertices[creases.vertices[on_crease], :2] = blend.sides.take(on_crease, axis=0)
        self.sharp_vertices = np.stack([final_rules, unsettled_steps], axis=1, dtype=np.int32)


def _all_smooth(structure: Structure) -> SharpElements:
    topology = structure.topology
    segments = np.zeros((topology.edge_count, 2), np.int32)
    segments[:, 0] = NONE
    vertices = np.full((topology.vertex_count, 3), NONE, np.int32)
    vertices[:, 0] = topology.side_at
    return SharpElements(segments, vertices)
