"""Finding the cells of cells.py among a cage's faces, and the arcs round each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, ranges
from subdivlab.mesh.edits.addresses import addresses_of
from subdivlab.mesh.mesh import Mesh, hierarchy_of, layout_of
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology, edge_of
from subdivlab.tessellate.kinks import inset
from subdivlab.tessellate.poles import NO_POLE, TOP
from subdivlab.tessellate.shape import Shape


class Outlines(NamedTuple):
    """Cells and their arcs, in terms of the corners and the edges of one level of the cage."""

    faces: Indices  # the Ptex face of each cell
    uvs: Reals  # (cells, sides, 2)
    merged_levels: Indices | int  # how many levels above that one each cell is
    side_arcs: Indices  # (cells, sides): the first arc of each side
    corners: Indices  # at which each arc starts
    edge_sides: Indices  # of an edge along each arc, which is the same edge for all twins
    starts: Reals  # how far along its side each arc starts


def outlines_of(shape: Shape, structure: Structure, level: int, poles: Indices) -> Outlines:
    """The visible cells, in order of their Ptex faces. `structure`, of a `level`, has all their sides as edges.

    `poles` has the `pole_sides`.
    """
    if level == 0:
        outlines = _whole_outlines(shape, structure)
    elif level == 1 and shape.sides == 4 and not shape.cage.edits:
        outlines = _polygon_outlines(shape, structure)
    else:
        outlines = _merged_outlines(shape, structure, level)
    poles = poles.take(outlines.faces)
    opposite_poles = (poles + TOP) % shape.sides
    return _turned(outlines, np.where(poles == NO_POLE, _best_bottoms(shape, structure, outlines), opposite_poles))


def _whole_outlines(shape: Shape, structure: Structure) -> Outlines:
    """Those of a cage whose faces are its cells."""
    surface = structure.surface
    sides = shape.sides
    visible = np.flatnonzero(~structure.holes)
    corners = surface.polygons.corners_of(visible)
    return Outlines(
        faces=topology_of(shape.surface).ptex.first[visible],
        uvs=np.broadcast_to(ORIGINS[sides][:sides], (len(visible), sides, 2)),
        merged_levels=0,
        side_arcs=np.arange(len(corners)).reshape(-1, sides),
        corners=corners,
        edge_sides=surface.sides[corners],
        starts=np.zeros(len(corners), np.float32),
    )


def _polygon_outlines(shape: Shape, structure: Structure) -> Outlines:
    """Those of a cage with no edits, from its first level. Child h of that has corners 4h to 4h + 3, round corner h.

    A child of an n-gon is a cell. A quad is one too, and each of its corners starts a side with two halves.
    """
    cage = layout_of(shape.cage).structure
    polygons = cage.surface.polygons
    surface = structure.surface
    children = np.flatnonzero(~structure.holes).astype(np.int32)
    parents = polygons.face_of.take(children)
    in_quad = polygons.sizes.take(parents) == 4
    turns = polygons.turns.take(children)
    is_first = turns == 0  # of its cell

    # For each child, the half-edges of the outline that follow its cage corner, in order.
    counts = np.where(in_quad, 2, 4)
    firsts = np.cumsum(counts) - counts
    corners = ranges(4 * children + turns, counts)
    second_halves = firsts[in_quad] + 1
    corners[second_halves] = 4 * polygons.next.take(children[in_quad]) + turns[in_quad]
    starts = np.zeros(len(corners), np.float32)
    starts[second_halves] = 0.5

    within_parent = (children - polygons.starts.take(parents))[is_first]
    return Outlines(
        faces=topology_of(shape.surface).ptex.first.take(parents[is_first]) + within_parent,
        uvs=np.broadcast_to(ORIGINS[4], (len(within_parent), 4, 2)),
        merged_levels=in_quad[is_first].astype(np.int32),
        **_arcs_from_halves(surface, corners, starts, 4),
    )


def _arcs_from_halves(surface: Topology, corners: Indices, starts: Reals, sides: int) -> dict[str, Any]:
    """The last four fields of `Outlines`, from half-edges round the cells. An arc goes on until a cell's corner."""
    if not starts.any():
        side_arcs = np.arange(len(corners)).reshape(-1, sides)
        return {"side_arcs": side_arcs, "corners": corners, "edge_sides": surface.sides.take(corners), "starts": starts}
    vertices = surface.corners.take(corners)
    is_cell_corner = marked(vertices.compress(starts == 0), surface.vertex_count)
    arc_firsts = np.flatnonzero(is_cell_corner.take(vertices))
    arc_starts = starts.take(arc_firsts)
    return {
        "side_arcs": np.flatnonzero(arc_starts == 0).reshape(-1, sides),
        "corners": corners.take(arc_firsts),
        "edge_sides": np.minimum.reduceat(surface.sides.take(corners), arc_firsts),
        "starts": arc_starts,
    }


def _best_bottoms(shape: Shape, structure: Structure, outlines: Outlines) -> Indices:
    """The side of each cell that its rows should run along."""
    if shape.sides == 4:  # a semi-sharp crease, since all that is needed for it then stays in the nearest rows
        if not len(structure.semi_sharp_edges):
            return np.zeros(len(outlines.faces), int)
        sharpness = structure.edge_sharpness.take(edge_of(outlines.edge_sides.take(outlines.side_arcs)))
        bottom, right, top, left = ((sharpness > 0) & (sharpness < INFINITE)).T
        return ((left | right) & ~(bottom | top)).astype(int)
    # A triangle's most curved side, since its rows must be as close as either of the other two needs.
    at = shape.surface.evaluate(outlines.faces[:, None], outlines.uvs.astype(shape.dtype), only=["points", "normals"])
    chords = np.roll(at.points, -1, axis=1) - at.points
    turns = np.roll(at.normals, -1, axis=1) - at.normals
    return np.abs(np.einsum("csx,csx->cs", chords, turns)).argmax(axis=1)


def _turned(outlines: Outlines, bottoms: Indices) -> Outlines:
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


# ---- Cells from a refined level


def _merged_outlines(shape: Shape, structure: Structure, level: int) -> Outlines:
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
    keys = ptex_faces.astype(np.int64) * structure.surface.face_count + np.where(is_cell, visible, 0)
    _, members, cell_of_face = np.unique(keys, return_index=True, return_inverse=True)
    unit_corners = ORIGINS[sides][:sides]
    in_cell = np.where(is_cell[:, None, None], unit_corners, uvs)
    halves, starts = _halves_round_cells(in_cell, cell_of_face)

    in_polygon = cage_structure.surface.polygons.sizes[cage_faces[members]] != sides
    cell_uvs = np.tile(unit_corners.astype(np.float64), (len(members), 1, 1))
    if is_cell.any():
        cell_uvs[is_cell[members]] = inset(uvs[members[is_cell[members]]], shape.dtype)
    return Outlines(
        faces=ptex_faces[members],
        uvs=cell_uvs,
        merged_levels=np.where(is_cell[members], 0, np.where(in_polygon, level - 1, level)),
        **_arcs_from_halves(structure.surface, corners[halves], starts, sides),
    )


def _halves_round_cells(in_cell: Reals, cell_of_face: Indices) -> tuple[Indices, Reals]:
    """The half-edges on the cells' sides, in order round each cell, and how far along its side each starts.

    `in_cell` has (faces, sides, 2) coordinates of each corner in its cell, as if that were a whole Ptex face.
    """
    sides = in_cell.shape[1]
    u, v = in_cell.reshape(-1, 2).T.copy()
    next_u, next_v = np.roll(in_cell, -1, axis=1).reshape(-1, 2).T.copy()

    def both_are(value: int, at_start: Reals, at_end: Reals) -> Indices:
        return np.flatnonzero((at_start == value) & (at_end == value))

    bottom = both_are(0, v, next_v)
    left = both_are(0, u, next_u)
    if sides == 4:
        right = both_are(1, u, next_u)
        top = both_are(1, v, next_v)
        on_sides = [bottom, right, top, left]
        starts = np.concatenate([u[bottom], v[right], 1 - u[top], 1 - v[left]])
    else:
        slant = both_are(1, u + v, next_u + next_v)
        on_sides = [bottom, slant, left]
        starts = np.concatenate([u[bottom], v[slant], 1 - v[left]])
    halves = np.concatenate(on_sides)
    side = np.arange(sides).repeat([len(each) for each in on_sides])
    order = np.argsort(cell_of_face[halves // sides] * sides + side + starts, kind="stable")  # which merges sorted runs
    return halves[order], starts[order]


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
