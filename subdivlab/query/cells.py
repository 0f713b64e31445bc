"""Deciding how much a surface stores for queries. It depends on the patch table, and not on the points.

A piece is one polynomial (kernels/query/pieces.cl). A regular patch is one piece, and a single-crease patch is three.
An extraordinary patch has three for each ring that is stored, and one for its tip, which is all the rest
(kernels/query/surfaces.cl). Pieces are cut into cells, which are the leaves of a bottom-level BVH.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.structs import struct, vector
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.sectors import PATCHES_PER_RING
from subdivlab.limit.bases.single_crease import BANDS
from subdivlab.limit.table.patches import PatchTable
from subdivlab.query.bvh import bytes_for_leaf
from subdivlab.text import size_in_bytes

_MOST_RINGS = 7
_MOST_SPARE_CELLS_FOR_PATCH = 64
_LEAST_SPARE_CELLS = 200  # for each surface of a batch
_STORED_SHARE = 1 / 16  # of the device's memory, at most


class CellMark(IntEnum):
    """Values that stand in place of a number, in a PIECE_ID."""

    NOT_STORED = -1  # for `stored`: the piece must be worked out
    NO_RECORD = -2  # for `record`: there is no patch


# `record` is a patch in its surface's table, and `number` one of that patch's polynomials, as in
# kernels/limit/polynomials.cl. `stored` is the piece's index among all that are stored.
PIECE_ID = struct("PieceId", stored=np.int32, record=np.int32, number=np.int32)


@cache
def piece_type(real: np.dtype[Any], quartic: bool) -> np.dtype[Any]:
    """The coefficients of a bicubic polynomial. Loop's quartic patches need two more."""
    return struct("Piece", c=(vector(real, 4), 18 if quartic else 16))


@cache
def axes_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """The matrix whose rows are three axes."""
    return struct("Axes", columns=(vector(real, 4), 3))


@cache
def slabs_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """A cell's own box (kernels/query/slabs.cl). Along its axes the cell is `(a s, b t, 0)`, plus an error."""
    return struct(
        "Slabs",
        axes=axes_type(real),
        middle=vector(real, 4),
        radius=vector(real, 4),
        slope=vector(real, 4),  # bounds on the error's derivatives: dx/ds, dy/ds, dx/dt and dy/dt
        rise=vector(real, 2),  # dz/ds and dz/dt
        per_length=vector(real, 2),  # 1 / a and 1 / b
    )


@cache
def cell_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """A leaf. `grid` is its column and its row in its piece, and then how many of each that has."""
    return struct("Cell", slabs=slabs_type(real), piece=PIECE_ID, grid=vector(np.uint8, 4))


class Storage(NamedTuple):
    """What the surfaces of a batch store. The more, the quicker their queries."""

    rings: int  # of each extraordinary patch
    spare_cells: int  # of each surface, beyond one for each piece
    has_pieces: bool
    has_cells: bool

    def piece_count(self, table: PatchTable) -> int:
        """A BVH needs one leaf at least."""
        in_tips_and_rings = (1 + PATCHES_PER_RING * self.rings) * table.extraordinary_count
        return max(table.regular_count + BANDS * table.single_crease_count + in_tips_and_rings, 1)


def choose_storage(tables: Sequence[PatchTable], real: np.dtype[Any], quartic: bool) -> Storage:
    """The most that there is room for, for surfaces with these tables."""
    runtime = tables[0].runtime
    tuning = runtime.tuning
    patch_count = sum(table.patch_count for table in tables)
    spare_in_batch = min(tuning.spare_cells, _MOST_SPARE_CELLS_FOR_PATCH * patch_count)
    spare_cells = max(spare_in_batch // len(tables), _LEAST_SPARE_CELLS)
    in_one_ring = PATCHES_PER_RING * sum(table.extraordinary_count for table in tables)
    wanted_rings = min(max(tuning.most_ring_pieces // max(in_one_ring, 1), tuning.least_query_rings), _MOST_RINGS)
    choices = [Storage(rings, spare_cells, has_pieces=True, has_cells=True) for rings in range(wanted_rings, -1, -1)]
    choices.append(Storage(0, 0, has_pieces=False, has_cells=True))
    leanest = Storage(0, 0, has_pieces=False, has_cells=False)

    def size_of(storage: Storage) -> int:
        pieces = sum(map(storage.piece_count, tables))
        for_piece = piece_type(real, quartic).itemsize if storage.has_pieces else 0
        for_leaf = bytes_for_leaf(real) + (cell_type(real).itemsize if storage.has_cells else 0)
        return pieces * for_piece + (pieces + storage.spare_cells * len(tables)) * for_leaf

    room = min(tuning.most_query_bytes, _STORED_SHARE * runtime.limits.memory, runtime.limits.largest_buffer)
    storage = next((choice for choice in choices if size_of(choice) <= room), leanest)
    if size_of(storage) > runtime.limits.memory:
        raise TooLargeError(
            f"Queries on {patch_count:,} patches need {size_in_bytes(size_of(storage))}, "
            f"which is more than the {size_in_bytes(runtime.limits.memory)} of {runtime.label}."
        )
    return storage
