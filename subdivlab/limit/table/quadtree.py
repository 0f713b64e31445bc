"""The quadtree over each Ptex face, which says what patch is where. kernels/limit/quadtree.cl searches it.

The trees of all faces are one array of *slots*. The first slots are the Ptex faces, and the four children of node n are
the slots 4 n to 4 n + 3, in the order of mesh/split.py. Each slot holds an *entry* of 32 bits:

     31                             8 7         3 2      0
    +--------------------------------+-----------+--------+
    |             number             |   depth   |  kind  |      kind   000  regular patch
    +--------------------------------+-----------+--------+             001  node
                                                                        010  hole
    Nodes, regular patches and extraordinary patches                    1cc  extraordinary patch, with its
    are each numbered from 0.                                                vertex at corner cc

A search starts from a flat copy of the top few depths, which saves most searches any branch.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

import numpy as np

from subdivlab.compute.launches import divided_up
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.ptex import cells, child_cells

# The flat copy of the top stays small enough for a cache.
_DEEPEST_TOP = 3
_MOST_TOP_ENTRIES = 2**18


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
    """Entries from their fields."""
    number_bits = np.asarray(number, np.int64) << EntryBits.ENTRY_NUMBER_SHIFT.value
    depth_bits = depth << EntryBits.ENTRY_DEPTH_SHIFT.value
    return (number_bits | depth_bits | kind).astype(np.uint32)


def _is_node(entries: Indices) -> Mask:
    return kind_of(entries) == EntryKind.NODE.value


class Quadtree:
    """The trees of all Ptex faces. They are built from the top down, with `divide` and `set`."""

    def __init__(self, face_count: int, sides: int) -> None:
        self.face_count = face_count
        self.sides = sides
        self._slot_count = 4 * divided_up(face_count, 4)  # so that each node's children start at a multiple of 4
        self._assignments: list[tuple[Indices, Indices]] = []  # slots and their entries

    def set(self, slots: Indices, entries: Indices) -> None:
        """Put entries into slots."""
        self._assignments.append((slots.astype(np.int32), entries))

    def divide(self, slots: Indices, depths: Indices) -> Indices:
        """Make nodes of some slots. Returns the first of each one's four new slots."""
        first_children = self._slot_count + 4 * np.arange(len(slots))
        self._slot_count += 4 * len(slots)
        self.set(slots, entry(first_children // 4, depths, EntryKind.NODE))
        return first_children

    @cached_property
    def entries(self) -> Indices:
        """The entry in each slot. Slots that were never set are holes. Nothing can be set after this."""
        entries = np.full(self._slot_count, EntryKind.HOLE, np.uint32)
        while self._assignments:  # letting go of each part once it is copied
            slots, values = self._assignments.pop()
            entries[slots] = values
        return entries

    def top(self) -> tuple[int, Indices]:
        """A depth, and for each face the entries of all its cells at that depth, in the order of `_grid_order`."""
        entries = self.entries[: self.face_count, None]
        depth = 0
        while depth < _DEEPEST_TOP and 4 * entries.size <= _MOST_TOP_ENTRIES and _is_node(entries).any():
            entries = self._one_depth_down(entries).reshape(self.face_count, -1)
            depth += 1
        return depth, entries.take(_grid_order(self.sides, depth), axis=1)

    def walk(self) -> Iterator[tuple[Indices, Indices, Reals, Reals]]:
        """Depth by depth, the entries that are not nodes, each with its face, its origin and its signed size."""
        entries = self.entries[: self.face_count]
        face = np.arange(self.face_count, dtype=np.int32)
        origin, size = cells(self.sides, 0, self.face_count)
        while len(entries):
            nodes = _is_node(entries)
            yield entries[~nodes], face[~nodes], origin[~nodes], size[~nodes]
            entries = self._children_of(number_of(entries[nodes])).ravel()
            face = face[nodes].repeat(4)
            origin, size = child_cells(origin[nodes], size[nodes], self.sides)

    def _children_of(self, node_numbers: Indices) -> Indices:
        return self.entries.reshape(-1, 4).take(node_numbers, axis=0)

    def _one_depth_down(self, entries: Indices) -> Indices:
        """(..., 4): each node's children. A patch or a hole fills all four parts of its cell."""
        nodes = _is_node(entries)
        children = self._children_of(np.where(nodes, number_of(entries), 0))
        return np.where(nodes[..., None], children, entries[..., None])


def _grid_order(sides: int, depth: int) -> Indices:
    """A face's cells at a depth, row by row, as their numbers in the order of the tree.

    With triangles each square of the grid has two cells: upright, then upside down. Those outside the face are 0.
    """
    across = 2**depth
    origin, size = cells(sides, depth)
    lower_left = origin + np.minimum(size, 0)[:, None]  # an upside-down cell has its origin at its upper right
    column, row = (lower_left * across).astype(int).T
    in_square = np.where(size < 0, 1, 0)
    order = np.zeros((across, across, 2 if sides == 3 else 1), int)
    order[row, column, in_square] = np.arange(len(size))
    return order.ravel()
