"""Single-crease patches: those of a regular quad that has a straight, semi-sharp crease along one side.

Such a face is a B-spline along the crease, and across it a curve with one sharp point (Nießner, Loop and Greiner 2012).
So each of its patches is a matrix times the face's own 16 control points, and it needs no refined mesh.

        +-------+-------+
        |   0   |   1   |      The patches for a sharpness above 1, and up to 2. The cells of each depth are
        +---+---+---+---+      numbered toward growing u or v. The crease is at the bottom.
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
from subdivlab.mesh.rules.weights import SPLINE_EDGE_MASK, SPLINE_VERTEX_MASK, semi_sharp_vertex_mask

# A quad's sides are at v = 0, u = 1, v = 1 and u = 0.
_SIDES_ALONG_U = (0, 2)
_SIDES_AT_ONE = (1, 2)
# By the crease's side: the two children of a cell that touch the crease, and the other two, toward growing u or v.
_CHILDREN_AT_CREASE = np.array([[0, 1], [1, 2], [3, 2], [0, 3]])
_OTHER_CHILDREN = np.array([[3, 2], [0, 3], [0, 1], [1, 2]])


class SingleCrease(NamedTuple):
    """A kind of face."""

    side: int  # that the crease is on
    sharpness: float

    @property
    def depth(self) -> int:
        """The steps after which the crease is smooth."""
        return math.ceil(self.sharpness)

    @property
    def patch_count(self) -> int:
        """Each depth has one band of patches, and the last has another at the crease."""
        return _patches_above(self.depth + 1) + 2**self.depth

    def matrices(self) -> Reals:
        """(patches, slots, coefficients): from the face's control points to each patch's polynomial."""
        # For each patch and direction, a matrix from four control points to a cubic.
        along_bands, across_bands = [], []
        for depth, points in self._bands():
            if self.side in _SIDES_AT_ONE:  # the coordinate runs toward the crease, not away from it
                points = points[::-1, ::-1]
            along_band = _equal_parts(2**depth) @ B_SPLINE
            along_bands.append(along_band)
            across_bands.append(np.broadcast_to(B_SPLINE @ points, along_band.shape))
        along = np.concatenate(along_bands)
        across = np.concatenate(across_bands)
        in_u, in_v = (along, across) if self.side in _SIDES_ALONG_U else (across, along)

        # The tensor product, in which a curve's four points are at -1, 0, 1 and 2.
        i, j = np.transpose(POWERS[4])
        x, y = np.transpose(SLOTS[4])[..., None]
        return in_u[:, i, x + 1] * in_v[:, j, y + 1]

    def add_to_tree(self, tree: Quadtree, slots: Indices, depths: Indices, numbers: Indices) -> None:
        """Make the subtrees of the faces at `slots` and `depths`, whose patches have the (faces, patches) `numbers`."""
        face_count = len(slots)
        at_crease = slots[:, None]  # (faces, cells): the slots of the cells that touch the crease
        for depth in range(1, self.depth + 1):
            parent_depths = (depths + depth - 1).repeat(at_crease.shape[1])
            first_children = tree.divide(at_crease.ravel(), parent_depths)[:, None]
            at_crease = (first_children + _CHILDREN_AT_CREASE[self.side]).reshape(face_count, -1)
            others = first_children + _OTHER_CHILDREN[self.side]
            band = numbers[:, _patches_above(depth) : _patches_above(depth + 1)]
            tree.set(others.ravel(), entry(band, depths[:, None] + depth, EntryKind.REGULAR).ravel())
        last_band = numbers[:, _patches_above(self.depth + 1) :]
        tree.set(at_crease.ravel(), entry(last_band, depths[:, None] + self.depth, EntryKind.REGULAR).ravel())

    def _bands(self) -> list[tuple[int, Reals]]:
        """Each band's depth, and its four B-spline points across the crease as weights on the face's own four."""
        bands: list[tuple[int, Reals]] = []
        at_crease = np.eye(4)
        for depth in range(1, self.depth + 1):
            halved = _step_across(self.sharpness - depth + 1) @ at_crease
            at_crease = halved[:4]
            bands.append((depth, halved[1:]))
        bands.append((self.depth, at_crease))
        return bands


def _patches_above(depth: int) -> int:
    """How many patches the depths before this one have: 2 + 4 + 8 + ..."""
    return 2**depth - 2


def _step_across(sharpness: float) -> Reals:
    """(5, 4): one step on four points of a curve that crosses the crease. Before and after, that is at the second."""
    step = np.zeros((5, 4))
    step[0, 0:2] = SPLINE_EDGE_MASK
    step[1, 0:3] = semi_sharp_vertex_mask(sharpness)
    step[2, 1:3] = SPLINE_EDGE_MASK
    step[3, 1:4] = SPLINE_VERTEX_MASK
    step[4, 2:4] = SPLINE_EDGE_MASK
    return step


@cache
def _equal_parts(count: int) -> Reals:
    """(count, 4, 4): from a cubic's coefficients to those on each of `count` equal parts of its range.

    This is the binomial expansion of (start + s / count)**old in the powers s**new.
    """
    new, old = np.mgrid[:4, :4]
    binomials = np.vectorize(math.comb)(old, new)
    starts = np.arange(count)[:, None, None] / count
    return binomials * starts ** (old - new).clip(0) / count**new
