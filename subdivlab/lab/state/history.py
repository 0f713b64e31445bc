"""Undo and redo."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from subdivlab import Mesh
from subdivlab.lab.geometry import bounds
from subdivlab.lab.state.selection import NOTHING, Selection
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import layout_of

_MOST_STEPS = 500
_MOST_BYTES = 2**30

# The camera is fitted anew to a cage that has grown or shrunk by this factor, or moved by so many times its size.
_REFIT_SCALE = 4
_REFIT_SHIFT = 2


class Step(NamedTuple):
    """A cage, with all that must come back with it."""

    cage: Mesh
    original: Mesh  # as it was given or loaded. `reset` goes back to this
    subject: Mesh  # that the camera is fitted to
    pose: Reals  # the points of the frame on show. The cage's differ from them by what was moved by hand
    selection: Selection = NOTHING
    levels_dropped: int = 0  # by which the lab's level has fallen, as subdivision became part of the cage

    @classmethod
    def opening(cls, cage: Mesh) -> Step:
        """For a cage that has just been given or loaded."""
        return cls(cage, original=cage, subject=cage, pose=cage.points)

    def assigned(self, cage: Mesh) -> Step:
        """With a cage from outside the lab. Another model, or this one at another place or scale, is a new subject."""
        is_other = len(cage.points) != len(self.cage.points) or _differ_in_place_or_scale(cage, self.subject)
        pose = self.pose if cage.points is self.cage.points else cage.points
        return self._replace(cage=cage, subject=cage if is_other else self.subject, pose=pose)

    def posed(self, frame: Reals) -> Step:
        """With the points of a frame, to which is added all that was moved by hand."""
        by_hand = self.cage.points - self.pose if self.pose.shape == frame.shape else 0
        return self._replace(cage=self.cage.replace(points=frame + by_hand), pose=frame)


class History:
    """The steps before and after the present one."""

    def __init__(self, cage: Mesh) -> None:
        self.present = Step.opening(cage)
        self.past: deque[Step] = deque(maxlen=_MOST_STEPS)
        self.future: list[Step] = []
        self._last_gesture: object = None

    def record(self, step: Step, gesture: object = None) -> None:
        """Make `step` the present. Changes in a row with an equal `gesture`, as in one drag, are one step."""
        if gesture is None or gesture != self._last_gesture:
            self.past.append(self.present)
            while len(self.past) > 1 and self._bytes_of_past() > _MOST_BYTES:
                self.past.popleft()
        self.present = step
        self.future.clear()
        self._last_gesture = gesture

    def back(self) -> None:
        """Make the last step of the past the present."""
        self.future.append(self.present)
        self.present = self.past.pop()
        self._last_gesture = None

    def forward(self) -> None:
        """The reverse of `back`."""
        self.past.append(self.present)
        self.present = self.future.pop()
        self._last_gesture = None

    def _bytes_of_past(self) -> int:
        """Of points and faces. Cages share their faces until an operation changes those."""
        arrays = [array for step in self.past for array in (step.cage.points, layout_of(step.cage).polygons.corners)]
        return sum({id(array): array.nbytes for array in arrays}.values())


def _differ_in_place_or_scale(first: Mesh, second: Mesh) -> bool:
    """Whether a camera that is fitted to one mesh would show the other badly."""
    boxes = np.array([bounds(first.points), bounds(second.points)])  # (mesh, low or high, axis)
    smaller, larger = sorted((boxes[:, 1] - boxes[:, 0]).max(axis=1))
    shift = np.abs((boxes[0] - boxes[1]).mean(axis=0)).max()  # of the centre
    return larger > _REFIT_SCALE * smaller or shift > _REFIT_SHIFT * smaller
