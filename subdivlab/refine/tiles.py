"""A refined mesh, a part at a time.

A tile is the descendants of some consecutive faces of a coarser level. Its ancestors are cut out of each level with a
margin of one face, which is all that the next step needs. The last steps are one refinement, and then the margin goes.

Every tile is cut at the same levels, and cutting keeps the order of corners and edges. So a vertex on a border
goes through the same operations in each tile that has it, and has the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import checked_level, itself
from subdivlab.mesh.attributes import PerFace, with_values
from subdivlab.mesh.mesh import Mesh, assembled, hierarchy_of, layout_of
from subdivlab.refine.parts import cut, cut_with_edits

_DEEPEST = 24  # below which float64 cannot tell the vertices of a cage's face apart by much
_MOST_FACES = 2**25  # in one tile, whatever is allowed
_LAST_STEPS = 4  # with fewer, cutting parts on the host would take most of the time
_LEAST_ANCESTORS = 256  # of a full tile, so that the margin adds little


class Tiles(Sequence[Mesh]):
    """What `Mesh.tiles` returns.

    A tile has only the vertices that its faces use. Its `parents` are faces of the cage.
    """

    def __init__(self, cage: Mesh, level: int, max_faces: int, device: DeviceLike) -> None:
        self.level = level = checked_level(level)
        if isinstance(max_faces, bool) or not isinstance(max_faces, int | float | np.number) or not max_faces >= 1:
            raise MeshError(f"max_faces must be 1 or more, not {max_faces!r}.")
        structure, hierarchy, most = layout_of(cage).structure, hierarchy_of(cage), int(min(max_faces, _MOST_FACES))
        if level > _DEEPEST or len(structure.surface.corners) * 4**level >= 2**63:
            raise TooLargeError(
                f"Level {level} is too deep: tiles go to level {_DEEPEST}, and to 2**63 corners in all."
            )
        self._cage = cage.replace(edits=[edit for edit in cage.edits if edit.level <= level])
        self._device = None if device is None else choose_device(device)

        # The whole cage goes as far as its faces are of one size, and past its sharpness and hole edits.
        levels = [int(not structure.gridded), *(edit.level for edit in hierarchy.edits)]
        self._whole = max([each for each in levels if each <= level], default=0)

        # The last steps take the margin along, so there must be many ancestors beside a margin of one large ring.
        # Three levels come before them where there are enough, since a cage's own faces may be scattered.
        ring = max(structure.surface.largest_valence, int(structure.surface.polygons.sizes.max()))
        deepest = max((most // max(_LEAST_ANCESTORS, 4 * ring)).bit_length() - 1, 0) // 2
        self._last_steps = min(deepest, level - self._whole, max(level - 3, _LAST_STEPS))
        shown = int(np.count_nonzero(~hierarchy_of(self._cage).hidden(self._whole)))
        self._ancestors, self._each = (
            shown * 4 ** (level - self._whole - self._last_steps),
            most >> 2 * self._last_steps,
        )
        self._starts = range(0, self._ancestors, self._each)

    @property
    def face_count(self) -> int:
        """The number of faces in all the tiles."""
        whole, rest = divmod(self._ancestors, self._each)
        short = self._each - rest if whole * self._each in self._starts else 0  # the very last tile may not be full
        return (len(self) * self._each - short) * 4**self._last_steps

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        """One tile, or for a slice a sequence like this."""
        if isinstance(index, slice):
            some = object.__new__(Tiles)
            vars(some).update(vars(self), _starts=self._starts[index])
            return some
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no tile {index}; they run from 0 to {len(self) - 1}.")
        return self._tile(self._starts[index])

    def __iter__(self) -> Iterator[Mesh]:
        return map(self._tile, self._starts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_base"} | {"_device": None}

    __copy__ = __deepcopy__ = itself

    def __repr__(self) -> str:
        return f"<Tiles: {self.face_count:,} faces of level {self.level} in {len(self):,}>"

    @cached_property
    def _base(self) -> Mesh:
        kept = {name: each for name, each in self._cage.attributes.items() if not isinstance(each, PerFace)}
        return self._cage.replace(attributes=kept).subdivide(self._whole, device=self._device)

    def _tile(self, start: int) -> Mesh:
        device, part, steps = choose_device(self._device), self._base, self.level - self._whole - self._last_steps
        wanted = np.arange(start, min(start + self._each, self._ancestors))
        faces, listed = wanted >> 2 * steps, layout_of(part).listed
        parents, faces = part.parents[faces], faces if listed is None else listed[faces]
        for step in reversed(range(steps + 1)):
            kept = np.flatnonzero(layout_of(part).structure.surface.faces_around(faces))
            part, faces = cut_with_edits(device, part, kept), np.searchsorted(kept, faces)
            if step:
                part, faces = part.subdivide(1, device=device), 4 * faces + (wanted >> 2 * (step - 1) & 3)

        tile = cut(device, part, faces, self._last_steps, parents)
        attributes = {
            name: with_values(each, each.values[tile.parents]) if isinstance(each, PerFace) else tile.attributes[name]
            for name, each in self._cage.attributes.items()
        }
        return assembled(tile.points, hierarchy_of(tile), attributes, ())
