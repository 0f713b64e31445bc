"""All of a lab's state, as traits.

Setting an input trait, such as `cage` or `level`, takes three steps:

1. Its validator computes a new `Study`. If that fails, the trait keeps its old value and `message` says why.
2. `_publish` sets every trait that follows from the study, and only then tells their observers.
3. The `Watchers`, which are the views and panels, are called once.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike
from traitlets import (
    All,
    Any as AnyTrait,
    Bool,
    Enum,
    Float,
    HasTraits,
    Instance,
    Int,
    TraitError,
    Unicode,
    observe,
    validate,
)

from subdivlab import DeviceError, Mesh, MeshError, device as choose_device
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.geometry import bounds, longest_side
from subdivlab.lab.state import changes
from subdivlab.lab.state.history import History
from subdivlab.lab.state.refinement import Refinement, Settings, deepest_level, drawable_level, is_cage, is_dense
from subdivlab.lab.state.saving import save_cage
from subdivlab.lab.state.selection import Selection, checked_selection, exists, position_of, sharpness_of
from subdivlab.lab.state.study import INPUTS, Study, Timing, make_study
from subdivlab.lab.state.watchers import Watchers
from subdivlab.mesh.arrays import finite, frozen
from subdivlab.mesh.attributes import values_of
from subdivlab.mesh.mesh import layout_of
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.options import BOUNDARIES, SCHEMES

if TYPE_CHECKING:  # slow to import, and a first picture does not need it
    from subdivlab.limit.surface import LimitSurface

PRECISIONS = ("float32", "float64")
QUANTITIES = ("|du|", "|dv|", "mean curvature", "gaussian curvature")
COLORINGS = ("plain", *QUANTITIES, "patch depth", "checker", "zebra")

# Errors that a model or a device can cause, and that a lab shows as a message. Mistakes in code are raised.
FAILURES = (MeshError, DeviceError, MemoryError, cl.Error)

# With no level given, a cage is refined as far as both of these allow.
_DEFAULT_MOST_LEVELS = 4
_DEFAULT_MOST_VERTICES = 30_000

# The camera is fitted anew to a cage that has grown or shrunk by this factor, or moved by so many times its size.
_REFIT_SCALE = 4
_REFIT_SHIFT = 2


class State(HasTraits):
    """A cage, how it is refined, and what is shown of it. Views and panels take one, and follow its traits.

    Keywords set traits. With no `level`, a cage is refined until it looks smooth, and a refined mesh is left as it is.

    >>> import subdivlab as sl
    >>> state = State(sl.shapes.cube(), level=1)
    >>> state.sharpen(6, 10)
    >>> state.refined.points[6].tolist()
    [1.0, 1.0, 1.0]
    """

    # What is refined, and the results
    cage = Instance(Mesh, help="The cage, with all changes so far. Each change is a step that can be undone.")
    level = Int(min=0, help="How often the cage is subdivided.")
    edit_level = Int(min=0, help="The level whose vertices and edges can be picked. It is never past `level`.")
    device = AnyTrait(help="A Device. It can be set to anything that `subdivlab.device` takes.")
    precision = Enum(PRECISIONS, help="The precision of the computation. The cage keeps its own.")
    scheme = Enum(SCHEMES, help="The cage's scheme.")
    boundary = Enum(BOUNDARIES, help="The cage's boundary rule.")
    refined = Instance(Mesh, read_only=True, help="The cage at `level`.")
    handles = Instance(Mesh, read_only=True, help="The cage at `edit_level`.")
    timing = Instance(Timing, read_only=True, help="The seconds that the last refinement took.")
    message = Unicode(help="Why the last change was refused, or nothing.")

    # Editing
    selection = AnyTrait((), help="(), (vertex,) or (vertex, vertex), in the numbers of `handles`.")
    position = AnyTrait(None, help="The selected vertex's (x, y, z), or None.")
    sharpness = Float(min=0, help="The sharpness of the selected vertex or edge.")
    can_undo = Bool(read_only=True, help="Whether there is a step to take back.")
    can_redo = Bool(read_only=True, help="Whether there is an undone step to make again.")
    frames = AnyTrait(None, help="(frames, cage vertices, 3) points to play, or None.")
    frame = Int(min=0, help="Setting it gives the cage that frame's points.")

    # What is drawn
    show_cage = Bool(True, help="Whether the edges and vertices of `handles` are drawn, and can be picked.")
    show_wireframe = Bool(False, help="Whether the edges of `refined` are drawn.")
    show_creases = Bool(True, help="Whether creases and corners are marked.")
    show_irregular = Bool(False, help="Whether extraordinary vertices are marked.")
    coloring = Unicode("plain", help="One of `colorings`.")
    show_du = Bool(False, help="Whether arrows show the limit surface's derivative along u.")
    show_dv = Bool(False, help="Whether arrows show its derivative along v.")
    show_normals = Bool(False, help="Whether arrows show its normals.")
    density = Int(2, min=1, max=16, help="Arrows along each side of a face.")
    arrow_scale = Float(1, min=0, help="Multiplies the length of all arrows.")
    show_probe = Bool(False, help="Whether the limit surface is evaluated at (`face`, `u`, `v`).")
    show_patch = Bool(False, help="Whether the control points of the probed patch are drawn.")
    face = Int(min=0, help="A Ptex face.")
    u = Float(0.5, min=0, max=1, help="The first coordinate in `face`.")
    v = Float(0.5, min=0, max=1, help="The second coordinate in `face`.")
    show_stencil = Bool(False, help="Whether the weights of `fine_vertex` are drawn on the cage.")
    fine_vertex = Int(min=0, help="A vertex of `refined`.")
    subject = AnyTrait(read_only=True, help="The cage that the camera is fitted to: the one given or last loaded.")

    def __init__(
        self,
        cage: Mesh,
        level: int | None = None,
        *,
        device: DeviceLike = None,
        precision: str | None = None,
        **traits: Any,
    ) -> None:
        unknown = traits.keys() - set(State.class_trait_names())
        if unknown:
            raise TypeError(f"There is no option {min(unknown)!r}.")
        if not isinstance(cage, Mesh):
            raise TypeError(f"Expected a Mesh, not {type(cage).__name__}. Make one with sl.Mesh or sl.load.")
        chosen = choose_device(device)
        precision = State.precision.validate(self, precision or chosen.real(cage.points.dtype).name)
        checked_level = State.level.validate(self, _default_level(cage) if level is None else level)

        self._watchers = Watchers()
        self._study = make_study(Settings(cage, checked_level, chosen, str(precision)))
        self._history = History(cage)
        self._original = cage  # to which `reset` goes back
        self._subject = cage
        self._selection: Selection = ()
        self._gesture: object = None  # set only while `_edit` changes the cage
        super().__init__()
        self._publish()

        defaults: dict[str, Any] = {}
        if "color" in self.colorings:
            defaults["coloring"] = "color"
        if not is_cage(cage) or is_dense(cage):
            defaults |= {"show_cage": False, "show_creases": False}
        for name, value in (defaults | traits).items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: level {self.level} of {self.cage!r}>"

    @property
    def colorings(self) -> tuple[str, ...]:
        """What `coloring` can be: the built-in choices, and the name of each attribute."""
        attributes = self._study.cage.attributes
        names = [name for name in attributes if name not in COLORINGS and values_of(attributes[name]).size > 0]
        return (*COLORINGS, *names)

    @property
    def face_count(self) -> int:
        """The number of Ptex faces."""
        layout = layout_of(self._study.cage)
        if layout.polygons.size == layout.rules.face_size:  # each face is one Ptex face, so no topology is needed
            return layout.face_count
        return self._study.shown.cached("Ptex face count", lambda: Ptex(layout).count)

    @property
    def surface(self) -> LimitSurface:
        """The cage's limit surface, built when it is first needed."""
        return self._study.shown.limit

    @property
    def size(self) -> float:
        """The longest side of the box round `subject`, or 1 if that is a point."""
        return self._study.shown.cached("size", lambda: longest_side(self.subject.points) or 1.0, [self.subject])

    def changing(self) -> AbstractContextManager[None]:
        """Make several changes that are drawn as one."""
        return self._watchers.batch()

    def move_vertex(self, index: int, position: ArrayLike, *, gesture: object = None) -> None:
        """Put a vertex of `handles` at `position`, (x, y, z).

        At an `edit_level` past 0, this makes a hierarchical edit.
        Moves in a row with an equal `gesture` are undone as one.
        """
        with self.changing():
            (vertex,) = checked_selection(operator.index(index), self.handles, self.edit_level)
            target = finite(position, "position", "coordinate")
            if target.shape != (3,):
                raise MeshError(f"position must be (x, y, z), not an array of shape {target.shape}.")
            if self.edit_level == 0:
                cage = changes.placed(self.cage, vertex, target)
            else:
                cage = changes.shifted(self.cage, self.edit_level, vertex, target - self.handles.points[vertex])
            self._edit(cage, gesture)

    def sharpen(self, where: int | tuple[int, ...], sharpness: float, *, gesture: object = None) -> None:
        """Set the sharpness of a vertex of `handles`, or of the edge between two. 10 or more is infinite."""
        with self.changing():
            selection = checked_selection(where, self.handles, self.edit_level)
            if not selection:
                raise MeshError("Select a vertex or an edge to sharpen.")
            self._edit(changes.sharpened(self.cage, self.edit_level, selection, sharpness), gesture)

    def undo(self) -> None:
        """Take back the last change of the cage, if there is one."""
        with self.changing():
            if self._history.past and self._try_cage(self._history.past[-1]):
                self._history.back()
                self._publish()

    def redo(self) -> None:
        """Make the last undone change again."""
        with self.changing():
            if self._history.future and self._try_cage(self._history.future[-1]):
                self._history.forward()
                self._publish()

    def reset(self) -> None:
        """Go back to the cage as it was given or loaded. This too can be undone."""
        self.cage = self._original

    def load(self, path: str | PathLike[str]) -> None:
        """Study the cage in a file, at a lower level if need be. `undo` brings the present one back."""
        from subdivlab.formats import load  # slow to import, and a first picture does not need it

        with self.changing():
            was_dense = is_dense(self.cage)
            cage = load(path)
            if self._try_cage(cage):
                self._original = cage
                self._subject = cage
                self._history.record(cage)
                self._publish()
                self.frames = None  # they were another cage's
            if is_dense(self.cage) != was_dense:
                self.show_cage = self.show_creases = not is_dense(self.cage)
            if self.coloring == "plain" and "color" in self.colorings:
                self.coloring = "color"

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the cage so that `load` brings it back, with its creases and edits."""
        save_cage(self.cage, path, overwrite)

    # Step 1: computing a new study

    def _edit(self, cage: Mesh, gesture: object) -> None:
        """Set the cage to an edited one. The camera stays, and edits in a row with an equal `gesture` are one step."""
        self._gesture = object() if gesture is None else gesture
        try:
            self.cage = cage
        finally:
            self._gesture = None

    def _try_cage(self, cage: Mesh) -> bool:
        """Study another cage, at the present level or the nearest that can be drawn. Returns whether that worked."""
        with reporting(self):
            self._adopt(self._study.with_inputs(cage=cage, level=drawable_level(cage, self.level)))
            self.message = ""
            return True
        return False

    def _adopt(self, study: Study) -> None:
        """Put a new study in place of the old, and bring the selection and the subject into line with it."""
        old = self._study
        self._study = study
        if study.edit_level != old.edit_level or not exists(study.handles, self._selection):
            self._selection = ()
        if study.cage is not old.cage and self._is_new_subject(study.cage):
            self._subject = study.cage

    def _is_new_subject(self, cage: Mesh) -> bool:
        """An edit leaves the camera alone. Another model, or this one at another place or scale, needs a new fit."""
        if cage is self._original or len(cage.points) != len(self._subject.points):
            return True
        return self._gesture is None and _differ_in_place_or_scale(cage, self._subject)

    @validate(*INPUTS)
    def _set_input(self, proposal: Any) -> Any:
        name = proposal.trait.name
        with reporting(self):
            value = choose_device(proposal.value) if name == "device" else proposal.value
            if value != self._study.inputs[name]:
                self._adopt(self._study.with_inputs(**{name: value}))
                if name == "cage":
                    self._history.record(self._study.cage, self._gesture)
                self.message = ""
        return self._study.inputs[name]

    @validate("scheme", "boundary")
    def _set_rule(self, proposal: Any) -> Any:
        name = proposal.trait.name
        cage = self._study.cage
        if proposal.value != getattr(cage, name):
            with reporting(self):
                self.cage = cage.replace(**{name: proposal.value})
        return getattr(self.cage, name)

    @validate("selection")
    def _set_selection(self, proposal: Any) -> Selection:
        self._selection = checked_selection(proposal.value, self._study.handles, self._study.edit_level)
        self._publish()
        return self.selection

    @validate("position")
    def _set_position(self, proposal: Any) -> Any:
        if proposal.value is not None:
            if len(self.selection) != 1:
                raise MeshError("Select a vertex before setting its position.")
            if not np.array_equal(proposal.value, self._derived_traits()["position"]):
                self.move_vertex(self.selection[0], proposal.value)
        return self._derived_traits()["position"]

    @validate("sharpness")
    def _set_sharpness(self, proposal: Any) -> float:
        if self.selection and proposal.value != self._derived_traits()["sharpness"]:
            # The selection is the gesture, so that a whole slide of the slider is undone as one.
            self.sharpen(self.selection, proposal.value, gesture=(self.edit_level, self.selection))
        return self._derived_traits()["sharpness"]

    @validate("frame")
    def _set_frame(self, proposal: Any) -> int:
        if self.frames is None:
            return 0
        frame = proposal.value % len(self.frames)
        with reporting(self):
            self._edit(self.cage.replace(points=self.frames[frame]), gesture="play")
        return frame

    @observe("frames")
    def _rewind(self, change: Any) -> None:
        self.frame = 0

    # Checks on the traits that compute nothing

    @validate("frames")
    def _check_frames(self, proposal: Any) -> Any:
        if proposal.value is None:
            return None
        frames = finite(proposal.value, "frames", "frame")
        if frames.shape[1:] != self.cage.points.shape or len(frames) == 0:
            raise MeshError(f"frames must have shape (frames, {len(self.cage.points)}, 3), not {frames.shape}.")
        return frozen(frames)

    @validate("coloring")
    def _check_coloring(self, proposal: Any) -> str:
        if proposal.value not in self.colorings:
            raise TraitError(f"coloring must be one of {', '.join(map(repr, self.colorings))}, not {proposal.value!r}.")
        return proposal.value

    @validate("face", "fine_vertex")
    def _check_index(self, proposal: Any) -> int:
        name = proposal.trait.name
        count = self.face_count if name == "face" else len(self.refined.points)
        if proposal.value >= max(count, 1):  # 0 is allowed even where there are none
            raise TraitError(f"{name} must be from 0 to {count - 1}, not {proposal.value}.")
        return proposal.value

    # Step 2: publishing what follows from the study

    def notify_change(self, change: Any) -> None:
        """Before any observer hears of a new input, all that follows from it is in place."""
        if change["name"] in INPUTS:
            with self.changing():
                self._publish()
                super().notify_change(change)
        else:
            super().notify_change(change)

    def _derived_traits(self) -> dict[str, Any]:
        """The value that each trait must have to agree with the study, the selection and the history."""
        study = self._study
        return study.inputs | {
            "scheme": study.cage.scheme,
            "boundary": study.cage.boundary,
            "refined": study.shown.mesh,
            "handles": study.handles,
            "timing": study.timing,
            "selection": self._selection,
            "position": position_of(study.handles, self._selection),
            "sharpness": sharpness_of(study.handles, self._selection),
            "can_undo": bool(self._history.past),
            "can_redo": bool(self._history.future),
            "subject": self._subject,
            "coloring": self.coloring if self.coloring in self.colorings else "plain",
            "face": min(self.face, max(self.face_count - 1, 0)),
            "fine_vertex": min(self.fine_vertex, len(study.shown.mesh.points) - 1),
        }

    def _publish(self) -> None:
        """Store all derived values first and announce them afterwards, so that no observer sees a mixture."""
        new = self._derived_traits()
        stored = self._trait_values  # traitlets' own dictionary: writing to it runs no validator and no observer
        old = {name: stored.get(name) for name in new}
        stored.update(new)
        for name, value in new.items():
            still_current = stored[name] is value  # an earlier observer may have made a change of its own
            if old[name] != value and still_current:
                self._notify_trait(name, old[name], value)

    # Step 3: calling the watchers

    def __setattr__(self, name: str, value: Any) -> None:
        # Setting one trait may set many, and all of that is one change.
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            with self.changing():
                super().__setattr__(name, value)

    @observe(All)
    def _note_change(self, change: Any) -> None:
        self._watchers.note_change()


def refinement_of(state: State) -> Refinement:
    """`state.refined`, with its normals, its limit surface and its cache."""
    return state._study.shown


def watchers_of(state: State) -> Watchers:
    """Those who are called after each whole change of a state."""
    return state._watchers


@contextmanager
def reporting(state: State, *others: type[Exception]) -> Iterator[None]:
    """Turn one of `FAILURES` or of `others` into the state's `message`."""
    try:
        yield
    except (*FAILURES, *others) as error:
        state.message = str(error) or type(error).__name__


def _default_level(mesh: Mesh) -> int:
    if not is_cage(mesh):
        return 0
    return min(deepest_level(mesh, _DEFAULT_MOST_VERTICES), _DEFAULT_MOST_LEVELS)


def _differ_in_place_or_scale(first: Mesh, second: Mesh) -> bool:
    """Whether a camera that is fitted to one mesh would show the other badly."""
    boxes = np.array([bounds(first.points), bounds(second.points)])  # (mesh, low or high, axis)
    smaller, larger = sorted((boxes[:, 1] - boxes[:, 0]).max(axis=1))
    shift = np.abs((boxes[0] - boxes[1]).mean(axis=0)).max()  # of the centre
    return larger > _REFIT_SCALE * smaller or shift > _REFIT_SHIFT * smaller
