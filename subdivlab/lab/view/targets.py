"""Which of a state's elements a gesture points at."""

from __future__ import annotations

import numpy as np

from subdivlab import Mesh, model
from subdivlab.lab.picture.surface import triangles_of
from subdivlab.lab.picture.viewpoint import StageTransform
from subdivlab.lab.state.selection import NOTHING, Selection, edges_of, selection_of
from subdivlab.lab.state.state import State, refinement_of
from subdivlab.lab.view.input import Gesture, Pointer
from subdivlab.lab.view.picking import edge_near, edges_seen, first_hit
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.model.triangles import triangle_corners

_EDGE_REACH = 5  # pixels, where a click may as well mean a face
_WIDE_EDGE_REACH = 14  # where it can only mean an edge
_JUST_UNDER = 0.06  # of the stage: how far behind the surface and the cage an edge can still be picked
_SAME_PLACE = 1e-5  # on the stage, where the browser has float32


class Targets:
    """For one gesture. Vertices, edges and faces are those of the state's `handles`."""

    def __init__(self, state: State, stage: StageTransform) -> None:
        self._state = state
        self._stage = stage
        self._mesh = state.handles
        self._points = stage.place(state.handles.points)

    def vertex(self, drawn_at: Reals) -> Selection:
        """The vertex that the browser drew there. It is nothing if that has moved away in the meantime."""
        there = np.flatnonzero(np.abs(self._points - drawn_at).max(axis=1) < _SAME_PLACE)
        selected = np.intersect1d(there, self._state.selected.vertices)
        return self._selection("vertices", (selected if len(selected) else there)[:1])

    def clicked(self, gesture: Gesture, kind: str | None) -> Selection:
        """One element of a kind. With no kind it is a vertex, or else an edge, or else a face."""
        if kind == "vertices" or (kind is None and gesture.vertex is not None):
            return NOTHING if gesture.vertex is None else self.vertex(gesture.vertex)
        pointer = gesture.start
        face, depth = self.face(pointer)
        if kind != "faces":
            covering_face, surface_depth = self.on_surface(pointer)
            limit = np.inf if covering_face is None else max(depth, surface_depth) + _JUST_UNDER
            edge = self._edge(pointer, _WIDE_EDGE_REACH if kind else _EDGE_REACH, limit)
            if edge or kind == "edges":
                return edge
        return NOTHING if face is None else self._selection("faces", [face])

    def loop(self, gesture: Gesture, kind: str | None) -> Selection:
        """The edge loop through the clicked edge, or the face loop across the clicked face's nearest edge."""
        clicked = self.clicked(gesture._replace(vertex=None), "edges" if kind == "vertices" else kind)
        if not clicked:
            return NOTHING
        if clicked.kind == "faces":
            edges = edges_of(self._mesh, clicked)
            edge = edges[np.nanargmin(edges_seen(gesture.start.ray, self._points, edges)[0])]
            return self._selection("faces", model.face_loop(self._mesh, edge))
        return self._selection(kind or "edges", model.edge_loop(self._mesh, clicked.elements[0]))

    def boxed(self, gesture: Gesture, kind: str) -> Selection:
        """All elements whose vertices are in the box, on the far side too."""
        low, high = np.sort([gesture.start.at, gesture.end.at], axis=0)
        seen = gesture.end.eye.project(self._points)[:, :2]
        inside = ((low <= seen) & (seen <= high)).all(axis=1)
        if kind == "vertices":
            return self._selection(kind, np.flatnonzero(inside))
        if kind == "edges":
            edges = self._mesh.edges
            return self._selection(kind, edges[inside[edges].all(axis=1)])
        faces = self._mesh.polygons
        return self._selection(kind, np.flatnonzero(np.logical_and.reduceat(inside[faces.corners], faces.starts[:-1])))

    def face(self, pointer: Pointer) -> tuple[int | None, float]:
        """The nearest face under the pointer, and how far along the ray it is. With none, that is 0."""
        return _face_hit(pointer, self._mesh, self._points, triangle_corners(self._mesh.points, self._mesh.polygons))

    def on_surface(self, pointer: Pointer) -> tuple[int | None, float]:
        """As `face`, for the refined mesh."""
        mesh = self._state.refined
        return _face_hit(pointer, mesh, self._stage.place(mesh.points), triangles_of(refinement_of(self._state)))

    def _edge(self, pointer: Pointer, pixels: float, limit: float) -> Selection:
        edges = self._mesh.edges
        found = edge_near(pointer.ray, self._points, edges, pixels * pointer.pixel_angle, limit)
        return NOTHING if found is None else self._selection("edges", edges[found])

    def _selection(self, kind: str, elements: Indices | list[int]) -> Selection:
        return selection_of(self._mesh, self._state.edit_level, kind, elements)


def _face_hit(pointer: Pointer, mesh: Mesh, points: Reals, triangles: Indices) -> tuple[int | None, float]:
    hit = first_hit(pointer.ray, points, mesh.polygons.corners[triangles])
    if hit is None:
        return None, 0.0
    return int(mesh.polygons.face_of[triangles[hit.triangle, 0]]), hit.depth
