"""The faces of a mesh to be, and where each of their corners comes from in an old mesh.

An operation starts with `draft_of(mesh)`, picks corners from that, and appends faces. It handles no attribute, crease
or edit: rebuild.py carries all those over to any draft.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated_rules

NONE = -1  # in place of a vertex, a half-edge or a blend


class Draft(NamedTuple):
    """`holes` has an entry for each new face, and the other arrays one for each new corner."""

    faces: Polygons
    corners: Indices  # the old corner whose data it takes. A face takes that of its first corner's old face
    halves: Indices  # the old half-edge that its own lies along, in either direction, or NONE
    blends: Indices  # the row of a `Blends` that gives it other data than its old corner's, or NONE
    holes: Mask

    def picked(self, corners: Indices, sizes: Indices | int) -> Draft:
        """Faces of the given `sizes`, made of some of these `corners`."""
        faces = Polygons(self.faces.corners[corners], sizes)
        halves = self.faces.halves_between(corners, faces.at_next(corners))
        return Draft(
            faces=faces,
            corners=self.corners[corners],
            halves=np.where(halves == NONE, NONE, self.halves[halves]),
            blends=self.blends[corners],
            holes=self.holes[self.faces.face_of[corners[faces.starts[:-1]]]],
        )

    def only(self, kept: Mask) -> Draft:
        """Some of the faces."""
        corners = kept[self.faces.face_of]
        faces = Polygons(self.faces.corners[corners], self.faces.size or self.faces.sizes[kept])
        return Draft(faces, self.corners[corners], self.halves[corners], self.blends[corners], self.holes[kept])

    def turned_over(self, turned: Mask) -> Draft:
        """With some faces listed the other way round."""
        faces = self.faces
        corners = np.where(turned[faces.face_of], faces.backward, np.arange(len(faces.corners)))
        return self.picked(corners, faces.size or faces.sizes)

    def on_vertices(self, vertices: Indices) -> Draft:
        """With another vertex at each corner."""
        return self._replace(faces=self.faces.with_corners(vertices))

    def without_holes(self) -> Draft:
        return self._replace(holes=np.zeros_like(self.holes))

    def followed_by(self, other: Draft) -> Draft:
        """These faces, and then the other's."""
        vertices = np.concatenate([self.faces.corners, other.faces.corners])
        sizes = np.concatenate([self.faces.sizes, other.faces.sizes])
        return Draft(
            faces=Polygons(vertices, sizes),
            corners=np.concatenate([self.corners, other.corners]),
            halves=np.concatenate([self.halves, other.halves]),
            blends=np.concatenate([self.blends, other.blends]),
            holes=np.concatenate([self.holes, other.holes]),
        )


def draft_of(mesh: Mesh) -> Draft:
    """A mesh's faces as they are."""
    faces = mesh.polygons
    corners = np.arange(len(faces.corners), dtype=np.int32)
    _, holes = stated_rules(layout_of(mesh))
    return Draft(faces, corners, corners, np.full_like(corners, NONE), marked(holes, len(faces)))


class Renumbering(NamedTuple):
    """What becomes of the old vertices. A draft's vertices beyond the kept ones are new."""

    kept: Indices  # the old vertex that each one is
    new_vertices: Indices  # the vertex that each old one becomes, or NONE. Several may become one

    @staticmethod
    def keeping(stays: Mask) -> Renumbering:
        """Some vertices stay, in their order, and the others go."""
        return Renumbering(np.flatnonzero(stays), np.where(stays, np.cumsum(stays) - 1, NONE))
