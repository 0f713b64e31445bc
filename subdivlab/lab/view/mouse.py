"""What clicks, boxes and drags in a view do to its state."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from subdivlab.lab.state.refusals import reporting
from subdivlab.lab.state.selection import Selection, joined, without
from subdivlab.lab.state.state import State
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.drag import Drag
from subdivlab.lab.view.input import Gesture, Pointer
from subdivlab.lab.view.targets import Targets
from subdivlab.mesh.mesh import layout_of

if TYPE_CHECKING:
    from subdivlab.query.closest import Closest
    from subdivlab.query.raycast import Hits


class Mouse:
    """With `edits` off, or the cage hidden, it only probes."""

    def __init__(self, state: State, camera: Camera, edits: bool) -> None:
        self.edits = edits
        self._state = state
        self._camera = camera
        self._press_id: float | None = None  # of the latest drag
        self._drag: Drag | None = None  # None once that has ended, or if it took hold of nothing
        self._dragged_faces: object = None

    @property
    def tool(self) -> str:
        return self._state.tool if self.edits and self._state.show_cage else "probe"

    def handle(self, gesture: Gesture) -> None:
        """The browser may have decided by an older tool or picture. Then the gesture does nothing."""
        state = self._state
        with state.changing(), reporting(state):
            if gesture.type in ("drag", "drop"):
                self._follow(gesture)
            elif self.tool != "probe":
                self._select(gesture)
            elif gesture.type != "box" and state.show_stencil:
                self._pick_fine_vertex(gesture.start)
            elif gesture.type != "box" and (self.edits or state.show_probe):
                self._probe(gesture.start)

    def _select(self, gesture: Gesture) -> None:
        state = self._state
        targets = Targets(state, self._camera.stage)
        old = state.selected
        adds = (gesture.shift or state.adding) and len(old) > 0
        kind = state.picks or (old.kind if adds else None)
        if gesture.type == "box":
            new = targets.boxed(gesture, kind or "vertices")
        elif gesture.type == "double click" and (gesture.vertex is None or kind == "vertices"):
            new = targets.loop(gesture, kind)
        else:
            new = targets.clicked(gesture, kind)
        if adds and (new.kind == old.kind or not new):
            united = joined(state.handles, old, new)
            was_selected = gesture.type == "click" and len(united) == len(old)
            new = without(state.handles, old, new) if was_selected else united
        self._choose(new)

    def _follow(self, gesture: Gesture) -> None:
        if gesture.id != self._press_id:
            self._press_id = gesture.id
            self._drag = None  # in case `_grab` is refused
            self._drag = self._grab(gesture)
            self._dragged_faces = layout_of(self._state.handles).polygons
        drag = self._drag
        if gesture.type == "drop":
            self._drag = None  # so that a step which arrives late does nothing
        if drag and layout_of(self._state.handles).polygons is self._dragged_faces:
            drag.follow(gesture.end)

    def _grab(self, gesture: Gesture) -> Drag | None:
        """A drag takes the selection, or with the move tool the vertex that it starts on."""
        state = self._state
        stage = self._camera.stage
        if self.tool not in ("move", "turn", "scale"):
            return None
        anchor = state.position
        if gesture.vertex is not None and self.tool == "move":
            vertex = Targets(state, stage).vertex(gesture.vertex)
            if not vertex:
                return None
            if vertex.vertices[0] not in state.selected.vertices:
                self._choose(vertex)
            anchor = state.handles.points[vertex.vertices[0]]
        return Drag(state, stage, gesture.start, np.array(anchor, float)) if state.selected else None

    def _choose(self, selection: Selection) -> None:
        self._state.message = ""  # which may well have asked for this
        self._state.select(**{selection.kind: selection.elements})

    def _pick_fine_vertex(self, pointer: Pointer) -> None:
        state = self._state
        face, _ = Targets(state, self._camera.stage).on_surface(pointer)
        if face is not None:
            vertices = state.refined.polygons[face]
            offsets, _ = pointer.ray.seen(self._camera.stage.place(state.refined.points[vertices]))
            state.fine_vertex = int(vertices[np.hypot(*offsets.T).argmin()])

    def _probe(self, pointer: Pointer) -> None:
        """Where the ray hits the limit. If it hits only what is drawn, as at a low level, the place nearest to that."""
        from subdivlab.query.scene import Instance, Scene  # which a first picture does not need

        state = self._state
        stage = self._camera.stage
        ray = pointer.ray
        scene = Scene([Instance(state.surface)])
        found: Hits | Closest = scene.raycast(stage.model(ray.origin), stage.turn @ ray.direction)
        if found.face < 0:
            face, depth = Targets(state, stage).on_surface(pointer)
            if face is None:
                return
            found = state.surface.closest(stage.model(ray.origin + depth * ray.direction))
        if found.face >= 0:
            state.face = int(found.face)
            state.u, state.v = found.uv.clip(0, 1).tolist()
            state.show_probe = True
