"""A cage at one level, with what is derived from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.layout import CageLayout
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.normals import Fans, fans_of
from subdivlab.refine.refiner import Refiner

MOST_VERTICES = 1_000_000  # that subdivision may hand to a browser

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
    refiner: Refiner
    mesh: Mesh
    kept: dict[Hashable, Any]

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that is made once, and lasts while vertices move."""
        if key not in self.kept:
            self.kept[key] = make()
        return self.kept[key]

    @property
    def fans(self) -> Fans:
        """The corners that share a normal. A cage at level 0 is faceted."""

        def find() -> Fans:
            cage = self.settings.cage
            faceted = not self.settings.level and is_cage(cage)
            mesh = self.mesh.replace(scheme="bilinear", attributes={}, edits=()) if faceted else self.mesh
            return fans_of(self.settings.device, mesh.layout)

        return self.keep(Fans, find)

    @cached_property
    def normals(self) -> Reals:
        """One for each fan."""
        return self.fans.normals(self.mesh.points) if self.mesh.layout.face_count else np.empty((0, 3))

    @cached_property
    def limit(self) -> LimitSurface:
        """The limit surface."""
        cage, _, device, precision = self.settings
        points = cage.points.astype(precision)
        edits, surface = self.kept.get("limit", (None, None))
        if edits != cage.edits:
            surface = LimitSurface(cage.replace(points=points), device=device)
            self.kept["limit"] = cage.edits, surface
            return surface
        return surface.replace(points=points)


def refine(settings: Settings, previous: Refinement | None = None) -> Refinement:
    """Subdivide. If only points or their edits differ from `previous`, nothing but kernels runs."""
    if previous and previous.settings == settings:
        return previous
    cage, level, device, precision = settings
    points = cage.points.astype(precision, copy=False)
    if previous and previous.settings[1:] == settings[1:] and _only_moved(previous.settings.cage, cage, level):
        same_edits = previous.settings.cage.edits == cage.edits
        refiner = previous.refiner if same_edits else Refiner(cage, level, device=device)
        return Refinement(settings, refiner, previous.mesh.replace(points=refiner(points)), previous.kept)

    if device.real(points.dtype) != points.dtype:
        raise DeviceError(f"{device.label} cannot compute in {precision}. Choose float32 first.")
    if level > (deepest := deepest_level(cage, MOST_VERTICES)):
        raise TooLargeError(
            f"Level {level} has over {MOST_VERTICES:,} vertices, too many to draw. "
            f"The largest level that can be drawn is {deepest}."
        )
    mesh = cage.replace(points=points).subdivide(level, device=device)
    return Refinement(settings, Refiner(cage, level, device=device), mesh, {})


def deepest_level(cage: Mesh, vertices: int) -> int:
    """The last level with no more than so many vertices, or else 0."""
    structure, level = cage.layout.structure, 0
    while refined_counts(structure.topology.counts, structure.rules.triangles, level + 1)[0] <= vertices:
        level += 1
    return level


def is_cage(mesh: Mesh) -> bool:
    """Whether a mesh was given face by face, and did not come from subdivision."""
    return isinstance(mesh.layout, CageLayout)


def _only_moved(old: Mesh, new: Mesh, level: int) -> bool:
    """Whether two cages give the same mesh at `level`, but for its points."""

    def rest(cage: Mesh) -> list[Any]:
        edits = [e for e in cage.edits if not isinstance(e, Edit) or e.attribute is not None or e.level > level]
        return [(name, id(attribute)) for name, attribute in cage.attributes.items()] + edits

    return old.hierarchy is new.hierarchy and rest(old) == rest(new)
