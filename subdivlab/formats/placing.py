"""Moving one object of a scene to where the scene has it."""

from dataclasses import replace

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.model.normals import mirrors, with_turned_normals
from subdivlab.model.placing import transformed_edit_values


def placed(contents: Contents, matrix: Reals, inside_out: bool = False) -> Contents:
    """A copy of an object where a 4×4 matrix puts it, facing outward even if it is mirrored or `inside_out`."""
    if not np.isfinite(matrix).all():
        raise MeshError("Its transform must be finite.")
    copy = replace(contents, attributes=dict(contents.attributes))
    _transform(copy, matrix)
    if inside_out != mirrors(matrix[:3, :3]):  # both together cancel
        _reverse_faces(copy)
    return copy


def _transform(contents: Contents, matrix: Reals) -> None:
    """Move the points, the edits of them and the normals, by a 4×4 matrix that acts on column vectors."""
    if np.array_equal(matrix, np.eye(4)):
        return
    linear = matrix[:3, :3]
    translation = matrix[:3, 3]
    contents.points = contents.points @ linear.T + translation
    contents.edits = [_transformed_edit(edit, matrix) for edit in contents.edits]
    contents.attributes = with_turned_normals(contents.attributes, linear)


def _reverse_faces(contents: Contents) -> None:
    """List each face the other way round, from the same first corner: a b c d becomes a d c b."""
    if contents.edits:
        raise MeshError("A mesh with edits cannot be mirrored or left-handed, since its paths would lead elsewhere.")
    faces = contents.faces
    old_corners = faces.backward
    contents.faces = faces.with_corners(faces.corners[old_corners])
    same_vertices = np.arange(len(contents.points))
    contents.ancestry = contents.ancestry.rebuilt(faces, contents.faces, old_corners, same_vertices)
    for name, attribute in contents.attributes.items():
        if isinstance(attribute, FaceVarying):
            contents.attributes[name] = FaceVarying(attribute.values, attribute.indices[old_corners], attribute.linear)


def _transformed_edit(edit: StoredEdit, matrix: Reals) -> StoredEdit:
    moves_points = edit.kind == "value" and edit.attribute is None
    if not moves_points:
        return edit
    width = edit.values.shape[-1]  # the edit changes this many of x, y and z, from number `offset` on
    if edit.values.ndim != 2 or edit.offset not in range(3 - width + 1):
        raise MeshError("An edit of its points must have rows that fit within x, y and z.")
    values, offset = transformed_edit_values(edit.values, edit.offset, edit.op, matrix, "some vertices")
    return replace(edit, values=values, offset=offset)
