"""Edits as files hold them: addressed by RenderMan paths, so that no file depends on how vertices are numbered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.source import located
from subdivlab.mesh.arrays import Indices, Reals, marked, one_of
from subdivlab.mesh.edits import paths
from subdivlab.mesh.edits.addresses import NOWHERE, Addresses, addresses_at, addresses_of
from subdivlab.mesh.edits.hiding import Hiding, HoleCounter
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit, value_rows
from subdivlab.mesh.edits.sharpening import Sharpening
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.topology import edge_of

KINDS = ("value", "crease", "corner", "hole")
NO_FACE = -1  # starts the path to a vertex that no face uses. Such a path ends in the vertex's index.


@dataclass(frozen=True, eq=False)
class StoredEdit:
    """One row of `paths` and of `values` for each vertex, edge or face. `place` is where it stands in its file.

    The path to a vertex leads to a corner at it, and the path to an edge leads to the corner where it starts.
    """

    kind: str
    paths: Indices
    values: Reals
    op: str = "set"
    offset: int = 0
    attribute: str | None = None
    place: str = ""


# ---- Saving


def stored(mesh: Mesh) -> Iterator[StoredEdit]:
    """A mesh's edits, as far as they lie on the faces that it lists. A file holds no other faces."""
    for edit in _stored_on_all_faces(mesh):
        on_listed = _on_listed_faces(layout_of(mesh), edit)
        if len(on_listed.paths):
            yield on_listed


def _stored_on_all_faces(mesh: Mesh) -> Iterator[StoredEdit]:
    layout = layout_of(mesh)
    # Each kind of located edit is in the order of the mesh's edits of that kind.
    sharpenings = iter(hierarchy_of(mesh).located.sharpenings)
    hidings = iter(hierarchy_of(mesh).located.hidings)
    for edit in mesh.edits:
        if isinstance(edit, Edit):
            yield _stored_values(mesh, edit)
        elif isinstance(edit, SharpnessEdit):
            yield from _stored_sharpness(layout, next(sharpenings))
        else:
            steps = paths.face_paths(layout.structure, edit.level, next(hidings).faces)
            yield StoredEdit("hole", steps, values=np.empty((len(steps), 0)))


def _stored_values(mesh: Mesh, edit: Edit) -> StoredEdit:
    layout = layout_of(mesh)
    cage = channel_of(mesh, edit.attribute).structure
    addresses = addresses_of(cage, edit.level, edit.vertices)
    corners = addresses.corners.clip(0)
    if layout.listed is not None:
        corners = _listed_twins(layout, edit.level, corners, owners=cage.numbering(edit.level).all_corners())
    steps = paths.corner_paths(cage, edit.level, corners)

    unused = ~addresses.on_faces
    steps[unused] = 0
    steps[unused, 0] = NO_FACE
    steps[unused, -1] = edit.vertices[unused]

    width = mesh.values(edit.attribute)[0].size
    return StoredEdit("value", steps, value_rows(edit, width), edit.op, edit.offset, edit.attribute)


def _stored_sharpness(layout: Layout, edit: Sharpening) -> Iterator[StoredEdit]:
    """The edit's creases, and then its corners."""
    cage = layout.structure
    halves = edit.halves
    corners = edit.corners
    if layout.listed is not None:
        fine = cage.refined(edit.level).surface
        halves = _listed_twins(layout, edit.level, halves, owners=edge_of(fine.sides))
        corners = _listed_twins(layout, edit.level, corners, owners=fine.corners)
    yield StoredEdit("crease", paths.corner_paths(cage, edit.level, halves), edit.edge_sharpness[:, None], edit.op)
    yield StoredEdit("corner", paths.corner_paths(cage, edit.level, corners), edit.vertex_sharpness[:, None], edit.op)


def _listed_twins(layout: Layout, level: int, corners: Indices, owners: Indices) -> Indices:
    """For each corner of a level, one on a listed face that has the same owner, or else the corner itself.

    `owners` has the vertex, or the edge, of every corner of the level.
    """
    assert layout.listed is not None
    surface = layout.structure.surface
    corners_per_face = surface.polygons.sizes * 4**level
    listed_corners = np.flatnonzero(marked(layout.listed, surface.face_count).repeat(corners_per_face))
    corner_of_owner = np.full(int(owners.max()) + 1, NOWHERE)
    corner_of_owner[owners[listed_corners]] = listed_corners
    twins = corner_of_owner[owners[corners]]
    return np.where(twins == NOWHERE, corners, twins)


def _on_listed_faces(layout: Layout, edit: StoredEdit) -> StoredEdit:
    """The edit without paths through hidden faces, and with the other faces counted as the layout lists them."""
    if layout.listed is None:
        return edit
    is_listed = marked(layout.listed, layout.structure.surface.face_count)
    number_among_listed = np.cumsum(is_listed) - 1
    faces = edit.paths[:, 0]
    has_no_face = faces == NO_FACE
    steps = edit.paths.copy()
    steps[:, 0] = np.where(has_no_face, NO_FACE, number_among_listed[faces])
    kept = has_no_face | is_listed[faces]
    return replace(edit, paths=steps[kept], values=edit.values[kept])


# ---- Loading


def restored(mesh: Mesh, edits: Iterable[StoredEdit]) -> Mesh:
    """`mesh` with the edits of its file."""
    done: list[AnyEdit] = []
    holes = HoleCounter(layout_of(mesh))
    for edit in edits:
        with located(edit.place):
            new = _restored_edit(mesh, edit, holes)
        last = done[-1] if done else None
        if isinstance(last, SharpnessEdit) and isinstance(new, SharpnessEdit) and _were_one_edit(last, new):
            done[-1] = replace(last, corners=new.corners)
        else:
            done.append(new)
    return mesh.replace(edits=done) if done else mesh


def _were_one_edit(first: SharpnessEdit, second: SharpnessEdit) -> bool:
    """Whether two sharpness edits are the creases and the corners of one, which a file holds apart."""
    return first.level == second.level and first.op == second.op and not first.corners and not second.creases


def _restored_edit(mesh: Mesh, edit: StoredEdit, holes: HoleCounter) -> AnyEdit:
    """One edit, checked. `holes` has taken the hole edits before it."""
    one_of(edit.kind, KINDS, "An edit's kind")
    steps = edit.paths
    is_table = steps.ndim == 2 and steps.dtype.kind == "i" and steps.size > 0
    if not is_table or edit.values.shape[:-1] != (len(steps),):
        raise MeshError("An edit needs paths of one length, and a row of values for each.")
    if edit.kind == "hole":
        return _restored_holes(layout_of(mesh), edit, holes)
    if paths.level_of_corners(steps) < 0:
        raise MeshError("A path to a vertex or an edge needs a face and a corner at least.")
    new = _restored_values(mesh, edit) if edit.kind == "value" else _restored_sharpness(mesh, edit)
    mesh.replace(edits=[new])  # only to refuse it while its place in the file is known
    return new


def _restored_holes(layout: Layout, edit: StoredEdit, holes: HoleCounter) -> HoleEdit:
    level = edit.paths.shape[1] - 1  # each step after the cage's face is a child
    return holes.next_edit(Hiding(level, paths.faces_at(layout, edit.paths)))


def _restored_values(mesh: Mesh, edit: StoredEdit) -> Edit:
    cage = channel_of(mesh, edit.attribute).structure
    unused = edit.paths[:, 0] == NO_FACE
    walkable = np.where(unused[:, None], 0, edit.paths)  # a path of zeros leads somewhere on any cage
    corners = np.where(unused, NOWHERE, paths.corners_at(layout_of(mesh), walkable))
    addresses = Addresses(paths.level_of_corners(edit.paths), corners, numbers=edit.paths[:, -1])
    return Edit(addresses.level, addresses.vertices_in(cage), edit.values, edit.op, edit.offset, edit.attribute)


def _restored_sharpness(mesh: Mesh, edit: StoredEdit) -> SharpnessEdit:
    layout = layout_of(mesh)
    cage = channel_of(mesh, edit.attribute).structure
    level = paths.level_of_corners(edit.paths)
    face_corners = paths.corners_at(layout, edit.paths)
    if edit.values.shape[1] != 1:
        raise MeshError("A sharpness edit needs one number for each path.")
    sharpness = edit.values[:, 0].tolist()

    vertices = addresses_at(level, face_corners).vertices_in(cage)
    if edit.kind == "corner":
        return SharpnessEdit(level, corners=dict(zip(vertices.tolist(), sharpness, strict=True)), op=edit.op)
    far_ends = addresses_at(level, _next_corners(layout, level, face_corners)).vertices_in(cage)
    pairs = np.sort(np.column_stack([vertices, far_ends])).tolist()
    return SharpnessEdit(level, creases=dict(zip(map(tuple, pairs), sharpness, strict=True)), op=edit.op)


def _next_corners(layout: Layout, level: int, corners: Indices) -> Indices:
    """For each corner of a level, the one after it in its face."""
    if level == 0:
        return layout.structure.surface.polygons.next[corners]
    size = layout.rules.face_size
    face, within_face = np.divmod(corners, size)
    return face * size + (within_face + 1) % size
