"""Writing OBJ: the record, then vertices, texture vertices, normals, faces and tags."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from subdivlab.formats import order, record
from subdivlab.formats.attributes import is_real, texture_coordinates_of
from subdivlab.formats.colors import RGB, vertex_colors_of
from subdivlab.formats.companions import Companions
from subdivlab.formats.edits import stored
from subdivlab.formats.labels import NamedLabels, materials_of, parts_of, printable, run_starts
from subdivlab.formats.normals import has_own_normals, normals_of
from subdivlab.formats.obj import materials as mtl, tags
from subdivlab.formats.obj.names import NO_MATERIAL_NAME
from subdivlab.formats.text import printing
from subdivlab.formats.text.printing import FaceChunk
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh
from subdivlab.model.attributes import CornerValues

# What would start a comment, continue the line, or be taken for the record or for no material.
_NOT_IN_A_NAME = re.compile(rf"#(?!\d)|\\|\ufeff|\u2212|(?<=subdivlab)-(?=record)|^{re.escape(NO_MATERIAL_NAME)}$")


class _Statements(NamedTuple):
    """Lines such as `o Lid`, each of which goes before a face."""

    faces: Indices
    labels: Indices
    line_of_label: dict[int, bytes]


def write(mesh: Mesh, companions: Companions) -> Iterator[bytes]:
    """The chunks of an OBJ file."""
    mesh, order_keys = _with_parts_together(mesh)
    edits = list(stored(mesh))
    colors = vertex_colors_of(mesh)
    uv = texture_coordinates_of(mesh)
    normals = normals_of(mesh)
    parts = parts_of(mesh, _legible)
    materials = materials_of(mesh, _legible)

    holds = {
        "color": colors is not None and colors.shape[1] == RGB and is_real(mesh.attributes["color"]),
        "uv": uv is not None and is_real(mesh.attributes["uv"]),
        "normal": has_own_normals(mesh) and not isinstance(mesh.attributes["normal"], PerFace),
        "part": parts is not None,
        "material": materials is not None,
    }
    held: dict[str, dict[str, Any]] = {name: {} for name, is_held in holds.items() if is_held}
    edits_in_record = {index: edit for index, edit in enumerate(edits) if not tags.can_hold(edit)}
    new_record = record.describe(mesh, held, edits_in_record) | order_keys
    new_record |= record.describe_asset(mesh, companions, {"part": parts, "material": materials})
    yield record.as_comments(new_record, b"#")
    if materials is not None and companions.path is not None:
        library_name = mtl.library_name(companions.path)
        companions.add(library_name, mtl.library(mesh.asset.materials, materials.names.values(), companions))
        yield f"mtllib {library_name}\n".encode()

    if colors is None:
        yield from printing.table(b"v ", mesh.points)
    else:
        yield from printing.table(b"v ", mesh.points, colors[:, :RGB])
    if uv is not None:
        yield from printing.table(b"vt ", uv.values)
    if normals is not None:
        yield from printing.table(b"vn ", normals.values)
    statements = _statements(parts, materials)
    for chunk in printing.face_chunks(mesh.polygons):
        yield _with_statements(_face_lines(mesh, uv, normals, chunk), chunk.faces, statements)
    yield from tags.write(mesh, [edit for edit in edits if tags.can_hold(edit)])


def _with_parts_together(mesh: Mesh) -> tuple[Mesh, dict[str, Any]]:
    """An object cannot be taken up again, so its faces must be consecutive. The record's keys have their order."""
    parts = parts_of(mesh)
    if parts is None or len(run_starts(parts.of_faces)) == len(parts.names):
        return mesh, {}
    return order.grouped_by_prim(mesh, parts.of_faces)


def _legible(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", " ".join(printable(name).split())) or "_"


def _face_lines(mesh: Mesh, uv: CornerValues | None, normals: CornerValues | None, chunk: FaceChunk) -> bytes:
    """Lines whose corners are v, v/vt, v//vn or v/vt/vn. OBJ counts from 1."""
    fields = [mesh.polygons.corners, *(each.indices for each in (uv, normals) if each is not None)]
    numbers = np.column_stack([field[chunk.corners] for field in fields]).ravel() + 1
    lines = printing.ragged(b"f ", numbers, len(fields) * chunk.sizes, slashed=len(fields))
    return lines.replace(b"/", b"//") if uv is None and normals is not None else lines


def _statements(parts: NamedLabels | None, materials: NamedLabels | None) -> list[_Statements]:
    """The lines that say where a part starts, and those that say where a material does."""
    statements = []
    part_starts: Indices = np.empty(0, np.intp)
    if parts is not None:
        part_starts = run_starts(parts.of_faces)
        keyword = "o" if len(part_starts) == len(parts.names) else "g"  # only a group can be taken up again
        lines = {label: f"{keyword} {name}\n".encode() for label, name in parts.names.items()}
        statements.append(_Statements(part_starts, parts.of_faces[part_starts], lines))
    if materials is not None:
        starts = np.union1d(run_starts(materials.of_faces), part_starts)  # some readers start each part with none
        labels = materials.of_faces[starts]
        names = {label: materials.names.get(label, NO_MATERIAL_NAME) for label in np.unique(labels).tolist()}
        lines = {label: f"usemtl {name}\n".encode() for label, name in names.items()}
        statements.append(_Statements(starts, labels, lines))
    return statements


def _with_statements(face_lines: bytes, faces: slice, statements: list[_Statements]) -> bytes:
    """The lines of some faces, with the statements that go before them."""
    runs = [slice(*np.searchsorted(each.faces, [faces.start, faces.stop])) for each in statements]
    if all(run.start == run.stop for run in runs):
        return face_lines
    lines = np.array(face_lines.splitlines(keepends=True), object)
    for each, run in reversed(list(zip(statements, runs, strict=True))):
        places = each.faces[run] - faces.start
        lines[places] = np.array(list(map(each.line_of_label.get, each.labels[run].tolist())), object) + lines[places]
    return b"".join(lines)
