"""The numbers of a refined mesh's vertices and faces, as formulas.

Once every face is a quad (for Loop, a triangle), each is a grid of n cells a side. Vertices are numbered

    [ vertices of those faces | n - 1 points inside each edge | points inside each face, row by row ]

and child k of face f is face 4f + k, hidden faces included. kernels/numbering.cl has the same formulas.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.topology import Topology

_QUAD = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_TRIANGLE = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])  # the last is the middle child's origin


def refined_counts(topology: Topology, triangles: bool, level: int) -> tuple[int, int, int]:
    """The numbers of vertices, faces and corners after `level` steps."""
    vertices, edges, faces = topology.vertex_count, topology.edge_count, topology.face_count
    corners = len(topology.corners)
    for _ in range(level):
        vertices, edges = vertices + edges + (0 if triangles else faces), 2 * edges + corners
        faces, corners = 4 * faces if triangles else corners, 4 * corners
    return vertices, faces, corners


@dataclass(frozen=True)
class Grid:
    """`base` subdivided `depth` times. Its faces are all quads or all triangles, unless `depth` is 0."""

    base: Topology
    depth: int

    @property
    def size(self) -> int:
        """Sides of a face."""
        return self.base.polygons.size

    @property
    def n(self) -> int:
        """Cells along a side of a base face."""
        return 1 << self.depth

    @property
    def inner_count(self) -> int:
        """Points inside a base face."""
        return (self.n - 1) * (self.n - 2) // 2 if self.size == 3 else (self.n - 1) ** 2

    @property
    def first_inner(self) -> int:
        """The first point inside a face."""
        return self.base.vertex_count + self.base.edge_count * (self.n - 1)

    @property
    def vertex_count(self) -> int:
        return self.first_inner + self.base.face_count * self.inner_count

    def vertices_at(self, corners: Indices) -> Indices:
        """The vertex at each of the given corners of the refined mesh."""
        if not self.depth:
            return self.base.corners[corners]
        face, within = np.divmod(corners.astype(np.int64), self.size * self.n**2)
        return self._vertex(face, *self._position(within))

    def all_corners(self) -> Indices:
        """The vertex at every corner of the refined mesh."""
        if not self.depth:
            return self.base.corners
        x, y = self._position(np.arange(self.size * self.n**2))
        places, inverse = np.unique(y * (self.n + 1) + x, return_inverse=True)
        y, x = np.divmod(places, self.n + 1)
        return self._vertex(np.arange(self.base.face_count)[:, None], x, y).astype(np.int32).take(inverse, 1).ravel()

    def corners_at(self, vertices: Indices) -> Indices:
        """One corner of the refined mesh at each vertex, or -1 where no face uses it."""
        base, n = self.base, self.n
        vertices = vertices.astype(np.int64)
        own, inside = vertices < base.vertex_count, vertices >= self.first_inner
        half = base.corner_at[np.where(own, vertices, 0)]
        if not self.depth:
            return half
        unused = own & (half < 0)
        edge, step = np.divmod(np.where(own | inside, 0, vertices - base.vertex_count), n - 1)
        half = np.where(own, half, base.half_at[edge])
        step = np.where(own, 0, np.where(base.sides[half] & 1, n - 1 - step, step + 1))
        face, k = np.divmod(half.astype(np.int64), self.size)
        point = self._outline[k] * (n - step)[:, None] + self._outline[(k + 1) % self.size] * step[:, None]
        if inside.any():
            face[inside], offset = np.divmod(vertices[inside] - self.first_inner, self.inner_count)
            row_starts = self._inner(np.ones(1, int), np.arange(1, n))
            row = np.searchsorted(row_starts, offset, side="right")
            point[inside] = np.stack([offset - row_starts[row - 1] + 1, row], axis=1)
        for half_size in n >> np.arange(1, self.depth + 1):
            child = child_at(point, half_size, self.size == 3)
            point = np.abs(point - self._origins[child] * half_size)  # the middle triangle is turned round
            face = 4 * face + child
        corner = (point[:, None] == self._outline).all(axis=2).argmax(axis=1)
        return np.where(unused, -1, self.size * face + corner)

    @property
    def _origins(self) -> Indices:
        return _TRIANGLE if self.size == 3 else _QUAD

    @property
    def _outline(self) -> Indices:
        return self._origins[: self.size]

    def _position(self, corners: Indices) -> tuple[Indices, Indices]:
        """Grid coordinates of corners, numbered within one base face."""
        cell, k = np.divmod(corners, self.size)
        point, sign = np.zeros((len(cell), 2), np.int64), np.ones((len(cell), 1), np.int64)
        for bit in reversed(range(self.depth)):
            child = (cell >> 2 * bit) & 3
            point += sign * self._origins[child] << bit
            if self.size == 3:
                sign[child == 3] *= -1
        x, y = (point + sign * self._origins[k]).T
        return x, y

    def _inner(self, x: Indices, y: Indices) -> Indices:
        return (y - 1) * (self.n - 1) + x - 1 - (y * (y - 1) // 2 if self.size == 3 else 0)

    def _vertex(self, face: Indices, x: Indices, y: Indices) -> Indices:
        base, n = self.base, self.n
        if self.size == 3:
            on_side, steps = [(y == 0) & (x < n), (x + y == n) & (y < n), x == 0], [x, y, n - y]
        else:
            on_side = [(y == 0) & (x < n), (x == n) & (y < n), (y == n) & (x > 0), x == 0]
            steps = [x, y, n - x, n - y]
        k, step = np.select(on_side, list(range(self.size)), -1), np.select(on_side, steps, -1)
        half = face * self.size + k.clip(0)
        side = base.sides[half].astype(np.int64)
        on_edge = base.vertex_count + (side >> 1) * (n - 1) + np.where(side & 1, n - 1 - step, step - 1)
        inside = self.first_inner + face * self.inner_count + self._inner(x, y)
        return np.where(k < 0, inside, np.where(step == 0, base.corners[half], on_edge))


def child_at(point: Indices, half_size: int, triangles: bool) -> Indices:
    """Which child holds each point of a face whose sides are `2 * half_size` long."""
    x, y = point.T
    if triangles:
        return np.select([x >= half_size, y >= half_size, x + y <= half_size], [1, 2, 0], 3)
    return np.where(y >= half_size, 3 - (x >= half_size), x >= half_size)
