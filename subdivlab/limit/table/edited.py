"""Following edits down through feature-adaptive refinement, which refines only a part of each level."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask
from subdivlab.mesh.edits.addresses import Addresses, addresses_of, corners_in_part
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.edits.paths import ancestors
from subdivlab.mesh.edits.sharpening import sharpened
from subdivlab.mesh.structure import Structure


class EditsInPart:
    """Where a channel's edits are in one part of one level. At level 0, the part is the whole cage.

    The builder keeps the `held` faces in every part that it refines, so each edit lies within the parts of its level.
    """

    def __init__(self, cage: Structure, hierarchy: Hierarchy, edits: Sequence[Edit]) -> None:
        self._cage = cage
        self._sharpenings = hierarchy.located.sharpenings
        self._hidings = hierarchy.located.hidings
        self._value_addresses = [addresses_of(cage, edit.level, edit.vertices) for edit in edits]
        self._edited_faces = self._find_edited_faces()
        self._level = 0
        self._faces: Indices = np.arange(cage.surface.face_count)  # the part's, as the whole level numbers them

    def sharpened(self, part: Structure) -> Structure:
        """The part with this level's sharpness edits."""
        edits = [
            edit._replace(halves=self._corners_in_part(edit.halves), corners=self._corners_in_part(edit.corners))
            for edit in self._sharpenings
            if edit.level == self._level
        ]
        return sharpened(part, edits) if edits else part

    def hidden(self) -> Mask:
        """The part's faces that this level's hole edits hide."""
        hidden = np.zeros(len(self._faces), bool)
        for hiding in self._hidings:
            if hiding.level == self._level:
                hidden[np.searchsorted(self._faces, hiding.faces)] = True
        return hidden

    def edited(self, part: Structure) -> dict[int, Indices]:
        """For each of this level's value edits, by its number, its vertices in the part. Some may be NOWHERE."""
        return {
            number: self._addresses_in_part(addresses).vertices_in(part, self._level)
            for number, addresses in enumerate(self._value_addresses)
            if addresses.level == self._level
        }

    def held(self, part: Structure) -> Mask:
        """The part's faces that a deeper edit may change, and which so cannot be patches yet."""
        above_edits = [
            ancestors(self._cage, faces, level, self._level)
            for level, faces in self._edited_faces
            if level > self._level
        ]
        if not above_edits:
            return np.zeros(len(self._faces), bool)
        return part.surface.faces_around(np.searchsorted(self._faces, np.concatenate(above_edits)))

    def below(self, kept: Indices) -> EditsInPart:
        """The same edits in the next level's part, which is the children of this part's faces `kept`."""
        parents = self._faces[kept]
        below = copy.copy(self)
        below._level = self._level + 1
        if self._level == 0 and not self._cage.gridded:
            below._faces = self._cage.surface.polygons.corners_of(parents)  # a pinwheel makes face h from corner h
        else:
            below._faces = (4 * parents[:, None] + np.arange(4)).ravel()
        return below

    def _find_edited_faces(self) -> list[tuple[int, Indices]]:
        """For each edit of any kind below the cage, its level and the faces by which it is addressed."""
        corners = [(each.level, each.corners[each.on_faces]) for each in self._value_addresses]
        corners += [(each.level, np.concatenate([each.halves, each.corners])) for each in self._sharpenings]
        faces = [(level, chosen // self._cage.rules.face_size) for level, chosen in corners]
        faces += [(each.level, each.faces) for each in self._hidings]
        return [(level, chosen.astype(np.int64)) for level, chosen in faces if level > 0]

    def _addresses_in_part(self, addresses: Addresses) -> Addresses:
        return addresses if self._level == 0 else addresses.in_part(self._faces, self._cage.rules.face_size)

    def _corners_in_part(self, corners: Indices) -> Indices:
        return corners if self._level == 0 else corners_in_part(corners, self._faces, self._cage.rules.face_size)
