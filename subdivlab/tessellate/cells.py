"""The pieces of a surface that are meshed one by one, and how they join (kernels/tessellate/cells.cl).

A *cell* is a whole Ptex face, as a rule. Where an edit puts a kink or a hole inside a face, the cells are that face's
children instead, so that kinks and the rims of holes are always among the cells' sides. An *arc* is a part of a side,
from one corner of any cell to the next. So a quad has two arcs along a side that it shares with a pentagon:

        o-------------o------o           Arcs run counter-clockwise round their cell.
        |           b |^ c   |           Those along one edge are *twins*: a and d, or b and c.
        |    quad     o------o-- ...     The first of them, and the first arc to leave a vertex, own its samples.
        |           a |^ d   |
        o-------------o------o
"""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked
from subdivlab.mesh.mesh import hierarchy_of, layout_of
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import direction_of, edge_of, pair_keys
from subdivlab.tessellate.kinks import Kinks, edited_level
from subdivlab.tessellate.outlines import outlines_of
from subdivlab.tessellate.poles import NO_POLE, TOP, pole_sides
from subdivlab.tessellate.shape import Shape

ARC = struct(
    "Arc",
    cell=np.int32,
    side=np.int32,
    start=np.float32,  # s or t along its side
    end=np.float32,
    next=np.int32,  # round its cell
    twin=np.int32,  # the next one along the same edge, in a ring. At a boundary it is the arc itself
    edge_owner=np.int32,
    vertex_owner=np.int32,
    direction=np.int32,  # along its edge or against it
    is_sharp=np.int8,  # a kink or a boundary
    is_pole=np.int8,  # see poles.py. Such an arc has no samples
    starts_irregular=np.int16,  # at a vertex round which the surface is no polynomial
)
_CROWDED_STEPS = 3
_LEAST_SEMI_SHARPNESS = 2  # a softer crease is meshed like a smooth edge


class Crease(IntEnum):
    """What lies along a side of a cell."""

    SMOOTH = 0
    SEMI_SHARP = 1
    SHARP = 2


def cell_type(real: np.dtype[Any], sides: int) -> np.dtype[Any]:
    """`side_arcs` has the first arc of each side, and then where the cell's arcs end."""
    return struct(
        "Cell",
        corners=(real, 2 * sides),
        face=np.int32,
        side_arcs=(np.int32, sides + 1),
        creases=(np.int32, sides),
        least_steps=np.int32,
    )


class Cells:
    """A shape's visible cells. `records` and `arcs` are the arrays that kernels read.

    The survey needs no `arcs`, so they are made on first use, while a GPU is busy with that.
    """

    def __init__(self, shape: Shape) -> None:
        cage = shape.cage
        hidings = hierarchy_of(cage).located.hidings
        cage_structure = layout_of(cage).structure
        self.level = max(edited_level(cage), 0 if cage_structure.gridded else 1, *(each.level for each in hidings))
        self.structure = hierarchy_of(cage).located.structure_at(cage_structure, self.level)
        self.kinks = Kinks(self.structure)
        self.irregular_vertices = _irregular_vertices(self.structure)
        self._shape = shape
        poles = pole_sides(shape)
        self._outlines = outlines_of(shape, self.structure, self.level, poles)
        self.faces = self._outlines.faces  # the Ptex face of each cell
        self.count = len(self.faces)
        self.corners = self._outlines.corners  # of `structure`, where each arc starts
        self.vertices = self.structure.surface.corners.take(self.corners)  # likewise
        self.edges = edge_of(self._outlines.edge_sides)  # of `structure`, one along each arc

        side_arcs = self._outlines.side_arcs
        self._side_stops = np.append(side_arcs.ravel()[1:], len(self.edges))[: side_arcs.size].reshape(side_arcs.shape)
        self._following = np.arange(1, len(self.edges) + 1, dtype=np.int32)  # each arc's next, round its cell
        self._following[self._side_stops[:, -1] - 1] = side_arcs[:, 0]
        self.arc_cells = np.arange(self.count, dtype=np.int32).repeat(self._side_stops[:, -1] - side_arcs[:, 0])
        self._edge_owners = _firsts(self.edges)
        self._twin_counts = np.bincount(self.edges).take(self.edges)  # with the arc itself

        self._pole_arcs = side_arcs[poles.take(self.faces) != NO_POLE, TOP]

        crowded = self._crowded()
        self._is_sharp = self.kinks.edges.take(self.edges) | (self._twin_counts == 1)
        if crowded.any():
            self._is_sharp |= crowded[self.arc_cells]  # two such cells may lie back to back
        self.records = self._records(crowded)

    def dice_finer(self, faces: Indices, least_steps: int) -> None:
        """Give the cells of some Ptex faces at least so many steps each way."""
        # The old ones have long reached the device, since the faces were read back from it.
        self.records["least_steps"][np.isin(self.faces, faces)] = least_steps

    def first_arcs(self, corner_labels: Indices) -> Indices:
        """For each arc, the first one that starts at a corner with the same label."""
        return self._firsts_with_samples(corner_labels.take(self.corners))

    @cached_property
    def side_sharpness(self) -> Reals:
        """(cells, sides): the largest finite sharpness along each side, at the level of the cell itself."""
        if not len(self.structure.semi_sharp_edges):
            return np.zeros(self._outlines.side_arcs.shape)
        sharpness = self.structure.edge_sharpness
        finite = self._largest_on_sides(np.where(sharpness < INFINITE, sharpness, 0).take(self.edges))
        return np.where(finite > 0, finite + np.reshape(self._outlines.merged_levels, (-1, 1)), 0)

    @cached_property
    def arcs(self) -> NDArray[Any]:
        """The `ARC` of each."""
        outlines = self._outlines
        side = np.tile(np.arange(self._shape.sides, dtype=np.int8), self.count)
        if len(self.edges) > len(side):
            side = side.repeat((self._side_stops - outlines.side_arcs).ravel())
        ends = np.roll(outlines.starts, -1)
        ends += ends == 0  # where the next arc starts another side
        runs_backward = side >= 2  # against s or t

        arcs = self._shape.runtime.memory.host_array((len(side),), ARC)
        arcs["cell"] = self.arc_cells
        arcs["side"] = side
        arcs["start"] = np.abs(runs_backward - outlines.starts)
        arcs["end"] = np.abs(runs_backward - ends)
        arcs["next"] = self._following
        arcs["twin"] = self._twins()
        arcs["edge_owner"] = self._edge_owners
        arcs["vertex_owner"] = self._firsts_with_samples(self._vertices_with_poles_joined())
        arcs["direction"] = direction_of(outlines.edge_sides)
        arcs["is_sharp"] = self._is_sharp
        arcs["is_pole"] = marked(self._pole_arcs, len(arcs))
        arcs["starts_irregular"] = self.irregular_vertices.take(self.vertices)
        return arcs

    def _firsts_with_samples(self, labels: Indices) -> Indices:
        """For each arc, the first one with the same label. A pole has no sample, so it stands for no other arc."""
        if len(self._pole_arcs):
            labels = labels.copy()
            labels[self._pole_arcs] = labels.max() + 1
        return _firsts(labels)

    def _vertices_with_poles_joined(self) -> Indices:
        """`vertices`, but a pole in an n-gon ends at the middle of an edge, and that becomes the cage's vertex."""
        if not len(self._pole_arcs):
            return self.vertices
        starts = self.vertices[self._pole_arcs]
        ends = self.vertices[self._following[self._pole_arcs]]
        joined = np.arange(self.structure.surface.vertex_count, dtype=np.int32)
        joined[np.maximum(starts, ends)] = np.minimum(starts, ends)  # the cage's vertices have the lowest numbers
        return joined[self.vertices]

    def _twins(self) -> Indices:
        """For each arc, the next one that has the same edge, in a ring."""
        twins = self._edge_owners.copy()  # which is right for the last of each ring
        later = np.flatnonzero(twins != np.arange(len(twins), dtype=np.int32))
        twins[self._edge_owners.take(later)] = later  # and now for rings of two
        in_long_rings = np.flatnonzero(self._twin_counts > 2)
        if len(in_long_rings):
            order = in_long_rings[np.argsort(self.edges[in_long_rings], kind="stable")]
            goes_on = self.edges[order[:-1]] == self.edges[order[1:]]
            twins[order[:-1][goes_on]] = order[1:][goes_on]
        return twins

    def _records(self, crowded: Mask) -> NDArray[Any]:
        outlines = self._outlines
        sides = self._shape.sides
        records = self._shape.runtime.memory.host_array((self.count,), cell_type(self._shape.dtype, sides))
        records["corners"] = outlines.uvs.reshape(-1, 2 * sides)
        records["face"] = outlines.faces
        records["side_arcs"][:, :sides] = outlines.side_arcs
        records["side_arcs"][:, sides] = self._side_stops[:, -1]
        creases = np.full(outlines.side_arcs.shape, Crease.SMOOTH, np.int8)
        creases[self.side_sharpness >= _LEAST_SEMI_SHARPNESS] = Crease.SEMI_SHARP
        creases[self._largest_on_sides(self._is_sharp)] = Crease.SHARP
        records["creases"] = creases
        records["least_steps"] = np.where(crowded, _CROWDED_STEPS, 1)
        return records

    def _largest_on_sides(self, values: NDArray[Any]) -> NDArray[Any]:
        """(cells, sides), from a value for each arc."""
        side_arcs = self._outlines.side_arcs
        if len(values) > side_arcs.size:
            values = np.maximum.reduceat(values, side_arcs.ravel())
        return values.reshape(side_arcs.shape)

    def _crowded(self) -> Mask:
        """The cells that could make a second edge between two vertices, unless they have inner samples.

        That is where two cells share more than one edge, as at a vertex of valence 2, or a cell has a vertex twice.
        """
        surface = self.structure.surface
        vertices = self.vertices
        cell_vertices = vertices.take(self._outlines.side_arcs)
        ends = vertices.take(self._following)
        arc_keys = pair_keys(vertices, ends, surface.vertex_count)
        diagonals = 2 if self._shape.sides == 4 else 0
        diagonal_keys = pair_keys(
            cell_vertices[:, :diagonals], cell_vertices[:, 2 : 2 + diagonals], surface.vertex_count
        )
        is_edge_owner = self._edge_owners == np.arange(len(vertices), dtype=np.int32)
        keys = np.sort(np.concatenate([arc_keys.compress(is_edge_owner), diagonal_keys.ravel()]))
        repeated = keys[1:][keys[1:] == keys[:-1]]

        has_valence_2 = (surface.face_valence == 2) & (surface.count_at_vertices(surface.open_edges) == 0)
        crowded = marked(self.arc_cells[has_valence_2.take(vertices) | (vertices == ends)], self.count)
        crowded[self.arc_cells[self._pole_arcs]] = True
        if len(repeated):
            crowded[self.arc_cells[np.isin(arc_keys, repeated)]] = True
            crowded |= np.isin(diagonal_keys, repeated).any(axis=1)
        return crowded


def _firsts(labels: Indices) -> Indices:
    """For each of some labels, the place at which it first occurs."""
    places = labels.astype(np.intp)  # converted once, rather than by each indexing
    first = np.empty(labels.max(initial=0) + 1, np.int32)
    first[places[::-1]] = np.arange(len(labels), dtype=np.int32)[::-1]  # of two writes, the later stays
    return first.take(places)


def _irregular_vertices(structure: Structure) -> Mask:
    """All but the regular ones: smooth, on a boundary, or on a crease of quads that runs straight and evenly sharp."""
    surface = structure.surface
    regular_valence = 6 if structure.rules.triangles else 4
    is_sharp = structure.edge_sharpness > 0
    sharp_edges = surface.count_at_vertices(is_sharp)
    is_regular = (surface.face_valence == regular_valence) & (sharp_edges == 0)
    if is_sharp.any():
        on_boundary = surface.count_at_vertices(surface.boundary_edges) == 2
        is_regular |= on_boundary & (surface.face_valence == regular_valence // 2) & (sharp_edges == 2)
    if is_sharp.any() and not structure.rules.triangles:
        # Going round such a vertex, each face has the crease on one side, and the two halves of it are equally sharp.
        leaving = structure.edge_sharpness[edge_of(surface.sides)]
        arriving = surface.polygons.at_previous(leaving)
        at_corners = leaving + arriving
        turns = (leaving > 0) & (arriving > 0)
        is_uneven = turns | (at_corners != at_corners[surface.corner_at[surface.corners]])
        on_even_crease = ~marked(surface.corners[is_uneven], surface.vertex_count) & (sharp_edges == 2)
        is_regular |= on_even_crease & (surface.face_valence == regular_valence)
    return ~is_regular | (structure.vertex_sharpness > 0)
