"""What checking a triangle needs to know of its Ptex face."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.ptex import cells as ptex_cells
from subdivlab.tessellate.cells import Cells, edit_levels
from subdivlab.tessellate.shape import Shape
from subdivlab.tessellate.survey import Survey
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.texture import Texture

# Each is the most that the face has, for one unit of u or v.
FACE_TRAITS = struct(
    "FaceTraits",
    details=np.float32,  # its smallest features: polynomial pieces that edits make, or texels
    speed=np.float32,  # its scaled length. Only a displacement needs this
    swerve=np.float32,  # the angle by which lines of constant u or v turn within the surface
)
FUNCTION_DETAILS = 128  # along the cage's diagonal. A function has no texels, so it is taken to have this many
_SPEED_LEVEL = 2  # a face's speed is the largest at the middles of its cells of this level


def face_traits(shape: Shape, targets: Targets, cells: Cells, survey: Survey) -> NDArray[Any]:
    """The `FACE_TRAITS` of each Ptex face."""
    traits = np.zeros(shape.surface.face_count, FACE_TRAITS)
    traits["speed"] = 1 if shape.displacement is None else _speeds(shape, None, targets.scale)
    if targets.has_tolerance:
        traits["details"] = _details(shape, targets, traits["speed"])
    cell_sizes = np.ptp(cells.records["corners"][:, 0::2], axis=1) if cells.level else 1
    np.maximum.at(traits["swerve"], cells.records["face"], (survey.plans["swerve"] / cell_sizes).astype(np.float32))
    return traits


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
    speeds = np.linalg.norm(np.concatenate([at.du, at.dv], axis=1) * scale, axis=2)
    return np.nan_to_num(speeds).max(axis=1)  # a hole has NaN
