"""A cage and its refined mesh, kept in step."""

from __future__ import annotations

from typing import Any

from traitlets import Any as AnyTrait, Enum, Instance, Int, validate

from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.lab.state.refinement import Refinement, Settings, refine
from subdivlab.lab.state.timing import Timing, timed
from subdivlab.lab.state.watched import Watched
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.rules import BOUNDARIES, SCHEMES

PRECISIONS = ("float32", "float64")
_INPUTS = (*Settings._fields, "edit_level")


class Refining(Watched):
    """A new value is tried as it is validated. If it fails, the trait keeps its old one and `message` says why."""

    cage = Instance(Mesh, help="With all changes so far.")
    level = Int(min=0, help="How often the cage is subdivided.")
    edit_level = Int(min=0, help="The level whose vertices and edges can be picked. It is never past `level`.")
    device = AnyTrait(help="A Device. It can be set to anything that `subdivlab.device` takes.")
    precision = Enum(PRECISIONS, help="Of the computation. The cage keeps its own.")
    scheme = Enum(SCHEMES, help="The cage's.")
    boundary = Enum(BOUNDARIES, help="The cage's.")
    refined = Instance(Mesh, read_only=True, help="The cage at `level`.")
    handles = Instance(Mesh, read_only=True, help="The cage at `edit_level`.")
    timing = Instance(Timing, read_only=True, help="Of the last refinement.")

    def __init__(self, cage: Mesh, level: int, device: DeviceLike, precision: str | None) -> None:
        chosen = choose_device(device)
        precision = type(self).precision.validate(self, precision or chosen.real(cage.points.dtype).name)
        self._refinement: Refinement | None = None
        self._coarse: Refinement | None = None
        self._compute(Settings(cage, type(self).level.validate(self, level), chosen, str(precision)), 0)
        super().__init__()
        self._publish()

    @property
    def refinement(self) -> Refinement:
        """`refined` with its normals and its limit surface. For subdivlab's own use."""
        assert self._refinement
        return self._refinement

    def _compute(self, settings: Settings, edit_level: int) -> None:
        """Change nothing unless it all works."""
        with timed() as timing:
            fine = refine(settings, self._refinement)
            _ = fine.normals
            coarse = None
            if edit_level:
                same = edit_level == settings.level
                coarse = fine if same else refine(settings._replace(level=edit_level), self._coarse)
        self._refinement, self._coarse, self._timing = fine, coarse, timing[0]

    def _inputs(self) -> dict[str, Any]:
        edit_level = self._coarse.settings.level if self._coarse else 0
        return self.refinement.settings._asdict() | {"edit_level": edit_level}

    def _try(self, name: str, value: Any) -> None:
        inputs = self._inputs()
        if value == inputs[name]:
            return
        with self.reporting():
            inputs[name] = value
            if inputs["edit_level"] > inputs["level"]:
                inputs["edit_level"] = inputs["level"] = value
            edit_level = inputs.pop("edit_level")
            self._compute(Settings(**inputs), edit_level)
            self.message = ""

    @validate(*_INPUTS)
    def _refine_first(self, proposal: Any) -> Any:
        name = proposal.trait.name
        with self.reporting():
            self._try(name, choose_device(proposal.value) if name == "device" else proposal.value)
        return self._inputs()[name]

    @validate("scheme", "boundary")
    def _change_rule(self, proposal: Any) -> Any:
        name, cage = proposal.trait.name, self.refinement.settings.cage
        if proposal.value != getattr(cage, name):
            with self.reporting():
                self.cage = cage.replace(**{name: proposal.value})
        return getattr(self.cage, name)

    def notify_change(self, change: Any) -> None:
        """Before any observer hears of a new input, all that follows from it is in place."""
        if change["name"] in _INPUTS:
            with self.changing():
                self._publish()
                super().notify_change(change)
        else:
            super().notify_change(change)

    def _derived(self) -> dict[str, Any]:
        """The value of each trait that follows from the last refinement."""
        cage = self.refinement.settings.cage
        return self._inputs() | {
            "scheme": cage.scheme,
            "boundary": cage.boundary,
            "refined": self.refinement.mesh,
            "handles": self._coarse.mesh if self._coarse else cage,
            "timing": self._timing,
        }

    def _publish(self) -> None:
        """Store all derived values first and announce them afterwards, so that no observer sees a mixture."""
        values, new = self._trait_values, self._derived()
        old = {name: values.get(name) for name in new}
        values.update(new)
        for name, value in new.items():
            if old[name] != value and values[name] is value:
                self._notify_trait(name, old[name], value)
