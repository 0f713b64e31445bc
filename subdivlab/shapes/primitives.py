"""Solids and sheets. Those with an axis have it along z."""

from typing import Any

import numpy as np

from subdivlab.checks import whole_number
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import Mesh
from subdivlab.shapes.clay import quads

_MOST = 20_000  # along one direction, so that a grid's corners stay within 32-bit indices
_MOST_SIDES = 1_000_000  # of a cone or a cylinder, which have only that one direction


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
    top, bottom = 4, 5
    faces = []
    for a in range(4):
        b = (a + 1) % 4
        faces += [[a, b, top], [b, a, bottom]]
    return Mesh(points, faces, **options)


def icosahedron(**options: Any) -> Mesh:
    """(20, 3) faces on (12, 3) points of the unit sphere."""
    # Ten points zigzag about the equator, and the last two are the poles.
    top, bottom = 10, 11
    belt = _circle(10, 0) * (2 / np.sqrt(5))
    belt[:, 2] = np.tile([1, -1], 5) / np.sqrt(5)
    faces: list[list[Any]] = []
    for i in range(0, 10, 2):
        a, b, c, d = (i + np.arange(4)) % 10
        faces += [[a, c, top], [a, b, c], [b, d, c], [d, b, bottom]]
    return Mesh([*belt, [0, 0, 1], [0, 0, -1]], faces, **options)


def torus(segments: int = 8, sides: int = 4, radius: float = 1.0, thickness: float = 0.5, **options: Any) -> Mesh:
    """A ring of (segments × sides, 4) faces about the z axis. `thickness` is the tube's radius."""
    segments = _checked_count(segments, "segments", 3)
    sides = _checked_count(sides, "sides", 3)
    outward = _circle(segments, 0)
    tube = _circle(sides, 0) * thickness
    distances = radius + tube[:, 0, None, None]
    heights = tube[:, 1, None, None]
    points = outward * distances + heights * [0, 0, 1]
    numbers = np.arange(sides * segments).reshape(sides, segments)
    numbers = np.pad(numbers, (0, 1), "wrap")  # the first row and column come again, to close the surface
    return Mesh(points.reshape(-1, 3), quads(numbers), **options)


def grid(columns: int = 4, rows: int | None = None, **options: Any) -> Mesh:
    """(rows × columns, 4) faces that cover the square from -1 to 1 at z = 0. `rows` is `columns` by default."""
    columns = _checked_count(columns, "columns", 1)
    rows = columns if rows is None else _checked_count(rows, "rows", 1)
    x, y = np.meshgrid(np.linspace(-1, 1, columns + 1), np.linspace(-1, 1, rows + 1))
    points = np.stack([x, y, np.zeros_like(x)], axis=-1).reshape(-1, 3)
    return Mesh(points, quads(np.arange(x.size).reshape(x.shape)), **options)


def cone(sides: int = 8, **options: Any) -> Mesh:
    """Triangles from a polygon of radius 1 at z = -1 to a tip at z = 1, the last of (sides + 1, 3) points."""
    sides = _checked_count(sides, "sides", 3, _MOST_SIDES)
    rim = np.arange(sides)
    tip = sides
    slopes = np.stack([rim, np.roll(rim, -1), np.full(sides, tip)], axis=1)
    base = rim[::-1]
    return Mesh([*_circle(sides, -1), [0, 0, 1]], [*slopes.tolist(), base.tolist()], **options)


def cylinder(sides: int = 8, **options: Any) -> Mesh:
    """Quads between two polygons of radius 1, at z = -1 and z = 1, on (2 × sides, 3) points."""
    sides = _checked_count(sides, "sides", 3, _MOST_SIDES)
    rims = np.arange(2 * sides).reshape(2, sides)
    wall = quads(np.hstack([rims, rims[:, :1]]))
    bottom, top = rims
    faces = [*wall.tolist(), bottom[::-1].tolist(), top.tolist()]
    return Mesh([*_circle(sides, -1), *_circle(sides, 1)], faces, **options)


def _checked_count(given: int, name: str, least: int, most: int = _MOST) -> int:
    if isinstance(given, int | np.integer) and given > most:
        raise TooLargeError(f"{name} is {given:,}, but a ready-made shape has {most:,} at most.")
    return whole_number(given, name, least, error=MeshError)


def _circle(count: int, height: float) -> Reals:
    """Points counter-clockwise on the unit circle about the z axis, from the x axis."""
    angle = np.arange(count) * (2 * np.pi / count)
    return np.stack([np.cos(angle), np.sin(angle), np.full(count, height)], axis=1)
