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
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, ranges
from subdivlab.mesh.edits.addresses import addresses_of
from subdivlab.mesh.mesh import Mesh, hierarchy_of, layout_of
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import direction_of, edge_of, grouped, pair_keys
from subdivlab.tessellate.kinks import Kinks, edited_level, inset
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
    is_sharp=np.int16,  # a kink or a boundary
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


class _Outlines(NamedTuple):
    """Cells and their arcs, in terms of the corners and the edges of one level of the cage."""

    faces: Indices  # the Ptex face of each cell
    uvs: Reals  # (cells, sides, 2)
    merged_levels: Indices | int  # how many levels above that one each cell is
    side_arcs: Indices  # (cells, sides): the first arc of each side
    corners: Indices  # at which each arc starts
    edge_sides: Indices  # of an edge along each arc, which is the same edge for all twins
    starts: Reals  # how far along its side each arc starts


class Cells:
    """A shape's visible cells. `records` and `arcs` are the arrays that kernels read."""

    def __init__(self, shape: Shape) -> None:
        cage = shape.cage
        hidings = hierarchy_of(cage).located.hidings
        cage_structure = layout_of(cage).structure
        self.level = max(edited_level(cage), 0 if cage_structure.gridded else 1, *(each.level for each in hidings))
        self.structure = hierarchy_of(cage).located.structure_at(cage_structure, self.level)
        self.kinks = Kinks(self.structure)
        self.irregular_vertices = _irregular_vertices(self.structure)
        self._shape = shape
        outlines = _merged_outlines(shape, self.structure, self.level) if self.level else self._whole_outlines()
        self._outlines = _turned(outlines, _best_bottoms(shape, self.structure, outlines))
        self.count = len(self._outlines.faces)
        self.corners = self._outlines.corners  # of `structure`, where each arc starts
        self.edges = edge_of(self._outlines.edge_sides)  # of `structure`, one along each arc
        self.arcs = self._arcs()
        crowded = self._crowded()
        self.arcs["is_sharp"] |= crowded[self.arcs["cell"]]  # two such cells may lie back to back
        self.records = self._records(crowded)

    def first_arcs(self, corner_labels: Indices) -> Indices:
        """For each arc, the first one that starts at a corner with the same label."""
        labels = corner_labels[self.corners]
        first = np.empty(labels.max(initial=0) + 1, np.int32)
        first[labels[::-1]] = np.arange(len(labels), dtype=np.int32)[::-1]  # of two writes, the later stays
        return first[labels]

    @cached_property
    def side_sharpness(self) -> Reals:
        """(cells, sides): the largest finite sharpness along each side, at the level of the cell itself."""
        sharpness = self.structure.edge_sharpness[self.edges]
        finite = self._largest_on_sides(np.where(sharpness < INFINITE, sharpness, 0))
        return np.where(finite > 0, finite + np.reshape(self._outlines.merged_levels, (-1, 1)), 0)

    def _whole_outlines(self) -> _Outlines:
        """Those of a cage whose faces are its cells."""
        surface = self.structure.surface
        sides = self._shape.sides
        visible = np.flatnonzero(~self.structure.holes)
        corners = surface.polygons.corners_of(visible)
        return _Outlines(
            faces=topology_of(self._shape.surface).ptex.first[visible],
            uvs=np.broadcast_to(ORIGINS[sides][:sides], (len(visible), sides, 2)),
            merged_levels=0,
            side_arcs=np.arange(len(corners)).reshape(-1, sides),
            corners=corners,
            edge_sides=surface.sides[corners],
            starts=np.zeros(len(corners)),
        )

    def _arcs(self) -> NDArray[Any]:
        outlines = self._outlines
        sides = self._shape.sides
        count = len(self.corners)
        side_firsts = outlines.side_arcs.ravel()
        side_stops = np.append(side_firsts[1:], count)[: len(side_firsts)]
        cell, side = np.divmod(np.arange(len(side_firsts), dtype=np.int32).repeat(side_stops - side_firsts), sides)
        following = np.arange(1, count + 1, dtype=np.int32)
        following[side_stops[sides - 1 :: sides] - 1] = outlines.side_arcs[:, 0]
        ends = outlines.starts[following]
        ends[side_stops - 1] = 1
        runs_backward = side >= 2  # against s or t
        twins, edge_owners = _rings(self.edges, self.structure.surface.edge_count)

        arcs = np.empty(count, ARC)
        arcs["cell"] = cell
        arcs["side"] = side
        arcs["start"] = np.where(runs_backward, 1 - outlines.starts, outlines.starts)
        arcs["end"] = np.where(runs_backward, 1 - ends, ends)
        arcs["next"] = following
        arcs["twin"] = twins
        arcs["edge_owner"] = edge_owners
        arcs["vertex_owner"] = self.first_arcs(self.structure.surface.corners)
        arcs["direction"] = direction_of(outlines.edge_sides)
        arcs["is_sharp"] = self.kinks.edges[self.edges] | (twins == np.arange(count))
        arcs["starts_irregular"] = self.irregular_vertices[self.vertices]
        return arcs

    def _records(self, crowded: Mask) -> NDArray[Any]:
        outlines = self._outlines
        sides = self._shape.sides
        records = np.empty(self.count, cell_type(self._shape.dtype, sides))
        records["corners"] = outlines.uvs.reshape(-1, 2 * sides)
        records["face"] = outlines.faces
        records["side_arcs"][:, :sides] = outlines.side_arcs
        records["side_arcs"][:, sides] = np.append(outlines.side_arcs[1:, 0], len(self.arcs))
        unless_sharp = np.where(self.side_sharpness >= _LEAST_SEMI_SHARPNESS, Crease.SEMI_SHARP, Crease.SMOOTH)
        records["creases"] = np.where(self._largest_on_sides(self.arcs["is_sharp"]), Crease.SHARP, unless_sharp)
        records["least_steps"] = np.where(crowded, _CROWDED_STEPS, 1)
        return records

    @cached_property
    def vertices(self) -> Indices:
        """Where each arc starts."""
        return self.structure.surface.corners[self.corners]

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
        cell_vertices = vertices[self._outlines.side_arcs]
        ends = vertices[self.arcs["next"]]
        arc_keys = pair_keys(vertices, ends, surface.vertex_count)
        diagonals = 2 if self._shape.sides == 4 else 0
        diagonal_keys = pair_keys(
            cell_vertices[:, :diagonals], cell_vertices[:, 2 : 2 + diagonals], surface.vertex_count
        )
        is_edge_owner = self.arcs["edge_owner"] == np.arange(len(vertices))
        keys = np.sort(np.concatenate([arc_keys[is_edge_owner], diagonal_keys.ravel()]))
        repeated = keys[1:][keys[1:] == keys[:-1]]

        has_valence_2 = (surface.face_valence == 2) & (surface.count_at_vertices(surface.open_edges) == 0)
        crowded_arcs = has_valence_2[vertices] | (vertices == ends) | np.isin(arc_keys, repeated)
        return marked(self.arcs["cell"][crowded_arcs], self.count) | np.isin(diagonal_keys, repeated).any(axis=1)


def _best_bottoms(shape: Shape, structure: Structure, outlines: _Outlines) -> Indices:
    """The side of each cell that its rows should run along."""
    if shape.sides == 4:  # a semi-sharp crease, since all that is needed for it then stays in the nearest rows
        sharpness = structure.edge_sharpness[edge_of(outlines.edge_sides[outlines.side_arcs])]
        is_semi_sharp = (sharpness > 0) & (sharpness < INFINITE)
        if not is_semi_sharp.any():
            return np.zeros(len(sharpness), int)
        return np.where(is_semi_sharp[:, 0::2].any(axis=1) | ~is_semi_sharp.any(axis=1), 0, 1)
    # A triangle's most curved side, since its rows must be as close as either of the other two needs.
    at = shape.surface.evaluate(outlines.faces[:, None], outlines.uvs.astype(shape.dtype), only=["points", "normals"])
    chords = np.roll(at.points, -1, axis=1) - at.points
    turns = np.roll(at.normals, -1, axis=1) - at.normals
    return np.abs(np.einsum("csx,csx->cs", chords, turns)).argmax(axis=1)


def _turned(outlines: _Outlines, bottoms: Indices) -> _Outlines:
    """The same cells, each starting from another of its sides."""
    if not bottoms.any():
        return outlines
    count, sides = outlines.side_arcs.shape
    old_sides = (np.arange(count)[:, None] * sides + (bottoms[:, None] + np.arange(sides)) % sides).ravel()
    side_firsts = outlines.side_arcs.ravel()
    arc_counts = np.diff(side_firsts, append=len(outlines.corners))[old_sides]
    old_arcs = ranges(side_firsts[old_sides], arc_counts)
    return outlines._replace(
        uvs=outlines.uvs.reshape(-1, 2).take(old_sides, axis=0).reshape(count, sides, 2),
        side_arcs=(np.cumsum(arc_counts) - arc_counts).reshape(count, sides),
        corners=outlines.corners[old_arcs],
        edge_sides=outlines.edge_sides[old_arcs],
        starts=outlines.starts[old_arcs],
    )


def _rings(edges: Indices, edge_count: int) -> tuple[Indices, Indices]:
    """For each arc, the next one that has the same edge, in a ring, and the first of that ring."""
    order = grouped(edges, edge_count)
    ring_starts = np.flatnonzero(np.diff(edges[order], prepend=-1))
    ring_sizes = np.diff(ring_starts, append=len(order))
    following = np.roll(order, -1)
    following[ring_starts + ring_sizes - 1] = order[ring_starts]
    twins = np.empty(len(order), np.int32)
    firsts = np.empty(len(order), np.int32)
    twins[order] = following
    firsts[order] = order[ring_starts].repeat(ring_sizes)
    return twins, firsts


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


# ---- Cells from a refined level


def _merged_outlines(shape: Shape, structure: Structure, level: int) -> _Outlines:
    """Those of the faces of `level`, merged into whole Ptex faces wherever no edit needs them apart."""
    sides = shape.sides
    cage_structure = layout_of(shape.cage).structure
    visible = np.flatnonzero(~structure.holes)
    corners = structure.surface.polygons.corners_of(visible)
    ptex = topology_of(shape.surface).ptex
    ptex_faces, uvs = ptex.of_corners(level, corners)
    ptex_faces = ptex_faces[::sides]
    uvs = uvs.reshape(-1, sides, 2)

    cage_faces = _cage_faces_of(cage_structure, level, corners[::sides])
    is_cell = _faces_to_keep_apart(shape.cage)[cage_faces]
    _, members, cell_of_face = np.unique(
        np.where(is_cell, ptex.count + visible, ptex_faces), return_index=True, return_inverse=True
    )
    unit_corners = ORIGINS[sides][:sides]
    in_cell = np.where(is_cell[:, None, None], unit_corners, uvs)
    halves, starts = _halves_round_cells(in_cell, cell_of_face)
    corners = corners[halves]

    surface = structure.surface
    is_cell_corner = marked(surface.corners[corners[starts == 0]], surface.vertex_count)
    arc_firsts = np.flatnonzero(is_cell_corner[surface.corners[corners]])
    in_polygon = cage_structure.surface.polygons.sizes[cage_faces[members]] != sides
    return _Outlines(
        faces=ptex_faces[members],
        uvs=np.where(is_cell[members, None, None], inset(uvs[members], shape.dtype), unit_corners),
        merged_levels=np.where(is_cell[members], 0, np.where(in_polygon, level - 1, level)),
        side_arcs=np.flatnonzero(starts[arc_firsts] == 0).reshape(-1, sides),
        corners=corners[arc_firsts],
        edge_sides=np.minimum.reduceat(surface.sides[corners], arc_firsts),
        starts=starts[arc_firsts],
    )


def _halves_round_cells(in_cell: Reals, cell_of_face: Indices) -> tuple[Indices, Reals]:
    """The half-edges on the cells' sides, in order round each cell, and how far along its side each starts.

    `in_cell` has (faces, sides, 2) coordinates of each corner in its cell, as if that were a whole Ptex face.
    """
    sides = in_cell.shape[1]
    u, v = in_cell[..., 0], in_cell[..., 1]
    if sides == 4:
        is_on_side = np.stack([v == 0, u == 1, v == 1, u == 0])
        along_side = np.stack([u, v, 1 - u, 1 - v])
    else:
        is_on_side = np.stack([v == 0, u + v == 1, u == 0])
        along_side = np.stack([u, v, 1 - v])
    runs_along_side = is_on_side & np.roll(is_on_side, -1, axis=2)
    side, face, corner = np.nonzero(runs_along_side)
    starts = along_side[runs_along_side]
    order = np.argsort(cell_of_face[face] * sides + side + starts)
    return (face * sides + corner)[order], starts[order]


def _faces_to_keep_apart(cage: Mesh) -> Mask:
    """The cage's faces that an edit may give a kink or a hole inside."""
    structure = layout_of(cage).structure
    located = hierarchy_of(cage).located
    sides = structure.rules.face_size
    edited = [(each.level, np.concatenate([each.halves, each.corners])) for each in located.sharpenings]
    edited += [(each.level, each.faces * sides) for each in located.hidings]
    apart = np.zeros(structure.surface.face_count, bool)
    for level, corners in edited:
        if level > 0:
            apart[_cage_faces_of(structure, level, corners)] = True
    return apart | (edit_levels(cage) > 0) if structure.linear else apart


def edit_levels(cage: Mesh) -> Indices:
    """For each face of the cage's structure, the deepest level of an edit that may change its shape."""
    structure = layout_of(cage).structure
    surface = structure.surface
    sharpenings = hierarchy_of(cage).located.sharpenings
    edited = [(each.level, np.concatenate([each.halves, each.corners])) for each in sharpenings]
    edited += [(each.level, addresses_of(structure, each.level, each.vertices).corners) for each in cage.value_edits()]
    levels = np.zeros(surface.face_count, np.int32)
    for level in sorted({level for level, _ in edited} - {0}):
        corners = np.concatenate([corners for at, corners in edited if at == level])
        levels[surface.faces_around(np.unique(_cage_faces_of(structure, level, corners[corners >= 0])))] = level
    return levels


def _cage_faces_of(cage: Structure, level: int, corners: Indices) -> Indices:
    """The face of the cage under each of some corners of a level, which is 1 or more."""
    children = np.broadcast_to(cage.children_per_face(level), cage.surface.face_count)
    return np.searchsorted(np.cumsum(children), corners // cage.rules.face_size, side="right")
