"""The view."""

from __future__ import annotations

from html import escape
from os import PathLike
from typing import Any

from ipywidgets import HTML, Box

from subdivlab.lab.closing import close_tree
from subdivlab.lab.pacing import Pacer
from subdivlab.lab.picture import parts
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.state.editing import vacant
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watched import LOCK
from subdivlab.lab.style import style_sheet
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.canvas import Canvas
from subdivlab.lab.view.export import page
from subdivlab.lab.view.legend import color_bar
from subdivlab.lab.view.mouse import Mouse

# How long a frame may take, if the browser does not say that it has arrived.
_SECONDS_PER_FRAME, _BYTES_PER_SECOND = 0.06, 10e6


class View(Box):  # type: ignore[misc]
    """A live picture of a state. With `edits`, the mouse can drag vertices and select edges."""

    def __init__(self, state: State, camera: Camera | None = None, *, edits: bool = True, title: str = "") -> None:
        self.state, self.camera = state, camera or Camera()
        self._subject, self._failure = state.subject, ""
        if self.camera.stage is None:
            self.fit()
        self._pacer = Pacer(self._draw)
        self.canvas = Canvas(self.camera, self._pacer.ready)
        self.mouse = Mouse(state, self.canvas, edits, self._pacer.request)
        self._legend = HTML().add_class("sl-legend")
        heading = HTML(escape(title)).add_class("sl-title")
        super().__init__([self.canvas.renderer, heading, self._legend, style_sheet()])
        self.add_class("sl-view")
        self._pacer.send()
        state.watchers.append(self._pacer.request)
        self.camera.observe(self._restage, "stage")

    def fit(self, azimuth: float = 32, elevation: float = 22) -> None:
        """Bring the whole cage into view, from a direction in degrees."""
        self.camera.fit(self.state.cage.points, azimuth, elevation)

    def export_html(
        self, path: str | PathLike[str], *, overwrite: bool = False, scripts: str | PathLike[str] | None = None
    ) -> None:
        """Write one HTML file that shows this picture and turns with the mouse, with no Python behind it.

        The page fetches ipywidgets' loader from a CDN, unless `scripts` is a folder with a copy to include:
        `require.js` and `embed-amd.js`.
        """
        with LOCK:
            self._pacer.send()
            text = page(self, scripts)
        vacant(path, overwrite).write_text(text, encoding="utf-8")

    def close(self) -> None:
        """Close all of the view's widgets."""
        if getattr(self, "comm", None) is None:
            return
        with LOCK:
            self._pacer.cancel()
            self.state.watchers.remove(self._pacer.request)
            self.camera.unobserve(self._restage, "stage")
            super().close()
            self.canvas.close()
            close_tree([self.layout, *self.children])

    def __repr__(self) -> str:
        return f"<View of {self.state!r}>"

    def _restage(self, change: Any) -> None:
        self._pacer.request()

    def _draw(self) -> float:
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
