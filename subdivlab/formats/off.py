"""Geomview's OFF. The keyword's prefixes say what vertices have: texture coordinates (ST), colours (C), normals (N).

A file is:

    [ST][C][N]OFF
    vertex_count face_count edge_count
    x y z [normal] [colour] [u v]          a line for each vertex
    size vertex vertex ... [colour]        a line for each face
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import is_real
from subdivlab.formats.colors import RGB, RGBA, filled_colors, vertex_colors_of
from subdivlab.formats.companions import Companions
from subdivlab.formats.contents import Contents
from subdivlab.formats.source import QUOTED_LINE, Source, located, on_lines
from subdivlab.formats.text import printing
from subdivlab.formats.text.chunks import LineCursor, read_chunks, span_of_comments
from subdivlab.formats.text.lines import Lines
from subdivlab.formats.validation import as_integers, checked_contents, finite_points, promised_count
from subdivlab.mesh.arrays import Indices, Reals, ranges
from subdivlab.mesh.attributes import FaceVarying, PerFace
from subdivlab.mesh.mesh import Mesh

# The keyword may be missing, and the counts may be on its line.
_FIRST_LINE = re.compile(r"(?:(?P<uv>ST)?C?(?P<normals>N)?C?OFF)?\s*(?P<counts>(?:\d.*)?)", re.IGNORECASE)
_COLOR_WIDTHS = (0, 1, RGB, RGBA)  # one number alone is an index into a colour map, and is ignored


class _OffHeader(NamedTuple):
    has_uv: bool
    has_normals: bool
    vertex_count: int
    face_count: int


class _OffVertices(NamedTuple):
    points: Reals
    colors: Reals
    uv: Reals
    line_numbers: Indices


class _OffFaces(NamedTuple):
    corners: Indices
    sizes: Indices
    colors: Reals
    line_numbers: Indices


_Section = TypeVar("_Section", _OffVertices, _OffFaces)


def read(source: Source) -> Contents:
    """What an OFF file holds."""
    cursor = LineCursor(read_chunks(source))
    header = _read_header(cursor, len(source.data))
    vertices = _concatenated([_read_vertices(lines, header) for lines in cursor.take(header.vertex_count, "vertices")])
    faces = _concatenated([_read_faces(lines) for lines in cursor.take(header.face_count, "faces")])
    cursor.check_no_faces_remain()
    contents = checked_contents(
        vertices.points,
        faces.corners,
        faces.sizes,
        vertex_place=on_lines(vertices.line_numbers),
        face_place=on_lines(faces.line_numbers),
    )

    found_record = record.in_comments(source.data, span_of_comments(source.data))
    may_be_bytes = found_record is None  # subdivlab never writes colours as bytes here
    vertex_colors = filled_colors(vertices.colors, may_be_bytes=may_be_bytes)
    face_colors = filled_colors(faces.colors, may_be_bytes=may_be_bytes)
    if vertex_colors is not None:
        contents.attributes["color"] = vertex_colors
    if face_colors is not None:
        contents.attributes["color" if vertex_colors is None else "face_color"] = PerFace(face_colors)
    if header.has_uv:
        contents.attributes["uv"] = FaceVarying(vertices.uv, faces.corners)
    if found_record:
        record.restore(contents, found_record, source.folder)
    return contents


def read_points(source: Source) -> Reals:
    """The vertices of an OFF file."""
    cursor = LineCursor(read_chunks(source))
    header = _read_header(cursor, len(source.data))
    vertices = _concatenated([_read_vertices(lines, header) for lines in cursor.take(header.vertex_count, "vertices")])
    return finite_points(vertices.points, on_lines(vertices.line_numbers))


def write(mesh: Mesh, companions: Companions) -> Iterator[bytes]:
    """The chunks of an OFF file. The record comes last, where readers that know no comments have stopped."""
    colors = vertex_colors_of(mesh)
    held: dict[str, dict[str, Any]] = {}
    if colors is not None and is_real(mesh.attributes["color"]):
        held["color"] = {}
    new_record = record.describe_with_tags(mesh, held, companions)  # first, so that nothing is written if it fails

    keyword = b"OFF" if colors is None else b"COFF"
    yield b"%s\n%d %d 0\n" % (keyword, len(mesh.points), len(mesh.polygons))
    if colors is None:
        yield from printing.table(b"", mesh.points)
    else:
        yield from printing.table(b"", mesh.points, colors)
    for chunk in printing.face_chunks(mesh.polygons):
        face_starts = chunk.sizes.cumsum() - chunk.sizes
        sizes_and_corners = np.insert(mesh.polygons.corners[chunk.corners], face_starts, chunk.sizes)
        yield printing.ragged(b"", sizes_and_corners, chunk.sizes + 1)
    yield record.as_comments(new_record, b"#")


def _read_header(cursor: LineCursor, file_size: int) -> _OffHeader:
    (line,) = cursor.take(1, "header lines")
    first_line = _FIRST_LINE.fullmatch(line.text(0))
    if first_line is None:
        line.refuse(0, "The file must start with OFF, COFF, NOFF or STOFF, in text and in 3D")
    counts = first_line["counts"].split()
    if not counts:
        (line,) = cursor.take(1, "lines of counts")
        counts = line.text(0).split()
    with located(f"line {line.line_numbers[0]}"):
        if len(counts) not in (2, 3):  # that of edges is not used, and may be missing
            quote = line.text(0)[:QUOTED_LINE]
            raise MeshError(f"The numbers of vertices, faces and edges must come here, not {quote!r}.")
        return _OffHeader(
            has_uv=first_line["uv"] is not None,
            has_normals=first_line["normals"] is not None,
            vertex_count=promised_count(counts[0], "vertices", file_size),
            face_count=promised_count(counts[1], "faces", file_size),
        )


def _read_vertices(lines: Lines, header: _OffHeader) -> _OffVertices:
    values = lines.with_plain_nans().reals()
    needed = "x, y and z"
    before_color = 3
    uv_width = 0
    if header.has_normals:
        needed += ", a normal"
        before_color += 3
    if header.has_uv:
        needed += ", u and v"
        uv_width = 2
    color_widths = lines.word_counts - before_color - uv_width
    if len(lines) > 1 and (color_widths == color_widths[0]).all() and color_widths[0] > 0:
        color_widths[~np.isin(color_widths, _COLOR_WIDTHS)] = 0  # further numbers are no slip, but some program's own
    lines.require(np.isin(color_widths, _COLOR_WIDTHS), f"A vertex needs {needed}, and may have a colour")

    colors = _color_table(values, lines.first_words[:-1] + before_color, color_widths)
    uv_starts = lines.first_words[1:] - uv_width
    uv = values[uv_starts[:, None] + np.arange(uv_width)]
    return _OffVertices(lines.table(values, 3), colors, uv, lines.line_numbers)


def _read_faces(lines: Lines) -> _OffFaces:
    has_reals = b"." in lines.data or b"," in lines.data  # as colours. Integers alone are read faster
    values = lines.reals() if has_reals else lines.integers()
    face_place = on_lines(lines.line_numbers)
    size_words = lines.first_words[:-1]
    sizes = as_integers(values[size_words], face_place)
    color_widths = lines.word_counts - 1 - sizes
    is_whole = (sizes >= 0) & np.isin(color_widths, _COLOR_WIDTHS)
    lines.require(is_whole, "A face needs its size, and then so many vertices")

    is_polygon = sizes >= 3  # the others are points and lines
    if not is_polygon.all():
        return _read_faces(lines.where(is_polygon))

    corners = as_integers(values[ranges(size_words + 1, sizes)], face_place, sizes)
    colors = _color_table(values, size_words + 1 + sizes, color_widths)
    return _OffFaces(corners, sizes, colors, lines.line_numbers)


def _color_table(values: Reals | Indices, starts: Indices, widths: Indices) -> Reals:
    """RGBA from the values at `starts`, with NaN for what a line lacks."""
    if widths.max(initial=0) < RGB:
        return np.broadcast_to(np.nan, (len(widths), RGBA))
    components = np.arange(RGBA)
    is_given = (widths[:, None] >= RGB) & (components < widths[:, None])
    return np.where(is_given, values.take(starts[:, None] + components, mode="clip"), np.nan)


def _concatenated(chunks: list[_Section]) -> _Section:
    """The vertices, or the faces, of all chunks: each field's arrays end to end."""
    fields = [np.concatenate(arrays) for arrays in zip(*chunks, strict=True)]
    return type(chunks[0])(*fields)
