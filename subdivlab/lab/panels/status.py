"""Counts, timing and messages."""

from html import escape

from ipywidgets import HTML, Widget

from subdivlab.lab.panels.panel import Panel, note
from subdivlab.lab.picture.cage import non_manifold
from subdivlab.lab.state.state import State
from subdivlab.mesh.mesh import Mesh
from subdivlab.text import counted


class StatusPanel(Panel):
    """How large the meshes are, where the last update's time went, and why a change was refused."""

    def __init__(self, state: State, brief: bool = False) -> None:
        self._brief = brief
        super().__init__(state)

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        return [self.readout]

    def _refresh(self) -> None:
        state = self.state
        total, compiling, kernels, transfer = (f"{seconds * 1e3:,.1f}" for seconds in state.timing)
        refined = f"Level {state.level}: {_counts(state.refined)}."
        lines = [f"Cage: {_counts(state.cage)}. {refined}" if state.level else f"{_counts(state.refined)}."]
        if not self._brief:
            lines.append(f"Last update {total} ms: compile {compiling}, kernels {kernels}, transfer {transfer}.")
        if faulty := state.refinement.keep(non_manifold, lambda: len(non_manifold(state.cage)[0])):
            lines.append(f"{counted(faulty, 'non-manifold edge')}, marked in red. They are always sharp.")
        message = f'<div class="sl-message" role="alert">{escape(state.message)}</div>' if state.message else ""
        self.readout.value = message + "".join(map(note, lines))


def _counts(mesh: Mesh) -> str:
    return f"{counted(len(mesh.points), 'vertex', 'vertices')}, {counted(mesh.layout.face_count, 'face')}"
