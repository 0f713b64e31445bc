"""Which corners of a uniform tessellation share a normal. That does not depend on where the cage's points are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.refined_coordinates import layout_at, listed_corners
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, compacted, marked
from subdivlab.mesh.rules.seams import cut_along
from subdivlab.mesh.structure import Structure
from subdivlab.refine.faces import list_faces
from subdivlab.tessellate.kinks import Kinks, edited_level, inset, kink_level


class NormalRows(NamedTuple):
    """The rows of the attribute "normal": one for each side of each kink."""

    indices: Indices  # the row at each corner
    vertices: Indices  # the vertex of each row
    split: Indices  # the rows of the vertices that have several
    face: Indices  # where to evaluate each of those
    uv: Reals


@memoized
def normal_rows(topology: LimitTopology, level: int, dtype: np.dtype[Any]) -> NormalRows | None:
    """None if every vertex has just one normal. `dtype` is the type in which they will be evaluated."""
    layout = layout_at(topology, level)
    coarse_level = min(kink_level(topology.cage), layout.level)
    coarse = layout.edits.structure_at(layout.cage, coarse_level)
    kinks = Kinks(coarse)
    if not layout.face_count or not kinks.split_normals:
        return None

    corners = listed_corners(layout)
    labels = _corner_labels(topology.runtime, coarse, kinks, layout.level - coarse_level)
    if layout.listed is not None:
        labels = labels[corners]
    used_labels, indices = compacted(labels, int(labels.max()) + 1)
    one_corner_each = np.empty(len(used_labels), np.int32)  # among the listed corners
    one_corner_each[indices] = np.arange(len(indices), dtype=np.int32)

    vertices = layout.polygons.corners.take(one_corner_each)
    split = np.flatnonzero((np.bincount(vertices) > 1).take(vertices))
    face, uv = _corner_coordinates(topology, layout.level, corners.take(one_corner_each[split]), dtype)
    return NormalRows(indices, vertices, split, face, uv)


def _corner_coordinates(
    topology: LimitTopology, level: int, corners: Indices, dtype: np.dtype[Any]
) -> tuple[Indices, Reals]:
    """Each on the side of its own face."""
    ptex = topology.ptex
    face, uv = ptex.of_corners(level, corners)
    if level > 0 and edited_level(topology.cage) > 0:
        sides = ptex.size
        refined_faces, within_face = np.divmod(corners, sides)
        _, face_uvs = ptex.of_corners(level, (refined_faces[:, None] * sides + np.arange(sides)).ravel())
        uv = inset(face_uvs.reshape(-1, sides, 2), dtype)[np.arange(len(face)), within_face]
    return face, uv


def _corner_labels(runtime: Runtime, coarse: Structure, kinks: Kinks, steps: int) -> Indices:
    """A label for each corner of `coarse` after some steps. Corners with the same label have the same normal.

    If the mesh is cut open along its kinks, and then refined, each of its vertices is one fan.
    """
    fan_count = int(kinks.fans.max()) + 1
    is_tip_fan = marked(kinks.fans[kinks.tips[coarse.surface.corners]], fan_count)
    if steps == 0:
        labels = kinks.fans.copy()
    else:
        opened = replace(coarse, topology=cut_along(coarse.surface, kinks.edges, kinks.fans, fan_count), linear=True)
        labels = list_faces(runtime, opened, steps).ravel()
    at_old_vertices = np.flatnonzero(labels < fan_count)  # which keep their numbers
    at_tips = at_old_vertices[is_tip_fan[labels[at_old_vertices]]]
    labels[at_tips] = labels.max() + 1 + np.arange(len(at_tips))
    return labels
