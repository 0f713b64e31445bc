"""Reading glTF. It has split a vertex wherever a normal, a UV or a material changes, so each mesh is welded."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import joining, placing, record
from subdivlab.formats.colors import RGB, RGBA
from subdivlab.formats.contents import Contents
from subdivlab.formats.gltf.document import Document, reporting_damage
from subdivlab.formats.gltf.materials import read_material, texture_placement
from subdivlab.formats.gltf.nodes import Placement, placements
from subdivlab.formats.gltf.writing import EXTRAS_KEY, UNIT, UP
from subdivlab.formats.labels import all_different
from subdivlab.formats.selecting import pieces, used_by
from subdivlab.formats.source import Source, located
from subdivlab.formats.strips import triangles_of_strips
from subdivlab.formats.validation import NO_FACES, checked_contents, finite_points
from subdivlab.mesh.arrays import Indices, Reals, marked
from subdivlab.mesh.asset import Material
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.rules.options import Rules

_POINTS = 0  # a primitive's modes. The others are lines
_TRIANGLES = 4
_TRIANGLE_STRIP = 5
_TRIANGLE_FAN = 6
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def read(source: Source) -> Contents:
    """The triangles of a file's default scene, in world space."""
    with reporting_damage():
        document = _opened(source)
        contents = _scene(document, placements(document))
    if contents is None:
        raise MeshError(NO_FACES)
    return contents


def read_points(source: Source) -> Reals:
    """The points that `read` gives, and then those of the primitives that are only points."""
    with reporting_damage():
        document = _opened(source)
        placed = placements(document)
        contents = _scene(document, placed)
        chunks = [np.empty((0, 3)) if contents is None else contents.points]
        for each in placed:
            for primitive in document.item("meshes", each.mesh)["primitives"]:
                if primitive.get("mode") == _POINTS:
                    points = _positions(document, primitive, each.weights) @ each.matrix[:3, :3].T + each.matrix[:3, 3]
                    chunks.append(finite_points(points, lambda point: f"point {point}"))
        return np.concatenate(chunks)


def _opened(source: Source) -> Document:
    document = Document(source)
    compressions = _COMPRESSIONS.intersection(document.json.get("extensionsRequired", []))
    if compressions:
        raise MeshError(f"It is compressed with {min(compressions)}, which is not read. Export it without that.")
    return document


def _scene(document: Document, placed: list[Placement]) -> Contents | None:
    extras = document.json.get("extras")
    saved = {}
    if isinstance(extras, dict) and EXTRAS_KEY in extras:
        saved = record.parsed(record.as_text(extras[EXTRAS_KEY]), "extras").data

    promised_size = cache(partial(_promised_size, document))
    joining.check_scene_size(sum(promised_size(each.mesh) for each in placed))
    material_of = cache(partial(read_material, document))
    mesh_of = cache(partial(_read_mesh, document, material_of, saved.get("normal", False)))
    meshes = [(each, mesh_of(each.mesh, each.weights)) for each in placed]
    drawn = [(each, contents) for each, contents in meshes if contents is not None]
    if not drawn:
        return None
    joining.check_scene_size(sum(contents.size for _, contents in drawn))

    objects = []
    names = all_different(each.name for each, _ in drawn)
    for (each, contents), name in zip(drawn, names, strict=True):
        with located(f"meshes[{each.mesh}]"):
            objects.append(placing.placed(contents, each.matrix))
        objects[-1].asset = contents.asset.replace(parts=[name] if each.name else [])
    whole = joining.joined(objects, names)
    if saved.get("parts_share_vertices"):
        whole = _welded(whole)
    whole.options = {field.name: saved[field.name] for field in fields(Rules) if field.name in saved}
    whole.refined = bool(saved.get("refined"))
    whole.asset = whole.asset.replace(up=UP, unit=UNIT, finished=saved.get("finished", False))
    return whole


def _promised_size(document: Document, index: int) -> int:
    """How many vertices a mesh draws, before any is read. A small file can draw one large accessor many times."""
    primitives = document.item("meshes", index)["primitives"]
    accessors = [primitive.get("indices", primitive["attributes"].get("POSITION")) for primitive in primitives]
    counts = [document.item("accessors", each)["count"] for each in accessors if each is not None]
    byte_count = sum(buffer["byteLength"] for buffer in document.json.get("buffers", []))
    return sum(count for count in counts if 0 <= count <= byte_count)  # any other is refused when it is read


def _read_mesh(
    document: Document,
    material_of: Callable[[int], Material],
    reads_normals: bool,
    index: int,
    weights: tuple[float, ...],
) -> Contents | None:
    """One of the document's meshes, or None if it has no triangles."""
    primitives = []
    places = []
    for number, primitive in enumerate(document.item("meshes", index)["primitives"]):
        place = f"meshes[{index}].primitives[{number}]"
        with located(place):
            contents = _read_geometry(document, primitive, weights)
        if contents is None:
            continue
        _add_attributes(contents, document, primitive, reads_normals, place)
        if "material" in primitive:
            with contents.warning_of_errors(f"{place}: Its material"), reporting_damage():
                contents.label_materials(np.zeros(len(contents.faces), np.int32), [material_of(primitive["material"])])
        if not marked(contents.faces.corners, len(contents.points)).all():  # primitives may share one list of vertices
            (contents,) = pieces(contents, [used_by(contents, np.arange(len(contents.faces)))])
        primitives.append(contents)
        places.append(place)
    if not primitives:
        return None
    whole = joining.joined(primitives, places)
    whole.attributes.pop("part", None)  # joining has made each primitive one
    with located(f"meshes[{index}]"):
        return _welded(whole)


def _read_geometry(document: Document, primitive: dict[str, Any], weights: tuple[float, ...]) -> Contents | None:
    mode = primitive.get("mode", _TRIANGLES)
    if mode not in (_TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN) or "POSITION" not in primitive["attributes"]:
        return None
    points = _positions(document, primitive, weights)
    vertices = np.arange(len(points))
    if "indices" in primitive:
        vertices = document.array(primitive["indices"]).ravel().astype(np.int64, casting="safe")
    triangles = _triangles(vertices, mode)
    drawn = np.flatnonzero((triangles != np.roll(triangles, 1, axis=1)).all(axis=1))  # those of three vertices
    if len(drawn) == 0:
        return None
    return checked_contents(
        points,
        triangles[drawn].ravel(),
        np.full(len(drawn), 3),
        vertex_place=lambda vertex: f"vertex {vertex}",
        face_place=lambda face: f"triangle {drawn[face]}",
    )


def _positions(document: Document, primitive: dict[str, Any], weights: tuple[float, ...]) -> Reals:
    points = document.array(primitive["attributes"]["POSITION"]).astype(np.float64, copy=False)
    if points.shape[1] != 3:
        raise MeshError("POSITION must be a VEC3.")
    for weight, target in zip(weights, primitive.get("targets", []), strict=False):
        if weight != 0 and "POSITION" in target:
            points += weight * document.array(target["POSITION"])
    return points


def _triangles(vertices: Indices, mode: int) -> Indices:
    if mode == _TRIANGLE_STRIP:
        return triangles_of_strips(vertices)
    if mode == _TRIANGLE_FAN:
        return np.column_stack([vertices[1:-1], vertices[2:], vertices[:1].repeat(len(vertices[2:]))])
    if len(vertices) % 3:
        raise MeshError(f"Triangles need 3 vertices each, but there are {len(vertices):,}.")
    return vertices.reshape(-1, 3)


def _add_attributes(
    contents: Contents, document: Document, primitive: dict[str, Any], reads_normals: bool, place: str
) -> None:
    """The texture coordinates that the base colour uses are "uv". Other sets keep their names."""
    uv_set, uv_matrix = texture_placement(document, None)
    with contents.warning_of_errors(f"{place}: Its material"), reporting_damage():
        uv_set, uv_matrix = texture_placement(document, primitive.get("material"))
    for key, accessor in primitive["attributes"].items():
        is_uv = key.startswith("TEXCOORD_")
        is_read = is_uv or key.startswith(("COLOR_", "_")) or (key == "NORMAL" and reads_normals)
        if not is_read:
            continue
        with contents.warning_of_errors(f"{place}: {key}"), reporting_damage():
            values = document.array(accessor)
            name = {f"TEXCOORD_{uv_set}": "uv", "COLOR_0": "color", "NORMAL": "normal"}.get(key, key)
            has_right_width = values.shape[1] in (RGB, RGBA) if name == "color" else values.shape[1] == 2 or not is_uv
            if len(values) != len(contents.points) or not has_right_width:
                raise MeshError(f"Its shape is {values.shape}, for {len(contents.points):,} vertices.")
            if name == "uv":
                values = values @ uv_matrix[:, :2].T + uv_matrix[:, 2]
            if is_uv:
                upward = np.column_stack([values[:, 0], 1.0 - values[:, 1]])
                contents.attributes[name] = FaceVarying(upward, contents.faces.corners)
            else:
                contents.attributes[name] = values[:, 0] if values.shape[1] == 1 else values


def _welded(contents: Contents) -> Contents:
    """With equal points merged. Attributes that differ between them become face-varying."""
    mesh = contents.mesh({}).welded(0)
    return replace(contents, points=mesh.points, faces=mesh.polygons, attributes=dict(mesh.attributes), independent={})
