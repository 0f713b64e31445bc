"""Reading OBJ. Each chunk of lines is sorted by keyword, and all lines with one keyword are converted together."""

import re
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats import order, record
from subdivlab.formats.colors import RGB, RGBA, filled_colors
from subdivlab.formats.contents import Contents
from subdivlab.formats.obj import names, tag_reading
from subdivlab.formats.obj.polypaint import add_polypaint
from subdivlab.formats.source import PlaceOfRow, Source, on_lines
from subdivlab.formats.text.chunks import Text, read_texts, span_of_comments
from subdivlab.formats.text.lines import NO_LINES, Lines
from subdivlab.formats.validation import NO_FACES, check_corners, checked_contents, finite_points
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Mask, Reals, first_outside
from subdivlab.mesh.attributes import FaceVarying

_FIELD_OF_KEYWORD = {b"v": "vertices", b"vt": "uvs", b"vn": "normals", b"f": "faces"}
_NAMING_KEYWORDS = (b"o", b"g", b"usemtl", b"mtllib")
_OTHER_KEYWORDS = (b"t", *_NAMING_KEYWORDS)  # that are read, besides those of numbers

_XYZ = 3
_XYZW = 4  # with a weight, which is ignored
_NO_INDEX = np.iinfo(np.int64).min  # the vt, or the vn, of a corner that has none

# A keyword that can be passed over is an identifier, but not v, vt, f or t run together with a number, as in "v1.0".
# DOS's end-of-file mark is harmless too, and so are the comments of other languages.
_HARMLESS_KEYWORD = re.compile(rb"(?![vft][^a-z]|vt[^a-z])[a-z][a-z0-9_]*|\x1a|(?://|[;$]).*")


class _ObjVertices(NamedTuple):
    points: Reals
    colors: Reals  # 0, 3 or 4 columns, with NaN for what a line lacks
    line_numbers: Indices


class _ObjFaces(NamedTuple):
    corners: Indices  # counted from 0, as `uv_indices` are
    uv_indices: Indices | None  # None if no corner has one
    normal_indices: Indices | None  # likewise, and if normals are not read
    sizes: Indices
    line_numbers: Indices


class _SortedLines(NamedTuple):
    """The lines of a chunk, by keyword. Those of numbers are without it."""

    vertices: Lines = NO_LINES
    uvs: Lines = NO_LINES
    normals: Lines = NO_LINES
    faces: Lines = NO_LINES
    others: Lines = NO_LINES  # tags and names


class _ObjChunk(NamedTuple):
    """What a chunk of lines holds."""

    vertices: _ObjVertices
    uvs: Reals
    normals: Reals
    faces: _ObjFaces
    others: Lines


class _Earlier(NamedTuple):
    """The v lines, or the vt lines, that a face's negative numbers count back through."""

    in_earlier_chunks: int
    in_this_chunk: Lines


def read(source: Source) -> Contents:
    """What an OBJ file holds."""
    comments = span_of_comments(source.data)
    found_record = record.in_comments(source.data, comments)
    chunks = _read_all_chunks(source, reads_normals=record.is_in_own_place("normal", found_record))
    face_lines = np.concatenate([chunk.faces.line_numbers for chunk in chunks])
    contents = checked_contents(
        np.concatenate([chunk.vertices.points for chunk in chunks]),
        np.concatenate([chunk.faces.corners for chunk in chunks]),
        np.concatenate([chunk.faces.sizes for chunk in chunks]),
        vertex_place=lambda row: on_lines(np.concatenate([chunk.vertices.line_numbers for chunk in chunks]))(row),
        face_place=on_lines(face_lines),
        counted_from=1,
    )

    color_table = _stacked([chunk.vertices.colors for chunk in chunks])
    colors = filled_colors(color_table, may_be_bytes=found_record is None)  # subdivlab never writes bytes here
    if colors is not None:
        contents.attributes["color"] = colors
    add_polypaint(contents, source.data[comments])
    with contents.warning_of_errors("Attribute 'uv'"):
        _add_uv(contents, chunks, on_lines(face_lines))
    _add_normals(contents, chunks)
    others = Lines.joined([chunk.others for chunk in chunks])
    keywords = others.keywords()
    objects, groups, uses, libraries = (others.where(_equal(keywords, each)) for each in _NAMING_KEYWORDS)
    names.add_parts(contents, objects, groups, face_lines)
    names.add_materials(contents, uses, libraries, face_lines, source.folder)

    # Tags override the record's options, and the record's edits come last: each has an index among those of the tags.
    if found_record:
        record.restore_asset(contents, found_record, source.folder)
        record.restore_all_but_edits(contents, found_record)
    tag_reading.apply_tags(others.where(_equal(keywords, b"t"), skip=1), contents)
    if found_record:
        record.restore_edits(contents, found_record)
        if "order" in found_record.data:
            with record.reporting_damage(found_record.place):
                contents = order.in_saved_order(contents, found_record.data["order"])
    contents.options.setdefault("scheme", _scheme_in_name(source.name, contents))
    return contents


def read_points(source: Source) -> Reals:
    """The vertices of an OBJ file."""
    chunks: list[Reals] = [np.empty((0, _XYZ))]
    for text in read_texts(source):
        vertices = _read_vertices(_sorted_lines(text, reads_normals=False).vertices)
        chunks.append(finite_points(vertices.points, on_lines(vertices.line_numbers)))
    return np.concatenate(chunks)


def _read_all_chunks(source: Source, reads_normals: bool) -> list[_ObjChunk]:
    chunks = []
    vertex_count = 0
    uv_count = 0
    for text in read_texts(source):
        lines = _sorted_lines(text, reads_normals)
        vertices = _read_vertices(lines.vertices)
        uvs = _read_uvs(lines.uvs)
        normals = _read_normals(lines.normals if reads_normals else NO_LINES)
        earlier_vertices = _Earlier(vertex_count, lines.vertices)
        faces = _read_faces(lines.faces, earlier_vertices, _Earlier(uv_count, lines.uvs), reads_normals)
        chunks.append(_ObjChunk(vertices, uvs, normals, faces, lines.others))
        vertex_count += len(lines.vertices)
        uv_count += len(lines.uvs)
    if not chunks:
        raise MeshError(NO_FACES)
    return chunks


def _sorted_lines(text: Text, reads_normals: bool) -> _SortedLines:
    first_keyword = text.data[:3].partition(b" ")[0]
    if first_keyword in _FIELD_OF_KEYWORD and b"\\" not in text.data:
        alike = Lines.after_keyword(first_keyword, text.data, text.line_number)
        if alike is not None:
            return _SortedLines(**{_FIELD_OF_KEYWORD[first_keyword]: alike})

    lines = text.lines()
    keywords = lines.keywords()
    is_vertex, is_uv, is_normal, is_face = (_equal(keywords, keyword) for keyword in _FIELD_OF_KEYWORD)
    is_other = ~(is_vertex | is_uv | is_normal | is_face)
    _check_other_keywords(lines, keywords, is_other)
    is_other[is_other] = np.isin(keywords[is_other], _OTHER_KEYWORDS)
    return _SortedLines(
        vertices=lines.where(is_vertex, skip=1),
        uvs=lines.where(is_uv, skip=1),
        normals=lines.where(is_normal, skip=1) if reads_normals else NO_LINES,
        faces=lines.where(is_face, skip=1),
        others=lines.where(is_other),
    )


def _equal(keywords: NDArray[np.bytes_], keyword: bytes) -> Mask:
    """`keywords == keyword`. Each has 8 bytes, and NumPy compares those faster as one integer."""
    return keywords.view("<u8") == int.from_bytes(keyword, "little")


def _check_other_keywords(lines: Lines, keywords: NDArray[np.bytes_], is_other: Mask) -> None:
    """Other statements are passed over, but a mistyped vertex would shift every index after it."""
    others = np.unique(keywords[is_other].view("<u8")).view(keywords.dtype)  # as integers, for speed
    mistyped = [keyword for keyword in others.tolist() if not _HARMLESS_KEYWORD.fullmatch(keyword)]
    if mistyped:
        lines.require(~np.isin(keywords, mistyped), "A line must start with a keyword such as v or f, and then a space")


def _read_vertices(lines: Lines) -> _ObjVertices:
    values = lines.reals()
    counts = lines.word_counts
    has_color = (counts == _XYZ + RGB) | (counts == _XYZ + RGBA)
    is_known = (counts == _XYZ) | (counts == _XYZW) | has_color
    if len(lines) > 1 and (counts == counts[0]).all():  # then further numbers are no slip, but some program's own
        is_known |= counts > _XYZ
    lines.require(is_known, "A vertex needs x, y and z, and then a weight, a colour or nothing")

    points = np.ascontiguousarray(lines.table(values, _XYZ))
    if not has_color.any():
        return _ObjVertices(points, np.empty((len(points), 0)), lines.line_numbers)
    colors = lines.table(values, counts.max() - _XYZ, fill=np.nan, skip=_XYZ)
    if not has_color.all():  # a weight is no red
        colors = np.where(has_color[:, None], colors, np.nan)
    return _ObjVertices(points, colors, lines.line_numbers)


def _read_uvs(lines: Lines) -> Reals:
    """A missing v is 0, and a w is ignored."""
    lines.require((lines.word_counts >= 1) & (lines.word_counts <= 3), "A texture vertex needs 1 to 3 numbers")
    return lines.table(lines.with_plain_nans().reals(), 2)


def _read_normals(lines: Lines) -> Reals:
    lines.require(lines.word_counts == _XYZ, "A normal needs x, y and z")
    return lines.reals().reshape(-1, _XYZ)


def _read_faces(lines: Lines, vertices: _Earlier, uvs: _Earlier, reads_normals: bool) -> _ObjFaces:
    sizes = lines.word_counts
    uv_indices = None
    normal_indices = None
    if b"/" in lines.data:
        vertex_numbers, uv_numbers, *normal_numbers = _split_at_slashes(lines, fields_read=3 if reads_normals else 2)
        if uv_numbers.any():
            uv_indices = np.where(uv_numbers == 0, _NO_INDEX, _counted_from_zero(uv_numbers, lines, uvs))
        if reads_normals:
            normal_indices = normal_numbers[0] - 1  # subdivlab wrote them, so they count forward
    else:
        vertex_numbers = lines.integers()
    corners = _counted_from_zero(vertex_numbers, lines, vertices)
    if first_outside(corners, LARGEST_INDEX) is None:  # else an error is to quote the number
        corners = corners.astype(np.int32)
    return _ObjFaces(corners, uv_indices, normal_indices, sizes.astype(np.int32), lines.line_numbers)


def _split_at_slashes(lines: Lines, fields_read: int) -> list[Indices]:
    """The v, the vt and perhaps the vn of corners written as v, v/vt, v//vn or v/vt/vn. One that is missing is 0."""
    data = lines.data.replace(b"//", b"/0/")
    fields = Lines.of(data.replace(b"/", b" "), lines.line_numbers)
    numbers = fields.integers()
    follows_slash = np.frombuffer(data, np.uint8).take(fields.word_starts - 1) == ord("/")

    vertex_fields = np.flatnonzero(~follows_slash)
    vertices_on_line = np.diff(np.searchsorted(vertex_fields, fields.first_words))
    lines.require(vertices_on_line == lines.word_counts, "Each corner needs a vertex")

    field_counts = np.diff(vertex_fields, append=len(numbers))
    later_fields = [
        np.where(field_counts > field, numbers.take(vertex_fields + field, mode="clip"), 0)
        for field in range(1, fields_read)
    ]
    return [numbers.take(vertex_fields), *later_fields]


def _counted_from_zero(numbers: Indices, faces: Lines, earlier: _Earlier) -> Indices:
    """OBJ counts from 1. A negative number counts back from the face: -1 is the last one before it."""
    if numbers.min(initial=0) < 0:
        in_this_chunk = np.searchsorted(earlier.in_this_chunk.line_numbers, faces.line_numbers)
        count_before = earlier.in_earlier_chunks + in_this_chunk
        return np.where(numbers < 0, numbers + count_before.repeat(faces.word_counts), numbers - 1)
    return numbers - 1


def _stacked(tables: list[Reals]) -> Reals:
    """Tables one below another. NaN pads the narrower ones."""
    width = max(table.shape[1] for table in tables)
    padded = [np.hstack([table, np.full((len(table), width - table.shape[1]), np.nan)]) for table in tables]
    return np.concatenate(padded)


def _add_uv(contents: Contents, chunks: list[_ObjChunk], face_place: PlaceOfRow) -> None:
    """Add "uv", if the file has texture vertices and uses them. Corners that have none share one at (0, 0)."""
    values = np.concatenate([chunk.uvs for chunk in chunks])
    if len(values) == 0 or all(chunk.faces.uv_indices is None for chunk in chunks):
        return
    indices = np.concatenate([_or_none(chunk.faces.uv_indices, chunk.faces) for chunk in chunks])
    has_none = indices == _NO_INDEX
    check_corners(np.where(has_none, 0, indices), contents.faces.sizes, len(values), "vt", face_place, counted_from=1)
    if has_none.any():
        indices = np.where(has_none, len(values), indices)
        values = np.vstack([values, [0, 0]])
    contents.attributes["uv"] = FaceVarying(values, indices)


def _add_normals(contents: Contents, chunks: list[_ObjChunk]) -> None:
    """Add "normal", if normals were read and each corner still has one."""
    values = np.concatenate([chunk.normals for chunk in chunks])
    if len(values) == 0:
        return
    indices = np.concatenate([_or_none(chunk.faces.normal_indices, chunk.faces) for chunk in chunks])
    with contents.warning_of_errors("Attribute 'normal'"):
        contents.attributes["normal"] = FaceVarying(values, indices)


def _or_none(indices: Indices | None, faces: _ObjFaces) -> Indices:
    return np.full(len(faces.corners), _NO_INDEX) if indices is None else indices


def _scheme_in_name(name: str, contents: Contents) -> str:
    """OpenSubdiv's shapes state their scheme only as the first word of their file's name."""
    file_name = PurePath(name).name
    if file_name.startswith("loop_") and contents.faces.size == 3:
        return "loop"
    if file_name.startswith("bilinear_"):
        return "bilinear"
    return "catmull-clark"
