"""Box modelling in code: loft rings of vertices, cap them, and pull limbs out of faces."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.mesh import Mesh


def quads(numbers: Indices) -> Indices:
    """The cells of a table of vertex numbers."""
    return np.stack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]], axis=-1).reshape(-1, 4)


class Clay:
    """A cage of quads in the making. A *loop* is the vertex numbers of a closed path. Each face has a part's number."""

    def __init__(self) -> None:
        self.points: Reals = np.empty((0, 3))
        self.faces: Indices = np.empty((0, 4), int)
        self.parts: Indices = np.empty(0, int)
        self.creases: dict[tuple[int, int], float] = {}

    def add(self, points: ArrayLike) -> Indices:
        """Add (..., 3) points, and return their numbers in the same arrangement."""
        new = np.asarray(points, float)
        first = len(self.points)
        self.points = np.vstack([self.points, new.reshape(-1, 3)])
        return np.arange(first, len(self.points)).reshape(new.shape[:-1])

    def loft(self, loops: ArrayLike, part: int = 0) -> None:
        """Join each loop to the next. Seen from outside, loops run to the right and follow each other upward."""
        table = np.asarray(loops)
        closed = np.hstack([table, table[:, :1]])
        self._add_faces(quads(closed), part)

    def cap(self, loop: Indices, centre: ArrayLike | None = None, part: int = 0) -> None:
        """Close a counter-clockwise loop: of four vertices with one quad, or of more with quads about a `centre`."""
        if centre is None:
            self._add_faces(loop[None], part)
        else:
            centres = np.full(len(loop) // 2, self.add(centre))
            even, odd = loop[0::2], loop[1::2]
            self._add_faces(np.stack([centres, even, odd, np.roll(even, -1)], axis=1), part)

    def cut(self, loops: Indices, row: int, side: int) -> Indices:
        """Remove the face of a loft that starts at `loops[row, side]`, and return its rim.

        That runs through (row, side), (row, side + 1), (row + 1, side + 1) and (row + 1, side).
        """
        cell = loops[row : row + 2].take([side, side + 1], axis=1, mode="wrap")
        rim = quads(cell)[0]
        kept = (self.faces != rim).any(axis=1)
        self.faces = self.faces[kept]
        self.parts = self.parts[kept]
        return rim

    def limb(self, rim: Indices, sections: ArrayLike, part: int = 0) -> Indices:
        """Loft from a rim through (k, 4, 3) sections, close the end, and return all k + 1 loops."""
        loops = np.vstack([rim, self.add(sections)])
        self.loft(loops, part)
        self.cap(loops[-1], part=part)
        return loops

    def crease(self, loop: Indices, sharpness: float) -> None:
        """Sharpen the edges of a loop."""
        edges = zip(loop.tolist(), np.roll(loop, -1).tolist(), strict=True)
        self.creases |= dict.fromkeys(edges, sharpness)

    def mesh(self, **options: Any) -> Mesh:
        """The finished cage."""
        options.setdefault("creases", self.creases)
        return Mesh(self.points, self.faces, **options)

    def _add_faces(self, faces: Indices, part: int) -> None:
        self.faces = np.vstack([self.faces, faces])
        self.parts = np.append(self.parts, np.full(len(faces), part))
