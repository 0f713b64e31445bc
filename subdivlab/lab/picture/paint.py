"""Colouring a surface by an attribute or by a quantity of its limit."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab import FaceVarying, Mesh, PerFace
from subdivlab.lab.geometry import longest_side
from subdivlab.lab.picture.colors import PATCH_DEPTH_COLORMAP
from subdivlab.lab.picture.images import palette_of, texture_of
from subdivlab.lab.picture.parts import ColorBar, SurfaceStyle
from subdivlab.lab.picture.samples import corner_samples, face_samples
from subdivlab.lab.state.options import QUANTITIES
from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices, Mask, Reals, one_of
from subdivlab.mesh.asset import NO_MATERIAL
from subdivlab.mesh.attributes import values_of

_OUTLIER_PERCENT = 2  # of a quantity's values, left out at each end of its colour bar
_FLAT = 1e-3  # a curvature below this, on a model of size 1, counts as none
_CONSTANT = 1e-5  # values that differ by less than this share of themselves differ only by rounding
_COLOR_SLACK = 1e-6  # how far rounding may take a colour outside 0 to 1
_CURVATURE_INSET = 0.1  # of a refined face
_FACES_PER_CHECKER = 4  # Ptex faces along one side of the checker texture


class Paint(NamedTuple):
    """How a surface is coloured."""

    style: SurfaceStyle
    array_name: str | None = None  # "color" or "uv": which of a part's arrays `values` fills
    values: NDArray[Any] | None = None
    rows: Indices | None = None  # the row of `values` at each face corner. With None, there is a row for each vertex
    color_bar: ColorBar | None = None
    other_styles: tuple[tuple[SurfaceStyle, Mask], ...] = ()  # each with the faces that have it in place of `style`
    measures: NDArray[Any] | None = None  # the numbers that `color_bar` is a scale for


def paint(refinement: Refinement, coloring: str) -> Paint:
    """The paint for one of `State.colorings`."""
    if coloring == "plain":
        return Paint(SurfaceStyle("clay"))
    if coloring == "zebra":
        return Paint(SurfaceStyle("zebra"))
    if coloring == "checker":
        return refinement.cached("checker paint", lambda: _checker_paint(refinement))
    if coloring == "material" and refinement.mesh.asset.materials:
        return refinement.cached("material paint", lambda: _material_paint(refinement.mesh))
    if coloring == "patch depth":
        edits = refinement.settings.cage.edits
        return refinement.cached("patch depth paint", lambda: _patch_depth_paint(refinement), [edits])
    if coloring in QUANTITIES:
        sources = [refinement.mesh, coloring]
        return refinement.cached("quantity paint", lambda: _quantity_paint(refinement, coloring), sources)
    return refinement.cached(f"paint of attribute {coloring}", lambda: _attribute_paint(refinement, coloring))


def with_color_range(painted: Paint, low: float, high: float) -> Paint:
    """The same paint with other ends to its colour bar, if it has one."""
    if painted.color_bar is None or painted.measures is None:
        return painted
    return _colormap_paint(painted.measures, painted.rows, painted.color_bar._replace(low=low, high=high))


def needs_limit(mesh: Mesh, coloring: str) -> bool:
    """Whether a colouring samples the limit at a refined mesh's vertices, and so cannot paint a tessellation."""
    return coloring in (*QUANTITIES, "patch depth") or (coloring == "checker" and not has_uv(mesh))


def has_uv(mesh: Mesh) -> bool:
    """Whether a mesh has an attribute "uv" that can be texture coordinates."""
    if "uv" not in mesh.attributes:
        return False
    values = mesh.values("uv")
    return math.prod(values.shape[1:]) >= 2 and np.issubdtype(values.dtype, np.floating)


def quantity_of(at: Any, name: str) -> Reals:
    """One of `QUANTITIES`, from an evaluation of the limit surface."""
    one_of(name, QUANTITIES, "A quantity")
    if name == "|du|":
        return np.linalg.norm(at.du, axis=1)
    if name == "|dv|":
        return np.linalg.norm(at.dv, axis=1)
    return at.mean_curvature if name == "mean curvature" else at.gaussian_curvature


def quantity_color_bar(name: str, values: Reals, mesh: Mesh, centred: bool = True) -> ColorBar:
    """A range for a quantity that leaves out its extremes, which at extraordinary vertices have no bound.

    Curvature has 0 in the middle, unless it has only one sign and need not be `centred`.
    """
    bar = _color_bar(name, values, _OUTLIER_PERCENT)
    if not name.endswith("curvature"):
        return bar
    size = longest_side(mesh.points) or 1
    flat = _FLAT / size if name == "mean curvature" else _FLAT / size**2
    has_one_sign = bar.low > flat or bar.high < -flat
    if has_one_sign and not centred:
        return bar
    magnitudes = np.abs(values[np.abs(values) > flat])
    if len(magnitudes) == 0:
        return ColorBar(name, "coolwarm", -1.0, 1.0)
    # Reach well past most values, but not so far that a few tight bends leave the typical ones pale.
    reach = float(min(1.6 * np.percentile(magnitudes, 95), 3 * np.median(magnitudes)))
    return ColorBar(name, "coolwarm", -reach, reach)


def _quantity_paint(refinement: Refinement, name: str) -> Paint:
    face, uv, rows = corner_samples(refinement)
    derivatives = 1
    if name.endswith("curvature"):
        # Curvature has no value at an extraordinary vertex. So samples move a little toward (1/3, 1/3),
        # which is inside both a quad and a triangle.
        uv = uv + _CURVATURE_INSET / 2**refinement.settings.level * (1 / 3 - uv)
        derivatives = 2
    values = quantity_of(refinement.limit.evaluate(face, uv, derivatives=derivatives), name)
    bar = refinement.cached(f"colour bar of {name}", lambda: quantity_color_bar(name, values, refinement.mesh))
    return _colormap_paint(values, rows, bar)


def _checker_paint(refinement: Refinement) -> Paint:
    """A checker over the attribute "uv", or else over each Ptex face's own parameters."""
    style = SurfaceStyle("white", "checker")
    if has_uv(refinement.mesh):
        values, rows = _values_and_rows(refinement.mesh, "uv")
        return Paint(style, "uv", values[:, :2].astype(np.float32), rows)
    _, uv, rows = corner_samples(refinement)
    return Paint(style, "uv", (uv / _FACES_PER_CHECKER).astype(np.float32), rows)


def _material_paint(mesh: Mesh) -> Paint:
    """Plain colours are pixels of one palette, so faces need a style of their own only for a texture."""
    materials = mesh.asset.materials
    polygons = mesh.polygons
    is_listed = isinstance(mesh.attributes.get("material"), PerFace)
    material_of_face = mesh.values("material").reshape(len(polygons)) if is_listed else np.zeros(len(polygons), int)
    palette, uv = palette_of(materials)
    rows = np.where(material_of_face == NO_MATERIAL, len(materials), material_of_face).repeat(polygons.sizes)

    images = {number: texture_of(material) for number, material in enumerate(materials)} if has_uv(mesh) else {}
    textured = {number: image for number, image in images.items() if image}
    if textured:
        own_uv, own_rows = _values_and_rows(mesh, "uv")
        own_rows = polygons.corners if own_rows is None else own_rows
        rows = np.where(np.isin(rows, list(textured)), len(uv) + own_rows, rows)
        uv = np.vstack([uv, own_uv[:, :2]])
    styles = tuple((SurfaceStyle("white", image), material_of_face == number) for number, image in textured.items())
    return Paint(SurfaceStyle("white", palette), "uv", uv.astype(np.float32), rows, other_styles=styles)


def _patch_depth_paint(refinement: Refinement) -> Paint:
    """Each refined face has the depth of the patch at its middle."""
    surface = refinement.limit
    face, corner_uv = face_samples(refinement)
    patches = surface.find(face, corner_uv.mean(axis=1))
    depth = np.where(patches < 0, 0, surface.patches.depth[patches])
    deepest = int(depth.max(initial=1))
    depth_of_corner = depth.repeat(corner_uv.shape[1])
    bar = ColorBar("patch depth", PATCH_DEPTH_COLORMAP, 0, deepest)
    return _colormap_paint(np.arange(deepest + 1), depth_of_corner, bar)


def _attribute_paint(refinement: Refinement, name: str) -> Paint:
    """Three or four numbers from 0 to 1, or bytes, are a colour. Anything else goes through a colormap."""
    values, rows = _values_and_rows(refinement.mesh, name)
    is_numeric = values.dtype.kind in "biuf"
    if not is_numeric:  # labels, such as names, are numbered in sorted order
        _, ranks = np.unique(values, axis=0, return_inverse=True)
        values = ranks.reshape(-1, 1)
    values = values.astype(float, copy=False)

    if values.shape[1] in (3, 4):
        given_as_bytes = values_of(refinement.settings.cage.attributes[name]).dtype == np.uint8
        rgb = values[:, :3] / 255 if given_as_bytes else values[:, :3]
        if name == "color" or (rgb.min(initial=0) >= -_COLOR_SLACK and rgb.max(initial=0) <= 1 + _COLOR_SLACK):
            in_bytes = (np.nan_to_num(rgb).clip(0, 1) * 255).round().astype(np.uint8)
            return Paint(SurfaceStyle("white"), "color", in_bytes, rows)

    if values.shape[1] == 1:
        return _colormap_paint(values[:, 0], rows, _color_bar(name, values[:, 0]))
    lengths = np.linalg.norm(values, axis=1)
    return _colormap_paint(lengths, rows, _color_bar(f"|{name}|", lengths))


def _values_and_rows(mesh: Mesh, name: str) -> tuple[NDArray[Any], Indices | None]:
    """An attribute as `values` and `rows` of a `Paint`."""
    attribute = mesh.attributes[name]
    values = values_of(attribute)
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if isinstance(attribute, PerFace):  # the children of one cage face share a row, and so can share drawn vertices
        parents, first_child = np.unique(mesh.parents, return_index=True)
        row_of_face = np.searchsorted(parents, mesh.parents)
        return values[first_child], row_of_face.repeat(mesh.polygons.sizes)
    if isinstance(attribute, FaceVarying):
        return values, attribute.indices
    return values, None


def _color_bar(title: str, values: Reals, outlier_percent: float = 0) -> ColorBar:
    """A range that leaves out so many percent of the values at each end."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [outlier_percent, 100 - outlier_percent]).tolist() if len(finite) else (0, 0)
    if high - low > _CONSTANT * abs(high):
        return ColorBar(title, "viridis", low, high)
    margin = abs(high) / 10 or 1  # a wide bar round a constant, so that rounding makes no pattern
    return ColorBar(title, "viridis", low - margin, high + margin)


def _colormap_paint(values: NDArray[Any], rows: Indices | None, bar: ColorBar) -> Paint:
    """The colormap is a texture, and each value becomes a place along its u."""
    fractions = (values - bar.low) / (bar.high - bar.low)
    uv = np.full((len(values), 2), 0.5, np.float32)
    uv[:, 0] = np.nan_to_num(fractions, nan=0.5).clip(0, 1)
    return Paint(SurfaceStyle("white", bar.colormap), "uv", uv, rows, bar, measures=values)
