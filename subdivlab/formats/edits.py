"""Edits as files hold them: addressed by RenderMan paths, so that no file depends on how vertices are numbered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.source import located
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, one_of
from subdivlab.mesh.attributes import values_of
from subdivlab.mesh.edits import paths
from subdivlab.mesh.edits.hierarchy import Hiding, Hierarchy
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit, value_rows
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of

KINDS = ("value", "crease", "corner", "hole")
NO_FACE = -1  # starts the path to a vertex that no face uses. Such a path ends in the vertex's index.


@dataclass(frozen=True, eq=False)
class StoredEdit:
    """One row of `paths` and of `values` for each vertex, edge or face. `place` is where it stands in its file."""

    kind: str
    paths: Indices
    values: Reals
    op: str = "set"
    offset: int = 0
    attribute: str | None = None
    place: str = ""


def stored(mesh: Mesh) -> Iterator[StoredEdit]:
    """A mesh's edits, as far as they lie on the faces that it lists."""
    sharpenings, hidings = iter(hierarchy_of(mesh).sharpenings), iter(hierarchy_of(mesh).hidings)
    for edit in mesh.edits:
        if isinstance(edit, Edit):
            found = [_stored_values(mesh, edit)]
        elif isinstance(edit, SharpnessEdit):
            each = next(sharpenings)
            found = [
                _stored_sharpness(mesh, "crease", edit, each.halves, each.edge_sharpness),
                _stored_sharpness(mesh, "corner", edit, each.corners, each.vertex_sharpness),
            ]
        else:
            steps = paths.face_paths(layout_of(mesh).structure, edit.level, next(hidings).faces)
            found = [StoredEdit("hole", steps, np.empty((len(steps), 0)))]
        yield from (each for each in (_on_listed(mesh, each) for each in found) if len(each.paths))


def restored(mesh: Mesh, edits: Iterable[StoredEdit]) -> Mesh:
    """`mesh` with the edits of its file."""
    done: list[AnyEdit] = []
    holes = Hierarchy(layout_of(mesh), ())
    for edit in edits:
        with located(edit.place):
            one_of(edit.kind, KINDS, "An edit's kind")
            new = _restored(mesh, edit, holes)
            mesh.replace(edits=[] if isinstance(new, HoleEdit) else [new])  # to refuse it while its place is known
        last = done[-1] if done else None
        if isinstance(new, SharpnessEdit) and isinstance(last, SharpnessEdit) and _are_halves(last, new):
            done[-1] = replace(last, corners=new.corners)
        else:
            done.append(new)
    return mesh.replace(edits=done) if done else mesh


def _are_halves(first: SharpnessEdit, second: SharpnessEdit) -> bool:
    """Whether two sharpness edits are the creases and the corners of one."""
    return (first.level, first.op) == (second.level, second.op) and not first.corners and not second.creases


def _restored(mesh: Mesh, edit: StoredEdit, holes: Hierarchy) -> AnyEdit:
    """`holes` has the hole edits so far, and gains this one."""
    layout, steps = layout_of(mesh), edit.paths
    if steps.ndim != 2 or steps.dtype.kind != "i" or not steps.size or edit.values.shape[:-1] != (len(steps),):
        raise MeshError("An edit needs paths of one length, and a row of values for each.")
    if edit.kind == "hole":
        hiding = Hiding(steps.shape[1] - 1, paths.faces_at(layout, steps.tolist()))
        hole = holes.hole_edit(*hiding)
        holes.hidings.append(hiding)
        return hole

    level, loose = steps.shape[1] - 2, (steps[:, 0] == NO_FACE) & (edit.kind == "value")
    if level < 0:
        raise MeshError("A path to a vertex or an edge needs a face and a corner at least.")
    numbering = channel_of(mesh, edit.attribute).structure.numbering(level)
    corners = paths.corners_at(layout, np.where(loose[:, None], 0, steps).tolist())
    vertices = np.where(loose, steps[:, -1], numbering.vertices_at(corners))
    if edit.kind == "value":
        return Edit(level, vertices, edit.values, edit.op, edit.offset, edit.attribute)
    if edit.values.shape[1] != 1:
        raise MeshError("A sharpness edit needs one number for each path.")
    keys: Any = vertices.tolist()
    if edit.kind == "crease":
        size = layout.rules.face_size
        ahead = corners - corners % size + (corners + 1) % size if level else layout.polygons.next[corners]
        keys = map(tuple, np.sort(np.column_stack([vertices, numbering.vertices_at(ahead)])).tolist())
    tags: dict[str, Any] = {f"{edit.kind}s": dict(zip(keys, edit.values[:, 0].tolist(), strict=True))}
    return SharpnessEdit(level, op=edit.op, **tags)


def _stored_values(mesh: Mesh, edit: Edit) -> StoredEdit:
    structure = channel_of(mesh, edit.attribute).structure
    numbering = structure.numbering(edit.level)
    corners = numbering.corners_at(edit.vertices)
    loose = corners < 0
    if layout_of(mesh).listed is not None:
        corners = _listed_twins(mesh, edit.level, corners.clip(0), numbering.all_corners())
    steps = paths.corner_paths(structure, edit.level, corners.clip(0))
    steps[loose] = 0
    steps[loose, 0], steps[loose, -1] = NO_FACE, edit.vertices[loose]
    data = mesh.points if edit.attribute is None else values_of(mesh.attributes[edit.attribute])
    return StoredEdit("value", steps, value_rows(edit, data[0].size), edit.op, edit.offset, edit.attribute)


def _stored_sharpness(mesh: Mesh, kind: str, edit: SharpnessEdit, corners: Indices, values: Reals) -> StoredEdit:
    structure = layout_of(mesh).structure
    if layout_of(mesh).listed is not None:
        fine = structure.refined(edit.level).surface
        corners = _listed_twins(mesh, edit.level, corners, fine.sides >> 1 if kind == "crease" else fine.corners)
    return StoredEdit(kind, paths.corner_paths(structure, edit.level, corners), values[:, None], edit.op)


def _listed_twins(mesh: Mesh, level: int, corners: Indices, owners: Indices) -> Indices:
    """For each corner, one of a listed face that has the same owner (a vertex or an edge), if there is one."""
    surface = layout_of(mesh).structure.surface
    shown = np.flatnonzero(_listed(mesh).repeat(surface.polygons.sizes * 4**level))
    twin = np.full(int(owners.max()) + 1, -1)
    twin[owners[shown]] = shown
    return np.where(twin[owners[corners]] < 0, corners, twin[owners[corners]])


def _on_listed(mesh: Mesh, edit: StoredEdit) -> StoredEdit:
    """The edit without paths through hidden faces, and with the others counted as the mesh lists them."""
    if layout_of(mesh).listed is None:
        return edit
    listed, face = _listed(mesh), edit.paths[:, 0]
    steps = np.column_stack([np.where(face == NO_FACE, face, np.cumsum(listed)[face] - 1), edit.paths[:, 1:]])
    keep = listed[face] | (face == NO_FACE)
    return replace(edit, paths=steps[keep], values=edit.values[keep])


def _listed(mesh: Mesh) -> Mask:
    listed = layout_of(mesh).listed
    assert listed is not None
    return marked(listed, layout_of(mesh).structure.surface.face_count)
