"""Normals of a mesh's faces, split at sharp edges (kernels/refine/normals.cl)."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import DeviceLike, choose_runtime
from subdivlab.compute.values import whole_rows
from subdivlab.mesh.arrays import Indices, Reals, compacted, frozen, marked
from subdivlab.mesh.attributes import FaceVarying, PerFace, Seams, face_varying, seams_of, values_of
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.seams import cut_along
from subdivlab.mesh.topology import grouped
from subdivlab.refine.faces import list_faces
from subdivlab.refine.layout import RefinedLayout

_MODERATE = 1e6  # extents from 1 / this to this need no scaling
_UNIT_SLACK = 1e-6  # a normal whose length is this near to 1 keeps its bits


class _LabelledCorners(NamedTuple):
    """All of a mesh's faces, hidden ones too, with a label on each corner that is the same within a fan."""

    faces: Polygons
    labels: Indices
    label_count: int  # the labels are below this, but need not use every number


class Fans:
    """A mesh's corners, grouped into fans: those at one vertex, from one sharp edge to the next.

    Each fan has one normal. A bilinear mesh is faceted, so each corner is a fan by itself.
    `indices` gives the fan of each corner of the listed faces.
    """

    def __init__(self, runtime: Runtime, layout: Layout) -> None:
        faces, labels, label_count = _labelled_corners(runtime, layout)
        listed_labels = labels if layout.listed is None else labels[faces.corners_of(layout.listed)]
        fan_labels, self.indices = compacted(listed_labels, label_count)
        self.seams = Seams("all", frozen(self.indices))

        # A fan that shows at all includes its corners on hidden faces, which are part of the same smooth surface.
        corners_by_fan = grouped(labels, label_count)
        if layout.listed is not None:
            shows = marked(fan_labels, label_count)
            corners_by_fan = corners_by_fan[shows[labels[corners_by_fan]]]
        fan_starts = np.zeros(len(fan_labels) + 1, np.int32)
        np.cumsum(np.bincount(labels)[fan_labels], out=fan_starts[1:])

        upload = runtime.memory.upload
        self._runtime = runtime
        self._face_count = len(faces)
        self._face_starts = upload(faces.starts)
        self._face_corners = upload(faces.corners)
        self._fan_count = len(fan_labels)
        self._fan_starts = upload(fan_starts)
        self._fan_faces = upload(faces.face_of.take(corners_by_fan))

    def normals(self, points: AnyArray) -> AnyArray:
        """(fans, 3) unit normals from the mesh's (vertices, 3) points, on the host or on the device like those."""
        runtime = self._runtime
        dtype = runtime.real(points.dtype)
        constants = whole_rows(dtype, 3).constants
        with Call(runtime, points) as call:
            target = call.output((self._fan_count, 3), dtype)
            source = call.input(points, dtype)
            face_normals = runtime.memory.buffer(3 * self._face_count * dtype.itemsize)
            runtime.kernel("refine/normals.cl", "face_normals", **constants).run(
                self._face_count,
                points=source.buffer,
                start=source.start,
                starts=self._face_starts,
                corners=self._face_corners,
                count=self._face_count,
                normals=face_normals,
            )
            runtime.kernel("refine/normals.cl", "fan_normals", **constants).run(
                self._fan_count,
                face_normals=face_normals,
                starts=self._fan_starts,
                faces=self._fan_faces,
                count=self._fan_count,
                normals=target.buffer,
                start=target.start,
            )
            return call.results()[0]


def _labelled_corners(runtime: Runtime, layout: Layout) -> _LabelledCorners:
    if isinstance(layout, RefinedLayout) and layout.level > 0 and layout.sharp_along_whole_edges:
        return _labelled_from_cage(runtime, layout)
    structure = layout.structure
    surface = structure.surface
    is_sharp = np.ones(surface.edge_count, bool) if layout.rules.scheme == "bilinear" else structure.edge_tags > 0
    return _LabelledCorners(surface.polygons, surface.fans(is_sharp), len(surface.corners))


def _labelled_from_cage(runtime: Runtime, layout: RefinedLayout) -> _LabelledCorners:
    """The same fans without the refined topology, which is slow to spell out.

    If the cage is cut open along the edges that are still sharp, and then refined, each of its vertices is one fan.
    """
    cage = layout.cage
    level = layout.level
    faces = Polygons(list_faces(runtime, cage, level).ravel(), layout.rules.face_size)
    if layout.rules.scheme == "bilinear":
        return _LabelledCorners(faces, np.arange(len(faces.corners)), len(faces.corners))

    surface = cage.surface
    still_sharp = (cage.edge_tags > level) | (cage.edge_tags >= INFINITE) | surface.non_manifold_edges
    cage_fans, fan_of_corner = compacted(surface.fans(still_sharp), len(surface.corners))
    opened = replace(cage, topology=cut_along(surface, still_sharp, fan_of_corner, len(cage_fans)), linear=True)
    return _LabelledCorners(faces, list_faces(runtime, opened, level).ravel(), opened.numbering(level).vertex_count)


@memoized
def fans_of(layout: Layout, runtime: Runtime) -> Fans:
    """A layout's fans, found once for each device."""
    return Fans(runtime, layout)


def normals(mesh: Mesh, device: DeviceLike) -> FaceVarying:
    """See `Mesh.normals`."""
    given = given_normals(mesh)
    if given is not None:
        return given
    fans = fans_of(layout_of(mesh), choose_runtime(device))
    return face_varying(fans.normals(_of_moderate_extent(mesh.points)), fans.seams)


def given_normals(mesh: Mesh) -> FaceVarying | None:
    """The attribute "normal" of finished polygons, such as a tessellation. Subdividing those shortens it."""
    attribute = mesh.attributes.get("normal")
    if mesh.scheme != "bilinear" or attribute is None or isinstance(attribute, PerFace):
        return None
    values = values_of(attribute)
    if values.shape[1:] != (3,):
        return None
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    is_off = (np.abs(lengths - 1) > _UNIT_SLACK) & (lengths > 0)
    seams = seams_of(attribute) if isinstance(attribute, FaceVarying) else Seams("all", mesh.polygons.corners)
    return face_varying(values / np.where(is_off, lengths, 1), seams)


def _of_moderate_extent(points: Reals) -> Reals:
    """Points with the same normals, whose areas neither overflow nor vanish. A power of two changes no direction."""
    half_extents = np.array([column.max() / 2 - column.min() / 2 for column in points.T])  # a whole one may overflow
    size = half_extents.max()
    if 1 / _MODERATE < size < _MODERATE:
        return points
    # A flat mesh may lie so far along its flat axis that scaling it up would overflow, so it is moved to 0 there.
    moved = np.where(half_extents > 0, points, 0)
    _, exponent = np.frexp(size)
    return np.ldexp(moved, -exponent)
