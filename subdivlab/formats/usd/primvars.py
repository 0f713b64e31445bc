"""USD's primvars, to and from a mesh's attributes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, UsdGeom, Vt

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import (
    as_table,
    from_corner_values,
    is_real,
    kind_of,
    plain_name,
    texture_coordinates_of,
)
from subdivlab.formats.colors import RGB, colors_of
from subdivlab.formats.contents import Contents
from subdivlab.formats.usd.values import TIME, TokenOption, get_exact, set_exact
from subdivlab.mesh.arrays import Indices, checked_indices
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of
from subdivlab.mesh.mesh import Mesh

LINEAR_OPTION = TokenOption(
    "faceVaryingLinearInterpolation",
    {
        "none": "none",
        "cornersOnly": "corners-only",
        "cornersPlus1": "corners-plus1",
        "cornersPlus2": "corners-plus2",
        "boundaries": "boundaries",
        "all": "all",
    },
)

_INTERPOLATIONS = {"vertex": "vertex", "varying": "varying", "per-face": "uniform", "face-varying": "faceVarying"}
_UV_NAMES = ("st", "uv", "st0", "UVMap", "map1")  # in order of preference
_PAIR_TYPES = ("texCoord2f", "texCoord2d", "texCoord2h", "float2", "double2", "half2")
_RESERVED_NAMES = {*_UV_NAMES, "displayColor", "normals", "indices"}
_VECTOR_WIDTHS = (2, 3, 4)  # USD has types such as double3 for these


def read_primvars(prim: Any, contents: Contents, found_record: record.FoundRecord | None) -> None:
    """Add a prim's primvars, with those that it inherits, as attributes. Normals are left out."""
    recorded_names = _recorded_names(found_record) if found_record else {}
    primvars = {
        primvar.GetPrimvarName(): primvar
        for primvar in UsdGeom.PrimvarsAPI(prim).FindPrimvarsWithInheritance()
        if primvar.HasAuthoredValue() and primvar.GetPrimvarName() != "normals"
    }
    usual_names = {"displayColor": "color"}
    uv_name = _name_of_uv(primvars)
    if uv_name is not None:
        usual_names[uv_name] = "uv"
    attribute_names = usual_names | recorded_names

    for primvar_name, primvar in primvars.items():
        if primvar_name in attribute_names:
            name = attribute_names[primvar_name]
        elif primvar_name in usual_names.values():  # "color" or "uv" means another primvar
            name = f"primvars:{primvar_name}"
        else:
            name = primvar_name
        is_foreign_uv = primvar_name == uv_name and found_record is None
        with contents.deferring_attribute_errors(f"{prim.GetPath()}: primvar {primvar_name}"):
            attribute = _as_attribute(primvar, contents, LINEAR_OPTION.get(prim), is_foreign_uv)
            if attribute is not None:
                contents.attributes[name] = attribute


def write_primvar(prim: Any, mesh: Mesh, name: str) -> dict[str, Any] | None:
    """Author one attribute, and return the keys for its entry in the record. None if no primvar can hold it."""
    attribute = mesh.attributes[name]
    table = as_table(values_of(attribute))
    if table is None:
        return None
    width = table.shape[1]
    primvars = UsdGeom.PrimvarsAPI(prim)
    if name == "uv" and is_real(attribute) and texture_coordinates_of(mesh) is not None:
        primvar_name = "st"
        value_type = Sdf.ValueTypeNames.TexCoord2fArray
    elif name == "color" and is_real(attribute) and width == RGB and colors_of(mesh) is not None:
        primvar_name = "displayColor"
        value_type = Sdf.ValueTypeNames.Color3fArray
    else:
        taken = {primvar.GetPrimvarName() for primvar in primvars.GetPrimvars()}
        primvar_name = plain_name(name, taken | _RESERVED_NAMES)
        scalar = "double" if is_real(attribute) else "int"
        value_type = Sdf.ValueTypeNames.Find(f"{scalar}{width}[]" if width in _VECTOR_WIDTHS else f"{scalar}[]")

    primvar = primvars.CreatePrimvar(primvar_name, value_type, _INTERPOLATIONS[kind_of(attribute)])
    if width > max(_VECTOR_WIDTHS):
        primvar.SetElementSize(width)
    set_exact(primvar.GetAttr(), table if width in _VECTOR_WIDTHS else table.ravel())
    if isinstance(attribute, FaceVarying):
        primvar.SetIndices(Vt.IntArray.FromNumpy(np.ascontiguousarray(attribute.indices, np.int32)))
    return {"primvar": primvar_name, **record.row_keys(values_of(attribute))}


def _recorded_names(found: record.FoundRecord) -> dict[str, str]:
    """The names of the record's attributes, by the primvars that hold them."""
    with record.reporting_damage(found.place):
        entries = found.data.get("attributes", {})
        return {entry["primvar"]: name for name, entry in entries.items() if "primvar" in entry}


def _name_of_uv(primvars: dict[str, Any]) -> str | None:
    """The primvar of pairs that has a usual name, or else the first whose type is a texture coordinate."""
    for name in [*_UV_NAMES, *primvars]:
        if name not in primvars:
            continue
        value_type = primvars[name].GetTypeName()
        is_meant_as_uv = name in _UV_NAMES or value_type.role == Sdf.ValueRoleNames.TextureCoordinate
        if is_meant_as_uv and str(value_type.scalarType) in _PAIR_TYPES:
            return name
    return None


def _as_attribute(primvar: Any, contents: Contents, linear: str, is_foreign_uv: bool) -> Attribute | None:
    """A primvar as an attribute. Another program's texture coordinates become face-varying, as in all formats."""
    values = _rows_of(primvar)
    if values is None:
        return None
    indices = _indices_of(primvar, len(values))
    interpolation = primvar.GetInterpolation()
    faces = contents.faces
    if interpolation == "constant":
        return PerFace(values[indices].repeat(len(faces), axis=0)) if len(indices) == 1 else None

    needed = {"uniform": len(faces), "faceVarying": len(faces.corners)}.get(interpolation, len(contents.points))
    if len(indices) != needed:
        raise MeshError(f"It has {len(indices):,} elements, but {interpolation} interpolation needs {needed:,}.")
    if interpolation == "uniform":
        return PerFace(values[indices])
    if interpolation == "faceVarying":
        if primvar.IsIndexed():
            return FaceVarying(values, indices, linear)
        return from_corner_values(values, faces, linear)
    if is_foreign_uv:  # with the mode that interpolates as the primvar did
        return FaceVarying(values, indices[faces.corners], "all" if interpolation == "varying" else "none")
    return Varying(values[indices]) if interpolation == "varying" else values[indices]


def _rows_of(primvar: Any) -> NDArray[Any] | None:
    """A primvar's values, with a row for each element. None for what no attribute can hold, such as an asset."""
    values = get_exact(primvar.GetAttr())
    is_numbers = values.dtype.kind in "biuf"
    is_text_per_face = values.dtype.kind == "U" and primvar.GetInterpolation() in ("constant", "uniform")
    if values.size == 0 or not (is_numbers or is_text_per_face):
        return None
    is_one_vector = not primvar.GetTypeName().isArray and len(values) > 1
    if is_one_vector:
        values = values[np.newaxis]
    element_size = primvar.GetElementSize()
    if element_size > 1 and len(values) % element_size == 0:
        values = values.reshape(-1, element_size, *values.shape[1:])
    return values


def _indices_of(primvar: Any, value_count: int) -> Indices:
    if not primvar.IsIndexed():
        return np.arange(value_count)
    return checked_indices(np.array(primvar.GetIndices(TIME), int), value_count, "Its indices", "value")
