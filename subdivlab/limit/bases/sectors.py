"""Subdivision around an irregular vertex whose rules no longer change.

A *sector* is a fan of faces about the vertex, up to any infinitely sharp edges. Its *ring* of points is

    [ the vertex | the far end of each spoke | the far corner of each quad | crease neighbours outside the sector ]

and subdivides by itself. A *leaf* is one face of a sector, seen with the vertex at (0, 0). One step turns it into
three regular patches and a leaf half its size (Stam 1998).
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.limit.bases.regular import SLOTS, Field, Point, field_of, spline_matrix, subdivided
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.rules.creases import CORNER, CREASE
from subdivlab.mesh.rules.weights import neighbour_weight

Entries = tuple[ArrayLike, ArrayLike, ArrayLike]

SPLINE_RINGS = 48  # a sample within 2**-SPLINE_RINGS of a leaf's vertex counts as the vertex
CLOSED, JOINED, OPEN = range(3)  # a sector ends at no sharp edge, at both sides of one, or at two

# The points of the ring that a leaf touches: a spoke (0) or a far corner (1), and its number from the leaf's own.
_NEAR: dict[int, dict[Point, tuple[int, int]]] = {
    4: {
        (1, 0): (0, 0),
        (0, 1): (0, 1),
        (1, 1): (1, 0),
        (0, -1): (0, -1),
        (-1, 0): (0, 2),
        (1, -1): (1, -1),
        (-1, 1): (1, 1),
    },
    3: {(1, 0): (0, 0), (0, 1): (0, 1), (1, -1): (0, -1), (-1, 1): (0, 2)},
}


def _patch_points(size: int, child: int) -> list[Point]:
    sign = -1 if (size, child) == (3, 3) else 1
    return [(x, y) for x, y in (ORIGINS[size][child] + sign * np.array(SLOTS[size])).tolist()]


def _beyond_ring(size: int, points: list[Point]) -> list[Point]:
    return [(x, y) for x, y in dict.fromkeys(points) if max(x, y, x + y if size == 3 else 0) > 1]


NEAR = {size: [(0, 0), *_NEAR[size]] for size in (3, 4)}
OUTER = {size: _beyond_ring(size, SLOTS[size]) for size in (3, 4)}  # a leaf's other control points
# OUTER again, and then the further points that a step gives and the three patches need.
FINE = {
    size: _beyond_ring(size, OUTER[size] + [p for k in (1, 2, 3) for p in _patch_points(size, k)]) for size in (3, 4)
}


class Sector(NamedTuple):
    """A kind of sector."""

    size: int  # sides of a face
    faces: int
    shape: int
    rule: int  # the vertex's, from mesh.creases

    @property
    def spokes(self) -> int:
        return self.faces + (self.shape == OPEN)

    @property
    def extras(self) -> int:
        """Neighbours on the vertex's crease that are not spokes, as at some non-manifold vertices."""
        return 2 - self.shape if self.rule == CREASE else 0

    @property
    def ring_size(self) -> int:
        return 1 + self.spokes + self.faces * (self.size == 4) + self.extras

    @property
    def tabulated(self) -> bool:
        """Whether powers of its matrix are worth keeping. Unless it is closed, each of its leaves has its own."""
        return self.faces <= (32 if self.shape == CLOSED else 12)

    def near(self, positions: Indices) -> Indices:
        """For the leaves at `positions`, where each point of NEAR is in the ring."""
        far, number = np.array(list(_NEAR[self.size].values())).T
        shifted = positions[:, None] + number
        places = np.where(far, 1 + self.spokes + shifted % self.faces, 1 + shifted % self.spokes)
        return np.pad(places, ((0, 0), (1, 0)))

    def sharp_sides(self, positions: Indices) -> Indices:
        """For the leaves at `positions`: 1 if the edge along x is sharp, plus 2 if that along y is."""
        return (self.shape != CLOSED) * ((positions == 0) + 2 * (positions == self.faces - 1))

    def ring_matrix(self) -> tuple[Indices, Indices, Reals]:
        """The rows, columns and weights of one step on the ring. Repeated entries add up."""
        k, positions = self.faces, np.arange(self.faces)
        made = [(1, 0), (0, 1), (1, 1)][: self.size - 1]
        masks = np.stack([step_matrix(self.size, sides, tuple(made)) for sides in range(4)])
        weights = masks[self.sharp_sides(positions), :, : len(NEAR[self.size])]
        weights[: k - (self.shape == OPEN), 1] = 0  # that spoke is the next leaf's first
        near = self.near(positions)
        entries: list[Entries] = [(near[:, 1 : 1 + len(made), None], near[:, None], weights)]

        extras = np.arange(self.ring_size - self.extras, self.ring_size)
        entries += [(extras, extras, 1 / 2), (extras, 0, 1 / 2)]
        if self.rule == CORNER:
            entries += [(0, 0, 1)]
        elif self.rule == CREASE:
            entries += [(0, 0, 3 / 4), (0, np.r_[[1, self.spokes][: self.shape], extras].astype(int), 1 / 8)]
        else:
            weight = neighbour_weight(k, self.size == 3)
            entries += [(0, 0, 1 - weight * k * (self.size - 2)), (0, 1 + positions, weight)]
            entries += [(0, near, weight * weights[:, 2])] if self.size == 4 else []
        return joined(entries)


def joined(entries: list[Entries]) -> tuple[Indices, Indices, Reals]:
    """The rows, columns and weights of a sparse matrix, from parts in which they broadcast against each other."""
    parts = [[array.ravel() for array in np.broadcast_arrays(*entry)] for entry in entries]
    rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, weights


def _mirrored(size: int, sharp_sides: int, points: list[Point]) -> Field:
    """Weights over `points`, with those beyond a leaf's sharp edges supplied as in `mirror_matrix`."""
    given = field_of(points)
    lean = int(size == 3)

    def field(x: int, y: int) -> Reals:
        if y < 0 and sharp_sides & 1:
            return given(x, 0) + given(x - lean, 0) - given(x - lean, 1)
        if x < 0 and sharp_sides & 2:
            return given(0, y) + given(0, y - lean) - given(1, y - lean)
        return given(x, y)

    return field


@cache
def step_matrix(size: int, sharp_sides: int, points: tuple[Point, ...]) -> Reals:
    """Some points of the next level, from a leaf's NEAR and OUTER points."""
    fine = subdivided(size, _mirrored(size, sharp_sides, NEAR[size] + OUTER[size]))
    return np.array([fine(*point) for point in points])


@cache
def patch_matrices(size: int, sharp_sides: int) -> Reals:
    """(3, 16, NEAR + FINE): the polynomials of a leaf's children 1 to 3, from points of the next level."""
    field = _mirrored(size, sharp_sides, NEAR[size] + FINE[size])
    return np.array([spline_matrix(size) @ [field(*p) for p in _patch_points(size, child)] for child in (1, 2, 3)])
