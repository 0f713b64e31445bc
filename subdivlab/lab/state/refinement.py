"""A cage at one level, with what is derived from it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.layout import CageLayout
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.normals import Fans, fans_of
from subdivlab.refine.refiner import Refiner

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface

MOST_VERTICES = 1_000_000  # that subdivision may hand to a browser
DENSE = 100_000  # vertices, past which a cage's faces are about as small as pixels

T = TypeVar("T")


class Settings(NamedTuple):
    """All that decides a refined mesh."""

    cage: Mesh
    level: int
    device: Device
    precision: str


@dataclass(frozen=True, eq=False)
class Refinement:
    """`mesh` is the cage of `settings` at its level. Refinements that differ only in their points share `kept`."""

    settings: Settings
    mesh: Mesh
    kept: dict[Hashable, tuple[Any, tuple[object, ...]]]

    def keep(self, key: Hashable, make: Callable[[], T], *given: object) -> T:
        """Something that is made once, and lasts while vertices move and the objects `given` are the same ones."""
        if key not in self.kept or not all(map(operator.is_, given, self.kept[key][1])):
            self.kept[key] = make(), given
        return self.kept[key][0]

    @property
    def refiner(self) -> Refiner:
        """Of the cage's edits as they are now."""
        cage, level, device, _ = self.settings
        return self.keep(Refiner, lambda: Refiner(cage, level, device=device), cage.edits)

    @property
    def faceted(self) -> bool:
        """Whether this is a cage at level 0, with faces large enough to see."""
        cage = self.settings.cage
        return not self.settings.level and is_cage(cage) and not is_dense(cage)

    @property
    def fans(self) -> Fans:
        """The corners that share a normal."""

        def find() -> Fans:
            mesh = self.mesh.replace(scheme="bilinear", attributes={}, edits=()) if self.faceted else self.mesh
            return fans_of(self.settings.device, mesh.layout)

        return self.keep(Fans, find)

    @cached_property
    def normals(self) -> Reals:
        """One for each fan."""
        return self.fans.normals(self.mesh.points) if self.mesh.layout.face_count else np.empty((0, 3))

    @cached_property
    def limit(self) -> LimitSurface:
        """The limit surface."""
        from subdivlab.limit.surface import LimitSurface  # which a first picture does not need

        cage, _, device, precision = self.settings
        points = cage.points.astype(precision)
        surface = self.keep(LimitSurface, lambda: LimitSurface(cage.replace(points=points), device=device), cage.edits)
        return surface.replace(points=points)


def refine(settings: Settings, previous: Refinement | None = None) -> Refinement:
    """Subdivide. If only points or their edits differ from `previous`, nothing but kernels runs."""
    if previous and previous.settings == settings:
        return previous
    cage, level, device, precision = settings
    points = cage.points.astype(precision, copy=False)
    as_it_is = not (level or is_cage(cage) or cage.edits)  # which spares a refined mesh the building of its topology
    if previous and previous.settings[1:] == settings[1:] and _only_moved(previous.settings.cage, cage, level):
        unmoved = replace(previous, settings=settings)
        return replace(unmoved, mesh=previous.mesh.replace(points=points if as_it_is else unmoved.refiner(points)))

    if device.real(points.dtype) != points.dtype:
        raise DeviceError(f"{device.label} cannot compute in {precision}. Choose float32 first.")
    if level and level > (deepest := deepest_level(cage, MOST_VERTICES)):
        raise TooLargeError(
            f"Level {level} has over {MOST_VERTICES:,} vertices, too many to draw. "
            f"The largest level that can be drawn is {deepest}."
        )
    mesh = cage.replace(points=points)
    return Refinement(settings, mesh if as_it_is else mesh.subdivide(level, device=device), {})


def deepest_level(cage: Mesh, vertices: int) -> int:
    """The last level with no more than so many vertices, or else 0."""
    structure, level = cage.layout.structure, 0
    while refined_counts(structure.topology.counts, structure.rules.triangles, level + 1)[0] <= vertices:
        level += 1
    return level


def is_cage(mesh: Mesh) -> bool:
    """Whether a mesh was given face by face, and did not come from subdivision."""
    return isinstance(mesh.layout, CageLayout)


def is_dense(mesh: Mesh) -> bool:
    """Whether drawing a mesh's edges would only hide its surface."""
    return len(mesh.points) > DENSE


def _only_moved(old: Mesh, new: Mesh, level: int) -> bool:
    """Whether two cages give the same mesh at `level`, but for its points."""

    def rest(cage: Mesh) -> list[Any]:
        edits = [e for e in cage.edits if not isinstance(e, Edit) or e.attribute is not None or e.level > level]
        return [(name, id(attribute)) for name, attribute in cage.attributes.items()] + edits

    return old.hierarchy is new.hierarchy and rest(old) == rest(new)
