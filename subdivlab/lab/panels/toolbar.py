"""The controls that say what the mouse does."""

from ipywidgets import HTML, Dropdown, HBox, ToggleButton, ToggleButtons, Widget

from subdivlab.lab.geometry import AXES
from subdivlab.lab.panels.panel import Panel, note
from subdivlab.lab.state.moving import LOCKS
from subdivlab.lab.state.options import TOOLS
from subdivlab.lab.state.selection import KINDS
from subdivlab.lab.state.state import State
from subdivlab.lab.view.keys import TOOL_KEYS
from subdivlab.lab.view.view import View

_HINTS = {
    "select": "Click, drag a box, or double-click for a loop. Shift adds. Alt and a drag turns the view.",
    "move": "Click to select. Drag a vertex or the selection to move it, or elsewhere to turn the view.",
    "turn": "Click to select. Drag the selection round its centre, or elsewhere to turn the view.",
    "scale": "Click to select. Drag the selection from or to its centre, or elsewhere to turn the view.",
    "probe": "Click the surface to evaluate it there. Drag to turn the view.",
}


class Toolbar(Panel):
    """The tool, what it picks, the axis lock and the symmetry. With a view, a button fits its camera."""

    _follows_only = ("tool", "picks", "adding", "lock", "symmetry", "show_cage")

    def __init__(self, state: State, view: View | None = None) -> None:
        self._view = view
        super().__init__(state)
        self.add_class("sl-toolbar")

    def _build(self) -> list[Widget]:
        tools = ToggleButtons(
            options={tool.capitalize(): tool for tool in TOOLS},
            tooltips=[f"{tool.capitalize()} ({TOOL_KEYS[tool].upper()})" for tool in TOOLS],
        )
        picks = {"Pick any": None} | {kind.capitalize(): kind for kind in KINDS}
        locks = {"Any axis": None} | {(f"Only {lock}" if lock in AXES else "Normal"): lock for lock in LOCKS}
        symmetries = {"No mirror": None} | {f"Mirror {axis}": axis for axis in AXES}
        controls = [
            self._tie("tool", tools),
            self._tie("picks", Dropdown(options=picks, tooltip="What a click or a box selects (0, 1, 2, 3)")),
            self._tie("adding", ToggleButton(icon="plus", tooltip="Add to the selection, as Shift does")),
            self._tie("lock", Dropdown(options=locks, tooltip="The axis that drags keep to (X, Y, Z, N)")),
            self._tie("symmetry", Dropdown(options=symmetries, tooltip="Change both sides of the model alike")),
        ]
        if self._view:
            controls.append(self._button("", self._view.refit, icon="expand", tooltip="Fit the camera (Home)"))
        self._hint = HTML()
        return [HBox(controls).add_class("sl-bar"), self._hint]

    def _refresh(self) -> None:
        state = self.state
        is_blind = state.tool != "probe" and not state.show_cage
        self._hint.value = note("The cage is hidden, so clicks probe the surface." if is_blind else _HINTS[state.tool])
