"""Carrying an edit from one numbering of a level's vertices to another, by way of corners.

An edit names vertices of `cage.subdivide(level)`. The same vertices have other numbers when that level is reached
from another cage: a refined mesh, a stage, a part that was cut out, or a mesh in a file. But faces, and so their
corners, come in the same order however a level is reached. So each vertex is addressed by a corner that lies at it:

    vertices of one cage --addresses_of--> corners --vertices_in--> vertices of another cage
                                           |     |
                                     in_part     paths.py
                           corners of a part     RenderMan paths
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.mesh.arrays import Indices, Mask
from subdivlab.mesh.edits.kinds import Edit, value_rows
from subdivlab.mesh.structure import Structure

NOWHERE = -1  # in place of a corner or a vertex that does not exist


@dataclass(frozen=True, eq=False)
class Addresses:
    """Some vertices of one level, each named by a corner. The corners of hidden faces count too.

    A vertex that no face uses has NOWHERE for its corner. It is a vertex of the cage and has the same number at every
    level, so its entry of `numbers` names it. The other entries of `numbers` are not read.
    """

    level: int
    corners: Indices
    numbers: Indices

    @property
    def on_faces(self) -> Mask:
        """Which of the vertices have a corner."""
        return self.corners != NOWHERE

    def vertices_in(self, cage: Structure, cage_level: int = 0) -> Indices:
        """The vertices' numbers when their level is refined from `cage`, which is itself at `cage_level`."""
        numbering = cage.numbering(self.level - cage_level)
        at_corners = numbering.vertices_at(self.corners.clip(0))
        return np.where(self.on_faces, at_corners, self.numbers)

    def in_part(self, faces: Indices, corners_per_face: int) -> Addresses:
        """The addresses in a part, as for `corners_in_part`. A vertex whose corner is not in the part is NOWHERE."""
        return addresses_at(self.level, corners_in_part(self.corners, faces, corners_per_face))


def addresses_of(cage: Structure, level: int, vertices: ArrayLike) -> Addresses:
    """The addresses of some vertices of `cage.numbering(level)`."""
    numbers = np.asarray(vertices, np.int64)
    return Addresses(level, cage.numbering(level).corners_at(numbers), numbers)


def addresses_at(level: int, corners: Indices) -> Addresses:
    """The addresses of the vertices at some corners. Where the corner is NOWHERE, so is the vertex."""
    return Addresses(level, corners, numbers=np.full(len(corners), NOWHERE))


def corners_in_part(corners: Indices, faces: Indices, corners_per_face: int) -> Indices:
    """Corners as they are numbered once `faces`, in rising order, are cut out. Those on other faces are NOWHERE.

    The corners may be of a deeper level than the faces: each face has, or is refined into, `corners_per_face`.
    """
    face, within_face = np.divmod(corners, corners_per_face)
    face_in_part = np.searchsorted(faces, face)
    is_in_part = faces.take(face_in_part, mode="clip") == face
    return np.where(is_in_part, face_in_part * corners_per_face + within_face, NOWHERE)


def moved_to(edit: Edit, vertices: Indices, width: int) -> Edit:
    """An edit of data of some `width`, with new numbers for its vertices. Those that are NOWHERE are left out."""
    kept = vertices != NOWHERE
    return edit.replace(vertices=vertices[kept], values=value_rows(edit, width)[kept])
