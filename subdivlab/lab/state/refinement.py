"""A cage refined to one level, with its normals and its limit surface."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from subdivlab import Device, DeviceError, Edit, Mesh, Refiner, TooLargeError
from subdivlab.compute.device import runtime_of
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.layout import CageLayout
from subdivlab.mesh.mesh import hierarchy_of, layout_of
from subdivlab.mesh.numbering import refined_counts
from subdivlab.refine.normals import Fans, fans_of, given_normals

if TYPE_CHECKING:  # slow to import, and a first picture does not need it
    from subdivlab.limit.surface import LimitSurface

MOST_VERTICES = 1_000_000  # that subdivision may hand to a browser
DENSE = 100_000  # vertices, past which a cage's faces are about as small as pixels

# With no level given, a cage is refined as far as both of these allow.
_DEFAULT_MOST_LEVELS = 4
_DEFAULT_MOST_VERTICES = 30_000

T = TypeVar("T")


class Settings(NamedTuple):
    """All that decides a refined mesh."""

    cage: Mesh
    level: int
    device: Device
    precision: str


class _CacheEntry(NamedTuple):
    value: Any
    sources: Sequence[object]


@dataclass(frozen=True, eq=False)
class Refinement:
    """`mesh` is the cage of `settings` at its level. Refinements that differ only in their points share one cache."""

    settings: Settings
    mesh: Mesh
    _cache: dict[str, _CacheEntry] = field(default_factory=dict)

    def cached(self, name: str, make: Callable[[], T], sources: Sequence[object] = ()) -> T:
        """The result of `make()`, which is kept while vertices move.

        It is made again when the topology changes, or when one of `sources` is not the same object as last time.
        """
        entry = self._cache.get(name)
        if entry is None or not all(map(operator.is_, sources, entry.sources)):
            entry = _CacheEntry(make(), sources)
            self._cache[name] = entry
        return entry.value

    def unless_changed(self, name: str, array: Indices) -> Indices:
        """The array of last time if it equals `array`, so that what was made from it is kept. Otherwise `array`."""
        entry = self._cache.get(name)
        if entry is None or not np.array_equal(entry.value, array):
            entry = _CacheEntry(array, ())
            self._cache[name] = entry
        return entry.value

    @property
    def refiner(self) -> Refiner:
        """Takes new cage points to this level, with the cage's present edits."""
        cage, level, device, _ = self.settings
        return self.cached("refiner", lambda: Refiner(cage, level, device=device), [cage.edits])

    @property
    def faceted(self) -> bool:
        """Whether faces are shaded flat: those of a cage at level 0, if they are large enough to see."""
        cage = self.settings.cage
        return self.settings.level == 0 and is_cage(cage) and not is_dense(cage)

    @property
    def fans(self) -> Fans:
        """The groups of face corners that share a normal."""
        return self.cached("fans", self._find_fans)

    @cached_property
    def given_normals(self) -> FaceVarying | None:
        """Those that finished polygons bring with them, as a tessellation does."""
        return given_normals(self.mesh)

    @cached_property
    def normals(self) -> Reals:
        """(n, 3) unit normals: the given ones, or else one for each fan."""
        if self.given_normals:
            return self.given_normals.values
        if layout_of(self.mesh).face_count == 0:
            return np.empty((0, 3))
        return self.fans.normals(self.mesh.points)

    @cached_property
    def limit(self) -> LimitSurface:
        """The limit surface. Its patch table is kept while vertices move."""
        from subdivlab.limit.surface import LimitSurface

        cage, _, device, precision = self.settings
        points = cage.points.astype(precision)

        def build() -> LimitSurface:
            return LimitSurface(cage.replace(points=points), device=device)

        return self.cached("limit surface", build, [cage.edits]).replace(points=points)

    def _find_fans(self) -> Fans:
        mesh = self.mesh
        if self.faceted:
            mesh = mesh.replace(scheme="bilinear", attributes={}, edits=())  # in which every edge is sharp
        return fans_of(layout_of(mesh), runtime_of(self.settings.device))


def refine(settings: Settings, previous: Refinement | None = None) -> Refinement:
    """Subdivide. If only points or their edits differ from `previous`, nothing but kernels runs."""
    if previous and previous.settings == settings:
        return previous
    cage, level, device, precision = settings
    points = cage.points.astype(precision, copy=False)
    # A mesh that is refined already is shown as it is. Even subdivide(0) would build its topology.
    as_it_is = level == 0 and not is_cage(cage) and not cage.edits

    if previous and _only_moved(previous.settings, settings):
        moved = replace(previous, settings=settings)  # which shares the cache, and so the refiner
        refined_points = points if as_it_is else moved.refiner(points)
        return replace(moved, mesh=previous.mesh.replace(points=refined_points))

    if device.real(points.dtype) != points.dtype:
        raise DeviceError(f"{device.label} cannot compute in {precision}. Choose float32 first.")
    if level != drawable_level(cage, level):
        raise TooLargeError(
            f"Level {level} has over {MOST_VERTICES:,} vertices, too many to draw. "
            f"The largest level that can be drawn is {deepest_level(cage)}."
        )
    mesh = cage.replace(points=points)
    return Refinement(settings, mesh if as_it_is else mesh.subdivide(level, device=device))


def deepest_level(cage: Mesh, most_vertices: int | None = None) -> int:
    """The last level with no more than so many vertices, or else 0. By default, the last that can be drawn."""
    most_vertices = most_vertices or MOST_VERTICES
    structure = layout_of(cage).structure
    level = 0
    while True:
        vertices, _, _ = refined_counts(structure.topology.counts, structure.rules.triangles, level + 1)
        if vertices > most_vertices:
            return level
        level += 1


def drawable_level(cage: Mesh, level: int) -> int:
    """`level`, or the last that can be drawn if that is lower. Level 0 needs no look at the topology."""
    return min(level, deepest_level(cage)) if level else level


def default_level(mesh: Mesh) -> int:
    """A cage is refined until it looks smooth, and a refined mesh is left as it is."""
    return min(deepest_level(mesh, _DEFAULT_MOST_VERTICES), _DEFAULT_MOST_LEVELS) if is_cage(mesh) else 0


def is_cage(mesh: Mesh) -> bool:
    """Whether a mesh was given face by face, and did not come from subdivision."""
    return isinstance(layout_of(mesh), CageLayout)


def is_dense(mesh: Mesh) -> bool:
    """Whether drawing a mesh's edges would only hide its surface."""
    return len(mesh.points) > DENSE


def _only_moved(old: Settings, new: Settings) -> bool:
    """Whether two settings give the same refined mesh, but for its points."""
    return (
        (old.level, old.device, old.precision) == (new.level, new.device, new.precision)
        and hierarchy_of(old.cage) is hierarchy_of(new.cage)
        and _attribute_identities(old.cage) == _attribute_identities(new.cage)
        and _edits_besides_moves(old) == _edits_besides_moves(new)
    )


def _attribute_identities(cage: Mesh) -> list[tuple[str, int]]:
    return [(name, id(attribute)) for name, attribute in cage.attributes.items()]


def _edits_besides_moves(settings: Settings) -> list[object]:
    """The cage's edits, less those whose only effect at this level is to move points."""

    def is_move(edit: object) -> bool:
        return isinstance(edit, Edit) and edit.attribute is None and edit.level <= settings.level

    return [edit for edit in settings.cage.edits if not is_move(edit)]
