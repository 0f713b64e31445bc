"""From a mesh to PLY's vertex and face properties.

Points are `double`. All other reals are `float`, since many programs read nothing else. Text has all their digits
even so, and for a binary file the record has what rounding loses.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats import record
from subdivlab.formats.attributes import as_table, is_real, plain_name, texture_coordinates_of
from subdivlab.formats.colors import LARGEST_BYTE, face_colors_of, vertex_colors_of
from subdivlab.formats.companions import Companions
from subdivlab.formats.labels import printable
from subdivlab.formats.normals import has_own_normals, normals_of, unit_vectors
from subdivlab.formats.ply.elements import (
    COLOR_SPELLINGS,
    CORNER_LIST,
    CORNER_LIST_SPELLINGS,
    NORMAL_NAMES,
    RGBA_NAMES,
    ST_NAMES,
    TEXTURE_COMMENT,
    TEXTURE_NUMBER,
    UV_LIST,
    UV_SPELLINGS,
    XYZ_NAMES,
    Element,
    PropertyValues,
)
from subdivlab.formats.ply.header import write_header
from subdivlab.formats.ply.row_writing import write_rows
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh
from subdivlab.model.attributes import CornerValues

# Readers give these names a meaning, so no other attribute may have them. MeshLab deletes the elements of some "flags".
_RESERVED_NAMES = {
    *chain(XYZ_NAMES, NORMAL_NAMES, *COLOR_SPELLINGS, *UV_SPELLINGS, CORNER_LIST_SPELLINGS),
    *(UV_LIST, TEXTURE_NUMBER, "flags"),
}

# libigl reads these by name. It reads all other properties of an element together, and aborts if their types differ.
_KNOWN_TO_LIBIGL = {*XYZ_NAMES, *NORMAL_NAMES, *ST_NAMES, CORNER_LIST}

_Keys = dict[str, Any]  # of an attribute's entry in the record


def write(mesh: Mesh, text: bool, companions: Companions) -> Iterator[bytes]:
    """The chunks of a PLY file."""
    vertex = Element("vertex", len(mesh.points))
    face = Element("face", len(mesh.polygons))
    _add_columns(vertex, XYZ_NAMES, mesh.points)
    face.columns[CORNER_LIST] = PropertyValues(mesh.polygons.corners, mesh.polygons.sizes)

    # First come the attributes for which programs have a place, and then all others that are numbers.
    placed = _add_normals(mesh, vertex, text) | _add_colors(mesh, vertex, face) | _add_uv(mesh, vertex, face, text)
    held = {name: keys for name, keys in placed.items() if keys is not None}
    for name, attribute in mesh.attributes.items():
        is_for_record = name in placed or isinstance(attribute, FaceVarying)  # lists of others stop several readers
        table = None if is_for_record else as_table(values_of(attribute))
        if table is not None:
            stem = plain_name(name, taken={*_RESERVED_NAMES, *vertex.columns, *face.columns})
            names = [stem] if table.shape[1] == 1 else [f"{stem}_{column}" for column in range(table.shape[1])]
            keys = _add_numbers(face if isinstance(attribute, PerFace) else vertex, names, table, text)
            held[name] = {"properties": names, **record.row_keys(values_of(attribute)), **keys}
    _prefer_one_type(vertex)
    _prefer_one_type(face)

    record_comments = record.as_comments(record.describe_with_tags(mesh, held, companions), b"comment")
    yield from write_header([vertex, face], text, [_texture_comment(mesh, companions), record_comments])
    yield from write_rows(vertex, text)
    yield from write_rows(face, text)


# Each of the next three gives the attribute that it has placed: with its keys, or None if the record needs its values.


def _add_normals(mesh: Mesh, vertex: Element, text: bool) -> dict[str, _Keys | None]:
    normals = normals_of(mesh)
    if normals is None:
        return {}
    if has_own_normals(mesh) and not isinstance(mesh.attributes["normal"], FaceVarying | PerFace):
        keys = _add_numbers(vertex, NORMAL_NAMES, normals.values.astype(np.float64, copy=False), text)
        return {"normal": {"properties": NORMAL_NAMES, **keys}}
    _add_columns(vertex, NORMAL_NAMES, _mean_normals(normals, mesh).astype(np.float32))
    return {"normal": None} if has_own_normals(mesh) else {}


def _add_colors(mesh: Mesh, vertex: Element, face: Element) -> dict[str, _Keys | None]:
    for element, colors in (vertex, vertex_colors_of(mesh)), (face, face_colors_of(mesh)):
        if colors is not None:
            color_bytes = np.rint(colors.clip(0, 1) * LARGEST_BYTE).astype(np.uint8)
            _add_columns(element, RGBA_NAMES[: colors.shape[1]], color_bytes)
            is_exact = is_real(mesh.attributes["color"]) and (color_bytes / LARGEST_BYTE == colors).all()
            return {"color": {} if is_exact else None}
    return {}


def _add_uv(mesh: Mesh, vertex: Element, face: Element, text: bool) -> dict[str, _Keys | None]:
    uv = texture_coordinates_of(mesh)
    if uv is None:
        return {}
    attribute = mesh.attributes["uv"]
    if len(uv.values) == len(mesh.points) and np.array_equal(uv.indices, mesh.polygons.corners):
        keys = _add_numbers(vertex, ST_NAMES, uv.values, text)
    else:
        assert isinstance(attribute, FaceVarying)
        values, keys = _as_floats(face, [UV_LIST], uv.values, text)
        face.columns[UV_LIST] = PropertyValues(values.take(uv.indices, axis=0).ravel(), 2 * mesh.polygons.sizes)
        keys = {"properties": [UV_LIST], "dtype": "<f8", "row": [2], **record.corner_keys(attribute, keys)}
    return {"uv": keys if is_real(attribute) else None}


def _prefer_one_type(element: Element) -> None:
    """Give integers the type of the colours or reals beside them, if it holds them exactly.

    Colours beside reals stay as they are, since MeshLab reads colours only as bytes.
    """
    others = {name: column.values for name, column in element.columns.items() if name not in _KNOWN_TO_LIBIGL}
    integers = {name: values for name, values in others.items() if values.dtype == np.int32}
    has_colors = RGBA_NAMES[0] in others
    has_reals = any(values.dtype.kind == "f" for values in others.values())
    if has_colors == has_reals:
        return
    dtype = np.uint8 if has_colors else np.float32
    converted = {name: values.astype(dtype) for name, values in integers.items()}
    if all(np.array_equal(converted[name], values) for name, values in integers.items()):
        element.columns |= {name: PropertyValues(values) for name, values in converted.items()}


def _mean_normals(normals: CornerValues, mesh: Mesh) -> Reals:
    """One normal for each vertex, which is all that PLY has room for. Splitting vertices would open the mesh."""
    at_corners = [component[normals.indices] for component in normals.values.T]
    sums = [np.bincount(mesh.polygons.corners, component, len(mesh.points)) for component in at_corners]
    return unit_vectors(np.column_stack(sums))


def _texture_comment(mesh: Mesh, companions: Companions) -> bytes:
    """The comment by which MeshLab finds a texture, if there is just one."""
    textures = {companions.texture(material) for material in mesh.asset.materials}
    texture = textures.pop() if len(textures) == 1 else None
    return b"" if texture is None else f"comment {TEXTURE_COMMENT} {printable(texture)}\n".encode()


def _add_numbers(element: Element, names: Sequence[str], table: NDArray[Any], text: bool) -> _Keys:
    keys: _Keys = {}
    if table.dtype.kind == "f":
        table, keys = _as_floats(element, names, table, text)
    _add_columns(element, names, table)
    return keys


def _as_floats(element: Element, names: Sequence[str], table: Reals, text: bool) -> tuple[Reals, _Keys]:
    """The values to write for some properties of the type `float`."""
    if text:
        element.declared_float.update(names)
        return table, {}
    return record.rounded(table)


def _add_columns(element: Element, names: Sequence[str], table: NDArray[Any]) -> None:
    for name, values in zip(names, table.T, strict=True):
        element.columns[name] = PropertyValues(values)
