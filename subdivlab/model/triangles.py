"""Face normals, and cutting polygons into triangles."""

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, ranges, unit_scale
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.sweep import sweep

# Clipping ears takes many faces at once, but its work grows with the cube of their sides. A sweep takes one face.
_FEW_SIDES = 16  # up to which ears are quicker
_MOST_SIDES_FOR_EARS = 48  # of an outline that crosses itself, which a sweep refuses. A larger one stays a fan


def area_normals(points: Reals, polygons: Polygons) -> Reals:
    """Each face's normal, with lengths in proportion to the areas."""
    first = polygons.starts[:-1]
    spokes = points[polygons.corners].astype(np.float64)
    spokes -= spokes[first].repeat(polygons.sizes, axis=0)
    spokes *= unit_scale(spokes)
    return np.add.reduceat(np.cross(spokes, spokes[polygons.next]), first)


def triangle_normals(corners: Reals) -> Reals:
    """(3, triangles) normals, with lengths in proportion to the areas, from (triangles, 3, 3) points."""
    a, b, c = corners.transpose(1, 2, 0)
    u, v = (np.subtract(end, a, dtype=np.float64, order="C") for end in (b, c))
    scale = unit_scale(u, v)
    u *= scale
    v *= scale
    return np.array([u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)])  # np.cross is slower


def triangle_corners(points: Reals, polygons: Polygons) -> Indices:
    """(triangles, 3) positions in `polygons.corners`. A face of k sides gives k - 2 triangles, in face order."""
    first, counts = polygons.starts[:-1], polygons.sizes - 2
    second = ranges(first + 1, counts)
    triangles = np.stack([first.repeat(counts), second, second + 1], axis=1)
    if polygons.size == 3 or not len(polygons):
        return triangles

    # A fan from the first corner will do, unless one of its triangles is folded over.
    fan, face = triangle_normals(points.take(polygons.corners.take(triangles), 0)), polygons.face_of.take(second)
    normals = np.array([np.bincount(face, part) for part in fan])
    folded = np.unique(face[np.einsum("ij,ij->j", fan, normals.take(face, 1)) <= 0])
    for size in np.unique(polygons.sizes[folded]).tolist():
        faces = folded[polygons.sizes[folded] == size]
        corners = polygons.corners_of(faces).reshape(-1, size)
        outlines = _flattened(points[polygons.corners[corners]].astype(np.float64), normals.T[faces])
        within = _triangulate(outlines)
        triangles[ranges(first[faces] - 2 * faces, counts[faces])] = (corners[:, :1, None] + within).reshape(-1, 3)
    return triangles


def _triangulate(outlines: Reals) -> Indices:
    """(faces, k - 2, 3) corners of (faces, k, 2) outlines."""
    count, size = outlines.shape[:2]
    if size <= _FEW_SIDES:
        return _clip_ears(outlines)
    second = np.arange(1, size - 1)
    triangles = np.tile(np.column_stack([np.zeros_like(second), second, second + 1]), (count, 1, 1))
    crossing = []
    for face, outline in enumerate(outlines):
        swept = sweep(outline)
        if swept is None:
            crossing.append(face)
        else:
            triangles[face] = swept
    if size <= _MOST_SIDES_FOR_EARS:
        triangles[crossing] = _clip_ears(outlines[crossing])
    return triangles


def _flattened(outlines: Reals, normals: Reals) -> Reals:
    """Outlines seen along their normals' largest axes, so that they run counter-clockwise from the origin."""
    axis = np.abs(normals).argmax(axis=1)
    axes = (axis[:, None] + np.where(normals[np.arange(len(axis)), axis, None] > 0, [1, 2], [2, 1])) % 3
    flat = np.take_along_axis(outlines - outlines[:, :1], axes[:, None], axis=2)
    return flat * unit_scale(flat)


def _clip_ears(outlines: Reals) -> Indices:
    """Triangulate (faces, k, 2) outlines of one size, all at once. Each round, every face tries one corner."""
    count, size = outlines.shape[:2]
    before, after = (np.tile((np.arange(size) + step) % size, (count, 1)) for step in (-1, 1))
    left, triangles = np.ones((count, size), bool), np.empty((count, size - 2, 3), int)
    tip, done, refused = np.zeros((3, count), int)
    while len(face := np.flatnonzero(done < size - 2)):
        ear = np.stack([before[face, tip[face]], tip[face], after[face, tip[face]]], axis=1)
        a, b, c = (outlines[face, corner, None] for corner in ear.T)
        others = outlines[face]
        inside = left[face] & (_turn(a, b, others) >= 0) & (_turn(b, c, others) >= 0) & (_turn(c, a, others) >= 0)
        inside &= (others != a).any(axis=2) & (others != b).any(axis=2) & (others != c).any(axis=2)
        stuck = refused[face] >= size - done[face]  # an outline that crosses itself may have no ear
        clip = ((_turn(a, b, c)[:, 0] > 0) & ~inside.any(axis=1)) | stuck
        refused[face], tip[face] = np.where(clip, 0, refused[face] + 1), ear[:, 2]
        face, ear = face[clip], ear[clip]
        triangles[face, done[face]], left[face, ear[:, 1]] = ear, False
        after[face, ear[:, 0]], before[face, ear[:, 2]] = ear[:, 2], ear[:, 0]
        done[face] += 1
    return triangles


def _turn(a: Reals, b: Reals, c: Reals) -> Reals:
    ahead, aside = b - a, c - a
    return ahead[..., 0] * aside[..., 1] - ahead[..., 1] * aside[..., 0]
