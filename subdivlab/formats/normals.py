"""The normals that other programs shade a mesh with."""

import numpy as np

from subdivlab.formats.attributes import is_real
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import values_of
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.attributes import CornerValues, corner_values_of
from subdivlab.model.triangles import area_normals, units

_DECIMALS = 6  # of normals that no attribute holds. They are never read back, and more digits would only cost space
_ANY_DIRECTION = (0, 0, 1)


def has_own_normals(mesh: Mesh) -> bool:
    """Whether the mesh has an attribute "normal" that a format can hold as normals."""
    normal = mesh.attributes.get("normal")
    if normal is None or not is_real(normal):
        return False
    return values_of(normal).shape[1:] == (3,) and bool(np.isfinite(values_of(normal)).all())


def normals_of(mesh: Mesh) -> CornerValues | None:
    """The attribute "normal", or else the normals of a refined mesh. A cage needs none, and nor do flat facets."""
    if has_own_normals(mesh):
        return corner_values_of(mesh.attributes["normal"], mesh.polygons)
    if not layout_of(mesh).refined or mesh.scheme == "bilinear":
        return None
    normals = mesh.normals()
    return CornerValues(normals.values.astype(np.float64).round(_DECIMALS), normals.indices)


def face_normals(points: Reals, faces: Polygons) -> Reals:
    """A unit normal for each face."""
    return unit_vectors(area_normals(points, faces))


def unit_vectors(vectors: Reals) -> Reals:
    """The vectors at length 1. Formats allow no other, so one that has no direction is given any."""
    directions = units(vectors)
    return np.where(directions.any(axis=1, keepdims=True), directions, _ANY_DIRECTION)
