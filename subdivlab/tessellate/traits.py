"""What checking a triangle needs to know of its Ptex face."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Mask, Reals
from subdivlab.mesh.ptex import cells as ptex_cells
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.outlines import edit_levels
from subdivlab.tessellate.shape import Shape
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.texture import Texture

# The first two are the most that the face has, for one unit of u or v.
FACE_TRAITS = struct(
    "FaceTraits",
    details=np.float32,  # its smallest features: polynomial pieces that edits make, or texels
    speed=np.float32,  # its scaled length. Only a displacement needs this
    touches_kink=np.int32,  # or a boundary or a tip, at any of its vertices
    tight_corners=np.int32,  # bit u + 2v is set for a corner (u, v) toward which the features shrink
)
FUNCTION_DETAILS = 128  # along the cage's diagonal. A function has no texels, so it is taken to have this many
_HIGHEST_MILD_VALENCE = 8
_UNEVEN_CREASE_DETAILS = 4
_SPEED_LEVEL = 2  # a face's speed is the largest at the middles of its cells of this level


def face_traits(shape: Shape, targets: Targets, cells: Cells) -> NDArray[Any]:
    """The `FACE_TRAITS` of each Ptex face."""
    traits = np.zeros(shape.surface.face_count, FACE_TRAITS)
    traits["speed"] = 1 if shape.displacement is None else _speeds(shape, None, targets.scale)
    is_on_kink = cells.kinks.tips | (cells.structure.surface.count_at_vertices(cells.kinks.edges) > 0)
    traits["touches_kink"][cells.faces.take(cells.arc_cells.compress(is_on_kink.take(cells.vertices)))] = 1
    if targets.has_tolerance:
        traits["details"] = _details(shape, targets, traits["speed"])
        _note_tight_corners(traits, cells)
    return traits


def _note_tight_corners(traits: NDArray[Any], cells: Cells) -> None:
    """Toward a semi-sharp vertex or one of high valence, the pieces of the surface shrink and differ widely."""
    structure = cells.structure
    surface = structure.surface
    is_tight = (structure.vertex_tags > 0) | (surface.face_valence > _HIGHEST_MILD_VALENCE)
    is_tight[surface.edges[structure.semi_sharp_edges]] = True
    is_tight &= cells.irregular_vertices
    if is_tight.any():
        _mark_corners(traits, cells, is_tight)
    if structure.rules.triangles or structure.rules.creasing == "chaikin":  # then they differ all along a crease
        creased = cells.faces[cells.side_sharpness.any(axis=1)]
        traits["details"][creased] = np.maximum(traits["details"][creased], _UNEVEN_CREASE_DETAILS)


def _mark_corners(traits: NDArray[Any], cells: Cells, is_tight: Mask) -> None:
    corner_arcs = cells.records["side_arcs"][:, :-1]
    tight = np.flatnonzero(is_tight.take(cells.vertices).take(corner_arcs))
    cell = tight // corner_arcs.shape[1]
    u, v = cells.records["corners"].reshape(-1, 2).take(tight, axis=0).T
    of_ptex_face = (u == np.floor(u)) & (v == np.floor(v))
    bits = 1 << (u + 2 * v).astype(np.int32)
    np.bitwise_or.at(traits["tight_corners"], cells.faces.take(cell[of_ptex_face]), bits[of_ptex_face])


def _details(shape: Shape, targets: Targets, speeds: Reals) -> Reals:
    ptex = topology_of(shape.surface).ptex
    details = np.exp2(edit_levels(shape.cage)).repeat(ptex.counts)
    if isinstance(shape.displacement, Texture):
        rows, columns, _ = shape.displacement.values.shape
        return np.maximum(details, _speeds(shape, shape.displacement.attribute, np.array([columns, rows])))
    if shape.displacement is not None and targets.diagonal > 0:
        return np.maximum(details, speeds * FUNCTION_DETAILS / (targets.diagonal * targets.scale))
    return details


def _speeds(shape: Shape, attribute: str | None, scale: Reals | float) -> Reals:
    """For each Ptex face, how fast the points or an attribute change with u or v at most, times `scale`."""
    origins, sizes = ptex_cells(shape.sides, _SPEED_LEVEL)
    middles = origins + sizes[:, None] / (2 if shape.sides == 4 else 3)
    faces = np.arange(shape.surface.face_count)[:, None]
    at = shape.surface.evaluate(faces, middles, only=["du", "dv"], attribute=attribute)
    tangents = np.concatenate([at.du, at.dv], axis=1) * scale
    squares = np.einsum("fsx,fsx->fs", tangents, tangents)
    return np.sqrt(np.nan_to_num(squares.max(axis=1)))  # a hole has NaN
