"""All of a lab's state."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from traitlets import Any as AnyTrait, Bool, Float, Int, TraitError, Unicode, validate

from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.state.bounds import bounds, longest_side
from subdivlab.lab.state.editing import Editing
from subdivlab.lab.state.refinement import deepest_level, is_cage, is_dense
from subdivlab.limit.coordinates import Ptex
from subdivlab.mesh.attributes import values_of
from subdivlab.mesh.mesh import Mesh

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface

QUANTITIES = ("|du|", "|dv|", "mean curvature", "gaussian curvature")
COLORINGS = ("plain", *QUANTITIES, "patch depth", "checker", "zebra")
_SMOOTH_ENOUGH = 30_000  # vertices


class State(Editing):
    """A cage, how it is refined, and what is shown of it. Views and panels take one, and follow its traits.

    Keywords set traits. With no `level`, a cage is refined until it looks smooth, and a refined mesh is left as it is.

    >>> import subdivlab as sl
    >>> state = State(sl.shapes.cube(), level=1)
    >>> state.sharpen(6, 10)
    >>> state.refined.points[6].tolist()
    [1.0, 1.0, 1.0]
    """

    show_cage = Bool(True, help="Whether the edges and vertices of `handles` are drawn, and can be picked.")
    show_wireframe = Bool(False, help="Whether the edges of `refined` are drawn.")
    show_creases = Bool(True, help="Whether creases and corners are marked.")
    show_irregular = Bool(False, help="Whether irregular vertices are marked.")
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
    v = Float(0.5, min=0, max=1, help="The second.")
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
        if unknown := traits.keys() - set(State.class_trait_names()):
            raise TypeError(f"There is no option {min(unknown)!r}.")
        if not isinstance(cage, Mesh):
            raise TypeError(f"Expected a Mesh, not {type(cage).__name__}. Make one with sl.Mesh or sl.load.")
        if level is None:
            level = min(deepest_level(cage, _SMOOTH_ENOUGH), 4) if is_cage(cage) else 0
        self._framed = cage
        super().__init__(cage, level, device, precision)
        defaults: dict[str, Any] = {"coloring": "color"} if "color" in self.colorings else {}
        if not is_cage(cage) or is_dense(cage):
            defaults |= {"show_cage": False, "show_creases": False}
        for name, value in (defaults | traits).items():
            setattr(self, name, value)

    @property
    def colorings(self) -> tuple[str, ...]:
        """What `coloring` can be: the built-in choices, and the name of each attribute."""
        attributes = self.refinement.settings.cage.attributes
        return COLORINGS + tuple(
            name for name in attributes if name not in COLORINGS and values_of(attributes[name]).size
        )

    @property
    def face_count(self) -> int:
        """The number of Ptex faces."""
        layout = self.refinement.settings.cage.layout
        if layout.polygons.size == layout.rules.face_size:
            return layout.face_count
        return self.refinement.keep(Ptex, lambda: Ptex(layout).count)

    @property
    def surface(self) -> LimitSurface:
        """The cage's limit surface, built when it is first needed."""
        return self.refinement.limit

    @property
    def size(self) -> float:
        """The longest side of the box round `subject`, or 1 if that is a point."""
        return self.refinement.keep(longest_side, lambda: longest_side(self.subject.points) or 1.0, self.subject)

    def load(self, path: str | PathLike[str]) -> None:
        """Study the cage in a file, at a lower level if need be. `undo` brings the present one back."""
        with self.changing():
            was_dense = is_dense(self.cage)
            super().load(path)
            if is_dense(self.cage) != was_dense:
                self.show_cage = self.show_creases = was_dense
            if self.coloring == "plain" and "color" in self.colorings:
                self.coloring = "color"

    def _derived(self) -> dict[str, Any]:
        values = super()._derived()
        return values | {
            "subject": self._subject_for(values["cage"]),
            "coloring": self.coloring if self.coloring in self.colorings else "plain",
            "face": min(self.face, max(self.face_count - 1, 0)),
            "fine_vertex": min(self.fine_vertex, len(values["refined"].points) - 1),
        }

    def _subject_for(self, cage: Mesh) -> Mesh:
        """An edit leaves the camera alone. Another model, or this one at another place or scale, is a new subject."""
        old, previous, self._framed = self.subject, self._framed, cage
        if old is None or cage is self._original or len(cage.points) != len(old.points):
            return cage
        if self._gesture is not None or cage is previous:
            return old
        boxes = bounds(cage.points), bounds(old.points)
        sizes, shift = sorted((high - low).max() for low, high in boxes), np.abs(np.subtract(*boxes).mean(axis=0)).max()
        return cage if max(sizes[1], 2 * shift) > 4 * sizes[0] else old

    @validate("coloring")
    def _check_coloring(self, proposal: Any) -> str:
        if proposal.value not in self.colorings:
            raise TraitError(f"coloring must be one of {', '.join(map(repr, self.colorings))}, not {proposal.value!r}.")
        return proposal.value

    @validate("face", "fine_vertex")
    def _check_index(self, proposal: Any) -> int:
        name = proposal.trait.name
        count = self.face_count if name == "face" else len(self.refined.points)
        if proposal.value >= max(count, 1):
            raise TraitError(f"{name} must be from 0 to {count - 1}, not {proposal.value}.")
        return proposal.value

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: level {self.level} of {self.cage!r}>"
