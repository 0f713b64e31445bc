"""Cutting a surface's patches into the cells that a hierarchy holds (kernels/cells.cl). No point matters here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.limit.table import PatchTable
from subdivlab.limit.tree import HOLE, LEAF
from subdivlab.mesh.arrays import Indices, ranges

TIP = -1  # in place of a level
_FINEST = 5  # a Ptex face is cut into 4**_FINEST cells at most
_RINGS = {3: 12_000, 2: 200_000, 1: 1_000_000}  # rings to store beyond the cells' size, up to so many leaves


class Cut(NamedTuple):
    """A surface's pieces: each one's record, its matrix, the level of its cells, and their number."""

    record: Indices
    matrix: Indices
    level: Indices
    cells: Indices


def charts_of(table: PatchTable) -> Indices:
    """(records, 4): where each patch lies in its Ptex face, as `ptex_coordinates` in the kernel reads it."""
    charts = np.zeros((table.regular_count + table.leaf_count, 4), np.int32)
    for depth, (entries, face, origin, size) in enumerate(table.tree.walk()):
        kind = (entries & 7).astype(np.int32)
        leaf, shown = kind >= LEAF, kind != HOLE
        code = depth << 3 | (size < 0) << 2 | (kind - LEAF) * leaf
        rows = np.column_stack([np.where(leaf, ~face, face), (origin * 2**depth).astype(np.int32), code])
        charts[((entries >> 8) + table.regular_count * leaf)[shown]] = rows[shown]
    return charts


def cut(table: PatchTable, charts: Indices, budget: int) -> Cut:
    """Cells of one size in (u, v), or smaller where patches are: the smallest size that gives about `budget`."""
    if not len(charts):
        return Cut(*np.array([[-1], [0], [0], [1]], np.int32))
    depth, regular = charts[:, 3] >> 3, table.regular_count
    at_depth = np.bincount(depth)
    totals = [at_depth @ 4 ** (level - np.arange(len(at_depth))).clip(0) for level in range(1, _FINEST + 1)]
    levels = (int(np.searchsorted(totals, budget, "right")) - depth).clip(0).astype(np.int32)
    extra = max((rings for rings, most in _RINGS.items() if table.leaf_count <= most), default=0)
    pieces = np.r_[np.ones(regular, np.int32), 3 * (levels[regular:] + extra) + 1]
    record, matrix = np.arange(len(charts), dtype=np.int32).repeat(pieces), ranges(np.zeros_like(pieces), pieces)
    level = levels.repeat(pieces)
    level[regular:] = (level[regular:] - matrix[regular:] // 3 - 1).clip(0)
    side = 1 << level
    level[np.cumsum(pieces)[regular:] - 1] = TIP
    return Cut(record, matrix, level, side * side if table.size == 4 else side * (side + 1) // 2)
