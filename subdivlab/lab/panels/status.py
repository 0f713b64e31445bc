"""Counts, timing and messages."""

from ipywidgets import HTML, Widget

from subdivlab import Mesh
from subdivlab.lab.panels.message import MessagePanel
from subdivlab.lab.panels.panel import Panel, note
from subdivlab.lab.picture.cage import non_manifold_edges
from subdivlab.lab.picture.images import texture_of
from subdivlab.lab.state.state import State, refinement_of
from subdivlab.mesh.mesh import layout_of
from subdivlab.text import counted


class StatusPanel(Panel):
    """How large the meshes are, where the last update's time went, and why a change was refused."""

    def __init__(self, state: State, brief: bool = False) -> None:
        self._brief = brief
        super().__init__(state)

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        self.message = MessagePanel(self.state)
        return [self.message, self.readout]

    def _refresh(self) -> None:
        state = self.state
        if state.level == 0:
            lines = [f"{_counts(state.refined)}."]
        else:
            lines = [f"Cage: {_counts(state.cage)}. Level {state.level}: {_counts(state.refined)}."]
        if not self._brief:
            total, compiling, kernels, transfer = (f"{seconds * 1e3:,.1f}" for seconds in state.timing)
            lines.append(f"Last update {total} ms: compile {compiling}, kernels {kernels}, transfer {transfer}.")
        faults = refinement_of(state).cached("non-manifold edge count", lambda: len(non_manifold_edges(state.cage)))
        if faults:
            lines.append(f"{counted(faults, 'non-manifold edge')}, marked in red. They are always sharp.")
        if state.coloring == "material":
            textured = [material for material in state.cage.asset.materials if material.texture]
            unread = [str(material.texture) for material in textured if texture_of(material) is None]
            if unread:
                lines.append(f"{counted(len(unread), 'texture')} cannot be read, such as {unread[0]}.")
        self.readout.value = "".join(note(line) for line in lines)


def _counts(mesh: Mesh) -> str:
    vertices = counted(len(mesh.points), "vertex", "vertices")
    faces = counted(layout_of(mesh).face_count, "face")
    return f"{vertices}, {faces}"
