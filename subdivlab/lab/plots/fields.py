"""One face of a limit surface, over its parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from subdivlab.lab.geometry import unit
from subdivlab.lab.picture import colors
from subdivlab.lab.picture.glyphs import FIELD_ARROW_LENGTH
from subdivlab.lab.picture.paint import quantity_color_bar, quantity_of
from subdivlab.lab.picture.samples import grid_samples
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Mask, Reals

# Along each side of a face
_PIXELS = 128
_ARROWS = 5
_OUTLINE_POINTS = 17


def plot_fields(
    surface: LimitSurface, face: int, quantities: Iterable[str] = ("|du|", "|dv|", "mean curvature")
) -> Figure:
    """A Ptex face seen along its normal, with du and dv as arrows, and then each quantity over (u, v).

    The quantities are "|du|", "|dv|", "mean curvature" and "gaussian curvature".
    """
    names = list(quantities)
    inside, uv = _pixels_on_face(surface)
    at = surface.evaluate(np.full(len(uv), face), uv, derivatives=2)
    fields = {name: quantity_of(at, name) for name in names}
    figure, panels = _figure(len(names) + 1)
    _draw_arrows(panels[0], surface, face)
    for axes, (name, values) in zip(panels[1:], fields.items(), strict=True):
        bar = quantity_color_bar(name, values, surface.cage, centred=False)
        image = _draw_image(axes, inside, values, name, cmap=bar.colormap, vmin=bar.low, vmax=bar.high)
        figure.colorbar(image, shrink=0.75)
    return figure


def plot_patches(surface: LimitSurface, faces: Iterable[int]) -> Figure:
    """How some Ptex faces are cut into patches, coloured by depth."""
    faces = list(faces)
    inside, uv = _pixels_on_face(surface)
    patch_maps = [surface.find(np.full(len(uv), face), uv) for face in faces]
    depth_maps = [np.where(patches < 0, np.nan, surface.patches.depth[patches]) for patches in patch_maps]
    deepest = max(np.nan_to_num(depth_maps).max(), 1)
    one_color_per_depth = BoundaryNorm(np.arange(deepest + 2) - 0.5, ncolors=256)

    figure, panels = _figure(len(faces))
    for axes, face, patches, depths in zip(panels, faces, patch_maps, depth_maps, strict=True):
        title = f"face {face}"
        image = _draw_image(axes, inside, depths, title, cmap=colors.PATCH_DEPTH_COLORMAP, norm=one_color_per_depth)
        for patch in np.unique(patches[patches >= 0]).tolist():
            outline = surface.patches.origin[patch] + surface.patches.size[patch] * _face_corners(surface)
            axes.plot(*outline.T, color="#94a3b8", linewidth=0.8)
    figure.colorbar(image, ax=panels, label="patch depth", ticks=np.arange(deepest + 1), shrink=0.75)
    return figure


def _has_triangles(surface: LimitSurface) -> bool:
    return surface.cage.scheme == "loop"


def _face_corners(surface: LimitSurface) -> Indices:
    """The (u, v) of a Ptex face's corners, with the first again at the end."""
    if _has_triangles(surface):
        return np.array([[0, 0], [1, 0], [0, 1], [0, 0]])
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def _pixels_on_face(surface: LimitSurface) -> tuple[Mask, Reals]:
    """Which pixels of a square image lie on a Ptex face, and their (u, v)."""
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    u, v = np.meshgrid(centres, centres)
    inside = u + v < 1 if _has_triangles(surface) else np.ones(u.shape, bool)
    return inside, np.column_stack([u[inside], v[inside]])


def _figure(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with so many square panels in a row."""
    figure, grid = plt.subplots(1, count, figsize=(2.5 * count + 0.3, 2.4), squeeze=False, layout="constrained")
    return figure, list(grid[0])


def _draw_image(axes: Axes, inside: Mask, values: Reals, title: str, **coloring: Any) -> Any:
    pixels = np.full(inside.shape, np.nan)
    pixels[inside] = values
    axes.set(xticks=[0, 1], yticks=[0, 1])
    axes.set_title(title, fontsize=10)
    axes.set_xlabel("u", labelpad=-10)
    axes.set_ylabel("v", labelpad=-8, rotation=0)
    return axes.imshow(pixels, origin="lower", extent=(0, 1, 0, 1), interpolation="nearest", **coloring)


def _draw_arrows(axes: Axes, surface: LimitSurface, face: int) -> None:
    """A face's outline and its du and dv, seen along its mean normal with its mean du to the right."""
    _, uv = grid_samples(1, _ARROWS, _has_triangles(surface))
    at = surface.evaluate(np.full(len(uv), face), uv, derivatives=1)
    normal = unit(at.normals.mean(axis=0))
    up = unit(np.cross(normal, at.du.mean(axis=0)))
    to_page = np.column_stack([np.cross(up, normal), up])

    corners = _face_corners(surface)
    outline_uv = np.linspace(corners[:-1], corners[1:], _OUTLINE_POINTS, axis=1).reshape(-1, 2)
    outline = surface.evaluate(np.full(len(outline_uv), face), outline_uv, derivatives=1).points
    axes.fill(*(outline @ to_page).T, facecolor="#e8eef7", edgecolor="#64748b")

    x, y = (at.points @ to_page).T
    shrink = _ARROWS / FIELD_ARROW_LENGTH
    for vectors, color in [(at.du, colors.DU), (at.dv, colors.DV)]:
        dx, dy = (vectors @ to_page).T
        axes.quiver(x, y, dx, dy, angles="xy", scale_units="xy", scale=shrink, width=0.009, color=color)
    axes.set_aspect("equal")
    axes.set_title(f"face {face}: du red, dv green", fontsize=10)
    axes.set_axis_off()
