"""Patches as kernels/limit/polynomials.cl reads them: each is a matrix times a list of control points."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.structs import struct
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.high_valence import HighValenceSectors, high_valence_matrices, high_valence_sectors
from subdivlab.limit.bases.powers import extraordinary_matrices
from subdivlab.limit.bases.regular import COEFFICIENTS, SLOTS, linear_matrix, mirror_matrix, spline_matrix
from subdivlab.limit.bases.sectors import CLOSED, OUTER, Sector
from subdivlab.limit.bases.single_crease import SingleCrease
from subdivlab.limit.table.corners import ExtraordinaryPatches
from subdivlab.limit.table.quadtree import EntryBits
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals

# On the device, the records are an int32 array with a row for each.
PATCH_RECORD = struct(
    "PatchRecord",
    first_index=np.int32,  # where its control points start, in the table's `indices`
    point_count=np.int32,  # how many control points it has
    first_weights=np.int32,  # where its matrices start, in the rows of the table's `matrices`
    state_rows=np.int32,  # in a high-valence sector, the stride from one depth's points to the next; otherwise 0
)
_INTS_IN_RECORD = PATCH_RECORD.itemsize // np.dtype(np.int32).itemsize
MOST_PATCHES = EntryBits.ENTRY_NUMBER_MASK.value
LINEAR = -1  # in place of a mirror code


class PatchArrays(NamedTuple):
    """All patches of a table."""

    records: Indices  # a row for each PATCH_RECORD, with the regular patches first
    indices: Indices
    matrices: Reals  # (rows, coefficients)
    high_valence_steps: list[Any]  # none, or the sparse matrices for the first step and for each later one


class _HighValencePatches(NamedTuple):
    """Patches whose indices and records cannot be completed until the table's size is known."""

    sectors: HighValenceSectors
    indices: Indices
    records: NDArray[np.void]


class PatchCollector:
    """Collects patches, with their control points and one copy of each matrix that they use."""

    def __init__(self, sides: int) -> None:
        self.sides = sides
        self.regular_count = 0
        self.extraordinary_count = 0
        self.codes: list[Indices] = []  # the mirror codes of the regular patches
        self._regular: list[NDArray[np.void]] = []
        self._extraordinary: list[NDArray[np.void]] = []
        self._indices: list[Indices] = []
        self._index_count = 0
        self._matrices: list[Reals] = []
        self._row_count = 0
        self._first_rows: dict[tuple[Hashable, int], int] = {}  # of the matrices of each kind and variant
        self._high_valence: list[_HighValencePatches] = []
        self._state_rows = 0

    def add_regular(self, points: Indices, codes: Indices) -> Indices:
        """Add patches with the given control points and mirror codes. Returns their numbers."""
        records = self._records(points, "regular", codes, lambda code: _regular_matrix(self.sides, code))
        return self._number_regular(records, codes)

    def add_single_crease(self, points: Indices, crease: SingleCrease) -> Indices:
        """Add the patches of faces with the given control points. Returns their (faces, patches) numbers."""
        face_count = len(points)
        self.check_room(face_count * crease.patch_count)
        of_faces = self._records(points, crease, np.zeros(face_count, int), lambda _: _single_crease_matrices(crease))
        # A face's patches share its control points, and their matrices follow each other.
        records = of_faces[:, None].repeat(crease.patch_count, axis=1)
        records["first_weights"] += len(SLOTS[4]) * np.arange(crease.patch_count, dtype=np.int32)
        return self._number_regular(records.ravel(), np.zeros(records.size, np.int8)).reshape(records.shape)

    def add_extraordinary(self, patches: ExtraordinaryPatches) -> Indices:
        """Add patches of one kind of sector. Returns their numbers among the extraordinary patches."""
        if patches.sector.has_high_valence:
            records = self._high_valence_records(patches)
        else:
            records = self._low_valence_records(patches)
        self._extraordinary.append(records)
        first = self.extraordinary_count
        self.extraordinary_count += len(records)
        return np.arange(first, self.extraordinary_count)

    def check_room(self, count: int) -> None:
        """Refuse `count` more patches if they are too many."""
        if self.regular_count + self.extraordinary_count + count > MOST_PATCHES:
            raise TooLargeError(
                f"The limit surface needs more than {MOST_PATCHES:,} patches. An edge of finite sharpness s "
                "takes about 6 * 2**s of them, but 10 counts as infinite, and adds none."
            )

    def finish(self, point_count: int) -> PatchArrays:
        """Join everything. The high-valence states, from depth 1 on, will follow the `point_count` control points."""
        steps = self._finish_high_valence(point_count) if self._high_valence else []
        parts = [part.view(np.int32) for part in self._regular + self._extraordinary]
        records = np.concatenate([np.empty(0, np.int32), *parts]).reshape(-1, _INTS_IN_RECORD)
        matrices = np.concatenate([np.empty((0, COEFFICIENTS)), *self._matrices])

        indices = np.empty(self._index_count, np.int32)
        end = self._index_count
        while self._indices:  # letting go of each part once it is copied
            part = self._indices.pop().ravel()
            indices[end - len(part) : end] = part
            end -= len(part)
        return PatchArrays(records, indices, matrices, steps)

    def _number_regular(self, records: NDArray[np.void], codes: Indices) -> Indices:
        self._regular.append(records)
        self.codes.append(codes.astype(np.int8))
        first = self.regular_count
        self.regular_count += len(records)
        return np.arange(first, self.regular_count)

    def _low_valence_records(self, patches: ExtraordinaryPatches) -> NDArray[np.void]:
        sector = patches.sector
        if sector.shape == CLOSED:  # each patch sees the ring from its own position, so that all share their matrices
            order = _turned_rings(sector)[patches.positions]
            positions = np.zeros_like(patches.positions)
        else:
            order = np.arange(sector.ring_size)
            positions = patches.positions
        points = np.empty((len(positions), sector.ring_size + len(OUTER[self.sides])), np.int32)
        points[:, : sector.ring_size] = patches.rings.take(order + sector.ring_size * patches.owners[:, None])
        points[:, sector.ring_size :] = patches.outer
        return self._records(points, sector, positions, lambda position: extraordinary_matrices(sector, position))

    def _high_valence_records(self, patches: ExtraordinaryPatches) -> NDArray[np.void]:
        sectors = high_valence_sectors(patches.sector, patches.rings, patches.owners, patches.positions, patches.outer)
        indices = (sectors.columns + self._state_rows).astype(np.int32)
        sharp_sides = patches.sector.sharp_sides(patches.positions)
        records = self._records(
            indices, "high valence", sharp_sides, lambda case: high_valence_matrices(self.sides, case)
        )
        self._high_valence.append(_HighValencePatches(sectors, indices, records))
        self._state_rows += sectors.step.shape[0]
        return records

    def _finish_high_valence(self, point_count: int) -> list[Any]:
        """Complete the high-valence patches in place, and join their sectors' matrices."""
        from scipy import sparse

        # These are the very arrays that the table will be joined from.
        for sectors, indices, records in self._high_valence:
            indices += point_count
            records["state_rows"] = self._state_rows
            sectors.start.resize(sectors.start.shape[0], point_count)
        start = sparse.vstack([each.sectors.start for each in self._high_valence])
        step = sparse.block_diag([each.sectors.step for each in self._high_valence], "csr")
        return [step @ start, step]

    def _records(
        self, points: Indices, kind: Hashable, variants: Indices, matrices_of: Callable[[int], Reals]
    ) -> NDArray[np.void]:
        """Records for patches of one `kind`. Each has a row of `points`, and the matrices of its variant."""
        count, point_count = points.shape
        if self._index_count + points.size > LARGEST_INDEX:
            raise TooLargeError("The limit surface has too many control points for 32-bit indices.")

        # Variants are small numbers, so counting finds the distinct ones more quickly than sorting does.
        lowest = int(variants.min(initial=0))
        from_lowest = variants - lowest
        uses = np.bincount(from_lowest)
        first_rows = np.zeros(len(uses), np.int32)
        for i in np.flatnonzero(uses).tolist():
            first_rows[i] = self._first_row(kind, lowest + i, matrices_of)

        records = np.zeros(count, PATCH_RECORD)
        records["first_index"] = self._index_count + point_count * np.arange(count)
        records["point_count"] = point_count
        records["first_weights"] = first_rows[from_lowest]
        self._indices.append(points)
        self._index_count += points.size
        return records

    def _first_row(self, kind: Hashable, variant: int, matrices_of: Callable[[int], Reals]) -> int:
        """Where a variant's matrices start. They are added if no patch has used them yet."""
        if (kind, variant) not in self._first_rows:
            rows = matrices_of(variant).reshape(-1, COEFFICIENTS)
            self._first_rows[kind, variant] = self._row_count
            self._matrices.append(rows)
            self._row_count += len(rows)
        return self._first_rows[kind, variant]


def _turned_rings(sector: Sector) -> Indices:
    """(positions, ring_size): a closed sector's ring, reordered so that each position in turn comes first."""
    order = np.tile(np.arange(sector.ring_size), (sector.faces, 1))
    numbers = np.arange(sector.faces)
    turned = numbers[:, None] + numbers
    order[:, sector.spoke_places(numbers)] = sector.spoke_places(turned)
    if sector.far_corners:
        order[:, sector.far_corner_places(numbers)] = sector.far_corner_places(turned)
    return order


def _regular_matrix(sides: int, code: int) -> Reals:
    if code == LINEAR:
        return linear_matrix(sides).T
    return (spline_matrix(sides) @ mirror_matrix(sides, code)).T


@lru_cache(maxsize=32)
def _single_crease_matrices(crease: SingleCrease) -> Reals:
    return crease.matrices()
