"""USD's primvars, to and from a mesh's attributes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, UsdGeom, Vt

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import (
    DEFAULT_LINEAR,
    as_table,
    from_corner_values,
    is_real,
    kind_of,
    plain_name,
    texture_coordinates_of,
)
from subdivlab.formats.colors import RGB, RGBA, colors_of
from subdivlab.formats.contents import Contents
from subdivlab.formats.usd.values import TokenOption, get_exact, set_exact
from subdivlab.mesh.arrays import Indices, checked_indices
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of, with_values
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
_RESERVED_NAMES = {  # which USD, its renderers or Blender would take for their own
    *(*_UV_NAMES, "displayColor", "displayOpacity", "indices"),
    *("points", "normals", "velocities", "accelerations", "widths"),
    *("position", "velocity", "material_index", "sharp_face", "sharp_edge", "crease_vert", "custom_normal"),
}
_VECTOR_WIDTHS = (2, 3, 4)  # USD has types such as float3 for these
_ROUNDING = 1e-6  # by which a subdivided colour may leave the range from 0 to 1


def read_primvars(
    prim: Any, time: Any, contents: Contents, found_record: record.FoundRecord | None, texture_primvar: str | None
) -> None:
    """Add a prim's primvars, with those that it inherits, as attributes. Normals are left out."""
    recorded_names = _recorded_names(found_record) if found_record else {}
    primvars = {
        primvar.GetPrimvarName(): primvar
        for primvar in UsdGeom.PrimvarsAPI(prim).FindPrimvarsWithInheritance()
        if primvar.HasAuthoredValue() and primvar.GetPrimvarName() != "normals"
    }
    usual_names = {"displayColor": "color"}
    uv_name = _name_of_uv(primvars, None if found_record else texture_primvar)
    if uv_name is not None:
        usual_names[uv_name] = "uv"
    attribute_names = usual_names | recorded_names

    linear = DEFAULT_LINEAR
    with contents.deferring_errors("linear", str(prim.GetPath())):
        linear = LINEAR_OPTION.get(prim, time)

    for primvar_name, primvar in primvars.items():
        if primvar_name in attribute_names:
            name = attribute_names[primvar_name]
        elif primvar_name in (*usual_names.values(), "material", "normal"):  # which mean something else in a mesh
            name = f"primvars:{primvar_name}"
        else:
            name = primvar_name
        is_foreign_uv = primvar_name == uv_name and found_record is None
        with contents.warning_of_errors(f"{prim.GetPath()}: primvar {primvar_name}"):
            attribute = _as_attribute(primvar, time, contents, linear, is_foreign_uv)
            if attribute is not None:
                contents.attributes[name] = attribute
    if found_record:
        _rejoin_alpha(contents, found_record)


def write_primvar(prim: Any, mesh: Mesh, name: str) -> dict[str, Any] | None:
    """Author one attribute, and return the keys for its entry in the record. None if no primvar can hold it."""
    attribute = mesh.attributes[name]
    table = as_table(values_of(attribute))
    if table is None:
        return None
    width = table.shape[1]
    row_keys = record.row_keys(values_of(attribute))
    types = Sdf.ValueTypeNames
    is_color = name == "color" and is_real(attribute) and colors_of(mesh) is not None
    if name == "uv" and is_real(attribute) and texture_coordinates_of(mesh) is not None:
        return _write(prim, "st", types.TexCoord2fArray, attribute, table) | row_keys
    if name == "displayOpacity" and is_real(attribute) and width == 1:
        return _write(prim, "displayOpacity", types.FloatArray, attribute, table) | row_keys
    if is_color:
        keys = _write(prim, "displayColor", types.Color3fArray, attribute, table[:, :RGB])
        if width == RGB:
            return keys | row_keys
        if "displayOpacity" in mesh.attributes:  # which leaves alpha no place but the record
            return keys | record.array_keys(attribute)
        _write(prim, "displayOpacity", types.FloatArray, attribute, table[:, RGB:])
        return keys | {"alpha": True}

    taken = {primvar.GetPrimvarName() for primvar in UsdGeom.PrimvarsAPI(prim).GetPrimvars()}
    primvar_name = plain_name(name, taken | _RESERVED_NAMES)
    return _write(prim, primvar_name, _type_of(attribute, table), attribute, table) | row_keys


def _type_of(attribute: Attribute, table: NDArray[Any]) -> Any:
    """The type of a primvar that has no meaning in USD. Blender reads four floats only as a colour."""
    width = table.shape[1]
    if is_real(attribute) and width == RGBA and table.min() >= -_ROUNDING and table.max() <= 1 + _ROUNDING:
        return Sdf.ValueTypeNames.Color4fArray
    scalar = "float" if is_real(attribute) else "int"
    return Sdf.ValueTypeNames.Find(f"{scalar}{width}[]" if width in _VECTOR_WIDTHS else f"{scalar}[]")


def _write(prim: Any, name: str, value_type: Any, attribute: Attribute, table: NDArray[Any]) -> dict[str, Any]:
    """Author a primvar with the values in `table`, and with the kind and the indices of an attribute."""
    primvar = UsdGeom.PrimvarsAPI(prim).CreatePrimvar(name, value_type, _INTERPOLATIONS[kind_of(attribute)])
    width = table.shape[1]
    if width > max(_VECTOR_WIDTHS):
        primvar.SetElementSize(width)
    set_exact(primvar.GetAttr(), table if width in _VECTOR_WIDTHS else table.ravel())
    if isinstance(attribute, FaceVarying):
        primvar.SetIndices(Vt.IntArray.FromNumpy(np.ascontiguousarray(attribute.indices, np.int32)))
    return {"primvar": name}


def _rejoin_alpha(contents: Contents, found: record.FoundRecord) -> None:
    """Make one attribute again of an RGBA colour, which was saved as displayColor and displayOpacity."""
    with record.reporting_damage(found.place):
        if "alpha" not in found.data.get("attributes", {}).get("color", {}):
            return
    color = contents.attributes.get("color")
    alpha = contents.attributes.get("displayOpacity")
    if color is None or alpha is None or type(color) is not type(alpha):
        return
    if values_of(color).shape == (values_of(alpha).size, RGB):
        contents.attributes["color"] = with_values(color, np.column_stack([values_of(color), values_of(alpha)]))
        del contents.attributes["displayOpacity"]


def _recorded_names(found: record.FoundRecord) -> dict[str, str]:
    """The names of the record's attributes, by the primvars that hold them."""
    with record.reporting_damage(found.place):
        entries = found.data.get("attributes", {})
        return {entry["primvar"]: name for name, entry in entries.items() if "primvar" in entry}


def _name_of_uv(primvars: dict[str, Any], texture_primvar: str | None) -> str | None:
    """The primvar of pairs that the textures read, or that has a usual name, or whose type is a texture coordinate."""
    preferred = [texture_primvar, *_UV_NAMES] if texture_primvar else _UV_NAMES
    for name in [*preferred, *primvars]:
        if name not in primvars:
            continue
        value_type = primvars[name].GetTypeName()
        is_meant_as_uv = name in preferred or value_type.role == Sdf.ValueRoleNames.TextureCoordinate
        if is_meant_as_uv and str(value_type.scalarType) in _PAIR_TYPES:
            return name
    return None


def _as_attribute(primvar: Any, time: Any, contents: Contents, linear: str, is_foreign_uv: bool) -> Attribute | None:
    """A primvar as an attribute. Another program's texture coordinates become face-varying, as in all formats."""
    values = _values_of(primvar, time)
    if values is None:
        return None
    interpolation = primvar.GetInterpolation()
    faces = contents.faces
    counts = {"constant": 1, "uniform": len(faces), "faceVarying": len(faces.corners)}
    needed = counts.get(interpolation, len(contents.points))
    given_indices = np.array(primvar.GetIndices(time), int) if primvar.IsIndexed() else None
    values = _in_elements(values, primvar.GetElementSize(), given_indices, needed)
    indices: Indices = np.arange(len(values))
    if given_indices is not None:
        indices = checked_indices(given_indices, len(values), "Its indices", "value")

    if interpolation == "constant":  # which may also be a whole array, of no meaning to any face
        return PerFace(values[indices].repeat(len(faces), axis=0)) if len(indices) == 1 else None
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


def _values_of(primvar: Any, time: Any) -> NDArray[Any] | None:
    """A primvar's values, with a row for each. None for what no attribute can hold, such as an asset."""
    values = get_exact(primvar.GetAttr(), time)
    is_numbers = values.dtype.kind in "biuf"
    is_text_per_face = values.dtype.kind == "U" and primvar.GetInterpolation() in ("constant", "uniform")
    if values.size == 0 or not (is_numbers or is_text_per_face):
        return None
    is_one_vector = not primvar.GetTypeName().isArray and len(values) > 1
    return values[np.newaxis] if is_one_vector else values


def _in_elements(values: NDArray[Any], element_size: int, indices: Indices | None, needed: int) -> NDArray[Any]:
    """The values with a row for each element. A size that cannot be meant is ignored: Arnold states the array's."""
    if element_size <= 1 or len(values) % element_size:
        return values
    element_count = len(values) // element_size
    if indices is None:
        is_misstated = element_count != needed and len(values) == needed
    else:
        is_misstated = indices.max(initial=0) >= element_count
    return values if is_misstated else values.reshape(element_count, element_size, *values.shape[1:])
