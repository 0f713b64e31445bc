"""The record: a JSON object with what a format has no place for, kept where other readers ignore it.

docs/formats.md specifies it. Whatever an earlier version wrote must always be read.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit, stored
from subdivlab.formats.source import located
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import integers, one_of
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, independent_values, values_of
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated
from subdivlab.mesh.rules.options import Rules

VERSION = 1
KINDS = {"vertex": np.ndarray, "varying": Varying, "per-face": PerFace, "face-varying": FaceVarying}

_MARK = b"subdivlab-record"
_PIECE = re.compile(_MARK + rb"[ \t]+(\S+)")
_WIDTH = 160  # some readers have short buffers for a line


def describe(
    mesh: Mesh, held: Mapping[str, dict[str, Any]], edits: Mapping[int, StoredEdit] | None = None
) -> dict[str, Any]:
    """The record of a mesh. `held` says where the format has an attribute's values, and `edits` are by list index."""
    statement = stated(layout_of(mesh))
    record: dict[str, Any] = {"version": VERSION, **asdict(statement.rules)}
    record["smooth_triangles"] = bool(mesh.smooth_triangles)
    record["attributes"] = {name: _entry(name, each, held.get(name)) for name, each in mesh.attributes.items()}
    for name, each in mesh.attributes.items():
        if isinstance(each, FaceVarying) and len(independent := independent_values(layout_of(mesh), each)):
            record["attributes"][name]["independent"] = _packed(independent)
    if not statement.ancestry.empty:
        arrays = {name: _packed(each.astype(np.int32)) for name, each in statement.ancestry._asdict().items()}
        record["ancestry"] = {"checksum": _checksum(mesh.polygons), **arrays}
    record["edits"] = [
        {"index": index, "kind": edit.kind, "op": edit.op, "offset": edit.offset, "attribute": edit.attribute}
        | {"paths": _packed(edit.paths.astype(np.int32)), "values": _packed(edit.values)}
        for index, edit in (edits or {}).items()
    ]
    return record


def describe_with_tags(mesh: Mesh, held: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """The record for a format that has no place for creases, corners, holes or edits."""
    record = describe(mesh, held, dict(enumerate(stored(mesh))))
    _, tags, holes, _ = stated(layout_of(mesh))
    sharp = {"creases": (tags.pairs, tags.pair_sharpness), "corners": (tags.vertices, tags.vertex_sharpness)}
    for name, (vertices, sharpness) in sharp.items():
        if len(vertices):
            record[name] = {"vertices": _packed(vertices.astype(np.int32)), "sharpness": _packed(sharpness)}
    return record | ({"holes": _packed(holes.astype(np.int32))} if len(holes) else {})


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
        contents.options = asdict(rules) | _tags(record) | contents.options
        if "ancestry" in record and record["ancestry"]["checksum"] == _checksum(contents.faces):
            ancestry = Ancestry(*(_unpacked(record["ancestry"][name]) for name in Ancestry._fields))
            contents.ancestry = ancestry.checked(len(contents.points), len(contents.faces.corners))
        found = {}
        for name, entry in record["attributes"].items():
            if "independent" in entry:
                contents.independent[name] = integers(_unpacked(entry["independent"]), "independent").ravel()
            if "values" in entry:
                indices = _unpacked(entry["indices"]) if "indices" in entry else None
                found[name] = attribute(entry["kind"], _unpacked(entry["values"]), indices, entry.get("linear"))
            elif name in contents.attributes:
                found[name] = _from_held(contents.attributes[name], entry)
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
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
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


def as_table(values: NDArray[Any]) -> NDArray[Any] | None:
    """Rows of float64 or int32, which PLY and USD have, if the values can be such. `form_of` tells the way back."""
    if values.dtype.kind not in "biuf" or not values.size:
        return None
    rows = values.reshape(len(values), -1).astype(np.float64 if values.dtype.kind == "f" else np.int32, copy=False)
    return rows if values.dtype.kind == "f" or (rows.ravel() == values.ravel()).all() else None


def form_of(values: NDArray[Any]) -> dict[str, Any]:
    """The part of an attribute's entry that turns a table into its values."""
    return {"dtype": _saved_dtype(values).str, "row": values.shape[1:]}


def plain_name(name: str, taken: Collection[str]) -> str:
    """An ASCII identifier like `name`. Neither it nor it with a suffix, such as _0, is `taken`."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name)[:48].strip("_")
    plain = plain if plain[:1].isalpha() else f"data{plain}"
    while any(each == plain or each.startswith(f"{plain}_") for each in taken):
        plain += "2"
    return plain


def arrays_of(each: Attribute) -> dict[str, Any]:
    """The part of an attribute's entry that holds all of it."""
    indices = {"indices": _packed(each.indices)} if isinstance(each, FaceVarying) else {}
    return indices | {"values": _packed(values_of(each))}


def _entry(name: str, each: Attribute, held: dict[str, Any] | None) -> dict[str, Any]:
    entry = {"kind": kind_of(each)} | ({"linear": each.linear} if isinstance(each, FaceVarying) else {})
    with located(f"Attribute {name!r}"):
        return entry | (arrays_of(each) if held is None else held)


def _checksum(faces: Polygons) -> int:
    """Tells whether another program has changed the faces, and kept the record."""
    return zlib.crc32(faces.corners.astype("<i4").tobytes())


def _tags(record: dict[str, Any]) -> dict[str, Any]:
    """`Mesh`'s keywords for the creases, corners and holes that a record has."""
    tags: dict[str, Any] = {"holes": _unpacked(record["holes"])} if "holes" in record else {}
    for name in record.keys() & {"creases", "corners"}:
        vertices, sharpness = (_unpacked(record[name][key]).tolist() for key in ("vertices", "sharpness"))
        tags[name] = dict(zip(map(tuple, vertices) if name == "creases" else vertices, sharpness, strict=True))
    return tags


def _from_held(held: Attribute, entry: dict[str, Any]) -> Attribute:
    values = values_of(held)
    if "row" in entry:
        with np.errstate(invalid="raise", over="raise"):
            values = values.reshape(len(values), *entry["row"]).astype(_dtype(entry["dtype"], "biuf"))
    if isinstance(held, FaceVarying):
        return attribute("face-varying", values, held.indices, entry.get("linear", held.linear))
    return attribute("per-face" if isinstance(held, PerFace) else entry["kind"], values)


def _dtype(code: str, kinds: str) -> str:
    if not re.fullmatch(rf"[<|][{kinds}]\d{{1,9}}(\[\w+\])?", code):
        raise TypeError(f"{code!r} is not a type that an attribute can have")
    return code


def _saved_dtype(array: NDArray[Any]) -> np.dtype[Any]:
    return np.dtype("<f8") if array.dtype.kind == "f" else array.dtype.newbyteorder("<")


def _packed(array: NDArray[Any]) -> dict[str, Any]:
    if array.dtype.kind in "OT" and all(isinstance(each, str) for each in array.flat):
        array = np.array(array.tolist(), str)
    if array.dtype.kind not in "biufcSUMm":
        raise MeshError(f"Only numbers and text can be saved, not values of type {array.dtype}.")
    dtype = _saved_dtype(array)
    data = base64.b64encode(array.astype(dtype, copy=False).tobytes())
    return {"dtype": dtype.str, "shape": array.shape, "base64": data.decode()}


def _unpacked(entry: dict[str, Any]) -> NDArray[Any]:
    data = base64.b64decode(entry["base64"], validate=True)
    return np.frombuffer(data, _dtype(entry["dtype"], "biufcSUMm")).reshape(entry["shape"])
