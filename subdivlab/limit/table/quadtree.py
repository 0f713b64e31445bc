"""The quadtree over each Ptex face, as kernels/evaluate.cl searches it.

An entry is 32 bits: a number, a depth and a kind. A node's number leads to its four children, in the order of
mesh/split.py. Searches start from a flat copy of the top few depths, which saves most of them any branch.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.ptex import cells, child_cells

_TOP_ENTRIES = 1 << 18


class EntryKind(IntEnum):
    """What fills a cell of the quadtree."""

    REGULAR = 0  # a patch that is one polynomial
    NODE = 1  # four smaller cells
    HOLE = 2  # no surface
    EXTRAORDINARY = 4  # a patch with an extraordinary vertex at one corner. The corner, from 0 to 3, is added to this


class EntryBits(IntEnum):
    """Where the fields of an entry are. A mask applies after its shift."""

    ENTRY_KIND_MASK = 0b111
    ENTRY_CORNER_MASK = 0b11
    ENTRY_DEPTH_SHIFT = 3
    ENTRY_DEPTH_MASK = 0b11111
    ENTRY_NUMBER_SHIFT = 8
    ENTRY_NUMBER_MASK = 2**24 - 1


def kind_of(entries: Indices) -> Indices:
    """Each entry's `EntryKind`. That of an extraordinary patch has its corner added."""
    return entries & EntryBits.ENTRY_KIND_MASK.value


def depth_of(entries: Indices) -> Indices:
    """How often the Ptex face is halved to give each entry's cell."""
    return (entries >> EntryBits.ENTRY_DEPTH_SHIFT.value) & EntryBits.ENTRY_DEPTH_MASK.value


def number_of(entries: Indices) -> Indices:
    """Each entry's number among the nodes, among the regular patches, or among the extraordinary patches."""
    return entries >> EntryBits.ENTRY_NUMBER_SHIFT.value


def entry(number: Indices | int, depth: Indices | int, kind: Indices | int) -> Indices:
    """Entries from their parts."""
    return (np.asarray(number, np.int64) << 8 | depth << 3 | kind).astype(np.uint32)


class Quadtree:
    """Entries are set level by level, each in a slot. The first slots are the Ptex faces."""

    def __init__(self, face_count: int, size: int) -> None:
        self.face_count, self.size = face_count, size
        self._slot_count = face_count + -face_count % 4
        self._parts: list[tuple[Indices, Indices]] = []

    def set(self, slots: Indices, entries: Indices) -> None:
        self._parts.append((slots.astype(np.int32), entries))

    def divide(self, slots: Indices, depths: Indices) -> Indices:
        """Make nodes of some slots. Returns the first of each one's four new slots."""
        first = self._slot_count + 4 * np.arange(len(slots))
        self._slot_count += 4 * len(slots)
        self.set(slots, entry(first // 4, depths, EntryKind.NODE))
        return first

    @cached_property
    def entries(self) -> Indices:
        """All slots. Those never set are holes. Nothing can be set after this."""
        entries = np.full(self._slot_count, EntryKind.HOLE, np.uint32)
        while self._parts:
            slots, values = self._parts.pop()
            entries[slots] = values
        return entries

    def top(self) -> tuple[int, Indices]:
        """A depth, and each face's entries at that depth by (row, column), and for a triangle then by upside down."""
        entries, depth = self.entries[: self.face_count, None], 0
        while (nodes := entries & 7 == EntryKind.NODE).any() and depth < 3 and 4 * entries.size <= _TOP_ENTRIES:
            below = self.entries.reshape(-1, 4).take((entries >> 8) * nodes, axis=0)
            entries, depth = (
                np.where(nodes[..., None], below, entries[..., None]).reshape(self.face_count, -1),
                depth + 1,
            )
        origin, sign = cells(self.size, depth)
        n, flipped = 1 << depth, sign < 0
        column, row = (origin * n - flipped[:, None]).astype(int).T
        order = np.zeros(n * n * (5 - self.size), int)
        order[(row * n + column) * (5 - self.size) + flipped] = np.arange(len(sign))
        return depth, entries.take(order, axis=1)

    def walk(self) -> Iterator[tuple[Indices, Indices, Reals, Reals]]:
        """Depth by depth, the entries that are not nodes, each with its face, its origin and its signed size."""
        entries, face = self.entries[: self.face_count], np.arange(self.face_count, dtype=np.int32)
        origin, size = cells(self.size, 0, self.face_count)
        while len(entries):
            nodes = entries & 7 == EntryKind.NODE
            yield entries[~nodes], face[~nodes], origin[~nodes], size[~nodes]
            entries, face = self.entries.reshape(-1, 4)[entries[nodes] >> 8].ravel(), face[nodes].repeat(4)
            origin, size = child_cells(origin[nodes], size[nodes], self.size)
