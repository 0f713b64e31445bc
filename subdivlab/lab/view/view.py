"""The view: a canvas that follows a state, with the mouse, a title and a colour bar."""

from __future__ import annotations

from html import escape
from os import PathLike
from typing import Any

import numpy as np
from ipywidgets import HTML, Widget

from subdivlab.lab.pacing import Follower
from subdivlab.lab.picture import shading
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.picture.parts import ColorBar
from subdivlab.lab.picture.viewpoint import up_of
from subdivlab.lab.state.refusals import reporting
from subdivlab.lab.state.state import State
from subdivlab.lab.stills import still_of
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.canvas import Canvas
from subdivlab.lab.view.export import export_page
from subdivlab.lab.view.input import Input
from subdivlab.lab.view.keys import key_actions
from subdivlab.lab.view.mouse import Mouse

# How long a frame may take, if the browser does not say that it has arrived.
_SECONDS_PER_FRAME = 0.06
_BYTES_PER_SECOND = 10e6

_CLOSE_UP = 2  # the eye's distance on the stage, where about 4 shows a whole model
_GRADIENT_STRIDE = 15  # every 15th of a colormap's 256 colours, which includes the first and the last


class View(Follower):
    """A live picture of a state. With `edits`, the mouse and the keys can select and change its cage."""

    def __init__(self, state: State, camera: Camera | None = None, *, edits: bool = True, title: str = "") -> None:
        self.camera = camera or Camera()
        self._edits = edits
        self._title = title
        self._subject = state.subject  # to which the camera was last fitted
        self._vertex_count = len(state.cage.points)  # in the last picture
        self._failure = ""  # what kept something out of the last picture
        super().__init__(state)
        self.add_class("sl-view")

    def fit(self, azimuth: float = 32, elevation: float = 22) -> None:
        """Bring the whole cage into view, from a direction in degrees."""
        self.camera.fit(self.state.cage.points, azimuth, elevation, up=up_of(self.state.subject))

    def refit(self) -> None:
        """Bring the whole cage into view, from the present direction."""
        self.fit(*self.camera.eye.direction)

    def export_html(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one HTML file that shows this picture and turns with the mouse. It needs no Python and no network."""
        export_page([self], path, overwrite)

    @property
    def title(self) -> str:
        """The text in its top corner."""
        return self._title

    def _still(self) -> bytes:
        return still_of([self])

    def _build(self) -> list[Widget]:
        if self.camera.stage is None:
            self.fit()
        self.canvas = Canvas(self.camera, on_shown=self._pacer.ready)
        self.mouse = Mouse(self.state, self.camera, self._edits)
        self._key_actions = key_actions(self.state, self.refit) if self._edits else {}
        self.input = Input(self.canvas.renderer, self.mouse.handle, self._on_key)
        self.input.keys_used = list(self._key_actions)
        self.camera.observe(self._on_new_stage, "stage")
        self._legend = HTML().add_class("sl-legend")
        return [self.canvas.renderer, HTML(escape(self._title)).add_class("sl-title"), self._legend, self.input]

    def _release(self) -> None:
        super()._release()
        self.camera.unobserve(self._on_new_stage, "stage")
        self.canvas.close()

    def _on_new_stage(self, change: Any) -> None:
        self._pacer.request()

    def _on_key(self, key: str) -> None:
        with self.state.changing(), reporting(self.state):
            self._key_actions[key]()

    def _update(self) -> float:
        self._keep_in_view()
        self.input.tool = self.mouse.tool
        self.input.picks_vertices = self.state.picks in (None, "vertices")
        picture, failure = compose(self.state, self.mouse.edits)
        bytes_sent = self.canvas.draw(picture.parts)
        self._legend.value = _color_bar_html(picture.color_bar) if picture.color_bar else ""
        self._report(failure)
        if bytes_sent == 0:
            return 0
        return _SECONDS_PER_FRAME + bytes_sent / _BYTES_PER_SECOND

    def _keep_in_view(self) -> None:
        """Fit the camera to a new subject, and draw it back if an operation has put new vertices out of sight."""
        state = self.state
        new_points = state.cage.points[self._vertex_count :]
        self._vertex_count = len(state.cage.points)
        if state.subject is not self._subject:
            self._subject = state.subject
            self.fit()
        elif len(new_points) and not self.camera.sees(new_points) and not self._is_zoomed_in():
            self.refit()

    def _is_zoomed_in(self) -> bool:
        """Whether the user is working on a detail, with most of the model out of sight anyway."""
        return bool(np.linalg.norm(np.subtract(*self.camera.eye)) < _CLOSE_UP)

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
