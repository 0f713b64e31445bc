"""The widget that listens to the pointer and the keys in the browser. Its code there is input.js.

It sends {"type": "key", "key": ...}, and for the pointer a dictionary with the fields of a `Gesture`.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from anywidget import AnyWidget
from ipywidgets import Widget, widget_serialization
from traitlets import Bool, Dict, Instance, List, Unicode

from subdivlab.lab.picture.viewpoint import HALF_HEIGHT, Eye
from subdivlab.lab.view.picking import Ray
from subdivlab.mesh.arrays import Reals


class Pointer(NamedTuple):
    """A place in a view, with the camera as the browser had it at that moment."""

    eye: Eye
    at: Reals  # (x, y), as `Eye.project` gives them
    pixel: float  # the size of one of the screen's, in those units

    @property
    def ray(self) -> Ray:
        return Ray(self.eye.position, self.eye.toward(self.at))

    @property
    def pixel_angle(self) -> float:
        """In radians."""
        return self.pixel * HALF_HEIGHT


class Gesture(NamedTuple):
    """What has happened since a press."""

    type: str  # "click", "double click", "box", "drag", or "drop" at the end of a drag
    id: float  # of the press
    start: Pointer
    end: Pointer
    shift: bool
    vertex: Reals | None  # where on the stage the vertex was drawn that the press was on


class Input(AnyWidget):  # type: ignore[misc]
    """Goes in a view, beside its renderer. The browser decides by `tool` whether a drag turns the camera."""

    _esm = Unicode((files(__package__) / "input.js").read_text("utf-8")).tag(sync=True)

    renderer = Instance(Widget).tag(sync=True, **widget_serialization)
    tool = Unicode("probe").tag(sync=True)
    picks_vertices = Bool().tag(sync=True)
    keys_used = List(Unicode()).tag(sync=True)
    # Steps of a drag come as a trait, since ipywidgets then drops those that the kernel has no time for.
    dragging: Any = Dict().tag(sync=True, echo_update=False)

    def __init__(self, renderer: Widget, on_gesture: Callable[[Gesture], None], on_key: Callable[[str], None]) -> None:
        super().__init__(renderer=renderer, _dom_classes=["sl-input"])
        self._on_gesture = on_gesture
        self._on_key = on_key
        self.on_msg(lambda _widget, message, _buffers: self.receive(message))
        self.observe(lambda change: self.receive(change.new), "dragging")

    def receive(self, message: dict[str, Any]) -> None:
        """Act on a message from the browser."""
        if message["type"] == "key":
            self._on_key(message["key"])
            return
        pointers = {name: _pointer(**message[name]) for name in ("start", "end")}
        vertex = None if message["vertex"] is None else np.array(message["vertex"], float)
        self._on_gesture(Gesture(message["type"], message["id"], **pointers, shift=message["shift"], vertex=vertex))


def _pointer(position: list[float], facing: list[float], at: list[float], pixel: float) -> Pointer:
    return Pointer(Eye(np.array(position, float), np.add(position, facing)), np.array(at, float), pixel)
