"""One part of a picture, as pythreejs objects."""

from __future__ import annotations

from typing import Any

import numpy as np
import pythreejs as three
from numpy.typing import NDArray

from subdivlab.lab.closing import close_tree
from subdivlab.lab.picture.parts import Dots, Lines, Part
from subdivlab.lab.picture.viewpoint import Stage
from subdivlab.lab.view.materials import Materials

_INDICES = ("index", "wire")


class Drawn:
    """`objects` go in a scene. While only values change, `update` sends those and keeps the widgets."""

    def __init__(self, name: str, part: Part, stage: Stage, materials: Materials) -> None:
        self.part, self._stage, self._materials = part, stage, materials
        style, arrays = part.style, {key: self._staged(key, array) for key, array in part.arrays.items()}
        self.objects: list[three.Object3D] = []

        def add(kind: Any, geometry: Any, layer: str, order: int) -> None:
            label, material = name if layer == "main" else f"{name} {layer}", materials.of(style, layer)
            self.objects.append(kind(geometry, material, name=label, renderOrder=order, frustumCulled=False))

        if isinstance(style, Lines):
            geometry = three.LineSegmentsGeometry(positions=arrays["position"])
            self._holders = {"position": (geometry, "positions")}
            add(three.LineSegments2, geometry, "main", (50 if style.on_top else 3) + int(style.width))
            return

        buffers = {key: three.BufferAttribute(array, normalized=key == "color") for key, array in arrays.items()}
        self._holders = {key: (buffer, "array") for key, buffer in buffers.items()}
        index, wire = buffers.pop("index", None), buffers.pop("wire", None)
        geometry = three.BufferGeometry(attributes=buffers, index=index)
        if isinstance(style, Dots):
            order = 60 if style.hidden_opacity == 1 else 10 + min(int(style.size), 30)  # larger marks cover smaller
            if style.hidden_opacity:
                add(three.Points, geometry, "hidden", order)
            if style.hidden_opacity < 1:
                add(three.Points, geometry, "main", order)
            return
        add(three.Mesh, geometry, "main", 0)
        if "color" in buffers:
            add(three.Mesh, geometry, "color", 1)
        if wire:
            edges = three.BufferGeometry(attributes={"position": buffers["position"]}, index=wire)
            add(three.LineSegments, edges, "wire", 2)

    def fits(self, part: Part, stage: Stage) -> bool:
        """Whether `update` can show that part."""
        old, new = self.part.arrays, part.arrays
        return (
            stage is self._stage
            and part.style == self.part.style
            and old.keys() == new.keys()
            and all(old[key].shape == new[key].shape for key in new)
            and all(_same(old[key], new[key]) for key in _INDICES if key in new)
        )

    def changes(self, part: Part) -> dict[str, NDArray[Any]]:
        """The arrays of a part that fits that the browser does not have."""
        return {key: array for key, array in part.arrays.items() if not _same(array, self.part.arrays[key])}

    def update(self, changes: dict[str, NDArray[Any]]) -> None:
        for key, array in changes.items():
            setattr(*self._holders[key], self._staged(key, array))
        self.part = Part(self.part.style, self.part.arrays | changes)

    def close(self) -> None:
        close_tree(self.objects, skip=self._materials.made.values())

    def _staged(self, key: str, array: NDArray[Any]) -> NDArray[Any]:
        if key == "position":
            return self._stage.place(array, np.float32)
        return self._stage.turned(array, np.float32) if key == "normal" else array


def _same(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return a is b or np.array_equal(a, b)
