"""Subdivision around an extraordinary vertex whose rules no longer change.

A *sector* is a fan of faces about the vertex, up to any infinitely sharp edges. The edges that leave the vertex are its
*spokes*. Its *ring* of points is

    [ the vertex | the far end of each spoke | the far corner of each quad | crease neighbours outside the sector ]

and one step makes the next level's ring from this ring alone.

An *extraordinary patch* is one face of a sector, at some *position* in the fan. It is seen with the vertex at (0, 0).
One step turns it into three regular patches, which are a *spline ring*, and an extraordinary patch of half the size
(Stam 1998). For a quad, its points are:

                                     3    F   F   F   F   F        N  NEAR: those of the ring that it touches
     2    O   O   O   O              2    F   F---F---F   F
                                              | 3 | 2 |            O  OUTER: its other control points
     1    N   N---N   O              1    N   N---N---F   F
              |   |                           |   | 1 |            F  FINE: OUTER at the next level, and the
     0    N   N---N   O              0    N   N---N---F   F           further points that the children need

    -1        N   N   O             -1        N   N   F   F
         -1   0   1   2                  -1   0   1   2   3

          before a step                       after it
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.limit.bases.regular import SLOTS, GridPoint, GridWeights, given_points, spline_matrix, subdivided
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.rules.creases import CORNER, CREASE
from subdivlab.mesh.rules.weights import SPLINE_EDGE_MASK, SPLINE_VERTEX_MASK, neighbour_weight

# Part of a sparse matrix: rows, columns and weights that broadcast against each other.
SparsePart = tuple[ArrayLike, ArrayLike, ArrayLike]

SPLINE_RINGS = 48  # of an extraordinary patch. A sample within 2**-SPLINE_RINGS of the vertex counts as the vertex
RING_CHILDREN = (1, 2, 3)  # the children that make a spline ring. Child 0 is at the vertex
PATCHES_PER_RING = len(RING_CHILDREN)


class SectorShape(IntEnum):
    """The infinitely sharp edges that bound a sector."""

    CLOSED = 0  # none
    DART = 1  # the same one at both its ends
    OPEN = 2  # two


CLOSED, DART, OPEN = SectorShape

# The bits of `sharp_sides`: which of an extraordinary patch's two spokes are infinitely sharp.
SHARP_ALONG_X = 1
SHARP_ALONG_Y = 2
SHARP_SIDE_CASES = 4

# The most faces for which powers of the subdivision matrix are kept. The patches of a closed sector all share one set
# of powers, but in any other each position has its own.
MOST_FACES_IF_CLOSED = 32
MOST_FACES_OTHERWISE = 12

_VERTEX = 0  # its place in the ring
_FIRST_SPOKE = 1

# The points of the ring that a patch touches, each with its number counted from the patch's own spoke or face.
_NEAR_SPOKES = {
    4: {(1, 0): 0, (0, 1): 1, (0, -1): -1, (-1, 0): 2},
    3: {(1, 0): 0, (0, 1): 1, (1, -1): -1, (-1, 1): 2},
}
_NEAR_FAR_CORNERS = {(1, 1): 0, (1, -1): -1, (-1, 1): 1}  # of quads
NEAR = {
    4: [(0, 0), (1, 0), (0, 1), (1, 1), (0, -1), (-1, 0), (1, -1), (-1, 1)],
    3: [(0, 0), (1, 0), (0, 1), (1, -1), (-1, 1)],
}


def _control_points_of_child(sides: int, child: int) -> list[GridPoint]:
    """In the grid of the next level. A triangle's child 3 is upside down."""
    direction = -1 if sides == 3 and child == 3 else 1
    points = ORIGINS[sides][child] + direction * np.array(SLOTS[sides])
    return [(x, y) for x, y in points.tolist()]


def _beyond_ring(sides: int, points: list[GridPoint]) -> list[GridPoint]:
    """Those of `points` that are more than one face from the vertex, each once and in their order."""
    distinct = dict.fromkeys(points)
    if sides == 4:
        return [(x, y) for x, y in distinct if max(x, y) > 1]
    return [(x, y) for x, y in distinct if max(x, y, x + y) > 1]


def _fine_points(sides: int) -> list[GridPoint]:
    of_children = [point for child in RING_CHILDREN for point in _control_points_of_child(sides, child)]
    return _beyond_ring(sides, SLOTS[sides] + of_children)


OUTER = {sides: _beyond_ring(sides, SLOTS[sides]) for sides in (3, 4)}
FINE = {sides: _fine_points(sides) for sides in (3, 4)}  # it starts with OUTER


class Sector(NamedTuple):
    """A kind of sector."""

    sides: int  # of a face
    faces: int
    shape: int  # CLOSED, DART or OPEN
    rule: int  # the vertex's: SMOOTH, CREASE or CORNER

    @property
    def spokes(self) -> int:
        return self.faces + 1 if self.shape == OPEN else self.faces

    @property
    def far_corners(self) -> int:
        return self.faces if self.sides == 4 else 0

    @property
    def sharp_spokes(self) -> list[int]:
        """Where the far ends of the infinitely sharp spokes are in the ring."""
        last_spoke = _FIRST_SPOKE + self.spokes - 1
        return {CLOSED: [], DART: [_FIRST_SPOKE], OPEN: [_FIRST_SPOKE, last_spoke]}[SectorShape(self.shape)]

    @property
    def extras(self) -> int:
        """How many of a crease vertex's two crease neighbours are outside the sector, as at non-manifold vertices."""
        return 2 - len(self.sharp_spokes) if self.rule == CREASE else 0

    @property
    def ring_size(self) -> int:
        return 1 + self.spokes + self.far_corners + self.extras

    def spoke_places(self, numbers: Indices) -> Indices:
        """Where the far ends of some spokes are in the ring. The numbers wrap around."""
        return _FIRST_SPOKE + numbers % self.spokes

    def far_corner_places(self, numbers: Indices) -> Indices:
        """Where the far corners of some quads are in the ring. The numbers wrap around."""
        return _FIRST_SPOKE + self.spokes + numbers % self.faces

    def extra_places(self) -> Indices:
        """Where the crease neighbours outside the sector are in the ring."""
        return np.arange(self.ring_size - self.extras, self.ring_size)

    def near(self, positions: Indices) -> Indices:
        """(positions, NEAR): for the patches at `positions`, where each point of NEAR is in the ring."""
        places = np.full((len(positions), len(NEAR[self.sides])), _VERTEX)
        for column, point in enumerate(NEAR[self.sides]):
            if point in _NEAR_SPOKES[self.sides]:
                places[:, column] = self.spoke_places(positions + _NEAR_SPOKES[self.sides][point])
            elif point in _NEAR_FAR_CORNERS:
                places[:, column] = self.far_corner_places(positions + _NEAR_FAR_CORNERS[point])
        return places

    def sharp_sides(self, positions: Indices) -> Indices:
        """For the patches at `positions`, the bits that say which of their two spokes are sharp."""
        if self.shape == CLOSED:
            return np.zeros(len(positions), int)
        along_x = np.where(positions == 0, SHARP_ALONG_X, 0)
        along_y = np.where(positions == self.faces - 1, SHARP_ALONG_Y, 0)
        return along_x + along_y

    def ring_matrix(self) -> tuple[Indices, Indices, Reals]:
        """The rows, columns and weights of one step on the ring. Repeated entries add up."""
        positions = np.arange(self.faces)
        near = self.near(positions)

        # Each face makes the new points at its corners other than the vertex. They follow the vertex in NEAR.
        made = NEAR[self.sides][1 : self.sides]
        by_case = step_matrices(self.sides, tuple(made))
        weights = by_case[self.sharp_sides(positions), :, : len(NEAR[self.sides])]  # (faces, made, NEAR)
        # But its spoke along y is the next face's spoke along x, and must be made only once.
        has_next_face = positions + 1 < self.faces if self.shape == OPEN else np.ones(self.faces, bool)
        weights[has_next_face, made.index((0, 1))] = 0
        rows = near[:, 1 : self.sides]
        parts: list[SparsePart] = [(rows[:, :, None], near[:, None], weights)]

        extras = self.extra_places()
        parts.append((extras, extras, SPLINE_EDGE_MASK[0]))
        parts.append((extras, _VERTEX, SPLINE_EDGE_MASK[1]))

        if self.rule == CORNER:
            parts.append((_VERTEX, _VERTEX, 1))
        elif self.rule == CREASE:
            neighbour, own, _ = SPLINE_VERTEX_MASK
            parts.append((_VERTEX, _VERTEX, own))
            parts.append((_VERTEX, np.array([*self.sharp_spokes, *extras]), neighbour))
        else:
            weight = neighbour_weight(self.faces, triangles=self.sides == 3)
            parts.append((_VERTEX, _VERTEX, 1 - weight * (self.faces + self.far_corners)))
            parts.append((_VERTEX, self.spoke_places(positions), weight))
            if self.sides == 4:
                face_points = weights[:, made.index((1, 1))]
                parts.append((_VERTEX, near, weight * face_points))
        return sparse_entries(parts)


def sparse_entries(parts: list[SparsePart]) -> tuple[Indices, Indices, Reals]:
    """The rows, columns and weights of a sparse matrix, as three flat arrays."""
    rows, columns, weights = [], [], []
    for part in parts:
        part_rows, part_columns, part_weights = np.broadcast_arrays(*part)
        rows.append(part_rows.ravel())
        columns.append(part_columns.ravel())
        weights.append(part_weights.ravel())
    return np.concatenate(rows), np.concatenate(columns), np.concatenate(weights)


@cache
def step_matrices(sides: int, points: tuple[GridPoint, ...]) -> Reals:
    """(sharp_sides, points, NEAR + OUTER): some points of the next level, from a patch's control points."""
    matrices = []
    for sharp_sides in range(SHARP_SIDE_CASES):
        fine = subdivided(sides, _with_phantom_points(sides, sharp_sides, NEAR[sides] + OUTER[sides]))
        matrices.append([fine(x, y) for x, y in points])
    return np.array(matrices)


@cache
def spline_ring_matrices(sides: int, sharp_sides: int) -> Reals:
    """(RING_CHILDREN, coefficients, NEAR + FINE): the polynomials of a spline ring, from points of the next level."""
    grid = _with_phantom_points(sides, sharp_sides, NEAR[sides] + FINE[sides])
    matrices = []
    for child in RING_CHILDREN:
        control_points = [grid(x, y) for x, y in _control_points_of_child(sides, child)]
        matrices.append(spline_matrix(sides) @ control_points)
    return np.array(matrices)


def _with_phantom_points(sides: int, sharp_sides: int, points: list[GridPoint]) -> GridWeights:
    """The grid of `points`, with those beyond a patch's sharp spokes supplied as in `regular.mirror_matrix`."""
    given = given_points(points)
    shear = 1 if sides == 3 else 0  # with triangles a phantom point completes a parallelogram, with quads a line

    def weights(x: int, y: int) -> Reals:
        if y < 0 and sharp_sides & SHARP_ALONG_X:
            return given(x, 0) + given(x - shear, 0) - given(x - shear, 1)
        if x < 0 and sharp_sides & SHARP_ALONG_Y:
            return given(0, y) + given(0, y - shear) - given(1, y - shear)
        return given(x, y)

    return weights
