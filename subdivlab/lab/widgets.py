"""Views and panels, put together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ipywidgets import Tab, VBox, Widget

from subdivlab import Mesh
from subdivlab.lab.closing import ClosingBox
from subdivlab.lab.panels.display import DisplayPanel
from subdivlab.lab.panels.edit import EditPanel
from subdivlab.lab.panels.files import FilePanel
from subdivlab.lab.panels.play import PlayPanel
from subdivlab.lab.panels.probe import ProbePanel, StencilPanel
from subdivlab.lab.panels.status import StatusPanel
from subdivlab.lab.panels.surface import LevelPanel, SurfacePanel
from subdivlab.lab.panels.tessellation import TessellationPanel
from subdivlab.lab.panels.toolbar import Toolbar
from subdivlab.lab.state.refinement import drawable_level, is_cage
from subdivlab.lab.state.state import State
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.view import View

if TYPE_CHECKING:  # matplotlib is slow to import, so `plot` imports it on first use
    from matplotlib.figure import Figure

_TABS = ("Edit", "Display", "Adaptive", "Evaluate", "Files")


class Viewer(State, ClosingBox):
    """A state that shows itself: `view`, and the `panels` by name."""

    def __init__(self, mesh: Mesh, level: int | None, camera: Camera, title: str = "", **traits: Any) -> None:
        drawable = drawable_level(mesh, level) if level and isinstance(mesh, Mesh) else level
        super().__init__(mesh, drawable, **traits)
        if level is not None and level != drawable:
            self.level = level  # this is refused, so that `message` says why the level is lower
        self.children = self._arrange(camera, title)

    @property
    def camera(self) -> Camera:
        """Pass it to another view, and the two turn together."""
        return self.view.camera

    def plot(self, **options: Any) -> Figure:
        """The view as a matplotlib figure, from where the camera is now. See `subdivlab.lab.plot`."""
        from subdivlab.lab.plots.meshes import plot

        return plot(self, viewpoint=(self.camera.stage, self.camera.eye), **options)

    def _still(self) -> bytes:
        return self.view._still()

    def _arrange(self, camera: Camera, title: str) -> list[Widget]:
        """Make `view` and `panels`, and return the boxes that hold them."""
        self.view = View(self, camera, edits=False, title=title)
        self.panels = {"play": PlayPanel(self), "status": StatusPanel(self, brief=True)}
        if self.level > 0 or is_cage(self.cage):
            self.panels = {"level": LevelPanel(self), **self.panels}
        return [VBox([self.view, *self.panels.values()]).add_class("sl-main")]


class Lab(Viewer):
    """A view that can be edited with the mouse, and all panels. See `explore`."""

    def _arrange(self, camera: Camera, title: str) -> list[Widget]:
        self.view = View(self, camera, title=title)
        panels = {
            "toolbar": Toolbar(self, self.view),
            "surface": SurfacePanel(self),
            "display": DisplayPanel(self, self.view),
            "edit": EditPanel(self),
            "tessellation": TessellationPanel(self),
            "probe": ProbePanel(self),
            "stencil": StencilPanel(self),
            "files": FilePanel(self, self.view),
            "play": PlayPanel(self),
            "status": StatusPanel(self),
        }
        self.panels = panels
        evaluation = VBox([panels["probe"], panels["stencil"]])
        pages = [panels["edit"], panels["display"], panels["tessellation"], evaluation, panels["files"]]
        self.tabs = Tab(pages, titles=_TABS)
        self.observe(self._turn_page, ["selected", "show_probe", "face", "u", "v", "fine_vertex"])
        if self.tool == "probe":
            self.tabs.selected_index = _TABS.index("Evaluate")
        self.add_class("sl-lab")
        main = VBox([panels["toolbar"], self.view, panels["play"], panels["status"]]).add_class("sl-main")
        side = VBox([panels["surface"], self.tabs]).add_class("sl-side")
        return [main, side]

    def _turn_page(self, change: Any) -> None:
        """Bring up the controls of whatever was just picked."""
        if change.name == "selected":
            if change.new:
                self.tabs.selected_index = _TABS.index("Edit")
            return
        is_shown = self.show_stencil if change.name == "fine_vertex" else self.show_probe
        if is_shown:
            self.tabs.selected_index = _TABS.index("Evaluate")


def show(
    mesh: Mesh,
    level: int | None = None,
    *,
    camera: Camera | None = None,
    width: int = 640,
    height: int = 440,
    up: str | None = None,
    **traits: Any,
) -> Viewer:
    """A view of a mesh. A cage is shown with its surface and a level slider, and a refined mesh as it is.

    `up` is the axis that points up. Another view's `camera` overrides that and the size.
    Other keywords set the traits of `State`, such as `show_wireframe=True` or `device="cpu"`.
    """
    return Viewer(mesh, level, camera or Camera(width, height, up), **traits)


def explore(
    cage: Mesh,
    level: int = 2,
    *,
    camera: Camera | None = None,
    width: int = 660,
    height: int = 480,
    up: str | None = None,
    **traits: Any,
) -> Lab:
    """The lab: a cage to edit with the mouse, its surface, and controls for all of it. Keywords are as for `show`.

    >>> import subdivlab as sl
    >>> lab = sl.explore(sl.shapes.cube(), level=1)
    >>> lab.move_vertex(6, (2, 2, 2))
    >>> lab.level = 2
    >>> lab.refined
    <Mesh: 98 vertices, 96 faces, catmull-clark>
    >>> lab.close()
    """
    return Lab(cage, level, camera or Camera(width, height, up), **traits)
