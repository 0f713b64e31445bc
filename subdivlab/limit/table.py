"""Building the patch table: refine only the faces that are not yet patches, with a margin, until all are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.errors import TooLargeError
from subdivlab.limit.coordinates import Ptex
from subdivlab.limit.corners import Corners
from subdivlab.limit.places import Places
from subdivlab.limit.records import LINEAR, MOST_PATCHES, Records
from subdivlab.limit.tree import LEAF, REGULAR, Tree, entry
from subdivlab.mesh.arrays import Indices, Mask, ranges
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.hierarchy import Hierarchy
from subdivlab.mesh.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.refine.stencils import StencilTable


class Level(NamedTuple):
    """One level's control points: the `picks` of the level before, or all of it, after one step on `parent`."""

    parent: Structure | None
    picks: cl.Buffer | None
    start: int
    count: int
    edited: dict[int, Indices]


class _Open(NamedTuple):
    """Faces of the part at hand that are still to become patches, and their places in the tree."""

    faces: Indices
    slots: Indices
    depths: Indices

    def where(self, chosen: Mask) -> _Open:
        return _Open(*(column[chosen] for column in self))


class PatchTable:
    """The patches of one channel of a cage. It depends on where `edits` are, and on no values."""

    def __init__(
        self, device: Device, ptex: Ptex, hierarchy: Hierarchy, channel: Channel, edits: Sequence[Edit]
    ) -> None:
        self.device, self.size = device, channel.structure.rules.face_size
        self.tree, self.levels = Tree(ptex.count, self.size), list[Level]()
        records = self._build(ptex, channel, Places(channel.structure, hierarchy, edits))
        self.regular_count, self.leaf_count = records.regular_count, records.leaf_count
        self.codes = np.concatenate([np.empty(0, np.int8), *records.codes])
        self.point_count = self.levels[-1].start + self.levels[-1].count
        self.wide = device.real(np.dtype(np.float64))  # the type of the control points and matrices
        *lists, matrices, steps = records.finish(self.point_count)
        del records
        self.top_depth, top = self.tree.top()
        arrays = top, self.tree.entries, *lists, matrices.astype(self.wide, copy=False)
        self.top, self.entries, self.records, self.indices, self.matrices = map(device.array, arrays)
        self.hub_steps = steps and [StencilTable(step, device=device) for step in steps]

    def _build(self, ptex: Ptex, channel: Channel, places: Places) -> Records:
        part, records, upload = channel.structure, Records(self.size), self.device.memory.upload
        shown = np.flatnonzero(~part.holes)
        waiting = _Open(shown, ptex.first[shown], np.zeros(len(shown), int))
        parent, picks, start = None, channel.picks, 0
        while True:
            part = places.sharpened(part)
            count = part.topology.vertex_count
            self.levels.append(
                Level(parent, None if picks is None else upload(picks), start, count, places.edited(part))
            )
            held = places.held(part)
            waiting = waiting.where(~places.hidden()[waiting.faces])
            ready = ~held[waiting.faces] & (part.gridded or part.surface.polygons.sizes[waiting.faces] == self.size)
            ready[ready] = self._make_patches(records, part, waiting.where(ready), start)
            waiting = waiting.where(~ready)
            if not len(waiting.faces):
                return records
            if records.regular_count + records.leaf_count + 4 * len(waiting.faces) > MOST_PATCHES:
                raise TooLargeError(
                    f"The limit surface needs more than {MOST_PATCHES:,} patches. An edge of finite sharpness s "
                    "takes about 6 * 2**s of them, and one of sharpness 10 takes none."
                )
            held[waiting.faces] = True
            kept: Indices | None = np.flatnonzero(part.surface.faces_around(np.flatnonzero(held)))
            if len(kept) > 0.8 * len(held):
                parent, picks, kept = part, None, None
            else:
                parent, picks = part.subset(kept)
                picks, waiting = picks.astype(np.int32), waiting._replace(faces=np.searchsorted(kept, waiting.faces))
            waiting = self._children(parent, waiting)
            places.descend(kept)
            part, start = parent.split(), start + count

    def _make_patches(self, records: Records, part: Structure, ready: _Open, start: int) -> Mask:
        """Make patches of those faces that can be, and say which. The part's points follow `start` others."""
        faces = part.surface.polygons.starts[ready.faces, None] + np.arange(self.size, dtype=np.int32)
        if part.linear or not len(faces):
            numbers = records.add_regular(part.topology.corners[faces] + start, np.full(len(faces), LINEAR))
            self.tree.set(ready.slots, entry(numbers, ready.depths, REGULAR))
            return np.ones(len(faces), bool)
        corners = Corners(part)
        regular, leaf, turns = corners.classify(faces)
        chosen = faces[regular]
        numbers = records.add_regular(corners.control_points(chosen) + start, corners.mirror_codes(chosen))
        self.tree.set(ready.slots[regular], entry(numbers, ready.depths[regular], REGULAR))
        leaves = ready.where(leaf)
        for group in corners.leaves(faces[leaf, :1] + (turns[:, None] + np.arange(self.size)) % self.size):
            numbers = records.add_leaves(group._replace(rings=group.rings + start, outer=group.outer + start))
            members = group.members
            self.tree.set(leaves.slots[members], entry(numbers, leaves.depths[members], LEAF + turns[members]))
        return regular | leaf

    def _children(self, parent: Structure, waiting: _Open) -> _Open:
        """The children of a face of regular size go below it in the tree. Those of any other are Ptex faces."""
        polygons = parent.surface.polygons
        nested = polygons.sizes[waiting.faces] == self.size
        counts = np.where(nested, 4, polygons.sizes[waiting.faces])
        slots = waiting.slots.copy()
        slots[nested] = self.tree.divide(slots[nested], waiting.depths[nested])
        first = 4 * waiting.faces if parent.gridded else polygons.starts[waiting.faces]
        return _Open(ranges(first, counts), ranges(slots, counts), (waiting.depths + nested).repeat(counts))
