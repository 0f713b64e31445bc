"""One face of a limit surface, over its parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from subdivlab.lab.picture import parts
from subdivlab.lab.picture.paint import quantity_of, scale_of
from subdivlab.lab.picture.shading import unit
from subdivlab.lab.state.samples import grid_samples
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Indices, Mask, Reals

_CELLS = 128  # along each side of a face


def plot_fields(
    surface: LimitSurface, face: int, quantities: Iterable[str] = ("|du|", "|dv|", "mean curvature")
) -> Figure:
    """A Ptex face seen along its normal, with du and dv as arrows, and then each quantity over (u, v).

    The quantities are "|du|", "|dv|", "mean curvature" and "gaussian curvature".
    """
    names, (inside, uv) = list(quantities), _cells(surface)
    at = surface.evaluate(np.full(len(uv), face), uv, derivatives=2)
    fields = {name: quantity_of(at, name) for name in names}
    figure, (first, *others) = _figure(len(names) + 1)
    _arrows(first, surface, face)
    for axes, (name, values) in zip(others, fields.items(), strict=True):
        _, colormap, low, high = scale_of(name, values, surface.cage, centred=False)
        figure.colorbar(_image(axes, inside, values, name, cmap=colormap, vmin=low, vmax=high), shrink=0.75)
    return figure


def plot_patches(surface: LimitSurface, faces: Iterable[int]) -> Figure:
    """How some Ptex faces are cut into patches, coloured by depth."""
    (inside, uv), chosen = _cells(surface), list(faces)
    found = [surface.find(np.full(len(uv), face), uv) for face in chosen]
    depths = [np.where(patches < 0, np.nan, surface.patches.depth[patches]) for patches in found]
    levels = np.arange(max(np.nan_to_num(depths).max(), 1) + 1)
    steps = BoundaryNorm(np.append(levels, len(levels)) - 0.5, 256)
    figure, panels = _figure(len(chosen))
    for axes, face, patches, depth in zip(panels, chosen, found, depths, strict=True):
        image = _image(axes, inside, depth, f"face {face}", cmap=parts.DEPTH_COLORMAP, norm=steps)
        for patch in np.unique(patches[patches >= 0]).tolist():
            axes.plot(*_outline(surface, patch).T, color="#94a3b8", linewidth=0.8)
    figure.colorbar(image, ax=panels, label="patch depth", ticks=levels, shrink=0.75)
    return figure


def _outline(surface: LimitSurface, patch: int) -> Reals:
    return surface.patches.origin[patch] + surface.patches.size[patch] * _rim(surface)


def _rim(surface: LimitSurface) -> Indices:
    """A face's corners, with the first again at the end."""
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    return np.delete(square, 2, axis=0) if surface.cage.scheme == "loop" else square


def _cells(surface: LimitSurface) -> tuple[Mask, Reals]:
    """Which cells of a square image lie on a face, and their (u, v)."""
    u, v = np.meshgrid(*[(np.arange(_CELLS) + 0.5) / _CELLS] * 2)
    inside = u + v < (1 if surface.cage.scheme == "loop" else 2)
    return inside, np.column_stack([u[inside], v[inside]])


def _figure(count: int) -> tuple[Figure, list[Axes]]:
    figure, grid = plt.subplots(1, count, figsize=(2.5 * count + 0.3, 2.4), squeeze=False, layout="constrained")
    return figure, list(grid[0])


def _image(axes: Axes, inside: Mask, values: Reals, title: str, **colors: Any) -> Any:
    cells = np.full(inside.shape, np.nan)
    cells[inside] = values
    axes.set(xticks=[0, 1], yticks=[0, 1])
    axes.set_title(title, fontsize=10)
    axes.set_xlabel("u", labelpad=-10)
    axes.set_ylabel("v", labelpad=-8, rotation=0)
    return axes.imshow(cells, origin="lower", extent=(0, 1, 0, 1), interpolation="nearest", **colors)


def _arrows(axes: Axes, surface: LimitSurface, face: int, density: int = 5) -> None:
    _, uv = grid_samples(1, density, surface.cage.scheme == "loop")
    at, corners = surface.evaluate(np.full(len(uv), face), uv, derivatives=1), _rim(surface)
    rim = np.linspace(corners[:-1], corners[1:], 17, axis=1).reshape(-1, 2)
    normal = unit(at.normals.mean(axis=0))
    up = unit(np.cross(normal, at.du.mean(axis=0)))
    plane = np.column_stack([np.cross(up, normal), up])
    outline = surface.evaluate(np.full(len(rim), face), rim, derivatives=1).points
    axes.fill(*(outline @ plane).T, facecolor="#e8eef7", edgecolor="#64748b")
    for vectors, color in (at.du, parts.DU), (at.dv, parts.DV):
        arrows = np.hstack([at.points @ plane, vectors @ plane]).T
        axes.quiver(*arrows, angles="xy", scale_units="xy", scale=density / 0.6, width=0.009, color=color)
    axes.set_aspect("equal")
    axes.set_title(f"face {face}: du red, dv green", fontsize=10)
    axes.set_axis_off()
