"""Normals of a mesh's faces, computed on a device and split at sharp edges."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import DeviceLike, choose_runtime
from subdivlab.compute.values import whole_rows
from subdivlab.mesh.arrays import Indices, Reals, compacted, frozen, marked
from subdivlab.mesh.attributes import FaceVarying, Seams, face_varying
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.seams import cut_along
from subdivlab.mesh.topology import grouped
from subdivlab.refine.faces import list_faces
from subdivlab.refine.layout import RefinedLayout

_MODERATE = 1e6  # extents from 1 / this to this need no scaling


class Fans:
    """A mesh's corners, grouped into fans that share a normal. A bilinear mesh is faceted, so each is alone.

    `indices` gives the fan of each corner of the listed faces.
    """

    def __init__(self, runtime: Runtime, layout: Layout) -> None:
        faces, labels, count = _labelled(runtime, layout)
        shown = labels if layout.listed is None else labels[faces.corners_of(layout.listed)]
        used, self.indices = compacted(shown, count)
        self.seams = Seams("all", frozen(self.indices))

        # Hidden faces count too: they are part of the same smooth surface.
        members = grouped(labels, count)
        if layout.listed is not None:
            members = members[marked(used, count)[labels[members]]]
        starts = np.zeros(len(used) + 1, np.int32)
        np.cumsum(np.bincount(labels)[used], out=starts[1:])
        upload = runtime.memory.upload
        self._faces = {"starts": upload(faces.starts), "corners": upload(faces.corners), "count": len(faces)}
        self._fans = {"starts": upload(starts), "faces": upload(faces.face_of.take(members)), "count": len(used)}
        self._runtime = runtime

    def normals(self, points: AnyArray) -> AnyArray:
        """(fans, 3) unit normals from the mesh's (vertices, 3) points, on the host or on the device like those."""
        runtime, dtype = self._runtime, self._runtime.real(points.dtype)
        constants = whole_rows(dtype, 3).constants
        face_count, fan_count = self._faces["count"], self._fans["count"]
        with Call(runtime, points) as call:
            target = call.output((fan_count, 3), dtype)
            source = call.input(points, dtype)
            by_face = runtime.memory.buffer(3 * face_count * dtype.itemsize)
            runtime.kernel("refine/normals.cl", "face_normals", **constants).run(
                face_count, points=source.buffer, start=source.start, **self._faces, normals=by_face
            )
            runtime.kernel("refine/normals.cl", "fan_normals", **constants).run(
                fan_count, face_normals=by_face, **self._fans, normals=target.buffer, start=target.start
            )
            return call.results()[0]


def _labelled(runtime: Runtime, layout: Layout) -> tuple[Polygons, Indices, int]:
    """All faces, hidden ones too; a label for each corner's fan; and a bound on the labels."""
    faceted = layout.rules.scheme == "bilinear"
    if not isinstance(layout, RefinedLayout) or not layout.level or not layout.sharp_along_whole_edges:
        surface = layout.structure.surface
        return surface.polygons, surface.fans((layout.structure.edge_tags > 0) | faceted), len(surface.corners)

    # The fans are the vertices of the cage, cut open along the edges that are still sharp, and then refined.
    cage, level = layout.cage, layout.level
    faces = Polygons(list_faces(runtime, cage, level).ravel(), layout.rules.face_size)
    if faceted:
        return faces, np.arange(len(faces.corners)), len(faces.corners)
    sharp = (cage.edge_tags > level) | (cage.edge_tags >= INFINITE) | cage.surface.non_manifold_edges
    used, fans = compacted(cage.surface.fans(sharp), len(cage.surface.corners))
    cut = replace(cage, topology=cut_along(cage.surface, sharp, fans, len(used)), linear=True)
    return faces, list_faces(runtime, cut, level).ravel(), cut.numbering(level).vertex_count


@memoized
def fans_of(layout: Layout, runtime: Runtime) -> Fans:
    """A layout's fans, found once for each device."""
    return Fans(runtime, layout)


def normals(mesh: Mesh, device: DeviceLike) -> FaceVarying:
    """See `Mesh.normals`."""
    fans = fans_of(layout_of(mesh), choose_runtime(device))
    return face_varying(fans.normals(_of_moderate_extent(mesh.points)), fans.seams)


def _of_moderate_extent(points: Reals) -> Reals:
    """Points with the same normals, whose areas neither overflow nor vanish. A power of two changes no direction."""
    half_extents = np.array([column.max() / 2 - column.min() / 2 for column in points.T])
    size = half_extents.max()
    if 1 / _MODERATE < size < _MODERATE:
        return points
    # A flat mesh may lie so far along its flat axis that scaling it up would overflow.
    return np.ldexp(np.where(half_extents > 0, points, 0), -np.frexp(size)[1])
