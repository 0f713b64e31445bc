"""Writing a stage. Its default prim is the mesh, or a transform with several, and has the materials beneath it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdUtils

from subdivlab.formats import order, record
from subdivlab.formats.companions import Companions, image_of
from subdivlab.formats.contents import Contents
from subdivlab.formats.labels import NamedLabels, materials_of, parts_of
from subdivlab.formats.normals import has_own_normals
from subdivlab.formats.selecting import pieces
from subdivlab.formats.source import warn
from subdivlab.formats.usd.materials import PART_FAMILY, bind_materials, write_material, write_subsets
from subdivlab.formats.usd.names import define_children
from subdivlab.formats.usd.prim import write_prim
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.asset import Material
from subdivlab.mesh.mesh import Mesh

ASSET_RECORD = "subdivlab:asset"
UP_OF_UNKNOWN = "y"
UNIT_OF_UNKNOWN = UsdGeom.LinearUnits.meters

_UNNAMED_MESH = "Mesh"
_CHUNK_BYTES = 2**24


class _Piece(NamedTuple):
    """What goes into one prim, and where its faces and vertices are in the whole mesh."""

    mesh: Mesh
    faces: Indices | slice
    vertices: Indices | slice


def write(mesh: Mesh, format: str, frames: Reals | None, companions: Companions) -> Iterator[bytes]:
    """The chunks of a file. Only the format "usda" is text."""
    if frames is not None and mesh.scheme == "bilinear" and has_own_normals(mesh):  # which fit only one frame
        others = {name: attribute for name, attribute in mesh.attributes.items() if name != "normal"}
        edits = [edit for edit in mesh.edits if edit not in mesh.value_edits("normal")]
        mesh = mesh.replace(attributes=others, edits=edits, asset=mesh.asset.replace(finished=True))
    if format == "usda":
        stage = _stage_of(mesh, frames, companions)
        yield stage.GetRootLayer().ExportToString().encode()
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        layer = Path(folder, "mesh.usdc")
        if format == "usdz":  # which has its textures inside
            mesh = mesh.replace(asset=mesh.asset.replace(materials=map(_packable, mesh.asset.materials)))
            companions = Companions(layer)
        stage = _stage_of(mesh, frames, companions)
        if format == "usdz":
            companions.write()
        with _export(stage, format, layer).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk


def _packable(material: Material) -> Material:
    if material.texture is not None and image_of(material) is None:
        warn(f"The texture {material.texture} of material {material.name!r} is no image that exists, and is left out.")
        return material.replace(texture=None)
    return material


def _stage_of(mesh: Mesh, frames: Reals | None, companions: Companions) -> Any:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, (mesh.asset.up or UP_OF_UNKNOWN).upper())
    UsdGeom.SetStageMetersPerUnit(stage, mesh.asset.unit or UNIT_OF_UNKNOWN)
    if frames is not None:
        stage.SetStartTimeCode(0)
        stage.SetEndTimeCode(len(frames) - 1)

    parts = parts_of(mesh)
    if parts is None and "part" not in mesh.attributes:
        parts = NamedLabels(np.zeros(len(mesh.polygons), np.int32), {0: _UNNAMED_MESH})
    materials = materials_of(mesh)
    named = {"part": parts, "material": materials}
    new_record = {"version": record.VERSION, "attributes": list(mesh.attributes)}
    new_record |= record.describe_asset(mesh, companions, named)
    all_pieces = _pieces_of(mesh, parts, new_record)

    names = [parts.names[parts.of_faces[piece.faces][0]] if parts else _UNNAMED_MESH for piece in all_pieces]
    if len(all_pieces) == 1:
        prims = define_children(stage.GetPseudoRoot(), "Mesh", names)
        root = prims[0]
    else:
        root = stage.DefinePrim("/Asset", "Xform")
        prims = define_children(root, "Mesh", names)
    stage.SetDefaultPrim(root)
    root.CreateAttribute(ASSET_RECORD, Sdf.ValueTypeNames.String).Set(record.as_text(new_record))

    defined = _write_materials(root, mesh, materials, companions) if materials else []
    held_by_name = {name for name, labels in named.items() if labels is not None}
    for prim, piece in zip(prims, all_pieces, strict=True):
        write_prim(prim, piece.mesh, None if frames is None else frames[:, piece.vertices], held_by_name)
        if materials is not None:
            bind_materials(prim, materials.of_faces[piece.faces], materials.names, defined)
        if parts is not None and np.ptp(parts.of_faces[piece.faces]) != 0:
            write_subsets(prim, PART_FAMILY, parts.of_faces[piece.faces], parts.names)
    return stage


def _pieces_of(mesh: Mesh, parts: NamedLabels | None, new_record: dict[str, Any]) -> list[_Piece]:
    """If there are several, their order is added to the record."""
    faces_of_each = []
    if parts is not None and len(parts.names) > 1:
        faces_of_each = order.faces_of_prims(parts.of_faces, mesh.polygons, len(mesh.points))
    if len(faces_of_each) <= 1:
        return [_Piece(mesh, slice(None), slice(None))]
    whole = Contents.of(mesh)
    selections = order.selections_of(whole, faces_of_each)
    contents = list(pieces(whole, selections))
    new_record["order"] = order.describe_order(whole, selections, contents)
    return [_Piece(each.mesh({}), one.faces, one.vertices) for each, one in zip(contents, selections, strict=True)]


def _write_materials(root: Any, mesh: Mesh, materials: NamedLabels, companions: Companions) -> list[Any]:
    is_mesh = root.IsA(UsdGeom.Mesh)  # beneath which Blender would make an empty object of a scope
    parent = root if is_mesh else define_children(root, "Scope", ["Materials"])[0]
    prims = define_children(parent, "Material", materials.names.values())
    for prim, material in zip(prims, mesh.asset.materials, strict=True):
        write_material(prim, material, companions.texture(material))
    return prims


def _export(stage: Any, format: str, layer: Path) -> Path:
    """Write a stage in binary, which USD can do only to a path."""
    package = layer.with_suffix(".usdz")
    try:
        succeeded = stage.GetRootLayer().Export(str(layer))
        if succeeded and format == "usdz":
            succeeded = UsdUtils.CreateNewUsdzPackage(str(layer), str(package))
    except Tf.ErrorException as error:
        raise OSError(f"USD could not write in {layer.parent}: {error}") from None
    if not succeeded:
        raise OSError(f"USD could not write in {layer.parent}.")
    return package if format == "usdz" else layer
