"""A cage's rules, creases, corners and holes, from what is left of them in the mesh. Edits state the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from subdivlab.fit.unsubdivide.pairing import Pairing
from subdivlab.formats.edits import NO_FACE, StoredEdit, restored, stored
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.edits.hiding import Hiding, HoleCounter
from subdivlab.mesh.edits.kinds import AnyEdit, SharpnessEdit
from subdivlab.mesh.edits.paths import face_paths
from subdivlab.mesh.layout import corner_dictionary, crease_dictionary
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.topology import edge_of

_SHARPEST_FINITE = INFINITE - 0.01
_SAME_SHARPNESS = 1e-6  # a file may hold sharpness in float32


def with_rules(mesh: Mesh, pairing: Pairing, scheme: str) -> Mesh:
    """The cage with the mesh's options, and with the creases and corners that would leave it its own."""
    boundary = "edge-only" if mesh.boundary == "none" else mesh.boundary  # `with_holes` decides what is hidden
    cage = pairing.cage.replace(
        scheme=scheme, boundary=boundary, creasing=mesh.creasing, smooth_triangles=mesh.smooth_triangles
    )
    if not layout_of(mesh).tagged:
        return cage
    structure = layout_of(mesh).structure
    faces = cage.polygons

    # An edge is as sharp as the smoother of its two ends.
    leaving = structure.edge_tags[edge_of(structure.surface.sides)]
    arriving = structure.surface.polygons.at_previous(leaving)
    edge_tags = np.minimum(leaving[pairing.cage_corners], faces.at_next(arriving[pairing.cage_corners]))
    sharp = np.flatnonzero(edge_tags)
    pairs = np.sort(np.column_stack([faces.corners[sharp], faces.corners[faces.next[sharp]]]))

    vertex_tags = structure.vertex_tags[pairing.cage_vertices]
    vertices = np.flatnonzero(vertex_tags)
    return cage.replace(
        creases=crease_dictionary(pairs, _before_decay(edge_tags[sharp], pairing.level)),
        corners=corner_dictionary(vertices, _before_decay(vertex_tags[vertices], pairing.level)),
    )


def _before_decay(sharpness: Reals, steps: int) -> Reals:
    return np.where(sharpness >= INFINITE, sharpness, np.minimum(sharpness + steps, _SHARPEST_FINITE))


def sharpness_edits(mesh: Mesh, pairing: Pairing, cage: Mesh) -> list[AnyEdit]:
    """What gives the subdivided cage the creases and corners of the mesh, where the cage's own do not."""
    if not layout_of(mesh).tagged:
        return []
    wanted = layout_of(mesh).structure
    refined = layout_of(cage).structure.refined(pairing.level)
    edge_tags = wanted.edge_tags[edge_of(wanted.surface.sides[pairing.corners[refined.surface.half_at]])]
    vertex_tags = wanted.vertex_tags[pairing.vertices]
    edges = np.flatnonzero(_differ(edge_tags, refined.edge_tags))
    vertices = np.flatnonzero(_differ(vertex_tags, refined.vertex_tags))
    if not len(edges) and not len(vertices):
        return []
    creases = crease_dictionary(np.sort(refined.surface.edges[edges]), edge_tags[edges])
    return [SharpnessEdit(pairing.level, creases, corner_dictionary(vertices, vertex_tags[vertices]))]


def _differ(tags: Reals, others: Reals) -> Mask:
    return np.abs(tags.clip(max=INFINITE) - others.clip(max=INFINITE)) > _SAME_SHARPNESS


def with_holes(mesh: Mesh, pairing: Pairing, cage: Mesh) -> Mesh:
    """The cage with a hole for each face that the mesh hides whole, and an edit for the other hidden faces."""
    hidden = layout_of(mesh).structure.holes[pairing.faces]
    if not hidden.any():
        return cage
    parents = parent_faces(pairing)
    holes = np.bincount(parents, ~hidden) == 0
    if mesh.boundary == "none":
        by_rule = cage.replace(boundary="none")
        if holes[layout_of(by_rule).structure.holes].all():
            cage = by_rule
    cage = cage.replace(holes=np.flatnonzero(holes & ~layout_of(cage).structure.holes))
    others = np.flatnonzero(hidden & ~holes[parents])
    if not len(others):
        return cage
    return cage.replace(edits=[*cage.edits, HoleCounter(layout_of(cage)).next_edit(Hiding(pairing.level, others))])


def parent_faces(pairing: Pairing) -> Indices:
    """The cage's face for each face of the subdivided cage."""
    structure = layout_of(pairing.cage).structure
    return np.arange(structure.surface.face_count).repeat(structure.children_per_face(pairing.level))


def with_edits_of(mesh: Mesh, pairing: Pairing, cage: Mesh) -> Mesh:
    """The cage with the mesh's own edits too, each as many levels deeper as the mesh is."""
    if not mesh.edits:
        return cage
    return restored(cage, [*stored(cage), *_deepened(mesh, pairing, cage)])


def _deepened(mesh: Mesh, pairing: Pairing, cage: Mesh) -> Iterator[StoredEdit]:
    """The mesh's edits as a file holds them, with paths that start at the cage."""
    size = pairing.fine.surface.polygons.size
    listed = layout_of(mesh).listed
    refined_corner = np.argsort(pairing.corners)  # for each of the mesh's
    for edit in stored(mesh):
        if edit.attribute is not None and edit.attribute not in cage.attributes:
            continue
        on_face = edit.paths[:, 0] != NO_FACE
        faces = edit.paths[on_face, 0] if listed is None else listed[edit.paths[on_face, 0]]
        refined_faces, turns = np.divmod(refined_corner[size * faces], size)

        # A face may now start at another corner, and so do all its descendants. Loop's middle child stays the last.
        steps = edit.paths[on_face, 1:]
        steps = np.where(steps < size, (steps + turns[:, None]) % size, steps)
        paths = np.hstack([face_paths(layout_of(cage).structure, pairing.level, refined_faces), steps])
        if len(paths):
            yield replace(edit, paths=paths, values=edit.values[on_face])

        is_of_vertices = edit.attribute is None or not isinstance(mesh.attributes[edit.attribute], FaceVarying)
        if is_of_vertices and not on_face.all():  # the cage keeps unused vertices, but no unused face-varying values
            unused = np.zeros((np.count_nonzero(~on_face), paths.shape[1]), np.int64)
            unused[:, 0] = NO_FACE
            unused[:, -1] = np.searchsorted(pairing.cage_vertices, edit.paths[~on_face, -1])
            yield replace(edit, paths=unused, values=edit.values[~on_face])
