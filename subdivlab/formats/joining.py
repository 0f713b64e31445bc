"""Placing the objects of a scene, and making one mesh of them."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import Rules


def transform(contents: Contents, matrix: Reals) -> None:
    """Move the points, and the edits of them, by a matrix that acts on column vectors."""
    if not np.array_equal(matrix, np.eye(4)):
        contents.points = contents.points @ matrix[:3, :3].T + matrix[:3, 3]
        contents.edits = [_transformed(edit, matrix) for edit in contents.edits]


def turn_over(contents: Contents) -> None:
    """List each face the other way round, from the same first corner."""
    if contents.edits:
        raise MeshError("A mesh with edits cannot be mirrored or left-handed, since its paths would lead elsewhere.")
    faces = contents.faces
    first = faces.starts[faces.face_of]
    order = first + (first - np.arange(len(first))) % faces.sizes[faces.face_of]
    contents.faces = faces.with_corners(faces.corners[order])
    contents.ancestry = contents.ancestry.rebuilt(faces, contents.faces, order, np.arange(len(contents.points)))
    for name, each in contents.attributes.items():
        if isinstance(each, FaceVarying):
            contents.attributes[name] = FaceVarying(each.values, each.indices[order], each.linear)


def joined(objects: dict[str, Contents]) -> Contents:
    """Named objects as one, with the attribute "part". Where one lacks an attribute it gets zeros, or white."""
    parts = list(objects.values())
    if len(parts) == 1:
        return parts[0]
    vertex_bases = np.cumsum([0, *(len(part.points) for part in parts[:-1])]).tolist()
    face_bases = np.cumsum([0, *(len(part.faces) for part in parts[:-1])]).tolist()
    corners = np.concatenate([part.faces.corners + base for part, base in zip(parts, vertex_bases, strict=True)])
    faces = Polygons(corners, np.concatenate([part.faces.sizes for part in parts]))
    whole = Contents(
        np.concatenate([part.points for part in parts]), faces, {"creases": {}, "corners": {}, "holes": []}
    )
    for part, vertex, face in zip(parts, vertex_bases, face_bases, strict=True):
        tags, whole.faults = part.options, part.faults | whole.faults
        whole.options["creases"] |= {(a + vertex, b + vertex): each for (a, b), each in tags["creases"].items()}
        whole.options["corners"] |= {a + vertex: each for a, each in tags["corners"].items()}
        whole.options["holes"] += [hole + face for hole in tags["holes"]]
        whole.edits += (_shifted(edit, vertex, face) for edit in part.edits)

    for option, default in asdict(Rules()).items():
        stated = {part.options.get(option, default): name for name, part in objects.items()}
        whole.options[option] = next(iter(stated))
        if len(stated) > 1:
            found = " and ".join(f"{value!r} in {name}" for value, name in stated.items())
            whole.faults[option] = f"One mesh has one {option}, but it is {found}. Choose with {option}=."
    for name in dict.fromkeys(name for part in parts for name in part.attributes):
        with whole.attribute_at(f"Attribute {name!r}"):
            whole.attributes[name] = _joined_attribute(name, parts)
    if "part" in whole.attributes:
        whole.attributes[record.plain_name("inner_part", whole.attributes)] = whole.attributes["part"]
    whole.label(np.arange(len(parts)).repeat([len(part.faces) for part in parts]))
    return whole


def _transformed(edit: StoredEdit, matrix: Reals) -> StoredEdit:
    if edit.kind != "value" or edit.attribute is not None:
        return edit
    width = edit.values.shape[-1]
    if edit.values.ndim != 2 or edit.offset not in range(4 - width) or (edit.op == "set" and width < 3):
        raise MeshError("A mesh with an edit that sets only some of x, y and z cannot have a transform.")
    values = edit.values @ matrix[:3, edit.offset : edit.offset + width].T + matrix[:3, 3] * (edit.op == "set")
    return replace(edit, values=values, offset=0)


def _shifted(edit: StoredEdit, vertex: int, face: int) -> StoredEdit:
    paths = edit.paths.copy()
    loose = paths[:, 0] == NO_FACE
    paths[~loose, 0] += face
    paths[loose, -1] += vertex
    return replace(edit, paths=paths)


def _joined_attribute(name: str, parts: list[Contents]) -> Attribute:
    """Kinds that differ between objects become face-varying, which can stand for any."""
    given = [part.attributes[name] for part in parts if name in part.attributes]
    kinds, sample = set(map(record.kind_of, given)), values_of(given[0])
    if len({(values_of(each).shape[1:], values_of(each).dtype.kind in "biuf") for each in given}) > 1:
        raise MeshError("Its width or type differs between the objects.")
    kind = kinds.pop() if len(kinds) == 1 else "face-varying"
    blank = np.full((1, *sample.shape[1:]), 1 if name == "color" else sample.dtype.type(), sample.dtype)
    values, indices, base = [], [], 0
    for part in parts:
        each: Any = part.attributes.get(name)
        if each is None:
            each = blank.repeat(len(part.faces) if kind == "per-face" else len(part.points), axis=0)
        values.append(values_of(each))
        own = part.faces.face_of if isinstance(each, PerFace) else getattr(each, "indices", part.faces.corners)
        indices.append(own + base)
        base += len(values[-1])
    linear = next((each.linear for each in given if isinstance(each, FaceVarying)), None)
    return record.attribute(kind, np.concatenate(values), np.concatenate(indices), linear)
