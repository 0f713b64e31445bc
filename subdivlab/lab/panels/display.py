"""The controls that decide what is drawn."""

from ipywidgets import Dropdown, FloatLogSlider, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, row
from subdivlab.lab.state.state import State
from subdivlab.lab.view.view import View


class DisplayPanel(Panel):
    """Overlays, colouring, and fields of arrows. With a view, a button fits its camera."""

    def __init__(self, state: State, view: View | None = None) -> None:
        self._view = view
        super().__init__(state)

    def _build(self) -> list[Widget]:
        scale = FloatLogSlider(description="Scale", min=-1, max=1, step=0.02, readout_format=".2f")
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
            self._tie("arrow_scale", scale),
        ]
        if self._view:
            widgets.append(self._button("Fit the camera", self._view.fit, icon="expand"))
        return widgets

    def _refresh(self) -> None:
        self.controls["coloring"].options = self.state.colorings
