"""One part of a picture, as pythreejs objects."""

from __future__ import annotations

from typing import Any

import numpy as np
import pythreejs as three
from numpy.typing import NDArray

from subdivlab.lab.closing import close_tree
from subdivlab.lab.picture.parts import DotStyle, FillStyle, LineStyle, Part
from subdivlab.lab.picture.viewpoint import StageTransform
from subdivlab.lab.view.materials import Materials

_INDEX_ARRAYS = ("index", "wire")

# The order of drawing. Lines add their width and dots their size, so that larger marks cover smaller ones.
_SURFACE_ORDER = 0
_COLOR_ORDER = 1
_WIRE_ORDER = 2
_LINE_ORDER = 3
_DOT_ORDER = 10
_LAST_DOT_ORDER = 40
_TOP_LINE_ORDER = 50
_TOP_DOT_ORDER = 60


class DrawnPart:
    """`objects` go in a scene. While only values change, `update` sends those and keeps the widgets."""

    def __init__(self, name: str, part: Part, stage: StageTransform, materials: Materials) -> None:
        self.part = part
        self.objects: list[three.Object3D] = []
        self._name = name
        self._stage = stage
        self._materials = materials
        self._holders: dict[str, tuple[Any, str]] = {}  # for each array, the widget and the trait that hold it
        if isinstance(part.style, LineStyle):
            self._add_lines(part.style)
        elif isinstance(part.style, DotStyle):
            self._add_dots(part.style)
        elif isinstance(part.style, FillStyle):
            self._add_fill()
        else:
            self._add_surface()

    def can_show(self, part: Part, stage: StageTransform) -> bool:
        """Whether a part differs from this one only in values, so that `update` can show it."""
        old, new = self.part.arrays, part.arrays
        return (
            stage is self._stage
            and part.style == self.part.style
            and old.keys() == new.keys()
            and all(old[key].shape == new[key].shape for key in new)
            and all(_same(old[key], new[key]) for key in _INDEX_ARRAYS if key in new)
        )

    def changed_arrays(self, part: Part) -> dict[str, NDArray[Any]]:
        """Those arrays of a part that it `can_show` which the browser does not have."""
        return {key: array for key, array in part.arrays.items() if not _same(array, self.part.arrays[key])}

    def update(self, arrays: dict[str, NDArray[Any]]) -> None:
        """Send new values for some of the arrays."""
        for key, array in arrays.items():
            widget, trait = self._holders[key]
            setattr(widget, trait, self._staged(key, array))
        self.part = Part(self.part.style, self.part.arrays | arrays)

    def close(self) -> None:
        """Free its widgets, but not the materials, which other parts share."""
        close_tree(self.objects, skip=self._materials.widgets)

    def _add_lines(self, style: LineStyle) -> None:
        geometry = three.LineSegmentsGeometry(positions=self._staged("position", self.part.arrays["position"]))
        self._holders["position"] = (geometry, "positions")
        order = _TOP_LINE_ORDER if style.on_top else _LINE_ORDER
        self._add_layer("main", three.LineSegments2, geometry, order + int(style.width))

    def _add_dots(self, style: DotStyle) -> None:
        """The "hidden" layer draws all dots through the surface, and the "main" layer those in front of it."""
        geometry = three.BufferGeometry(attributes=self._make_buffers())
        order = _TOP_DOT_ORDER if style.on_top else min(_DOT_ORDER + int(style.size), _LAST_DOT_ORDER)
        if style.hidden_opacity > 0:
            self._add_layer("hidden", three.Points, geometry, order)
        if not style.on_top:
            self._add_layer("main", three.Points, geometry, order)

    def _add_fill(self) -> None:
        geometry = three.BufferGeometry(attributes=self._make_buffers())
        for layer in "hidden", "main":
            self._add_layer(layer, three.Mesh, geometry, _WIRE_ORDER)

    def _add_surface(self) -> None:
        buffers = self._make_buffers()
        index = buffers.pop("index")
        wire = buffers.pop("wire", None)
        geometry = three.BufferGeometry(attributes=buffers, index=index)
        self._add_layer("main", three.Mesh, geometry, _SURFACE_ORDER)
        if "color" in buffers:
            self._add_layer("color", three.Mesh, geometry, _COLOR_ORDER)
        if wire is not None:
            edges = three.BufferGeometry(attributes={"position": buffers["position"]}, index=wire)
            self._add_layer("wire", three.LineSegments, edges, _WIRE_ORDER)

    def _make_buffers(self) -> dict[str, three.BufferAttribute]:
        buffers = {}
        for key, array in self.part.arrays.items():
            buffers[key] = three.BufferAttribute(self._staged(key, array), normalized=key == "color")
            self._holders[key] = (buffers[key], "array")
        return buffers

    def _add_layer(self, layer: str, object_type: Any, geometry: Any, order: int) -> None:
        name = self._name if layer == "main" else f"{self._name} {layer}"
        material = self._materials.of(self.part.style, layer)
        self.objects.append(object_type(geometry, material, name=name, renderOrder=order, frustumCulled=False))

    def _staged(self, key: str, array: NDArray[Any]) -> NDArray[Any]:
        """An array as the browser gets it."""
        if key == "position":
            return self._stage.place(array, np.float32)
        if key == "normal":
            return self._stage.turned(array, np.float32)
        return array


def _same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first is second or np.array_equal(first, second)
