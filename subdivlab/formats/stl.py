"""STL, in text and binary. It lists each triangle's own corners, so loading welds them."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import printing
from subdivlab.formats.contents import Contents, checked, in_float32, on_lines
from subdivlab.formats.lines import blocks
from subdivlab.formats.source import Source, claimed
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated_rules
from subdivlab.model.triangles import triangle_corners, triangle_normals

_HEADER = 80
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_FACET_TEXT = b"facet normal %s\nouter loop\nvertex %s\nvertex %s\nvertex %s\nendloop\nendfacet\n"
_KEYWORDS = [b"solid", b"facet", b"outer", b"vertex", b"endloop", b"endfacet", b"endsolid", b"end", b"color"]
_OPTIONS = re.compile(rb"subdivlab-1\s+([a-z-]+)\s+([a-z-]+)\s+([a-z]+)\s+([01])\b")
_EDGES_MEASURED = 10_000
_HARMLESS_ROUNDING = 1e-5  # of a mesh's size. Around the origin, float32 rounds by 6e-8 of it
_WELD = 1e-7  # of a typical edge: enough for the rounding in sin(pi), and unmoved by a stray vertex


def read(source: Source) -> Contents:
    """What an STL file holds, welded."""
    soup = _binary(source.data) if is_binary(source.data) else _text(source)
    firsts = soup.faces.starts[: -1 : 1 + len(soup.faces) // _EDGES_MEASURED]
    edge = float(np.median(np.abs(soup.points[firsts] - soup.points[firsts + 1]).max(axis=1)))
    mesh = soup.mesh({}).welded(_WELD * edge)
    contents = Contents(mesh.points, mesh.polygons, attributes=dict(mesh.attributes))
    if stated := _OPTIONS.search(source.data, 0, _HEADER):
        scheme, boundary, creasing, smooth = (word.decode() for word in stated.groups())
        contents.options = {"scheme": scheme, "boundary": boundary, "creasing": creasing}
        contents.options["smooth_triangles"] = smooth == "1"
    return contents


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The pieces of an STL file. Its title states the mesh's options."""
    _check_shape_is_final(mesh)
    rules, _ = stated_rules(layout_of(mesh))
    title = f"subdivlab-1 {rules.scheme} {rules.boundary} {rules.creasing} {rules.smooth_triangles:d}".encode()
    points, polygons = mesh.points, mesh.polygons
    if not text:
        _check_survives_rounding(points)
    count = len(polygons.corners) - 2 * len(polygons)
    yield b"solid %s\n" % title if text else title.ljust(_HEADER) + count.to_bytes(4, "little")
    for _, corners, sizes in printing.face_pieces(polygons):
        yield _facets(points, Polygons(polygons.corners[corners], sizes), text)
    if text:
        yield b"endsolid %s\n" % title


def is_binary(data: bytes) -> bool:
    """Many binary files start with "solid" too, but text has no zero bytes, unless it is UTF-16."""
    return has_binary_size(data) or (b"\0" in data[:1024] and not data.startswith((b"\xff\xfe", b"\xfe\xff")))


def has_binary_size(data: bytes) -> bool:
    """Whether the data is exactly as long as a binary STL's header says."""
    return len(data) == _HEADER + 4 + _FACET.itemsize * int.from_bytes(data[_HEADER : _HEADER + 4], "little")


def _check_shape_is_final(mesh: Mesh) -> None:
    """A refined mesh has its sharpness and holes in its faces already. A cage has not, and no mesh its own edits."""
    pending = ("edits",) if getattr(layout_of(mesh), "level", 0) else ("creases", "corners", "holes", "edits")
    if lost := [name for name in pending if getattr(mesh, name)]:
        without = ", ".join(f"{name}=None" for name in lost)
        raise MeshError(
            f"STL cannot hold this mesh's {' and '.join(lost)}; OBJ, PLY, OFF and USD can. "
            f"Use one of those, or save a subdivided mesh, or mesh.replace({without})."
        )


def _check_survives_rounding(points: Reals) -> None:
    """Far from the origin, or at a tiny size, float32 may be too coarse to tell a mesh's vertices apart."""
    rounded = in_float32(points, "Binary STL")
    error = np.abs(rounded - points).max()
    size = max(float(axis.max()) - float(axis.min()) for axis in points.T)
    if error > _HARMLESS_ROUNDING * size and len(distinct(rounded)[0]) < len(distinct(points)[0]):
        raise MeshError(
            f"Binary STL keeps points in float32, which would move this mesh's by up to {error:.2g} and merge some. "
            "Pass text=True, or use OBJ or PLY."
        )


def _facets(points: Reals, faces: Polygons, text: bool) -> bytes:
    corners = points.take(faces.corners.take(triangle_corners(points, faces)), axis=0)
    normals = triangle_normals(corners).T
    normals /= np.sqrt(np.einsum("ij,ij->i", normals, normals)).clip(1e-300)[:, None]
    if text:
        rows = np.concatenate([normals[:, None], corners], axis=1).reshape(-1, 3)
        return _FACET_TEXT * len(corners) % tuple(b"".join(printing.table(b"", rows)).splitlines())
    facets = np.zeros(len(corners), _FACET)
    facets["normal"], facets["corners"] = normals, corners
    return facets.tobytes()


def _binary(data: bytes) -> Contents:
    if len(data) < _HEADER + 4:
        raise MeshError(f"The file ends at byte {len(data)}, inside its header.")
    room = (len(data) - _HEADER - 4) // _FACET.itemsize
    count = claimed(str(int.from_bytes(data[_HEADER : _HEADER + 4], "little")), "triangles", room)
    if count < room and data[_HEADER + 4 + count * _FACET.itemsize :].strip(b"\0 \r\n\x1a"):
        raise MeshError(f"The header counts {count:,} triangles, but the file holds {room:,}.")
    points = np.frombuffer(data, _FACET, count, _HEADER + 4)["corners"].reshape(-1, 3)
    return checked(points, np.arange(3 * count), np.full(count, 3), lambda row: f"triangle {row // 3}", str)


def _text(source: Source) -> Contents:
    none = np.empty(0, int)
    found: list[tuple[Any, ...]] = [(np.empty((0, 3)), none, none, none)]
    last = None
    for lines in filter(len, blocks(source)):
        keys = lines.words()
        lines.require(np.isin(keys, _KEYWORDS), "A line must start with a keyword of STL, such as facet or vertex")
        vertices = lines.where(keys == b"vertex", skip=1)
        vertices.require(vertices.counts == 3, "A vertex needs x, y and z")
        facets, solids = lines.numbers[keys == b"facet"], lines.numbers[keys == b"solid"]
        found.append((vertices.reals().reshape(-1, 3), vertices.numbers, facets, solids))
        last = lines.between(len(lines) - 1, len(lines))
    points, vertex_lines, facet_lines, solid_lines = map(np.concatenate, zip(*found, strict=True))
    if last is not None:
        last.require(np.isin(last.words(), [b"endsolid", b"end"]), "A file that is not cut short ends with endsolid")
    firsts = np.searchsorted(vertex_lines, facet_lines)
    if len(firsts) and firsts[0]:
        raise MeshError(f"line {vertex_lines[0]}: A vertex must be inside a facet.")
    sizes = np.diff(firsts, append=len(points))
    contents = checked(points, np.arange(len(points)), sizes, on_lines(vertex_lines), on_lines(facet_lines))
    contents.label(np.searchsorted(solid_lines, facet_lines))
    return contents
