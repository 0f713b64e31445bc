"""Meshes as figures, for readers who have no live kernel."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from subdivlab import Mesh
from subdivlab.checks import whole_number
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.picture.parts import ColorBar, Picture
from subdivlab.lab.picture.viewpoint import Eye, StageTransform, framed, up_of
from subdivlab.lab.plots.painter import DPI, Painter
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Reals

# In pixels
_SIZE_ALONE = (520, 400)
_SIZE_AMONG_OTHERS = (250, 230)
_TITLE_HEIGHT = 25
_COLOR_BAR_HEIGHT = 45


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
    viewpoint: tuple[StageTransform, Eye] | None = None,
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
    pictures = [_whole_picture(state) for state in states]
    default_width, default_height = _SIZE_ALONE if len(states) == 1 else _SIZE_AMONG_OTHERS
    width = width or default_width
    height = height or default_height
    if viewpoint is None:
        up = up or up_of(states[0].subject)
        viewpoint = framed(_drawn_points(states), up, width / height, azimuth, elevation)
    stage, eye = viewpoint

    columns = min(columns, len(states))
    rows = math.ceil(len(states) / columns)
    row_height = height
    if any(titled.keys()):
        row_height += _TITLE_HEIGHT
    if any(picture.color_bar for picture in pictures):
        row_height += _COLOR_BAR_HEIGHT
    inches = (columns * width / DPI, rows * row_height / DPI)
    figure, grid = plt.subplots(rows, columns, figsize=inches, dpi=DPI, squeeze=False, layout="constrained")
    for unused in grid.flat[len(states) :]:
        unused.remove()
    for axes, title, picture in zip(grid.flat, titled, pictures, strict=False):
        Painter(axes, stage, eye, width, height).draw(picture)
        axes.set_title(str(title), fontsize=10, parse_math=False)
        if picture.color_bar:
            _draw_color_bar(figure, axes, picture.color_bar)
    return figure


def _whole_picture(state: State) -> Picture:
    """A figure has nowhere to show a message, so whatever cannot be drawn is an error."""
    picture, failure = compose(state)
    if failure:
        raise failure
    return picture


def _drawn_points(states: list[State]) -> Reals:
    surfaces = [state.refined.points for state in states]
    cages = [state.handles.points for state in states if state.show_cage]
    return np.vstack(surfaces + cages)


def _draw_color_bar(figure: Figure, axes: Axes, bar: ColorBar) -> None:
    mapping = ScalarMappable(Normalize(bar.low, bar.high), bar.colormap)
    drawn = figure.colorbar(mapping, ax=axes, location="bottom", shrink=0.6, aspect=24, pad=0.01)
    drawn.locator = MaxNLocator(5, integer=bar.whole_numbers)
    drawn.set_label(bar.title, fontsize=8, parse_math=False)
    drawn.ax.tick_params(labelsize=8)
