"""Deciding how a surface's patches are cut into pieces and cells. It depends on the patch table, not on the points.

A piece is one polynomial (kernels/query/pieces.cl). A regular patch is one piece. An extraordinary patch has three
for each ring that is stored, and one for its tip, which is all the rest (kernels/query/surfaces.cl). A piece at
level n is cut into 2**n by 2**n cells, which are the leaves of a bottom-level BVH. A tip is one leaf.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.structs import struct, vector
from subdivlab.limit.bases.sectors import PATCHES_PER_RING
from subdivlab.limit.table.builder import PatchTable
from subdivlab.limit.table.quadtree import EntryKind, depth_of, kind_of, number_of
from subdivlab.mesh.arrays import Indices

_FINEST_LEVEL = 5  # a Ptex face is cut into 4**5 cells at most, unless its patches are smaller
# Rings that are smaller than a cell are stored too, since that saves queries from working them out. This says how
# many, for up to how many extraordinary patches.
_MOST_PATCHES_FOR_SMALL_RINGS = {3: 12_000, 2: 200_000, 1: 1_000_000}


class CellMark(IntEnum):
    """Values that stand in place of a number, in the structs below."""

    NOT_STORED = -1  # for `stored`: the piece must be worked out
    NO_RECORD = -2  # for `record`: there is no patch
    TIP = -3  # for a cell's `level`: the leaf is a whole tip


# `record` is a patch in its surface's table, and `number` one of that patch's polynomials, as in
# kernels/limit/polynomials.cl. `stored` is the piece's index among all that are stored.
PIECE_ID = struct("PieceId", stored=np.int32, record=np.int32, number=np.int32)
# A leaf. For a tip, `number` is that of its first piece, but what is stored is its tangent plane.
# `level` is wider than it need be, since Mesa's Rusticl crashes on three bytes in a row.
CELL = struct("Cell", piece=PIECE_ID, level=np.int16, column=np.uint8, row=np.uint8)
# How one patch of a batch of surfaces is cut, and where its pieces and cells start.
PATCH_CUT = struct(
    "PatchCut", surface=np.int32, record=np.int32, level=np.int32, first_piece=np.int32, first_cell=np.int32
)


@cache
def piece_type(real: np.dtype[Any], quartic: bool) -> np.dtype[Any]:
    """The coefficients of a bicubic polynomial. Loop's quartic patches need two more."""
    return struct("Piece", c=(vector(real, 4), 18 if quartic else 16))


class TableCut(NamedTuple):
    """For each patch of a table: its record, the level at which it is cut, and how many pieces and cells that makes."""

    records: Indices
    levels: Indices
    piece_counts: Indices
    cell_counts: Indices


def cut_table(table: PatchTable, budget: int) -> TableCut:
    """Cells of one size in (u, v), or smaller where patches are: the smallest size that gives about `budget`."""
    depths = _patch_depths(table)
    if not len(depths):  # a BVH needs one leaf at least
        return TableCut(np.array([CellMark.NO_RECORD.value]), np.array([0]), np.array([1]), np.array([1]))
    levels = (_face_level(depths, budget) - depths).clip(0)

    # What one patch makes, at each level.
    each_level = np.arange(_FINEST_LEVEL + 1)
    side = 2**each_level
    regular_cells = side * side if table.sides == 4 else side * (side + 1) // 2
    # An extraordinary patch has one ring at each lower level, then the small rings at level 0, and then its tip.
    small_rings = _small_rings(table)
    cells_at_lower_levels = np.cumsum(regular_cells) - regular_cells
    extraordinary_pieces = PATCHES_PER_RING * (each_level + small_rings) + 1
    extraordinary_cells = PATCHES_PER_RING * (cells_at_lower_levels + small_rings) + 1

    regular, extraordinary = np.split(levels, [table.regular_count])
    return TableCut(
        records=np.arange(len(depths), dtype=np.int32),
        levels=levels,
        piece_counts=np.concatenate([np.ones(len(regular), int), extraordinary_pieces.take(extraordinary)]),
        cell_counts=np.concatenate([regular_cells.take(regular), extraordinary_cells.take(extraordinary)]),
    )


def _face_level(depths: Indices, budget: int) -> int:
    """The finest level of the Ptex faces at which they make no more than `budget` cells, or else 0."""
    patches_at_depth = np.bincount(depths)
    each_depth = np.arange(len(patches_at_depth))
    for level in range(_FINEST_LEVEL, 0, -1):
        cells_in_patch = 4 ** (level - each_depth).clip(0)
        if patches_at_depth @ cells_in_patch <= budget:
            return level
    return 0


def _small_rings(table: PatchTable) -> int:
    allowed = [rings for rings, most in _MOST_PATCHES_FOR_SMALL_RINGS.items() if table.extraordinary_count <= most]
    return max(allowed, default=0)


def _patch_depths(table: PatchTable) -> Indices:
    """Each patch's depth in its Ptex face, in the order of the records: the regular ones come first."""
    entries = table.tree.entries
    kinds = kind_of(entries)
    regular = entries.compress(kinds == EntryKind.REGULAR.value)
    extraordinary = entries.compress(kinds >= EntryKind.EXTRAORDINARY.value)
    depths = np.empty(table.regular_count + table.extraordinary_count, np.int32)
    depths[number_of(regular)] = depth_of(regular)
    depths[table.regular_count + number_of(extraordinary)] = depth_of(extraordinary)
    return depths
