"""Moving a whole cage, and completing half of one with its mirror image."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Mask, Reals, finite, marked, one_of
from subdivlab.mesh.edits.kinds import Edit, value_rows
from subdivlab.mesh.mesh import Mesh
from subdivlab.model.draft import Renumbering, draft_of
from subdivlab.model.joining import join
from subdivlab.model.normals import mirrors, with_turned_normals
from subdivlab.model.openings import delete
from subdivlab.model.rebuild import rebuilt

_AXES = ("x", "y", "z")
_ON_PLANE = 1e-6  # of a mesh's size: a little more than the rounding of float32
_AFFINE_ROUNDING = 1e-12  # in the last row of a matrix that was inverted


def transform(cage: Mesh, matrix: ArrayLike) -> Mesh:
    """Move a cage by a 4×4 matrix that acts on column vectors, so that its translation is its last column.

    One that mirrors also reverses the faces, so they still face outward. Edits of the points move along, and the
    attribute "normal" turns.

    >>> import numpy as np
    >>> from subdivlab.shapes import cube
    >>> transform(cube(), np.diag([2, 1, 1, 1])).points[0].tolist()
    [-2.0, -1.0, -1.0]
    """
    affine = finite(matrix, "matrix", "row").astype(np.float64)
    if affine.shape != (4, 4):
        raise MeshError(f"matrix must have shape (4, 4), not {affine.shape}.")
    if np.abs(affine[3] - [0, 0, 0, 1]).max() > _AFFINE_ROUNDING:
        raise MeshError(
            f"The last row of matrix must be [0, 0, 0, 1], not {affine[3].tolist()}. Is it transposed? "
            "A translation goes in the last column."
        )
    linear = affine[:3, :3]
    translation = affine[:3, 3]
    attributes = with_turned_normals(cage.attributes, linear)
    points = (cage.points @ linear.T + translation).astype(cage.points.dtype)
    edits = [
        _transformed_edit(edit, affine) if isinstance(edit, Edit) and edit.attribute is None else edit
        for edit in cage.edits
    ]
    moved = cage.replace(points=points, attributes=attributes, edits=edits)
    if not mirrors(linear) or not len(cage.polygons):
        return moved
    return rebuilt(moved, draft_of(moved).turned_over(np.ones(len(cage.polygons), bool)))


def _transformed_edit(edit: Edit, affine: Reals) -> Edit:
    subject = f"the vertices {edit.vertices[:3].tolist()} at level {edit.level}"
    values, offset = transformed_edit_values(value_rows(edit, 3), edit.offset, edit.op, affine, subject)
    return edit.replace(values=values, offset=offset)


def transformed_edit_values(rows: Reals, offset: int, op: str, affine: Reals, subject: str) -> tuple[Reals, int]:
    """The rows and the offset of an edit of points that a 4×4 matrix moves. `subject` names those points in an error.

    An edit that adds holds vectors, which are not translated. One that sets holds points, which are.
    """
    linear = affine[:3, :3]
    translation = affine[:3, 3]
    given = slice(offset, offset + rows.shape[1])
    if op != "set":
        return rows @ linear[:, given].T, 0
    is_set = np.zeros(3, bool)
    is_set[given] = True
    if linear[is_set[:, None] != is_set].any():
        raise MeshError(
            f"An edit sets only {' and '.join(_AXES[given])} of {subject}, "
            "but the transform mixes that with another axis."
        )
    return rows @ linear[given, given].T + translation[given], offset


def mirror(cage: Mesh, axis: str = "x") -> Mesh:
    """A cage and then its mirror image in the plane where `axis` is 0, welded at the vertices on that plane.

    Faces that lie in the plane would be inside the whole, so they go. The surface must not cross the plane.

    >>> from subdivlab.shapes import cube
    >>> half = cube().replace(points=cube().points + [1, 0, 0])
    >>> mirror(half, "x")
    <Mesh: 12 vertices, 10 faces, catmull-clark>
    """
    one_of(axis, _AXES, "axis")
    column = _AXES.index(axis)
    points = cage.points.copy()
    tolerance = np.ptp(_ON_PLANE * points, axis=0).max()
    points[np.abs(points[:, column]) <= tolerance, column] = 0
    # Without their lists, parts and materials keep their numbers in the join.
    snapped = cage.replace(points=points, attributes=cage.attributes, asset=None)
    half = delete(snapped, _faces_in_plane(cage, points[:, column], axis))

    reflection = np.eye(4)
    reflection[column, column] = -1
    both = join([half, transform(half, reflection)]).replace(asset=cage.asset)

    on_plane = half.points[:, column] == 0
    if not on_plane.any():
        return both
    renumbering = Renumbering.keeping(np.r_[np.ones_like(on_plane), ~on_plane])
    originals, images = renumbering.new_vertices.reshape(2, -1)
    images[on_plane] = originals[on_plane]
    draft = draft_of(both).on_vertices(renumbering.new_vertices[both.polygons.corners])
    return rebuilt(both, draft, renumbering=renumbering)


def _faces_in_plane(cage: Mesh, heights: Reals, axis: str) -> Mask:
    """The faces whose vertices all have the height 0. A surface that crosses the plane is refused."""
    faces = cage.polygons
    lowest = np.minimum.reduceat(heights[faces.corners], faces.starts[:-1])
    highest = np.maximum.reduceat(heights[faces.corners], faces.starts[:-1])
    crosses = (lowest < 0) & (highest > 0)
    if crosses.any():
        raise MeshError(
            f"Cannot mirror in {axis}: face {crosses.argmax()} crosses the plane {axis} = 0, so it would cut through "
            "its own image. Move the cage to one side, or cut it there and delete one half."
        )
    is_below = marked(faces.corners[(lowest < 0)[faces.face_of]], len(heights))  # whether a vertex has such a face
    is_above = marked(faces.corners[(highest > 0)[faces.face_of]], len(heights))
    on_both_sides = is_below & is_above
    if on_both_sides.any():
        raise MeshError(
            f"Cannot mirror in {axis}: the surface crosses the plane {axis} = 0 at vertex {on_both_sides.argmax()}, "
            "so it would meet its own image. Move the cage to one side, or delete one half."
        )
    in_plane = (lowest == 0) & (highest == 0)
    if in_plane.all():
        raise MeshError(f"Cannot mirror in {axis}: every face lies in the plane {axis} = 0, and is its own image.")
    return in_plane
