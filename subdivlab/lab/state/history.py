"""Undo and redo."""

from collections import deque

from subdivlab.mesh.mesh import Mesh

_MOST_STEPS, _MOST_BYTES = 500, 2**30


class History:
    """The cages before and after the present one. Cages share their tables, so a step costs about its points."""

    def __init__(self, cage: Mesh) -> None:
        self.present = cage
        self.past: deque[Mesh] = deque(maxlen=_MOST_STEPS)
        self.future: list[Mesh] = []
        self._gesture: object = None

    def record(self, cage: Mesh, gesture: object = None) -> None:
        """Make `cage` the present. Changes in a row with an equal `gesture`, as in one drag, are one step."""
        if gesture is None or gesture != self._gesture:
            self.past.append(self.present)
            while len(self.past) > 1 and sum(each.points.nbytes for each in self.past) > _MOST_BYTES:
                self.past.popleft()
        self.present, self._gesture = cage, gesture
        self.future.clear()

    def back(self) -> None:
        self.future.append(self.present)
        self.present, self._gesture = self.past.pop(), None

    def forward(self) -> None:
        self.past.append(self.present)
        self.present, self._gesture = self.future.pop(), None
