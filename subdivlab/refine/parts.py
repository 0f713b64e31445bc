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
from subdivlab.refine.subdivide import check_all_arrays_fit, refined_values

_LEAST_SHARE_TO_STAY = 2 / 3  # of an array, for a view of it to be kept. A view keeps all of its memory


def cut(device: Device, mesh: Mesh, faces: Indices, level: int = 0, cage_faces: Indices | None = None) -> Mesh:
    """What some faces become in `mesh.subdivide(level)`. `cage_faces` has the first cage's face that each came from.

    `mesh` must have no structural edits and no per-face attributes. Unless `level` is 0, it must not be a pinwheel.
    """
    refiner = stepwise_refiner(mesh, level, device) if level else None
    of_points = _ChannelPart(device, channel_of(mesh), faces, level)

    def values_on(part: _ChannelPart, name: str | None) -> NDArray[Any]:
        return part.refined_rows(refined_values(refiner, name)) if refiner else part.cage_rows(mesh.values(name))

    if refiner:
        check_all_arrays_fit(refiner)
    attributes: dict[str, Attribute] = {}
    for name, attribute in mesh.attributes.items():
        if isinstance(attribute, FaceVarying):
            of_values = _ChannelPart(device, channel_of(mesh, name), faces, level)
            seams = Seams(attribute.linear, None, of_values.layout())
            attributes[name] = face_varying(values_on(of_values, name), seams)
        else:
            attributes[name] = with_values(attribute, values_on(of_points, name))
    hierarchy = Hierarchy(of_points.layout(cage_faces), ())
    return assembled(values_on(of_points, None), hierarchy, attributes, (), mesh.asset)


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

    def cage_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """From values on the whole mesh, those on the part."""
        picks = self._channel.picks
        return values[self._vertices if picks is None else picks[self._vertices]]

    def refined_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """From values on the whole of the level, those on the part. It may overwrite them, and return a view."""
        count = self._part.numbering(self._level).vertex_count
        at_vertices, in_edges, in_faces = _by_cage_element(values, self._channel.structure, self._level)
        faces = self._faces

        # Most values are inside faces. If those are in one run, they stay where they are, and the rest go before them.
        if faces[-1] - faces[0] + 1 == len(faces) and count >= _LEAST_SHARE_TO_STAY * len(values):
            first_in_faces = _first_in_faces(self._channel.structure, self._level)
            end = first_in_faces + (len(values) - first_in_faces) // len(in_faces) * (int(faces[-1]) + 1)
            result = values[end - count : end]
            rim = at_vertices[self._vertices], in_edges[self._edges()]
            for source, target in zip(rim, _by_cage_element(result, self._part, self._level), strict=False):
                target[...] = source
            return result

        result = runtime_of(self._device).memory.host_array((count, *values.shape[1:]), values.dtype)
        sources = at_vertices, in_edges, in_faces
        targets = _by_cage_element(result, self._part, self._level)
        for source, target, chosen in zip(sources, targets, (self._vertices, self._edges(), faces), strict=True):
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
    first_in_faces = _first_in_faces(cage, level)
    return [
        values[:first_in_edges].reshape(counts.vertices, -1),
        values[first_in_edges:first_in_faces].reshape(counts.edges, -1),
        values[first_in_faces:].reshape(counts.faces, -1),
    ]


def _first_in_faces(cage: Structure, level: int) -> int:
    counts = cage.topology.counts
    return counts.vertices + counts.edges * (2**level - 1)
