"""The controls that decide the surface."""

from ipywidgets import Dropdown, IntSlider, Widget

from subdivlab import Device, devices
from subdivlab.lab.panels.panel import Panel
from subdivlab.lab.state.refinement import deepest_level
from subdivlab.lab.state.state import PRECISIONS, State, refinement_of
from subdivlab.mesh.rules.options import BOUNDARIES, SCHEMES


class LevelPanel(Panel):
    """A slider that reaches the last level that can be drawn."""

    def _build(self) -> list[Widget]:
        return [self._tie("level", IntSlider(description="Level"))]

    def _refresh(self) -> None:
        self.controls["level"].max = _last_level(self.state)


class SurfacePanel(Panel):
    """Level, scheme, boundary rule, device and precision."""

    def _build(self) -> list[Widget]:
        return [
            self._tie("level", IntSlider(description="Level")),
            self._tie("scheme", Dropdown(description="Scheme", options=SCHEMES)),
            self._tie("boundary", Dropdown(description="Boundary", options=BOUNDARIES)),
            self._tie("device", Dropdown(description="Device")),
            self._tie("precision", Dropdown(description="Precision", options=PRECISIONS)),
        ]

    def _refresh(self) -> None:
        self.controls["level"].max = _last_level(self.state)
        menu = self.controls["device"]
        if not any(device is self.state.device for _, device in menu.options):
            menu.options = _device_options(self.state.device)


def _last_level(state: State) -> int:
    return refinement_of(state).cached("deepest level", lambda: deepest_level(state.cage))


def _device_options(chosen: Device) -> list[tuple[str, Device]]:
    """The machine's devices and `chosen`, which may be a user's own queue, each with a label of its own."""
    distinct = dict.fromkeys([*devices(), chosen])
    options: dict[str, Device] = {}
    for number, device in enumerate(distinct, start=1):
        label = f"{device.label} ({number})" if device.label in options else device.label
        options[label] = device
    return list(options.items())
