"""Uniform tessellation: a refined mesh, with its vertices moved onto the limit surface."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import vertex_coordinates
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.attributes import Attribute, Seams, face_varying
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner, refined_layout, single_use_refiner
from subdivlab.refine.subdivide import refined_attributes, refined_values
from subdivlab.tessellate.finished import FinishedLayout, finished_mesh
from subdivlab.tessellate.shape import Displacement, Shape
from subdivlab.tessellate.split_normals import NormalRows, normal_rows


def tessellate_uniformly(surface: LimitSurface, level: int, displacement: Displacement | None) -> Mesh:
    """See `LimitSurface.tessellate`."""
    shape = Shape(surface, displacement)
    cage = surface.cage
    refiner = single_use_refiner(cage, level, surface.device)
    layout = refined_layout(refiner, None)

    def limit_values(name: str) -> Reals:
        coordinates = vertex_coordinates(topology_of(surface).ptex, refined_layout(refiner, name))
        return _on_limit(shape, refiner, name, coordinates, ["points"])["points"]

    attributes = refined_attributes(refiner, [name for name in cage.attributes if name != "normal"], limit_values)
    names = ["points", "normals", "du", "dv"] if displacement is None else ["points", "normals"]
    at_vertices = _on_limit(shape, refiner, None, surface.coordinates(level), names)
    points = at_vertices.pop("points")
    rows = normal_rows(topology_of(surface), layout.level, shape.dtype)
    attributes["normal"] = _normals(shape, rows, frozen(at_vertices.pop("normals")))
    for name, tangents in at_vertices.items():
        attributes.setdefault(name, frozen(tangents))
    return finished_mesh(points, FinishedLayout(layout), attributes, cage.asset)


def _on_limit(
    shape: Shape, refiner: Refiner, attribute: str | None, coordinates: tuple[Indices, Reals], names: Sequence[str]
) -> dict[str, Reals]:
    """Results at the vertices of the points or of an attribute.

    A vertex of no visible face has no limit. It keeps its refined value, and its other results are zero.
    """
    face, uv = coordinates
    unused = face == MISS
    if unused.any():
        refined = refined_values(refiner, attribute)
        results = {name: refined.copy() if name == "points" else np.zeros_like(refined) for name in names}
        if not unused.all():
            used = np.flatnonzero(~unused)
            for name, values in _evaluated(shape, attribute, face[used], uv[used], names).items():
                results[name][used] = values
        return results
    results = _evaluated(shape, attribute, face, uv, names)
    dtype = refiner.device.real(refiner.cage.values(attribute).dtype)
    return {name: values.astype(dtype, copy=False) for name, values in results.items()}


def _evaluated(shape: Shape, attribute: str | None, face: Indices, uv: Reals, names: Sequence[str]) -> dict[str, Reals]:
    """Results at samples. A displaced surface has only "points" and "normals"."""
    if attribute is not None or shape.displacement is None:
        return shape.surface.evaluate(face, uv, only=names, attribute=attribute).arrays
    rows = range(len(face))
    surfels = shape.new_surfels(len(rows))
    shape.find_surfels(shape.upload(face.astype(np.int32)), shape.upload(uv.astype(shape.dtype)), rows, surfels)
    points, normals = shape.points_and_normals(surfels, rows)
    results = {"points": points, "normals": normals}
    return {name: results[name] for name in names}


def _normals(shape: Shape, rows: NormalRows | None, vertex_normals: Reals) -> Attribute:
    """A normal for each side of each kink. Most vertices have only the one that is known already."""
    if rows is None:
        return vertex_normals
    normals = vertex_normals.take(rows.vertices, axis=0)
    normals[rows.split] = _evaluated(shape, None, rows.face, rows.uv, ["normals"])["normals"]
    return face_varying(normals, Seams("all", rows.indices))
