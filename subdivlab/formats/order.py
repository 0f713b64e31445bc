"""Cutting a mesh into prims, and putting it together again with the numbers that it had.

Each part becomes a prim, except that parts which share vertices stay in one: cutting there would change the surface.
The prims, end to end, have the mesh's elements in another *order*, which the record keeps.
OBJ has no prims, but lists its faces in that order too, so that each part is one object.
"""

from typing import Any

import numpy as np

from subdivlab.formats import record
from subdivlab.formats.contents import Contents
from subdivlab.formats.selecting import Selection, face_varying_in, pieces, used_by
from subdivlab.mesh.arrays import Indices, checked_indices, marked
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.matching import components, distinct
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.polygons import Polygons


def faces_of_prims(parts: Indices, faces: Polygons, vertex_count: int) -> list[Indices]:
    """The faces of each prim, given each face's part."""
    first_faces, part_numbers = distinct(parts)
    part_at_corner = part_numbers[faces.face_of]
    some_part_at_vertex = np.empty(vertex_count, np.int32)
    some_part_at_vertex[faces.corners] = part_at_corner
    neighbours = some_part_at_vertex[faces.corners]
    differ = neighbours != part_at_corner
    prim_of_face = components(part_at_corner[differ], neighbours[differ], len(first_faces))[part_numbers]
    return np.split(prim_of_face.argsort(kind="stable"), np.cumsum(np.bincount(prim_of_face))[:-1])


def selections_of(whole: Contents, faces_of_each: list[Indices]) -> list[Selection]:
    """What goes into each prim. The first also takes the vertices and values that no face uses."""
    first, *others = [used_by(whole, faces) for faces in faces_of_each]
    vertices = _with_unused(first.vertices, whole.faces.corners, len(whole.points))
    values = {
        name: _with_unused(first.values[name], attribute.indices, len(attribute.values))
        for name, attribute in face_varying_in(whole).items()
    }
    return [Selection(first.faces, vertices, values), *others]


def describe_order(whole: Contents, selections: list[Selection], prims: list[Contents]) -> dict[str, Any]:
    """The record's entry. It leaves out each array that only counts upward."""
    first_vertices = np.cumsum([0, *(len(prim.points) for prim in prims[:-1])])
    corners = np.concatenate([prim.faces.corners + first for prim, first in zip(prims, first_vertices, strict=True)])
    arrays = {
        "faces": [selection.faces for selection in selections],
        "vertices": [selection.vertices for selection in selections],
    }
    values = {name: [selection.values[name] for selection in selections] for name in face_varying_in(whole)}
    return {
        "checksum": record.checksum(corners),
        "values": _packed_unless_in_order(values),
        **_packed_unless_in_order(arrays),
    }


def grouped_by_prim(mesh: Mesh, parts: Indices) -> tuple[Mesh, dict[str, Any]]:
    """The mesh with the faces of each prim together, and the keys of the record that undo that."""
    faces = np.concatenate(faces_of_prims(parts, mesh.polygons, len(mesh.points)))
    entry = _packed_unless_in_order({"faces": [faces]})
    if not entry:
        return mesh, {}
    grouped = _reordered(Contents.of(mesh), faces, np.arange(len(mesh.points)))
    return grouped.mesh({}), {"order": {"checksum": record.checksum(grouped.faces.corners), "values": {}, **entry}}


def in_saved_order(contents: Contents, entry: dict[str, Any]) -> Contents:
    """The joined prims as the mesh that was saved, unless another program has changed their faces."""
    if entry["checksum"] != record.checksum(contents.faces.corners):
        return contents
    for name, attribute in face_varying_in(contents).items():
        if name in entry["values"]:
            _restore_values(contents, name, attribute, record.unpacked(entry["values"][name]))
    if "faces" not in entry and "vertices" not in entry:
        return contents
    faces = _inverse(entry.get("faces"), len(contents.faces))
    vertices = _inverse(entry.get("vertices"), len(contents.points))
    return _reordered(contents, faces, vertices)


def _reordered(contents: Contents, faces: Indices, vertices: Indices) -> Contents:
    values: dict[str, Indices] = {name: np.arange(len(each.values)) for name, each in face_varying_in(contents).items()}
    (whole,) = pieces(contents, [Selection(faces, vertices, values)])
    return whole


def _with_unused(own: Indices, all_used: Indices, count: int) -> Indices:
    return np.flatnonzero(marked(own, count) | ~marked(all_used, count))


def _packed_unless_in_order(arrays: dict[str, list[Indices]]) -> dict[str, Any]:
    joined = {key: np.concatenate(each).astype(np.int32) for key, each in arrays.items()}
    return {key: record.packed(each) for key, each in joined.items() if (each != np.arange(len(each))).any()}


def _inverse(packed: dict[str, Any] | None, count: int) -> Indices:
    """For each element of the saved mesh, its place in the joined prims."""
    if packed is None:
        return np.arange(count)
    saved_numbers = record.unpacked(packed)
    return saved_numbers.argsort(kind="stable") if saved_numbers.shape == (count,) else np.arange(count)


def _restore_values(contents: Contents, name: str, attribute: FaceVarying, saved_numbers: Indices) -> None:
    """Prims that shared a value have a copy each. Those become one again, unless they have come to differ."""
    if saved_numbers.shape != (len(attribute.values),):
        return
    saved_numbers = checked_indices(saved_numbers, len(saved_numbers), "The order", "value")
    values = np.zeros_like(attribute.values[: saved_numbers.max() + 1])
    values[saved_numbers] = attribute.values
    if np.array_equal(values[saved_numbers], attribute.values, equal_nan=True):
        contents.attributes[name] = FaceVarying(values, saved_numbers[attribute.indices], attribute.linear)
        if name in contents.independent:
            contents.independent[name] = saved_numbers[contents.independent[name]]
