"""The patch table as users see it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.checks import whole_number
from subdivlab.compute.call import read
from subdivlab.immutable import Immutable
from subdivlab.limit.bases.regular import SLOTS, spline_matrix
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.builder import PatchTable
from subdivlab.limit.table.quadtree import EntryKind, kind_of, number_of
from subdivlab.limit.table.records import LINEAR, PATCH_RECORD
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.text import html_table

_KINDS = ("regular", "boundary", "linear", "irregular")
_NO_SHARP_EDGE = 0  # the mirror code of a patch that needs no mirror images


@dataclass(frozen=True, repr=False)
class Patches(Immutable):
    """One row for each patch. A patch covers `origin + size * (s, t)` of its Ptex `face`, for s and t from 0 to 1.

    `size` is 2**-depth, negated for a triangle that is upside down. `kind` is "regular", "boundary" (regular, beside
    an infinitely sharp edge), "linear", or "irregular" (with an extraordinary vertex at one corner).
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
        counts = ", ".join(f"{count} {kind}" for kind, count in self._counts().items())
        return f"<Patches: {counts}>"

    def _repr_html_(self) -> str:
        return html_table("Patches", self._counts() | {"greatest depth": self.depth.max(initial=0)})

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def _counts(self) -> dict[str, str]:
        counts = {kind: np.count_nonzero(self.kind == kind) for kind in _KINDS}
        return {kind: f"{count:,}" for kind, count in counts.items() if count}


def patches_of(table: PatchTable) -> Patches:
    """The patches in a table's quadtree. The regular ones come first, and then the extraordinary ones."""
    count = table.regular_count + table.extraordinary_count
    face = np.empty(count, np.int32)
    depth = np.empty(count, np.int32)
    origin = np.empty((count, 2))
    size = np.empty(count)
    for level, (entries, cell_face, cell_origin, cell_size) in enumerate(table.tree.walk()):
        shown = kind_of(entries) != EntryKind.HOLE
        extraordinary = kind_of(entries[shown]) >= EntryKind.EXTRAORDINARY
        rows = number_of(entries[shown]) + np.where(extraordinary, table.regular_count, 0)
        face[rows] = cell_face[shown]
        depth[rows] = level
        origin[rows] = cell_origin[shown]
        size[rows] = cell_size[shown]
    return Patches(face, depth, origin, size, _kinds(table))


def control_points(polynomials: Polynomials, patch: int) -> Reals:
    """See `LimitSurface.control_points`."""
    table = polynomials.table
    patch_count = table.regular_count + table.extraordinary_count
    patch = whole_number(patch, "patch", most=patch_count - 1, error=IndexError)
    record = read(table.runtime, table.records[patch]).view(PATCH_RECORD)[0]
    points = _listed_points(polynomials, record)
    if record["state_rows"]:
        # In a high-valence sector, the first row is an origin, the control points are relative to it, and the last two
        # rows are the tangents at the vertex. bases/high_valence.py describes this.
        points = points[1:-2] + points[0]
    elif patch < table.regular_count and table.codes[patch] != LINEAR:
        points = _spline_points(table, record, points)
    return points.astype(polynomials.dtype)


def _kinds(table: PatchTable) -> NDArray[np.str_]:
    kinds = np.full(table.regular_count + table.extraordinary_count, "irregular")
    of_regular = kinds[: table.regular_count]
    of_regular[:] = "boundary"
    of_regular[table.codes == _NO_SHARP_EDGE] = "regular"
    of_regular[table.codes == LINEAR] = "linear"
    return kinds


def _listed_points(polynomials: Polynomials, record: np.void) -> Reals:
    """The points that a patch's record lists. Only the range of rows that holds them is read from the device."""
    table = polynomials.table
    first = int(record["first_index"])
    indices = read(table.runtime, table.indices[first : first + int(record["point_count"])])
    lowest = int(indices.min())
    highest = int(indices.max())
    shape = (polynomials.points.rows, polynomials.width)
    all_points = table.runtime.wrap(polynomials.points.buffer, shape, table.wide)
    return read(table.runtime, all_points[lowest : highest + 1])[indices - lowest]


def _spline_points(table: PatchTable, record: np.void, points: Reals) -> Reals:
    """The control points of the uniform spline that equals a regular patch, row by row.

    Beside a sharp or semi-sharp edge they differ from the listed `points`, so they are solved from the polynomial.
    """
    first = int(record["first_weights"])
    matrix = read(table.runtime, table.matrices[first : first + len(points)])
    coefficients = matrix.T @ points
    spline_points, *_ = np.linalg.lstsq(spline_matrix(table.sides), coefficients)
    x, y = np.transpose(SLOTS[table.sides])
    return spline_points[np.lexsort((x, y))]
