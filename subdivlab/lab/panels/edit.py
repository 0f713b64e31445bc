"""The controls that change the cage."""

import math
from functools import partial

import numpy as np
from ipywidgets import HTML, FloatText, IntSlider, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.lab.panels.slider import Slider
from subdivlab.lab.state.modelling import MAKE_CAGE
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.text import counted

_POSITION_DECIMALS = 4  # for a model whose size is from 1 to 10


class EditPanel(Panel):
    """The selection's position and sharpness, the operations on it, and the level to edit at."""

    def _build(self) -> list[Widget]:
        state = self.state
        self._selection_note = HTML()
        self._edits_note = HTML()
        coordinates = []
        for axis, name in enumerate("xyz"):
            box = FloatText(description=name, style={"description_width": "12px"})
            coordinates.append(self._on_value(name, box, partial(self._set_coordinate, axis)))
        return [
            self._selection_note,
            row(*coordinates),
            self._tie("sharpness", Slider("Sharpness", np.linspace(0, INFINITE, 101), tooltip="10 is infinite")),
            heading("Operations"),
            *self._operations(),
            self._tie(
                "amount", Slider("Amount", np.linspace(0.05, 0.95, 19), tooltip="For Extrude, Inset and Cut loop")
            ),
            heading("Hierarchical edits"),
            self._tie("edit_level", IntSlider(description="Edit level")),
            self._edits_note,
            self._button(MAKE_CAGE, state.make_cage, tooltip="The edit level, or the level on show if that is 0"),
            heading("History"),
            row(
                self._button("Undo", state.undo, icon="undo", tooltip="Ctrl+Z"),
                self._button("Redo", state.redo, icon="repeat", tooltip="Ctrl+Shift+Z"),
                self._button("Reset", state.reset, tooltip="Back to the cage as it was opened. This can be undone."),
            ),
        ]

    def _operations(self) -> list[Widget]:
        state = self.state
        return [
            row(
                self._button("Extrude", state.extrude, tooltip="Pull the selected faces out (E)"),
                self._button("Inset", state.inset, tooltip="Shrink the selected faces inside a new band (I)"),
                self._button("Cut loop", state.cut_loop, tooltip="Add an edge loop across the selected edge (C)"),
            ),
            row(
                self._button("Delete", state.delete, tooltip="Remove the selected faces (Delete)"),
                self._button("Fill", state.fill, tooltip="Close the openings at the selection, or all of them (F)"),
                self._button("Bridge", state.bridge, tooltip="Join two selected faces with a tube"),
            ),
            row(
                self._button("Crease", state.crease, tooltip="Make the selection infinitely sharp"),
                self._button("Mirror", state.mirror, tooltip="Add the cage's mirror image"),
                self._button("Triangulate", state.triangulate, tooltip="Cut all faces into triangles, as Loop needs"),
            ),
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
        selection = self.state.selected
        if not selection:
            return "Click a vertex, an edge or a face."
        return f"{str(selection).capitalize()} of level {selection.level}."

    def _describe_edits(self) -> str:
        advice = "Dragging adds detail at this level." if self.state.edit_level else "Raise it to drag finer vertices."
        edits = self.state.cage.edits
        return f"{advice} {counted(len(edits), 'edit')} so far." if edits else advice

    def _set_coordinate(self, axis: int, value: float) -> None:
        if self.state.position is not None:
            position = list(self.state.position)
            position[axis] = value
            self.state.position = tuple(position)
