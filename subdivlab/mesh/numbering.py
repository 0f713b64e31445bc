"""The numbers of a refined mesh's vertices and faces, as formulas. kernels/refine/numbering.cl has the same ones.

With each edge of the cage cut into n = 2 ** level parts, vertices are numbered

    [ the cage's vertices | n - 1 points inside each edge | points inside faces ]

A `Grid` covers a cage of quads (for Loop, of triangles) and a `Pinwheel` any other. Child k of face f is face 4f + k,
hidden faces included, except that a pinwheel's first step makes face h from the cage's corner h. So faces and corners
follow a quadtree, while the vertices inside a face go row by row. Whole coordinates (x, y) lead from one to the other:

    a corner  <-- _corner_at, _coordinates_of -->  a face of the cage, x, y  <-- a numbering's methods -->  a vertex
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.topology import Counts, Topology, direction_of, edge_of, opposite

# By the number of sides: a face's corners, which are also its children's origins. The middle triangle's is last.
ORIGINS = {4: np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), 3: np.array([[0, 0], [1, 0], [0, 1], [1, 1]])}
_MIDDLE_CHILD = 3  # of a triangle. It is turned by half a circle, so its x and y run backward


class RefinedCounts(NamedTuple):
    """How many elements of each kind a refined mesh has."""

    vertices: int
    faces: int
    corners: int


def refined_counts(counts: Counts, triangles: bool, level: int) -> RefinedCounts:
    """The numbers of vertices, faces and corners after `level` steps, from a topology's `counts`."""
    vertices, edges, faces, corners = counts
    for _ in range(level):
        vertices += edges if triangles else edges + faces
        edges = 2 * edges + corners
        faces = 4 * faces if triangles else corners
        corners *= 4
    return RefinedCounts(vertices, faces, corners)


@dataclass(frozen=True)
class Grid:
    """Each face of `cage` is a grid of n cells a side, whose inner points go row by row. Level 0 takes any faces.

    (0, n) o---o---o---o---o (n, n)      (0, n) o
           o   6   7   8   o                    o   o
           o   3   4   5   o                    o   2   o
           o   0   1   2   o                    o   0   1   o
    (0, 0) o---o---o---o---o (n, 0)      (0, 0) o---o---o---o---o (n, 0)
    """

    cage: Topology
    level: int

    @property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.counts, self._size == 3, self.level).vertices

    def vertices_at(self, corners: Indices) -> Indices:
        """The vertex at each of the given corners of the refined mesh."""
        if not self.level:
            return self.cage.corners[corners]
        faces, within_face = np.divmod(corners.astype(np.int64), self._size * self._n**2)
        x, y = _coordinates_of(within_face, self._size, self.level)
        return self._vertex(faces, x, y)

    def all_corners(self) -> Indices:
        """The vertex at every corner of the refined mesh."""
        if not self.level:
            return self.cage.corners
        # Several corners share each grid point, so the formula is applied to the points and then spread.
        row_length = self._n + 1
        x, y = _coordinates_of(np.arange(self._size * self._n**2), self._size, self.level)
        points, point_of_corner = np.unique(y * row_length + x, return_inverse=True)
        y, x = np.divmod(points, row_length)
        faces = np.arange(self.cage.face_count)[:, None]
        vertices = self._vertex(faces, x, y).astype(np.int32)
        return vertices.take(point_of_corner, axis=1).ravel()

    def corners_at(self, vertices: Indices) -> Indices:
        """One corner of the refined mesh at each vertex, or -1 where no face uses it."""
        if not self.level:
            return self.cage.corner_at[vertices]
        size = self._size
        halves, steps, inner_numbers = _locate(self.cage, self._n, vertices)

        # A vertex on an edge lies between corners k and k + 1 of a face.
        faces, k = np.divmod(halves, size)
        start, end = ORIGINS[size][k], ORIGINS[size][(k + 1) % size]
        points = start * (self._n - steps)[:, None] + end * steps[:, None]

        inside = inner_numbers >= 0
        if inside.any():
            inner_faces, within_face = np.divmod(inner_numbers[inside], self._inner_count)
            faces[inside] = inner_faces
            points[inside] = self._inner_points(within_face)
        used = inside | (halves >= 0)
        return np.where(used, _corner_at(faces, points, size, self.level), -1)

    @property
    def _n(self) -> int:
        return 2**self.level

    @property
    def _size(self) -> int:
        return self.cage.polygons.size

    @property
    def _inner_count(self) -> int:
        """The number of points inside one face."""
        n = self._n
        return (n - 1) * (n - 2) // 2 if self._size == 3 else (n - 1) ** 2

    def _row_start(self, y: Indices) -> Indices:
        """The number of points inside a face that lie below row y."""
        in_square = (y - 1) * (self._n - 1)
        if self._size == 3:
            return in_square - y * (y - 1) // 2  # row j of a triangle is j points shorter
        return in_square

    def _inner_points(self, numbers: Indices) -> Indices:
        """(x, y) of the points with the given numbers inside a face."""
        row_starts = self._row_start(np.arange(1, self._n))
        y = np.searchsorted(row_starts, numbers, side="right")
        x = numbers - row_starts[y - 1] + 1
        return np.stack([x, y], axis=1)

    def _vertex(self, faces: Indices, x: Indices, y: Indices) -> Indices:
        """The vertex at (x, y) in each face."""
        cage = self.cage
        k, steps = self._on_outline(x, y)
        sides = cage.sides[faces * self._size + k.clip(0)]
        on_edge = _vertex_on_side(cage, self._n, sides, steps)
        within_face = self._row_start(y) + (x - 1)
        inside = _first_inside(cage, self._n) + faces * self._inner_count + within_face
        return np.where(k < 0, inside, on_edge)

    def _on_outline(self, x: Indices, y: Indices) -> tuple[Indices, Indices]:
        """Which of its face's half-edges a point is on, and how many steps from the start. Both are -1 inside."""
        n = self._n
        if self._size == 3:
            on_half_edge = [(y == 0) & (x < n), (x + y == n) & (y < n), x == 0]
            steps = [x, y, n - y]
        else:
            on_half_edge = [(y == 0) & (x < n), (x == n) & (y < n), (y == n) & (x > 0), x == 0]
            steps = [x, y, n - x, n - y]
        return np.select(on_half_edge, list(range(self._size)), -1), np.select(on_half_edge, steps, -1)


@dataclass(frozen=True)
class Pinwheel:
    """Each corner of `cage` is a grid of m = n / 2 cells a side. The level is 1 or more.

        (0, m) o . . . o the face's centre     Points inside faces are the centres, and then a block for each corner:
               | . . . :                       the dots, row by row. The colons are the top row of the next corner's.
               | . . . :
    the corner o-------o (m, 0), halfway along its half-edge

    The quadtree in a corner's grid need not start at that corner, since a quad's children keep the quad's
    orientation. `Polygons.turns` says by how many quarter turns the two differ.
    """

    cage: Topology
    level: int

    @property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.counts, False, self.level).vertices

    def vertices_at(self, corners: Indices) -> Indices:
        """The vertex at each of the given corners of the refined mesh."""
        halves, within_grid = np.divmod(corners.astype(np.int64), 4 * self._m**2)
        x, y = _coordinates_of(within_grid, 4, self.level - 1)
        x, y = _turned(x, y, self.cage.polygons.turns[halves], self._m)
        return self._vertex(halves, x, y)

    def all_corners(self) -> Indices:
        """The vertex at every corner of the refined mesh."""
        m = self._m
        turns = self.cage.polygons.turns
        # Several corners share each grid point, so the formula is applied to the points and then spread.
        y, x = np.divmod(np.arange((m + 1) ** 2), m + 1)
        halves = np.arange(len(turns))[:, None]
        vertices = self._vertex(halves, x, y).astype(np.int32)

        corners = np.empty((len(turns), 4 * m**2), np.int32)
        quadtree_x, quadtree_y = _coordinates_of(np.arange(4 * m**2), 4, self.level - 1)
        for turn in np.unique(turns):
            x, y = _turned(quadtree_x, quadtree_y, turn, m)
            grids = turns == turn
            corners[grids] = vertices[grids].take(y * (m + 1) + x, axis=1)
        return corners.ravel()

    def corners_at(self, vertices: Indices) -> Indices:
        """One corner of the refined mesh at each vertex, or -1 where no face uses it."""
        m = self._m
        faces = self.cage.polygons
        halves, steps, inner_numbers = _locate(self.cage, 2 * m, vertices)
        blocks, within_block = np.divmod(inner_numbers - len(faces), max(m * (m - 1), 1))
        rows, columns = np.divmod(within_block, max(m - 1, 1))

        # The first case that holds decides. If none does, the vertex is on the x axis of its half-edge's grid.
        in_block = inner_numbers >= len(faces)
        at_centre = inner_numbers >= 0
        past_midpoint = steps > m  # and so on the y axis of the next corner's grid
        cases = [in_block, at_centre, past_midpoint]
        first_corners = faces.starts[inner_numbers.clip(0, len(faces))]
        grids = np.select(cases, [blocks, first_corners, faces.next[halves]], halves)
        x = np.select(cases, [columns + 1, m, 0], steps)
        y = np.select(cases, [rows + 1, m, 2 * m - steps], 0)

        turns_back = -faces.turns[grids] % 4
        points = np.stack(_turned(x, y, turns_back, m), axis=1)
        return np.where(grids >= 0, _corner_at(grids, points, 4, self.level - 1), -1)

    @property
    def _m(self) -> int:
        return 2 ** (self.level - 1)

    def _vertex(self, halves: Indices, x: Indices, y: Indices) -> Indices:
        """The vertex at (x, y) in the grid of each corner of the cage."""
        cage = self.cage
        along_x = cage.sides[halves]
        along_y = opposite(cage.sides[cage.polygons.previous[halves]])
        steps = x + y  # on an axis, one of them is 0
        on_edge = _vertex_on_side(cage, 2 * self._m, np.where(y == 0, along_x, along_y), steps)
        return np.where((x == 0) | (y == 0), on_edge, self._inner_vertex(halves, x, y))

    def _inner_vertex(self, halves: Indices, x: Indices, y: Indices) -> Indices:
        """As `_vertex`, for points on neither axis."""
        m = self._m
        faces = self.cage.polygons
        first_centre = _first_inside(self.cage, 2 * m)
        first_block = first_centre + len(faces)

        in_next_block = x == m
        blocks = np.where(in_next_block, faces.next[halves], halves).astype(np.int64)
        rows = np.where(in_next_block, m, y) - 1
        columns = np.where(in_next_block, y, x) - 1
        in_block = first_block + blocks * (m * (m - 1)) + (rows * (m - 1) + columns)
        return np.where((x == m) & (y == m), first_centre + faces.face_of[halves], in_block)


Numbering: TypeAlias = Grid | Pinwheel


# ---- Vertices on the cage's edges, which both numberings treat alike


def _first_inside(cage: Topology, n: int) -> int:
    """The first vertex that is inside a face."""
    return cage.vertex_count + cage.edge_count * (n - 1)


def _vertex_on_side(cage: Topology, n: int, sides: Indices, steps: Indices) -> Indices:
    """The vertex from 0 to n - 1 steps along each side."""
    steps_along_edge = np.where(direction_of(sides) == 0, steps, n - steps)
    first_of_edge = cage.vertex_count + edge_of(sides).astype(np.int64) * (n - 1)
    return np.where(steps == 0, cage.origins[sides], first_of_edge + (steps_along_edge - 1))


class _Location(NamedTuple):
    """Where refined vertices lie on the cage. For one inside a face, only the last field means anything."""

    halves: Indices  # a half-edge that the vertex is on, or -1 if no face uses it
    steps: Indices  # from the start of that half-edge
    inner_numbers: Indices  # its number among all the points inside faces, or a negative number if it is not one


def _locate(cage: Topology, n: int, vertices: Indices) -> _Location:
    vertices = vertices.astype(np.int64)
    inner_numbers = vertices - _first_inside(cage, n)
    in_cage = vertices < cage.vertex_count
    in_edge = ~in_cage & (inner_numbers < 0)

    edges, within_edge = np.divmod(np.where(in_edge, vertices - cage.vertex_count, 0), n - 1)
    cage_corners = cage.corner_at[np.where(in_cage, vertices, 0)]
    halves = np.where(in_cage, cage_corners, cage.half_at[edges]).astype(np.int64)
    steps_along_edge = within_edge + 1
    steps = np.where(direction_of(cage.sides[halves]) == 0, steps_along_edge, n - steps_along_edge)
    return _Location(halves, np.where(in_cage, 0, steps), inner_numbers)


# ---- The quadtree of one face with `size` sides that is subdivided `depth` times


def _coordinates_of(corners: Indices, size: int, depth: int) -> tuple[Indices, Indices]:
    """x and y of corners that are numbered within the face."""
    cells, k = np.divmod(corners, size)
    points = np.zeros((len(cells), 2), np.int64)
    signs = np.ones((len(cells), 1), np.int64)
    # A cell's digits in base 4 say which child it is in at each step, from the highest digit down.
    for digit in reversed(range(depth)):
        children = (cells >> 2 * digit) & 3
        child_width = 2**digit
        points += signs * ORIGINS[size][children] * child_width
        if size == 3:
            signs[children == _MIDDLE_CHILD] *= -1
    x, y = (points + signs * ORIGINS[size][k]).T
    return x, y


def _corner_at(faces: Indices, points: Indices, size: int, depth: int) -> Indices:
    """A corner of the refined mesh at the point (x, y) of each face."""
    for digit in reversed(range(depth)):
        child_width = 2**digit
        children = _child_containing(points, child_width, size)
        faces = 4 * faces + children
        points = np.abs(points - ORIGINS[size][children] * child_width)  # only a middle child's are negative
    is_corner = (points[:, None] == ORIGINS[size][:size]).all(axis=2)
    return size * faces + is_corner.argmax(axis=1)


def _child_containing(points: Indices, child_width: int, size: int) -> Indices:
    x, y = points.T
    right = x >= child_width
    upper = y >= child_width
    if size == 3:
        return np.select([right, upper, x + y <= child_width], [1, 2, 0], _MIDDLE_CHILD)
    return np.where(upper, np.where(right, 2, 3), np.where(right, 1, 0))


def _turned(x: Indices, y: Indices, turns: Indices, n: int) -> tuple[Indices, Indices]:
    """Coordinates in a square of side n, measured from its corner number `turns`."""
    return np.choose(turns, [x, y, n - x, n - y]), np.choose(turns, [y, n - x, n - y, x])
