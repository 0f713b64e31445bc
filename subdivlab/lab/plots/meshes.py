"""Meshes as figures, for readers who have no live kernel."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
from subdivlab.lab.picture.upright import stage_for, stood_on, up_axes
from subdivlab.lab.picture.viewpoint import Eye, StageTransform, framed
from subdivlab.lab.plots.painter import DPI, Painter
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Reals

# In pixels
_SIZE_ALONE = (520, 400)
_SIZE_AMONG_OTHERS = (250, 230)
_TITLE_HEIGHT = 25
_COLOR_BAR_HEIGHT = 45


class Subplot(NamedTuple):
    """One picture of a figure."""

    title: str
    picture: Picture
    stage: StageTransform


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
    import matplotlib.pyplot as plt  # which chooses a backend, and a still picture needs none

    titled = meshes if isinstance(meshes, Mapping) else {"": meshes}
    if not titled:
        raise ValueError("There is no mesh to plot.")
    columns = whole_number(columns, "columns", least=1)
    states = [each if isinstance(each, State) else State(each, level, **traits) for each in titled.values()]
    pictures = [_whole_picture(state) for state in states]
    default_width, default_height = _SIZE_ALONE if len(states) == 1 else _SIZE_AMONG_OTHERS
    width = width or default_width
    height = height or default_height
    ups = up_axes([state.subject for state in states], up)
    if viewpoint is None:
        points = [stood_on(_drawn_points(state), own_up, ups[0]) for state, own_up in zip(states, ups, strict=True)]
        viewpoint = framed(np.vstack(points), ups[0], width / height, azimuth, elevation)
    stage, eye = viewpoint
    stages = [stage if own_up == ups[0] else stage_for(stage, own_up) for own_up in ups]

    figure = plt.figure()
    draw_subplots(figure, list(map(Subplot, map(str, titled), pictures, stages)), eye, (width, height), columns)
    return figure


def draw_subplots(figure: Figure, subplots: Sequence[Subplot], eye: Eye, size: tuple[int, int], columns: int) -> None:
    """Size an empty figure for rows of pictures, each of `size` pixels, and draw them."""
    width, height = size
    columns = min(columns, len(subplots))
    rows = math.ceil(len(subplots) / columns)
    row_height = height
    if any(subplot.title for subplot in subplots):
        row_height += _TITLE_HEIGHT
    if any(subplot.picture.color_bar for subplot in subplots):
        row_height += _COLOR_BAR_HEIGHT
    figure.set(dpi=DPI, size_inches=(columns * width / DPI, rows * row_height / DPI), layout_engine="constrained")
    grid = figure.add_gridspec(rows, columns)
    all_axes = [figure.add_subplot(grid[number]) for number in range(len(subplots))]
    for axes, (title, picture, stage) in zip(all_axes, subplots, strict=True):
        Painter(axes, stage, eye, width, height).draw(picture)
        axes.set_title(title, fontsize=10, parse_math=False)
        if picture.color_bar:
            _draw_color_bar(figure, axes, picture.color_bar)


def _whole_picture(state: State) -> Picture:
    """A figure has nowhere to show a message, so whatever cannot be drawn is an error."""
    picture, failure = compose(state)
    if failure:
        raise failure
    return picture


def _drawn_points(state: State) -> Reals:
    surface = state.refined.points
    return np.vstack([surface, state.handles.points]) if state.show_cage else surface


def _draw_color_bar(figure: Figure, axes: Axes, bar: ColorBar) -> None:
    mapping = ScalarMappable(Normalize(bar.low, bar.high), bar.colormap)
    drawn = figure.colorbar(mapping, ax=axes, location="bottom", shrink=0.6, aspect=24, pad=0.01)
    drawn.locator = MaxNLocator(5, integer=bar.whole_numbers)
    drawn.set_label(bar.title, fontsize=8, parse_math=False)
    drawn.ax.tick_params(labelsize=8)
