"""A renderer that shows one picture after another, and sends only how they differ."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np
import pythreejs as three
from traitlets import link

from subdivlab.lab.closing import close_tree
from subdivlab.lab.pacing import in_jupyter
from subdivlab.lab.picture.parts import Part
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.view.camera import Camera, attach_view, detach_view
from subdivlab.lab.view.drawn import DrawnPart
from subdivlab.lab.view.materials import Materials

_BYTES_PER_NUMBER = 4  # the browser gets float32 and uint32

# The browser answers each new array, and Jupyter logs "No such comm" for an answer to a closed widget. So a part that
# has left the picture stays open for some seconds: a few if the browser has been heard from since, or else many.
_LINGER_IF_ANSWERED = 2
_LINGER_UNANSWERED = 30


class Canvas:
    """`on_shown` is called when the browser has taken in a picture. The background is left transparent."""

    def __init__(self, camera: Camera, on_shown: Callable[[], None]) -> None:
        self.camera = camera
        attach_view(camera)
        self.drawn: dict[str, DrawnPart] = {}
        self._retired: deque[tuple[float, DrawnPart]] = deque()  # each with the time at which it left the picture
        self.orbit = three.OrbitControls(controlling=camera.lens, minDistance=0.1, maxDistance=60)
        self.renderer = three.Renderer(
            three.Scene(background=None),
            camera.lens,
            [self.orbit],
            antialias=True,
            alpha=True,
            clearOpacity=0,
            width=camera.width,
            height=camera.height,
        )
        self._materials = Materials()
        self._target_link = link((camera, "target"), (self.orbit, "target"))
        if any(camera.target):  # new controls turn the camera to the origin before they learn of their target
            self.orbit.exec_three_obj_method("update")
        # The browser answers each new array with a new `version`. This array is the last that a frame sends,
        # so its answer says that the whole frame has arrived.
        self._receipt = three.BufferAttribute(np.zeros(1, np.uint32))
        self._receipt.observe(lambda _: on_shown(), "version")
        self._receipt.observe(lambda _: self._close_retired(_LINGER_IF_ANSWERED), "version")

    def draw(self, parts: Mapping[str, Part]) -> int:
        """Show these parts and no others, all in one frame. Returns the bytes of the arrays that were sent."""
        stage = self.camera.stage
        old = self.drawn
        kept = {name: old[name] for name in parts if name in old and old[name].can_show(parts[name], stage)}
        to_send = {
            name: kept[name].changed_arrays(part) if name in kept else part.arrays for name, part in parts.items()
        }
        if not any(to_send.values()) and len(kept) == len(old):
            return 0

        with self.renderer.hold():
            for name, drawn in kept.items():
                drawn.update(to_send[name])
            self.drawn = {
                name: kept[name] if name in kept else DrawnPart(name, part, stage, self._materials)
                for name, part in parts.items()
            }
            if self.drawn != old:
                self.renderer.scene.children = [each for drawn in self.drawn.values() for each in drawn.objects]
        self._retired.extend((time.monotonic(), old[name]) for name in old.keys() - kept.keys())
        self._close_retired(_LINGER_UNANSWERED if in_jupyter() else 0)
        self._receipt.array = self._receipt.array + np.uint32(1)

        numbers = sum(array.size for arrays in to_send.values() for array in arrays.values())
        return _BYTES_PER_NUMBER * (numbers + self._receipt.array.size)

    def close(self) -> None:
        """Free its widgets, but not the camera's while another view looks through it."""
        self._target_link.unlink()
        self._close_retired(0)
        close_tree([self._receipt, self._materials.widgets, self.renderer], skip=[self.camera.lens])
        self.drawn = {}
        detach_view(self.camera)

    def _close_retired(self, seconds: float) -> None:
        """Close the parts that left the picture at least so long ago."""
        with LOCK:
            while self._retired and self._retired[0][0] + seconds <= time.monotonic():
                _, drawn = self._retired.popleft()
                drawn.close()
