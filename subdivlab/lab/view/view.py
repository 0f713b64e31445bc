"""The view."""

from __future__ import annotations

from html import escape
from os import PathLike
from typing import Any

from ipywidgets import HTML, Widget

from subdivlab.lab.following import Follower
from subdivlab.lab.picture import parts
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.state.editing import vacant
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watched import LOCK
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.canvas import Canvas
from subdivlab.lab.view.legend import color_bar
from subdivlab.lab.view.mouse import Mouse

# How long a frame may take, if the browser does not say that it has arrived.
_SECONDS_PER_FRAME, _BYTES_PER_SECOND = 0.06, 10e6


class View(Follower):
    """A live picture of a state. With `edits`, the mouse can drag vertices and select edges."""

    def __init__(self, state: State, camera: Camera | None = None, *, edits: bool = True, title: str = "") -> None:
        self.camera, self._edits, self._title = camera or Camera(), edits, title
        self._subject, self._failure = state.subject, ""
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
        from subdivlab.formats.atomic import replacing
        from subdivlab.lab.view.export import page

        with LOCK, replacing(vacant(path, overwrite)) as file:
            self._pacer.send()
            file.write(page(self, scripts).encode())

    def _build(self) -> list[Widget]:
        if self.camera.stage is None:
            self.fit()
        self.canvas = Canvas(self.camera, self._pacer.ready)
        self.mouse = Mouse(self.state, self.canvas, self._edits, self._pacer.request)
        self.camera.observe(self._restage, "stage")
        self._legend = HTML().add_class("sl-legend")
        return [self.canvas.renderer, HTML(escape(self._title)).add_class("sl-title"), self._legend]

    def _release(self) -> None:
        super()._release()
        self.camera.unobserve(self._restage, "stage")
        self.canvas.close()

    def _restage(self, change: Any) -> None:
        self._pacer.request()

    def _update(self) -> float:
        state = self.state
        if state.subject is not self._subject:
            self._subject = state.subject
            self.fit()
        picture, failure = compose(state, self.mouse.edits)
        hovered = self.mouse.hovered
        if hovered is not None and hovered < len(state.handles.points) and (hovered,) != state.selection:
            picture.add("hovered", parts.Dots(parts.HOVERED, 13, 1), state.handles.points[[hovered]])
        size = self.canvas.draw(picture.parts)
        self._legend.value = color_bar(picture.scale)
        (self.remove_class if hovered is None else self.add_class)("sl-hovering")
        before, self._failure = self._failure, str(failure or "")
        if failure or (before and state.message == before):
            state.message = self._failure
        return size and _SECONDS_PER_FRAME + size / _BYTES_PER_SECOND
