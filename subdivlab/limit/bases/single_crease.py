"""The patches of a regular quad that has a straight crease of finite sharpness along one side.

Such a face is a B-spline along the crease, and across it a curve with one sharp point (Nießner, Loop and Greiner 2012).
So each of its patches is a matrix times the face's own 16 control points, and it needs no refined mesh.

        +-------+-------+
        |   0   |   1   |      The patches for a sharpness above 1, and up to 2. The cells of each depth are
        +---+---+---+---+      numbered toward growing u or v.
        | 2 | 3 | 4 | 5 |
        +---+---+---+---+
        | 6 | 7 | 8 | 9 |
        +===+===+===+===+
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from subdivlab.limit.bases.regular import B_SPLINE, POWERS, SLOTS
from subdivlab.limit.table.quadtree import EntryKind, Quadtree, entry
from subdivlab.mesh.arrays import Indices, Reals

# By the crease's side: the children beside it, and then the others.
_CHILDREN = np.array([[[0, 1], [3, 2]], [[1, 2], [0, 3]], [[3, 2], [0, 1]], [[0, 3], [1, 2]]])


class Strip(NamedTuple):
    """A kind of face."""

    side: int
    sharpness: float

    @property
    def depth(self) -> int:
        return math.ceil(self.sharpness)

    @property
    def patch_count(self) -> int:
        return 3 * 2**self.depth - 2

    def matrices(self) -> Reals:
        """(patches, slots, 16): from the face's control points to each patch's polynomial."""
        points, along, across = np.eye(4), [], []  # the four points that cross the crease, which is at the second
        for depth in range(1, self.depth + 1):
            share = min(self.sharpness - depth + 1, 1)
            step = np.array(
                [[4, 4, 0, 0], [1 - share, 6 + 2 * share, 1 - share, 0], [0, 4, 4, 0], [0, 1, 6, 1], [0, 0, 4, 4]]
            )
            halves = step / 8 @ points
            points = halves[:4]
            for curve in [halves[1:], points][: 1 + (depth == self.depth)]:
                along.append(_parts(2**depth) @ B_SPLINE)
                across.append(
                    np.broadcast_to(B_SPLINE @ (curve[::-1, ::-1] if self.side in (1, 2) else curve), along[-1].shape)
                )
        u, v = (np.concatenate(each) for each in ((across, along) if self.side % 2 else (along, across)))
        (i, j), (x, y) = np.transpose(POWERS[4]), np.transpose(SLOTS[4])[..., None] + 1
        return u[:, i, x] * v[:, j, y]

    def plant(self, tree: Quadtree, slots: Indices, depths: Indices, numbers: Indices) -> None:
        """Grow the subtrees of faces at `slots`, whose patches have (faces, patches) `numbers`."""
        slots, depths, (near, far) = slots[:, None], depths[:, None], _CHILDREN[self.side]
        for depth in range(1, self.depth + 1):
            first = tree.divide(slots.ravel(), depths.repeat(slots.shape[1]) + depth - 1).reshape(*slots.shape, 1)
            slots, cells = (first + near).reshape(len(slots), -1), slice(2**depth - 2, 2 * 2**depth - 2)
            tree.set((first + far).ravel(), entry(numbers[:, cells], depths + depth, EntryKind.REGULAR).ravel())
        tree.set(slots.ravel(), entry(numbers[:, -slots.shape[1] :], depths + self.depth, EntryKind.REGULAR).ravel())


@cache
def _parts(count: int) -> Reals:
    """(count, 4, 4): from a cubic's coefficients to those on each of `count` equal parts of its range."""
    new, old = np.mgrid[:4, :4]
    binomials = np.array([[1, 1, 1, 1], [0, 1, 2, 3], [0, 0, 1, 3], [0, 0, 0, 1]])
    return binomials * (np.arange(count)[:, None, None] / count) ** (old - new).clip(0) / count**new
