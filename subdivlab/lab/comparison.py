"""Views side by side."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from ipywidgets import Box

from subdivlab import Mesh
from subdivlab.lab.closing import ClosingBox
from subdivlab.lab.panels.surface import LevelPanel
from subdivlab.lab.picture.upright import stood_on, up_axes
from subdivlab.lab.state.refinement import deepest_level, drawable_level
from subdivlab.lab.state.state import State
from subdivlab.lab.stills import still_of
from subdivlab.lab.view.camera import Camera, attach_view, detach_view
from subdivlab.lab.view.export import export_page
from subdivlab.lab.view.turned import TurnedCamera
from subdivlab.lab.view.view import View

if TYPE_CHECKING:  # matplotlib is slow to import, so `plot` imports it on first use
    from matplotlib.figure import Figure


class Comparison(ClosingBox):
    """Views side by side, with one camera and one level slider. `states` has each one's state, by its title.

    All are at the same level, which goes no further than the largest of them can be drawn.
    """

    def __init__(self, states: dict[str, State], camera: Camera) -> None:
        self.states = states
        self.camera = camera
        self._up = camera.up  # as the user gave it
        attach_view(camera)  # so that its lens outlasts the views that only borrow it
        self._views = self._make_views()
        panel = _SharedLevelPanel(list(states.values()))
        super().__init__([Box(self._views).add_class("sl-lab"), panel], layout={"flex_flow": "column"})

    def plot(self, **options: Any) -> Figure:
        """The views as one matplotlib figure. See `subdivlab.lab.plot`."""
        from subdivlab.lab.plots.meshes import plot

        options.setdefault("up", self._up)
        return plot(self.states, viewpoint=(self.camera.stage, self.camera.eye), **options)

    def export_html(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one HTML file in which the views turn together. It needs no Python and no network."""
        export_page(self._views, path, overwrite)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.states)}>"

    def _release(self) -> None:
        for view in self._views:
            view.close()
        detach_view(self.camera)

    def _still(self) -> bytes:
        return still_of(self._views)

    def _make_views(self) -> list[View]:
        """`camera` stands on the first model's axis, and takes in all of them."""
        cages = [state.cage for state in self.states.values()]
        axes = up_axes(cages, self._up)
        camera = self.camera
        camera.up = axes[0]
        camera.fit(np.vstack([stood_on(cage.points, up, axes[0]) for cage, up in zip(cages, axes, strict=True)]))
        cameras = {up: camera if up == axes[0] else TurnedCamera(camera, axes[0], up) for up in set(axes)}
        titled = zip(self.states.items(), axes, strict=True)
        return [View(state, cameras[up], edits=False, title=title) for (title, state), up in titled]


class _SharedLevelPanel(LevelPanel):
    """A slider that keeps several states at one level, whichever of them is changed."""

    def __init__(self, states: list[State]) -> None:
        self._states = states
        self._share(states[0].level)
        for state in states:
            state.observe(self._on_level, "level")
        super().__init__(states[0])

    def _deepest_level(self) -> int:
        return min(deepest_level(state.cage) for state in self._states)

    def _share(self, level: int) -> None:
        shared = min(level, self._deepest_level())
        for state in self._states:
            state.level = shared

    def _on_level(self, change: Any) -> None:
        self._share(change.owner.level)

    def _refresh(self) -> None:
        self.controls["level"].max = self._deepest_level()

    def _release(self) -> None:
        super()._release()
        for state in self._states:
            state.unobserve(self._on_level, "level")


def compare(
    meshes: Mapping[str, Mesh],
    level: int | None = None,
    *,
    width: int = 300,
    height: int = 280,
    up: str | None = None,
    **traits: Any,
) -> Comparison:
    """Views of some meshes side by side, from a dictionary of titles. Keywords are as for `show`."""
    if not isinstance(meshes, Mapping) or not meshes or not all(isinstance(mesh, Mesh) for mesh in meshes.values()):
        raise TypeError("compare takes a dictionary from titles to meshes.")
    if level:
        level = min(drawable_level(mesh, level) for mesh in meshes.values())
    states = {str(title): State(mesh, level, **traits) for title, mesh in meshes.items()}
    return Comparison(states, Camera(width, height, up))
