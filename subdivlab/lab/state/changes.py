"""The changes that a lab makes to a cage. Each function returns a new cage.

Past level 0 a change is a hierarchical edit. It is merged into the last edit of its kind at that level where it can
be, so that a long drag leaves one edit.
"""

import numpy as np

from subdivlab import Edit, FaceVarying, Mesh, SharpnessEdit
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.edits.kinds import value_rows

Creases = dict[tuple[int, int], float]
Corners = dict[int, float]


def placed(cage: Mesh, vertices: Indices, positions: Reals) -> Mesh:
    """The cage with some of its own vertices at (n, 3) `positions`."""
    points = cage.points.copy()
    points[vertices] = positions
    return cage.replace(points=points)


def shifted(cage: Mesh, level: int, vertices: Indices, shifts: Reals) -> Mesh:
    """The cage with (n, 3) `shifts` added to vertices of some level past 0."""
    moves = [
        (place, edit)
        for place, edit in enumerate(cage.edits)
        if isinstance(edit, Edit) and edit.level == level and edit.attribute is None
    ]
    edits = list(cage.edits)
    if moves and _adds_whole_vectors(moves[-1][1]):
        place, last = moves[-1]
        all_vertices, rows = np.unique(np.append(last.vertices, vertices), return_inverse=True)
        sums = np.zeros((len(all_vertices), 3))
        np.add.at(sums, rows, np.vstack([value_rows(last, 3), shifts]))
        edits[place] = Edit(level, all_vertices, sums)
    else:
        edits.append(Edit(level, vertices, shifts))
    return cage.replace(edits=edits)


def sharpened(cage: Mesh, level: int, creases: Creases, corners: Corners) -> Mesh:
    """The cage with the sharpness of edges and vertices of some level set. Edges have their lower vertex first."""
    if level > 0:
        return _with_sharpness_edit(cage, level, creases, corners)
    return cage.replace(
        creases={edge: value for edge, value in (cage.creases | creases).items() if value != 0},
        corners={vertex: value for vertex, value in (cage.corners | corners).items() if value != 0},
    )


def with_uv_on_each_face(cage: Mesh) -> Mesh:
    """The cage with an attribute "uv" that gives a quad the unit square, and any other face a polygon within that."""
    faces = cage.polygons
    corners = np.arange(len(faces.corners))
    sizes = faces.sizes[faces.face_of]
    angles = 2 * np.pi * (corners - faces.starts[faces.face_of]) / sizes - 3 * np.pi / 4  # from the lower left
    radii = np.where(sizes == 4, np.sqrt(0.5), 0.5)
    uv = 0.5 + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return cage.replace(attributes={**cage.attributes, "uv": FaceVarying(uv, corners, "all")})


def _adds_whole_vectors(edit: Edit) -> bool:
    """Whether an edit adds to all of x, y and z, so that a further shift can be summed into it."""
    return edit.op == "add" and edit.offset == 0 and value_rows(edit, 3).shape[1] == 3


def _with_sharpness_edit(cage: Mesh, level: int, creases: Creases, corners: Corners) -> Mesh:
    earlier = [
        (place, edit)
        for place, edit in enumerate(cage.edits)
        if isinstance(edit, SharpnessEdit) and edit.level == level
    ]
    edits = list(cage.edits)
    if earlier and earlier[-1][1].op == "set":
        place, last = earlier[-1]
        creases = {(min(ends), max(ends)): value for ends, value in last.creases.items()} | creases
        corners = dict(last.corners) | corners
        del edits[place]
    return cage.replace(edits=[*edits, SharpnessEdit(level, creases, corners)])
