"""A prim's `normals`, which have a value for each vertex or for each corner, and no indices."""

from typing import Any

import numpy as np
from pxr import UsdGeom

from subdivlab.formats import record
from subdivlab.formats.attributes import values_at_vertices
from subdivlab.formats.contents import Contents
from subdivlab.formats.normals import face_normals, has_own_normals, normals_of
from subdivlab.formats.usd.values import get_reals, set_array, set_exact
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh


def read_normals(prim: Any, time: Any, contents: Contents) -> None:
    """Add the attribute "normal" that `write_normals` was given, unless another program has dropped it."""
    values = get_reals(prim, "normals", time, row_shape=(3,))
    interpolation = UsdGeom.Mesh(prim).GetNormalsInterpolation()
    if interpolation == "vertex" and len(values) == len(contents.points):
        contents.attributes["normal"] = values
    elif interpolation == "uniform" and len(values) == len(contents.faces):
        contents.attributes["normal"] = PerFace(values)
    elif interpolation == "faceVarying" and len(values) == len(contents.faces.corners):
        contents.attributes["normal"] = FaceVarying(values, np.arange(len(values)))


def write_normals(prim: Any, mesh: Mesh) -> dict[str, dict[str, Any]]:
    """Author the normals, if the mesh needs any. If they are its attribute "normal", return the keys of its entry."""
    schema = UsdGeom.Mesh(prim)
    own = mesh.attributes["normal"] if has_own_normals(mesh) else None
    if own is not None and not isinstance(own, FaceVarying):
        set_exact(schema.GetNormalsAttr(), values_of(own))
        schema.SetNormalsInterpolation("uniform" if isinstance(own, PerFace) else "vertex")
        return {"normal": {}}

    normals = normals_of(mesh)
    if normals is None:
        if mesh.scheme == "bilinear":  # it is faceted, and Blender shades smoothly what has no normals
            set_array(schema.GetNormalsAttr(), face_normals(mesh.points, mesh.polygons))
            schema.SetNormalsInterpolation("uniform")
        return {}
    at_vertices = None if own else values_at_vertices(normals, mesh.polygons, len(mesh.points))
    if at_vertices is not None:
        set_array(schema.GetNormalsAttr(), at_vertices)
        schema.SetNormalsInterpolation("vertex")
        return {}
    rounded, rounding_keys = record.rounded(normals.values.astype(np.float64, copy=False))
    set_array(schema.GetNormalsAttr(), rounded[normals.indices])
    schema.SetNormalsInterpolation("faceVarying")
    return {"normal": record.corner_keys(own, rounding_keys)} if own else {}
