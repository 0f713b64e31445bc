"""The matrices of all patches. There are only so many *bases*, so each device keeps those that it has needed.

kernels/limit/table/classify.cl gives each patch the number of its basis:

    [ regular, by mirror code | linear | single-crease, by sharp steps | high-valence, by sharp sides | by sector ]
"""

from __future__ import annotations

import threading
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.compute.rows import move_rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.bases.high_valence import high_valence_matrices
from subdivlab.limit.bases.powers import extraordinary_matrices
from subdivlab.limit.bases.regular import COEFFICIENTS, TriangleCase, linear_matrix, mirror_matrix, spline_matrix
from subdivlab.limit.bases.sectors import (
    MOST_FACES_IF_CLOSED,
    MOST_FACES_OTHERWISE,
    SHARP_SIDE_CASES,
    Sector,
    SectorShape,
)
from subdivlab.limit.bases.single_crease import single_crease_matrices
from subdivlab.limit.table.sharpness import VertexRule
from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.rules.options import INFINITE

# A sector's basis is its place in an array of this shape: by faces, shape, rule, and the patch's position.
_SECTOR_AXES = (MOST_FACES_IF_CLOSED + 1, len(SectorShape), len(VertexRule), MOST_FACES_OTHERWISE)
_ABSENT = -1


class Basis(IntEnum):
    """Where each kind of basis starts. A triangle has more mirror codes than a quad."""

    LINEAR_BASIS = len(TriangleCase) ** 3
    FIRST_SINGLE_CREASE_BASIS = LINEAR_BASIS + 1
    FIRST_HIGH_VALENCE_BASIS = FIRST_SINGLE_CREASE_BASIS + int(INFINITE)
    FIRST_SECTOR_BASIS = FIRST_HIGH_VALENCE_BASIS + SHARP_SIDE_CASES
    BASIS_COUNT = FIRST_SECTOR_BASIS + int(np.prod(_SECTOR_AXES))


class Matrices(NamedTuple):
    """The (rows, coefficients) `weights` of some bases, and the row at which each basis starts."""

    weights: cla.Array
    first_rows: cla.Array


class MatrixLibrary:
    """It only ever grows at its end, so the tables that were built earlier stay valid."""

    def __init__(self, runtime: Runtime, sides: int) -> None:
        self._runtime = runtime
        self._sides = sides
        self._wide = runtime.real(np.dtype(np.float64))
        self._first_rows = np.full(Basis.BASIS_COUNT, _ABSENT, np.int32)
        self._capacity = 0  # of the buffer, in rows
        self._matrices = Matrices(runtime.empty((0, COEFFICIENTS), self._wide), runtime.array(self._first_rows))
        self._lock = threading.Lock()

    def having(self, bases: Indices) -> Matrices:
        """Matrices that include those of `bases`."""
        with self._lock:
            missing = bases[self._first_rows[bases] == _ABSENT]
            if len(missing):
                self._add(missing)
            return self._matrices

    def _add(self, bases: Indices) -> None:
        runtime = self._runtime
        parts = [matrices_of(self._sides, basis).reshape(-1, COEFFICIENTS) for basis in bases.tolist()]
        lengths = np.array([len(part) for part in parts])
        old_count = len(self._matrices.weights)
        new_count = old_count + int(lengths.sum())

        old = packed_rows(self._matrices.weights.base_data, self._wide, 1, old_count, COEFFICIENTS)
        whole = old
        capacity = self._capacity
        if new_count > capacity:
            capacity = max(new_count, 2 * capacity)
            whole = old._replace(buffer=runtime.empty((capacity, COEFFICIENTS), self._wide).base_data)
            move_rows(runtime, old, whole)
        added = old._replace(buffer=runtime.memory.upload(np.concatenate(parts, dtype=self._wide)))
        move_rows(runtime, added, whole.section(old_count, new_count - old_count))

        first_rows = self._first_rows.copy()  # nothing is changed until all has worked
        first_rows[bases] = old_count + np.cumsum(lengths) - lengths
        weights = runtime.wrap(whole.buffer, (new_count, COEFFICIENTS), self._wide)
        self._matrices = Matrices(weights, runtime.array(first_rows))
        self._first_rows = first_rows
        self._capacity = capacity


@memoized
def library_of(runtime: Runtime, sides: int) -> MatrixLibrary:
    """A device's library for patches with so many sides."""
    return MatrixLibrary(runtime, sides)


def matrices_of(sides: int, basis: int) -> Reals:
    """(..., control points, coefficients): the matrices of one basis."""
    if basis < Basis.LINEAR_BASIS:
        return (spline_matrix(sides) @ mirror_matrix(sides, basis)).T
    if basis == Basis.LINEAR_BASIS:
        return linear_matrix(sides).T
    if basis < Basis.FIRST_HIGH_VALENCE_BASIS:
        return single_crease_matrices(basis - Basis.FIRST_SINGLE_CREASE_BASIS)
    if basis < Basis.FIRST_SECTOR_BASIS:
        return high_valence_matrices(sides, basis - Basis.FIRST_HIGH_VALENCE_BASIS)
    faces, shape, rule, position = map(int, np.unravel_index(basis - Basis.FIRST_SECTOR_BASIS, _SECTOR_AXES))
    return extraordinary_matrices(Sector(sides, faces, shape, rule), position)


def is_high_valence(bases: Indices) -> Mask:
    """Which of some bases are those of high-valence sectors."""
    return (bases >= Basis.FIRST_HIGH_VALENCE_BASIS.value) & (bases < Basis.FIRST_SECTOR_BASIS.value)
