"""Geomview's OFF, with its prefixes for texture coordinates (ST), colours (C) and normals (N)."""

import re
from collections.abc import Iterator

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import printing, record
from subdivlab.formats.contents import Contents, checked, colors_of, filled_colors, on_lines, whole_numbers
from subdivlab.formats.cursor import Cursor
from subdivlab.formats.lines import Lines, blocks
from subdivlab.formats.source import Source, claimed, located
from subdivlab.mesh.arrays import Indices, Reals, ranges
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh

_KEYWORD = re.compile(r"(?:(ST)?C?(N)?OFF)?\s*((?:\d.*)?)", re.IGNORECASE)


def read(source: Source) -> Contents:
    """What an OFF file holds."""
    cursor = Cursor(blocks(source))
    has_uv, has_normals, vertex_count, face_count = _header(cursor, len(source.data))
    vertices = (_vertices(lines, has_uv, has_normals) for lines in cursor.take(vertex_count, "vertices"))
    points, colors, uv, vertex_lines = map(np.concatenate, zip(*vertices, strict=True))
    faces = map(_faces, cursor.take(face_count, "faces"))
    corners, sizes, face_colors, face_lines = map(np.concatenate, zip(*faces, strict=True))
    cursor.finish()

    contents = checked(points, corners, sizes, on_lines(vertex_lines), on_lines(face_lines))
    ours, place = record.in_comments(source.data)
    if (found := filled_colors(colors, bool(ours))) is not None:
        contents.attributes["color"] = found
    if (found := filled_colors(face_colors, bool(ours))) is not None:
        contents.attributes["face_color" if contents.attributes else "color"] = PerFace(found)
    if has_uv:
        contents.attributes["uv"] = FaceVarying(uv, corners)
    record.restore(contents, ours, place)
    return contents


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The pieces of an OFF file. The record comes last, where readers that know no comments have stopped."""
    colors = colors_of(mesh.attributes.get("color"))
    held = colors is not None and colors is values_of(mesh.attributes["color"])
    ours = record.describe_with_tags(mesh, {"color": {}} if held else {})
    yield b"%sOFF\n%d %d 0\n" % (b"" if colors is None else b"C", len(mesh.points), len(mesh.polygons))
    yield from printing.table(b"", mesh.points, *([] if colors is None else [colors]))
    for _, corners, sizes in printing.face_pieces(mesh.polygons):
        yield printing.ragged(b"", np.insert(mesh.polygons.corners[corners], sizes.cumsum() - sizes, sizes), sizes + 1)
    yield record.comments(ours, b"#")


def _header(cursor: Cursor, size: int) -> tuple[bool, bool, int, int]:
    (line,) = cursor.take(1, "header lines")
    keyword = _KEYWORD.fullmatch(line.text(0))
    line.require(np.array([bool(keyword)]), "The file must start with OFF, COFF, NOFF or STOFF, in text and in 3D")
    assert keyword
    if not (counts := keyword[3].split()):
        (line,) = cursor.take(1, "lines of counts")
        counts = line.text(0).split()
    with located(f"line {line.numbers[0]}"):
        if len(counts) not in (2, 3):
            raise MeshError(f"The numbers of vertices, faces and edges must come here, not {line.text(0)[:60]!r}.")
        vertices, faces = claimed(counts[0], "vertices", size), claimed(counts[1], "faces", size)
    return bool(keyword[1]), bool(keyword[2]), vertices, faces


def _vertices(lines: Lines, has_uv: bool, has_normals: bool) -> tuple[Reals, Reals, Reals, Indices]:
    values, before = lines.reals(), 3 + 3 * has_normals
    spare = lines.counts - before - 2 * has_uv
    needed = "x, y and z" + ", a normal" * has_normals + ", u and v" * has_uv
    lines.require(np.isin(spare, (0, 1, 3, 4)), f"A vertex needs {needed}, and may have a colour")
    uv = values[lines.firsts[1:, None] - np.arange(2 * has_uv, 0, -1)]
    return lines.table(values, 3), _color_table(values, lines.firsts[:-1] + before, spare), uv, lines.numbers


def _faces(lines: Lines) -> tuple[Indices, Indices, Reals, Indices]:
    values = lines.reals() if b"." in lines.data or b"," in lines.data else lines.integers()
    firsts, place = lines.firsts[:-1], on_lines(lines.numbers)
    sizes = whole_numbers(values[firsts], np.ones(len(lines), int), place)
    spare = lines.counts - 1 - sizes
    lines.require((sizes >= 0) & np.isin(spare, (0, 1, 3, 4)), "A face needs its size, and then so many vertices")
    corners = whole_numbers(values[ranges(firsts + 1, sizes)], sizes, place)
    return corners, sizes, _color_table(values, firsts + 1 + sizes, spare), lines.numbers


def _color_table(values: Reals | Indices, starts: Indices, counts: Indices) -> Reals:
    """RGBA, with NaN for what a line lacks. One number alone is an entry of a colour map, which files do not have."""
    if counts.max(initial=0) < 3:
        return np.broadcast_to(np.nan, (len(counts), 4))
    given = np.arange(4) < np.where(counts < 3, 0, counts)[:, None]
    return np.where(given, values.take(starts[:, None] + np.arange(4), mode="clip"), np.nan)
