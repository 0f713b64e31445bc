"""Adding what a record says to the contents of its file."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from subdivlab.formats.attributes import attribute_of_kind
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit
from subdivlab.formats.record.asset import restore_asset
from subdivlab.formats.record.packing import checked_dtype, unpacked, unrounded
from subdivlab.formats.record.text import FoundRecord, reporting_damage
from subdivlab.formats.record.writing import checksum
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, checked_indices, integers
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of
from subdivlab.mesh.rules.options import Rules


def restore(contents: Contents, record: FoundRecord, folder: Path | None) -> None:
    """Add all that a record says. Its textures are relative to `folder`."""
    restore_asset(contents, record, folder)
    restore_all_but_edits(contents, record)
    restore_edits(contents, record)


def restore_all_but_edits(contents: Contents, record: FoundRecord) -> None:
    """Add a record's options, tags and attributes. An option that the format has stated itself stays."""
    with reporting_damage(record.place):
        rules = Rules(**{field.name: record.data[field.name] for field in fields(Rules)})
        contents.options = asdict(rules) | _tags(record.data) | contents.options
        contents.refined = bool(record.data.get("refined"))
        if "ancestry" in record.data:
            _restore_ancestry(contents, record.data["ancestry"])
        _restore_attributes(contents, record.data["attributes"])


def restore_edits(contents: Contents, record: FoundRecord) -> None:
    """Insert a record's edits among those that the format holds itself."""
    with reporting_damage(record.place):
        for entry in record.data["edits"]:
            if not isinstance(entry["attribute"], str | None):
                raise TypeError("an edit's attribute is not a name")
            paths = unpacked(entry["paths"])
            values = unpacked(entry["values"]).astype(np.float64, casting="safe")
            edit = StoredEdit(
                entry["kind"], paths, values, entry["op"], entry["offset"], entry["attribute"], record.place
            )
            contents.edits.insert(entry["index"], edit)


def is_in_own_place(name: str, record: FoundRecord | None) -> bool:
    """Whether a record says that an attribute was saved in the format's own place for such, as "normal" is."""
    if record is None:
        return False
    with reporting_damage(record.place):
        entry = record.data["attributes"].get(name)
        return entry is not None and not entry.keys() & {"values", "primvar", "properties"}


def _tags(data: dict[str, Any]) -> dict[str, Any]:
    """`Mesh`'s keywords for the creases, corners and holes that a record has."""
    tags: dict[str, Any] = {}
    if "holes" in data:
        tags["holes"] = unpacked(data["holes"])
    if "creases" in data:
        pairs = unpacked(data["creases"]["vertices"]).tolist()
        sharpness = unpacked(data["creases"]["sharpness"]).tolist()
        tags["creases"] = dict(zip(map(tuple, pairs), sharpness, strict=True))
    if "corners" in data:
        vertices = unpacked(data["corners"]["vertices"]).tolist()
        sharpness = unpacked(data["corners"]["sharpness"]).tolist()
        tags["corners"] = dict(zip(vertices, sharpness, strict=True))
    return tags


def _restore_ancestry(contents: Contents, entry: dict[str, Any]) -> None:
    if entry["checksum"] != checksum(contents.faces.corners):  # another program has changed the faces that it describes
        return
    ancestry = Ancestry(
        sliding=unpacked(entry["sliding"]),
        non_manifold=unpacked(entry["crossed"]),
        parallel=unpacked(entry["parallel"]),
        labels=unpacked(entry["labels"]),
    )
    contents.ancestry = ancestry.checked(len(contents.points), len(contents.faces.corners))


def _restore_attributes(contents: Contents, entries: dict[str, Any]) -> None:
    """The record's attributes come first, in its order. Any that another program has added follow."""
    attributes = {}
    for name, entry in entries.items():
        if "independent" in entry:
            contents.independent[name] = integers(unpacked(entry["independent"]), "independent").ravel()
        if "values" in entry:
            indices = unpacked(entry["indices"]) if "indices" in entry else None
            attributes[name] = attribute_of_kind(entry["kind"], unpacked(entry["values"]), indices, entry.get("linear"))
        elif name in contents.attributes:  # unless another program has dropped it
            attributes[name] = _as_described(contents.attributes[name], entry, len(contents.points))
    for name, attribute in contents.attributes.items():
        attributes.setdefault(name, attribute)
    contents.attributes = attributes


def _as_described(held: Attribute, entry: dict[str, Any], vertex_count: int) -> Attribute:
    """An attribute that the format holds, with the type, the shape and the kind that its entry gives."""
    if "indices" in entry and isinstance(held, FaceVarying):
        held = _with_saved_seams(held, unpacked(entry["indices"]))
    values = values_of(held)
    if "rounding" in entry:
        values = unrounded(values, entry["rounding"])
    if "row" in entry:
        rows = values.reshape(len(values), *entry["row"])
        with np.errstate(invalid="raise", over="raise"):
            values = rows.astype(checked_dtype(entry["dtype"], "biuf"), copy=False)
    if isinstance(held, FaceVarying):
        if entry["kind"] in ("vertex", "varying") and len(values) == vertex_count:  # in a place meant for corners
            return attribute_of_kind(entry["kind"], values)
        return attribute_of_kind("face-varying", values, held.indices, entry.get("linear", held.linear))
    if isinstance(held, PerFace):
        return PerFace(values)
    return attribute_of_kind(entry["kind"], values)


def _with_saved_seams(held: FaceVarying, indices: Indices) -> FaceVarying:
    """Values at the corners, shared as `indices` says, unless another program has changed them so that they differ."""
    if indices.shape != held.indices.shape:
        return held
    indices = checked_indices(indices, len(indices), "indices", "value")
    sources = np.zeros(indices.max() + 1, np.intp)  # for each shared value, one of the held ones that it stands for
    sources[indices] = held.indices
    values = held.values.take(sources, axis=0)
    is_same = values.take(indices, axis=0).tobytes() == held.values.take(held.indices, axis=0).tobytes()  # NaN too
    return FaceVarying(values, indices) if is_same else held
