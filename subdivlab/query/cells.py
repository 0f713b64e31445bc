"""Cutting a surface's patches into the cells that a hierarchy holds (kernels/cells.cl). No point matters here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.limit.table.builder import PatchTable
from subdivlab.limit.table.quadtree import EntryKind, depth_of, kind_of, number_of
from subdivlab.mesh.arrays import Indices

_FINEST = 5  # a Ptex face is cut into 4**_FINEST cells at most
_RINGS = {3: 12_000, 2: 200_000, 1: 1_000_000}  # rings to store beyond the cells' size, up to so many leaves


class Cut(NamedTuple):
    """For each of a surface's records: its number, the level of its cells, and how many pieces and cells it makes."""

    record: Indices
    level: Indices
    pieces: Indices
    cells: Indices


def chart_patches(table: PatchTable, charts: cl.Buffer, start: int) -> None:
    """Write where each patch lies in its Ptex face, from row `start` of `charts` on (kernels/charts.cl)."""
    runtime, slots = table.runtime, table.entries.size
    parents = runtime.memory.buffer(slots)  # an int for each four slots
    tree = {"entries": table.entries.base_data, "count": slots, "parents": parents}
    runtime.kernel("query/charts.cl", "find_parents").run(slots, **tree)
    counts = {"face_count": table.tree.face_count, "sides": table.sides, "regular_count": table.regular_count}
    runtime.kernel("query/charts.cl", "chart_patches").run(slots, **tree, **counts, start=start, charts=charts)


def cut(table: PatchTable, budget: int) -> Cut:
    """Cells of one size in (u, v), or smaller where patches are: the smallest size that gives about `budget`."""
    depth = _depths(table)
    if not len(depth):
        return Cut(*np.array([[-1], [0], [1], [1]], np.int32))
    at_depth = np.bincount(depth)
    totals = [at_depth @ 4 ** (level - np.arange(len(at_depth))).clip(0) for level in range(1, _FINEST + 1)]
    level = (int(np.searchsorted(totals, budget, "right")) - depth).clip(0)
    extra = max((rings for rings, most in _RINGS.items() if table.extraordinary_count <= most), default=0)

    # The counts for a regular patch at each level, and then for a leaf.
    levels = np.arange(_FINEST + 1)
    cells = 4**levels if table.sides == 4 else (4**levels + 2**levels) // 2
    cells = np.r_[cells, 3 * (np.cumsum(cells) - cells + extra) + 1]
    pieces = np.r_[np.ones_like(levels), 3 * (levels + extra) + 1]
    kind = level.copy()
    kind[table.regular_count :] += len(levels)
    return Cut(np.arange(len(depth), dtype=np.int32), level, pieces.take(kind), cells.take(kind))


def _depths(table: PatchTable) -> Indices:
    """Each record's depth in its Ptex face."""
    depths, entries = np.empty(table.regular_count + table.extraordinary_count, np.int32), table.tree.entries
    kinds = kind_of(entries)
    for start, chosen in (0, kinds == EntryKind.REGULAR), (table.regular_count, kinds >= EntryKind.EXTRAORDINARY):
        patches = entries.compress(chosen)
        depths[start:][number_of(patches)] = depth_of(patches)
    return depths
