"""Making the record of a mesh."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats.attributes import kind_of
from subdivlab.formats.companions import Companions
from subdivlab.formats.edits import StoredEdit, stored
from subdivlab.formats.record.asset import describe_asset
from subdivlab.formats.record.packing import packed, saved_dtype
from subdivlab.formats.record.text import VERSION
from subdivlab.formats.source import located
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, marked
from subdivlab.mesh.attributes import Attribute, FaceVarying, independent_values, values_of
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated


def describe(mesh: Mesh, held: Mapping[str, dict[str, Any]], edits: Mapping[int, StoredEdit]) -> dict[str, Any]:
    """The record for a format that holds creases, corners and holes itself.

    Args:
        held: for each attribute that the format holds, the keys of its entry that say where.
        edits: those that the format does not hold, by their index among all edits.
    """
    statement = stated(layout_of(mesh))
    record: dict[str, Any] = {"version": VERSION, **asdict(statement.rules)}
    record["smooth_triangles"] = bool(mesh.smooth_triangles)  # it may have been given as 0 or 1
    record["attributes"] = {name: _attribute_entry(mesh, name, held.get(name)) for name in mesh.attributes}
    if not statement.ancestry.empty:
        record["ancestry"] = _ancestry_entry(statement.ancestry, mesh.polygons)
    if layout_of(mesh).refined:
        record["refined"] = True
    record["edits"] = [_edit_entry(index, edit) for index, edit in edits.items()]
    return record


def describe_with_tags(mesh: Mesh, held: Mapping[str, dict[str, Any]], companions: Companions) -> dict[str, Any]:
    """The record for a format that has no place for creases, corners, holes, edits or names."""
    record = describe(mesh, held, dict(enumerate(stored(mesh)))) | describe_asset(mesh, companions)
    statement = stated(layout_of(mesh))
    tags = statement.tags
    if len(tags.pairs):
        record["creases"] = {"vertices": _packed_indices(tags.pairs), "sharpness": packed(tags.pair_sharpness)}
    if len(tags.vertices):
        record["corners"] = {"vertices": _packed_indices(tags.vertices), "sharpness": packed(tags.vertex_sharpness)}
    if len(statement.holes):
        record["holes"] = _packed_indices(statement.holes)
    return record


def row_keys(values: NDArray[Any]) -> dict[str, Any]:
    """The keys of an attribute's entry that turn what `as_table` made of its values back into them."""
    return {"dtype": saved_dtype(values).str, "row": values.shape[1:]}


def array_keys(attribute: Attribute) -> dict[str, Any]:
    """The keys of an attribute's entry that have its arrays."""
    if isinstance(attribute, FaceVarying):
        return {"indices": packed(attribute.indices), "values": packed(attribute.values)}
    return {"values": packed(values_of(attribute))}


def corner_keys(attribute: FaceVarying, rounding_keys: dict[str, Any]) -> dict[str, Any]:
    """The keys of the entry of an attribute that the format holds as a value for each corner."""
    if not marked(attribute.indices, len(attribute.values)).all():  # the corners lack the values that none uses
        return array_keys(attribute)
    return {"indices": packed(attribute.indices), **rounding_keys}


def checksum(corners: Indices) -> int:
    """A number that tells whether another program has changed the faces, and kept the record."""
    return zlib.crc32(corners.astype("<i4").tobytes())


def _attribute_entry(mesh: Mesh, name: str, where_held: dict[str, Any] | None) -> dict[str, Any]:
    attribute = mesh.attributes[name]
    entry: dict[str, Any] = {"kind": kind_of(attribute)}
    if isinstance(attribute, FaceVarying):
        entry["linear"] = attribute.linear
    with located(f"Attribute {name!r}"):
        entry |= array_keys(attribute) if where_held is None else where_held
    if isinstance(attribute, FaceVarying):
        independent = independent_values(layout_of(mesh), attribute)
        if len(independent):
            entry["independent"] = packed(independent)
    return entry


def _ancestry_entry(ancestry: Ancestry, faces: Polygons) -> dict[str, Any]:
    return {
        "checksum": checksum(faces.corners),
        "sliding": _packed_indices(ancestry.sliding),
        "crossed": _packed_indices(ancestry.non_manifold),
        "parallel": _packed_indices(ancestry.parallel),
        "labels": _packed_indices(ancestry.labels),
    }


def _edit_entry(index: int, edit: StoredEdit) -> dict[str, Any]:
    return {
        "index": index,
        "kind": edit.kind,
        "op": edit.op,
        "offset": edit.offset,
        "attribute": edit.attribute,
        "paths": _packed_indices(edit.paths),
        "values": packed(edit.values),
    }


def _packed_indices(indices: Indices) -> dict[str, Any]:
    return packed(indices.astype(np.int32))
