"""The controls that change the cage."""

import math
from functools import partial

from ipywidgets import HTML, FloatSlider, FloatText, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.mesh.rules import INFINITE
from subdivlab.text import counted


class EditPanel(Panel):
    """The selection's position and sharpness, the level to edit at, and undo."""

    def _build(self) -> list[Widget]:
        state, self._selected, self._edits = self.state, HTML(), HTML()
        boxes = [FloatText(description=axis, style={"description_width": "12px"}) for axis in "xyz"]
        sharpness = FloatSlider(
            description="Sharpness", max=INFINITE, step=0.1, readout_format=".1f", tooltip="10 is infinite"
        )
        return [
            heading("Selection"),
            self._selected,
            row(*(self._on_value(box.description, box, partial(self._type, axis)) for axis, box in enumerate(boxes))),
            self._tie("sharpness", sharpness),
            heading("Hierarchical edits"),
            self._tie("edit_level", IntSlider(description="Edit level")),
            self._edits,
            heading("History"),
            row(
                self._button("Undo", state.undo, icon="undo"),
                self._button("Redo", state.redo, icon="repeat"),
                self._button("Reset", state.reset, tooltip="Back to the cage as it was opened. This can be undone."),
            ),
            self._button("Triangulate", self._triangulate, tooltip="Cut all faces into triangles, as Loop needs"),
        ]

    def _refresh(self) -> None:
        state, controls = self.state, self.controls
        self._selected.value = note(self._describe())
        order = math.floor(math.log10(state.size))  # positions show to a ten-thousandth of that
        for axis, value in zip("xyz", state.position or (0, 0, 0), strict=True):
            controls[axis].disabled = state.position is None
            controls[axis].step = 10.0 ** (order - 1)
            if controls[axis].value != value:
                controls[axis].value = round(value, 4 - order)
        controls["sharpness"].disabled = not state.selection
        controls["edit_level"].max = max(state.level, 1)
        controls["Undo"].disabled, controls["Redo"].disabled = not state.can_undo, not state.can_redo
        controls["Triangulate"].disabled = state.cage.polygons.size == 3
        advice = "Dragging adds detail at this level." if state.edit_level else "Raise it to drag finer vertices."
        edits = state.cage.edits
        self._edits.value = note(f"{advice} {counted(len(edits), 'edit')} so far." if edits else advice)

    def _describe(self) -> str:
        selection = self.state.selection
        if not selection:
            return "Drag a vertex, or click a vertex or an edge."
        name = f"Vertex {selection[0]}" if len(selection) == 1 else f"Edge {selection[0]}–{selection[1]}"
        return f"{name} of level {self.state.edit_level}."

    def _type(self, axis: int, value: float) -> None:
        if position := self.state.position:
            self.state.position = (*position[:axis], value, *position[axis + 1 :])

    def _triangulate(self) -> None:
        self.state.cage = self.state.cage.triangulated()
