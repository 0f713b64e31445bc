"""Face normals, and cutting polygons into triangles."""

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, ranges, unit_scale
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import pair_keys
from subdivlab.model.sweep import sweep

_ROUNDING = 2.0**-46  # of the coordinates of an outline of about unit size, with room to spare

# Clipping ears takes many faces at once, but its work grows with the cube of their sides. A sweep takes one face.
_FEW_SIDES = 16  # up to which ears are quicker
_MOST_SIDES_FOR_EARS = 48  # of an outline that crosses itself, which a sweep refuses. A larger one stays a fan
_TRIANGULATION_ATTEMPTS = 4  # after which cuts that still clash are accepted


def dots(a: Reals, b: Reals) -> Reals:
    """The dot product of each pair of rows."""
    return np.einsum("ij,ij->i", a, b)


def units(vectors: Reals) -> Reals:
    """Rows of length 1. Those of length 0 stay so."""
    scaled = vectors * unit_scale(vectors)
    lengths = np.sqrt(dots(scaled, scaled))
    return scaled / np.where(lengths > 0, lengths, 1)[:, None]


def area_normals(points: Reals, polygons: Polygons) -> Reals:
    """Each face's normal, with lengths in proportion to the areas: the sum over a fan from its first corner."""
    spokes = points.take(polygons.corners, axis=0).astype(np.float64, copy=False)
    if polygons.size == 4:  # then the sum is the cross product of the diagonals, which is quicker
        a, b, c, d = spokes.reshape(-1, 4, 3).transpose(1, 0, 2)
        diagonals = np.array([c - a, d - b])
        diagonals *= unit_scale(diagonals)
        return np.cross(diagonals[0], diagonals[1])
    first = polygons.starts[:-1]
    spokes -= spokes[first].repeat(polygons.sizes, axis=0)
    spokes *= unit_scale(spokes)
    return np.add.reduceat(np.cross(spokes, polygons.at_next(spokes)), first)


def triangle_normals(corners: Reals) -> Reals:
    """(3, triangles) normals, with lengths in proportion to the areas, from (triangles, 3, 3) points."""
    a, b, c = corners.transpose(1, 2, 0)
    u = np.subtract(b, a, dtype=np.float64, order="C")
    v = np.subtract(c, a, dtype=np.float64, order="C")
    scale = unit_scale(u, v)
    u *= scale
    v *= scale
    # Written out, since np.cross is slower.
    return np.array([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]])


def triangle_corners(points: Reals, polygons: Polygons) -> Indices:
    """(triangles, 3) positions in `polygons.corners`. A face of k sides gives k - 2 triangles, in face order."""
    # A fan from each face's first corner will do, unless one of its triangles is folded over.
    first_corners = polygons.starts[:-1]
    counts = polygons.sizes - 2
    second_corners = ranges(first_corners + 1, counts)
    triangles = np.stack([first_corners.repeat(counts), second_corners, second_corners + 1], axis=1)
    if polygons.size == 3 or not len(polygons):
        return triangles

    folded, normals = _folded_faces(points, polygons, triangles)
    for size in np.unique(polygons.sizes[folded]).tolist():
        faces = folded[polygons.sizes[folded] == size]
        corners = polygons.corners_of(faces).reshape(-1, size)
        outlines = _flattened(points[polygons.corners[corners]].astype(np.float64), normals[faces])
        new_triangles = first_corners[faces, None, None] + _triangulate(outlines)
        first_triangles = first_corners[faces] - 2 * faces  # each earlier face has two triangles fewer than corners
        triangles[ranges(first_triangles, counts[faces])] = new_triangles.reshape(-1, 3)
    return triangles


def manifold_triangles(points: Reals, faces: Polygons) -> tuple[Indices, Mask]:
    """As `triangle_corners`, but a face whose cuts clash with other edges is tried again from its next corner.

    The mask has the faces whose cuts still clash.
    """
    edge_keys = pair_keys(faces.corners, faces.at_next(faces.corners), len(points))
    rotated = np.arange(len(faces.corners))  # each face's corners, from the one at which it starts
    for _ in range(_TRIANGULATION_ATTEMPTS):
        triangles = rotated[triangle_corners(points, faces.with_corners(faces.corners[rotated]))]
        clashing = _clashing_faces(triangles, faces, edge_keys, len(points))
        if not clashing.any():
            break
        rotated = np.where(clashing[faces.face_of], faces.next[rotated], rotated)
    return triangles, clashing


def _clashing_faces(triangles: Indices, faces: Polygons, edge_keys: Indices, vertex_count: int) -> Mask:
    """The faces with a cut that is already an edge, or another cut. It would make the mesh non-manifold."""
    starts = triangles.ravel()
    ends = np.roll(triangles, -1, axis=1).ravel()
    on_outline = (faces.next[starts] == ends) | (faces.next[ends] == starts)
    cuts = np.flatnonzero(~on_outline & (starts < ends))  # two triangles have each cut, in opposite directions
    cut_keys = pair_keys(faces.corners[starts[cuts]], faces.corners[ends[cuts]], vertex_count)

    beyond_all = vertex_count**2  # so that every key has a next one
    all_keys = np.sort(np.r_[cut_keys, edge_keys, beyond_all])
    occurs_twice = all_keys[np.searchsorted(all_keys, cut_keys) + 1] == cut_keys
    return marked(faces.face_of[starts[cuts[occurs_twice]]], len(faces))


def _folded_faces(points: Reals, polygons: Polygons, triangles: Indices) -> tuple[Indices, Reals]:
    """The faces with a triangle that is flat or points away from the face's normal, and (faces, 3) normals of all."""
    owners = polygons.face_of.take(triangles[:, 0])
    normals = triangle_normals(points.take(polygons.corners.take(triangles), axis=0))
    face_normals: Reals = np.array([np.bincount(owners, component) for component in normals])
    alignment = np.einsum("ij,ij->j", normals, face_normals.take(owners, axis=1))
    return np.unique(owners[alignment <= 0]), face_normals.T


def _triangulate(outlines: Reals) -> Indices:
    """(faces, k - 2, 3) corners of (faces, k, 2) outlines."""
    count, size = outlines.shape[:2]
    if size <= _FEW_SIDES:
        return _clip_ears(outlines)
    second = np.arange(1, size - 1)
    fan = np.column_stack([np.zeros_like(second), second, second + 1])
    triangles = np.tile(fan, (count, 1, 1))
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
    depth_axis = np.abs(normals).argmax(axis=1)
    faces_viewer = normals[np.arange(len(normals)), depth_axis] > 0
    plane_axes = (depth_axis[:, None] + np.where(faces_viewer[:, None], [1, 2], [2, 1])) % 3
    flat = np.take_along_axis(outlines - outlines[:, :1], plane_axes[:, None], axis=2)
    return flat * unit_scale(flat)


def _clip_ears(outlines: Reals) -> Indices:
    """Triangulate (faces, k, 2) outlines of one size, all at once.

    Each round, every unfinished face tries one corner, its tip. If that is an ear, it is clipped off as a triangle.
    """
    count, size = outlines.shape[:2]
    # The corners that remain form a doubly linked ring.
    before = np.tile(np.roll(np.arange(size), 1), (count, 1))
    after = np.tile(np.roll(np.arange(size), -1), (count, 1))
    remains = np.ones((count, size), bool)
    tips = np.zeros(count, int)
    clipped = np.zeros(count, int)  # how many triangles each face has so far
    refusals = np.zeros(count, int)  # since its latest one
    triangles = np.empty((count, size - 2, 3), int)

    faces = np.arange(count)
    while len(faces):
        tip = tips[faces]
        tried = np.stack([before[faces, tip], tip, after[faces, tip]], axis=1)
        stuck = refusals[faces] >= size - clipped[faces]  # an outline that crosses itself may have no ear
        accepted = _is_ear(outlines[faces], remains[faces], tried) | stuck
        refusals[faces] = np.where(accepted, 0, refusals[faces] + 1)
        tips[faces] = after[faces, tip]

        cut_faces = faces[accepted]
        previous, ear, following = tried[accepted].T
        triangles[cut_faces, clipped[cut_faces]] = tried[accepted]
        clipped[cut_faces] += 1
        remains[cut_faces, ear] = False
        after[cut_faces, previous] = following
        before[cut_faces, following] = previous
        faces = np.flatnonzero(clipped < size - 2)
    return triangles


def _is_ear(outlines: Reals, remains: Mask, triangles: Indices) -> Mask:
    """Whether one triangle of each outline is convex, and holds no remaining corner except at its own three points."""
    faces = np.arange(len(outlines))
    a, b, c = (outlines[faces, corner, None] for corner in triangles.T)
    # Corners that are in line but for rounding count as in line, or the tests of two triangles could disagree.
    noise = _ROUNDING * (np.abs(b - a) + np.abs(c - b) + np.abs(a - c)).sum(axis=2)
    convex = (_twice_area(a, b, c) > noise)[:, 0]
    covered = _twice_area(a, b, outlines) >= -noise
    covered &= _twice_area(b, c, outlines) >= -noise
    covered &= _twice_area(c, a, outlines) >= -noise
    elsewhere = (outlines != a).any(axis=2) & (outlines != b).any(axis=2) & (outlines != c).any(axis=2)
    return convex & ~(remains & covered & elsewhere).any(axis=1)


def _twice_area(a: Reals, b: Reals, c: Reals) -> Reals:
    """Positive where c is to the left of the line from a to b."""
    ahead = b - a
    aside = c - a
    return ahead[..., 0] * aside[..., 1] - ahead[..., 1] * aside[..., 0]
