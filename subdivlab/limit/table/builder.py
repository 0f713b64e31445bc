"""Building the patch table by feature-adaptive refinement (Nießner et al. 2012).

Only the faces that are not yet patches are refined, with a margin of their neighbours, until all are patches.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.table.corners import Corners
from subdivlab.limit.table.edited import EditsInPart
from subdivlab.limit.table.quadtree import EntryKind, Quadtree, entry
from subdivlab.limit.table.records import LINEAR, PatchCollector
from subdivlab.mesh.arrays import Indices, Mask, ranges
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology
from subdivlab.refine.stencils import uploaded_matrix
from subdivlab.refine.tables import CageTables, tables_of

_CORNERS_AT_ONCE = 2**17
_LARGEST_SHARE_TO_CUT_OUT = 0.8  # of a part's faces. If more are needed, it is cheaper to refine them all


class Level(NamedTuple):
    """The control points of one part of a level, which are rows `start` onward of all the control points.

    They are the `picks`, or all, of the data or of an earlier level's points, after one step by `tables`, if any.
    """

    source: Level | None
    picks: cl.Buffer | None
    tables: CageTables | None
    start: int
    rows: int
    edited: dict[int, Indices]


class _Waiting(NamedTuple):
    """Faces of the part at hand that are still to become patches, and their places in the tree."""

    faces: Indices
    slots: Indices
    depths: Indices

    def where(self, chosen: Mask | Indices) -> _Waiting:
        return _Waiting(*(column[chosen] for column in self))


class PatchTable:
    """The patches of one channel of a cage. It depends on where `edits` are, and on no values."""

    def __init__(
        self, runtime: Runtime, ptex: Ptex, hierarchy: Hierarchy, channel: Channel, edits: Sequence[Edit]
    ) -> None:
        structure = channel.structure
        self.runtime = runtime
        self.sides = structure.rules.face_size
        self.linear = structure.linear
        self.wide = runtime.real(np.dtype(np.float64))  # the type of the control points and matrices
        self.tree = Quadtree(ptex.count, self.sides)
        self.levels: list[Level] = []
        self.point_count = 0

        patches = PatchCollector(self.sides)
        shown = np.flatnonzero(~structure.holes)
        waiting = _Waiting(shown, ptex.first[shown], np.zeros(len(shown), np.int32))
        places = EditsInPart(structure, hierarchy, edits)
        self._add_level(patches, structure, waiting, places, source=None, picks=channel.picks, tables=None)

        self.regular_count = patches.regular_count
        self.extraordinary_count = patches.extraordinary_count
        self.codes = np.concatenate([np.empty(0, np.int8), *patches.codes])
        arrays = patches.finish(self.point_count)
        self.top_depth, top = self.tree.top()
        self.top = _on_device(runtime, top)
        self.entries = _on_device(runtime, self.tree.entries)
        self.records = _on_device(runtime, arrays.records)
        self.indices = _on_device(runtime, arrays.indices)
        self.matrices = _on_device(runtime, arrays.matrices.astype(self.wide, copy=False))
        self.high_valence_steps = [uploaded_matrix(runtime, step) for step in arrays.high_valence_steps]

    def _add_level(
        self,
        patches: PatchCollector,
        part: Structure,
        waiting: _Waiting,
        places: EditsInPart,
        source: Level | None,
        picks: Indices | None,
        tables: CageTables | None,
    ) -> None:
        """Make patches of the waiting faces of one part of a level, or of their descendants."""
        part = places.sharpened(part)
        buffer = None if picks is None else self.runtime.memory.upload(picks.astype(np.int32))
        level = Level(source, buffer, tables, self.point_count, part.topology.vertex_count, places.edited(part))
        self.levels.append(level)
        self.point_count += level.rows

        held = places.held(part)  # faces that a deeper edit may change, and that so cannot be patches yet
        waiting = waiting.where(~places.hidden()[waiting.faces])
        ready = ~held[waiting.faces]
        if not part.gridded:
            ready &= part.surface.polygons.sizes[waiting.faces] == self.sides
        done = np.zeros(len(ready), bool)
        done[ready] = self._make_patches(patches, part, waiting.where(ready), level.start)
        waiting = waiting.where(~done)
        patches.check_room(4 * len(waiting.faces))

        for group in _groups(part.surface, waiting):
            kept = np.flatnonzero(part.surface.faces_around(np.r_[group.faces, np.flatnonzero(held)]))
            if len(kept) > _LARGEST_SHARE_TO_CUT_OUT * part.surface.face_count:
                parent = part
                picks = None
                kept = np.arange(part.surface.face_count)
            else:
                parent, picks = part.subset(kept)
                group = group._replace(faces=np.searchsorted(kept, group.faces))
            tables = tables_of(parent, self.runtime)
            tables.weights(0)  # they are worked out and kept now, because that needs `parent` to be alive
            children = self._children(parent, group)
            self._add_level(patches, parent.split(), children, places.below(kept), level, picks, tables)

    def _make_patches(self, patches: PatchCollector, part: Structure, ready: _Waiting, start: int) -> Mask:
        """Make patches of those faces that can be, and say which. The part's points follow `start` others."""
        faces = np.add.outer(part.surface.polygons.starts[ready.faces], np.arange(self.sides, dtype=np.int32))
        if part.linear or not len(faces):
            numbers = patches.add_regular(part.topology.corners[faces] + start, np.full(len(faces), LINEAR))
            self.tree.set(ready.slots, entry(numbers, ready.depths, EntryKind.REGULAR))
            return np.ones(len(faces), bool)

        corners = Corners(part)
        regular, extraordinary, turns = corners.classify(faces)
        chosen = faces[regular]
        numbers = patches.add_regular(corners.control_points(chosen) + start, corners.mirror_codes(chosen))
        self.tree.set(ready.slots[regular], entry(numbers, ready.depths[regular], EntryKind.REGULAR))

        in_tree = ready.where(extraordinary)
        turned_faces = faces[extraordinary, :1] + (turns[:, None] + np.arange(self.sides)) % self.sides
        for group in corners.extraordinary_patches(turned_faces):
            numbers = patches.add_extraordinary(group._replace(rings=group.rings + start, outer=group.outer + start))
            kinds = EntryKind.EXTRAORDINARY + turns[group.members]
            self.tree.set(in_tree.slots[group.members], entry(numbers, in_tree.depths[group.members], kinds))

        done = regular | extraordinary
        for crease, members in corners.single_creases(faces):
            numbers = patches.add_single_crease(corners.control_points(faces[members]) + start, crease)
            crease.add_to_tree(self.tree, ready.slots[members], ready.depths[members], numbers)
            done[members] = True
        return done

    def _children(self, parent: Structure, waiting: _Waiting) -> _Waiting:
        """The children of a face of regular size go below it in the tree. Those of any other are Ptex faces."""
        polygons = parent.surface.polygons
        nested = polygons.sizes[waiting.faces] == self.sides
        counts = np.where(nested, 4, polygons.sizes[waiting.faces])
        slots = waiting.slots.copy()
        slots[nested] = self.tree.divide(slots[nested], waiting.depths[nested])
        first = 4 * waiting.faces if parent.gridded else polygons.starts[waiting.faces]
        depths = np.where(nested, waiting.depths + 1, waiting.depths)
        return _Waiting(ranges(first, counts), ranges(slots, counts), depths.repeat(counts))


def _on_device(runtime: Runtime, array: NDArray[Any]) -> cla.Array:
    """A copy in pooled memory, which is much quicker to fill than a fresh buffer."""
    copy = runtime.empty(array.shape, array.dtype)
    runtime.memory.write(copy.base_data, array)
    return copy


def _groups(surface: Topology, waiting: _Waiting) -> list[_Waiting]:
    """The waiting faces in connected bands, each small enough to refine in little memory."""
    count = divided_up(int(surface.polygons.sizes[waiting.faces].sum()), _CORNERS_AT_ONCE)
    if count == 0:
        return []
    if count == 1:
        return [waiting]
    from scipy.sparse import csgraph, csr_array

    # The Cuthill-McKee order keeps neighbouring vertices close, so each run of it has a short border.
    ends = surface.origins, surface.edges[:, ::-1].ravel()
    graph = csr_array((np.ones(len(surface.origins), bool), ends), (surface.vertex_count,) * 2)
    rank = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    order = np.argsort(rank[surface.corners[surface.polygons.starts[waiting.faces]]], kind="stable")
    return [waiting.where(np.sort(band)) for band in np.array_split(order, min(count, len(order)))]
