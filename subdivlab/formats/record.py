"""The record: a JSON object with what a format has no place for, kept where other readers ignore it.

docs/formats.md specifies it. Whatever an earlier version wrote must always be read.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit
from subdivlab.formats.source import located
from subdivlab.mesh.arrays import one_of
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.rules import Rules

VERSION = 1
KINDS = {"vertex": np.ndarray, "varying": Varying, "per-face": PerFace, "face-varying": FaceVarying}

_MARK = b"subdivlab-record"
_PIECE = re.compile(_MARK + rb"[ \t]+(\S+)")
_WIDTH = 160  # some readers have short buffers for a line


def describe(mesh: Mesh, held: Collection[str], edits: Mapping[int, StoredEdit] | None = None) -> dict[str, Any]:
    """The record of a mesh whose format has the attributes named in `held`. `edits` are by their place in the list."""
    record: dict[str, Any] = {"version": VERSION, **asdict(mesh.layout.rules)}
    record["smooth_triangles"] = bool(mesh.smooth_triangles)
    record["attributes"] = {name: _entry(name, each, name in held) for name, each in mesh.attributes.items()}
    record["edits"] = [
        {"index": index, "kind": edit.kind, "op": edit.op, "offset": edit.offset, "attribute": edit.attribute}
        | {"paths": _packed(edit.paths.astype(np.int32)), "values": _packed(edit.values)}
        for index, edit in (edits or {}).items()
    ]
    return record


def text(record: dict[str, Any]) -> str:
    """The record in ASCII, with no white space."""
    return json.dumps(record, separators=(",", ":")).replace(" ", r"\u0020")


def comments(record: dict[str, Any], prefix: bytes) -> bytes:
    """The record as comment lines."""
    data = text(record).encode()
    return b"".join(b"%s %s %s\n" % (prefix, _MARK, data[at : at + _WIDTH]) for at in range(0, len(data), _WIDTH))


def in_comments(data: bytes) -> tuple[dict[str, Any], str]:
    """The record among a text's comments, which is empty if there is none, and where it starts."""
    if not (first := _PIECE.search(data)):
        return {}, ""
    place = f"line {len(data[: first.end()].splitlines())}"
    return parsed(b"".join(_PIECE.findall(data, first.start())), place), place


def parsed(data: str | bytes, place: str) -> dict[str, Any]:
    """A record of a version that can be read."""
    with reading(place):
        record = json.loads(data)
        if record["version"] > VERSION:
            raise MeshError(f"The record has version {record['version']}, from a later subdivlab. Upgrade to read it.")
        return record


def restore(contents: Contents, record: dict[str, Any], place: str) -> None:
    """Add what a record says. An option that the format has stated itself stays."""
    if not record:
        return
    with reading(place):
        rules = Rules(**{field.name: record[field.name] for field in fields(Rules)})
        contents.options = asdict(rules) | contents.options
        found = {}
        for name, entry in record["attributes"].items():
            if "values" in entry:
                indices = _unpacked(entry["indices"]) if "indices" in entry else None
                found[name] = attribute(entry["kind"], _unpacked(entry["values"]), indices, entry.get("linear"))
            elif name in contents.attributes:
                held = contents.attributes[name]
                indices = held.indices if isinstance(held, FaceVarying) else None
                found[name] = attribute(entry["kind"], values_of(held), indices, entry.get("linear"))
        contents.attributes = found | {name: each for name, each in contents.attributes.items() if name not in found}
        for entry in record["edits"]:
            if not isinstance(entry["attribute"], str | None):
                raise TypeError("an edit's attribute is not a name")
            arrays = _unpacked(entry["paths"]), _unpacked(entry["values"]).astype(np.float64, casting="safe")
            edit = StoredEdit(entry["kind"], *arrays, entry["op"], entry["offset"], entry["attribute"], place)
            contents.edits.insert(entry["index"], edit)


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Report a record that lacks a part, or has one of the wrong type, as damaged."""
    with located(place):
        try:
            yield
        except MeshError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise MeshError(f"The subdivlab-record is damaged ({type(error).__name__}: {error}).") from None


def attribute(kind: str, values: NDArray[Any], indices: Any = None, linear: str | None = None) -> Attribute:
    """An attribute of a named kind."""
    one_of(kind, tuple(KINDS), "An attribute's kind")
    if kind == "face-varying":
        return FaceVarying(values, indices, linear or "corners-plus1")
    return values if kind == "vertex" else KINDS[kind](values)


def kind_of(each: Attribute) -> str:
    """The name of an attribute's kind."""
    return next(name for name, kind in KINDS.items() if isinstance(each, kind))


def _entry(name: str, each: Attribute, held: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": kind_of(each)}
    if isinstance(each, FaceVarying):
        entry |= {"linear": each.linear} | ({} if held else {"indices": _packed(each.indices)})
    with located(f"Attribute {name!r}"):
        return entry if held else entry | {"values": _packed(values_of(each))}


def _packed(array: NDArray[Any]) -> dict[str, Any]:
    if array.dtype.kind in "OT" and all(isinstance(each, str) for each in array.flat):
        array = np.array(array.tolist(), str)
    if array.dtype.kind not in "biufcSUMm":
        raise MeshError(f"Only numbers and text can be saved, not values of type {array.dtype}.")
    dtype = np.dtype("<f8") if array.dtype.kind == "f" else array.dtype.newbyteorder("<")
    data = base64.b64encode(array.astype(dtype, copy=False).tobytes())
    return {"dtype": dtype.str, "shape": array.shape, "base64": data.decode()}


def _unpacked(entry: dict[str, Any]) -> NDArray[Any]:
    if not re.fullmatch(r"[<|][biufcSUMm]\d{1,9}(\[\w+\])?", entry["dtype"]):
        raise TypeError(f"{entry['dtype']!r} is not a type of number or text")
    return np.frombuffer(base64.b64decode(entry["base64"], validate=True), entry["dtype"]).reshape(entry["shape"])
