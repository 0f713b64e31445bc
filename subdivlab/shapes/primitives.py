"""Solids and sheets. Those with an axis have it along z."""

from typing import Any

import numpy as np

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import Mesh
from subdivlab.shapes.clay import quads

_MOST = 20_000  # along one direction, so that a grid's corners stay within 32-bit indices


def cube(**options: Any) -> Mesh:
    """(6, 4) faces on (8, 3) points at ±1."""
    points = [[x, y, z] for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    faces = [[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]]
    return Mesh(points, faces, **options)


def tetrahedron(**options: Any) -> Mesh:
    """(4, 3) faces on (4, 3) points, which are alternate corners of the cube."""
    points = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    return Mesh(points, [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]], **options)


def octahedron(**options: Any) -> Mesh:
    """(8, 3) faces on (6, 3) points, at ±1 on each axis."""
    points = [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]]
    faces = [face for i in range(4) for face in ([i, (i + 1) % 4, 4], [(i + 1) % 4, i, 5])]
    return Mesh(points, faces, **options)


def icosahedron(**options: Any) -> Mesh:
    """(20, 3) faces on (12, 3) points of the unit sphere."""
    belt = _circle(10, 0) * (2 / np.sqrt(5))
    belt[:, 2] = np.tile([1, -1], 5) / np.sqrt(5)
    faces: list[list[Any]] = []
    for i in range(0, 10, 2):
        a, b, c, d = (i + np.arange(4)) % 10
        faces += [[a, c, 10], [a, b, c], [b, d, c], [d, b, 11]]
    return Mesh([*belt, [0, 0, 1], [0, 0, -1]], faces, **options)


def torus(segments: int = 8, sides: int = 4, radius: float = 1.0, thickness: float = 0.5, **options: Any) -> Mesh:
    """A ring of (segments × sides, 4) faces about the z axis. `thickness` is the tube's radius."""
    around, tube = _circle(_count(segments, 3, "segments"), 0), _circle(_count(sides, 3, "sides"), 0) * thickness
    points = around * (radius + tube[:, None, :1]) + tube[:, None, 1:2] * [0, 0, 1]
    numbers = np.pad(np.arange(sides * segments).reshape(sides, segments), (0, 1), "wrap")
    return Mesh(points.reshape(-1, 3), quads(numbers), **options)


def grid(columns: int = 4, rows: int | None = None, **options: Any) -> Mesh:
    """(rows × columns, 4) faces that cover the square from -1 to 1 at z = 0. `rows` is `columns` by default."""
    counts = _count(columns, 1, "columns"), _count(columns if rows is None else rows, 1, "rows")
    x, y = np.meshgrid(*(np.linspace(-1, 1, count + 1) for count in counts))
    points = np.stack([x, y, np.zeros_like(x)], axis=-1).reshape(-1, 3)
    return Mesh(points, quads(np.arange(x.size).reshape(x.shape)), **options)


def cone(sides: int = 8, **options: Any) -> Mesh:
    """Triangles from a polygon of radius 1 at z = -1 to a tip at z = 1, the last of (sides + 1, 3) points."""
    rim = np.arange(_count(sides, 3, "sides", 50 * _MOST))
    slopes = np.stack([rim, np.roll(rim, -1), np.full(sides, sides)], axis=1)
    return Mesh([*_circle(sides, -1), [0, 0, 1]], [*slopes.tolist(), rim[::-1].tolist()], **options)


def cylinder(sides: int = 8, **options: Any) -> Mesh:
    """Quads between two polygons of radius 1, at z = -1 and z = 1, on (2 × sides, 3) points."""
    rims = np.arange(2 * _count(sides, 3, "sides", 50 * _MOST)).reshape(2, sides)
    faces = [*quads(np.hstack([rims, rims[:, :1]])).tolist(), rims[0, ::-1].tolist(), rims[1].tolist()]
    return Mesh([*_circle(sides, -1), *_circle(sides, 1)], faces, **options)


def _count(count: int, least: int, name: str, most: int = _MOST) -> int:
    if not isinstance(count, int | np.integer) or count < least:
        raise MeshError(f"{name} must be a whole number from {least} up, not {count!r}.")
    if count > most:
        raise TooLargeError(f"{name} is {count:,}, but a ready-made shape has {most:,} at most.")
    return count


def _circle(count: int, height: float) -> Reals:
    angle = np.arange(count) * (2 * np.pi / count)
    return np.stack([np.cos(angle), np.sin(angle), np.full(count, height)], axis=1)
