"""The controls that look into one point of the surface."""

import numpy as np
from ipywidgets import HTML, BoundedIntText, FloatSlider, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, numbers, row
from subdivlab.lab.picture import parts
from subdivlab.lab.picture.glyphs import SECOND_DERIVATIVES
from subdivlab.lab.state.probing import probe, stencil
from subdivlab.lab.state.watched import FAILURES
from subdivlab.mesh.arrays import Reals

_MOST_WEIGHTS = 18


class ProbePanel(Panel):
    """A place on the limit surface, with its derivatives, curvatures and patch."""

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        return [
            row(self._checkbox("show_probe", "Probe the limit"), self._checkbox("show_patch", "Control points")),
            self._tie("face", IntSlider(description="Face")),
            *(self._tie(name, FloatSlider(description=name, max=1, step=0.01)) for name in "uv"),
            self.readout,
        ]

    def _refresh(self) -> None:
        self.controls["face"].max = max(self.state.face_count - 1, 0)
        try:
            self.readout.value = self._numbers() if self.state.show_probe else note("Click the surface to probe it.")
        except FAILURES as error:
            self.readout.value = note(str(error))

    def _tie(self, trait: str, control: Widget) -> Widget:
        """Moving a slider switches the probe on."""
        if trait in ("face", "u", "v"):
            self._on_value(trait, control, lambda _: setattr(self.state, "show_probe", True))
        return super()._tie(trait, control)

    def _numbers(self) -> str:
        at, patch = probe(self.state)
        if patch < 0:
            return note("This place is in a hole.")
        colors = {"du": parts.DU, "dv": parts.DV, "normals": parts.NORMAL, **SECOND_DERIVATIVES}
        rows = [["point", *_figures(at.points[0])]]
        for name, color in colors.items():
            label = f'<span style="color: {color}">■</span> {name.removesuffix("s")}'
            rows.append([label, *_figures(getattr(at, name)[0])])
        patches = self.state.surface.patches
        kind = patches.kind[patch]
        curvatures = f"Mean curvature {at.mean_curvature[0]:.4g}, Gaussian {at.gaussian_curvature[0]:.4g}."
        return numbers(rows) + note(curvatures) + note(f"Patch {patch}: {kind}, at depth {patches.depth[patch]}.")


class StencilPanel(Panel):
    """A refined vertex, and the weight that each cage vertex has in it."""

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        vertex = BoundedIntText(description="Vertex")
        return [
            heading("Stencil"),
            row(self._checkbox("show_stencil", "Show weights"), self._tie("fine_vertex", vertex)),
            self.readout,
        ]

    def _refresh(self) -> None:
        self.controls["fine_vertex"].max = len(self.state.refined.points) - 1
        try:
            self.readout.value = self._weights() if self.state.show_stencil else ""
        except FAILURES as error:
            self.readout.value = note(str(error))

    def _weights(self) -> str:
        vertices, weights = stencil(self.state)
        cells = [f"<b>{vertex}</b>&ensp;{weight:.4f}" for vertex, weight in zip(vertices, weights, strict=True)]
        table = numbers(cells[start : start + 3] for start in range(0, min(len(cells), _MOST_WEIGHTS), 3))
        return table + note(
            f"{len(cells)} weights, which add up to {weights.sum():.4g}. Click the surface for another."
        )


def _figures(vector: Reals) -> list[str]:
    """Four decimals at ordinary sizes, and otherwise five digits."""
    largest = np.abs(vector).max()
    form = "z.4f" if 0.01 <= largest < 1e4 else "z.5g"
    return [format(value, form) for value in np.where(np.abs(vector) < 1e-7 * largest, 0.0, vector)]
