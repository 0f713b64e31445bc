"""Colouring a surface by an attribute or by a quantity of its limit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.lab.picture.parts import DEPTH_COLORMAP, Scale, Skin
from subdivlab.lab.state.bounds import longest_side
from subdivlab.lab.state.refinement import Refinement
from subdivlab.lab.state.samples import corner_samples, face_samples
from subdivlab.lab.state.state import COLORINGS, QUANTITIES
from subdivlab.mesh.arrays import Indices, Reals, one_of
from subdivlab.mesh.attributes import FaceVarying, PerFace, values_of
from subdivlab.mesh.mesh import Mesh


class Paint(NamedTuple):
    """The array `name` has a row of `values` for each vertex, or with `rows`, row `rows[h]` at corner h."""

    skin: Skin
    name: str | None = None
    values: NDArray[Any] | None = None
    rows: Indices | None = None
    scale: Scale | None = None


def paint(refinement: Refinement, coloring: str) -> Paint:
    """See `State.colorings`."""
    if coloring in ("plain", "zebra"):
        return Paint(Skin("clay" if coloring == "plain" else coloring))
    if coloring == "checker":
        return refinement.keep((paint, coloring), lambda: _checker(refinement))
    if coloring not in COLORINGS:
        return refinement.keep((paint, coloring), lambda: _attribute(refinement, coloring))
    if coloring == "patch depth":
        edits = refinement.settings.cage.edits
        return refinement.keep((paint, coloring), lambda: _patch_depth(refinement), edits)
    return refinement.keep(_quantity, lambda: _quantity(refinement, coloring), refinement.mesh, coloring)


def quantity_of(at: Any, name: str) -> Reals:
    """One of `QUANTITIES`, from an evaluation of the limit surface."""
    one_of(name, QUANTITIES, "A quantity")
    values = getattr(at, name.strip("|").replace(" ", "_"))
    return np.linalg.norm(values, axis=1) if name.startswith("|") else values


def scale_of(name: str, values: Reals, mesh: Mesh, centred: bool = True) -> Scale:
    """A range for a quantity that leaves out its extremes, which at irregular vertices have no bound.

    Curvature has 0 in the middle, unless it has only one sign and need not be `centred`.
    """
    scale = _scale(name, values, 2)
    if not name.endswith("curvature"):
        return scale
    flat = 1e-3 / (longest_side(mesh.points) or 1) ** (1 if name.startswith("mean") else 2)
    sizes = np.abs(values[np.abs(values) > flat])
    if not centred and (scale.low > flat or scale.high < -flat):
        return scale
    reach = float(min(1.6 * np.percentile(sizes, 95), 3 * np.median(sizes))) if len(sizes) else 1.0
    return Scale(name, "coolwarm", -reach, reach)


def _quantity(refinement: Refinement, name: str) -> Paint:
    face, uv, rows = corner_samples(refinement)
    curved = name.endswith("curvature")
    if curved:  # curvature has no value at an irregular vertex, so it is taken a little way into each face
        uv = uv + 0.1 / 2**refinement.settings.level * (1 / 3 - uv)
    values = quantity_of(refinement.limit.evaluate(face, uv, derivatives=2 if curved else 1), name)
    return _mapped(values, rows, refinement.keep((Scale, name), lambda: scale_of(name, values, refinement.mesh)))


def _checker(refinement: Refinement) -> Paint:
    """Over the attribute "uv", or else over each face's own parameters."""
    if "uv" in refinement.mesh.attributes:
        values, rows = _rows_of(refinement, "uv")
        if values.shape[1] >= 2 and values.dtype.kind == "f":
            return Paint(Skin("white", "checker"), "uv", values[:, :2].astype(np.float32), rows)
    _, uv, rows = corner_samples(refinement)
    return Paint(Skin("white", "checker"), "uv", (uv / 4).astype(np.float32), rows)


def _patch_depth(refinement: Refinement) -> Paint:
    surface, (face, uv) = refinement.limit, face_samples(refinement)
    patches = surface.find(face, uv.mean(axis=1))
    depth = np.where(patches < 0, 0, surface.patches.depth[patches])
    deepest = int(depth.max(initial=1))
    return _mapped(np.arange(deepest + 1), depth.repeat(uv.shape[1]), Scale("patch depth", DEPTH_COLORMAP, 0, deepest))


def _attribute(refinement: Refinement, name: str) -> Paint:
    """Three or four numbers from 0 to 1, or bytes, are a colour. Anything else goes through a colormap."""
    values, rows = _rows_of(refinement, name)
    if values.dtype.kind not in "biuf":
        values = np.unique(values, axis=0, return_inverse=True)[1].reshape(-1, 1)
    values, given = values.astype(float, copy=False), values_of(refinement.settings.cage.attributes[name])
    if values.shape[1] in (3, 4):
        colors = values[:, :3] / (255 if given.dtype == np.uint8 else 1)
        if name == "color" or (colors.min(initial=0) >= -1e-6 and colors.max(initial=0) <= 1 + 1e-6):
            in_bytes = (np.nan_to_num(colors).clip(0, 1) * 255).round().astype(np.uint8)
            return Paint(Skin("white"), "color", in_bytes, rows)
    numbers, title = (values[:, 0], name) if values.shape[1] == 1 else (np.linalg.norm(values, axis=1), f"|{name}|")
    return _mapped(numbers, rows, _scale(title, numbers, 0))


def _rows_of(refinement: Refinement, name: str) -> tuple[NDArray[Any], Indices | None]:
    mesh = refinement.mesh
    attribute = mesh.attributes[name]
    values = values_of(attribute)
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    if isinstance(attribute, PerFace):
        _, first = np.unique(mesh.parents, return_index=True)
        ranks = np.searchsorted(mesh.parents[first], mesh.parents)
        return values[first], ranks.repeat(mesh.polygons.sizes)
    return values, attribute.indices if isinstance(attribute, FaceVarying) else None


def _scale(title: str, values: Reals, outliers: float) -> Scale:
    """A range that leaves out so many percent of the values at each end."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [outliers, 100 - outliers]).tolist() if len(finite) else (0, 0)
    margin = 0 if high - low > 1e-5 * abs(high) else abs(high) / 10 or 1  # so that rounding makes no pattern
    return Scale(title, "viridis", low - margin, high + margin)


def _mapped(values: NDArray[Any], rows: Indices | None, scale: Scale) -> Paint:
    uv = np.full((len(values), 2), 0.5, np.float32)
    uv[:, 0] = np.nan_to_num((values - scale.low) / (scale.high - scale.low), nan=0.5).clip(0, 1)
    return Paint(Skin("white", scale.colormap), "uv", uv, rows, scale)
