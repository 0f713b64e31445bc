"""Undo and redo."""

from collections import deque

from subdivlab import Mesh

_MOST_STEPS = 500
_MOST_BYTES = 2**30


class History:
    """The cages before and after the present one. Cages share their topology, so a step costs about its points."""

    def __init__(self, cage: Mesh) -> None:
        self.present = cage
        self.past: deque[Mesh] = deque(maxlen=_MOST_STEPS)
        self.future: list[Mesh] = []
        self._last_gesture: object = None

    def record(self, cage: Mesh, gesture: object = None) -> None:
        """Make `cage` the present. Changes in a row with an equal `gesture`, as in one drag, are one step."""
        if gesture is None or gesture != self._last_gesture:
            self.past.append(self.present)
            while len(self.past) > 1 and sum(each.points.nbytes for each in self.past) > _MOST_BYTES:
                self.past.popleft()
        self.present = cage
        self.future.clear()
        self._last_gesture = gesture

    def back(self) -> None:
        """Make the last cage of the past the present."""
        self.future.append(self.present)
        self.present = self.past.pop()
        self._last_gesture = None

    def forward(self) -> None:
        """The reverse of `back`."""
        self.past.append(self.present)
        self.present = self.future.pop()
        self._last_gesture = None
