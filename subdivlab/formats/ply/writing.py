"""From a mesh to PLY's vertex and face properties."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats import record
from subdivlab.formats.attributes import as_table, is_real, plain_name, texture_coordinates_of, uv_loads_unchanged
from subdivlab.formats.colors import LARGEST_BYTE, face_colors_of, vertex_colors_of
from subdivlab.formats.ply.elements import (
    COLOR_SPELLINGS,
    CORNER_LIST,
    CORNER_LIST_SPELLINGS,
    NORMAL_NAMES,
    RGBA_NAMES,
    ST_NAMES,
    UV_LIST,
    UV_SPELLINGS,
    XYZ_NAMES,
    Element,
    PropertyValues,
)
from subdivlab.formats.ply.header import write_header
from subdivlab.formats.ply.row_writing import write_rows
from subdivlab.mesh.arrays import Indices, Reals, marked
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh

# Readers give these names a meaning, so no other attribute may have them.
_RESERVED_NAMES = {*XYZ_NAMES, *NORMAL_NAMES, *chain(*COLOR_SPELLINGS, *UV_SPELLINGS), *CORNER_LIST_SPELLINGS, UV_LIST}


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The chunks of a PLY file."""
    vertex = Element("vertex", len(mesh.points))
    face = Element("face", len(mesh.polygons))
    _add_columns(vertex, XYZ_NAMES, mesh.points)
    face.columns[CORNER_LIST] = PropertyValues(mesh.polygons.corners, mesh.polygons.sizes)
    held: dict[str, dict[str, Any]] = {}

    # First come colours and texture coordinates, in the forms that most programs read.
    for element, colors in (vertex, vertex_colors_of(mesh)), (face, face_colors_of(mesh)):
        if colors is None:
            continue
        color_bytes = np.rint(colors.clip(0, 1) * LARGEST_BYTE).astype(np.uint8)
        _add_columns(element, RGBA_NAMES[: colors.shape[1]], color_bytes)
        if is_real(mesh.attributes["color"]) and (color_bytes / LARGEST_BYTE == colors).all():
            held["color"] = {}
    vertex_uv = _uv_without_seams(mesh)
    if vertex_uv is not None:
        _add_columns(vertex, ST_NAMES, vertex_uv)
        if uv_loads_unchanged(mesh):
            held["uv"] = {}

    # Then comes every attribute of numbers that those do not hold exactly.
    for name, attribute in mesh.attributes.items():
        table = None if name in held else as_table(values_of(attribute))
        if table is not None:
            held[name] = _add_attribute(mesh, name, table, vertex, face)

    comments = record.as_comments(record.describe_with_tags(mesh, held), b"comment")
    yield write_header([vertex, face], text, comments)
    yield from write_rows(vertex, text)
    yield from write_rows(face, text)


def _uv_without_seams(mesh: Mesh) -> Reals | None:
    """The texture coordinates, if each vertex has its own pair."""
    uv = texture_coordinates_of(mesh)
    if uv is not None and len(uv.values) == len(mesh.points) and np.array_equal(uv.indices, mesh.polygons.corners):
        return uv.values
    return None


def _add_attribute(mesh: Mesh, name: str, table: NDArray[Any], vertex: Element, face: Element) -> dict[str, Any]:
    """Add properties for an attribute whose values are `table`. Return the keys for its entry in the record."""
    attribute = mesh.attributes[name]
    stem = plain_name(name, taken={*_RESERVED_NAMES, *vertex.columns, *face.columns})
    if isinstance(attribute, FaceVarying):
        if name == "uv" and texture_coordinates_of(mesh) is not None:
            stem = UV_LIST
        properties = _add_corner_lists(face, stem, table, attribute.indices, mesh.polygons.sizes)
    else:
        width = table.shape[1]
        properties = [stem] if width == 1 else [f"{stem}_{column}" for column in range(width)]
        _add_columns(face if isinstance(attribute, PerFace) else vertex, properties, table)

    keys = {"properties": properties, **record.row_keys(values_of(attribute))}
    if isinstance(attribute, FaceVarying) and not marked(attribute.indices, len(table)).all():
        keys |= record.array_keys(attribute)  # the lists lack the values that no corner uses
    return keys


def _add_corner_lists(face: Element, stem: str, table: NDArray[Any], indices: Indices, sizes: Indices) -> list[str]:
    """Give each face a list of its corners' values and a list of their indices. Return the names of the two."""
    index_name = f"{stem}_indices"
    face.columns[stem] = PropertyValues(table[indices].ravel(), sizes * table.shape[1])
    face.columns[index_name] = PropertyValues(indices, sizes)
    return [stem, index_name]


def _add_columns(element: Element, names: Sequence[str], table: NDArray[Any]) -> None:
    for name, values in zip(names, table.T, strict=True):
        element.columns[name] = PropertyValues(values)
