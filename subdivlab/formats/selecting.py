"""Taking some of the faces of a mesh, in any order, with all that lies on them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.formats.labels import labels_in, part_name
from subdivlab.formats.source import QUOTED_LINE
from subdivlab.formats.validation import are_edges
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, checked_indices
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of, with_values
from subdivlab.mesh.layout import as_tags, corner_dictionary, crease_dictionary

_LEFT_OUT = -1
_NAMES_LISTED = 20  # in a message


class Selection(NamedTuple):
    """The elements of a piece, in its own order, by their indices in the whole."""

    faces: Indices
    vertices: Indices
    values: dict[str, Indices]  # of each face-varying attribute


def used_by(contents: Contents, faces: Indices) -> Selection:
    """Some faces, and the vertices and values that they use."""
    corners = contents.faces.corners_of(faces)
    values = {name: np.unique(each.indices[corners]) for name, each in face_varying_in(contents).items()}
    return Selection(faces, np.unique(contents.faces.corners[corners]), values)


def face_varying_in(contents: Contents) -> dict[str, FaceVarying]:
    """The attributes that have values of their own for corners to index."""
    return {name: each for name, each in contents.attributes.items() if isinstance(each, FaceVarying)}


def pieces(whole: Contents, selections: Iterable[Selection]) -> Iterator[Contents]:
    """The contents of each selection."""
    tags = as_tags(whole.options.get("creases"), whole.options.get("corners"), len(whole.points))
    holes = checked_indices(whole.options.get("holes", ()), len(whole.faces), "holes", "face")
    for selection in selections:
        corners = whole.faces.corners_of(selection.faces)
        faces = whole.faces.take(selection.faces)
        faces = faces.with_corners(_places(faces.corners, selection.vertices))
        piece = replace(whole, points=whole.points[selection.vertices], faces=faces)

        pairs = _places(tags.pairs, selection.vertices)
        kept_pairs = are_edges(pairs, piece)
        sharp_vertices = _places(tags.vertices, selection.vertices)
        kept_vertices = sharp_vertices != _LEFT_OUT
        piece.options = whole.options | {
            "creases": crease_dictionary(np.sort(pairs[kept_pairs]), tags.pair_sharpness[kept_pairs]),
            "corners": corner_dictionary(sharp_vertices[kept_vertices], tags.vertex_sharpness[kept_vertices]),
            "holes": _those_in(holes, selection.faces).tolist(),
        }
        piece.attributes = {name: _attribute(each, name, selection, corners) for name, each in whole.attributes.items()}
        piece.independent = {
            name: _those_in(whole.independent[name], values)
            for name, values in selection.values.items()
            if name in whole.independent
        }
        edits = (_edit(edit, selection) for edit in whole.edits)
        piece.edits = [edit for edit in edits if len(edit.paths)]
        piece.ancestry = _ancestry(whole.ancestry, selection, corners)
        yield piece


def only_part(contents: Contents, name: str) -> Contents:
    """The part that has a name, as if the file held nothing else."""
    labels = labels_in(contents.attributes, "part")
    if labels is None:
        labels = np.zeros(len(contents.faces), np.int32)
    names = {label: part_name(contents.asset.parts, label) for label in np.unique(labels).tolist()}
    wanted = [label for label in names if names[label] == name]
    if not wanted:
        raise no_such_part(name, names.values())
    (part,) = pieces(contents, [used_by(contents, np.flatnonzero(np.isin(labels, wanted)))])
    part.attributes.pop("part", None)
    part.asset = part.asset.replace(parts=[name])
    material_labels = labels_in(part.attributes, "material")
    if material_labels is not None and part.asset.materials:
        del part.attributes["material"]
        part.label_materials(material_labels, part.asset.materials)
    return part


def no_such_part(name: str, names: Iterable[str]) -> MeshError:
    """The error for a `part=` that is none of a file's `names`."""
    listed = [repr(each[:QUOTED_LINE]) for each in dict.fromkeys(names)]
    more = f", and {len(listed) - _NAMES_LISTED:,} more" if len(listed) > _NAMES_LISTED else ""
    return MeshError(f"There is no part {name!r}. The file has {', '.join(listed[:_NAMES_LISTED])}{more}.")


def _places(indices: Indices, selected: Indices) -> Indices:
    """Where each of some indices is among those selected, or `_LEFT_OUT`."""
    if np.array_equal(selected, np.arange(len(selected))):  # they keep their numbers, so no search is needed
        return np.where((indices >= 0) & (indices < len(selected)), indices, _LEFT_OUT).astype(np.int32, copy=False)
    order = selected.argsort(kind="stable").astype(np.int32)
    places = order.take(np.searchsorted(selected[order], indices), mode="clip")
    return np.where(selected[places] == indices, places, _LEFT_OUT)


def _those_in(indices: Indices, selected: Indices) -> Indices:
    """The places of the indices that are selected."""
    places = _places(indices, selected)
    return places[places != _LEFT_OUT]


def _attribute(attribute: Attribute, name: str, selection: Selection, corners: Indices) -> Attribute:
    if isinstance(attribute, FaceVarying):
        values = selection.values[name]
        return FaceVarying(attribute.values[values], _places(attribute.indices[corners], values), attribute.linear)
    rows = selection.faces if isinstance(attribute, PerFace) else selection.vertices
    return with_values(attribute, values_of(attribute)[rows])


def _edit(edit: StoredEdit, selection: Selection) -> StoredEdit:
    """A path starts with a face, unless it leads to a vertex that no face uses. Then it ends with that vertex."""
    paths = edit.paths.copy()
    has_face = paths[:, 0] != NO_FACE
    vertices = selection.values.get(edit.attribute or "", selection.vertices)
    paths[has_face, 0] = _places(paths[has_face, 0], selection.faces)
    paths[~has_face, -1] = _places(paths[~has_face, -1], vertices)
    kept = np.where(has_face, paths[:, 0], paths[:, -1]) != _LEFT_OUT
    return replace(edit, paths=paths[kept], values=edit.values[kept])


def _ancestry(ancestry: Ancestry, selection: Selection, corners: Indices) -> Ancestry:
    if ancestry.empty:
        return ancestry
    parallel = _places(ancestry.parallel, corners)
    kept = parallel != _LEFT_OUT
    _, labels = np.unique(ancestry.labels[kept], return_inverse=True)
    sliding = _those_in(ancestry.sliding, selection.vertices)
    return Ancestry(sliding, _those_in(ancestry.non_manifold, corners), parallel[kept], labels)
