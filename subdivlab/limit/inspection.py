"""The patch table as users see it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.checks import whole_number
from subdivlab.compute.call import read
from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.immutable import Immutable
from subdivlab.limit.bases.regular import SLOTS, mirror_matrix
from subdivlab.limit.coordinates import MISS
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.entries import EntryKind
from subdivlab.limit.table.matrices import Basis
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import Indices, Reals, frozen, integers
from subdivlab.text import html_table

_KINDS = ("regular", "boundary", "linear", "single-crease", "irregular")
_NO_SHARP_EDGE = 0  # the basis of a patch that needs no mirror images
_TANGENT_ROWS = 2  # that end the list of a high-valence patch
_WORD = np.dtype(np.int32)


@dataclass(frozen=True, repr=False)
class Patches(Immutable):
    """One row for each patch. A patch covers `origin + size * (s, t)` of its Ptex `face`, for s and t from 0 to 1.

    `size` is 2**-depth, negated for a triangle that is upside down. `kind` is "regular", "boundary" (regular, beside
    an infinitely sharp edge), "single-crease" (regular, beside a semi-sharp edge), "linear", or "irregular" (with an
    extraordinary vertex at one corner).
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
    """The patches of a table, in the order of its records."""
    records = read(table.runtime, table.records)
    params = records["param"]
    depth = params["depth"].astype(np.int32)
    size = 0.5**depth
    origin = np.stack([params["origin_u"], params["origin_v"]], axis=1) * size[:, None]
    kinds = {
        "irregular": params["kind"] == EntryKind.EXTRAORDINARY,
        "single-crease": params["kind"] == EntryKind.SINGLE_CREASE,
        "linear": records["basis"] == Basis.LINEAR_BASIS,
        "regular": records["basis"] == _NO_SHARP_EDGE,
    }
    kind = np.select(list(kinds.values()), list(kinds), "boundary")
    return Patches(params["face"].copy(), depth, origin, np.where(params["is_upside_down"], -size, size), kind)


def control_points(polynomials: Polynomials, patch: Any, frame_shape: tuple[int, ...]) -> Reals:
    """See `LimitSurface.control_points`. Only what is asked for is read from the device."""
    table = polynomials.table
    patches = _checked_patches(patch, table.patch_count)
    found = np.flatnonzero(patches != MISS)
    records = _records_of(table, patches.ravel()[found])
    points = _listed_points(polynomials, records)

    # In a high-valence sector, the first row is an anchor, and the control points are relative to it.
    high_valence = records["state_rows"] != 0
    if high_valence.any():
        points[:, high_valence, :-1] = points[:, high_valence, 1:] + points[:, high_valence, :1]
    counts = records["point_count"] - np.where(high_valence, 1 + _TANGENT_ROWS, 0)
    _arrange_splines(table, records, points)

    longest = int(counts.max(initial=0))
    result = np.full((len(points), patches.size, longest, 3), np.nan, polynomials.dtype)
    result[:, found] = np.where((np.arange(longest) < counts[:, None])[..., None], points[:, :, :longest], np.nan)
    return result.reshape(*frame_shape, *patches.shape, longest, 3)


def _checked_patches(patch: Any, count: int) -> Indices:
    if not isinstance(patch, list | tuple | range | cla.Array) and not np.shape(patch):
        return np.array(whole_number(patch, "patch", most=count - 1, error=IndexError))
    patches = integers(on_host(patch), "patch")
    outside = (patches < MISS) | (patches >= count)
    if outside.any():
        raise IndexError(f"There is no patch {patches[outside][0]}; they run from 0 to {count - 1:,}.")
    return patches


def _records_of(table: PatchTable, patches: Indices) -> NDArray[np.void]:
    words = table.records.dtype.itemsize // _WORD.itemsize
    records = packed_rows(table.records.base_data, _WORD, 1, table.patch_count, words)
    return _rows_of(table.runtime, records, patches).view(table.records.dtype).ravel()


def _listed_points(polynomials: Polynomials, records: NDArray[np.void]) -> Reals:
    """(frames, patches, the longest list, 3). The shorter lists end by repeating their last point."""
    table = polynomials.table
    in_list = np.minimum(np.arange(records["point_count"].max(initial=0)), records["point_count"][:, None] - 1)
    all_indices = packed_rows(table.indices.base_data, _WORD, 1, table.indices.size, 1)
    indices = _rows_of(table.runtime, all_indices, (records["first_index"][:, None] + in_list).ravel())
    points = _rows_of(table.runtime, polynomials.points, indices.ravel())
    return points.reshape(len(points), *in_list.shape, 3)


def _rows_of(runtime: Runtime, source: Rows, picks: Indices) -> NDArray[Any]:
    """(frames, picks, width)."""
    picked = new_rows(runtime, source.dtype, source.frames, len(picks), source.width)
    move_rows(runtime, source, picked, runtime.memory.upload(picks.astype(np.int32)))
    return read(runtime, runtime.wrap(picked.buffer, (source.frames, len(picks), source.width), source.dtype))


def _arrange_splines(table: PatchTable, records: NDArray[np.void], points: Reals) -> None:
    """Put the points of regular and single-crease patches row by row, with their mirror images."""
    slot_count = len(SLOTS[table.sides])
    x, y = np.transpose(SLOTS[table.sides])
    row_by_row = np.lexsort((x, y))
    for code in np.unique(records["basis"][records["basis"] < Basis.LINEAR_BASIS]).tolist():
        chosen = records["basis"] == code
        points[:, chosen, :slot_count] = mirror_matrix(table.sides, code)[row_by_row] @ points[:, chosen, :slot_count]

    # A single-crease patch lists the four slots of each corner from the one at which its crease starts.
    params = records["param"]
    for corner in np.unique(params["corner"][params["kind"] == EntryKind.SINGLE_CREASE]).tolist():
        chosen = (params["kind"] == EntryKind.SINGLE_CREASE) & (params["corner"] == corner)
        points[:, chosen, :slot_count] = points[:, chosen][:, :, (row_by_row - 4 * corner) % slot_count]
