"""Hole edits: which faces they hide.

A `HoleEdit` counts only the faces that still show after the edits before it, since those are the faces that a user
sees. A `Hiding` counts all faces, so it means the same whatever other edits there are.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, checked_indices, marked
from subdivlab.mesh.edits.kinds import HoleEdit
from subdivlab.mesh.edits.paths import check_reach
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.structure import Structure

# At the level of a hole or sharpness edit. The host holds arrays over the whole of such a level.
MOST_CORNERS = 2**27


class Hiding(NamedTuple):
    """A hole edit, with faces numbered as if none were hidden."""

    level: int
    faces: Indices


def hidden_faces(cage: Structure, hidings: Iterable[Hiding], level: int) -> Mask:
    """Which faces of a level descend from the cage's holes, or from faces that are hidden on the way."""
    hidden = cage.holes.repeat(cage.children_per_face(level))
    for hiding in hidings:
        _mark_descendants(hidden, level, hiding, cage)
    return hidden


class HoleCounter:
    """Takes a layout's hole edits in order, and turns each from one way of counting faces into the other."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._hidings: list[Hiding] = []
        # The faces hidden so far, at each level that has had an edit. Starting anew for each edit would be quadratic.
        self._hidden: dict[int, Mask] = {}

    def next_hiding(self, edit: HoleEdit) -> Hiding:
        """What `edit` hides if it comes next."""
        shown = np.flatnonzero(self._shown(edit.level))
        chosen = checked_indices(edit.faces, len(shown), f"A hole edit at level {edit.level}", "face")
        hiding = Hiding(edit.level, shown[chosen])
        self._hide(hiding)
        return hiding

    def next_edit(self, hiding: Hiding) -> HoleEdit:
        """The edit that does `hiding` if it comes next. It leaves out the faces that are hidden already."""
        is_shown = self._shown(hiding.level)
        number_among_shown = np.cumsum(is_shown) - 1
        faces = hiding.faces[is_shown[hiding.faces]]
        self._hide(hiding)
        return HoleEdit(hiding.level, number_among_shown[faces].tolist())

    def _shown(self, level: int) -> Mask:
        if level not in self._hidden:
            check_reach(self._layout.structure, level, MOST_CORNERS)
            self._hidden[level] = hidden_faces(self._layout.structure, self._hidings, level)
        return ~self._hidden[level]

    def _hide(self, hiding: Hiding) -> None:
        self._hidings.append(hiding)
        for level, hidden in self._hidden.items():
            _mark_descendants(hidden, level, hiding, self._layout.structure)


def _mark_descendants(hidden: Mask, level: int, hiding: Hiding, cage: Structure) -> None:
    """In a mask of the faces of `level`, set those that `hiding` hides."""
    if hiding.level == 0:  # the cage's faces may differ in their numbers of children
        hidden |= marked(hiding.faces, cage.surface.face_count).repeat(cage.children_per_face(level))
    elif hiding.level <= level:
        by_ancestor = hidden.reshape(-1, 4 ** (level - hiding.level))
        by_ancestor[hiding.faces] = True
