"""Stencil tables: sparse matrices that are applied on a device."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device, device_of, runtime_of
from subdivlab.compute.rows import stack_shape
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import LARGEST_INDEX, frozen, numbers
from subdivlab.refine.planned import DataShape, LateRows, PlannedLaunches
from subdivlab.refine.sparse import Sparse, uploaded_rows
from subdivlab.tensors import autograd, is_tensor, untraced_methods


@untraced_methods
class StencilTable(Immutable):
    """A sparse matrix on a device. `table @ data` takes (..., columns, width) to (..., rows, width).

    `data` is a NumPy or device array, or a PyTorch tensor, whose gradients pass through.

    Get one from `Refiner.stencils` or `LimitSurface.stencils`, or make one from a SciPy or NumPy matrix.
    `table[a:b]` is a range of rows, and shares the weights.

    >>> table = StencilTable([[0.5, 0.5, 0], [0, 0.25, 0.75]])
    >>> table @ np.array([0.0, 4.0, 8.0])
    array([2., 7.])
    """

    __array_ufunc__ = None  # so that `array @ table` is an error rather than an array of objects

    def __init__(self, matrix: Any, *, device: DeviceLike = None) -> None:
        self._sparse = uploaded_matrix(runtime_of(choose_device(device)), matrix)
        self._constant: NDArray[Any] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._sparse.rows), self._sparse.column_count

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the weights."""
        return self._sparse.weights.dtype

    @property
    def device(self) -> Device:
        return device_of(self._sparse.runtime)

    @property
    def constant(self) -> NDArray[Any]:
        """What the cage's edits add to `table @ data`. With no edits it is a single zero, which fits any data."""
        return frozen(np.zeros((), self.dtype)) if self._constant is None else self._constant

    @cached_property
    def T(self) -> StencilTable:
        """The transpose, which takes gradients back to the cage. Misses and samples in holes have no part in it."""
        matrix = self.to_scipy()
        matrix.data[np.isnan(matrix.data)] = 0  # the weights of misses and of samples in holes
        matrix.eliminate_zeros()
        return StencilTable(matrix.T, device=self.device)

    def apply(self, data: Any, out: AnyArray | None = None, *, rows: slice | None = None) -> AnyArray:
        """`table[rows] @ data`. `data` and `out` may be slices of interleaved buffers, such as `buffer[:, 3:6]`."""
        table = self if rows is None else self[rows]
        if is_tensor(data):
            return autograd.apply_table(table, data, out)
        return table._sparse.apply(data, [out])[0]

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        starts, columns, weights = self._sparse.on_host()
        matrix = csr_array((weights[0], columns, starts), self.shape)
        matrix.sort_indices()
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return stencil_table, (self._sparse, self._constant)

    def __matmul__(self, data: Any) -> AnyArray:
        return self.apply(data)

    def __getitem__(self, rows: slice) -> StencilTable:
        sparse = replace(self._sparse, rows=row_range(self._sparse.rows, rows))
        constant = None if self._constant is None else self._constant[rows]
        return stencil_table(sparse, constant)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape[0]:,} × {self.shape[1]:,}, {self.dtype}>"


def stencil_table(sparse: Sparse, constant: NDArray[Any] | None = None) -> StencilTable:
    """The table of one layer of weights that are on a device already. `constant` is what the cage's edits add."""
    table = object.__new__(StencilTable)  # the constructor is for a user's matrix, which it checks and uploads
    table._sparse = sparse
    table._constant = None if constant is None else frozen(constant)
    return table


@memoized
def launches_of_product(table: StencilTable, shape: tuple[int, ...], dtype: np.dtype[Any]) -> PlannedLaunches | None:
    """All that `table @ data` does with data that fills its buffer, or None if it does something else."""
    sparse = table._sparse
    if not shape or 0 in (*shape, *table.shape) or sparse.runtime.real(dtype) != dtype:
        return None
    frames, rows, width = stack_shape(shape)
    if rows != sparse.column_count:
        return None
    late = LateRows(DataShape(dtype, frames, width))
    source = late.source(rows)._replace(start=0)
    target = late.target(len(sparse.rows))._replace(start=0)
    return PlannedLaunches(sparse.runtime, late, [sparse.plan(source, [target])])


def row_range(rows: range, chosen: slice) -> range:
    """The `chosen` ones among `rows`, which must be consecutive."""
    if not isinstance(chosen, slice) or chosen.step not in (None, 1):
        raise TypeError(f"Rows are chosen by a slice with no step, such as 10:20, not by {chosen!r}.")
    start, stop, _ = chosen.indices(len(rows))
    return rows[start : max(start, stop)]


def uploaded_matrix(runtime: Runtime, matrix: Any) -> Sparse:
    """A SciPy or NumPy matrix, checked and put on a device."""
    from scipy import sparse

    given: Any = matrix if sparse.issparse(matrix) else numbers(matrix, "The matrix")
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise MeshError(f"A stencil table needs a 2-D matrix of real numbers, not {given.ndim}-D of {given.dtype}.")
    if max(given.size, *given.shape) > LARGEST_INDEX:
        raise TooLargeError(f"A stencil table holds {LARGEST_INDEX:,} rows, columns and weights at most.")
    try:
        # SciPy trusts the indices that a matrix was made from, and a kernel must not. Its check may alter the matrix.
        if hasattr(given, "check_format"):
            given.copy().check_format(full_check=True)
        rows = sparse.csr_array(given.astype(runtime.real(given.dtype), copy=False))
    except ValueError as error:
        raise MeshError(f"The sparse matrix is not valid: {error}.") from None
    return uploaded_rows(runtime, rows.indptr, rows.indices, rows.data[None], rows.shape[1])
