"""All of a lab's state, as traits.

Setting an input trait, such as `cage` or `level`, takes three steps:

1. Its validator computes a new `Study`. If that fails, the trait keeps its old value and `message` says why.
2. `_publish` sets every trait that follows from the study, and only then tells their observers.
3. The `Watchers`, which are the views and panels, are called once.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from traitlets import All, Any as AnyTrait, Bool, Enum, Float, Instance, Int, TraitError, Unicode, observe, validate

from subdivlab import Mesh, MeshError, TooLargeError, device as choose_device
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.geometry import longest_side
from subdivlab.lab.state import modelling, moving, saving
from subdivlab.lab.state.history import History, Step
from subdivlab.lab.state.options import Overlays, Tools, colorings_of, own_coloring
from subdivlab.lab.state.refinement import Refinement, Settings, default_level, drawable_level, is_cage, is_dense
from subdivlab.lab.state.refusals import reporting
from subdivlab.lab.state.selection import (
    NOTHING,
    Selection,
    holds_in,
    position_of,
    selection_at,
    selection_of,
    sharpness_of,
)
from subdivlab.lab.state.study import INPUTS, Timing, make_study
from subdivlab.lab.state.tessellation import drawn_tessellation
from subdivlab.lab.state.watchers import Watchers
from subdivlab.mesh.arrays import finite, frozen
from subdivlab.mesh.mesh import layout_of
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.options import BOUNDARIES, SCHEMES
from subdivlab.tensors import without_tensor_mesh

if TYPE_CHECKING:  # slow to import, and a first picture does not need it
    from subdivlab.limit.surface import LimitSurface

PRECISIONS = ("float32", "float64")


class State(Overlays, Tools):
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
    remedies = AnyTrait({}, read_only=True, help="Ways round that refusal: functions, by the labels of their buttons.")
    subject = AnyTrait(read_only=True, help="The cage that the camera is fitted to: the one given or last loaded.")

    # Editing
    selected = Instance(Selection, read_only=True, help="Its `kind` and `elements`, in the numbers of `handles`.")
    selection = AnyTrait((), help="The selection's vertices. Setting it to two selects the edge between them.")
    position = AnyTrait(None, help="The (x, y, z) of the selection's centre, or None.")
    sharpness = Float(min=0, help="The largest sharpness in the selection. Setting it sharpens all of that.")
    can_undo = Bool(read_only=True, help="Whether there is a step to take back.")
    can_redo = Bool(read_only=True, help="Whether there is an undone step to make again.")
    frames = AnyTrait(None, help="(frames, cage vertices, 3) points to play, or None.")
    frame = Int(min=0, help="Setting it gives the cage that frame's points, plus what was moved by hand.")

    # Each of these modules has some of the methods.
    move_vertex = moving.move_vertex
    move = moving.move
    turn = moving.turn
    scale = moving.scale
    sharpen = moving.sharpen
    crease = moving.crease
    extrude = modelling.extrude
    inset = modelling.inset
    cut_loop = modelling.cut_loop
    delete = modelling.delete
    fill = modelling.fill
    bridge = modelling.bridge
    mirror = modelling.mirror
    triangulate = modelling.triangulate
    save = saving.save
    save_surface = saving.save_surface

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
        cage = without_tensor_mesh(cage)
        if not isinstance(cage, Mesh):
            raise TypeError(f"Expected a Mesh, not {type(cage).__name__}. Make one with sl.Mesh or sl.load.")
        chosen = choose_device(device)
        precision = State.precision.validate(self, precision or chosen.real(cage.points.dtype).name)
        checked_level = State.level.validate(self, default_level(cage) if level is None else level)

        self._watchers = Watchers()
        self._study = make_study(Settings(cage, checked_level, chosen, str(precision)))
        self._history = History(cage)
        super().__init__()
        self._publish()

        defaults: dict[str, Any] = {"coloring": own_coloring(cage)}
        if not is_cage(cage) or is_dense(cage):
            defaults |= {"show_cage": False, "show_creases": False}
        if traits.get("show_probe") or traits.get("show_stencil"):
            defaults["tool"] = "probe"
        for name, value in (defaults | traits).items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: level {self.level} of {self.cage!r}>"

    @property
    def colorings(self) -> tuple[str, ...]:
        """What `coloring` can be: the built-in choices, "material", and the name of each attribute."""
        return colorings_of(self._study.cage)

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
    def tessellation(self) -> Mesh | None:
        """The polygons that `tolerance` and `displacement` ask for, or None if neither is set."""
        drawn = drawn_tessellation(self, self._study.shown)
        return drawn.mesh if drawn else None

    @property
    def size(self) -> float:
        """The longest side of the box round `subject`, or 1 if that is a point."""
        return self._study.shown.cached("size", lambda: longest_side(self.subject.points) or 1.0, [self.subject])

    @property
    def can_play(self) -> bool:
        """Whether there are `frames`, and the cage still has their number of vertices."""
        return self.frames is not None and self.frames.shape[1:] == self.cage.points.shape

    def changing(self) -> AbstractContextManager[None]:
        """Make several changes that are drawn as one."""
        return self._watchers.batch()

    def select(
        self, *, vertices: ArrayLike | None = None, edges: ArrayLike | None = None, faces: ArrayLike | None = None
    ) -> None:
        """Select some vertices, some (n, 2) edges or some faces of `handles`. With none of them, select nothing."""
        kinds = {"vertices": vertices, "edges": edges, "faces": faces}
        given = [(kind, elements) for kind, elements in kinds.items() if elements is not None]
        if len(given) > 1:
            raise TypeError("Select vertices, edges or faces, but only one kind at a time.")
        with self.changing():
            self._amend(selection=selection_of(self.handles, self.edit_level, *given[0]) if given else NOTHING)

    def edit(self, cage: Mesh, selection: Selection | None = None, *, gesture: object = None) -> None:
        """Take an edited cage, and leave the camera alone. Edits in a row with an equal `gesture` are undone as one."""
        with self.changing():
            selection = self.selected if selection is None else selection
            self._commit(self._history.present._replace(cage=cage, selection=selection), gesture)

    def make_cage(self, level: int | None = None) -> None:
        """Make a level the cage: by default `edit_level`, or `level` if that is 0. The surface stays the same."""
        with self.changing():
            level = (self.edit_level or self.level) if level is None else level
            if level == 0:
                raise MeshError("Level 0 is the cage already. Raise the level first.")
            if level != drawable_level(self.cage, level):
                raise TooLargeError(f"Level {level} has too many vertices to draw.")
            present = self._history.present
            refined = self.cage.subdivide(level, device=self.device)
            cage = refined.replace(faces=refined.polygons, edits=refined.edits)
            dropped = present.levels_dropped + min(level, max(self.level - 1, 0))  # but the surface stays smooth
            if self._commit(present._replace(cage=cage, selection=NOTHING, levels_dropped=dropped)):
                self.edit_level = 0

    def undo(self) -> None:
        """Take back the last change of the cage, if there is one."""
        with self.changing():
            if self._history.past and self._try_step(self._history.past[-1]):
                self._history.back()
                self._publish()

    def redo(self) -> None:
        """Make the last undone change again."""
        with self.changing():
            if self._history.future and self._try_step(self._history.future[-1]):
                self._history.forward()
                self._publish()

    def reset(self) -> None:
        """Go back to the cage as it was given or loaded. This too can be undone."""
        with self.changing():
            original = self._history.present.original
            if self.cage is not original:
                self._commit(Step.opening(original)._replace(selection=self.selected))

    def load(self, path: str | PathLike[str], **options: Any) -> None:
        """Study the cage in a file, at a lower level if need be. This can be undone. `options` are `sl.load`'s."""
        from subdivlab.formats import load  # slow to import, and a first picture does not need it

        with self.changing():
            old = self.cage
            had_own_coloring = self.coloring == own_coloring(old)
            if not self._commit(Step.opening(load(path, **options))):
                return
            self.frames = self.displacement = None  # they were another cage's
            if is_dense(self.cage) != is_dense(old):
                self.show_cage = self.show_creases = not is_dense(self.cage)
            if had_own_coloring or self.coloring == "plain":
                self.coloring = own_coloring(self.cage)

    # Step 1: computing a new study

    def _commit(self, step: Step, gesture: object = None) -> bool:
        """Go on to a new step. Returns whether that worked."""
        worked = self._try_step(step)
        if worked:
            self._history.record(step, gesture)
            self._publish()
        return worked

    def _try_step(self, step: Step) -> bool:
        """Study a step's cage, about as finely as the present one and as can be drawn. Returns whether that worked."""
        level = max(self.level + self._history.present.levels_dropped - step.levels_dropped, 0)
        return self._try_inputs(cage=step.cage, level=drawable_level(step.cage, level))

    def _try_inputs(self, **inputs: Any) -> bool:
        with reporting(self):
            self._study = self._study.with_inputs(**inputs)
            self.message = ""
            return True
        return False

    def _amend(self, **changes: Any) -> None:
        """Change what goes with the present cage, which is no step to undo."""
        self._history.present = self._history.present._replace(**changes)
        self._publish()

    @validate(*INPUTS)
    def _set_input(self, proposal: Any) -> Any:
        name = proposal.trait.name
        with reporting(self):
            value = choose_device(proposal.value) if name == "device" else proposal.value
            if value != self._study.inputs[name] and self._try_inputs(**{name: value}) and name == "cage":
                self._history.record(self._history.present.assigned(self._study.cage))
        return self._study.inputs[name]

    @validate("scheme", "boundary")
    def _set_rule(self, proposal: Any) -> Any:
        name = proposal.trait.name
        if proposal.value != getattr(self._study.cage, name):
            with reporting(self):
                self.edit(modelling.with_rule(self, name, proposal.value))
        return getattr(self.cage, name)

    @validate("selection")
    def _set_selection(self, proposal: Any) -> tuple[int, ...]:
        if proposal.value is not self.selected.vertex_tuple:  # which a link, or a held notification, sets again
            self._amend(selection=selection_at(self._study.handles, self._study.edit_level, proposal.value))
        return self.selected.vertex_tuple

    @validate("position")
    def _set_position(self, proposal: Any) -> Any:
        if proposal.value is not None and not np.array_equal(proposal.value, self._derived_traits()["position"]):
            moving.centre_at(self, proposal.value)
        return self._derived_traits()["position"]

    @validate("sharpness")
    def _set_sharpness(self, proposal: Any) -> float:
        if self.selected and proposal.value != self._derived_traits()["sharpness"]:
            self.crease(proposal.value, gesture=self.selected)  # so that a whole slide of the slider is undone as one
        return self._derived_traits()["sharpness"]

    @validate("frame")
    def _set_frame(self, proposal: Any) -> int:
        if not self.can_play:
            return 0
        frame = proposal.value % len(self.frames)
        self._commit(self._history.present.posed(self.frames[frame]), gesture="play")
        return frame

    @observe("frames")
    def _rewind(self, change: Any) -> None:
        self._amend(pose=self.cage.points)
        self.frame = 0

    @observe("message")
    def _forget_remedies(self, change: Any) -> None:
        self.set_trait("remedies", {})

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
        """The value that each trait must have to agree with the study and the history."""
        study = self._study
        step = self._history.present
        return study.inputs | {
            "scheme": study.cage.scheme,
            "boundary": study.cage.boundary,
            "refined": study.shown.mesh,
            "handles": study.handles,
            "timing": study.timing,
            "selected": step.selection,
            "selection": step.selection.vertex_tuple,
            "position": position_of(study.handles, step.selection),
            "sharpness": sharpness_of(study.handles, step.selection),
            "can_undo": bool(self._history.past),
            "can_redo": bool(self._history.future),
            "subject": step.subject,
            "coloring": self.coloring if self.coloring in self.colorings else "plain",
            "face": min(self.face, max(self.face_count - 1, 0)),
            "fine_vertex": min(self.fine_vertex, len(study.shown.mesh.points) - 1),
        }

    def _publish(self) -> None:
        """Store all derived values first and announce them afterwards, so that no observer sees a mixture."""
        step = self._history.present
        if not holds_in(step.selection, self._study.handles, self._study.edit_level):
            self._history.present = step._replace(selection=NOTHING)
        new = self._derived_traits()
        stored = self._trait_values  # traitlets' own dictionary: writing to it runs no validator and no observer
        old = {name: stored.get(name) for name in new}
        stored.update(new)
        for name, value in new.items():
            still_current = stored[name] is value  # an earlier observer may have made a change of its own
            if old[name] is not value and old[name] != value and still_current:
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
