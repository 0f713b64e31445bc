"""A renderer that shows one picture after another, and sends only how they differ."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pythreejs as three
from traitlets import link

from subdivlab.lab.closing import close_tree
from subdivlab.lab.picture.parts import Part
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.drawn import Drawn
from subdivlab.lab.view.materials import Materials


class Canvas:
    """`on_shown` is called when the browser has taken in a picture. The background is left transparent."""

    def __init__(self, camera: Camera, on_shown: Callable[[], None]) -> None:
        self.camera = camera
        camera.users += 1
        self.drawn: dict[str, Drawn] = {}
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
        self._link = link((camera, "target"), (self.orbit, "target"))
        if any(camera.target):  # new controls turn the camera to the origin before they learn of their target
            self.orbit.exec_three_obj_method("update")
        # The browser answers a new array with a new version. This one is sent last, as a receipt.
        self._receipt = three.BufferAttribute(np.zeros(1, np.uint32))
        self._receipt.observe(lambda _: on_shown(), "version")

    def draw(self, parts: Mapping[str, Part]) -> int:
        """Show these parts and no others, all in one frame. Returns the bytes of the arrays that were sent."""
        stage, old = self.camera.stage, self.drawn
        kept = {name: old[name] for name in parts if name in old and old[name].fits(parts[name], stage)}
        changes = {name: drawn.changes(parts[name]) for name, drawn in kept.items()}
        sent = [changes[name] if name in kept else part.arrays for name, part in parts.items()]
        if not any(sent) and len(kept) == len(old):
            return 0
        with self.renderer.hold():
            for name, drawn in kept.items():
                drawn.update(changes[name])
            self.drawn = {name: kept.get(name) or Drawn(name, parts[name], stage, self._materials) for name in parts}
            if self.drawn != old:
                self.renderer.scene.children = [each for drawn in self.drawn.values() for each in drawn.objects]
        for name in old.keys() - kept.keys():
            old[name].close()
        self._receipt.array = self._receipt.array + np.uint32(1)
        return 4 + sum(4 * array.size for arrays in sent for array in arrays.values())

    def close(self) -> None:
        self._link.unlink()
        lens = self.camera.lens
        close_tree([self._receipt, self._materials.made, self.renderer], skip=[lens, *lens.children])
        self.drawn = {}
        self.camera.leave()
