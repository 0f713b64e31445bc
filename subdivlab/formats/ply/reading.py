"""From PLY's vertex and face properties to a mesh's contents.

Each `_take` function removes the columns that it understands. The numbers that remain become attributes.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import attribute_of_kind, from_corner_values
from subdivlab.formats.colors import LARGEST_BYTE, RGB, unit_colors
from subdivlab.formats.companions import found_path
from subdivlab.formats.contents import Contents
from subdivlab.formats.ply.elements import (
    COLOR_SPELLINGS,
    CORNER_LIST,
    CORNER_LIST_SPELLINGS,
    NORMAL_NAMES,
    TEXTURE_COMMENT,
    TEXTURE_NUMBER,
    UV_LIST,
    UV_SPELLINGS,
    XYZ_NAMES,
    Element,
    PropertyValues,
)
from subdivlab.formats.ply.header import PlyHeader, read_header
from subdivlab.formats.ply.rows import read_rows
from subdivlab.formats.source import Source
from subdivlab.formats.strips import RESTART, triangles_of_strips
from subdivlab.formats.validation import NO_FACES, as_integers, checked_contents, finite_points
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.asset import Material
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace
from subdivlab.mesh.polygons import Polygons

_LARGEST_SHORT = 65535
_TEXTURE_FILE = re.compile(rf"comment[ \t]+{TEXTURE_COMMENT}[ \t]+(\S[^\r\n]*)", re.IGNORECASE)
_NEEDED_PROPERTIES = "The header must give each vertex x, y and z, and each face a list named vertex_indices."


def read(source: Source) -> Contents:
    """What a PLY file holds."""
    header = read_header(source.data)
    read_rows(source, header)
    vertex = _element(header, "vertex")
    face = _element(header, "face")
    if face.count == 0:
        face = _faces_of_strips(_element(header, "tristrips"))
    contents = _take_geometry(vertex, face)

    # The record's attributes go first, so that their columns are not taken for anything else.
    found_record = record.in_comments(header.data)
    recorded = _take_recorded(found_record, vertex, face, contents.faces) if found_record else {}
    contents.attributes = _take_colors_and_uv(vertex, face, contents.faces)
    with contents.warning_of_errors("Attribute 'uv'"):
        corner_uv = _take_corner_values(face, UV_LIST, 2, contents.faces)
        if corner_uv is not None:
            contents.attributes["uv"] = from_corner_values(corner_uv, contents.faces)
    if not found_record:
        _take_textures(contents, header, face, source.folder)
    _take_numbers(vertex, NORMAL_NAMES)  # a mesh computes its own
    _add_remaining_numbers(contents.attributes, vertex, "vertex")
    _add_remaining_numbers(contents.attributes, face, "per-face")
    contents.attributes |= recorded
    if found_record:
        record.restore(contents, found_record, source.folder)
    return contents


def read_points(source: Source) -> Reals:
    """The vertices of a PLY file."""
    header = read_header(source.data)
    read_rows(source, header)
    vertex = _element(header, "vertex")
    return finite_points(_take_points(vertex), vertex.row_place)


def _element(header: PlyHeader, name: str) -> Element:
    return next((element for element in header.elements if element.name == name), Element(name, 0))


def _take_points(vertex: Element) -> Reals:
    points = _take_numbers(vertex, XYZ_NAMES, np.float64)
    if points is None:
        raise MeshError(_NEEDED_PROPERTIES)
    return points


def _take_vertex_lists(element: Element) -> tuple[Indices, Indices]:
    """The values and sizes of the list that has a usual name, or else of the only list."""
    lists = [name for name, column in element.columns.items() if column.sizes is not None and name != UV_LIST]
    found = _take_first(element, [*CORNER_LIST_SPELLINGS, *(lists if len(lists) == 1 else [])])
    if found is None or found.sizes is None:
        raise MeshError(_NEEDED_PROPERTIES)
    return as_integers(found.values, element.row_place, found.sizes), found.sizes


def _faces_of_strips(strips: Element) -> Element:
    if strips.count == 0:
        raise MeshError(NO_FACES)
    vertices, sizes = _take_vertex_lists(strips)
    signed = vertices.astype(np.int32 if vertices.dtype == np.uint32 else np.int64)  # in a uint, -1 is the largest
    triangles = triangles_of_strips(np.insert(signed, np.cumsum(sizes), RESTART))
    columns = {CORNER_LIST: PropertyValues(triangles.ravel(), np.full(len(triangles), 3))}
    return Element("face", len(triangles), columns, row_place=lambda face: f"triangle {face} of the strips")


def _take_geometry(vertex: Element, face: Element) -> Contents:
    """Faces of fewer than three vertices are points and lines, whose rows are dropped."""
    points = _take_points(vertex)
    corners, sizes = _take_vertex_lists(face)
    is_polygon = sizes >= 3
    if not is_polygon.all():
        corners = corners[is_polygon.repeat(sizes)]
        sizes = sizes[is_polygon]
        _keep_rows(face, is_polygon)
    return checked_contents(points, corners, sizes, vertex_place=vertex.row_place, face_place=face.row_place)


def _keep_rows(element: Element, kept: Mask) -> None:
    for name, (values, sizes) in element.columns.items():
        if sizes is None:
            element.columns[name] = PropertyValues(values[kept])
        else:
            element.columns[name] = PropertyValues(values[kept.repeat(sizes)], sizes[kept])
    old_place = element.row_place
    element.row_place = lambda row: old_place(int(np.flatnonzero(kept)[row]))


def _take_textures(contents: Contents, header: PlyHeader, face: Element, folder: Path | None) -> None:
    """A material for each image that the comments name."""
    references = [reference.strip() for reference in _TEXTURE_FILE.findall(header.data.decode(errors="replace"))]
    if not references:
        return
    materials = [Material(PureWindowsPath(each).stem, texture=found_path(each, folder)) for each in references]
    numbers = _take_numbers(face, [TEXTURE_NUMBER])
    labels = np.zeros(len(contents.faces), np.int32) if numbers is None else as_integers(numbers[:, 0], face.row_place)
    contents.label_materials(labels, materials)


def _take_recorded(found: record.FoundRecord, vertex: Element, face: Element, faces: Polygons) -> dict[str, Attribute]:
    """The attributes whose properties the record names, unless another program has dropped those."""
    attributes: dict[str, Attribute] = {}
    with record.reporting_damage(found.place):
        for name, entry in found.data.get("attributes", {}).items():
            properties = entry.get("properties")
            if not properties:
                continue
            attribute: Attribute | None
            if entry["kind"] == "face-varying":
                attribute = _take_recorded_lists(face, properties[0], int(np.prod(entry["row"])), faces)
            else:
                attribute = _take_numbers(face if entry["kind"] == "per-face" else vertex, properties, np.float64)
            if attribute is not None:
                attributes[name] = attribute
    return attributes


def _take_colors_and_uv(vertex: Element, face: Element, faces: Polygons) -> dict[str, Attribute]:
    attributes: dict[str, Attribute] = {}
    vertex_colors = _take_colors(vertex)
    face_colors = _take_colors(face)
    if vertex_colors is not None:
        attributes["color"] = vertex_colors
    if face_colors is not None:
        attributes["color" if vertex_colors is None else "face_color"] = PerFace(face_colors)

    for names in UV_SPELLINGS:
        vertex_uv = _take_numbers(vertex, names, np.float64)
        if vertex_uv is not None:
            attributes["uv"] = FaceVarying(vertex_uv, faces.corners)
            break
    return attributes


def _add_remaining_numbers(attributes: dict[str, Attribute], element: Element, kind: str) -> None:
    for name, column in element.columns.items():
        if column.sizes is not None:  # a list of unknown meaning
            continue
        values = column.values.astype(np.float64) if column.values.dtype.kind == "f" else column.values
        free_name = f"{element.name}_{name}" if name in attributes else name
        attributes[free_name] = attribute_of_kind(kind, values)


def _take_first(element: Element, names: Sequence[str]) -> PropertyValues | None:
    """The first of these columns that the element has."""
    for name in names:
        if name in element.columns:
            return element.columns.pop(name)
    return None


def _take_numbers(element: Element, names: Sequence[str], dtype: Any = None) -> NDArray[Any] | None:
    """Some columns side by side, if all are there and none is a list."""
    if not all(name in element.columns and element.columns[name].sizes is None for name in names):
        return None
    columns = [element.columns.pop(name).values for name in names]
    with np.errstate(invalid="ignore"):  # converting a signalling NaN would warn
        return np.stack(columns, axis=1, dtype=dtype)


def _take_colors(element: Element) -> Reals | None:
    """RGB or RGBA from 0 to 1."""
    for names in COLOR_SPELLINGS:
        has_alpha = names[-1] in element.columns
        colors = _take_numbers(element, names if has_alpha else names[:RGB])
        if colors is None:
            continue
        if colors.dtype.kind == "f":
            return unit_colors(colors.astype(np.float64))
        uses_16_bits = colors.dtype.itemsize == 2 and colors.max(initial=0) > LARGEST_BYTE
        return colors / (_LARGEST_SHORT if uses_16_bits else LARGEST_BYTE)
    return None


def _take_corner_values(face: Element, name: str, width: int, faces: Polygons) -> Reals | None:
    """A list with `width` numbers for each corner. A face whose list is empty gets zeros."""
    lists = face.columns.get(name)
    if lists is None or lists.sizes is None or len(lists.values) == 0:
        return None
    del face.columns[name]
    has_values = lists.sizes > 0
    is_wrong = has_values & (lists.sizes != width * faces.sizes.astype(np.int64))
    if is_wrong.any():
        place = face.row_place(int(is_wrong.argmax()))
        raise MeshError(f"{place}: The list {name} needs {width} numbers for each corner.")
    if has_values.all():
        return lists.values.reshape(-1, width).astype(np.float64)
    corner_values = np.zeros((len(faces.corners), width))
    corner_values[has_values.repeat(faces.sizes)] = lists.values.reshape(-1, width)
    return corner_values


def _take_recorded_lists(face: Element, name: str, width: int, faces: Polygons) -> FaceVarying | None:
    """Which corners share a value is in the record, or in version 1 in the list `name`_indices."""
    corner_values = _take_corner_values(face, name, width, faces)
    if corner_values is None:
        return None
    index_lists = face.columns.pop(f"{name}_indices", None)
    if index_lists is None or len(index_lists.values) != len(corner_values):
        return FaceVarying(corner_values, np.arange(len(corner_values)))
    _, first_corners, indices = np.unique(index_lists.values, return_index=True, return_inverse=True)
    return FaceVarying(corner_values[first_corners], indices)
