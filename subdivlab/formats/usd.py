"""USD stages, through Pixar's library. usd_mesh.py deals with one prim."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

try:
    from pxr import Sdf, Tf, Usd, UsdGeom, UsdUtils
except ImportError as error:
    raise ImportError("USD files need the package usd-core: pip install usd-core") from error

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import joining, usd_mesh
from subdivlab.formats.contents import Contents
from subdivlab.formats.source import Source, located
from subdivlab.mesh.mesh import Mesh

MOST_PRIMS = 10**6  # with instances spelt out

_PIECE = 2**24


def read(source: Source) -> Contents:
    """The visible meshes of a stage, in world space, at their first time sample."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, data = source.path, source.data.removeprefix(codecs.BOM_UTF8)  # which USD does not expect
        if not path or len(data) < len(source.data) or path.suffix.lower() not in (".usd", ".usda", ".usdc", ".usdz"):
            path = Path(folder, "stage.usdz" if source.data.startswith(b"PK") else "stage.usd")
            path.write_bytes(data)
        try:
            stage = _opened(str(path.absolute()))
            objects = {str(prim.GetPath()): _placed(prim) for prim in _meshes(stage)}
        except (Tf.ErrorException, UnicodeDecodeError) as error:
            said = _message(error).replace(str(path.absolute()), source.name)
            raise MeshError(f"USD cannot read it: {said}") from None
    if not objects:
        raise MeshError("The stage has no faces: no visible Mesh prim has any.")
    return joining.joined(objects)


def write(mesh: Mesh, text: bool, format: str) -> Iterator[bytes]:
    """The pieces of a file with one prim, /Mesh."""
    stage = Usd.Stage.CreateInMemory()
    prim = UsdGeom.Mesh.Define(stage, "/Mesh").GetPrim()
    stage.SetDefaultPrim(prim)
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.y)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.centimeters)  # what USD assumes, but its checker asks for
    usd_mesh.write(prim, mesh)
    if format == "usda" or (format == "usd" and text):
        yield stage.GetRootLayer().ExportToString().encode()
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, package = Path(folder, "mesh.usdc"), Path(folder, "mesh.usdz")
        try:
            done = stage.GetRootLayer().Export(str(path))
            done = done and (format != "usdz" or UsdUtils.CreateNewUsdzPackage(str(path), str(package)))
        except Tf.ErrorException as error:
            raise OSError(f"USD could not write in {folder}: {error}") from None
        if not done:
            raise OSError(f"USD could not write in {folder}.")
        with (package if format == "usdz" else path).open("rb") as file:
            yield from iter(lambda: file.read(_PIECE), b"")


def _message(error: Exception) -> str:
    """USD's own words. Its bindings fail on text that is not UTF-8, even where a message only quotes it."""
    try:
        if isinstance(error, UnicodeDecodeError):
            raise error
        return "; ".join(each.commentary.strip() for each in error.args)
    except UnicodeDecodeError as fault:
        return f"it is not UTF-8: {fault.object[:500].decode(errors='replace')}"


def _opened(path: str) -> Any:
    layer = path
    if held := Sdf.Layer.Find(path):  # USD would hand out this copy in memory, which may not be what the file says
        layer = Sdf.Layer.OpenAsAnonymous(path)
        UsdUtils.ModifyAssetPaths(layer, held.ComputeAbsolutePath)
    stage = Usd.Stage.Open(layer)
    if errors := stage.GetCompositionErrors():
        raise MeshError(f"Part of the stage is missing: {errors[0]}")
    return stage


def _meshes(stage: Any) -> list[Any]:
    """The mesh prims that a renderer would draw."""
    found, prims = [], iter(Usd.PrimRange.Stage(stage, Usd.TraverseInstanceProxies()))
    for count, prim in enumerate(prims):
        if count == MOST_PRIMS:
            raise TooLargeError(f"A stage may have {MOST_PRIMS:,} prims at most, counting those of instances.")
        if (drawn := UsdGeom.Imageable(prim)) and (
            drawn.GetVisibilityAttr().Get(usd_mesh.TIME) == "invisible"
            or drawn.GetPurposeAttr().Get() in ("guide", "proxy")
        ):
            prims.PruneChildren()
        elif prim.IsA(UsdGeom.PointInstancer):
            raise MeshError(
                f"{prim.GetPath()}: A PointInstancer is not read. Turn its instances into prims, or hide it."
            )
        elif prim.IsA(UsdGeom.Mesh) and prim.GetAttribute("faceVertexCounts").Get(usd_mesh.TIME):
            found.append(prim)
    return found


def _placed(prim: Any) -> Contents:
    with located(str(prim.GetPath())):
        contents = usd_mesh.read(prim)
        matrix = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(usd_mesh.TIME)).T
        if not np.isfinite(matrix).all():
            raise MeshError("Its transform must be finite.")
        joining.transform(contents, matrix)
        if (prim.GetAttribute("orientation").Get() == "leftHanded") != (np.linalg.det(matrix[:3, :3]) < 0):
            joining.turn_over(contents)
        if contents.options["creases"] or contents.options["corners"]:  # to refuse bad ones under this prim's name
            contents.mesh({"scheme": "bilinear", "attributes": None, "edits": None})
        return contents
