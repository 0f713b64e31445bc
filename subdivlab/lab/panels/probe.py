"""The controls that look into one point of the surface."""

import numpy as np
from ipywidgets import HTML, BoundedIntText, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, number_table, row
from subdivlab.lab.panels.slider import Slider
from subdivlab.lab.picture import colors
from subdivlab.lab.state.readouts import probe, stencil
from subdivlab.lab.state.refusals import FAILURES
from subdivlab.mesh.arrays import Reals

_MOST_WEIGHTS = 18
_WEIGHTS_PER_ROW = 3
_ROUNDING = 1e-7  # of a vector's length, or of the model's size: a coordinate below this is shown as 0


class ProbePanel(Panel):
    """A place on the limit surface, with its derivatives, curvatures and patch."""

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        return [
            row(
                _probing_checkbox(self, "show_probe", "Probe the limit"), self._checkbox("show_patch", "Control points")
            ),
            self._place_slider("face", IntSlider(description="Face")),
            self._place_slider("u", Slider("u", np.linspace(0, 1, 101))),
            self._place_slider("v", Slider("v", np.linspace(0, 1, 101))),
            self.readout,
        ]

    def _place_slider(self, trait: str, slider: Widget) -> Widget:
        """Tie a slider that also switches the probe on when it is moved."""
        self._on_value(trait, slider, lambda _: setattr(self.state, "show_probe", True))
        return self._tie(trait, slider)

    def _refresh(self) -> None:
        self.controls["face"].max = max(self.state.face_count - 1, 0)
        try:
            self.readout.value = (
                self._describe() if self.state.show_probe else note("Choose Probe, and click the surface.")
            )
        except FAILURES as error:
            self.readout.value = note(str(error))

    def _describe(self) -> str:
        at, patch, is_extraordinary = probe(self.state)
        if patch < 0:
            return note("This place is in a hole.")
        vectors = [("du", colors.DU, at.du), ("dv", colors.DV, at.dv), ("normal", colors.NORMAL, at.normals)]
        if is_extraordinary:
            curvature = "This is an extraordinary vertex: it has no curvature, and du and dv give only directions."
        else:
            vectors += [(name, color, getattr(at, name)) for name, color in colors.SECOND_DERIVATIVES.items()]
            curvature = f"Mean curvature {at.mean_curvature[0]:.4g}, Gaussian {at.gaussian_curvature[0]:.4g}."
        rows = [["point", *_formatted(at.points[0], self.state.size)]]
        for name, color, vector in vectors:
            is_rounding = np.abs(vector[0]) < _ROUNDING * np.abs([at.du, at.dv]).max()
            numbers = _formatted(vector[0] if name == "normal" else np.where(is_rounding, 0, vector[0]))
            rows.append([f'<span style="color: {color}">■</span> {name}', *numbers])
        patches = self.state.surface.patches
        kind = f"Patch {patch}: {patches.kind[patch]}, at depth {patches.depth[patch]}."
        return number_table(rows) + note(curvature) + note(kind)


class StencilPanel(Panel):
    """A refined vertex, and the weight that each cage vertex has in it."""

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        vertex = BoundedIntText(description="Vertex")
        return [
            heading("Stencil"),
            row(_probing_checkbox(self, "show_stencil", "Show weights"), self._tie("fine_vertex", vertex)),
            self.readout,
        ]

    def _refresh(self) -> None:
        self.controls["fine_vertex"].max = len(self.state.refined.points) - 1
        try:
            self.readout.value = self._describe() if self.state.show_stencil else ""
        except FAILURES as error:
            self.readout.value = note(str(error))

    def _describe(self) -> str:
        vertices, weights = stencil(self.state)
        cells = [f"<b>{vertex}</b>&ensp;{weight:.4f}" for vertex, weight in zip(vertices, weights, strict=True)]
        listed = cells[:_MOST_WEIGHTS]
        rows = [listed[start : start + _WEIGHTS_PER_ROW] for start in range(0, len(listed), _WEIGHTS_PER_ROW)]
        summary = f"{len(cells)} weights, which add up to {weights.sum():.4g}."
        return number_table(rows) + note(summary)


def _probing_checkbox(panel: Panel, trait: str, label: str) -> Widget:
    """A checkbox that also takes up the probe tool when it is ticked."""

    def take_probe(is_ticked: bool) -> None:
        if is_ticked:
            panel.state.tool = "probe"

    return panel._on_value(trait, panel._checkbox(trait, label), take_probe)


def _formatted(vector: Reals, model_size: float = np.inf) -> list[str]:
    """Each coordinate, to four decimals at ordinary sizes and otherwise to five digits.

    For a point, pass `model_size`: a model far out along x still has a y and a z that are more than rounding.
    """
    largest = np.abs(vector).max()
    is_rounding = np.abs(vector) < _ROUNDING * min(largest, model_size)
    form = "z.4f" if 0.01 <= largest < 1e4 else "z.5g"
    return [format(value, form) for value in np.where(is_rounding, 0.0, vector)]
