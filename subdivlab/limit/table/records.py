"""Patches as kernels/polynomials.cl reads them: each is a matrix times a list of control points."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from subdivlab.compute.structs import struct
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.high_valence import Hubs, hub_table, hubs
from subdivlab.limit.bases.powers import leaf_table
from subdivlab.limit.bases.regular import linear_matrix, mirror_matrix, spline_matrix
from subdivlab.limit.bases.sectors import CLOSED, OUTER
from subdivlab.limit.bases.single_crease import Strip
from subdivlab.limit.table.corners import Leaves
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals

# On the device, the records are an int32 array with a row for each.
PATCH_RECORD = struct(
    "PatchRecord",
    first_index=np.int32,  # where its control points start, in the table's `indices`
    point_count=np.int32,  # how many control points it has
    first_weights=np.int32,  # where its matrices start, in the rows of the table's `matrices`
    state_rows=np.int32,  # in a high-valence sector, the control points from one depth to the next; elsewhere 0
)
MOST_PATCHES = 2**24 - 1
LINEAR = -1  # in place of a mirror code


class Records:
    """Collects patches. A record is where its indices start, their count, where its matrices start, and for a leaf
    of high valence the rows of the state at one depth."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.regular_count = self.extraordinary_count = 0
        self.codes: list[Indices] = []  # of the regular patches
        self._regular: list[Indices] = []
        self._leaves: list[Indices] = []
        self._indices: list[Indices] = []
        self._index_count = self._row_count = self._state_count = 0
        self._matrices: dict[Hashable, tuple[int, Reals]] = {}
        self._hubs: list[tuple[Hubs, Indices, Indices]] = []

    def add_regular(self, points: Indices, codes: Indices) -> Indices:
        """Add patches with the given control points and mirror codes. Returns their numbers."""
        self._regular.append(self._records(points, codes, _regular_table, self.size))
        self.codes.append(codes.astype(np.int8))
        self.regular_count += len(points)
        return self._numbers(self.regular_count, len(points))

    def add_strips(self, points: Indices, strip: Strip) -> Indices:
        """Add the patches of faces with the given control points. Returns their (faces, patches) numbers."""
        count = len(points) * strip.patch_count
        self.check_room(count)
        records = self._records(points, np.zeros(len(points), int), _strip_table, strip).repeat(strip.patch_count, 0)
        records.reshape(len(points), -1, 4)[..., 2] += 16 * np.arange(strip.patch_count, dtype=np.int32)
        self._regular.append(records)
        self.codes.append(np.zeros(count, np.int8))
        self.regular_count += count
        return self._numbers(self.regular_count, count).reshape(len(points), -1)

    def check_room(self, count: int) -> None:
        """Refuse `count` more patches if they are too many."""
        if self.regular_count + self.extraordinary_count + count > MOST_PATCHES:
            raise TooLargeError(
                f"The limit surface needs more than {MOST_PATCHES:,} patches. An edge of finite sharpness s "
                "takes about 6 * 2**s of them, and one of sharpness 10 takes none."
            )

    def add_leaves(self, leaves: Leaves) -> Indices:
        """Add leaves of one kind of sector. Returns their numbers among the leaves."""
        sector, _, rings, owners, positions, outer = leaves
        if not sector.tabulated:
            group = hubs(sector, rings, owners, positions, outer)
            columns = (group.columns + self._state_count).astype(np.int32)
            records = self._records(columns, sector.sharp_sides(positions), hub_table, self.size)
            self._hubs.append((group, columns, records))
            self._state_count += group.step.shape[0]
        else:
            points = np.empty((len(owners), sector.ring_size + len(OUTER[self.size])), np.int32)
            order = np.tile(np.arange(sector.ring_size), (sector.faces, 1))
            if sector.shape == CLOSED:  # turn the ring, so that all positions share one table
                turned = (np.arange(sector.faces)[:, None] + np.arange(sector.faces)) % sector.faces
                order[:, 1 : sector.ring_size - sector.extras] = np.hstack(
                    [1 + turned, 1 + sector.faces + turned][: self.size - 2]
                )
            points[:, : sector.ring_size] = rings.take(order[positions] + sector.ring_size * owners[:, None])
            points[:, sector.ring_size :] = outer
            records = self._records(points, positions * (sector.shape != CLOSED), leaf_table, sector)
        self._leaves.append(records)
        self.extraordinary_count += len(owners)
        return self._numbers(self.extraordinary_count, len(owners))

    def finish(self, point_count: int) -> tuple[Indices, Indices, Reals, list[Any]]:
        """The records, regular ones first; their indices; their matrices; and the hubs' first and later steps.

        The hubs' states, from depth 1 on, follow the `point_count` control points.
        """
        steps = []
        if self._hubs:
            from scipy import sparse

            for group, columns, records in self._hubs:
                columns += point_count
                records[:, 3] = self._state_count
                group.start.resize(group.start.shape[0], point_count)
            step = sparse.block_diag([group.step for group, *_ in self._hubs], "csr")
            steps = [step @ sparse.vstack([group.start for group, *_ in self._hubs]), step]
        records = np.concatenate([np.empty((0, 4), np.int32), *self._regular, *self._leaves])
        indices, end = np.empty(self._index_count, np.int32), self._index_count
        while self._indices:  # letting go of each part once it is copied
            part = self._indices.pop().ravel()
            indices[end - len(part) : end], end = part, end - len(part)
        return (
            records,
            indices,
            np.concatenate([np.empty((0, 16)), *(rows for _, rows in self._matrices.values())]),
            steps,
        )

    def _records(self, points: Indices, variants: Indices, table: Callable[[Any, int], Reals], kind: Any) -> Indices:
        """Records whose matrices are `table(kind, variant)`."""
        count, columns = points.shape
        if self._index_count + points.size > LARGEST_INDEX:
            raise TooLargeError("The limit surface has too many control points for 32-bit indices.")
        starts = np.zeros(variants.max(initial=0) + 2, np.int32)
        for variant in (np.flatnonzero(np.bincount(variants + 1)) - 1).tolist():
            if (table, kind, variant) not in self._matrices:
                rows = table(kind, variant).reshape(-1, 16)
                self._matrices[table, kind, variant] = self._row_count, rows
                self._row_count += len(rows)
            starts[variant] = self._matrices[table, kind, variant][0]
        records = np.zeros((count, 4), np.int32)
        records[:, 0], records[:, 1] = self._index_count + columns * np.arange(count), columns
        records[:, 2] = starts[variants]
        self._indices.append(points)
        self._index_count += points.size
        return records

    @staticmethod
    def _numbers(total: int, count: int) -> Indices:
        return np.arange(total - count, total)


def _regular_table(size: int, code: int) -> Reals:
    return (linear_matrix(size) if code == LINEAR else spline_matrix(size) @ mirror_matrix(size, code)).T


@lru_cache(32)
def _strip_table(strip: Strip, _: int) -> Reals:
    return strip.matrices()
