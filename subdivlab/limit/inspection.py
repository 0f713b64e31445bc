"""The patch table as users see it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.call import read
from subdivlab.immutable import Immutable
from subdivlab.limit.bases.regular import SLOTS, spline_matrix
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.builder import PatchTable
from subdivlab.limit.table.quadtree import EntryKind, kind_of, number_of
from subdivlab.limit.table.records import LINEAR, PATCH_RECORD
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.text import html_table

_KINDS = np.array(["regular", "boundary", "linear", "irregular"])


@dataclass(frozen=True, repr=False)
class Patches(Immutable):
    """One row for each patch. A patch covers `origin + size * (s, t)` of its Ptex `face`, for s and t from 0 to 1.

    `size` is 2**-depth, negated for a triangle that is upside down. `kind` is "regular", "boundary" (regular, beside
    an infinitely sharp edge), "linear", or "irregular" (with an irregular vertex at one corner).
    """

    face: Indices
    depth: Indices
    origin: Reals
    size: Reals
    kind: NDArray[np.str_]

    def __post_init__(self) -> None:
        for column in self._columns():
            frozen(column)

    def __reduce__(self) -> tuple[Any, ...]:
        return Patches, self._columns()

    def __len__(self) -> int:
        return len(self.face)

    def __repr__(self) -> str:
        return f"<Patches: {', '.join(f'{count} {kind}' for kind, count in self._counts().items())}>"

    def _repr_html_(self) -> str:
        return html_table("Patches", self._counts() | {"greatest depth": self.depth.max(initial=0)})

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def _counts(self) -> dict[str, str]:
        return {kind: f"{count:,}" for kind in _KINDS.tolist() if (count := (self.kind == kind).sum())}


def patches_of(table: PatchTable) -> Patches:
    """Read the tree. Regular patches come first."""
    count = table.regular_count + table.extraordinary_count
    face, depth = np.empty(count, np.int32), np.empty(count, np.int32)
    origin, size = np.empty((count, 2)), np.empty(count)
    for level, (entries, *cells) in enumerate(table.tree.walk()):
        shown = kind_of(entries) != EntryKind.HOLE
        extraordinary = kind_of(entries[shown]) >= EntryKind.EXTRAORDINARY
        numbers = number_of(entries[shown]) + np.where(extraordinary, table.regular_count, 0)
        face[numbers], origin[numbers], size[numbers] = (column[shown] for column in cells)
        depth[numbers] = level
    kinds = np.r_[np.where(table.codes == LINEAR, 2, table.codes != 0), np.full(table.extraordinary_count, 3)]
    return Patches(face, depth, origin, size, _KINDS[kinds])


def control_points(data: Polynomials, patch: int) -> Reals:
    """See `LimitSurface.control_points`."""
    table, count = data.table, data.table.regular_count + data.table.extraordinary_count
    if isinstance(patch, bool) or not isinstance(patch, int | np.integer) or not 0 <= patch < count:
        raise IndexError(f"There is no patch {patch!r}; they run from 0 to {count - 1}.")
    record = read(table.runtime, table.records[int(patch)]).view(PATCH_RECORD)[0]
    first = int(record["first_index"])
    columns = int(record["point_count"])
    matrix = int(record["first_weights"])
    indices = read(table.runtime, table.indices[first : first + columns])
    pool = table.runtime.wrap(data.points.buffer, (data.points.rows, data.width), table.wide)
    points = read(table.runtime, pool[int(indices.min()) : int(indices.max()) + 1])[indices - indices.min()]
    if record["state_rows"]:
        points = points[1:-2] + points[0]
    elif patch < table.regular_count and table.codes[patch] != LINEAR:
        by_row = np.lexsort(np.transpose(SLOTS[table.sides]))
        polynomial = read(table.runtime, table.matrices[matrix : matrix + columns]).T @ points
        points = np.linalg.lstsq(spline_matrix(table.sides), polynomial)[0][by_row]
    return points.astype(data.dtype)
