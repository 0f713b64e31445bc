"""Following edits down through the parts of each level that the limit surface refines."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.edits.hierarchy import Hierarchy, sharpened
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.structure import Structure


class EditsInPart:
    """Where the edits are, among the faces of the part at hand. Faces that lead to an edit are never left out."""

    def __init__(self, cage: Structure, hierarchy: Hierarchy, edits: Sequence[Edit]) -> None:
        self._cage, self._hierarchy, self._level = cage, hierarchy, 0
        self._numbers: Indices = np.arange(cage.surface.face_count)  # of the part's faces in the whole level
        self._edits = [(edit, cage.numbering(edit.level).corners_at(edit.vertices)) for edit in edits]
        corners = [(edit.level, at[at >= 0]) for edit, at in self._edits]
        corners += [(each.level, np.r_[each.halves, each.corners]) for each in hierarchy.sharpenings]
        faces = [(level, at // cage.rules.face_size) for level, at in corners] + list(hierarchy.hidings)
        self._faces = [(level, at.astype(np.int64)) for level, at in faces if level]

    def sharpened(self, part: Structure) -> Structure:
        """The part with this level's sharpness edits."""
        edits = [
            each._replace(halves=self._local(each.halves), corners=self._local(each.corners))
            for each in self._hierarchy.sharpenings
            if each.level == self._level
        ]
        return sharpened(part, edits) if edits else part

    def hidden(self) -> Mask:
        """The faces that this level's hole edits hide."""
        faces = [each.faces for each in self._hierarchy.hidings if each.level == self._level]
        return marked(np.searchsorted(self._numbers, np.concatenate([np.empty(0, int), *faces])), len(self._numbers))

    def edited(self, part: Structure) -> dict[int, Indices]:
        """For each of this level's value edits, by number, its vertices in the part: -1 where no face uses them."""
        return {
            number: np.where(at < 0, -1, part.topology.corners.take(self._local(at), mode="clip"))
            for number, (edit, at) in enumerate(self._edits)
            if edit.level == self._level
        }

    def held(self, part: Structure) -> Mask:
        """The faces that a deeper edit may change."""
        deeper = [(level, faces) for level, faces in self._faces if level > self._level]
        if not deeper:
            return np.zeros(len(self._numbers), bool)
        ancestors = np.concatenate([faces >> 2 * (level - max(self._level, 1)) for level, faces in deeper])
        if not self._level:
            ancestors = ancestors >> 2 if self._cage.gridded else self._cage.surface.polygons.face_of[ancestors]
        return part.surface.faces_around(np.searchsorted(self._numbers, ancestors))

    def below(self, kept: Indices) -> EditsInPart:
        """The same edits among the children of the faces `kept`."""
        numbers, below = self._numbers[kept], copy.copy(self)
        below._level += 1
        if self._level or self._cage.gridded:
            below._numbers = (4 * numbers[:, None] + np.arange(4)).ravel()
        else:
            below._numbers = self._cage.surface.polygons.corners_of(numbers)
        return below

    def _local(self, corners: Indices) -> Indices:
        if not self._level:
            return corners
        face, corner = np.divmod(corners, self._cage.rules.face_size)
        return np.searchsorted(self._numbers, face) * self._cage.rules.face_size + corner
