r"""Faces that list a vertex twice in a row, as the quads at the pole of a sphere often do.

A whole side of the Ptex face is then one point of the surface: a *pole*. Triangles along that side would have no area.
So the cell is turned to have it at the top, and that side gets no samples. The next side's first sample is the pole.

        pole
         o . . . . . . .                o           An edge to the pole runs straight across in u and v,
         |   |   |   |  |              /|\           so a triangle there covers a quad of the Ptex face.
         |   o---o---o  |             o-o-o
         o--------------o            o-----o
            in u and v               in space
"""

from __future__ import annotations

import numpy as np

from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.mesh import layout_of
from subdivlab.tessellate.kinks import Kinks
from subdivlab.tessellate.shape import Shape

NO_POLE = -1
TOP = 2  # the side of a cell that has its pole
_LAST_SIDE = 3


def pole_sides(shape: Shape) -> Indices:
    """For each Ptex face, the side that is its pole, or NO_POLE.

    A face with two such sides is meshed as it is. So are all if an edit or a displacement might open their poles.
    """
    structure = layout_of(shape.cage).structure
    surface = structure.surface
    polygons = surface.polygons
    ptex = topology_of(shape.surface).ptex
    poles = np.full(ptex.count, NO_POLE, np.int32)
    if structure.rules.triangles or shape.cage.edits or shape.displacement is not None:
        return poles
    starts = np.flatnonzero(surface.corners == polygons.at_next(surface.corners))
    if not len(starts):
        return poles
    starts = starts[Kinks(structure).tips[surface.corners[starts]]]  # any other vertex moves away along its crease
    starts = starts[ptex.counts[polygons.face_of[starts]] > 0]

    faces = polygons.face_of[starts]
    first_ptex_faces = ptex.first[faces]
    sides = starts - polygons.starts[faces]
    sizes = polygons.sizes[faces]
    in_quad = sizes == 4
    quads = first_ptex_faces[in_quad]
    poles[quads] = sides[in_quad]

    # In an n-gon, half of the edge is the first side of one Ptex face, and half is the last side of the next.
    first_halves = (first_ptex_faces + sides)[~in_quad]
    second_halves = (first_ptex_faces + (sides + 1) % sizes)[~in_quad]
    poles[first_halves] = 0
    poles[second_halves] = _LAST_SIDE

    pole_counts = np.bincount(np.concatenate([quads, first_halves, second_halves]), minlength=ptex.count)
    poles[pole_counts > 1] = NO_POLE
    return poles
