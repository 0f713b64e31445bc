"""Carrying hierarchical edits over to a mesh that has some of the same faces.

A face is *whole* if the new mesh has it from the same first corner, in either direction. Its refined faces are then the
same too, so the path to each of their corners (mesh/edits/paths.py) needs only a new start, and perhaps mirroring.
An edit stays wherever it touches a whole face, or is at a vertex of the cage that stays.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, marked, ranges
from subdivlab.mesh.attributes import Attribute, FaceVarying, find_channel
from subdivlab.mesh.edits import paths
from subdivlab.mesh.edits.addresses import NOWHERE, addresses_at, moved_to
from subdivlab.mesh.edits.hiding import Hiding, HoleCounter
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, SharpnessEdit
from subdivlab.mesh.edits.sharpening import Sharpening
from subdivlab.mesh.layout import Layout, corner_dictionary, crease_dictionary
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.topology import edge_of
from subdivlab.model.draft import Draft, Renumbering

_MIRRORED_CHILDREN = np.array([0, 2, 1, 3])  # of a triangle under Loop's scheme, whose middle child comes last


class WholeFaces(NamedTuple):
    """The faces that two meshes share. Where an edit lies between several, it follows the one that comes last here."""

    old: Indices
    new: Indices
    turned_over: Mask


def whole_faces(mesh: Mesh, draft: Draft, renumbering: Renumbering) -> WholeFaces:
    """The faces of `mesh` that a draft has whole."""
    old_faces = mesh.polygons
    faces = draft.faces
    starts = faces.starts[:-1]
    sources = old_faces.face_of[draft.corners[starts]]
    same_size = old_faces.sizes[sources] == faces.sizes

    # Each old corner, as a place in the new face, were that a copy of its source.
    places = draft.corners + (starts - old_faces.starts[sources])[faces.face_of]
    forward = same_size & np.logical_and.reduceat(places == np.arange(len(places)), starts)
    backward = same_size & np.logical_and.reduceat(places == faces.backward, starts)
    copies = np.flatnonzero(forward | backward)
    _, first_copies = np.unique(sources[copies], return_index=True)
    whole = copies[first_copies]

    # Faces on new vertices have moved away, so an edit on their rim should stay with the faces that have not.
    in_place = np.logical_and.reduceat(faces.corners < len(renumbering.kept), starts)
    whole = whole[np.argsort(in_place[whole], kind="stable")]
    return WholeFaces(sources[whole], whole, backward[whole])


class EditCarrier:
    """Takes the edits of `mesh` to a new `layout` that has some `attributes`.

    `new_vertices` is as in a `Renumbering`. An operation that must lose no edit gives its `verb`, for the error.
    """

    def __init__(
        self,
        mesh: Mesh,
        layout: Layout,
        attributes: Mapping[str, Attribute],
        whole: WholeFaces,
        new_vertices: Indices,
        verb: str | None = None,
    ) -> None:
        self._mesh = mesh
        self._layout = layout
        self._attributes = attributes
        self._new_vertices = new_vertices
        self._verb = verb

        # Paths count the hidden faces of a refined mesh too.
        self._cage = layout_of(mesh).structure
        listed = layout_of(mesh).listed
        self._whole = whole.old if listed is None else listed[whole.old]
        self._new_faces = np.full(self._cage.surface.face_count, NOWHERE)
        self._new_faces[self._whole] = whole.new
        self._is_turned = marked(self._whole[whole.turned_over], self._cage.surface.face_count)

    def edits(self, holes: HoleCounter) -> Iterator[AnyEdit]:
        """What is left of each edit. `holes` has taken the new layout's hole edits before these."""
        located = hierarchy_of(self._mesh).located
        sharpenings = iter(located.sharpenings)  # each kind is in the order of the mesh's edits of that kind
        hidings = iter(located.hidings)
        value_edits = iter(self._value_edits())
        for edit in self._mesh.edits:
            if isinstance(edit, Edit):
                edit = next(value_edits)
                is_left = len(edit.vertices) > 0
            elif isinstance(edit, SharpnessEdit):
                edit = self._sharpness_edit(next(sharpenings))
                is_left = bool(edit.creases or edit.corners)
            else:
                edit = holes.next_edit(self._hiding(next(hidings)))
                is_left = len(edit.faces) > 0
            if is_left:
                yield edit

    def _value_edits(self) -> list[Edit]:
        """The edits of values, with their new vertices."""
        edits = [edit for edit in self._mesh.edits if isinstance(edit, Edit)]
        for level, attribute in {(edit.level, edit.attribute) for edit in edits}:
            alike = [i for i, edit in enumerate(edits) if (edit.level, edit.attribute) == (level, attribute)]
            old = np.unique(np.concatenate([edits[i].vertices for i in alike]))
            new = self._vertices(level, old, attribute)
            # Where two vertices become one, only the first keeps its edits. Otherwise they would add up.
            _, first = np.unique(new, return_index=True)
            new[~marked(first, len(new))] = NOWHERE
            width = self._mesh.values(attribute)[0].size
            for i in alike:
                edits[i] = moved_to(edits[i], new[np.searchsorted(old, edits[i].vertices)], width)
        return edits

    def _sharpness_edit(self, edit: Sharpening) -> SharpnessEdit:
        fine = self._cage.refined(edit.level).surface
        on_whole_faces = fine.preferring(self._refined_faces(self._whole, edit.level))
        halves = on_whole_faces.half_at[edge_of(fine.sides[edit.halves])]
        starts = self._corners(edit.level, halves)
        ends = self._corners(edit.level, fine.polygons.next[halves])
        stays = starts != NOWHERE
        self._check_kept(edit.level, halves[~stays])
        numbering = self._layout.structure.numbering(edit.level)
        pairs = np.column_stack([numbering.vertices_at(starts[stays]), numbering.vertices_at(ends[stays])])

        vertices = self._vertices(edit.level, fine.corners[edit.corners], None)
        return SharpnessEdit(
            edit.level,
            creases=crease_dictionary(np.sort(pairs), edit.edge_sharpness[stays]),
            corners=corner_dictionary(vertices[vertices != NOWHERE], edit.vertex_sharpness[vertices != NOWHERE]),
            op=edit.op,
        )

    def _hiding(self, hiding: Hiding) -> Hiding:
        level = hiding.level
        old_paths = paths.face_paths(self._cage, level, hiding.faces)
        stays = self._new_faces[old_paths[:, 0]] != NOWHERE
        self._check_faces_kept(old_paths[~stays, 0])
        return Hiding(level, paths.faces_at(self._layout, self._new_paths(old_paths[stays], level)))

    def _vertices(self, level: int, vertices: Indices, attribute: str | None) -> Indices:
        """The new numbers of some vertices of a level, or NOWHERE."""
        old = channel_of(self._mesh, attribute).structure
        numbering = replace(old.numbering(level), cage=old.topology.preferring(self._whole))
        corners = numbering.corners_at(vertices)
        channel = find_channel(self._layout, self._attributes, attribute)
        new = addresses_at(level, self._corners(level, corners)).vertices_in(channel.structure).astype(np.int64)

        if attribute is None or not isinstance(self._attributes[attribute], FaceVarying):
            of_cage = vertices < len(self._new_vertices)  # these have the same numbers at every level
            new[of_cage] = self._new_vertices[vertices[of_cage]]
        self._check_kept(level, corners[(new == NOWHERE) & (corners != NOWHERE)])
        return new

    def _corners(self, level: int, corners: Indices) -> Indices:
        """The new numbers of some corners of a level, or NOWHERE."""
        old_paths = paths.corner_paths(self._cage, level, corners.clip(0).astype(np.int64))
        stays = (corners != NOWHERE) & (self._new_faces[old_paths[:, 0]] != NOWHERE)
        new = np.full(len(corners), NOWHERE)
        new[stays] = paths.corners_at(self._layout, self._new_paths(old_paths[stays], level))
        return new

    def _new_paths(self, old_paths: Indices, level: int) -> Indices:
        """Paths to the faces of a level, or to their corners, that start on whole faces."""
        faces = old_paths[:, 0]
        steps = old_paths[:, 1:]
        # In a face that is turned over, children and corners are counted the other way round.
        mirrored = -steps % self._cage.rules.face_size
        mirrored[:, :1] = -steps[:, :1] % self._cage.surface.polygons.sizes[faces, None]
        if self._cage.rules.triangles:
            mirrored[:, :level] = _MIRRORED_CHILDREN[steps[:, :level]]
        return np.column_stack([self._new_faces[faces], np.where(self._is_turned[faces, None], mirrored, steps)])

    def _refined_faces(self, faces: Indices, level: int) -> Indices:
        """The faces of a level that descend from some of the cage's, in the order of those."""
        counts = np.broadcast_to(self._cage.children_per_face(level), self._cage.surface.face_count)
        return ranges((np.cumsum(counts) - counts)[faces], counts[faces])

    def _check_kept(self, level: int, lost_corners: Indices) -> None:
        self._check_faces_kept(paths.corner_paths(self._cage, level, lost_corners)[:, 0])

    def _check_faces_kept(self, lost_faces: Indices) -> None:
        listed = layout_of(self._mesh).listed
        if listed is not None:  # hidden faces go in any case
            lost_faces = np.flatnonzero(np.isin(listed, lost_faces))
        if self._verb and len(lost_faces):
            raise MeshError(
                f"Cannot {self._verb} face {lost_faces[0]}: it has edits, which would be lost. Add them afterwards."
            )
