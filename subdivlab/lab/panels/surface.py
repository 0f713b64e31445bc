"""The controls that decide the surface."""

from ipywidgets import Dropdown, IntSlider, Widget

from subdivlab.compute.device import Device
from subdivlab.compute.selection import devices
from subdivlab.lab.panels.panel import Panel
from subdivlab.lab.state.refinement import MOST_VERTICES, deepest_level
from subdivlab.lab.state.refining import PRECISIONS
from subdivlab.mesh.rules import BOUNDARIES, SCHEMES


class LevelPanel(Panel):
    """A slider that reaches the last level that can be drawn."""

    def _build(self) -> list[Widget]:
        return [self._tie("level", IntSlider(description="Level"))]

    def _refresh(self) -> None:
        self.controls["level"].max = deepest_level(self.state.cage, MOST_VERTICES)


class SurfacePanel(LevelPanel):
    """Level, scheme, boundary rule, device and precision."""

    def _build(self) -> list[Widget]:
        return [
            *super()._build(),
            self._tie("scheme", Dropdown(description="Scheme", options=SCHEMES)),
            self._tie("boundary", Dropdown(description="Boundary", options=BOUNDARIES)),
            self._tie("device", Dropdown(description="Device")),
            self._tie("precision", Dropdown(description="Precision", options=PRECISIONS)),
        ]

    def _refresh(self) -> None:
        super()._refresh()
        if all(device is not self.state.device for _, device in self.controls["device"].options):
            options: dict[str, Device] = {}
            for number, device in enumerate(dict.fromkeys([*devices(), self.state.device]), 1):
                options[f"{device.label} ({number})" if device.label in options else device.label] = device
            self.controls["device"].options = list(options.items())
