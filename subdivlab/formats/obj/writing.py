"""Writing OBJ: the record, then vertices, texture vertices, faces and tags."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from subdivlab.formats import record
from subdivlab.formats.attributes import TextureCoordinates, is_real, texture_coordinates_of, uv_loads_unchanged
from subdivlab.formats.colors import RGB, vertex_colors_of
from subdivlab.formats.edits import stored
from subdivlab.formats.obj import tags
from subdivlab.formats.text import printing
from subdivlab.formats.text.printing import FaceChunk
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh

_MOST_OBJECTS = 2**14  # more parts than this are labels of faces, and no objects that another program should list


def write(mesh: Mesh) -> Iterator[bytes]:
    """The chunks of an OBJ file."""
    edits = list(stored(mesh))
    colors = vertex_colors_of(mesh)
    uv = texture_coordinates_of(mesh)

    held: dict[str, dict[str, Any]] = {}
    if colors is not None and colors.shape[1] == RGB and is_real(mesh.attributes["color"]):
        held["color"] = {}
    if uv is not None and uv_loads_unchanged(mesh):
        held["uv"] = {}
    edits_in_record = {index: edit for index, edit in enumerate(edits) if not tags.can_hold(edit)}
    yield record.as_comments(record.describe(mesh, held, edits_in_record), b"#")

    if colors is None:
        yield from printing.table(b"v ", mesh.points)
    else:
        yield from printing.table(b"v ", mesh.points, colors[:, :RGB])
    if uv is not None:
        yield from printing.table(b"vt ", uv.values)
    object_starts = _object_starts(mesh)
    for chunk in printing.face_chunks(mesh.polygons):
        yield _with_object_lines(_face_lines(mesh, uv, chunk), chunk.faces, object_starts)
    yield from tags.write(mesh, [edit for edit in edits if tags.can_hold(edit)])


def _face_lines(mesh: Mesh, uv: TextureCoordinates | None, chunk: FaceChunk) -> bytes:
    """Lines such as `f 1 2 3`, or `f 1/4 2/5 3/6` with texture vertices. OBJ counts from 1."""
    vertices = mesh.polygons.corners[chunk.corners]
    if uv is None:
        return printing.ragged(b"f ", vertices + 1, chunk.sizes)
    pairs = np.column_stack([vertices, uv.indices[chunk.corners]])
    return printing.ragged(b"f ", pairs.ravel() + 1, 2 * chunk.sizes, pairs=True)


def _object_starts(mesh: Mesh) -> dict[int, int]:
    """The label of each object, by its first face. Empty unless the faces are grouped by an integer "part"."""
    part = mesh.attributes.get("part")
    if not isinstance(part, PerFace) or part.values.ndim != 1 or part.values.dtype.kind not in "iu":
        return {}
    first_faces = np.flatnonzero(np.r_[True, part.values[1:] != part.values[:-1]])
    labels = part.values[first_faces]
    if len(labels) > _MOST_OBJECTS or len(np.unique(labels)) < len(labels):
        return {}
    return dict(zip(first_faces.tolist(), labels.tolist(), strict=True))


def _with_object_lines(face_lines: bytes, faces: slice, object_starts: dict[int, int]) -> bytes:
    """The lines of some faces, with an `o` line before each that starts an object."""
    first_faces = [face for face in object_starts if faces.start <= face < faces.stop]
    if not first_faces:
        return face_lines
    lines = face_lines.splitlines(keepends=True)
    for face in first_faces:
        line = face - faces.start
        lines[line] = b"o part%d\n" % object_starts[face] + lines[line]
    return b"".join(lines)
