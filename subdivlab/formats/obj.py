"""Wavefront OBJ, with vertex colours and OpenSubdiv's tags."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats import printing, record, tags
from subdivlab.formats.contents import Contents, check_corners, checked, colors_of, filled_colors, on_lines, uv_of
from subdivlab.formats.edits import stored
from subdivlab.formats.lines import Lines, blocks
from subdivlab.formats.source import Source
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh

_NO_UV = np.iinfo(np.int64).min
_KEYS = np.array([b"v", b"vt", b"f", b"t", b"o", b"g"], "S8").view("<u8")  # compared faster as numbers
_STATEMENT = re.compile(rb"(?![vft][^a-z]|vt[^a-z])[a-z][a-z0-9_]*|\x1a")


def read(source: Source) -> Contents:
    """What an OBJ file holds."""
    parts: defaultdict[str, list[Any]] = defaultdict(list)
    vertex_count = uv_count = 0
    for lines in blocks(source):
        keys = lines.words()
        v, vt, f, t, o, g = keys.view("<u8") == _KEYS[:, None]
        _check_others(lines, keys, ~(v | vt | f | t))
        found = _vertices(lines.where(v, skip=1)) | _texture_vertices(lines.where(vt, skip=1))
        found |= _faces(lines.where(f, skip=1), vertex_count + np.cumsum(v)[f], uv_count + np.cumsum(vt)[f])
        found |= {"t": lines.where(t, skip=1), "o": lines.where(o), "g": lines.where(g)}
        for name, part in found.items():
            parts[name].append(part)
        vertex_count, uv_count = vertex_count + int(v.sum()), uv_count + int(vt.sum())

    def whole(name: str) -> NDArray[Any]:
        return np.concatenate(parts.pop(name) if name in parts else [np.empty(0, int)])

    def statements(key: str) -> Lines:
        numbers = np.concatenate([each.numbers for each in parts[key]])
        return Lines.of(b"".join(each.data for each in parts[key]), numbers)

    face_lines, sizes = whole("face lines"), whole("sizes")
    contents = checked(whole("points"), whole("corners"), sizes, on_lines(whole("lines")), on_lines(face_lines), 1)
    ours, place = record.in_comments(source.data)
    if (colors := filled_colors(_padded(parts["colors"]), bool(ours))) is not None:
        contents.attributes["color"] = colors
    if uv_count and any(indices.strides[0] for indices in parts["uv indices"] if len(indices)):
        with contents.attribute_at(""):
            _add_uv(contents, whole("uv"), whole("uv indices"), face_lines)
    for key in "go":
        contents.label(_names(statements(key), face_lines))
    record.restore(contents, ours and ours | {"edits": []}, place)
    tags.read(statements("t"), contents)
    record.restore(contents, ours and ours | {"attributes": {}}, place)  # its edits go between those of the tags
    contents.options.setdefault("scheme", _scheme_in_name(source.name, contents))
    return contents


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The pieces of an OBJ file."""
    edits, uv, held = list(stored(mesh)), uv_of(mesh), []
    colors = colors_of(mesh.attributes.get("color"))
    if colors is not None and colors.shape[1] == 3 and colors is values_of(mesh.attributes["color"]):
        held.append("color")
    if uv and isinstance(given := mesh.attributes["uv"], FaceVarying) and given.values.dtype.kind == "f":
        held.append("uv")
    others = {index: edit for index, edit in enumerate(edits) if not tags.holds(edit)}
    yield record.comments(record.describe(mesh, {name: {} for name in held}, others), b"#")
    yield from printing.table(b"v ", mesh.points, *([] if colors is None else [colors[:, :3]]))
    if uv:
        yield from printing.table(b"vt ", uv[0])
    objects = _object_starts(mesh)
    for faces, corners, sizes in printing.face_pieces(mesh.polygons):
        numbers = mesh.polygons.corners[corners]
        if uv:
            numbers, sizes = np.column_stack([numbers, uv[1][corners]]).ravel(), 2 * sizes
        piece = printing.ragged(b"f ", numbers + 1, sizes, pairs=bool(uv))
        if starting := {face: name for face, name in objects.items() if faces.start <= face < faces.stop}:
            rows = piece.splitlines(keepends=True)
            for face, name in starting.items():
                rows[face - faces.start] = b"o part%d\n" % name + rows[face - faces.start]
            piece = b"".join(rows)
        yield piece
    yield from tags.write(mesh, filter(tags.holds, edits))


def _object_starts(mesh: Mesh) -> dict[int, int]:
    """The first face and the label of each object, if the faces are grouped by an integer "part"."""
    part = mesh.attributes.get("part")
    if not isinstance(part, PerFace) or part.values.ndim != 1 or part.values.dtype.kind not in "iu":
        return {}
    starts = np.flatnonzero(np.r_[True, part.values[1:] != part.values[:-1]])
    labels = part.values[starts]
    grouped = len(starts) <= printing.ROWS and len(np.unique(labels)) == len(labels)
    return dict(zip(starts.tolist(), labels.tolist(), strict=True)) if grouped else {}


def _check_others(lines: Lines, keys: NDArray[np.bytes_], others: Mask) -> None:
    """Other statements are passed over, but a mistyped vertex would shift every index after it."""
    odd = [key for key in np.unique(keys[others].view("<u8")).view("S8").tolist() if not _STATEMENT.fullmatch(key)]
    if odd:
        lines.require(~np.isin(keys, odd), "A line must start with a keyword such as v or f, and then a space")


def _vertices(lines: Lines) -> dict[str, Any]:
    values, counts = lines.reals(), lines.counts
    known = (counts >= 3) & (counts <= 7) & (counts != 5)
    lines.require(known, "A vertex needs x, y and z, and then a weight, a colour or nothing")
    colors = lines.table(values, max(counts.max(initial=0) - 3, 0), np.nan, first=3)
    if (counts == 4).any():
        colors = np.where(counts[:, None] == 4, np.nan, colors)
    points = np.ascontiguousarray(lines.table(values, 3))
    return {"points": points, "colors": colors if colors.shape[1] >= 3 else points[:, :0], "lines": lines.numbers}


def _padded(tables: list[Reals]) -> Reals:
    width = max(table.shape[1] for table in tables)
    return np.concatenate(
        [np.pad(each, [(0, 0), (0, width - each.shape[1])], constant_values=np.nan) for each in tables]
    )


def _texture_vertices(lines: Lines) -> dict[str, Any]:
    lines.require((lines.counts >= 1) & (lines.counts <= 3), "A texture vertex needs 1 to 3 numbers")
    return {"uv": lines.table(lines.reals(), 2)}


def _faces(lines: Lines, vertices_before: Indices, uvs_before: Indices) -> dict[str, Any]:
    sizes = lines.counts
    uv = np.broadcast_to(_NO_UV, len(lines.starts))
    if b"/" in lines.data:
        filled = lines.data.replace(b"//", b"/0/")
        fields = Lines.of(filled.replace(b"/", b" "), lines.numbers)
        numbers = fields.integers()
        follows = np.r_[np.frombuffer(filled, np.uint8)[fields.starts - 1] == ord("/"), False]
        firsts = np.flatnonzero(~follows[:-1])
        lines.require(np.diff(np.searchsorted(firsts, fields.firsts)) == sizes, "Each corner needs a vertex")
        corners, given = numbers[firsts], numbers.take(firsts + 1, mode="clip") * follows[firsts + 1]
        if given.any():
            uv = np.where(given == 0, _NO_UV, _from_zero(given, uvs_before, sizes))
    else:
        corners = lines.integers()
    corners = _from_zero(corners, vertices_before, sizes)
    return {"corners": corners, "uv indices": uv, "sizes": sizes.astype(np.int32), "face lines": lines.numbers}


def _from_zero(indices: Indices, before: Indices, sizes: Indices) -> Indices:
    """OBJ counts from 1, or back from the latest."""
    if indices.min(initial=0) < 0:
        return np.where(indices < 0, indices + before.repeat(sizes), indices - 1)
    return indices - 1


def _add_uv(contents: Contents, values: Reals, indices: Indices, face_lines: Indices) -> None:
    """Corners that have no texture vertex share one at (0, 0)."""
    bare = indices == _NO_UV
    check_corners(np.where(bare, 0, indices), contents.faces.sizes, len(values), on_lines(face_lines), "vt", 1)
    if bare.any():
        values, indices = np.vstack([values, [0, 0]]), np.where(bare, len(values), indices)
    contents.attributes["uv"] = FaceVarying(values, indices)


def _names(statements: Lines, face_lines: Indices) -> Indices:
    """For each face, a number for the name in the latest `o` or `g` statement."""
    if not len(statements):
        return np.zeros(1, int)
    seen: dict[bytes, int] = {}
    names = [seen.setdefault(b" ".join(line.split()[1:]), len(seen)) for line in statements.data.split(b"\n")[:-1]]
    return np.array([-1, *names])[np.searchsorted(statements.numbers, face_lines)]


def _scheme_in_name(name: str, contents: Contents) -> str:
    """OpenSubdiv's shapes state their scheme only as the first word of their name."""
    stem = PurePath(name).name
    if stem.startswith("loop_") and contents.faces.size == 3:
        return "loop"
    return "bilinear" if stem.startswith("bilinear_") else "catmull-clark"
