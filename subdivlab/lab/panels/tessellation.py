"""The controls of the adaptive tessellation, and of displacement."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from ipywidgets import HTML, Checkbox, Widget

from subdivlab import Mesh
from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.lab.panels.picker import FilePicker
from subdivlab.lab.panels.slider import Slider
from subdivlab.lab.picture.paint import has_uv, needs_limit
from subdivlab.lab.state.changes import with_uv_on_each_face
from subdivlab.lab.state.refusals import FAILURES, Refusal
from subdivlab.lab.state.tessellation import DEFAULT_TOLERANCE
from subdivlab.mesh.mesh import layout_of
from subdivlab.tessellate.texture import Texture
from subdivlab.text import counted

_IMAGE_ENDINGS = ("png", "jpg", "jpeg", "tif", "tiff", "exr")
_FIRST_HEIGHT = 0.03  # of the model's size
_FIRST_TOLERANCE = 0.004  # a photograph's noise may take a million triangles at a finer one


class TessellationPanel(Panel):
    """A tolerance with the triangles that it takes, and an image that displaces the surface."""

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        self.picker = FilePicker(self.state, lambda: _IMAGE_ENDINGS, self._displace_by)
        adaptive = Checkbox(description="Adaptive", indent=False)
        tolerance = Slider("Tolerance", np.geomspace(1e-4, 1e-1, 31), tooltip="As a share of the cage's longest side")
        tolerance.value = DEFAULT_TOLERANCE
        height = Slider("Height", np.linspace(-0.2, 0.2, 81).round(3), tooltip="As a share of the model's size")
        return [
            heading("Triangles on the limit surface"),
            row(self._on_value("adaptive", adaptive, self._switch), self._checkbox("show_wireframe", "Wireframe")),
            self._on_value("tolerance", tolerance, partial(setattr, self.state, "tolerance")),
            self.readout,
            heading("Displace by an image"),
            self.picker,
            self._on_value("height", height, self._set_height),
            self._button("No displacement", partial(setattr, self.state, "displacement", None)),
        ]

    def _refresh(self) -> None:
        state = self.state
        self.controls["adaptive"].value = state.tolerance is not None
        if state.tolerance is not None:
            self.controls["tolerance"].value = state.tolerance
        is_image = isinstance(state.displacement, Texture)
        self.controls["height"].disabled = not is_image
        self.controls["height"].value = state.displacement.scale / state.size if is_image else 0
        self.controls["No displacement"].disabled = state.displacement is None
        try:
            self.readout.value = note(self._describe())
        except FAILURES as error:
            self.readout.value = note(str(error))

    def _describe(self) -> str:
        state = self.state
        uniform = f"Level {state.level} has {counted(_triangle_count(state.refined), 'triangle')}."
        if state.tessellation is None:
            return uniform
        hidden = " Choose another colouring to see them." if needs_limit(state.refined, state.coloring) else ""
        return f"{counted(_triangle_count(state.tessellation), 'triangle')}. {uniform}{hidden}"

    def _switch(self, is_on: bool) -> None:
        self.state.tolerance = self.controls["tolerance"].value if is_on else None

    def _displace_by(self, path: Path) -> None:
        state = self.state
        values = Texture(path).values
        if path.suffix.lower() != ".exr":  # maps of vectors come as EXR. Any other picture's brightness is a height
            values = values.mean(axis=2)
        if not has_uv(state.cage):
            remedies = {"Put the whole image on each face": partial(self._displace_each_face_by, path)}
            raise Refusal("The cage has no texture coordinates.", remedies)
        with state.changing():
            state.displacement = Texture(values, scale=_FIRST_HEIGHT * state.size)
            state.tolerance = max(self.controls["tolerance"].value, _FIRST_TOLERANCE)

    def _displace_each_face_by(self, path: Path) -> None:
        self.state.edit(with_uv_on_each_face(self.state.cage))
        self._displace_by(path)

    def _set_height(self, share: float) -> None:
        old = self.state.displacement
        if isinstance(old, Texture):
            self.state.displacement = Texture(old.values, share * self.state.size, old.offset, old.attribute)


def _triangle_count(mesh: Mesh) -> int:
    """A face of n sides makes n - 2."""
    layout = layout_of(mesh)
    return layout.corner_count - 2 * layout.face_count
