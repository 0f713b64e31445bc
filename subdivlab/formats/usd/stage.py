"""Opening a stage and finding its meshes, and writing a stage with one mesh."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdUtils

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import placing
from subdivlab.formats.contents import Contents
from subdivlab.formats.joining import joined
from subdivlab.formats.source import Source, located
from subdivlab.formats.usd.prim import read_prim, write_prim
from subdivlab.formats.usd.values import TIME
from subdivlab.mesh.mesh import Mesh

MOST_PRIMS = 10**6  # counting those of every instance

_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
_ZIP_SIGNATURE = b"PK"
_CHUNK_BYTES = 2**24
_QUOTED_BYTES = 500


def read(source: Source) -> Contents:
    """The visible meshes of a stage, in world space, at their first time sample."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = str(_path_for_usd(source, folder).absolute())
        try:
            stage = _open_stage(path)
            objects = {str(prim.GetPath()): _read_in_world_space(prim) for prim in _visible_meshes(stage)}
        except (Tf.ErrorException, UnicodeDecodeError) as error:
            message = _message_of(error).replace(path, source.name)
            raise MeshError(f"USD cannot read it: {message}") from None
    if not objects:
        raise MeshError("The stage has no faces: no visible Mesh prim has any.")
    return joined(objects)


def write(mesh: Mesh, format: str) -> Iterator[bytes]:
    """The chunks of a file with one prim, /Mesh. Only the format "usda" is text."""
    stage = Usd.Stage.CreateInMemory()
    prim = UsdGeom.Mesh.Define(stage, "/Mesh").GetPrim()
    stage.SetDefaultPrim(prim)
    # These two are what USD assumes anyway, but its checker asks for them.
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.y)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.centimeters)
    write_prim(prim, mesh)
    if format == "usda":
        yield stage.GetRootLayer().ExportToString().encode()
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, _export(stage, format, folder).open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _export(stage: Any, format: str, folder: str) -> Path:
    """Write a stage in binary, which USD can do only to a path."""
    layer = Path(folder, "mesh.usdc")
    package = Path(folder, "mesh.usdz")
    try:
        succeeded = stage.GetRootLayer().Export(str(layer))
        if succeeded and format == "usdz":
            succeeded = UsdUtils.CreateNewUsdzPackage(str(layer), str(package))
    except Tf.ErrorException as error:
        raise OSError(f"USD could not write in {folder}: {error}") from None
    if not succeeded:
        raise OSError(f"USD could not write in {folder}.")
    return package if format == "usdz" else layer


def _path_for_usd(source: Source, folder: str) -> Path:
    """The file's own path, or else a copy in `folder`. USD needs one of its suffixes, and no byte-order mark."""
    has_mark = source.data.startswith(codecs.BOM_UTF8)
    if source.path and source.path.suffix.lower() in _SUFFIXES and not has_mark:
        return source.path
    copy = Path(folder, "stage.usdz" if source.data.startswith(_ZIP_SIGNATURE) else "stage.usd")
    copy.write_bytes(source.data.removeprefix(codecs.BOM_UTF8))
    return copy


def _message_of(error: Exception) -> str:
    """USD's own words. Its bindings fail on text that is not UTF-8, even where a message only quotes it."""
    if isinstance(error, UnicodeDecodeError):
        return f"it is not UTF-8: {error.object[:_QUOTED_BYTES].decode(errors='replace')}"
    try:
        return "; ".join(each.commentary.strip() for each in error.args)
    except UnicodeDecodeError as decode_error:
        return _message_of(decode_error)


def _open_stage(path: str) -> Any:
    already_open = Sdf.Layer.Find(path)
    if already_open:  # USD would hand out that copy in memory, which may differ from the file
        layer = Sdf.Layer.OpenAsAnonymous(path)
        UsdUtils.ModifyAssetPaths(layer, already_open.ComputeAbsolutePath)  # an anonymous layer has no folder
        stage = Usd.Stage.Open(layer)
    else:
        stage = Usd.Stage.Open(path)
    errors = stage.GetCompositionErrors()
    if errors:
        raise MeshError(f"Part of the stage is missing: {errors[0]}")
    return stage


def _visible_meshes(stage: Any) -> list[Any]:
    """The mesh prims that a renderer would draw."""
    meshes = []
    prims = iter(Usd.PrimRange.Stage(stage, Usd.TraverseInstanceProxies()))
    for count, prim in enumerate(prims):
        if count == MOST_PRIMS:
            raise TooLargeError(f"A stage may have {MOST_PRIMS:,} prims at most, counting those of instances.")
        if _is_hidden(prim):
            prims.PruneChildren()
        elif prim.IsA(UsdGeom.PointInstancer):
            path = prim.GetPath()
            raise MeshError(f"{path}: A PointInstancer is not read. Turn its instances into prims, or hide it.")
        elif prim.IsA(UsdGeom.Mesh) and prim.GetAttribute("faceVertexCounts").Get(TIME):
            meshes.append(prim)
    return meshes


def _is_hidden(prim: Any) -> bool:
    imageable = UsdGeom.Imageable(prim)
    if not imageable:
        return False
    is_invisible = imageable.GetVisibilityAttr().Get(TIME) == "invisible"
    return is_invisible or imageable.GetPurposeAttr().Get() in ("guide", "proxy")


def _read_in_world_space(prim: Any) -> Contents:
    with located(str(prim.GetPath())):
        contents = read_prim(prim)
        matrix = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(TIME)).T  # USD's act on row vectors
        if not np.isfinite(matrix).all():
            raise MeshError("Its transform must be finite.")
        placing.transform(contents, matrix)

        is_left_handed = prim.GetAttribute("orientation").Get() == "leftHanded"
        is_mirrored = np.linalg.det(matrix[:3, :3]) < 0
        if is_left_handed != is_mirrored:  # both together cancel
            placing.reverse_faces(contents)
        if contents.options["creases"] or contents.options["corners"]:
            # Making a bare mesh checks them while an error can still name the prim.
            contents.mesh({"scheme": "bilinear", "attributes": None, "edits": None})
        return contents
