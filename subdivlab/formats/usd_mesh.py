"""A UsdGeom.Mesh, to and from a file's contents.

USD keeps points, sharpness, `st` and `displayColor` in float32. Where that loses bits, a twin attribute in the
namespace `subdivlab` has the float64 values. A twin counts only as long as it rounds to its original.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, Usd, UsdGeom, Vt

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.contents import Contents, at_corners, checked, colors_of, in_float32, uv_of
from subdivlab.formats.edits import stored
from subdivlab.mesh.arrays import Indices, Reals, checked_indices, one_of, ranges
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated
from subdivlab.mesh.rules.seams import LINEAR_MODES

TIME = Usd.TimeCode.EarliestTime()  # gives the first sample of what is animated, and else the default value

_RECORD = "subdivlab:record"
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "scheme": (
        "subdivisionScheme",
        {"catmullClark": "catmull-clark", "loop": "loop", "bilinear": "bilinear", "none": "bilinear"},
    ),
    "boundary": ("interpolateBoundary", {"edgeAndCorner": "edge-and-corner", "edgeOnly": "edge-only", "none": "none"}),
    "smooth_triangles": ("triangleSubdivisionRule", {"catmullClark": False, "smooth": True}),
}
_LINEAR_TOKENS = "none", "cornersOnly", "cornersPlus1", "cornersPlus2", "boundaries", "all"
_LINEAR = "faceVaryingLinearInterpolation", dict(zip(_LINEAR_TOKENS, LINEAR_MODES, strict=True))
_INTERPOLATIONS = {"vertex": "vertex", "varying": "varying", "per-face": "uniform", "face-varying": "faceVarying"}
_UV_NAMES = "st", "uv", "st0", "UVMap", "map1"


def read(prim: Any) -> Contents:
    """What a mesh prim holds, before its transform and orientation."""
    sizes, corners = _integers(prim, "faceVertexCounts"), _integers(prim, "faceVertexIndices")
    if sizes.sum() != len(corners):
        raise MeshError(f"faceVertexCounts adds up to {sizes.sum():,}, but faceVertexIndices has {len(corners):,}.")
    points = _reals(prim.GetAttribute("points"), 3)
    contents = checked(points, corners, sizes, "vertex {}".format, "face {}".format)
    contents.options = {option: _token(prim, *choices) for option, choices in _OPTIONS.items()}
    holes = checked_indices(_integers(prim, "holeIndices"), len(sizes), "holeIndices", "face").tolist()
    contents.options |= {"creases": _creases(prim, len(points)), "corners": _corners(prim, len(points)), "holes": holes}

    text = prim.GetAttribute(_RECORD).Get() if prim.HasAttribute(_RECORD) else None
    ours = record.parsed(text, _RECORD) if text else {}
    with record.reading(_RECORD):
        names = {entry["primvar"]: name for name, entry in ours.get("attributes", {}).items() if "primvar" in entry}
    primvars = {each.GetPrimvarName(): each for each in UsdGeom.PrimvarsAPI(prim).FindPrimvarsWithInheritance()}
    primvars = {key: each for key, each in primvars.items() if each.HasAuthoredValue() and key != "normals"}
    uv = next((key for key in [*_UV_NAMES, *primvars] if key in primvars and _is_uv(key, primvars[key])), None)
    usual = {"displayColor": "color"} | ({uv: "uv"} if uv else {})
    for key, primvar in primvars.items():
        name = (usual | names).get(key, f"primvars:{key}" if key in usual.values() else key)
        with contents.attribute_at(f"{prim.GetPath()}: primvar {key}"):
            if (found := _attribute(primvar, contents, _token(prim, *_LINEAR), key == uv and not ours)) is not None:
                contents.attributes[name] = found
    record.restore(contents, ours, _RECORD)
    return contents


def write(prim: Any, mesh: Mesh) -> None:
    """Author a mesh prim."""
    rounded = in_float32(mesh.points, "USD")
    _set_reals(prim.GetAttribute("points"), mesh.points)
    _set(prim.GetAttribute("extent"), np.stack([rounded.min(axis=0), rounded.max(axis=0)]))
    _set(prim.GetAttribute("faceVertexCounts"), mesh.polygons.sizes)
    _set(prim.GetAttribute("faceVertexIndices"), mesh.polygons.corners)
    rules, tags, holes, _ = stated(layout_of(mesh))
    for option, choices in _OPTIONS.items():
        _set_token(prim, *choices, getattr(rules, option))
    if len(tags.pairs):
        _set(prim.GetAttribute("creaseIndices"), tags.pairs.ravel())
        _set(prim.GetAttribute("creaseLengths"), np.full(len(tags.pairs), 2))
        _set_reals(prim.GetAttribute("creaseSharpnesses"), tags.pair_sharpness)
    if len(tags.vertices):
        _set(prim.GetAttribute("cornerIndices"), tags.vertices)
        _set_reals(prim.GetAttribute("cornerSharpnesses"), tags.vertex_sharpness)
    if len(holes):
        _set(prim.GetAttribute("holeIndices"), holes)

    seamed = {name: each.linear for name, each in mesh.attributes.items() if isinstance(each, FaceVarying)}
    linear = seamed.get("uv", next(iter(seamed.values()), "corners-plus1"))
    _set_token(prim, *_LINEAR, linear)
    held = {name: entry for name in mesh.attributes if (entry := _write_primvar(prim, mesh, name))}
    ours = record.describe(mesh, held, dict(enumerate(stored(mesh))))
    for name in held.keys() & seamed.keys():
        if seamed[name] == linear:  # so that it follows the prim's option, should that be changed
            del ours["attributes"][name]["linear"]
    prim.CreateAttribute(_RECORD, Sdf.ValueTypeNames.String).Set(record.text(ours))


def _array(attribute: Any) -> NDArray[Any]:
    value = attribute.Get(TIME)
    return np.array(() if value is None else value, ndmin=1)


def _integers(prim: Any, name: str) -> Indices:
    values = _array(prim.GetAttribute(name))
    if values.size and (values.ndim != 1 or values.dtype.kind not in "iu"):
        raise MeshError(f"{name} must be an int[].")
    return values.astype(np.int64)


def _reals(attribute: Any, *row: int) -> Reals:
    values = _exact(attribute)
    if values.size and (values.shape[1:] != row or values.dtype.kind not in "iuf"):
        raise MeshError(f"{attribute.GetName()} must be a {'point3f' if row else 'float'}[].")
    return values.astype(np.float64).reshape(-1, *row)


def _exact(attribute: Any) -> NDArray[Any]:
    values, twin = _array(attribute), attribute.GetPrim().GetAttribute(f"subdivlab:{attribute.GetName()}")
    if values.dtype.kind != "f":
        return values
    exact = _array(twin) if twin else values[:0]
    if exact.dtype == np.float64 and exact.size == values.size:
        with np.errstate(over="ignore"):
            if np.array_equal(exact.astype(values.dtype), values.ravel(), equal_nan=True):
                return exact.reshape(values.shape)
    return values.astype(np.float64)


def _token(prim: Any, name: str, choices: dict[str, Any]) -> Any:
    token = prim.GetAttribute(name).Get(TIME)
    one_of(token, tuple(choices), name)
    return choices[token]


def _creases(prim: Any, count: int) -> dict[tuple[int, int], float]:
    """USD lists chains of vertices, with one sharpness for each chain or for each edge."""
    vertices = checked_indices(_integers(prim, "creaseIndices"), count, "creaseIndices", "vertex")
    lengths, sharpness = _integers(prim, "creaseLengths"), _reals(prim.GetAttribute("creaseSharpnesses"))
    if lengths.sum() != len(vertices) or (lengths < 2).any():
        raise MeshError(f"creaseLengths must each be 2 or more, and add up to the {len(vertices):,} creaseIndices.")
    starts = ranges(lengths.cumsum() - lengths, lengths - 1)
    if len(sharpness) not in (len(lengths), len(starts)):
        raise MeshError("creaseSharpnesses needs one number for each crease, or one for each of their edges.")
    sharpness = sharpness if len(sharpness) == len(starts) else sharpness.repeat(lengths - 1)
    pairs = np.sort(np.column_stack([vertices[starts], vertices[starts + 1]])).tolist()
    return dict(zip(map(tuple, pairs), sharpness.tolist(), strict=True))


def _corners(prim: Any, count: int) -> dict[int, float]:
    vertices = checked_indices(_integers(prim, "cornerIndices"), count, "cornerIndices", "vertex")
    if len(sharpness := _reals(prim.GetAttribute("cornerSharpnesses"))) != len(vertices):
        raise MeshError(f"cornerSharpnesses needs one number for each of the {len(vertices):,} cornerIndices.")
    return dict(zip(vertices.tolist(), sharpness.tolist(), strict=True))


def _is_uv(key: str, primvar: Any) -> bool:
    kind = primvar.GetTypeName()
    pairs = str(kind.scalarType) in ("texCoord2f", "texCoord2d", "texCoord2h", "float2", "double2", "half2")
    return pairs and (key in _UV_NAMES or kind.role == Sdf.ValueRoleNames.TextureCoordinate)


def _attribute(primvar: Any, contents: Contents, linear: str, is_uv: bool) -> Attribute | None:
    """A constant becomes per-face. What can be neither interpolated nor copied, such as an asset, is left out."""
    values, interpolation, faces = _exact(primvar.GetAttr()), primvar.GetInterpolation(), contents.faces
    copied = interpolation in ("constant", "uniform")
    if not values.size or values.dtype.kind not in ("biufU" if copied else "biuf"):
        return None
    if not primvar.GetTypeName().isArray and len(values) > 1:
        values = values[None]
    if (size := primvar.GetElementSize()) > 1 and not len(values) % size:
        values = values.reshape(-1, size, *values.shape[1:])
    indices: Indices = np.arange(len(values))
    if primvar.IsIndexed():
        indices = checked_indices(np.array(primvar.GetIndices(TIME), int), len(values), "Its indices", "value")
    if interpolation == "constant":
        return PerFace(values[indices].repeat(len(faces), axis=0)) if len(indices) == 1 else None
    needed = {"uniform": len(faces), "faceVarying": len(faces.corners)}.get(interpolation, len(contents.points))
    if len(indices) != needed:
        raise MeshError(f"It has {len(indices):,} elements, but {interpolation} interpolation needs {needed:,}.")
    if interpolation == "faceVarying":
        return FaceVarying(values, indices, linear) if primvar.IsIndexed() else at_corners(values, faces, linear)
    if is_uv and not copied:
        return FaceVarying(values, indices[faces.corners], "all" if interpolation == "varying" else "none")
    if copied:
        return PerFace(values[indices])
    return Varying(values[indices]) if interpolation == "varying" else values[indices]


def _set(attribute: Any, values: NDArray[Any]) -> None:
    kind = attribute.GetTypeName().type.pythonClass
    dtype = np.array(kind(1)).dtype
    with np.errstate(over="ignore"):
        attribute.Set(kind.FromNumpy(np.ascontiguousarray(values, dtype)))


def _set_reals(attribute: Any, values: Reals) -> None:
    _set(attribute, values)
    if not np.array_equal(_array(attribute), values, equal_nan=True):
        twin = attribute.GetPrim().CreateAttribute(f"subdivlab:{attribute.GetName()}", Sdf.ValueTypeNames.DoubleArray)
        _set(twin, values.ravel())


def _set_token(prim: Any, name: str, choices: dict[str, Any], value: Any) -> None:
    prim.GetAttribute(name).Set(next(token for token, meaning in choices.items() if meaning == value))


def _write_primvar(prim: Any, mesh: Mesh, name: str) -> dict[str, Any] | None:
    """Author an attribute that is numbers, and give its part of the record."""
    attribute, primvars, types = mesh.attributes[name], UsdGeom.PrimvarsAPI(prim), Sdf.ValueTypeNames
    values = values_of(attribute)
    if (rows := record.as_table(values)) is None:
        return None
    taken = {each.GetPrimvarName() for each in primvars.GetPrimvars()} | {
        *_UV_NAMES,
        "displayColor",
        "normals",
        "indices",
    }
    key, width, real = record.plain_name(name, taken), rows.shape[1], values.dtype.kind == "f"
    kind = types.Find(("double" if real else "int") + (str(width) if 1 < width < 5 else "") + "[]")
    if name == "uv" and real and uv_of(mesh):
        key, kind = "st", types.TexCoord2fArray
    elif name == "color" and real and width == 3 and colors_of(attribute, object) is not None:
        key, kind = "displayColor", types.Color3fArray
    primvar = primvars.CreatePrimvar(key, kind, _INTERPOLATIONS[record.kind_of(attribute)])
    if width > 4:
        primvar.SetElementSize(width)
    _set_reals(primvar.GetAttr(), rows if 1 < width < 5 else rows.ravel())
    if isinstance(attribute, FaceVarying):
        primvar.SetIndices(Vt.IntArray.FromNumpy(np.ascontiguousarray(attribute.indices, np.int32)))
    return {"primvar": key, **record.form_of(values)}
