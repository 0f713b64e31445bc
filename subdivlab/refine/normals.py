"""Normals of a mesh's faces, computed on a device and split at sharp edges."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.device import Device
from subdivlab.compute.rows import c_type
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.mesh.arrays import compacted, frozen
from subdivlab.mesh.attributes import FaceVarying, Seams, face_varying
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh


class Fans:
    """A mesh's corners, grouped into fans that share a normal. A bilinear mesh is faceted, so each is alone.

    `indices` gives the fan of each corner of the listed faces, and `vertices` the vertex of each fan.
    """

    def __init__(self, device: Device, layout: Layout) -> None:
        structure, surface = layout.structure, layout.structure.surface
        labels = surface.fans((structure.edge_tags > 0) | (layout.rules.scheme == "bilinear"))
        shown = labels if layout.listed is None else labels[surface.polygons.corners_of(layout.listed)]
        leaders, self.indices = compacted(shown, len(labels))
        self.vertices = surface.corners[leaders]
        self.seams = Seams("all", frozen(self.indices))

        # Hidden faces count too: they are part of the same smooth surface.
        members = np.sort(labels.astype(np.int64) << 32 | surface.polygons.face_of)
        if layout.listed is not None:
            members = members[np.isin(members >> 32, leaders)]
        starts = np.append(np.flatnonzero(np.diff(members >> 32, prepend=-1)), len(members)).astype(np.int32)
        upload = device.memory.upload
        self._faces = upload(surface.polygons.starts), upload(surface.corners), np.int32(surface.face_count)
        self._fans = upload(starts), upload(members.astype(np.int32)), np.int32(len(leaders))
        self._device = device

    def normals(self, points: AnyArray) -> AnyArray:
        """(fans, 3) unit normals from the mesh's (vertices, 3) points, on the host or on the device like those."""
        device, dtype = self._device, self._device.real(points.dtype)
        program = device.program("values", "normals", REAL=c_type(dtype), WIDTH=3, LANES=3, SPREAD=1)
        face_count, fan_count = int(self._faces[-1]), int(self._fans[-1])
        with Call(device, points) as call:
            target = call.output((fan_count, 3), dtype)
            source = call.input(points, dtype)
            by_face = device.memory.buffer(3 * face_count * dtype.itemsize)
            program.face_normals.over(face_count, source.buffer, np.int64(source.start), *self._faces, by_face)
            program.fan_normals.over(fan_count, by_face, *self._fans, target.buffer, np.int64(target.start))
            return call.results()[0]


def fans_of(device: Device, layout: Layout) -> Fans:
    """A layout's fans, found once for each device."""
    cache = layout.structure.cache
    if (Fans, device) not in cache:
        cache[Fans, device] = Fans(device, layout)
    return cache[Fans, device]


def normals(mesh: Mesh, device: DeviceLike) -> FaceVarying:
    """See `Mesh.normals`."""
    fans = fans_of(choose_device(device), mesh.layout)
    return face_varying(fans.normals(mesh.points), fans.seams)
