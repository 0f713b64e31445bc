"""The methods of a state that move vertices and set sharpness. They work at any `edit_level`, and obey `symmetry`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab import MeshError
from subdivlab.lab.geometry import AXES, unit
from subdivlab.lab.state import changes
from subdivlab.lab.state.selection import Selection, edges_of, selection_at, selection_of
from subdivlab.lab.state.symmetry import NO_PARTNER, both_sides, partners_of, reflected
from subdivlab.mesh.arrays import Reals, finite, marked, one_of

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State

LOCKS = (*AXES, "normal")  # the directions that a move, a turn or a scaling can be held to

_ROUNDING = 1e-6  # a sum that is this share of its terms counts as 0


class Grasp:
    """Some vertices as they were when a change began. Each call starts from there, and all are one step to undo.

    Under symmetry, a vertex's partner follows it. If both are grasped, the one on the side of `anchor` leads.
    """

    def __init__(self, state: State, selection: Selection, anchor: Reals | None = None, gesture: object = None) -> None:
        if not selection:
            raise MeshError("Select something first.")
        self._state = state
        self._vertices = selection.vertices
        self._gesture = object() if gesture is None else gesture
        self._symmetry = state.symmetry
        self._start = state.handles.points[self._vertices].astype(float)
        self.centre: Reals = self._start.mean(axis=0)
        if self._symmetry:
            self._pair_up(self._symmetry, self.centre if anchor is None else anchor)

    def move(self, offset: Reals) -> None:
        self.put(self._start + offset)

    def turn(self, radians: float, direction: Reals) -> None:
        """Counter-clockwise about a unit vector through the centre, by Rodrigues' formula."""
        arms = self._start - self.centre
        sideways = np.cross(direction, arms)
        self.put(self._start + np.sin(radians) * sideways + (1 - np.cos(radians)) * np.cross(direction, sideways))

    def scale(self, factor: float, direction: Reals | None) -> None:
        """From the centre: along a unit vector, or else alike in all directions."""
        arms = self._start - self.centre
        if direction is not None:
            arms = np.outer(arms @ direction, direction)
        self.put(self._start + (factor - 1) * arms)

    def put(self, positions: Reals) -> None:
        """Give the vertices (n, 3) new positions."""
        state = self._state
        vertices = self._vertices
        if self._symmetry:
            on_plane = self._partners == vertices
            positions = np.where(on_plane[:, None], (positions + reflected(positions, self._symmetry)) / 2, positions)
            vertices = np.concatenate([vertices[~self._follows], self._partners[self._leads]])
            positions = np.concatenate([positions[~self._follows], reflected(positions[self._leads], self._symmetry)])
        if state.edit_level == 0:
            cage = changes.placed(state.cage, vertices, positions)
        else:
            cage = changes.shifted(state.cage, state.edit_level, vertices, positions - state.handles.points[vertices])
        state.edit(cage, gesture=self._gesture)

    def _pair_up(self, symmetry: str, anchor: Reals) -> None:
        points = self._state.handles.points
        axis = AXES.index(symmetry)
        self._partners = partners_of(points, self._vertices, symmetry)
        has_partner = (self._partners != NO_PARTNER) & (self._partners != self._vertices)
        partner_is_grasped = has_partner & marked(self._vertices, len(points))[self._partners]
        on_far_side = (self._start[:, axis] < 0) != (anchor[axis] < 0)
        self._follows = partner_is_grasped & on_far_side
        self._leads = has_partner & ~self._follows


def direction_of(state: State, axis: str | ArrayLike) -> Reals:
    """A unit vector, from one of `LOCKS` or from any vector. "normal" is that of the faces at the selection."""
    if not isinstance(axis, str):
        vector = _vector(axis, "axis")
    else:
        one_of(axis, LOCKS, "axis")
        vector = _area_vector(state) if axis == "normal" else np.eye(3)[AXES.index(axis)]
    if not vector.any():
        raise MeshError("The axis has no direction. A selection that faces all ways has no normal.")
    return unit(vector)


def move(state: State, offset: ArrayLike) -> None:
    """Add (x, y, z) to the selection's vertices."""
    with state.changing():
        Grasp(state, state.selected).move(_vector(offset, "offset"))


def turn(state: State, degrees: float, axis: str | ArrayLike) -> None:
    """Turn the selection counter-clockwise about its centre. `axis` is "x", "y", "z", "normal" or a vector."""
    with state.changing():
        Grasp(state, state.selected).turn(np.radians(degrees), direction_of(state, axis))


def scale(state: State, factor: float, axis: str | ArrayLike | None = None) -> None:
    """Scale the selection from its centre: in all directions, or along an `axis` as for `turn`."""
    with state.changing():
        Grasp(state, state.selected).scale(factor, None if axis is None else direction_of(state, axis))


def move_vertex(state: State, index: int, position: ArrayLike, *, gesture: object = None) -> None:
    """Put a vertex of `handles` at `position`, (x, y, z).

    At an `edit_level` past 0, this makes a hierarchical edit.
    Moves in a row with an equal `gesture` are undone as one.
    """
    with state.changing():
        vertex = selection_of(state.handles, state.edit_level, "vertices", operator.index(index))
        Grasp(state, vertex, gesture=gesture).put(_vector(position, "position")[None])


def centre_at(state: State, position: ArrayLike) -> None:
    """Move the selection so that its centre is at `position`."""
    grasp = Grasp(state, state.selected)
    arms = state.handles.points[state.selected.vertices] - grasp.centre
    grasp.put(_vector(position, "position") + arms)


def sharpen(state: State, where: Any, sharpness: float, *, gesture: object = None) -> None:
    """Set the sharpness of a vertex of `handles`, or of the edge between two. 10 or more is infinite."""
    with state.changing():
        _sharpen(state, selection_at(state.handles, state.edit_level, where), sharpness, gesture)


def crease(state: State, sharpness: float = 10.0, *, gesture: object = None) -> None:
    """Set the sharpness of the selected vertices or edges, or of the outline of the selected faces."""
    with state.changing():
        _sharpen(state, state.selected, sharpness, gesture)


def _sharpen(state: State, selection: Selection, sharpness: float, gesture: object) -> None:
    if not selection:
        raise MeshError("Select some vertices, edges or faces to sharpen.")
    selection = both_sides(state.handles, selection, state.symmetry)
    creases: changes.Creases = {}
    corners: changes.Corners = {}
    if selection.kind == "vertices":
        corners = dict.fromkeys(selection.vertex_tuple, sharpness)
    else:
        edges = edges_of(state.handles, selection, outline=True)
        if len(edges) == 0:
            raise MeshError("These faces have no outline to sharpen. Select their edges instead.")
        creases = dict.fromkeys(map(tuple, edges.tolist()), sharpness)
    state.edit(changes.sharpened(state.cage, state.edit_level, creases, corners), gesture=gesture)


def _area_vector(state: State) -> Reals:
    """The sum of the selected faces' normals, weighted by area. Vertices and edges stand for the faces round them."""
    selection = state.selected
    polygons = state.handles.polygons
    if selection.kind == "faces":
        faces = polygons.take(selection.elements)
    else:
        touching = marked(selection.vertices, len(state.handles.points))[polygons.corners]
        faces = polygons.take(np.unique(polygons.face_of[touching]))
    tails = state.handles.points[faces.corners] - state.position
    crosses = np.cross(tails, faces.at_next(tails))
    total = crosses.sum(axis=0)
    cancels = np.linalg.norm(total) <= _ROUNDING * np.abs(crosses).sum()
    return np.zeros(3) if cancels else total


def _vector(given: ArrayLike, name: str) -> Reals:
    vector = finite(given, name, "coordinate")
    if vector.shape != (3,):
        raise MeshError(f"{name} must be (x, y, z), not an array of shape {vector.shape}.")
    return vector
