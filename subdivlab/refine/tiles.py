"""A refined mesh, a part at a time.

A tile is the descendants of some consecutive faces of a coarser level. Its ancestors are cut out of each level with a
margin of one face, which is all that the next step needs. The last steps are one refinement, and then the margin goes.

Every tile is cut at the same levels, and cutting keeps the order of corners and edges. So a vertex on a border
goes through the same operations in each tile that has it, and has the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import Indices, checked_level
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Seams, face_varying, with_values
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.hierarchy import Hierarchy
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.structure import Structure
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import Refiner
from subdivlab.refine.subdivide import refined_mesh

_DEEPEST = 24  # below which float64 cannot tell the vertices of a cage's face apart by much
_MOST_FACES = 2**25  # in one tile, whatever is allowed
_LEAST_ANCESTORS = 256  # of a full tile, so that the margin adds little


class Tiles(Sequence[Mesh]):
    """What `Mesh.tiles` returns. `face_count` is the number of faces in all of them.

    A tile has only the vertices that its faces use. Its `parents` are faces of the cage.
    """

    def __init__(self, cage: Mesh, level: int, max_faces: int, device: DeviceLike) -> None:
        self.level = level = checked_level(level)
        if isinstance(max_faces, bool) or not isinstance(max_faces, int | float | np.number) or not max_faces >= 1:
            raise MeshError(f"max_faces must be 1 or more, not {max_faces!r}.")
        structure, hierarchy, most = cage.layout.structure, cage.hierarchy, int(min(max_faces, _MOST_FACES))
        if level > _DEEPEST or len(structure.surface.corners) * 4**level >= 2**63:
            raise TooLargeError(
                f"Level {level} is too deep: tiles go to level {_DEEPEST}, and to 2**63 corners in all."
            )
        self._cage = cage.replace(edits=[edit for edit in cage.edits if edit.level <= level])
        self._device = None if device is None else choose_device(device)

        # The whole cage goes as far as its faces are of one size, and past its sharpness and hole edits.
        levels = [int(not structure.gridded), *(edit.level for edit in hierarchy.edits)]
        self._whole = max([each for each in levels if each <= level], default=0)
        ancestors = max(_LEAST_ANCESTORS, 4 * structure.surface.largest_valence, 4 * int(cage.polygons.sizes.max()))
        deepest = max((most // ancestors).bit_length() - 1, 0) // 2
        self._last_steps = min(deepest, level - self._whole, max(level - 3, 4))
        shown = np.count_nonzero(~self._cage.hierarchy.hidden(self._whole))
        self.face_count = int(shown) * 4 ** (level - self._whole)
        self._starts = range(0, self.face_count >> 2 * self._last_steps, most >> 2 * self._last_steps)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        """One tile, or for a slice an iterator over some."""
        if isinstance(index, slice):
            return map(self._tile, self._starts[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no tile {index}; they run from 0 to {len(self) - 1}.")
        return self._tile(self._starts[index])

    def __iter__(self) -> Iterator[Mesh]:
        return map(self._tile, self._starts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_base"} | {"_device": None}

    def __repr__(self) -> str:
        return f"<Tiles: {self.face_count:,} faces of level {self.level} in {len(self):,}>"

    @cached_property
    def _base(self) -> Mesh:
        kept = {name: each for name, each in self._cage.attributes.items() if not isinstance(each, PerFace)}
        return self._cage.replace(attributes=kept).subdivide(self._whole, device=self._device)

    def _tile(self, start: int) -> Mesh:
        device, part, steps = choose_device(self._device), self._base, self.level - self._whole - self._last_steps
        wanted = np.arange(start, min(start + self._starts.step, self._starts.stop))
        faces, listed = wanted >> 2 * steps, part.layout.listed
        parents, faces = part.parents[faces], faces if listed is None else listed[faces]
        for step in reversed(range(steps + 1)):
            kept = np.flatnonzero(part.layout.structure.surface.faces_around(faces))
            part, faces = _cut(device, part, kept), np.searchsorted(kept, faces)
            if step:
                part, faces = part.subdivide(1, device=device), 4 * faces + (wanted >> 2 * (step - 1) & 3)

        tile = _cut(device, part, faces, self._last_steps, parents)
        attributes = {
            name: with_values(each, each.values[tile.parents]) if isinstance(each, PerFace) else tile.attributes[name]
            for name, each in self._cage.attributes.items()
        }
        return Mesh.assembled(tile.points, tile.hierarchy, attributes, ())


class _Part(NamedTuple):
    """All that a refined layout asks of its cage's."""

    structure: Structure
    listed: None = None


@dataclass(frozen=True, eq=False)
class _TileLayout(RefinedLayout):
    origins: Indices | None  # the face of the whole cage that each face of `cage` comes from

    @cached_property
    def parents(self) -> Indices:
        return np.repeat(np.arange(len(self.children)) if self.origins is None else self.origins, self.children)


def _cut(device: Device, mesh: Mesh, faces: Indices, level: int = 0, origins: Indices | None = None) -> Mesh:
    """What some faces, hidden ones counted, become in `mesh.subdivide(level)`. With `origins` it has no edits."""
    fine, structure = mesh, mesh.layout.structure
    if level:
        refiner = Refiner(mesh, level, device=device)
        refiner.leaps = False  # they round differently from steps, and not every part can take them
        fine = refined_mesh(refiner)
    own = structure.subset(faces)
    hierarchy = Hierarchy(cast(Layout, _Part(own[0])), ())
    layout = _TileLayout(device, hierarchy, own[0], level, origins)

    attributes: dict[str, Attribute] = {}
    for name, attribute in fine.attributes.items():
        if isinstance(attribute, FaceVarying):
            channel = mesh.channel(name)
            part, rows = channel.structure.subset(faces)
            rows = rows if level or channel.picks is None else channel.picks[rows]
            values = _rows_of(device, attribute.values, channel.structure, faces, part, rows, level)
            attributes[name] = face_varying(
                values, Seams(attribute.linear, None, RefinedLayout(device, hierarchy, part, level))
            )
        else:
            attributes[name] = with_values(
                attribute, _rows_of(device, fine.values(name), structure, faces, *own, level)
            )
    points = _rows_of(device, fine.points, structure, faces, *own, level)
    cut = Mesh.assembled(points, Hierarchy(layout, ()), attributes, ())
    if origins is not None:
        return cut
    edits = (_edit_within(cast(Edit, edit), mesh, faces, cut) for edit in mesh.edits)
    return Mesh.assembled(points, cut.hierarchy, attributes, tuple(edit for edit in edits if len(edit.vertices)))


def _rows_of(
    device: Device, values: np.ndarray, whole: Structure, faces: Indices, part: Structure, vertices: Indices, level: int
) -> np.ndarray:
    """From `values` on a level of `whole`, those on its `part`. The points of each edge and face are one block."""
    if not level:
        return values[vertices]
    old, new = whole.topology, part.topology
    edges = np.empty(new.edge_count, np.intp)
    edges[new.sides >> 1] = old.sides[old.polygons.corners_of(faces)] >> 1
    result = device.memory.host_array((part.numbering(level).vertex_count, *values.shape[1:]), values.dtype)
    for (source, target), picks in zip(
        zip(_blocks(values, whole, level), _blocks(result, part, level), strict=True),
        (vertices, edges, faces),
        strict=True,
    ):
        source.take(picks, 0, target, "clip")
    return result


def _blocks(values: np.ndarray, structure: Structure, level: int) -> list[np.ndarray]:
    """Views of refined values with a row for each vertex, for each edge and for each face of the cage."""
    vertices, edges, faces, _ = structure.topology.counts
    parts = np.split(values, [vertices, vertices + edges * (2**level - 1)])
    return [part.reshape(count, -1) for part, count in zip(parts, (vertices, edges, faces), strict=True)]


def _edit_within(edit: Edit, mesh: Mesh, faces: Indices, cut: Mesh) -> Edit:
    """What an edit of `mesh` does to the cut of its `faces`. It may miss the margin's far side, which is not needed."""
    old, new = (each.channel(edit.attribute).structure.numbering(edit.level) for each in (mesh, cut))
    each = mesh.layout.rules.face_size * 4**edit.level
    face, within = np.divmod(old.corners_at(edit.vertices), each)
    inside = np.isin(face, faces)
    vertices = new.vertices_at(np.searchsorted(faces, face[inside]) * each + within[inside])
    return edit.replace(vertices=vertices, values=edit.rows(mesh.values(edit.attribute)[0].size)[inside])
