"""What is selected in a mesh: nothing, a vertex or an edge."""

import operator
from typing import Any

import numpy as np

from subdivlab import Mesh, MeshError
from subdivlab.mesh.mesh import layout_of

Selection = tuple[int, ...]  # (), (vertex,), or the two vertices of an edge


def checked_selection(where: Any, mesh: Mesh, level: int) -> Selection:
    """None, a vertex or a pair of vertices as a selection in `mesh`, which is the cage at `level`."""
    if where is None:
        return ()
    selection = tuple(operator.index(vertex) for vertex in np.atleast_1d(where))
    if not exists(mesh, selection):
        what = f"vertex {selection[0]}" if len(selection) == 1 else f"edge {selection}"
        raise MeshError(f"There is no {what} at level {level}, whose vertices run from 0 to {len(mesh.points) - 1}.")
    return selection


def exists(mesh: Mesh, selection: Selection) -> bool:
    """Whether a mesh has that vertex or edge."""
    if not all(0 <= vertex < len(mesh.points) for vertex in selection):
        return False
    if len(selection) == 2:
        return _edge_number(mesh, selection) >= 0
    return len(selection) < 2


def position_of(mesh: Mesh, selection: Selection) -> tuple[float, ...] | None:
    """The selected vertex's (x, y, z). An edge has none."""
    if len(selection) != 1:
        return None
    return tuple(mesh.points[selection[0]].tolist())


def sharpness_of(mesh: Mesh, selection: Selection) -> float:
    """The sharpness that the selected vertex or edge is tagged with."""
    if not selection or not layout_of(mesh).tagged:
        return 0.0
    structure = layout_of(mesh).structure
    if len(selection) == 1:
        return float(structure.vertex_tags[selection[0]])
    return float(structure.edge_tags[_edge_number(mesh, selection)])


def _edge_number(mesh: Mesh, ends: Selection) -> int:
    """The edge between two vertices, or -1."""
    return int(layout_of(mesh).structure.surface.find_edges(np.array([ends]))[0])
