"""Attributes as files hold them: the names of their kinds, their values as tables, and texture coordinates."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import one_of
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.attributes import CornerValues, corner_values_of, joined_seams

KINDS = {"vertex": np.ndarray, "varying": Varying, "per-face": PerFace, "face-varying": FaceVarying}
DEFAULT_LINEAR = "corners-plus1"  # FaceVarying's default, and USD's

_LONGEST_NAME = 48


def attribute_of_kind(kind: str, values: NDArray[Any], indices: Any = None, linear: str | None = None) -> Attribute:
    """An attribute of a named kind. Only a face-varying one uses `indices` and `linear`."""
    one_of(kind, tuple(KINDS), "An attribute's kind")
    if kind == "vertex":
        return values
    if kind == "face-varying":
        return FaceVarying(values, indices, linear or DEFAULT_LINEAR)
    return KINDS[kind](values)


def kind_of(attribute: Attribute) -> str:
    """The name of an attribute's kind."""
    return next(name for name, kind in KINDS.items() if isinstance(attribute, kind))


def is_real(attribute: Attribute) -> bool:
    """Whether an attribute's values are floating-point numbers."""
    return values_of(attribute).dtype.kind == "f"


def from_corner_values(values: NDArray[Any], faces: Polygons, linear: str = DEFAULT_LINEAR) -> FaceVarying:
    """An attribute from a value for each corner. It has a seam only where the values at one vertex differ."""
    return joined_seams(values, np.arange(len(values)), linear, faces)


def values_at_vertices(given: CornerValues, faces: Polygons, vertex_count: int) -> NDArray[Any] | None:
    """A value for each vertex, or None if some vertex has a seam. One that no face uses gets the first value."""
    if len(given.values) == vertex_count and np.array_equal(given.indices, faces.corners):
        return given.values
    index_at_vertex = np.zeros(vertex_count, np.int32)
    index_at_vertex[faces.corners] = given.indices
    return given.values[index_at_vertex] if np.array_equal(index_at_vertex[faces.corners], given.indices) else None


def texture_coordinates_of(mesh: Mesh) -> CornerValues | None:
    """The mesh's "uv", if it has two numbers for each vertex or corner."""
    uv = mesh.attributes.get("uv")
    if uv is None or isinstance(uv, PerFace) or values_of(uv).shape[1:] != (2,):
        return None
    values, indices = corner_values_of(uv, mesh.polygons)
    return CornerValues(values.astype(np.float64, copy=False), indices)


def as_table(values: NDArray[Any]) -> NDArray[Any] | None:
    """The values as a 2D array of float64 or int32, which PLY and USD can hold. None if that would change them."""
    if values.dtype.kind not in "biuf" or values.size == 0:
        return None
    rows = values.reshape(len(values), -1)
    if values.dtype.kind == "f":
        return rows.astype(np.float64, copy=False)
    table = rows.astype(np.int32, copy=False)
    return table if (table == rows).all() else None


def plain_name(name: str, taken: Collection[str]) -> str:
    """An ASCII identifier like `name`. It is not `taken`, even with a suffix such as _0."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name)[:_LONGEST_NAME].strip("_")
    if not plain[:1].isalpha():
        plain = f"data{plain}"
    while any(other == plain or other.startswith(f"{plain}_") for other in taken):
        plain += "2"
    return plain
