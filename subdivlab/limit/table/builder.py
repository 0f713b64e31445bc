"""Building the patch table: refine only the faces that are not yet patches, with a margin, until all are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.runtime import Runtime
from subdivlab.limit.table.corners import Corners
from subdivlab.limit.table.edited import EditsInPart
from subdivlab.limit.table.quadtree import EntryKind, Quadtree, entry
from subdivlab.limit.table.records import LINEAR, Records
from subdivlab.mesh.arrays import Indices, Mask, ranges
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology
from subdivlab.refine.stencils import uploaded_matrix
from subdivlab.refine.tables import CageTables, tables_of

_CORNERS_AT_ONCE = 1 << 17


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


class _Open(NamedTuple):
    """Faces of the part at hand that are still to become patches, and their places in the tree."""

    faces: Indices
    slots: Indices
    depths: Indices

    def where(self, chosen: Mask | Indices) -> _Open:
        return _Open(*(column[chosen] for column in self))


class PatchTable:
    """The patches of one channel of a cage. It depends on where `edits` are, and on no values."""

    def __init__(
        self, runtime: Runtime, ptex: Ptex, hierarchy: Hierarchy, channel: Channel, edits: Sequence[Edit]
    ) -> None:
        self.runtime, self.sides, self.linear = runtime, channel.structure.rules.face_size, channel.structure.linear
        self.tree, self.levels = Quadtree(ptex.count, self.sides), list[Level]()
        self.point_count, self._records = 0, Records(self.sides)
        shown = np.flatnonzero(~channel.structure.holes)
        waiting = _Open(shown, ptex.first[shown], np.zeros(len(shown), np.int32))
        self._add_level(
            channel.structure, waiting, EditsInPart(channel.structure, hierarchy, edits), None, channel.picks, None
        )

        records, self._records = self._records, Records(self.sides)
        self.regular_count, self.extraordinary_count = records.regular_count, records.extraordinary_count
        self.codes = np.concatenate([np.empty(0, np.int8), *records.codes])
        self.wide = runtime.real(np.dtype(np.float64))  # the type of the control points and matrices
        *lists, matrices, steps = records.finish(self.point_count)
        self.top_depth, top = self.tree.top()
        arrays = top, self.tree.entries, *lists, matrices.astype(self.wide, copy=False)
        self.top, self.entries, self.records, self.indices, self.matrices = tables = [
            runtime.empty(array.shape, array.dtype) for array in arrays
        ]
        for table, array in zip(tables, arrays, strict=True):  # pooled memory is much quicker to fill than fresh
            runtime.memory.write(table.base_data, array)
        self.high_valence_steps = [uploaded_matrix(runtime, step) for step in steps]

    def _add_level(
        self,
        part: Structure,
        waiting: _Open,
        places: EditsInPart,
        source: Level | None,
        picks: Indices | None,
        tables: CageTables | None,
    ) -> None:
        """Make patches of the waiting faces of one part of a level, or of their descendants."""
        part, records = places.sharpened(part), self._records
        buffer = None if picks is None else self.runtime.memory.upload(picks.astype(np.int32))
        level = Level(source, buffer, tables, self.point_count, part.topology.vertex_count, places.edited(part))
        self.levels.append(level)
        self.point_count += level.rows

        held = places.held(part)
        waiting = waiting.where(~places.hidden()[waiting.faces])
        ready = ~held[waiting.faces] & (part.gridded or part.surface.polygons.sizes[waiting.faces] == self.sides)
        ready[ready] = self._make_patches(records, part, waiting.where(ready), level.start)
        waiting = waiting.where(~ready)
        records.check_room(4 * len(waiting.faces))
        for group in _groups(part.surface, waiting):
            kept = np.flatnonzero(part.surface.faces_around(np.r_[group.faces, np.flatnonzero(held)]))
            if len(kept) > 0.8 * len(held):
                parent, picks, kept = part, None, np.arange(len(held))
            else:
                (parent, picks), group = part.subset(kept), group._replace(faces=np.searchsorted(kept, group.faces))
            tables = tables_of(parent, self.runtime)
            tables.weights(0)
            self._add_level(parent.split(), self._children(parent, group), places.below(kept), level, picks, tables)

    def _make_patches(self, records: Records, part: Structure, ready: _Open, start: int) -> Mask:
        """Make patches of those faces that can be, and say which. The part's points follow `start` others."""
        faces = np.add.outer(part.surface.polygons.starts[ready.faces], np.arange(self.sides, dtype=np.int32))
        if part.linear or not len(faces):
            numbers = records.add_regular(part.topology.corners[faces] + start, np.full(len(faces), LINEAR))
            self.tree.set(ready.slots, entry(numbers, ready.depths, EntryKind.REGULAR))
            return np.ones(len(faces), bool)
        corners = Corners(part)
        regular, leaf, turns = corners.classify(faces)
        chosen = faces[regular]
        numbers = records.add_regular(corners.control_points(chosen) + start, corners.mirror_codes(chosen))
        self.tree.set(ready.slots[regular], entry(numbers, ready.depths[regular], EntryKind.REGULAR))
        leaves = ready.where(leaf)
        for group in corners.leaves(faces[leaf, :1] + (turns[:, None] + np.arange(self.sides)) % self.sides):
            numbers = records.add_leaves(group._replace(rings=group.rings + start, outer=group.outer + start))
            members = group.members
            self.tree.set(
                leaves.slots[members], entry(numbers, leaves.depths[members], EntryKind.EXTRAORDINARY + turns[members])
            )
        done = regular | leaf
        for strip, members in corners.strips(faces):
            numbers = records.add_strips(corners.control_points(faces[members]) + start, strip)
            strip.plant(self.tree, ready.slots[members], ready.depths[members], numbers)
            done[members] = True
        return done

    def _children(self, parent: Structure, waiting: _Open) -> _Open:
        """The children of a face of regular size go below it in the tree. Those of any other are Ptex faces."""
        polygons = parent.surface.polygons
        nested = polygons.sizes[waiting.faces] == self.sides
        counts = np.where(nested, 4, polygons.sizes[waiting.faces])
        slots = waiting.slots.copy()
        slots[nested] = self.tree.divide(slots[nested], waiting.depths[nested])
        first = 4 * waiting.faces if parent.gridded else polygons.starts[waiting.faces]
        return _Open(ranges(first, counts), ranges(slots, counts), (waiting.depths + nested).repeat(counts))


def _groups(surface: Topology, waiting: _Open) -> list[_Open]:
    """The waiting faces in connected bands, each small enough to refine in little memory."""
    count = -(-int(surface.polygons.sizes[waiting.faces].sum()) // _CORNERS_AT_ONCE)
    if count <= 1:
        return [waiting] * count
    from scipy.sparse import csgraph, csr_array

    ends = surface.origins, surface.edges[:, ::-1].ravel()
    graph = csr_array((np.ones(len(surface.origins), bool), ends), (surface.vertex_count,) * 2)
    rank = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    order = np.argsort(rank[surface.corners[surface.polygons.starts[waiting.faces]]], kind="stable")
    return [waiting.where(np.sort(band)) for band in np.array_split(order, min(count, len(order)))]
