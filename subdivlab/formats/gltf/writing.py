"""Writing glTF: a node for each part, with a primitive for each of its materials."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import texture_coordinates_of, values_at_vertices
from subdivlab.formats.colors import colors_of
from subdivlab.formats.exporting import finished_faces, survives_float32
from subdivlab.formats.gltf.document import INDEX_DATA, VERTEX_DATA, NewDocument
from subdivlab.formats.gltf.materials import MaterialWriter
from subdivlab.formats.labels import materials_of, parts_of, run_starts
from subdivlab.formats.normals import face_normals, has_own_normals, normals_of, unit_vectors
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.asset import NO_MATERIAL
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated_rules
from subdivlab.model.attributes import CornerValues, corner_values_of
from subdivlab.model.triangles import triangle_corners

UP = "y"
UNIT = 1.0  # metres
EXTRAS_KEY = "subdivlab"

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def write(mesh: Mesh, format: str) -> Iterator[bytes]:
    """The chunks of a .glb or .gltf file."""
    mesh = finished_faces(mesh, "glTF")
    parts = parts_of(mesh)
    materials = materials_of(mesh)
    face_count = len(mesh.polygons)
    part_of_face = np.zeros(face_count, np.int32) if parts is None else parts.of_faces
    material_of_face = np.full(face_count, NO_MATERIAL) if materials is None else materials.of_faces
    points, origin = _in_float32(_upright(mesh.points, mesh) * (mesh.asset.unit or UNIT), mesh)
    channels = {"POSITION": CornerValues(points, mesh.polygons.corners), **_other_channels(mesh)}

    document = NewDocument()
    material_indices = {}
    if materials is not None:
        writer = MaterialWriter(document, has_uv="TEXCOORD_0" in channels)
        for label in np.setdiff1d(material_of_face, NO_MATERIAL).tolist():
            material_indices[label] = writer.add(mesh.asset.materials[label], materials.names[label])

    primitives_of_part: dict[int, list[dict[str, Any]]] = {}
    for face, corners in _primitives(mesh, part_of_face, material_of_face):
        primitive = _add_primitive(document, channels, corners)
        if material_of_face[face] != NO_MATERIAL:
            primitive["material"] = material_indices[material_of_face[face]]
        primitives_of_part.setdefault(part_of_face[face], []).append(primitive)

    nodes = []
    for label, primitives in primitives_of_part.items():
        name = {} if parts is None else {"name": parts.names[label]}
        place = {"translation": origin.tolist()} if origin.any() else {}
        index = document.add("meshes", {"primitives": primitives, **name})
        nodes.append(document.add("nodes", {"mesh": index, **name, **place}))
    document.json["scene"] = document.add("scenes", {"nodes": nodes})
    document.json["extras"] = {EXTRAS_KEY: _extras(mesh, part_of_face)}
    yield from document.as_binary() if format == "glb" else [document.as_text()]


def _upright(vectors: Reals, mesh: Mesh) -> Reals:
    """Vectors of the mesh in glTF's axes, in float64. A quarter turn about x takes z to y."""
    vectors = vectors.astype(np.float64, copy=False)
    if mesh.asset.up != "z":
        return vectors
    x, y, z = vectors.T
    return np.column_stack([x, z, -y])


def _in_float32(points: Reals, mesh: Mesh) -> tuple[Reals, Reals]:
    """The points in float32, and the origin that they are relative to. Far from 0, they need a nearer one."""
    middle = points.min(axis=0) / 2 + points.max(axis=0) / 2
    for origin in np.zeros(3), middle:
        if survives_float32(points - origin, mesh.polygons, "glTF"):
            return (points - origin).astype(np.float32), origin
    raise MeshError("glTF keeps points in float32, which is too coarse for this mesh's faces. Use OBJ, PLY or USD.")


def _other_channels(mesh: Mesh) -> dict[str, CornerValues]:
    """The normals, texture coordinates and colours, by glTF's names."""
    normals = normals_of(mesh)
    if normals is None and mesh.scheme == "bilinear":
        normals = CornerValues(face_normals(mesh.points, mesh.polygons), mesh.polygons.face_of)
    if normals is None:
        normals = corner_values_of(mesh.normals(), mesh.polygons)
    channels = {"NORMAL": CornerValues(unit_vectors(_upright(normals.values, mesh)), normals.indices)}

    uv = texture_coordinates_of(mesh)
    if uv is not None:
        u, v = np.nan_to_num(uv.values).clip(-_LARGEST_FLOAT, _LARGEST_FLOAT).T
        channels["TEXCOORD_0"] = CornerValues(np.column_stack([u, 1 - v]), uv.indices)
    colors = colors_of(mesh)
    if colors is not None:
        indices = corner_values_of(mesh.attributes["color"], mesh.polygons).indices
        channels["COLOR_0"] = CornerValues(colors.clip(0, 1), indices)
    return channels


def _primitives(mesh: Mesh, part_of_face: Indices, material_of_face: Indices) -> Iterator[tuple[int, Indices]]:
    """For each material of each part: one of its faces, and the corners of its triangles, end to end."""
    triangles = triangle_corners(mesh.points, mesh.polygons)
    faces = mesh.polygons.face_of[triangles[:, 0]]
    _, primitive_of_face = distinct(np.column_stack([distinct(part_of_face)[1], material_of_face.astype(np.int32)]))
    primitive_of_triangle = primitive_of_face[faces]
    order = primitive_of_triangle.argsort(kind="stable")
    for start, stop in pairwise([*run_starts(primitive_of_triangle[order]).tolist(), len(order)]):
        yield faces[order[start]], triangles[order[start:stop]].ravel()


def _add_primitive(document: NewDocument, channels: dict[str, CornerValues], corners: Indices) -> dict[str, Any]:
    """Corners that agree in the indices of all channels become one vertex."""
    first_corners, vertices = distinct(np.column_stack([channel.indices[corners] for channel in channels.values()]))
    accessors = {}
    for name, channel in channels.items():
        values = channel.values[channel.indices[corners[first_corners]]]
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()} if name == "POSITION" else {}
        accessors[name] = document.add_array(values, VERTEX_DATA, **bounds)
    return {"attributes": accessors, "indices": document.add_array(vertices[:, None], INDEX_DATA)}


def _extras(mesh: Mesh, part_of_face: Indices) -> dict[str, Any]:
    """A short record: enough to load the triangles as the same kind of mesh."""
    rules, _ = stated_rules(layout_of(mesh))
    first_faces, part_numbers = distinct(part_of_face)
    labels = CornerValues(part_of_face[first_faces], part_numbers[mesh.polygons.face_of])
    return {
        "version": record.VERSION,
        **asdict(rules),
        "smooth_triangles": bool(rules.smooth_triangles),
        "refined": layout_of(mesh).refined,
        "finished": mesh.asset.finished,
        "normal": has_own_normals(mesh),
        "parts_share_vertices": values_at_vertices(labels, mesh.polygons, len(mesh.points)) is None,
    }
