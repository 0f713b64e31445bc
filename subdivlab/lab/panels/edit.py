"""The controls that change the cage."""

import math
from functools import partial

from ipywidgets import HTML, FloatSlider, FloatText, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.text import counted

_POSITION_DECIMALS = 4  # for a model whose size is from 1 to 10


class EditPanel(Panel):
    """The selection's position and sharpness, the level to edit at, and undo."""

    def _build(self) -> list[Widget]:
        state = self.state
        self._selection_note = HTML()
        self._edits_note = HTML()
        coordinates = []
        for axis, name in enumerate("xyz"):
            box = FloatText(description=name, style={"description_width": "12px"})
            coordinates.append(self._on_value(name, box, partial(self._set_coordinate, axis)))
        sharpness = FloatSlider(
            description="Sharpness", max=INFINITE, step=0.1, readout_format=".1f", tooltip="10 is infinite"
        )
        return [
            heading("Selection"),
            self._selection_note,
            row(*coordinates),
            self._tie("sharpness", sharpness),
            heading("Hierarchical edits"),
            self._tie("edit_level", IntSlider(description="Edit level")),
            self._edits_note,
            heading("History"),
            row(
                self._button("Undo", state.undo, icon="undo"),
                self._button("Redo", state.redo, icon="repeat"),
                self._button("Reset", state.reset, tooltip="Back to the cage as it was opened. This can be undone."),
            ),
            self._button("Triangulate", self._triangulate, tooltip="Cut all faces into triangles, as Loop needs"),
        ]

    def _refresh(self) -> None:
        state = self.state
        self._selection_note.value = note(self._describe_selection())
        self._show_position()
        self.controls["sharpness"].disabled = not state.selection
        self.controls["edit_level"].max = max(state.level, 1)
        self.controls["Undo"].disabled = not state.can_undo
        self.controls["Redo"].disabled = not state.can_redo
        self.controls["Triangulate"].disabled = state.cage.polygons.size == 3
        self._edits_note.value = note(self._describe_edits())

    def _show_position(self) -> None:
        """The boxes' step and rounding follow the model's size."""
        position = self.state.position
        power_of_ten = math.floor(math.log10(self.state.size))
        for name, value in zip("xyz", position or (0, 0, 0), strict=True):
            box = self.controls[name]
            box.disabled = position is None
            box.step = 10.0 ** (power_of_ten - 1)
            if box.value != value:  # a number that the user typed keeps all its digits
                box.value = round(value, _POSITION_DECIMALS - power_of_ten)

    def _describe_selection(self) -> str:
        selection = self.state.selection
        if not selection:
            return "Drag a vertex, or click a vertex or an edge."
        name = f"Vertex {selection[0]}" if len(selection) == 1 else f"Edge {selection[0]}–{selection[1]}"
        return f"{name} of level {self.state.edit_level}."

    def _describe_edits(self) -> str:
        advice = "Dragging adds detail at this level." if self.state.edit_level else "Raise it to drag finer vertices."
        edits = self.state.cage.edits
        return f"{advice} {counted(len(edits), 'edit')} so far." if edits else advice

    def _set_coordinate(self, axis: int, value: float) -> None:
        if self.state.position is not None:
            position = list(self.state.position)
            position[axis] = value
            self.state.position = tuple(position)

    def _triangulate(self) -> None:
        self.state.cage = self.state.cage.triangulated()
