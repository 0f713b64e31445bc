"""One UsdGeom.Mesh: its points, faces, options and tags, and the record."""

from collections.abc import Collection
from typing import Any

import numpy as np
from pxr import Sdf, UsdGeom

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import DEFAULT_LINEAR
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import stored
from subdivlab.formats.normals import has_own_normals
from subdivlab.formats.usd.normals import read_normals, write_normals
from subdivlab.formats.usd.primvars import LINEAR_OPTION, read_primvars, write_primvar
from subdivlab.formats.usd.values import TokenOption, get_integers, get_reals, set_array, set_exact, set_exact_frames
from subdivlab.formats.validation import add_creases, checked_contents, in_float32
from subdivlab.mesh.arrays import Indices, Mask, Reals, ranges
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.layout import corner_dictionary
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated

RECORD_ATTRIBUTE = "subdivlab:record"

_OPTIONS = {  # by Mesh's keyword. Where two tokens mean the same, the first is written
    "scheme": TokenOption(
        "subdivisionScheme",
        {"catmullClark": "catmull-clark", "loop": "loop", "bilinear": "bilinear", "none": "bilinear"},
    ),
    "boundary": TokenOption(
        "interpolateBoundary", {"edgeAndCorner": "edge-and-corner", "edgeOnly": "edge-only", "none": "none"}
    ),
    "smooth_triangles": TokenOption("triangleSubdivisionRule", {"catmullClark": False, "smooth": True}),
}


def read_prim(prim: Any, time: Any, texture_primvar: str | None) -> Contents:
    """What a mesh prim holds, before its transform, orientation and materials, whose textures read one primvar."""
    contents = read_geometry(prim, time)
    place = str(prim.GetPath())
    for keyword, option in _OPTIONS.items():
        with contents.deferring_errors(keyword, place):
            contents.options[keyword] = option.get(prim, time)
    contents.asset = contents.asset.replace(finished=prim.GetAttribute("subdivisionScheme").Get() == "none")
    for keyword, read_tags in ("creases", _read_creases), ("corners", _read_corners), ("holes", _read_holes):
        with contents.deferring_errors(keyword, place):
            read_tags(prim, time, contents)

    found_record = read_record(prim, RECORD_ATTRIBUTE)
    read_primvars(prim, time, contents, found_record, texture_primvar)
    if record.is_in_own_place("normal", found_record):
        read_normals(prim, time, contents)
    if found_record:
        record.restore_all_but_edits(contents, found_record)
        record.restore_edits(contents, found_record)
    return contents


def write_prim(prim: Any, mesh: Mesh, frames: Reals | None, held_by_name: Collection[str]) -> None:
    """Author a mesh prim. The attributes that are `held_by_name` are parts and materials, which the stage has."""
    _write_geometry(prim, mesh, frames)
    _write_options_and_tags(prim, mesh)

    # A prim has one mode for all of its face-varying primvars. It gets that of "uv", or else of the first.
    modes = {name: each.linear for name, each in mesh.attributes.items() if isinstance(each, FaceVarying)}
    first_mode = next(iter(modes.values()), DEFAULT_LINEAR)
    prim_mode = modes.get("uv", first_mode)
    LINEAR_OPTION.set(prim, prim_mode)

    held: dict[str, dict[str, Any]] = {name: {} for name in held_by_name}
    if frames is None:  # which would leave the normals behind
        held |= write_normals(prim, mesh)
    for name in mesh.attributes:
        keys = None if name in held else write_primvar(prim, mesh, name)
        if keys is not None:
            held[name] = keys
    new_record = record.describe(mesh, held, dict(enumerate(stored(mesh))))
    for name, mode in modes.items():
        if "primvar" in held.get(name, {}) and mode == prim_mode:  # it follows, should another program change that
            del new_record["attributes"][name]["linear"]
    prim.CreateAttribute(RECORD_ATTRIBUTE, Sdf.ValueTypeNames.String).Set(record.as_text(new_record))


def read_geometry(prim: Any, time: Any) -> Contents:
    """A mesh prim's points and faces alone."""
    sizes = get_integers(prim, "faceVertexCounts", time)
    corners = get_integers(prim, "faceVertexIndices", time)
    if sizes.sum() != len(corners):
        raise MeshError(f"faceVertexCounts adds up to {sizes.sum():,}, but faceVertexIndices has {len(corners):,}.")
    return checked_contents(
        get_reals(prim, "points", time, row_shape=(3,)),
        corners,
        sizes,
        vertex_place=lambda vertex: f"vertex {vertex}",
        face_place=lambda face: f"face {face}",
    )


def read_record(prim: Any, attribute: str) -> record.FoundRecord | None:
    """The record in an attribute of a prim, if it has one."""
    text = prim.GetAttribute(attribute).Get() if prim.HasAttribute(attribute) else None
    return record.parsed(text, place=attribute) if text else None


def _read_creases(prim: Any, time: Any, contents: Contents) -> None:
    """USD lists chains of vertices end to end, with one sharpness for each chain or for each edge."""
    vertices = get_integers(prim, "creaseIndices", time)
    lengths = get_integers(prim, "creaseLengths", time)
    sharpness = _sharpness(prim, "creaseSharpnesses", time)
    if lengths.sum() != len(vertices) or (lengths < 1).any():
        raise MeshError(f"creaseLengths must each be 1 or more, and add up to the {len(vertices):,} creaseIndices.")

    chain_starts = lengths.cumsum() - lengths
    edge_counts = lengths - 1
    tails = ranges(chain_starts, edge_counts)  # the position in `vertices` at which each edge starts
    if len(sharpness) == len(lengths):
        sharpness = sharpness.repeat(edge_counts)
    elif len(sharpness) != len(tails):
        raise MeshError("creaseSharpnesses needs one number for each crease, or one for each of their edges.")
    pairs = np.column_stack([vertices[tails], vertices[tails + 1]])
    add_creases(contents, pairs, sharpness, lambda _: str(prim.GetPath()))


def _read_corners(prim: Any, time: Any, contents: Contents) -> None:
    vertices = get_integers(prim, "cornerIndices", time)
    sharpness = _sharpness(prim, "cornerSharpnesses", time)
    if len(sharpness) != len(vertices):
        raise MeshError(f"cornerSharpnesses needs one number for each of the {len(vertices):,} cornerIndices.")
    exist = _existing(vertices, len(contents.points), contents, "corners", f"{prim.GetPath()}: cornerIndices")
    contents.options["corners"] = corner_dictionary(vertices[exist], sharpness[exist])


def _read_holes(prim: Any, time: Any, contents: Contents) -> None:
    faces = get_integers(prim, "holeIndices", time)
    exist = _existing(faces, len(contents.faces), contents, "holes", f"{prim.GetPath()}: holeIndices")
    contents.options["holes"] = faces[exist].tolist()


def _sharpness(prim: Any, name: str, time: Any) -> Reals:
    sharpness = get_reals(prim, name, time)
    if not (sharpness >= 0).all():
        raise MeshError(f"{name} must each be 0 or more, not {sharpness[~(sharpness >= 0)][0]}.")
    return sharpness


def _existing(indices: Indices, count: int, contents: Contents, keyword: str, place: str) -> Mask:
    """Which indices are below `count`. The others are left over from elements that were deleted, and are warned of."""
    exist = (indices >= 0) & (indices < count)
    if not exist.all():
        fault = f"has {indices[~exist][0]}, but they run from 0 to {count - 1}. Those outside are left out."
        contents.warnings.append((keyword, f"{place} {fault}"))
    return exist


def _write_geometry(prim: Any, mesh: Mesh, frames: Reals | None) -> None:
    set_array(prim.GetAttribute("extent"), _extent(mesh.points))
    set_exact(prim.GetAttribute("points"), mesh.points)
    if frames is not None:
        for time, points in enumerate(frames):
            set_array(prim.GetAttribute("extent"), _extent(points), time)
        set_exact_frames(prim.GetAttribute("points"), frames)
    set_array(prim.GetAttribute("faceVertexCounts"), mesh.polygons.sizes)
    set_array(prim.GetAttribute("faceVertexIndices"), mesh.polygons.corners)


def _extent(points: Reals) -> Reals:
    return in_float32(np.array([[axis.min(), axis.max()] for axis in points.T]).T, "USD")


def _write_options_and_tags(prim: Any, mesh: Mesh) -> None:
    statement = stated(layout_of(mesh))
    for keyword, option in _OPTIONS.items():
        option.set(prim, getattr(statement.rules, keyword))
    if mesh.scheme == "bilinear" and (mesh.asset.finished or has_own_normals(mesh)):  # as a tessellation has
        prim.GetAttribute("subdivisionScheme").Set(UsdGeom.Tokens.none)
    tags = statement.tags
    if len(tags.pairs):  # each edge is a chain of two vertices
        set_array(prim.GetAttribute("creaseIndices"), tags.pairs.ravel())
        set_array(prim.GetAttribute("creaseLengths"), np.full(len(tags.pairs), 2))
        set_exact(prim.GetAttribute("creaseSharpnesses"), tags.pair_sharpness)
    if len(tags.vertices):
        set_array(prim.GetAttribute("cornerIndices"), tags.vertices)
        set_exact(prim.GetAttribute("cornerSharpnesses"), tags.vertex_sharpness)
    if len(statement.holes):
        set_array(prim.GetAttribute("holeIndices"), statement.holes)
