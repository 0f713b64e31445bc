"""Cutting some faces out of a mesh, as a mesh of their own, with their corners and edges in the same order.

Throughout, `faces` are in rising order and are numbered as if none were hidden.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.device import Device, runtime_of
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.attributes import Attribute, FaceVarying, Seams, face_varying, with_values
from subdivlab.mesh.edits.addresses import addresses_of, moved_to
from subdivlab.mesh.edits.hierarchy import Hierarchy, LocatedEdits
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.mesh import Mesh, assembled, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import edge_of
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import stepwise_refiner
from subdivlab.refine.subdivide import refined_mesh


def cut(device: Device, mesh: Mesh, faces: Indices, level: int = 0, cage_faces: Indices | None = None) -> Mesh:
    """What some faces become in `mesh.subdivide(level)`. `cage_faces` has the first cage's face that each came from.

    `mesh` must have no structural edits and no per-face attributes. Unless `level` is 0, it must not be a pinwheel.
    """
    fine = refined_mesh(stepwise_refiner(mesh, level, device)) if level else mesh
    of_points = _ChannelPart(device, channel_of(mesh), faces, level)

    attributes: dict[str, Attribute] = {}
    for name, attribute in fine.attributes.items():
        if isinstance(attribute, FaceVarying):
            of_values = _ChannelPart(device, channel_of(mesh, name), faces, level)
            seams = Seams(attribute.linear, None, of_values.layout())
            attributes[name] = face_varying(of_values.rows_of(attribute.values), seams)
        else:
            attributes[name] = with_values(attribute, of_points.rows_of(fine.values(name)))
    return assembled(
        of_points.rows_of(fine.points), Hierarchy(of_points.layout(cage_faces), ()), attributes, (), fine.asset
    )


def cut_with_edits(device: Device, mesh: Mesh, faces: Indices) -> Mesh:
    """Some faces of a mesh that has only value edits, with what those do to them."""
    part = cut(device, mesh, faces)
    edits = [_edit_within(edit, mesh, faces, part) for edit in mesh.edits if isinstance(edit, Edit)]
    edits = [edit for edit in edits if len(edit.vertices)]
    return assembled(part.points, hierarchy_of(part), dict(part.attributes), tuple(edits), part.asset)


def _edit_within(edit: Edit, mesh: Mesh, faces: Indices, part: Mesh) -> Edit:
    """What an edit of `mesh` does to the `part` made of its `faces`.

    A vertex on the part's rim is left out if the corner that addresses it lies outside. Tiles have a margin, so they
    never use those vertices.
    """
    addresses = addresses_of(channel_of(mesh, edit.attribute).structure, edit.level, edit.vertices)
    corners_per_face = layout_of(mesh).rules.face_size * 4**edit.level
    vertices = addresses.in_part(faces, corners_per_face).vertices_in(channel_of(part, edit.attribute).structure)
    return moved_to(edit, vertices, width=mesh.values(edit.attribute)[0].size)


class _ChannelPart:
    """Some faces of one channel of a mesh, `level` steps down."""

    def __init__(self, device: Device, channel: Channel, faces: Indices, level: int) -> None:
        self._device = device
        self._channel = channel
        self._faces = faces
        self._level = level
        self._part, self._vertices = channel.structure.subset(faces)

    def layout(self, cage_faces: Indices | None = None) -> RefinedLayout:
        return RefinedLayout(self._device, self._part, self._level, LocatedEdits(), cage_faces=cage_faces)

    def rows_of(self, values: NDArray[Any]) -> NDArray[Any]:
        """From values on the whole of the level, those on the part."""
        if self._level == 0:
            picks = self._channel.picks
            return values[self._vertices if picks is None else picks[self._vertices]]

        count = self._part.numbering(self._level).vertex_count
        result = runtime_of(self._device).memory.host_array((count, *values.shape[1:]), values.dtype)
        sources = _by_cage_element(values, self._channel.structure, self._level)
        targets = _by_cage_element(result, self._part, self._level)
        for source, target, chosen in zip(sources, targets, (self._vertices, self._edges(), self._faces), strict=True):
            source.take(chosen, axis=0, out=target, mode="clip")  # in its default mode, NumPy makes an extra copy
        return result

    def _edges(self) -> Indices:
        """The whole mesh's number for each edge of the part. Both have the faces' half-edges in the same order."""
        whole = self._channel.structure.topology
        part = self._part.topology
        edges = np.empty(part.edge_count, np.intp)
        edges[edge_of(part.sides)] = edge_of(whole.sides[whole.polygons.corners_of(self._faces)])
        return edges


def _by_cage_element(values: NDArray[Any], cage: Structure, level: int) -> list[NDArray[Any]]:
    """Three views of refined values: with a row for each of the cage's vertices, for each edge, and for each face.

    A row has all the values inside that element, which mesh/numbering.py puts next to each other.
    """
    counts = cage.topology.counts
    first_in_edges = counts.vertices
    first_in_faces = first_in_edges + counts.edges * (2**level - 1)
    return [
        values[:first_in_edges].reshape(counts.vertices, -1),
        values[first_in_edges:first_in_faces].reshape(counts.edges, -1),
        values[first_in_faces:].reshape(counts.faces, -1),
    ]
