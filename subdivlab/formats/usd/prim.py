"""One UsdGeom.Mesh: its points, faces, options and tags, and the record."""

from typing import Any

import numpy as np
from pxr import Sdf

from subdivlab.errors import MeshError
from subdivlab.formats import record
from subdivlab.formats.attributes import DEFAULT_LINEAR
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import stored
from subdivlab.formats.usd.primvars import LINEAR_OPTION, read_primvars, write_primvar
from subdivlab.formats.usd.values import TokenOption, get_integers, get_reals, set_array, set_exact
from subdivlab.formats.validation import checked_contents, in_float32
from subdivlab.mesh.arrays import checked_indices, ranges
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated

_RECORD_ATTRIBUTE = "subdivlab:record"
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


def read_prim(prim: Any) -> Contents:
    """What a mesh prim holds, before its transform and orientation."""
    contents = _read_geometry(prim)
    contents.options = {keyword: option.get(prim) for keyword, option in _OPTIONS.items()}
    holes = checked_indices(get_integers(prim, "holeIndices"), len(contents.faces), "holeIndices", "face")
    contents.options["holes"] = holes.tolist()
    contents.options["creases"] = _read_creases(prim, len(contents.points))
    contents.options["corners"] = _read_corners(prim, len(contents.points))

    found_record = _read_record(prim)
    read_primvars(prim, contents, found_record)
    if found_record:
        record.restore(contents, found_record)
    return contents


def write_prim(prim: Any, mesh: Mesh) -> None:
    """Author a mesh prim."""
    _write_geometry(prim, mesh)
    _write_options_and_tags(prim, mesh)

    # A prim has one mode for all of its face-varying primvars. It gets that of "uv", or else of the first.
    modes = {name: each.linear for name, each in mesh.attributes.items() if isinstance(each, FaceVarying)}
    first_mode = next(iter(modes.values()), DEFAULT_LINEAR)
    prim_mode = modes.get("uv", first_mode)
    LINEAR_OPTION.set(prim, prim_mode)

    held = {}
    for name in mesh.attributes:
        keys = write_primvar(prim, mesh, name)
        if keys is not None:
            held[name] = keys
    new_record = record.describe(mesh, held, dict(enumerate(stored(mesh))))
    for name, mode in modes.items():
        if name in held and mode == prim_mode:  # then it follows the prim's mode, should another program change that
            del new_record["attributes"][name]["linear"]
    prim.CreateAttribute(_RECORD_ATTRIBUTE, Sdf.ValueTypeNames.String).Set(record.as_text(new_record))


def _read_geometry(prim: Any) -> Contents:
    sizes = get_integers(prim, "faceVertexCounts")
    corners = get_integers(prim, "faceVertexIndices")
    if sizes.sum() != len(corners):
        raise MeshError(f"faceVertexCounts adds up to {sizes.sum():,}, but faceVertexIndices has {len(corners):,}.")
    return checked_contents(
        get_reals(prim, "points", row_shape=(3,)),
        corners,
        sizes,
        vertex_place=lambda vertex: f"vertex {vertex}",
        face_place=lambda face: f"face {face}",
    )


def _read_creases(prim: Any, vertex_count: int) -> dict[tuple[int, int], float]:
    """USD lists chains of vertices end to end, with one sharpness for each chain or for each edge."""
    vertices = checked_indices(get_integers(prim, "creaseIndices"), vertex_count, "creaseIndices", "vertex")
    lengths = get_integers(prim, "creaseLengths")
    sharpness = get_reals(prim, "creaseSharpnesses")
    if lengths.sum() != len(vertices) or (lengths < 2).any():
        raise MeshError(f"creaseLengths must each be 2 or more, and add up to the {len(vertices):,} creaseIndices.")

    chain_starts = lengths.cumsum() - lengths
    edge_counts = lengths - 1
    tails = ranges(chain_starts, edge_counts)  # the position in `vertices` at which each edge starts
    if len(sharpness) == len(lengths):
        sharpness = sharpness.repeat(edge_counts)
    elif len(sharpness) != len(tails):
        raise MeshError("creaseSharpnesses needs one number for each crease, or one for each of their edges.")
    pairs = np.sort(np.column_stack([vertices[tails], vertices[tails + 1]]))
    return dict(zip(map(tuple, pairs.tolist()), sharpness.tolist(), strict=True))


def _read_corners(prim: Any, vertex_count: int) -> dict[int, float]:
    vertices = checked_indices(get_integers(prim, "cornerIndices"), vertex_count, "cornerIndices", "vertex")
    sharpness = get_reals(prim, "cornerSharpnesses")
    if len(sharpness) != len(vertices):
        raise MeshError(f"cornerSharpnesses needs one number for each of the {len(vertices):,} cornerIndices.")
    return dict(zip(vertices.tolist(), sharpness.tolist(), strict=True))


def _read_record(prim: Any) -> record.FoundRecord | None:
    if not prim.HasAttribute(_RECORD_ATTRIBUTE):
        return None
    text = prim.GetAttribute(_RECORD_ATTRIBUTE).Get()
    return record.parsed(text, place=_RECORD_ATTRIBUTE) if text else None


def _write_geometry(prim: Any, mesh: Mesh) -> None:
    rounded = in_float32(mesh.points, "USD")
    set_exact(prim.GetAttribute("points"), mesh.points)
    set_array(prim.GetAttribute("extent"), np.stack([rounded.min(axis=0), rounded.max(axis=0)]))
    set_array(prim.GetAttribute("faceVertexCounts"), mesh.polygons.sizes)
    set_array(prim.GetAttribute("faceVertexIndices"), mesh.polygons.corners)


def _write_options_and_tags(prim: Any, mesh: Mesh) -> None:
    statement = stated(layout_of(mesh))
    for keyword, option in _OPTIONS.items():
        option.set(prim, getattr(statement.rules, keyword))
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
