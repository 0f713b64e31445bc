"""Following edits down through feature-adaptive refinement, which refines only a part of each level."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.limit.table.parts import Part
from subdivlab.mesh.arrays import Indices, marked
from subdivlab.mesh.edits.addresses import NOWHERE, Addresses, addresses_of
from subdivlab.mesh.edits.hierarchy import LocatedEdits
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.edits.paths import ancestors
from subdivlab.mesh.edits.sharpening import Sharpening
from subdivlab.mesh.polygons import Polygons, polygons_taking_over
from subdivlab.mesh.structure import Structure


class FaceMark(IntEnum):
    """Flags for a face of a part."""

    HIDDEN = 1
    HELD = 2  # a deeper edit may change it. It is no patch yet, and is refined even if it is hidden


class EditedPart(NamedTuple):
    """A part with its level's sharpness edits."""

    part: Part
    marks: NDArray[np.uint8] | None  # the FaceMarks of each face, if there are any
    edited: dict[int, Indices]  # as in `Level`. A vertex that no face of the part has may be NOWHERE


class TableEdits:
    """Where a channel's edits are. The faces round each are held, so it lies within the part of its level."""

    def __init__(self, cage: Structure, located: LocatedEdits, edits: Sequence[Edit]) -> None:
        self._cage = cage
        self._located = located
        self._value_addresses = [addresses_of(cage, edit.level, edit.vertices) for edit in edits]
        self._edited_faces = self._find_edited_faces()
        self._deepest = max((level for level, _ in self._edited_faces), default=0)

    @property
    def cage(self) -> Structure:
        """The cage, with any sharpness edits of level 0."""
        return self._located.stages(self._cage, 0)[0].structure

    def applied_to(self, part: Part, level: int) -> EditedPart:
        """What the edits do at one level. The part's faces are read from the device only down to the deepest edit."""
        if level > self._deepest:
            return EditedPart(part, None, {})
        if level == 0:
            numbers = np.arange(part.face_count)
            polygons = self._cage.topology.polygons
        else:
            numbers = part.read(part.numbers, part.face_count)
            polygons = polygons_taking_over(part.read(part.buffers["corners"], part.corner_count), part.sides)
            stage = self._located.stages(self._cage, level)[-1]
            if stage.level == level:
                part = part.with_sharpness_of(stage.structure, numbers)

        edited = {
            number: self._rows_in(part, addresses, numbers, polygons)
            for number, addresses in enumerate(self._value_addresses)
            if addresses.level == level
        }
        marks = np.zeros(part.face_count, np.uint8)
        marks[self._hidden(level, numbers)] |= FaceMark.HIDDEN.value
        marks[self._held(level, numbers, polygons, part.vertex_count)] |= FaceMark.HELD.value
        return EditedPart(part, marks if marks.any() else None, edited)

    def _hidden(self, level: int, numbers: Indices) -> Indices:
        hidden = [hiding.faces for hiding in self._located.hidings if hiding.level == level]
        if level == 0:
            hidden.append(np.flatnonzero(self._cage.holes))
        return np.searchsorted(numbers, np.concatenate([numbers[:0], *hidden]))

    def _held(self, level: int, numbers: Indices, polygons: Polygons, vertex_count: int) -> Indices:
        """The faces that share a vertex with one that has an edit somewhere below it."""
        above = [ancestors(self._cage, faces, deeper, level) for deeper, faces in self._edited_faces if deeper > level]
        if not above:
            return numbers[:0]
        faces = np.unique(np.searchsorted(numbers, np.concatenate(above)))
        touched = marked(polygons.corners[polygons.corners_of(faces)], vertex_count)
        return polygons.face_of[touched[polygons.corners]]

    def _rows_in(self, part: Part, addresses: Addresses, numbers: Indices, polygons: Polygons) -> Indices:
        if addresses.level == 0:
            return addresses.vertices_in(self._cage)
        corners = addresses.in_part(numbers, part.sides).corners
        return np.where(corners == NOWHERE, NOWHERE, part.first_point + polygons.corners[corners])

    def _find_edited_faces(self) -> list[tuple[int, Indices]]:
        """For each edit of any kind below the cage, its level and the faces by which it is addressed."""
        corners = [(each.level, each.corners[each.on_faces]) for each in self._value_addresses]
        corners += [(each.level, self._sharpened_corners(each)) for each in self._located.sharpenings]
        faces = [(level, chosen // self._cage.rules.face_size) for level, chosen in corners]
        faces += [(each.level, each.faces) for each in self._located.hidings]
        return [(level, chosen.astype(np.int64)) for level, chosen in faces if level > 0]

    def _sharpened_corners(self, edit: Sharpening) -> Indices:
        """All corners at the vertices that an edit names. One for each would not do, since it reaches across seams."""
        if len(edit.halves) + len(edit.corners) == 0:
            return edit.corners
        polygons = self._cage.refined(edit.level).surface.polygons
        named = polygons.corners[np.concatenate([edit.corners, edit.halves, polygons.next[edit.halves]])]
        return np.flatnonzero(np.isin(polygons.corners, named))
