"""Uniform tessellation: a refined mesh, with its vertices moved onto the limit surface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import listed_corners, vertex_coordinates
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Indices, Reals, compacted, frozen, marked
from subdivlab.mesh.attributes import FaceVarying, Seams, face_varying
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.rules.seams import cut_along
from subdivlab.mesh.structure import Structure
from subdivlab.refine.faces import list_faces
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import Refiner, refined_layout, single_use_refiner
from subdivlab.refine.subdivide import refined_attributes, refined_values
from subdivlab.tessellate.finished import FinishedLayout, finished_mesh
from subdivlab.tessellate.kinks import Kinks, edited_level, inset, kink_level
from subdivlab.tessellate.shape import Displacement, Shape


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
    vertex_normals = frozen(at_vertices.pop("normals"))
    attributes["normal"] = _split_normals(shape, layout, vertex_normals) or vertex_normals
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


def _split_normals(shape: Shape, layout: RefinedLayout, vertex_normals: Reals) -> FaceVarying | None:
    """A normal for each side of each kink, or None if every vertex has just one."""
    coarse_level = min(kink_level(shape.cage), layout.level)
    coarse = layout.edits.structure_at(layout.cage, coarse_level)
    kinks = Kinks(coarse)
    if not layout.face_count or not kinks.split_normals:
        return None

    corners = listed_corners(layout)
    labels = _corner_labels(shape, coarse, kinks, layout.level - coarse_level)
    if layout.listed is not None:
        labels = labels[corners]
    used_labels, indices = compacted(labels, int(labels.max()) + 1)
    one_corner_each = np.empty(len(used_labels), np.int32)  # among the listed corners
    one_corner_each[indices] = np.arange(len(indices), dtype=np.int32)

    # Most vertices have only the normal that is known already.
    vertices = layout.polygons.corners.take(one_corner_each)
    normals = vertex_normals.take(vertices, axis=0)
    split = np.flatnonzero((np.bincount(vertices) > 1).take(vertices))
    normals[split] = _normals_at_corners(shape, layout.level, corners.take(one_corner_each[split]))
    return face_varying(normals, Seams("all", indices))


def _normals_at_corners(shape: Shape, level: int, corners: Indices) -> Reals:
    """Each from the side of its own face."""
    ptex = topology_of(shape.surface).ptex
    face, uv = ptex.of_corners(level, corners)
    if level > 0 and edited_level(shape.cage) > 0:
        refined_faces, within_face = np.divmod(corners, shape.sides)
        _, face_uvs = ptex.of_corners(level, (refined_faces[:, None] * shape.sides + np.arange(shape.sides)).ravel())
        uv = inset(face_uvs.reshape(-1, shape.sides, 2), shape.dtype)[np.arange(len(face)), within_face]
    return _evaluated(shape, None, face, uv, ["normals"])["normals"]


def _corner_labels(shape: Shape, coarse: Structure, kinks: Kinks, steps: int) -> Indices:
    """A label for each corner of `coarse` after some steps. Corners with the same label have the same normal.

    If the mesh is cut open along its kinks, and then refined, each of its vertices is one fan.
    """
    fan_count = int(kinks.fans.max()) + 1
    is_tip_fan = marked(kinks.fans[kinks.tips[coarse.surface.corners]], fan_count)
    if steps == 0:
        labels = kinks.fans.copy()
    else:
        opened = replace(coarse, topology=cut_along(coarse.surface, kinks.edges, kinks.fans, fan_count), linear=True)
        labels = list_faces(shape.runtime, opened, steps).ravel()
    at_old_vertices = np.flatnonzero(labels < fan_count)  # which keep their numbers
    at_tips = at_old_vertices[is_tip_fan[labels[at_old_vertices]]]
    labels[at_tips] = labels.max() + 1 + np.arange(len(at_tips))
    return labels
