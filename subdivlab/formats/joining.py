"""Making one mesh of the objects of a scene. Each object becomes a *part*."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.attributes import attribute_of_kind, kind_of, plain_name
from subdivlab.formats.colors import WHITE
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import Rules


def joined(objects: dict[str, Contents]) -> Contents:
    """Named objects as one, with the attribute "part". Where one lacks an attribute it gets zeros, or white."""
    parts = list(objects.values())
    if len(parts) == 1:
        return parts[0]
    whole = _joined_cages(parts)
    _join_rules(whole, objects)

    attribute_names = dict.fromkeys(name for part in parts for name in part.attributes)  # distinct, and in order
    for name in attribute_names:
        with whole.deferring_attribute_errors(f"Attribute {name!r}"):
            whole.attributes[name], whole.independent[name] = _joined_attribute(name, parts)
    if "part" in whole.attributes:  # an object has parts of its own
        whole.attributes[plain_name("inner_part", whole.attributes)] = whole.attributes["part"]
    face_counts = [len(part.faces) for part in parts]
    whole.label_parts(np.arange(len(parts)).repeat(face_counts))
    return whole


def _joined_cages(parts: list[Contents]) -> Contents:
    """The points, faces, tags, edits and ancestry of all parts.

    Each part's indices continue from those of the one before.
    """
    face_corners = []
    creases = {}
    corners = {}
    holes = []
    edits = []
    ancestries = []
    deferred_errors: dict[str, str] = {}
    first_vertex = 0
    first_face = 0
    first_corner = 0
    for part in parts:
        face_corners.append(part.faces.corners + first_vertex)
        for (tail, head), sharpness in part.options["creases"].items():
            creases[first_vertex + tail, first_vertex + head] = sharpness
        for vertex, sharpness in part.options["corners"].items():
            corners[first_vertex + vertex] = sharpness
        holes += [first_face + face for face in part.options["holes"]]
        edits += [_renumbered_edit(edit, first_vertex, first_face) for edit in part.edits]
        ancestries.append(part.ancestry.shifted(first_vertex, first_corner))
        deferred_errors = part.deferred_errors | deferred_errors  # the earlier message wins
        first_vertex += len(part.points)
        first_face += len(part.faces)
        first_corner += len(part.faces.corners)

    points = np.concatenate([part.points for part in parts])
    faces = Polygons(np.concatenate(face_corners), np.concatenate([part.faces.sizes for part in parts]))
    options = {"creases": creases, "corners": corners, "holes": holes}
    ancestry = Ancestry(*map(np.concatenate, zip(*ancestries, strict=True)))
    return Contents(points, faces, options, edits=edits, ancestry=ancestry, deferred_errors=deferred_errors)


def _renumbered_edit(edit: StoredEdit, first_vertex: int, first_face: int) -> StoredEdit:
    """A path starts with a face, unless it leads to a vertex that no face uses. Then it ends with that vertex."""
    paths = edit.paths.copy()
    has_face = paths[:, 0] != NO_FACE
    paths[has_face, 0] += first_face
    paths[~has_face, -1] += first_vertex
    return replace(edit, paths=paths)


def _join_rules(whole: Contents, objects: dict[str, Contents]) -> None:
    """Give `whole` the rules of the objects. Where they differ, the user must choose."""
    for option, default in asdict(Rules()).items():
        object_with_value = {part.options.get(option, default): name for name, part in objects.items()}
        whole.options[option] = next(iter(object_with_value))
        if len(object_with_value) > 1:
            found = " and ".join(f"{value!r} in {name}" for value, name in object_with_value.items())
            whole.deferred_errors[option] = f"One mesh has one {option}, but it is {found}. Choose with {option}=."


def _joined_attribute(name: str, parts: list[Contents]) -> tuple[Attribute, Indices]:
    """The attribute of all parts, and its independent values.

    If its kind differs between the parts, it becomes face-varying, which can stand for any kind.
    """
    given = [part.attributes[name] for part in parts if name in part.attributes]
    row_shapes = {values_of(attribute).shape[1:] for attribute in given}
    are_numbers = {values_of(attribute).dtype.kind in "biuf" for attribute in given}
    if len(row_shapes) > 1 or len(are_numbers) > 1:
        raise MeshError("Its width or type differs between the objects.")
    kinds = {kind_of(attribute) for attribute in given}
    kind = kinds.pop() if len(kinds) == 1 else "face-varying"
    linear = next((attribute.linear for attribute in given if isinstance(attribute, FaceVarying)), None)

    values = []
    indices = []
    independent = []
    first_value = 0
    for part in parts:
        attribute = part.attributes.get(name)
        if attribute is None:
            row_count = len(part.faces) if kind == "per-face" else len(part.points)
            attribute = _blank_rows(name, row_count, like=values_of(given[0]))
        values.append(values_of(attribute))
        indices.append(first_value + _value_at_corners(attribute, part.faces))
        independent.append(first_value + part.independent.get(name, np.empty(0, np.int32)))
        first_value += len(values_of(attribute))
    whole = attribute_of_kind(kind, np.concatenate(values), np.concatenate(indices), linear)
    return whole, np.concatenate(independent)


def _blank_rows(name: str, count: int, like: NDArray[Any]) -> NDArray[Any]:
    """Values for a part that lacks an attribute."""
    shape = (count, *like.shape[1:])
    return np.full(shape, WHITE, like.dtype) if name == "color" else np.zeros(shape, like.dtype)


def _value_at_corners(attribute: Attribute, faces: Polygons) -> Indices:
    """The index of the attribute's value at each corner."""
    if isinstance(attribute, FaceVarying):
        return attribute.indices
    return faces.face_of if isinstance(attribute, PerFace) else faces.corners
