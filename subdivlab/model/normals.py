"""Keeping the attribute "normal", which a tessellation has, true to faces that are moved, reversed or added."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from subdivlab.mesh.arrays import Mask, Reals, marked, unit_scale
from subdivlab.mesh.attributes import Attribute, FaceVarying, values_of, with_values
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.attributes import corner_values_of
from subdivlab.model.triangles import area_normals, dots, units


def _normals_in(attributes: Mapping[str, Attribute]) -> Attribute | None:
    """The attribute "normal", if it is vectors."""
    normals = attributes.get("normal")
    if normals is None or values_of(normals).dtype.kind != "f" or values_of(normals).shape[1:] != (3,):
        return None
    return normals


def mirrors(linear: Reals) -> bool:
    """Whether a 3×3 matrix has a negative determinant."""
    x, y, z = (linear * unit_scale(linear)).T
    return bool(np.cross(x, y) @ z < 0)


def with_turned_normals(attributes: Mapping[str, Attribute], linear: Reals) -> dict[str, Attribute]:
    """The attributes of a mesh whose points a 3×3 matrix has moved. Only "normal" changes."""
    normals = _normals_in(attributes)
    if normals is None:
        return dict(attributes)
    x, y, z = (linear * unit_scale(linear)).T
    cofactors = np.cross([y, z, x], [z, x, y])  # the inverse transpose times the determinant, which may be 0
    turned = units(values_of(normals) @ (-cofactors if mirrors(linear) else cofactors))
    return {**attributes, "normal": with_values(normals, turned.astype(values_of(normals).dtype))}


def with_normals_in_front(
    attributes: Mapping[str, Attribute], points: Reals, faces: Polygons, turned_over: Mask
) -> dict[str, Attribute]:
    """The attributes of a mesh with some faces `turned_over`. Normals that now lie behind those are negated."""
    normals = _normals_in(attributes)
    if normals is None:
        return dict(attributes)
    values, indices = corner_values_of(normals, faces)
    agreement = np.bincount(indices, dots(values[indices], area_normals(points, faces)[faces.face_of]), len(values))
    is_behind = (agreement < 0) & marked(indices[turned_over[faces.face_of]], len(values))
    return {**attributes, "normal": with_values(normals, np.where(is_behind[:, None], -values, values))}


def with_flat_normals(
    attributes: Mapping[str, Attribute], points: Reals, faces: Polygons, first_face: int
) -> dict[str, Attribute]:
    """The attributes of a mesh whose faces from `first_face` on are no part of the surface that "normal" describes."""
    normals = _normals_in(attributes)
    if normals is None or first_face == len(faces):
        return dict(attributes)
    values, indices = corner_values_of(normals, faces)
    flat = units(area_normals(points, faces.take(np.arange(first_face, len(faces))))).astype(values.dtype)
    indices = np.where(faces.face_of < first_face, indices, len(values) + faces.face_of - first_face)
    linear = normals.linear if isinstance(normals, FaceVarying) else "all"
    return {**attributes, "normal": FaceVarying(np.concatenate([values, flat]), indices, linear)}
