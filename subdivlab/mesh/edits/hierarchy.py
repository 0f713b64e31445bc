"""What a cage's sharpness and hole edits make of each level.

These two kinds are *structural*: they change how later levels are made. A sharpness edit makes its level a new cage,
from which refinement starts again. The levels from one such cage to the next are a *stage*:

    level   0 ----- 1 ----- 2 ----- 3 ----- 4
            the cage        a sharpness edit
            '-- stage 0 ---''-- stage 1 ----'
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from subdivlab.caching import memoized
from subdivlab.mesh.arrays import Mask
from subdivlab.mesh.attributes import Attribute, FaceVarying
from subdivlab.mesh.edits.hiding import MOST_CORNERS, Hiding, HoleCounter, hidden_faces
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.edits.paths import check_reach
from subdivlab.mesh.edits.sharpening import Sharpening, sharpened, sharpening_of
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.structure import Structure


class Hierarchy:
    """A layout with its structural edits: `edits` as they were given, and `located` once they are checked."""

    def __init__(self, layout: Layout, edits: Sequence[SharpnessEdit | HoleEdit]) -> None:
        sharpenings = []
        hidings = []
        holes = HoleCounter(layout)
        for edit in edits:
            if isinstance(edit, SharpnessEdit):
                check_reach(layout.structure, edit.level, MOST_CORNERS)
                sharpenings.append(sharpening_of(edit, layout.structure))
            else:
                hidings.append(holes.next_hiding(edit))
        self.layout = layout
        self.edits = list(edits)
        self.located = LocatedEdits(sharpenings, hidings)


class Stage(NamedTuple):
    """The structure that acts as the cage from `level` on."""

    level: int
    structure: Structure


@dataclass(frozen=True, eq=False)
class LocatedEdits:
    """Structural edits by corners and faces, which all of a mesh's channels share.

    In each method, `cage` is the structure of any one of those channels.
    """

    sharpenings: Sequence[Sharpening] = ()
    hidings: Sequence[Hiding] = ()

    def hidden(self, cage: Structure, level: int) -> Mask:
        """Which faces of a level are holes."""
        return hidden_faces(cage, self.hidings, level)

    def stages(self, cage: Structure, level: int) -> list[Stage]:
        """The stages that take `cage` to `level`. The first starts at level 0, and the last may start at `level`."""
        edited_levels = {each.level for each in self.sharpenings if each.level <= level}
        stages = [self._edited_stage(cage, start) for start in sorted(edited_levels)]
        return stages if 0 in edited_levels else [Stage(0, cage), *stages]

    def structure_at(self, cage: Structure, level: int) -> Structure:
        """`cage` after `level` steps and the edits up to there, numbered as `cage.numbering(level)` says."""
        last = self.stages(cage, level)[-1]
        fine = last.structure.split_again(level - last.level).renumbered(cage, level)
        return replace(fine, holes=self.hidden(cage, level))

    @memoized
    def _edited_stage(self, cage: Structure, start: int) -> Stage:
        """The stage that starts at the level of some sharpness edits."""
        unedited = cage
        if start > 0:
            previous = self.stages(cage, start - 1)[-1]
            unedited = previous.structure.refined(start - previous.level)
        return Stage(start, sharpened(unedited, [each for each in self.sharpenings if each.level == start]))


def structural(edits: Sequence[AnyEdit], attributes: Mapping[str, Attribute]) -> list[SharpnessEdit | HoleEdit]:
    """The structural edits among `edits`, and an empty sharpness edit wherever a value edit needs a new stage.

    Under linear="boundaries", only the cage's values on a face-varying boundary are pinned. Those that refinement adds
    follow the crease rule, which interpolates linearly only while they are evenly spaced. A value edit spoils that.
    So a new stage starts there, which pins all the boundary's values of that level.
    """
    with_linear_boundaries = {
        name for name, each in attributes.items() if isinstance(each, FaceVarying) and each.linear == "boundaries"
    }
    levels = {edit.level for edit in edits if isinstance(edit, Edit) and edit.attribute in with_linear_boundaries}
    new_stages = [SharpnessEdit(level) for level in sorted(levels) if level > 0]
    return [edit for edit in edits if isinstance(edit, SharpnessEdit | HoleEdit)] + new_stages
