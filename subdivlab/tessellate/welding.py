"""From samples to the arrays of the finished mesh (kernels/tessellate/weld.cl)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.call import Call, read
from subdivlab.compute.copy import copy
from subdivlab.compute.scan import scan, total_of
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Seams, face_varying, with_values
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of
from subdivlab.mesh.polygons import polygons_taking_over
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.finished import FinishedLayout, finished_mesh, plain_layout
from subdivlab.tessellate.triangulation import Triangulation

_INT32 = np.dtype(np.int32)
_MADE_ANEW = ("normal", "ptex_face", "ptex_uv")


class _Rows(NamedTuple):
    """The rows of one array of the mesh."""

    leaders: cla.Array  # the sample that gives each row its value
    indices: Indices  # the row at each corner of the triangles


def welded(mesh: Triangulation, cells: Cells) -> Mesh:
    """The finished mesh, with all of the cage's attributes."""
    shape = mesh.shape
    runtime = shape.runtime
    vertices = _rows(mesh, cells.arcs["vertex_owner"], np.zeros(len(cells.arcs), bool))
    points = _vectors_at(mesh, "points", vertices)
    ptex_faces = _ptex_faces(mesh)
    triangles = plain_layout(polygons_taking_over(vertices.indices, 3), len(points))
    layout = FinishedLayout(triangles, ptex_faces, topology_of(shape.surface).ptex.cage_faces)

    attributes: dict[str, Attribute] = {}
    for name, attribute in shape.cage.attributes.items():
        if name in _MADE_ANEW:
            continue
        if isinstance(attribute, PerFace):
            attributes[name] = with_values(attribute, attribute.values.take(layout.parents, axis=0))
        elif isinstance(attribute, FaceVarying):
            rows = _face_varying_rows(mesh, cells, name)
            attributes[name] = face_varying(_attribute_at(mesh, name, rows), Seams(attribute.linear, rows.indices))
        else:
            attributes[name] = with_values(attribute, _attribute_at(mesh, name, vertices))
    attributes["normal"] = _normals(mesh, cells, vertices)
    attributes["ptex_face"] = with_values(PerFace([]), ptex_faces)
    corner_samples = read(runtime, mesh.triangles[: mesh.triangle_count]).ravel()
    uvs = read(runtime, mesh.samples["uvs"][: mesh.sample_count])
    attributes["ptex_uv"] = face_varying(uvs, Seams("all", corner_samples))
    return finished_mesh(points, layout, attributes, shape.cage.asset)


def _normals(mesh: Triangulation, cells: Cells, vertices: _Rows) -> Attribute:
    kinks = cells.kinks
    if not kinks.split_normals:
        return _vectors_at(mesh, "normals", vertices)
    at_tip = kinks.tips[cells.vertices]
    corner_leaders = np.where(at_tip, np.arange(len(at_tip)), cells.first_arcs(kinks.fans))
    rows = _rows(mesh, corner_leaders, kinks.edges[cells.edges])
    return face_varying(_vectors_at(mesh, "normals", rows), Seams("all", rows.indices))


def _face_varying_rows(mesh: Triangulation, cells: Cells, name: str) -> _Rows:
    """The data's own topology has a vertex for each value, and an edge for each side of a seam."""
    cage = mesh.shape.cage
    data = hierarchy_of(cage).located.structure_at(channel_of(cage, name).structure, cells.level)
    is_seam = np.bincount(np.asarray(data.surface_edges)) > 1
    return _rows(mesh, cells.first_arcs(data.topology.corners), is_seam[cells.edges])


def _rows(mesh: Triangulation, corner_leaders: Indices, seams: Mask) -> _Rows:
    """For each arc, `corner_leaders` has the one whose start shares its row, and `seams` whether it lies on one."""
    shape = mesh.shape
    runtime = shape.runtime
    count = mesh.sample_count
    welding = {
        "owners": mesh.samples["owners"],
        "sample_arcs": mesh.samples["sample_arcs"],
        "arc_samples": mesh.arc_samples,
        "corner_leaders": runtime.array(corner_leaders.astype(np.int32)),
        "seams": runtime.array(seams.astype(np.uint8)),
    }
    places = runtime.empty(count + 1, np.int32)
    shape.run("weld", "mark_leaders", count, **welding, are_leaders=places)
    scan(runtime, places)
    leaders = runtime.empty(int(total_of(runtime, places)), np.int32)
    rows = runtime.empty(count, np.int32)
    shape.run("weld", "number_rows", count, **welding, places=places, rows=rows, leaders=leaders)
    with Call(runtime) as call:
        indices = call.output((3 * mesh.triangle_count,), _INT32).buffer
        shape.run("weld", "gather_corners", mesh.triangle_count, triangles=mesh.triangles, rows=rows, indices=indices)
        return _Rows(leaders, call.results()[0])


def _ptex_faces(mesh: Triangulation) -> Indices:
    """That of each triangle."""
    count = mesh.triangle_count
    with Call(mesh.shape.runtime) as call:
        gathered = call.output((count,), _INT32).buffer
        mesh.shape.run(
            "weld", "gather_faces", count, triangles=mesh.triangles, faces=mesh.samples["faces"], gathered=gathered
        )
        return call.results()[0]


def _vectors_at(mesh: Triangulation, name: str, rows: _Rows) -> Reals:
    """The samples' "points" or "normals"."""
    shape = mesh.shape
    count = len(rows.leaders)
    with Call(shape.runtime) as call:
        gathered = call.output((count, 3), shape.dtype).buffer
        shape.run("weld", "gather_vectors", count, leaders=rows.leaders, vectors=mesh.samples[name], gathered=gathered)
        return call.results()[0].astype(shape.result_dtype, copy=False)


def _attribute_at(mesh: Triangulation, name: str, rows: _Rows) -> NDArray[Any]:
    """An attribute of the cage, on the limit. It has the type that subdividing gives it."""
    shape = mesh.shape
    runtime = shape.runtime
    count = len(rows.leaders)
    faces = runtime.empty(count, np.int32)
    uvs = runtime.empty((count, 2), shape.dtype)
    copy(runtime, faces, mesh.samples["faces"], None, rows.leaders)
    copy(runtime, uvs, mesh.samples["uvs"], None, rows.leaders)
    values = read(runtime, shape.surface.evaluate(faces, uvs, only=["points"], attribute=name).points)
    return values.astype(runtime.real(shape.cage.values(name).dtype), copy=False)
