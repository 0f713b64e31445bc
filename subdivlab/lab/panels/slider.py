"""A slider for real numbers that shows a value without ever changing it."""

from typing import Any

import numpy as np
from ipywidgets import FloatText, HBox, IntSlider
from traitlets import Bool, Float, dlink, observe

from subdivlab.mesh.arrays import Reals

_STOP_DIGITS = 12  # so that a stop is 0.3, and not 0.30000000000000004
_SHOWN_DIGITS = 4


class Slider(HBox):  # type: ignore[misc]
    """The handle slides over `stops`, and the box beside it takes any number within their range.

    In the browser, ipywidgets' own FloatSlider rounds a value to its step, and sends that back as if the user had
    moved it. This one's handle counts the stops, and whole numbers do not round.
    """

    value = Float()
    disabled = Bool()

    def __init__(self, description: str, stops: Reals, tooltip: str | None = None) -> None:
        self._stops = stops
        self._showing = False  # while the handle and the box are set to the value
        self.handle = IntSlider(description=description, max=len(stops) - 1, readout=False, tooltip=tooltip)
        self.box = FloatText(step=None)
        super().__init__([self.handle, self.box])
        self.add_class("sl-slider")
        self.handle.observe(lambda change: self._take(_rounded(stops[change.new], _STOP_DIGITS)), "value")
        self.box.observe(lambda change: self._take(change.new), "value")
        for child in self.children:
            dlink((self, "disabled"), (child, "disabled"))

    def _take(self, value: float) -> None:
        if not self._showing:
            self.value = float(np.clip(value, self._stops[0], self._stops[-1]))
            self._show()

    @observe("value")
    def _show(self, change: Any = None) -> None:
        self._showing = True
        try:
            self.handle.value = int(np.abs(self._stops - min(self.value, self._stops[-1])).argmin())
            if self.box.value != self.value:  # a number that the user typed keeps all its digits
                self.box.value = _rounded(self.value, _SHOWN_DIGITS) if self.value < np.inf else self._stops[-1]
        finally:
            self._showing = False


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
