"""What a cage's sharpness and hole edits make of each level."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, checked_indices
from subdivlab.mesh.attributes import Attribute, FaceVarying
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.edits.paths import check_reach
from subdivlab.mesh.layout import Layout, as_tags
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.seams import cut_open
from subdivlab.mesh.structure import Structure

_MOST_CORNERS = 2**27  # at the level of such an edit, whose topology is spelt out on the host


class Sharpening(NamedTuple):
    """A sharpness edit addressed by half-edges and corners, which do not depend on how vertices are numbered."""

    level: int
    halves: Indices
    edge_sharpness: Reals
    corners: Indices
    vertex_sharpness: Reals
    op: str


class Hiding(NamedTuple):
    """A hole edit, with faces numbered as if none were hidden."""

    level: int
    faces: Indices


class Stage(NamedTuple):
    """The structure that acts as the cage from `level` on."""

    level: int
    structure: Structure


class Hierarchy:
    """A layout with its sharpness and hole edits, checked and located."""

    def __init__(self, layout: Layout, edits: Sequence[SharpnessEdit | HoleEdit]) -> None:
        self.layout, self.edits = layout, list(edits)
        self.sharpenings: list[Sharpening] = []
        self.hidings: list[Hiding] = []
        self._stages: dict[tuple[Structure, int], Stage] = {}
        self._hidden: dict[int, tuple[int, Mask]] = {}  # by level: how many hidings are counted, and the mask
        for edit in self.edits:
            check_reach(layout.structure, edit.level, _MOST_CORNERS)
            if isinstance(edit, SharpnessEdit):
                self.sharpenings.append(_located(edit, layout.structure))
            else:
                shown = np.flatnonzero(~self.hidden(edit.level))
                faces = checked_indices(edit.faces, len(shown), f"A hole edit at level {edit.level}", "face")
                self.hidings.append(Hiding(edit.level, shown[faces]))

    def hidden(self, level: int) -> Mask:
        """Which faces of a level are holes."""
        structure = self.layout.structure
        if level in self._hidden:
            counted, hidden = self._hidden[level]
            hidden = hidden.copy()
        else:
            counted, hidden = 0, structure.holes.repeat(structure.children_per_face(level))
        for hiding in self.hidings[counted:]:
            if 0 < hiding.level <= level:
                hidden.reshape(-1, 4 ** (level - hiding.level))[hiding.faces] = True
            elif not hiding.level:
                hidden |= np.isin(np.arange(len(structure.holes)), hiding.faces).repeat(
                    structure.children_per_face(level)
                )
        if self.hidings:  # each hole edit asks, so starting anew would take quadratic time
            self._hidden[level] = len(self.hidings), hidden.copy()
        return hidden

    def hole_edit(self, level: int, faces: Indices) -> HoleEdit:
        """The edit that, coming next, hides `faces`, which are numbered as if none were hidden."""
        check_reach(self.layout.structure, level, _MOST_CORNERS)
        shown = ~self.hidden(level)
        return HoleEdit(level, (np.cumsum(shown) - 1)[faces[shown[faces]]].tolist())

    def stages(self, cage: Structure, level: int) -> list[Stage]:
        """The stages that take some channel's `cage` to `level`. A sharpness edit makes its level a new cage."""
        stages = [Stage(0, cage)]
        for start in sorted({each.level for each in self.sharpenings if each.level <= level}):
            if (cage, start) not in self._stages:
                fine = stages[-1].structure.refined(start - stages[-1].level)
                edits = [each for each in self.sharpenings if each.level == start]
                self._stages[cage, start] = Stage(start, sharpened(fine, edits))
            stages.append(self._stages[cage, start])
        return stages[1:] if len(stages) > 1 and not stages[1].level else stages

    def structure_at(self, cage: Structure, level: int) -> Structure:
        """Some channel's `cage` after `level` steps and the edits up to there."""
        start, last = self.stages(cage, level)[-1]
        fine = last.split_again(level - start).renumbered(cage, level)
        return replace(fine, holes=self.hidden(level))


def structural(edits: Sequence[AnyEdit], attributes: Mapping[str, Attribute]) -> list[SharpnessEdit | HoleEdit]:
    """The edits that change how later levels are made.

    Linear face-varying boundaries are refined as creases between pinned ends, which is the same until a value there is
    edited. So such an edit makes its level a new cage too, on which all values along them are pinned.
    """
    found = [edit for edit in edits if isinstance(edit, SharpnessEdit | HoleEdit)]
    linear = [
        name for name, each in attributes.items() if isinstance(each, FaceVarying) and each.linear == "boundaries"
    ]
    levels = {edit.level for edit in edits if isinstance(edit, Edit) and edit.attribute in linear and edit.level}
    return found + [SharpnessEdit(level) for level in sorted(levels)]


def sharpened(structure: Structure, edits: Sequence[Sharpening]) -> Structure:
    """`structure` with edits, addressed by its own half-edges and corners, applied in order."""
    surface, edge_tags, vertex_tags = structure.surface, structure.edge_tags.copy(), structure.vertex_tags.copy()
    for edit in edits:
        for tags, where, values in (
            (edge_tags, surface.sides[edit.halves] >> 1, edit.edge_sharpness),
            (vertex_tags, surface.corners[edit.corners], edit.vertex_sharpness),
        ):
            tags[where] = values if edit.op == "set" else (tags[where].clip(max=INFINITE) + values).clip(0)
    edited = replace(structure, edge_tags=edge_tags, vertex_tags=vertex_tags)
    if structure.seam_mode is None:
        return edited
    return cut_open(edited, structure.topology.corners, structure.topology.vertex_count, structure.seam_mode).structure


def _located(edit: SharpnessEdit, cage: Structure) -> Sharpening:
    surface = cage.refined(edit.level).surface
    tags = as_tags(edit.creases, edit.corners, surface.vertex_count, signed=True)
    halves = surface.half_at[tags.edges_in(surface, f"A sharpness edit at level {edit.level}")]
    corners = surface.corner_at[tags.vertices]
    used = corners >= 0
    return Sharpening(edit.level, halves, tags.pair_sharpness, corners[used], tags.vertex_sharpness[used], edit.op)
