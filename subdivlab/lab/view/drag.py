"""Turning the pointer's travel into a move, a turn or a scaling of the selection."""

import numpy as np

from subdivlab.lab.geometry import unit
from subdivlab.lab.picture.viewpoint import StageTransform
from subdivlab.lab.state.moving import Grasp, direction_of
from subdivlab.lab.state.state import State
from subdivlab.lab.view.input import Pointer
from subdivlab.mesh.arrays import Reals

_LEAST_ARM = 40  # pixels: a press nearer to the centre turns and scales as if it were this far away
_LEAST_FACTOR = 0.02
_LEAST_SIDEWAYS = 0.05  # of an axis's squared length. Along one that points at the eye, a move would have no bound


class Drag:
    """Begins at `start`, on the model's point `anchor`. The state's tool and lock of that moment hold to the end."""

    def __init__(self, state: State, stage: StageTransform, start: Pointer, anchor: Reals) -> None:
        self._grasp = Grasp(state, state.selected, anchor)
        self._tool = state.tool
        self._direction = None if state.lock is None else direction_of(state, state.lock)
        self._stage = stage
        self._start = start
        self._anchor = stage.place(anchor)
        _, _, self._back = start.eye.axes
        self._pressed = start.ray.on_plane(self._anchor, self._back)

    def follow(self, pointer: Pointer) -> None:
        if self._tool == "move":
            self._move(pointer)
        elif self._tool == "turn":
            self._turn(pointer)
        else:
            self._scale(pointer)

    def _move(self, pointer: Pointer) -> None:
        """The anchor stays under the pointer, or as near to it as the lock allows."""
        shift = pointer.ray.on_plane(self._anchor, self._back) - self._pressed
        offset = self._stage.radius * self._in_model(shift)
        if self._direction is not None:
            sight = self._in_model(self._start.ray.direction)
            sideways = self._direction - (self._direction @ sight) * sight
            offset = self._direction * (offset @ sideways) / max(float(sideways @ sideways), _LEAST_SIDEWAYS)
        self._grasp.move(offset)

    def _turn(self, pointer: Pointer) -> None:
        """By the angle that the pointer has gone round the centre: about the lock, or else the line of sight."""
        (old_x, old_y), (new_x, new_y) = self._arms(pointer)
        angle = np.arctan2(new_y, new_x) - np.arctan2(old_y, old_x)
        toward_eye = self._in_model(self._back)
        axis = toward_eye if self._direction is None else self._direction
        self._grasp.turn(angle if axis @ toward_eye >= 0 else -angle, axis)

    def _scale(self, pointer: Pointer) -> None:
        old, new = self._arms(pointer)
        self._grasp.scale(max(float(new @ old / (old @ old)), _LEAST_FACTOR), self._direction)

    def _arms(self, pointer: Pointer) -> tuple[Reals, Reals]:
        """In the view, from the selection's centre to the pointer: at the start, and now."""
        start = self._start
        arm: Reals = start.at - start.eye.project(self._stage.place(self._grasp.centre))[:2]
        least = _LEAST_ARM * start.pixel
        if np.linalg.norm(arm) < least:
            is_at_centre = np.linalg.norm(arm) < least / 4
            arm = least * (np.array([1.0, 0]) if is_at_centre else unit(arm))
        return arm, arm + pointer.at - start.at

    def _in_model(self, vector: Reals) -> Reals:
        """From the stage's axes to the model's."""
        return self._stage.turn @ vector
