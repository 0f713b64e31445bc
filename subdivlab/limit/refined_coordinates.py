"""Where the vertices and faces of a uniformly refined cage lie on its Ptex faces."""

from __future__ import annotations

import numpy as np

from subdivlab.caching import memoized
from subdivlab.errors import MeshError
from subdivlab.limit.coordinates import MISS
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.ptex import Ptex
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import Refiner, refined_layout

_NO_CORNER = -1


@memoized
def point_coordinates(topology: LimitTopology, level: int) -> tuple[Indices, Reals]:
    """`vertex_coordinates` of the cage's points at a level. They are read-only."""
    face, uv = vertex_coordinates(topology.ptex, layout_at(topology, level))
    return frozen(face), frozen(uv)


def vertex_coordinates(ptex: Ptex, layout: RefinedLayout) -> tuple[Indices, Reals]:
    """`face` and `uv` of each vertex of a refined layout. A vertex that no listed face uses is a miss."""
    corner_at_vertex = np.full(layout.vertex_count, _NO_CORNER, np.int32)
    corner_at_vertex[layout.polygons.corners] = listed_corners(layout)  # any one of a vertex's corners will do
    face, uv = ptex.of_corners(layout.level, corner_at_vertex.clip(min=0))
    face[corner_at_vertex == _NO_CORNER] = MISS
    return face, uv


def face_coordinates(topology: LimitTopology, level: int) -> tuple[Indices, Reals]:
    """The (faces,) Ptex `face` of each refined face, and the (faces, sides, 2) `uv` of its corners."""
    layout = layout_at(topology, level)
    if layout.level == 0 and not layout.cage.gridded:
        raise MeshError("At level 0 some faces span several Ptex faces. Use a level of 1 or more.")
    sides = topology.ptex.size
    face, uv = topology.ptex.of_corners(layout.level, listed_corners(layout))
    return face[::sides], uv.reshape(-1, sides, 2)


def layout_at(topology: LimitTopology, level: int) -> RefinedLayout:
    """That of the cage's points at a level."""
    return refined_layout(Refiner(topology.cage, level, device=topology.device), None)


def listed_corners(layout: RefinedLayout) -> Indices:
    """The corners of a refined mesh's listed faces, numbered as if no face were hidden."""
    if layout.listed is None:
        return np.arange(layout.corner_count, dtype=np.int32)
    if layout.level == 0:
        return layout.cage.surface.polygons.corners_of(layout.listed)
    sides = layout.rules.face_size
    return (layout.listed[:, None] * sides + np.arange(sides)).ravel()
