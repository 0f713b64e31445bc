"""STL, in text and binary. It lists each triangle's own corners, so loading welds them.

A binary file is a title of 80 bytes, the number of triangles in 4, and then the triangles, which STL calls facets.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.exporting import finished_faces, survives_float32, typical_edge
from subdivlab.formats.source import Source, on_lines
from subdivlab.formats.text import printing
from subdivlab.formats.text.chunks import read_chunks, without_final_zeros
from subdivlab.formats.text.lines import Lines
from subdivlab.formats.validation import NO_FACES, checked_contents, promised_count
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.matching import clusters
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated_rules
from subdivlab.model.triangles import triangle_corners, triangle_normals

_TITLE_BYTES = 80
_COUNT_BYTES = 4
_HEADER_BYTES = _TITLE_BYTES + _COUNT_BYTES
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_PADDING = b"\0 \r\n\x1a"  # what programs leave after the last facet
_SNIFFED_BYTES = 1024

_FACET_TEXT = b"facet normal %s\nouter loop\nvertex %s\nvertex %s\nvertex %s\nendloop\nendfacet\n"
_KEYWORDS = [b"solid", b"facet", b"outer", b"vertex", b"endloop", b"endfacet", b"endsolid", b"end", b"color"]
_OUR_TITLE = re.compile(rb"subdivlab-1\s+([a-z-]+)\s+([a-z-]+)\s+([a-z]+)\s+([01])\b")

_WELD_DISTANCE = 1e-7  # of a typical edge: enough for the rounding in sin(pi), and unmoved by a stray vertex
_SHORTEST_NORMAL = 1e-300  # to divide by, so that a triangle with no area gets the normal 0


def read(source: Source) -> Contents:
    """What an STL file holds, welded."""
    soup = _read_binary(source.data) if _is_binary(source.data) else _read_text(source)
    tolerance = _WELD_DISTANCE * typical_edge(soup.points, soup.faces)
    kept, vertices = clusters(soup.points, tolerance)  # before welding, corner h is vertex h
    welded = replace(soup, points=soup.points[kept], faces=soup.faces.with_corners(vertices))
    if (vertices == soup.faces.at_next(vertices)).any():  # some faces collapse, and dropping those takes longer
        mesh = soup.mesh({}).welded(tolerance)
        welded = replace(soup, points=mesh.points, faces=mesh.polygons, attributes=dict(mesh.attributes))
    return replace(welded, options=_options_in_title(source.data))


def read_points(source: Source) -> Reals:
    """The vertices of an STL file, welded."""
    return read(source).points


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The chunks of an STL file. Its title states the mesh's options."""
    mesh = finished_faces(mesh, "STL")
    rules, _ = stated_rules(layout_of(mesh))
    title = f"subdivlab-1 {rules.scheme} {rules.boundary} {rules.creasing} {rules.smooth_triangles:d}".encode()
    if text:
        yield b"solid %s\n" % title
        for corners in _triangle_chunks(mesh):
            yield _text_facets(corners)
        yield b"endsolid %s\n" % title
    else:
        if not survives_float32(mesh.points, mesh.polygons, "Binary STL"):
            raise MeshError(
                "Binary STL keeps points in float32, which is too coarse for this mesh's faces where they lie. "
                "Pass text=True, or use OBJ or PLY."
            )
        triangle_count = len(mesh.polygons.corners) - 2 * len(mesh.polygons)  # a face of n sides gives n - 2
        yield title.ljust(_TITLE_BYTES) + triangle_count.to_bytes(_COUNT_BYTES, "little")
        for corners in _triangle_chunks(mesh):
            yield _binary_facets(corners)


def has_binary_size(data: bytes) -> bool:
    """Whether the data is exactly as long as a binary STL's header says."""
    return len(data) == _HEADER_BYTES + _FACET.itemsize * _count_in_header(data)


# Reading


def _is_binary(data: bytes) -> bool:
    """Many binary files start with "solid" too, but text has no zero bytes, unless it is UTF-16."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    start = data[:_SNIFFED_BYTES]
    if b"endsolid" in start:
        start = without_final_zeros(start)
    return has_binary_size(data) or (b"\0" in start and not is_utf16)


def _count_in_header(data: bytes) -> int:
    return int.from_bytes(data[_TITLE_BYTES:_HEADER_BYTES], "little")


def _read_binary(data: bytes) -> Contents:
    if len(data) < _HEADER_BYTES:
        raise MeshError(f"The file ends at byte {len(data)}, inside its header.")
    room = (len(data) - _HEADER_BYTES) // _FACET.itemsize
    count = promised_count(str(_count_in_header(data)), "triangles", room)
    end = _HEADER_BYTES + count * _FACET.itemsize
    has_only_facets = (len(data) - end) % _FACET.itemsize == 0  # else the rest is some program's own
    if count < room and (has_only_facets or count == 0) and data[end:].strip(_PADDING):
        raise MeshError(f"The header counts {count:,} triangles, but the file holds {room:,}.")
    points = np.frombuffer(data, _FACET, count, _HEADER_BYTES)["corners"].reshape(-1, 3)
    return checked_contents(
        points,
        corners=np.arange(len(points)),
        sizes=np.full(count, 3),
        vertex_place=lambda vertex: f"triangle {vertex // 3}",
        face_place=lambda face: f"triangle {face}",
    )


def _read_text(source: Source) -> Contents:
    """Line numbers tell what belongs together: a vertex is of the last facet before it, and that of the last solid."""
    point_chunks = []
    vertex_line_chunks = []
    facet_line_chunks = []
    solid_chunks = []
    last_line = None
    for lines in read_chunks(source):
        if len(lines) == 0:
            continue
        keywords = lines.keywords()
        lines.require(np.isin(keywords, _KEYWORDS), "A line must start with a keyword of STL, such as facet or vertex")
        vertices = lines.where(keywords == b"vertex", skip=1)
        vertices.require(vertices.word_counts == 3, "A vertex needs x, y and z")
        point_chunks.append(vertices.reals().reshape(-1, 3))
        vertex_line_chunks.append(vertices.line_numbers)
        facet_line_chunks.append(lines.line_numbers[keywords == b"facet"])
        solid_chunks.append(lines.where(keywords == b"solid", skip=1))
        last_line = lines.between(len(lines) - 1, len(lines))
    if last_line is None:
        raise MeshError(NO_FACES)
    if last_line.keywords()[0] not in (b"endsolid", b"end"):
        last_line.refuse(0, "A file that is not cut short ends with endsolid")

    points = np.concatenate(point_chunks)
    vertex_lines = np.concatenate(vertex_line_chunks)
    facet_lines = np.concatenate(facet_line_chunks)
    first_vertices = np.searchsorted(vertex_lines, facet_lines)
    if len(first_vertices) and first_vertices[0] > 0:
        raise MeshError(f"line {vertex_lines[0]}: A vertex must be inside a facet.")
    contents = checked_contents(
        points,
        corners=np.arange(len(points)),
        sizes=np.diff(first_vertices, append=len(points)),
        vertex_place=on_lines(vertex_lines),
        face_place=on_lines(facet_lines),
    )
    solids = Lines.joined(solid_chunks)
    titles = [solids.text(line) for line in range(len(solids))]
    names = ["" if _OUR_TITLE.match(title.encode()) else title for title in titles]
    contents.label_parts(np.searchsorted(solids.line_numbers, facet_lines), ["", *names])  # "" is before any solid
    return contents


def _options_in_title(data: bytes) -> dict[str, Any]:
    title = _OUR_TITLE.search(data, 0, _TITLE_BYTES)
    if title is None:
        return {}
    scheme, boundary, creasing, smooth_triangles = (word.decode() for word in title.groups())
    return {"scheme": scheme, "boundary": boundary, "creasing": creasing, "smooth_triangles": smooth_triangles == "1"}


# Writing


def _triangle_chunks(mesh: Mesh) -> Iterator[Reals]:
    """The corners of the faces' triangles, as (triangles, 3, 3) arrays."""
    for chunk in printing.face_chunks(mesh.polygons):
        faces = Polygons(mesh.polygons.corners[chunk.corners], chunk.sizes)
        vertices = faces.corners.take(triangle_corners(mesh.points, faces))
        yield mesh.points.take(vertices, axis=0)


def _unit_normals(corners: Reals) -> Reals:
    normals = triangle_normals(corners).T
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    normals /= lengths.clip(min=_SHORTEST_NORMAL)[:, None]
    return normals


def _text_facets(corners: Reals) -> bytes:
    vectors = np.concatenate([_unit_normals(corners)[:, None], corners], axis=1)  # a normal and three corners each
    printed_vectors = b"".join(printing.table(b"", vectors.reshape(-1, 3))).splitlines()
    template = _FACET_TEXT * len(corners)
    return template % tuple(printed_vectors)


def _binary_facets(corners: Reals) -> bytes:
    facets = np.zeros(len(corners), _FACET)
    facets["normal"] = _unit_normals(corners)
    facets["corners"] = corners
    return facets.tobytes()
