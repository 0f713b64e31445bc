"""A refined mesh, a part at a time.

A tile is all the descendants of some consecutive faces of a coarser level, which are its *roots*:

    level 0 ----------> base level ---------------------> root level ----------> the tiles' level
        the whole cage,       a step at a time, on only the        one refinement of the roots and
        once for all tiles    roots' ancestors and a margin        their margin, which is cut off

The margin is the faces that share a vertex with the wanted ones, which is all that refining those needs.

Every tile is cut at the same levels, and cutting keeps the order of corners and edges. So a vertex on a border
goes through the same operations in each tile that has it, and has the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from subdivlab.checks import whole_number
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import Indices, checked_level, fields_only
from subdivlab.mesh.attributes import PerFace, with_values
from subdivlab.mesh.mesh import Mesh, assembled, hierarchy_of, layout_of
from subdivlab.refine.parts import cut, cut_with_edits
from subdivlab.tensors import untraced

_DEEPEST = 24  # below which float64 cannot tell the vertices of a cage's face apart by much
_MOST_FACES = 2**25  # in one tile, whatever is allowed
_LEAST_ROOTS = 256  # of a full tile, so that the margin adds little
_ROOTS_PER_RING_FACE = 4  # at least, for each face of the largest ring, all of which may be in the margin
_USUAL_ROOT_LEVEL = 3  # consecutive faces of the cage may be scattered, but those of this level lie together
_LEAST_LAST_STEPS = 4  # from the roots on, if there is room. With fewer, cutting on the host takes most of the time


class Tiles(Immutable, Sequence[Mesh]):
    """What `Mesh.tiles` returns.

    A tile has only the vertices that its faces use. Its `parents` are faces of the cage.
    """

    def __init__(self, tiling: _Tiling, numbers: range) -> None:
        self._tiling = tiling
        self._numbers = numbers  # of the tiling's tiles that are in this sequence

    @property
    def level(self) -> int:
        """The level of the tiles' faces."""
        return self._tiling.level

    @property
    def face_count(self) -> int:
        """The number of faces in all the tiles."""
        tiling = self._tiling
        roots = len(self) * tiling.roots_per_tile
        last = tiling.tile_count - 1  # the only tile that may not be full
        if last in self._numbers:
            roots -= tiling.roots_per_tile - len(tiling.roots_of(last))
        return roots * 4 ** (tiling.level - tiling.root_level)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        """One tile, or for a slice a sequence like this."""
        if isinstance(index, slice):
            return Tiles(self._tiling, self._numbers[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no tile {index}; they run from 0 to {len(self) - 1}.")
        return self._tiling.tile(self._numbers[index])

    def __iter__(self) -> Iterator[Mesh]:
        return map(self._tiling.tile, self._numbers)

    def __repr__(self) -> str:
        return f"<Tiles: {self.face_count:,} faces of level {self.level} in {len(self):,}>"


def tiles(cage: Mesh, level: int, max_faces: float, device: DeviceLike) -> Tiles:
    """See `Mesh.tiles`."""
    level = checked_level(level)
    most_faces = _checked_max_faces(max_faces)
    structure = layout_of(cage).structure
    if level > _DEEPEST or len(structure.surface.corners) * 4**level >= 2**63:
        raise TooLargeError(f"Level {level} is too deep: tiles go to level {_DEEPEST}, and to 2**63 corners in all.")
    cage = cage.replace(edits=[edit for edit in cage.edits if edit.level <= level])

    base_level = _base_level(cage, level)
    root_level = _root_level(cage, base_level, level, most_faces)
    base_faces = int(np.count_nonzero(~hierarchy_of(cage).located.hidden(structure, base_level)))
    tiling = _Tiling(
        chosen_device=None if device is None else choose_device(device),
        cage=cage,
        base_level=base_level,
        root_level=root_level,
        level=level,
        root_count=base_faces * 4 ** (root_level - base_level),
        roots_per_tile=most_faces // 4 ** (level - root_level),
    )
    return Tiles(tiling, range(tiling.tile_count))


def _checked_max_faces(max_faces: Any) -> int:
    """The most faces in a tile. As it is only a bound, it may be given as a float, such as 1e6 or infinity."""
    if isinstance(max_faces, int | float | np.integer | np.floating) and max_faces > _MOST_FACES:
        return _MOST_FACES
    if isinstance(max_faces, float | np.floating) and max_faces >= 1:
        return int(max_faces)
    return whole_number(max_faces, "max_faces", least=1, error=MeshError)


def _base_level(cage: Mesh, level: int) -> int:
    """How far the whole cage is refined: until its faces are of one size, and past its sharpness and hole edits."""
    first_gridded = 0 if layout_of(cage).structure.gridded else 1
    edited_levels = [edit.level for edit in hierarchy_of(cage).edits]
    return min(max([first_gridded, *edited_levels]), level)


def _root_level(cage: Mesh, base_level: int, level: int, most_faces: int) -> int:
    """The level of the roots. Their margin is refined with them, so a full tile must have many."""
    surface = layout_of(cage).structure.surface
    largest_ring = max(surface.largest_valence, int(surface.polygons.sizes.max()))
    least_roots = max(_LEAST_ROOTS, _ROOTS_PER_RING_FACE * largest_ring)
    root_level = max(base_level, min(_USUAL_ROOT_LEVEL, level - _LEAST_LAST_STEPS))
    while root_level < level and least_roots * 4 ** (level - root_level) > most_faces:
        root_level += 1
    return root_level


@dataclass(frozen=True, eq=False)
class _Tiling:
    """How one level of a cage is cut into tiles. Roots are counted among the faces that are not hidden."""

    chosen_device: Device | None  # None for the default, which a copy from a pickle uses too
    cage: Mesh
    base_level: int
    root_level: int
    level: int
    root_count: int
    roots_per_tile: int

    def __getstate__(self) -> dict[str, Any]:
        return fields_only(self) | {"chosen_device": None}

    @property
    def tile_count(self) -> int:
        return len(range(0, self.root_count, self.roots_per_tile))

    def roots_of(self, number: int) -> range:
        """The roots of one tile."""
        first = number * self.roots_per_tile
        return range(first, min(first + self.roots_per_tile, self.root_count))

    @untraced
    def tile(self, number: int) -> Mesh:
        """One tile, computed anew."""
        device = choose_device(self.chosen_device)
        root_range = self.roots_of(number)
        roots = np.arange(root_range.start, root_range.stop)

        # On the way down, `faces` has each root's ancestor in `part`, numbered as if none were hidden.
        base_faces = self._ancestors(roots, self.base_level)
        listed = layout_of(self._base).listed
        faces = base_faces if listed is None else listed[base_faces]
        part, faces = _cut_with_margin(device, self._base, faces)
        for level in range(self.base_level + 1, self.root_level + 1):
            child_numbers = self._ancestors(roots, level) % 4
            part, faces = _cut_with_margin(device, part.subdivide(1, device=device), 4 * faces + child_numbers)

        tile = cut(device, part, faces, self.level - self.root_level, cage_faces=self._base.parents[base_faces])
        return self._with_per_face_attributes(tile)

    @cached_property
    def _base(self) -> Mesh:
        """The whole cage at the base level, without the per-face attributes, which need no refining."""
        attributes = {name: each for name, each in self.cage.attributes.items() if not isinstance(each, PerFace)}
        return self.cage.replace(attributes=attributes).subdivide(self.base_level, device=self.chosen_device)

    def _ancestors(self, roots: Indices, level: int) -> Indices:
        return roots // 4 ** (self.root_level - level)

    def _with_per_face_attributes(self, tile: Mesh) -> Mesh:
        attributes = {
            name: with_values(each, each.values[tile.parents]) if isinstance(each, PerFace) else tile.attributes[name]
            for name, each in self.cage.attributes.items()
        }
        return assembled(tile.points, hierarchy_of(tile), attributes, (), self.cage.asset)


def _cut_with_margin(device: Device, mesh: Mesh, faces: Indices) -> tuple[Mesh, Indices]:
    """The part of a mesh that has some faces and those around them, and the numbers of `faces` in that part."""
    kept = np.flatnonzero(layout_of(mesh).structure.surface.faces_around(faces))
    return cut_with_edits(device, mesh, kept), np.searchsorted(kept, faces)
