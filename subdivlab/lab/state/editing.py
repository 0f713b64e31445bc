"""Selecting, moving and sharpening, with undo, files and animation."""

from __future__ import annotations

import operator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from traitlets import Any as AnyTrait, Bool, Float, Int, observe, validate

from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import MeshError
from subdivlab.lab.state import changes
from subdivlab.lab.state.changes import Selection
from subdivlab.lab.state.history import History
from subdivlab.lab.state.refinement import MOST_VERTICES, deepest_level
from subdivlab.lab.state.refining import Refining
from subdivlab.mesh.arrays import finite, frozen
from subdivlab.mesh.mesh import Mesh


class Editing(Refining):
    """Every change of `cage`, however it is made, is a step that can be undone."""

    selection = AnyTrait((), help="(), (vertex,) or (vertex, vertex), in the numbers of `handles`.")
    position = AnyTrait(None, help="Of the selected vertex, as (x, y, z), or None.")
    sharpness = Float(min=0, help="Of the selected vertex or edge.")
    can_undo = Bool(read_only=True, help="Whether there is a step to take back.")
    can_redo = Bool(read_only=True, help="Whether there is an undone step to make again.")
    frames = AnyTrait(None, help="(frames, cage vertices, 3) points to play, or None.")
    frame = Int(min=0, help="Setting it gives the cage that frame's points.")

    def __init__(self, cage: Mesh, level: int, device: DeviceLike, precision: str | None) -> None:
        self._history, self._original = History(cage), cage
        self._gesture: object = None  # while one of the methods here changes the cage
        self._selected: tuple[int, Selection] = 0, ()  # with its level
        super().__init__(cage, level, device, precision)

    def move_vertex(self, index: int, position: ArrayLike, *, gesture: object = None) -> None:
        """Put a vertex of `handles` at `position`, (x, y, z).

        At an `edit_level` past 0, this makes a hierarchical edit.
        Moves in a row with an equal `gesture` are undone as one.
        """
        with self.changing():
            (vertex,), target = self._checked(operator.index(index)), finite(position, "position", "coordinate")
            if target.shape != (3,):
                raise MeshError(f"position must be (x, y, z), not an array of shape {target.shape}.")
            if self.edit_level:
                shift = target - self.handles.points[vertex]
                self._commit(changes.shifted(self.cage, self.edit_level, vertex, shift), gesture)
            else:
                self._commit(changes.placed(self.cage, vertex, target), gesture)

    def sharpen(self, where: int | tuple[int, ...], sharpness: float, *, gesture: object = None) -> None:
        """Set the sharpness of a vertex of `handles`, or of the edge between two. 10 or more is infinite."""
        with self.changing():
            if not (selection := self._checked(where)):
                raise MeshError("Select a vertex or an edge to sharpen.")
            self._commit(changes.sharpened(self.cage, self.edit_level, selection, sharpness), gesture)

    def undo(self) -> None:
        """Take back the last change of the cage, if there is one."""
        with self.changing():
            if self._history.past and self._prepare(self._history.past[-1]):
                self._history.back()
                self._publish()

    def redo(self) -> None:
        """Make the last undone change again."""
        with self.changing():
            if self._history.future and self._prepare(self._history.future[-1]):
                self._history.forward()
                self._publish()

    def reset(self) -> None:
        """Go back to the cage as it was given or loaded. This too can be undone."""
        self.cage = self._original

    def load(self, path: str | PathLike[str]) -> None:
        """Study the cage in a file, at a lower level if need be. `undo` brings the present one back."""
        from subdivlab.formats import load

        cage = load(path)
        with self.changing():
            if self._prepare(cage):
                self._original = cage
                self._publish()

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the cage so that `load` brings it back, with its creases and edits."""
        from subdivlab.formats import save

        if Path(path).suffix.lower() == ".stl" and (self.cage.polygons.size != 3 or self.cage.attributes):
            raise MeshError(
                "STL has only bare triangles, so this cage would not open again as it is. Use OBJ, PLY, OFF or USD. "
                "To export the surface, call sl.save(path, lab.refined)."
            )
        save(vacant(path, overwrite), self.cage)

    def _prepare(self, cage: Mesh) -> bool:
        """Refine another cage, at the present levels or the nearest that can be drawn."""
        with self.reporting():
            level = min(self.level, deepest_level(cage, MOST_VERTICES))
            self._compute(self.refinement.settings._replace(cage=cage, level=level), min(self.edit_level, level))
            self.message = ""
            return True
        return False

    def _commit(self, cage: Mesh, gesture: object) -> None:
        self._gesture = object() if gesture is None else gesture
        try:
            self.cage = cage
        finally:
            self._gesture = None

    def _checked(self, where: Any) -> Selection:
        selection = tuple(map(operator.index, () if where is None else np.atleast_1d(where)))
        if not changes.exists(self.handles, selection):
            what = f"vertex {selection[0]}" if len(selection) == 1 else f"edge {selection}"
            raise MeshError(
                f"There is no {what} at level {self.edit_level}, "
                f"whose vertices run from 0 to {len(self.handles.points) - 1}."
            )
        return selection

    def _derived(self) -> dict[str, Any]:
        values = super()._derived()
        cage, handles, (level, selection) = values["cage"], values["handles"], self._selected
        if cage is not self._history.present:
            self._history.record(cage, self._gesture)
        if level != values["edit_level"] or not changes.exists(handles, selection):
            self._selected = level, selection = values["edit_level"], ()
        return values | {
            "selection": selection,
            "position": tuple(handles.points[selection[0]].tolist()) if len(selection) == 1 else None,
            "sharpness": changes.sharpness_of(handles, selection),
            "can_undo": bool(self._history.past),
            "can_redo": bool(self._history.future),
        }

    @validate("selection")
    def _select(self, proposal: Any) -> Selection:
        self._selected = self.edit_level, self._checked(proposal.value)
        self._publish()
        return self.selection

    @validate("position")
    def _move_selected(self, proposal: Any) -> Any:
        if proposal.value is not None:
            if len(self.selection) != 1:
                raise MeshError("Select a vertex before setting its position.")
            if not np.array_equal(proposal.value, self._derived()["position"]):
                self.move_vertex(self.selection[0], proposal.value)
        return self._derived()["position"]

    @validate("sharpness")
    def _sharpen_selected(self, proposal: Any) -> float:
        if self.selection and proposal.value != self._derived()["sharpness"]:
            self.sharpen(self.selection, proposal.value, gesture=self._selected)
        return self._derived()["sharpness"]

    @validate("frames")
    def _check_frames(self, proposal: Any) -> Any:
        if proposal.value is None:
            return None
        frames = finite(proposal.value, "frames", "frame")
        if frames.shape[1:] != self.cage.points.shape or not len(frames):
            raise MeshError(f"frames must have shape (frames, {len(self.cage.points)}, 3), not {frames.shape}.")
        return frozen(frames)

    @observe("frames")
    def _rewind(self, change: Any) -> None:
        self.frame = 0

    @validate("frame")
    def _play(self, proposal: Any) -> int:
        if self.frames is None:
            return 0
        frame = proposal.value % len(self.frames)
        with self.reporting():
            self._commit(self.cage.replace(points=self.frames[frame]), "play")
        return frame


def vacant(path: str | PathLike[str], overwrite: bool) -> Path:
    """A path that may be written to."""
    target = Path(path).expanduser()
    if not overwrite and target.exists():
        raise FileExistsError(f"{path} exists already. Choose another name, or ask to overwrite it.")
    return target
