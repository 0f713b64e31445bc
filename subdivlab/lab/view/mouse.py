"""Hovering, clicking and dragging in a view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pythreejs as three

from subdivlab import Mesh
from subdivlab.lab.geometry import unit
from subdivlab.lab.picture.cage import CROWDED
from subdivlab.lab.picture.surface import triangles_of
from subdivlab.lab.picture.viewpoint import FIELD_OF_VIEW
from subdivlab.lab.state.state import State, refinement_of, reporting
from subdivlab.lab.view.canvas import Canvas
from subdivlab.lab.view.picking import Hit, Ray, edge_near, first_hit, vertex_near
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import layout_of

_VERTEX_REACH, _EDGE_REACH, _STILL = 9, 5, 3  # pixels
_JUST_UNDER = 0.06  # of the stage: how far behind the surface an edge can still be picked


@dataclass(eq=False)
class Press:
    """Where the button went down, and the vertex that was there."""

    ray: Ray
    vertex: int | None
    start: Reals | None
    moved: bool = False


class Mouse:
    """Drags a vertex. A click selects a vertex or an edge, or probes the surface. Any other drag turns the camera.

    With `edits` off, clicks only probe. `on_hover` is called when `hovered` changes.
    """

    def __init__(self, state: State, canvas: Canvas, edits: bool, on_hover: Callable[[], None]) -> None:
        self.hovered: int | None = None
        self._state, self._canvas, self.edits, self._on_hover = state, canvas, edits, on_hover
        self._press: Press | None = None
        self._pixel = 2 * np.tan(np.radians(FIELD_OF_VIEW / 2)) / canvas.camera.height
        events = ("mousedown", "mouseup", "mouseleave", *["mousemove"] * edits)
        pickers = [three.Picker(canvas.camera.lens.children[0], event=event, all=True) for event in events]
        for picker in pickers:
            picker.observe(self._picked, "picked")
        canvas.renderer.controls = [canvas.orbit, *pickers]

    def handle(self, event: str, ray: Ray) -> None:
        """Act on "mousedown", "mousemove", "mouseup" or "mouseleave"."""
        state, press = self._state, self._press
        with state.changing(), reporting(state):
            if event == "mousedown":
                vertex = self._vertex_at(ray)
                self._press = Press(ray, vertex, None if vertex is None else self._handles()[vertex])
                if vertex is not None:
                    state.selection = (vertex,)
            elif press:
                self._press = press if event == "mousemove" else None
                self._follow(press, ray)
                if event == "mouseup" and not press.moved and (press.vertex is None or state.show_stencil):
                    self._click(ray)
            if self._press:
                self._hover(self._press.vertex)
            else:
                self._hover(None if event == "mouseleave" else self._vertex_at(ray))

    def _picked(self, change: Any) -> None:
        if len(change.new) < 2:
            return
        near, far = (np.array(hit["point"], float) for hit in (change.new[0], change.new[-1]))
        self.handle(change.owner.event, Ray(2 * near - far, unit(far - near)))  # the planes are 1 and 2 from the eye
        if change.owner.event != "mousemove":
            change.owner.picked = []  # or else the browser would not report a second click on the same pixel

    def _follow(self, press: Press, ray: Ray) -> None:
        """A vertex moves parallel to the screen, as far as the mouse has."""
        press.moved |= bool(np.linalg.norm(ray.direction - press.ray.direction) > _STILL * self._pixel)
        press.moved |= not np.allclose(ray.origin, press.ray.origin, atol=0.05)
        if press.moved and press.vertex is not None and press.start is not None:
            camera = self._canvas.camera
            facing = np.array(camera.target) - press.ray.origin
            shift = ray.on_plane(press.start, facing) - press.ray.on_plane(press.start, facing)
            self._state.move_vertex(press.vertex, camera.stage.model(press.start + shift), gesture=press)

    def _hover(self, vertex: int | None) -> None:
        # The browser decides at the press whether to orbit, so it has to know beforehand.
        self._canvas.orbit.enableRotate = vertex is None
        if vertex != self.hovered:
            self.hovered = vertex
            self._on_hover()

    def _click(self, ray: Ray) -> None:
        state, hit = self._state, self._hit(ray)
        if self.edits and state.show_cage and not state.show_stencil:
            edges, limit = state.handles.edges, hit.depth + _JUST_UNDER if hit else np.inf
            edge = edge_near(ray, self._handles(), edges, _EDGE_REACH * self._pixel, limit)
            if edge is not None:
                state.selection = tuple(sorted(edges[edge].tolist()))
                return
        state.selection = ()
        if state.show_stencil and hit:
            polygons, corners = state.refined.polygons, triangles_of(refinement_of(state))[hit.triangle]
            vertices = polygons[int(polygons.face_of[corners[0]])]
            offsets, _ = ray.seen(self._canvas.camera.stage.place(state.refined.points[vertices]))
            state.fine_vertex = int(vertices[np.hypot(*offsets.T).argmin()])
        elif not state.show_stencil and (self.edits or state.show_probe):
            self._probe(ray)

    def _probe(self, ray: Ray) -> None:
        from subdivlab.query.scene import Instance, Scene  # which a first picture does not need

        state, model = self._state, self._canvas.camera.stage.model
        origin = model(ray.origin)
        hit = Scene([Instance(state.surface)]).raycast(origin, model(ray.origin + ray.direction) - origin)
        if hit.instance >= 0:
            state.face, (state.u, state.v), state.show_probe = int(hit.face), hit.uv.tolist(), True

    def _vertex_at(self, ray: Ray) -> int | None:
        """Hidden vertices show faintly and can be picked, except where there are so many that they are not drawn."""
        if not self.edits or not self._state.show_cage:
            return None
        points, reach = self._handles(), _VERTEX_REACH * self._pixel
        vertex = vertex_near(ray, points, reach)
        if vertex is not None and len(points) > CROWDED and (hit := self._hit(ray)):
            return vertex_near(ray, points, reach, hit.depth + _JUST_UNDER)
        return vertex

    def _handles(self) -> Reals:
        return self._staged("handles", self._state.handles)

    def _staged(self, name: str, mesh: Mesh) -> Reals:
        stage = self._canvas.camera.stage
        return refinement_of(self._state).cached(f"staged {name}", lambda: stage.place(mesh.points), [mesh, stage])

    def _hit(self, ray: Ray) -> Hit | None:
        mesh, refinement = self._state.refined, refinement_of(self._state)
        if not layout_of(mesh).face_count:
            return None
        triangles = refinement.cached(
            "picking", lambda: mesh.polygons.corners[triangles_of(refinement)].astype(np.intp)
        )
        return first_hit(ray, self._staged("refined", mesh), triangles)
