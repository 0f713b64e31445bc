"""PLY: the meaning of its vertex and face properties."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats import ply_elements, record
from subdivlab.formats.contents import Contents, at_corners, checked, colors_of, unit_colors, uv_of, whole_numbers
from subdivlab.formats.ply_elements import Column, Element
from subdivlab.formats.source import Source
from subdivlab.mesh.arrays import Reals, marked
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh

_XYZ, _NORMAL, _RGBA = ("x", "y", "z"), ("nx", "ny", "nz"), ("red", "green", "blue", "alpha")
_COLORS = _RGBA, tuple(f"diffuse_{name}" for name in _RGBA), ("r", "g", "b", "a")
_UVS = ("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t")
_CORNERS = "vertex_indices", "vertex_index"
_RESERVED = {name for names in (_XYZ, _NORMAL, *_COLORS, *_UVS, _CORNERS) for name in names} | {"texcoord"}


def read(source: Source) -> Contents:
    """What a PLY file holds. Properties with no known meaning become attributes."""
    elements, header = ply_elements.read(source)
    vertex, face = (elements.get(name, Element(name, 0)) for name in ("vertex", "face"))
    if not face.count:
        strips = " It has triangle strips, which are not read." * ("tristrips" in elements)
        raise MeshError(f"The file has no faces, and a mesh needs at least one.{strips}")
    corners, sizes = face.columns.pop(next((name for name in _CORNERS if name in face.columns), ""), (None, None))
    if (points := _take(vertex, _XYZ, np.float64)) is None or corners is None or sizes is None:
        raise MeshError("The header must give each vertex x, y and z, and each face a list named vertex_indices.")
    contents = checked(points, whole_numbers(corners, sizes, face.place), sizes, vertex.place, face.place)

    ours, place = record.in_comments(header)
    with record.reading(place):
        own = {name: _own(entry, vertex, face, contents) for name, entry in ours.get("attributes", {}).items()}
    attributes = contents.attributes
    if (colors := _take_colors(vertex)) is not None:
        attributes["color"] = colors
    if (colors := _take_colors(face)) is not None:
        attributes["face_color" if attributes else "color"] = PerFace(colors)
    for names in _UVS:
        if "uv" not in attributes and (uv := _take(vertex, names, np.float64)) is not None:
            attributes["uv"] = FaceVarying(uv, contents.faces.corners)
    if (seamed := _take_corners(face, "texcoord", 2, contents)) is not None:
        attributes["uv"] = seamed
    _take(vertex, _NORMAL)
    for element, kind in (vertex, "vertex"), (face, "per-face"):
        for name, (values, sizes) in element.columns.items():
            if sizes is None:
                key = f"{element.name}_{name}" if name in attributes else name
                attributes[key] = record.attribute(kind, values.astype(float) if values.dtype.kind == "f" else values)
    attributes |= {name: each for name, each in own.items() if each is not None}
    record.restore(contents, ours, place)
    return contents


def write(mesh: Mesh, text: bool) -> Iterator[bytes]:
    """The pieces of a PLY file."""
    sizes, color = mesh.polygons.sizes, mesh.attributes.get("color")
    vertex = dict(zip(_XYZ, map(Column, mesh.points.T), strict=True))
    face = {_CORNERS[0]: Column(mesh.polygons.corners, sizes)}
    held: dict[str, dict[str, Any]] = {}
    for columns, colors in (vertex, colors_of(color)), (face, colors_of(color, PerFace)):
        if color is not None and colors is not None:  # most programs read only bytes
            in_bytes = np.rint(colors.clip(0, 1) * 255).astype(np.uint8)
            columns.update(zip(_RGBA, map(Column, in_bytes.T), strict=False))
            if colors is values_of(color) and (in_bytes / 255 == colors).all():
                held["color"] = {}
    if (uv := uv_of(mesh)) and len(uv[0]) == len(mesh.points) and np.array_equal(uv[1], mesh.polygons.corners):
        # With no seams, this is the form that more programs read.
        vertex.update(zip(_UVS[0], map(Column, uv[0].T), strict=True))
        if isinstance(given := mesh.attributes["uv"], FaceVarying) and given.values.dtype.kind == "f":
            held["uv"] = {}

    for name, attribute in mesh.attributes.items():
        if name in held or (rows := record.as_table(values_of(attribute))) is None:
            continue
        columns = face if isinstance(attribute, PerFace | FaceVarying) else vertex
        stem = record.plain_name(name, {*_RESERVED, *vertex, *face})
        if isinstance(attribute, FaceVarying):
            stem = "texcoord" if name == "uv" and uv else stem
            names = [stem, f"{stem}_indices"]
            columns[names[0]] = Column(rows[attribute.indices].ravel(), sizes * rows.shape[1])
            columns[names[1]] = Column(attribute.indices, sizes)
        else:
            names = [stem] if rows.shape[1] == 1 else [f"{stem}_{column}" for column in range(rows.shape[1])]
            columns.update(zip(names, map(Column, rows.T), strict=True))
        held[name] = {"properties": names, **record.form_of(values_of(attribute))}
        if isinstance(attribute, FaceVarying) and not marked(attribute.indices, len(rows)).all():
            held[name] |= record.arrays_of(attribute)  # the lists have only the values that some corner uses

    elements = {"vertex": (len(mesh.points), vertex), "face": (len(sizes), face)}
    yield ply_elements.header(elements, text, record.comments(record.describe_with_tags(mesh, held), b"comment"))
    for count, columns in elements.values():
        yield from ply_elements.write(count, columns, text)


def _take(element: Element, names: Sequence[str], dtype: Any = None) -> NDArray[Any] | None:
    """Remove some columns of numbers, if all are there, and give them side by side."""
    if not all(name in element.columns and element.columns[name].sizes is None for name in names):
        return None
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.stack([element.columns.pop(name).values for name in names], axis=1, dtype=dtype)


def _take_colors(element: Element) -> Reals | None:
    for names in _COLORS:
        if (colors := _take(element, names[: 3 + (names[3] in element.columns)])) is not None:
            if colors.dtype.kind == "f":
                return unit_colors(colors.astype(np.float64))
            return colors / (65535 if colors.dtype.itemsize == 2 and colors.max(initial=0) > 255 else 255)
    return None


def _take_corners(face: Element, name: str, width: int, contents: Contents) -> FaceVarying | None:
    """Remove a list with `width` numbers for each corner. Without indices, equal values at a vertex are joined."""
    values, sizes = face.columns.get(name, (None, None))
    if values is None or sizes is None or not len(values):
        return None
    del face.columns[name]
    faces = contents.faces
    if (bad := (sizes != width * faces.sizes.astype(np.int64)) & (sizes > 0)).any():
        raise MeshError(f"{face.place(int(bad.argmax()))}: The list {name} needs {width} numbers for each corner.")
    rows = np.zeros((len(faces.corners), width))
    rows[(sizes > 0).repeat(faces.sizes)] = values.reshape(-1, width)
    indices = face.columns.pop(f"{name}_indices", Column(values[:0])).values
    if len(indices) != len(rows):
        return at_corners(rows, faces)
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    return FaceVarying(rows[first], inverse)


def _own(entry: dict[str, Any], vertex: Element, face: Element, contents: Contents) -> Attribute | None:
    """Remove the properties that a record names for one attribute. Another program may have dropped them."""
    if not (names := entry.get("properties")):
        return None
    if entry["kind"] == "face-varying":
        return _take_corners(face, names[0], int(np.prod(entry["row"])), contents)
    return _take(face if entry["kind"] == "per-face" else vertex, names, np.float64)
