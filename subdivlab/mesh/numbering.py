"""The numbers of a refined mesh's vertices and faces, as formulas. kernels/numbering.cl has the same ones.

With each edge of the cage cut into n parts, vertices are numbered

    [ the cage's vertices | n - 1 points inside each edge | points inside faces ]

A `Grid` covers a cage of quads (for Loop, of triangles) and a `Pinwheel` any other. Child k of face f is face 4f + k,
hidden faces included, except that a pinwheel's first step makes face h from the cage's corner h.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.topology import Counts, Topology

# By the number of sides: a face's corners, which are also its children's origins. The middle triangle's is last.
ORIGINS = {4: np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), 3: np.array([[0, 0], [1, 0], [0, 1], [1, 1]])}


class RefinedCounts(NamedTuple):
    """How many elements of each kind a refined mesh has."""

    vertices: int
    faces: int
    corners: int


def refined_counts(counts: Counts, triangles: bool, level: int) -> RefinedCounts:
    """The numbers of vertices, faces and corners after `level` steps, from a topology's `counts`."""
    vertices, edges, faces, corners = counts
    for _ in range(level):
        vertices, edges = vertices + edges + (0 if triangles else faces), 2 * edges + corners
        faces, corners = 4 * faces if triangles else corners, 4 * corners
    return RefinedCounts(vertices, faces, corners)


@dataclass(frozen=True)
class Grid:
    """Each face of `cage` is a grid of n cells a side, whose inner points go row by row. Level 0 takes any faces."""

    cage: Topology
    level: int

    @property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.counts, self._size == 3, self.level).vertices

    def vertices_at(self, corners: Indices) -> Indices:
        """The vertex at each of the given corners of the refined mesh."""
        if not self.level:
            return self.cage.corners[corners]
        face, within = np.divmod(corners.astype(np.int64), self._size * 4**self.level)
        return self._vertex(face, *_position(within, self._size, self.level))

    def all_corners(self) -> Indices:
        """The vertex at every corner of the refined mesh."""
        if not self.level:
            return self.cage.corners
        n = 1 << self.level
        x, y = _position(np.arange(self._size * n**2), self._size, self.level)
        places, inverse = np.unique(y * (n + 1) + x, return_inverse=True)
        y, x = np.divmod(places, n + 1)
        return self._vertex(np.arange(self.cage.face_count)[:, None], x, y).astype(np.int32).take(inverse, 1).ravel()

    def corners_at(self, vertices: Indices) -> Indices:
        """One corner of the refined mesh at each vertex, or -1 where no face uses it."""
        if not self.level:
            return self.cage.corner_at[vertices]
        n, size = 1 << self.level, self._size
        half, step, beyond = _on_edges(self.cage, n, vertices)
        face, k = np.divmod(half, size)
        point = ORIGINS[size][k] * (n - step)[:, None] + ORIGINS[size][(k + 1) % size] * step[:, None]
        if (inside := beyond >= 0).any():
            face[inside], offset = np.divmod(beyond[inside], self._inner_count)
            row_starts = self._inner(np.ones(1, int), np.arange(1, n))
            row = np.searchsorted(row_starts, offset, side="right")
            point[inside] = np.stack([offset - row_starts[row - 1] + 1, row], axis=1)
        return np.where(inside | (half >= 0), _corner(face, point, size, self.level), -1)

    @property
    def _size(self) -> int:
        return self.cage.polygons.size

    @property
    def _inner_count(self) -> int:
        n = 1 << self.level
        return (n - 1) * (n - 2) // 2 if self._size == 3 else (n - 1) ** 2

    def _inner(self, x: Indices, y: Indices) -> Indices:
        return (y - 1) * ((1 << self.level) - 1) + x - 1 - (self._size == 3) * (y * (y - 1) // 2)

    def _vertex(self, face: Indices, x: Indices, y: Indices) -> Indices:
        cage, n = self.cage, 1 << self.level
        if self._size == 3:
            on_side, steps = [(y == 0) & (x < n), (x + y == n) & (y < n), x == 0], [x, y, n - y]
        else:
            on_side = [(y == 0) & (x < n), (x == n) & (y < n), (y == n) & (x > 0), x == 0]
            steps = [x, y, n - x, n - y]
        k, step = np.select(on_side, list(range(self._size)), -1), np.select(on_side, steps, -1)
        inside = _first_inside(cage, n) + face * self._inner_count + self._inner(x, y)
        return np.where(k < 0, inside, _along(cage, n, cage.sides[face * self._size + k.clip(0)], step))


@dataclass(frozen=True)
class Pinwheel:
    """Each corner of `cage` is a grid of m = n / 2 cells a side. The level is 1 or more.

        (0, m) o . . . o the face's centre     Points inside faces are the centres, and then a block for each corner:
               | . . . :                       the dots, row by row. The colons are the top row of the next corner's.
               | . . . :
    the corner o-------o (m, 0), halfway along its half-edge
    """

    cage: Topology
    level: int

    @property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.counts, False, self.level).vertices

    def vertices_at(self, corners: Indices) -> Indices:
        """The vertex at each of the given corners of the refined mesh."""
        half, within = np.divmod(corners.astype(np.int64), 4 * self._m**2)
        return self._vertex(
            half, *_turned(*_position(within, 4, self.level - 1), self.cage.polygons.turns[half], self._m)
        )

    def all_corners(self) -> Indices:
        """The vertex at every corner of the refined mesh."""
        m, turns = self._m, self.cage.polygons.turns
        y, x = np.divmod(np.arange((m + 1) ** 2), m + 1)
        vertices = self._vertex(np.arange(len(turns))[:, None], x, y).astype(np.int32)
        corners, position = (
            np.empty((len(turns), 4 * m**2), np.int32),
            _position(np.arange(4 * m**2), 4, self.level - 1),
        )
        for turn in np.unique(turns):
            x, y = _turned(*position, turn, m)
            corners[turns == turn] = vertices[turns == turn].take(y * (m + 1) + x, 1)
        return corners.ravel()

    def corners_at(self, vertices: Indices) -> Indices:
        """One corner of the refined mesh at each vertex, or -1 where no face uses it."""
        m, faces = self._m, self.cage.polygons
        half, step, beyond = _on_edges(self.cage, 2 * m, vertices)
        block, offset = np.divmod(beyond - len(faces), max(m * (m - 1), 1))
        row, column = np.divmod(offset, max(m - 1, 1))
        cases = [beyond >= len(faces), beyond >= 0, step > m]
        half = np.select(cases, [block, faces.starts[beyond.clip(0, len(faces))], faces.next[half]], half)
        x, y = np.select(cases, [column + 1, m, 0], step), np.select(cases, [row + 1, m, 2 * m - step], 0)
        point = np.stack(_turned(x, y, -faces.turns[half] & 3, m), axis=1)
        return np.where(half >= 0, _corner(half, point, 4, self.level - 1), -1)

    @property
    def _m(self) -> int:
        return 1 << (self.level - 1)

    def _vertex(self, half: Indices, x: Indices, y: Indices) -> Indices:
        cage, faces, m = self.cage, self.cage.polygons, self._m
        side = np.where(y == 0, cage.sides[half], cage.sides[faces.previous[half]] ^ 1)
        centres, right = _first_inside(cage, 2 * m), x == m
        block = centres + len(faces) + np.where(right, faces.next[half], half).astype(np.int64) * m * (m - 1)
        inside = block + np.where(right, (m - 1) ** 2 + y - 1, (y - 1) * (m - 1) + x - 1)
        inside = np.where(right & (y == m), centres + faces.face_of[half], inside)
        return np.where((x == 0) | (y == 0), _along(cage, 2 * m, side, x + y), inside)


Numbering: TypeAlias = Grid | Pinwheel


def translated(vertices: Indices, source: Numbering, target: Numbering) -> Indices:
    """Vertices in another numbering of the same faces. Corners are the same in both, and so are unused vertices."""
    corners = source.corners_at(vertices)
    return np.where(corners < 0, vertices, target.vertices_at(corners.clip(0)))


def _first_inside(cage: Topology, n: int) -> int:
    return cage.vertex_count + cage.edge_count * (n - 1)


def _along(cage: Topology, n: int, side: Indices, step: Indices) -> Indices:
    """The vertex from 0 to n - 1 steps along a side."""
    inner = cage.vertex_count + (side >> 1).astype(np.int64) * (n - 1) + np.where(side & 1, n - 1 - step, step - 1)
    return np.where(step == 0, cage.origins[side], inner)


def _on_edges(cage: Topology, n: int, vertices: Indices) -> tuple[Indices, Indices, Indices]:
    """A half-edge and the steps along it that lead to each vertex, and its place among those inside faces, if any."""
    vertices = vertices.astype(np.int64)
    own, beyond = vertices < cage.vertex_count, vertices - _first_inside(cage, n)
    edge, step = np.divmod(np.where(own | (beyond >= 0), 0, vertices - cage.vertex_count), n - 1)
    half = np.where(own, cage.corner_at[np.where(own, vertices, 0)], cage.half_at[edge]).astype(np.int64)
    return half, np.where(own, 0, np.where(cage.sides[half] & 1, n - 1 - step, step + 1)), beyond


def _position(corners: Indices, size: int, depth: int) -> tuple[Indices, Indices]:
    """Grid coordinates of corners, numbered within one face that is subdivided `depth` times."""
    cell, k = np.divmod(corners, size)
    point, sign = np.zeros((len(cell), 2), np.int64), np.ones((len(cell), 1), np.int64)
    for bit in reversed(range(depth)):
        child = (cell >> 2 * bit) & 3
        point += sign * ORIGINS[size][child] << bit
        if size == 3:
            sign[child == 3] *= -1  # the middle triangle is turned round
    x, y = (point + sign * ORIGINS[size][k]).T
    return x, y


def _corner(face: Indices, point: Indices, size: int, depth: int) -> Indices:
    """A corner at each grid point of faces that are subdivided `depth` times."""
    for half in 1 << np.arange(depth)[::-1]:
        x, y = point.T
        if size == 3:
            child = np.select([x >= half, y >= half, x + y <= half], [1, 2, 0], 3)
        else:
            child = np.where(y >= half, 3 - (x >= half), x >= half)
        point, face = np.abs(point - ORIGINS[size][child] * half), 4 * face + child
    return size * face + (point[:, None] == ORIGINS[size][:size]).all(axis=2).argmax(axis=1)


def _turned(x: Indices, y: Indices, turns: Indices, n: int) -> tuple[Indices, Indices]:
    """Coordinates in a square of side n, measured from its corner number `turns`."""
    around = [x, y, n - x, n - y]
    return np.choose(turns, around), np.choose((turns + 1) & 3, around)
