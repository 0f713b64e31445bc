"""From samples to the arrays of the finished mesh (kernels/tessellate/weld.cl)."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.call import Call, read
from subdivlab.compute.launches import Launcher
from subdivlab.compute.lazy_array import LazyArray
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan, total_of
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Seams, face_varying, per_face, with_values
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of
from subdivlab.mesh.polygons import polygons_taking_over
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.finished import FinishedLayout, finished_mesh, plain_layout
from subdivlab.tessellate.triangulation import Triangulation
from subdivlab.tessellate.vectors import HostVectors

_INT32 = np.dtype(np.int32)
_MADE_ANEW = ("normal", "ptex_face", "ptex_uv")


class _Rows(NamedTuple):
    """The rows of one array of the mesh."""

    size: int
    leaders: cla.Array  # the sample that gives each row its value, after the rows of the inner samples
    indices: Indices  # the row at each corner of the triangles


def welded(mesh: Triangulation, cells: Cells, vectors: HostVectors) -> Mesh:
    """The finished mesh, with all of the cage's attributes."""
    shape = mesh.shape
    vertices = _rows(mesh)
    points, normals = _points_and_normals(mesh, cells, vectors, vertices)
    ptex_faces, ptex_uvs = _ptex_coordinates(mesh)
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
    attributes.update(normal=normals, ptex_face=ptex_faces, ptex_uv=ptex_uvs)
    return finished_mesh(points, layout, attributes, shape.cage.asset)


def _points_and_normals(
    mesh: Triangulation, cells: Cells, vectors: HostVectors, vertices: _Rows
) -> tuple[Reals, Attribute]:
    kinks = cells.kinks
    if not kinks.split_normals:
        points, normals = vectors.finished(vertices.size, vertices.leaders, "points", "normals")
        return points, normals
    at_tip = kinks.tips[cells.vertices]
    corner_leaders = np.where(at_tip, np.arange(len(at_tip)), cells.first_arcs(kinks.fans))
    rows = _rows(mesh, corner_leaders, kinks.edges[cells.edges])
    (points,) = vectors.finished(vertices.size, vertices.leaders, "points")
    (normals,) = vectors.finished(rows.size, rows.leaders, "normals")
    return points, face_varying(normals, Seams("all", rows.indices))


def _ptex_coordinates(mesh: Triangulation) -> tuple[PerFace, FaceVarying]:
    """Few callers read these, and they are as large as all the rest. So they stay on the device until they are read."""
    shape = mesh.shape
    runtime = shape.runtime
    corners = runtime.wrap(mesh.triangles.base_data, (3 * mesh.triangle_count,), _INT32)
    uvs = runtime.wrap(mesh.samples["uvs"].base_data, (mesh.sample_count, 2), shape.dtype)
    ptex_faces = LazyArray(
        partial(_triangle_faces, shape.launcher("weld", "gather_faces"), runtime, corners, mesh.samples["faces"])
    )
    seams = Seams("all", LazyArray(partial(read, runtime, corners)))
    return per_face(ptex_faces), face_varying(LazyArray(partial(read, runtime, uvs)), seams)


def _triangle_faces(gather: Launcher, runtime: Runtime, corners: cla.Array, faces: cla.Array) -> Indices:
    count = len(corners) // 3
    with Call(runtime) as call:
        gathered = call.output((count,), _INT32).buffer
        gather.run(count, count=count, triangles=corners.base_data, faces=faces.base_data, gathered=gathered)
        return call.results()[0]


def _face_varying_rows(mesh: Triangulation, cells: Cells, name: str) -> _Rows:
    """The data's own topology has a vertex for each value, and an edge for each side of a seam."""
    cage = mesh.shape.cage
    data = hierarchy_of(cage).located.structure_at(channel_of(cage, name).structure, cells.level)
    is_seam = np.bincount(np.asarray(data.surface_edges)) > 1
    return _rows(mesh, cells.first_arcs(data.topology.corners), is_seam[cells.edges])


def _rows(mesh: Triangulation, corner_leaders: Indices | None = None, seams: Mask | None = None) -> _Rows:
    """For each arc, `corner_leaders` has the one whose start shares its row, and `seams` whether it lies on one.

    Without them, the rows are the vertices.
    """
    shape = mesh.shape
    runtime = shape.runtime
    inner = mesh.inner_arguments
    welding = {
        **inner,
        **mesh.arguments,
        "corner_leaders": None if corner_leaders is None else shape.upload(corner_leaders.astype(np.int32)),
        "seams": None if seams is None else shape.upload(seams.astype(np.uint8)),
    }
    shared_count = mesh.sample_count - len(mesh.inner)
    places = runtime.empty(shared_count + 1, np.int32)
    shared_rows = runtime.empty(shared_count, np.int32)
    leaders = runtime.empty(shared_count, np.int32)
    shape.run("weld", "mark_leaders", shared_count, **welding, are_leaders=places)
    scan(runtime, places)
    shape.run("weld", "number_rows", shared_count, **welding, places=places, shared_rows=shared_rows, leaders=leaders)
    with Call(runtime) as call:
        indices = call.output((3 * mesh.triangle_count,), _INT32).buffer
        corners = {"triangles": mesh.triangles, "shared_rows": shared_rows, "indices": indices}
        shape.run("weld", "gather_corners", mesh.triangle_count, **inner, **corners)
        (row_indices,) = call.results()
    return _Rows(len(mesh.inner) + int(total_of(runtime, places)), leaders, row_indices)


def _attribute_at(mesh: Triangulation, name: str, rows: _Rows) -> NDArray[Any]:
    """An attribute of the cage, on the limit. It has the type that subdividing gives it."""
    shape = mesh.shape
    runtime = shape.runtime
    faces = runtime.empty(rows.size, np.int32)
    uvs = runtime.empty((rows.size, 2), shape.dtype)
    sources = {**mesh.inner_arguments, "faces": mesh.samples["faces"], "uvs": mesh.samples["uvs"]}
    shape.run("weld", "gather_coordinates", rows.size, **sources, leaders=rows.leaders, row_faces=faces, row_uvs=uvs)
    values = read(runtime, shape.surface.evaluate(faces, uvs, only=["points"], attribute=name).points)
    return values.astype(runtime.real(shape.cage.values(name).dtype), copy=False)
