"""Meshes as figures, for readers who have no live kernel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from subdivlab.compute.counts import whole_number
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.picture.viewpoint import Eye, Stage, framed, up_of
from subdivlab.lab.plots.painter import Painter
from subdivlab.lab.state.state import State
from subdivlab.mesh.mesh import Mesh

_DPI = 100


def plot(
    meshes: Mesh | State | Mapping[str, Mesh | State],
    level: int | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    columns: int = 4,
    up: str | None = None,
    azimuth: float = 32,
    elevation: float = 22,
    viewpoint: tuple[Stage, Eye] | None = None,
    **traits: Any,
) -> Figure:
    """Draw a mesh as `show` would, or several side by side from a dictionary of titles.

    `width` and `height` are those of each picture, in pixels, and the direction is in degrees.
    `level` and other keywords are as for `State`. A state, such as a lab, is drawn as it is.
    """
    titled = meshes if isinstance(meshes, Mapping) else {"": meshes}
    if not titled:
        raise ValueError("There is no mesh to plot.")
    columns = whole_number(columns, "columns", least=1)
    states = [each if isinstance(each, State) else State(each, level, **traits) for each in titled.values()]
    pictures = []
    for state in states:
        picture, failure = compose(state)
        if failure:
            raise failure
        pictures.append(picture)
    width, height = width or (520 if len(states) == 1 else 250), height or (400 if len(states) == 1 else 230)
    if viewpoint is None:
        points = np.vstack([mesh.points for s in states for mesh in (s.refined, s.handles)[: 1 + s.show_cage]])
        viewpoint = framed(points, up or up_of(states[0].cage.points), width / height, azimuth, elevation)

    columns = min(columns, len(states))
    rows = -(-len(states) // columns)
    margin = 25 * any(titled) + 45 * any(picture.scale for picture in pictures)
    size = columns * width / _DPI, rows * (height + margin) / _DPI
    figure, grid = plt.subplots(rows, columns, figsize=size, dpi=_DPI, squeeze=False, layout="constrained")
    for axes in grid.flat[len(states) :]:
        axes.remove()
    for axes, title, picture in zip(grid.flat, titled, pictures, strict=False):
        Painter(axes, *viewpoint, width, height).draw(picture)
        axes.set_title(str(title), fontsize=10, parse_math=False)
        if scale := picture.scale:
            colors = ScalarMappable(Normalize(scale.low, scale.high), scale.colormap)
            bar = figure.colorbar(colors, ax=axes, location="bottom", shrink=0.6, aspect=24, pad=0.01)
            bar.locator = MaxNLocator(5, integer=isinstance(scale.high, int))
            bar.set_label(scale.title, fontsize=8, parse_math=False)
            bar.ax.tick_params(labelsize=8)
    return figure
