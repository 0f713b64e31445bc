"""The view: a canvas that follows a state, with the mouse, a title and a colour bar."""

from __future__ import annotations

from html import escape
from os import PathLike
from typing import Any

import numpy as np
from ipywidgets import HTML, Widget

from subdivlab.lab.pacing import Follower
from subdivlab.lab.picture import colors, shading
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.picture.parts import ColorBar, DotStyle, Picture
from subdivlab.lab.state.saving import writable_path
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.canvas import Canvas
from subdivlab.lab.view.mouse import Mouse

# How long a frame may take, if the browser does not say that it has arrived.
_SECONDS_PER_FRAME = 0.06
_BYTES_PER_SECOND = 10e6

_GRADIENT_STRIDE = 15  # every 15th of a colormap's 256 colours, which includes the first and the last


class View(Follower):
    """A live picture of a state. With `edits`, the mouse can drag vertices and select edges."""

    def __init__(self, state: State, camera: Camera | None = None, *, edits: bool = True, title: str = "") -> None:
        self.camera = camera or Camera()
        self._edits = edits
        self._title = title
        self._subject = state.subject  # to which the camera was last fitted
        self._failure = ""  # what kept something out of the last picture
        super().__init__(state)
        self.add_class("sl-view")

    def fit(self, azimuth: float = 32, elevation: float = 22) -> None:
        """Bring the whole cage into view, from a direction in degrees."""
        self.camera.fit(self.state.cage.points, azimuth, elevation)

    def export_html(
        self, path: str | PathLike[str], *, overwrite: bool = False, scripts: str | PathLike[str] | None = None
    ) -> None:
        """Write one HTML file that shows this picture and turns with the mouse, with no Python behind it.

        To turn, the page fetches ipywidgets' loader from a CDN, unless `scripts` is a folder with a copy to
        include: `require.js` and `embed-amd.js`. With no network or no scripts, it shows a still picture.
        """
        # These are slow to import, and a first picture does not need them.
        from subdivlab.formats.atomic import replacing
        from subdivlab.lab.view.export import page

        with LOCK, replacing(writable_path(path, overwrite)) as file:
            self._pacer.send()
            file.write(page(self, self.canvas, self.state, scripts).encode())

    def _build(self) -> list[Widget]:
        if self.camera.stage is None:
            self.fit()
        self.canvas = Canvas(self.camera, on_shown=self._pacer.ready)
        self.mouse = Mouse(self.state, self.canvas, self._edits, on_hover=self._pacer.request)
        self.camera.observe(self._on_new_stage, "stage")
        self._legend = HTML().add_class("sl-legend")
        return [self.canvas.renderer, HTML(escape(self._title)).add_class("sl-title"), self._legend]

    def _release(self) -> None:
        super()._release()
        self.camera.unobserve(self._on_new_stage, "stage")
        self.canvas.close()

    def _on_new_stage(self, change: Any) -> None:
        self._pacer.request()

    def _update(self) -> float:
        if self.state.subject is not self._subject:
            self._subject = self.state.subject
            self.fit()
        picture, failure = compose(self.state, self.mouse.edits)
        self._mark_hovered(picture)
        bytes_sent = self.canvas.draw(picture.parts)
        self._legend.value = _color_bar_html(picture.color_bar) if picture.color_bar else ""
        if self.mouse.hovered is None:
            self.remove_class("sl-hovering")
        else:
            self.add_class("sl-hovering")
        self._report(failure)
        if bytes_sent == 0:
            return 0
        return _SECONDS_PER_FRAME + bytes_sent / _BYTES_PER_SECOND

    def _mark_hovered(self, picture: Picture) -> None:
        vertex = self.mouse.hovered
        points = self.state.handles.points
        if vertex is not None and vertex < len(points) and (vertex,) != self.state.selection:
            picture.add("hovered", DotStyle(colors.HOVERED, size=13, hidden_opacity=1), points[[vertex]])

    def _report(self, failure: Exception | None) -> None:
        """Put a failure to draw in the state's message, and take it out again once drawing works."""
        previous = self._failure
        self._failure = str(failure) if failure else ""
        if failure:
            self.state.message = self._failure
        elif previous and self.state.message == previous:
            self.state.message = ""


def _color_bar_html(bar: ColorBar) -> str:
    rgba = shading.texture(bar.colormap)[0, ::_GRADIENT_STRIDE].tolist()
    stops = ", ".join(f"rgb({red}, {green}, {blue})" for red, green, blue, _ in rgba)
    tick_count = int(bar.high - bar.low) + 1 if bar.whole_numbers else 3
    ticks = "".join(f"<span>{value:.3g}</span>" for value in np.linspace(bar.low, bar.high, tick_count))
    return (
        f"<div>{escape(bar.title)}</div>"
        f'<div class="sl-ramp" style="background: linear-gradient(to right, {stops})"></div>'
        f'<div class="sl-ticks">{ticks}</div>'
    )
