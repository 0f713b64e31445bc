"""Marks for the selection, for the axis that drags keep to, and for the plane of symmetry."""

import numpy as np

from subdivlab import MeshError
from subdivlab.lab.geometry import AXES, bounds
from subdivlab.lab.picture import colors
from subdivlab.lab.picture.parts import DotStyle, FillStyle, LineStyle, Part, Picture
from subdivlab.lab.state.moving import direction_of
from subdivlab.lab.state.selection import edges_of
from subdivlab.lab.state.state import State, refinement_of
from subdivlab.model.triangles import triangle_corners

_FEW = 30  # selected elements, past which they are drawn finer
_LOCK_LENGTH = 0.8  # to each side, of the model's size
_PLANE_MARGIN = 0.12  # of the model's size
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def add_selection(picture: Picture, state: State) -> None:
    """input.js looks for the parts "selection" and "selected faces", to tell whether a press is on them."""
    selection = state.selected
    mesh = state.handles
    are_few = len(selection) <= _FEW
    if selection.kind == "vertices":
        style = DotStyle(colors.SELECTED, size=14 if are_few else 9, hidden_opacity=1)
        picture.add("selection", style, mesh.points[selection.elements])
        return
    edges = refinement_of(state).cached("selected edges", lambda: edges_of(mesh, selection), [selection])
    width = 4.5 if are_few and selection.kind == "edges" else 2.5
    picture.add("selection", LineStyle(colors.SELECTED, width, on_top=True), mesh.points[edges])
    if selection.kind == "faces":
        faces = mesh.polygons.take(selection.elements)
        corners = faces.corners[triangle_corners(mesh.points, faces)]
        picture.parts["selected faces"] = Part(FillStyle(colors.SELECTED), {"position": mesh.points[corners.ravel()]})


def add_lock(picture: Picture, state: State) -> None:
    """A line through the selection, along the axis."""
    assert state.lock
    try:
        reach = _LOCK_LENGTH * state.size * direction_of(state, state.lock)
    except MeshError:  # the selection has no normal, which a drag will say
        return
    line = np.array(state.position) + np.array([[-reach, reach]])
    picture.add("lock", LineStyle(colors.LOCKS[state.lock], width=1.5, on_top=True), line)


def add_symmetry_plane(picture: Picture, state: State) -> None:
    """A frame in that plane, a little larger than the cage."""
    low, high = bounds(state.cage.points) + _PLANE_MARGIN * state.size * np.array([[-1], [1]])
    across = np.array(AXES) != state.symmetry
    corners = np.zeros((len(_SQUARE), 3))
    corners[:, across] = low[across] + _SQUARE * (high - low)[across]
    sides = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
    picture.add("symmetry", LineStyle(colors.SYMMETRY, width=1.2), sides)
