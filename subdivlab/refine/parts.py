"""Cutting some faces out of a mesh, as a mesh of their own, with their corners and edges in the same order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from subdivlab.compute.device import Device, runtime_of
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.attributes import FaceVarying, Seams, face_varying, with_values
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import Edit, value_rows
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh, assembled, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.structure import Structure
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import stepwise_refiner
from subdivlab.refine.subdivide import refined_mesh


class _Part(NamedTuple):
    """All that a refined layout asks of its cage's."""

    structure: Structure
    listed: None = None


@dataclass(frozen=True, eq=False)
class _PartLayout(RefinedLayout):
    origins: Indices | None  # the face of the whole cage that each face of `cage` comes from

    @cached_property
    def parents(self) -> Indices:
        return np.repeat(np.arange(len(self.children)) if self.origins is None else self.origins, self.children)


def cut(device: Device, mesh: Mesh, faces: Indices, level: int = 0, origins: Indices | None = None) -> Mesh:
    """What some faces, hidden ones counted, become in `mesh.subdivide(level)`. `origins` are to be their parents."""
    fine, whole = mesh, layout_of(mesh).structure
    if level:
        fine = refined_mesh(stepwise_refiner(mesh, level, device))
    part, vertices = whole.subset(faces)
    hierarchy = Hierarchy(cast(Layout, _Part(part)), ())

    def at_vertices(name: str | None) -> np.ndarray:
        return _rows_of(device, fine.values(name), whole, faces, part, vertices, level)

    def at_corners(name: str, attribute: FaceVarying) -> FaceVarying:
        channel = channel_of(mesh, name)
        islands, rows = channel.structure.subset(faces)
        rows = rows if level or channel.picks is None else channel.picks[rows]
        seams = Seams(attribute.linear, None, RefinedLayout(device, hierarchy, islands, level))
        return face_varying(_rows_of(device, attribute.values, channel.structure, faces, islands, rows, level), seams)

    attributes = {
        name: at_corners(name, each) if isinstance(each, FaceVarying) else with_values(each, at_vertices(name))
        for name, each in fine.attributes.items()
    }
    layout = _PartLayout(device, hierarchy, part, level, origins)
    return assembled(at_vertices(None), Hierarchy(layout, ()), attributes, ())


def cut_with_edits(device: Device, mesh: Mesh, faces: Indices) -> Mesh:
    """Some faces of a mesh that has only value edits, with what those do to them."""
    part = cut(device, mesh, faces)
    edits = [_edit_within(edit, mesh, faces, part) for edit in mesh.edits if isinstance(edit, Edit)]
    edits = [edit for edit in edits if len(edit.vertices)]
    return assembled(part.points, hierarchy_of(part), dict(part.attributes), tuple(edits))


def _rows_of(
    device: Device, values: np.ndarray, whole: Structure, faces: Indices, part: Structure, vertices: Indices, level: int
) -> np.ndarray:
    """From `values` on a level of `whole`, those on its `part`. The points of each edge and face are one block."""
    if not level:
        return values[vertices]
    old, new = whole.topology, part.topology
    edges = np.empty(new.edge_count, np.intp)
    edges[new.sides >> 1] = old.sides[old.polygons.corners_of(faces)] >> 1
    result = runtime_of(device).memory.host_array((part.numbering(level).vertex_count, *values.shape[1:]), values.dtype)
    sources, targets = _blocks(values, whole, level), _blocks(result, part, level)
    for source, target, picks in zip(sources, targets, (vertices, edges, faces), strict=True):
        source.take(picks, 0, target, "clip")
    return result


def _blocks(values: np.ndarray, structure: Structure, level: int) -> list[np.ndarray]:
    """Views of refined values with a row for each vertex, for each edge and for each face of the cage."""
    vertices, edges, faces, _ = structure.topology.counts
    parts = np.split(values, [vertices, vertices + edges * (2**level - 1)])
    return [part.reshape(count, -1) for part, count in zip(parts, (vertices, edges, faces), strict=True)]


def _edit_within(edit: Edit, mesh: Mesh, faces: Indices, part: Mesh) -> Edit:
    """What an edit of `mesh` does to the `part` made of its `faces`. It may miss the unneeded outer rim."""
    old, new = (channel_of(each, edit.attribute).structure.numbering(edit.level) for each in (mesh, part))
    each = layout_of(mesh).rules.face_size * 4**edit.level
    face, within = np.divmod(old.corners_at(edit.vertices), each)
    inside = np.isin(face, faces)
    vertices = new.vertices_at(np.searchsorted(faces, face[inside]) * each + within[inside])
    return edit.replace(vertices=vertices, values=value_rows(edit, mesh.values(edit.attribute)[0].size)[inside])
