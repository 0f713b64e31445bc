"""A cage at the two levels that a lab needs: the one on show, and the one being edited."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from subdivlab import Mesh
from subdivlab.compute.profile import profile
from subdivlab.lab.state.refinement import Refinement, Settings, refine

INPUTS = (*Settings._fields, "edit_level")  # the traits of a state that decide its study


class Timing(NamedTuple):
    """Where the seconds of an update went. What `total` has beyond the other three is work on the host."""

    total: float
    compile: float
    kernels: float
    transfer: float


@dataclass(frozen=True)
class Study:
    """All that a state has computed. It never changes: a state swaps it for a new one, once that is complete."""

    shown: Refinement
    edited: Refinement | None  # None while the cage itself is edited
    timing: Timing

    @property
    def cage(self) -> Mesh:
        return self.shown.settings.cage

    @property
    def edit_level(self) -> int:
        return self.edited.settings.level if self.edited else 0

    @property
    def handles(self) -> Mesh:
        """The cage at `edit_level`."""
        return self.edited.mesh if self.edited else self.cage

    @property
    def inputs(self) -> dict[str, Any]:
        """The value of each of `INPUTS`."""
        return self.shown.settings._asdict() | {"edit_level": self.edit_level}

    def with_inputs(self, **changes: Any) -> Study:
        """The study with some of `INPUTS` changed."""
        inputs = self.inputs | changes
        edit_level = inputs.pop("edit_level")
        # The edit level is never past the level, so whichever was not asked for gives way.
        if "edit_level" in changes:
            inputs["level"] = max(inputs["level"], edit_level)
        else:
            edit_level = min(edit_level, inputs["level"])
        return make_study(Settings(**inputs), edit_level, self)


def make_study(settings: Settings, edit_level: int = 0, previous: Study | None = None) -> Study:
    """Refine a cage, with whatever of `previous` still holds."""
    start = time.perf_counter()
    with profile() as commands:
        shown = refine(settings, previous.shown if previous else None)
        _ = shown.normals  # computed here, so that they are timed and a failure refuses the whole change
        if edit_level == 0:
            edited = None
        elif edit_level == settings.level:
            edited = shown
        else:
            edited = refine(settings._replace(level=edit_level), previous.edited if previous else None)
    total = time.perf_counter() - start

    def seconds(kind: str) -> float:
        return sum(commands.totals(kind).values())

    return Study(shown, edited, Timing(total, seconds("compile"), seconds("kernel"), seconds("transfer")))
