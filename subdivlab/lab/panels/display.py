"""The controls that decide what is drawn."""

import numpy as np
from ipywidgets import Dropdown, IntSlider, Widget

from subdivlab.lab.geometry import AXES
from subdivlab.lab.panels.panel import Panel, heading, row
from subdivlab.lab.panels.slider import Slider
from subdivlab.lab.state.state import State
from subdivlab.lab.view.view import View


class DisplayPanel(Panel):
    """Overlays, colouring, and fields of arrows. With a view, a menu chooses its up axis."""

    def __init__(self, state: State, view: View | None = None) -> None:
        self._view = view
        super().__init__(state)

    def _build(self) -> list[Widget]:
        widgets = [
            heading("Show"),
            row(self._checkbox("show_cage", "Cage"), self._checkbox("show_wireframe", "Wireframe")),
            row(self._checkbox("show_creases", "Creases"), self._checkbox("show_irregular", "Extraordinary")),
            self._tie("coloring", Dropdown(description="Colour")),
            heading("Fields"),
            row(
                self._checkbox("show_du", "du"),
                self._checkbox("show_dv", "dv"),
                self._checkbox("show_normals", "Normals"),
            ),
            self._tie("density", IntSlider(description="Density", min=1, max=16)),
            self._tie("arrow_scale", Slider("Scale", np.geomspace(0.1, 10, 101).round(3))),
        ]
        if self._view:
            menu = Dropdown(
                description="Up", options={"as in the file, or guessed": None} | {axis: axis for axis in AXES}
            )
            widgets += [heading("Camera"), self._on_value("up", menu, self._stand_on)]
        return widgets

    def _refresh(self) -> None:
        self.controls["coloring"].options = self.state.colorings
        if self._view:
            self.controls["up"].value = self._view.camera.up

    def _stand_on(self, up: str | None) -> None:
        assert self._view
        self._view.camera.up = up
        self._view.fit()
