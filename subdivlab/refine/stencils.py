"""Stencil tables: sparse matrices that are applied on a device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, c_type, packed_rows
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.compute.values import value_constants
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import LARGEST_INDEX, frozen, numbers
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.tables import as_struct
from subdivlab.tensors import is_tensor, through
from subdivlab.untraced import untraced_methods

_TEAM = 64  # work-items that share a long row on a GPU


@dataclass(frozen=True)
class Sparse:
    """Compressed rows on a device, with `layers` of weights on one pattern. `rows` are the ones in use."""

    device: Device
    starts: cla.Array
    columns: cla.Array
    weights: cla.Array  # (all layers, entries)
    column_count: int
    rows: range
    layers: range

    def layer(self, number: int) -> Sparse:
        """One layer alone."""
        return replace(self, layers=range(number, number + 1))

    def apply(
        self,
        data: Any,
        outs: Sequence[AnyArray | None],
        constants: Sequence[MergedEdits | None] = (),
        row_axes: int = 1,
    ) -> list[AnyArray]:
        """Each layer times `data`, in one pass, plus that layer's constant. The last `row_axes` axes make one row."""
        data = as_array(data, "The data")
        axis = max(data.ndim - row_axes - 1, 0)  # along which the rows follow each other
        if data.shape[axis : axis + 1] != (self.column_count,):
            raise MeshError(f"The data must have shape (..., {self.column_count}, width), not {data.shape}.")
        frames, row = data.shape[:axis], data.shape[axis + 1 :]
        dtype, width, plain = self.device.real(data.dtype), math.prod(row), row_axes == 1

        def as_rows(view: Rows, count: int) -> Rows:
            return view if plain else packed_rows(view.buffer, dtype, math.prod(frames), count, width, view.start)

        with Call(self.device, data) as call:
            shape = (*frames, len(self.rows), *row)
            targets = [as_rows(call.output(shape, dtype, out, strided=plain), len(self.rows)) for out in outs]
            if width:
                self.enqueue(as_rows(call.input(data, dtype, strided=plain), self.column_count), targets)
            for constant, target in zip(constants, targets, strict=False):
                if constant:
                    constant.apply(target)
            return call.results()

    def enqueue(self, source: Rows, targets: list[Rows]) -> None:
        """Like `apply`, for rows that are known to fit."""
        device, entries = self.device, self.columns.size
        long_rows = device.kind != "cpu" and len(targets) == 1 and entries >= _TEAM * (self.starts.size - 1)
        team = min(_TEAM, device.limits.work_group) if long_rows else 1
        values = value_constants(device, source.dtype, source.width)
        values |= {"WEIGHT": c_type(self.weights.dtype), "LAYERS": len(targets), "TEAM": team}
        kernel = device.program("values", "stencils", **values).apply_stencils
        targets = targets + targets[:1] * (6 - len(targets))
        fields = [self.rows.start, len(self.rows), self.layers.start * entries, entries]
        fields += [number for view in (source, *targets) for number in (view.start, view.frame_step, view.row_step)]
        tables = self.starts.base_data, self.columns.base_data, self.weights.base_data
        arguments = *tables, source.buffer, *(target.buffer for target in targets), as_struct(fields, np.int64)
        items = len(self.rows) * int(values["SPREAD"]) * team
        kernel.over(items, *arguments, frames=source.frames, group=team if long_rows else 128)

    def on_host(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The starts, columns and (layers, entries) weights that are in use."""
        read, starts = self.device.read, self.device.read(self.starts[self.rows.start : self.rows.stop + 1])
        first, last = int(starts[0]), int(starts[-1])
        if first == last:
            return starts - first, np.empty(0, np.int32), np.empty((len(self.layers), 0), self.weights.dtype)
        weights = self.weights[self.layers.start : self.layers.stop, first:last]
        return starts - first, read(self.columns[first:last]), read(weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (*self.on_host(), self.column_count)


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
        self._constant: NDArray[Any] | None = None
        self._sparse = matrix if isinstance(matrix, Sparse) else _uploaded(matrix, choose_device(device))

    @property
    def sparse(self) -> Sparse:
        """The weights on the device. For subdivlab's own use."""
        return self._sparse

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._sparse.rows), self._sparse.column_count

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the weights."""
        return self._sparse.weights.dtype

    @property
    def device(self) -> Device:
        return self._sparse.device

    @property
    def constant(self) -> NDArray[Any]:
        """What the cage's edits add to `table @ data`. With no edits it is a single zero, which fits any data."""
        return frozen(np.zeros((), self.dtype)) if self._constant is None else self._constant

    @cached_property
    def T(self) -> StencilTable:
        """The transpose, which takes gradients back to the cage. Misses and samples in holes have no part in it."""
        matrix = self.to_scipy()
        matrix.data[np.isnan(matrix.data)] = 0
        matrix.eliminate_zeros()
        return StencilTable(matrix.T, device=self.device)

    def apply(self, data: Any, out: AnyArray | None = None, *, rows: slice | None = None) -> AnyArray:
        """`table[rows] @ data`. `data` and `out` may be slices of interleaved buffers, such as `buffer[:, 3:6]`."""
        table = self if rows is None else self[rows]
        if not is_tensor(data):
            return table._sparse.apply(data, [out])[0]
        return through(data, lambda x: [table @ x], lambda x: [table @ x], lambda y: [table.T @ y], out=out)[0]

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        starts, columns, weights = self._sparse.on_host()
        matrix = csr_array((weights[0], columns, starts), self.shape)
        matrix.sort_indices()
        return matrix

    def with_constant(self, constant: NDArray[Any] | None) -> StencilTable:
        """The same weights with another constant term. For subdivlab's own use."""
        table = StencilTable(self._sparse)
        table._constant = None if constant is None else frozen(constant)
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return _table_with_constant, (self._sparse, self._constant)

    def __matmul__(self, data: Any) -> AnyArray:
        return self.apply(data)

    def __getitem__(self, rows: slice) -> StencilTable:
        table = StencilTable(replace(self._sparse, rows=row_range(self._sparse.rows, rows)))
        return table.with_constant(None if self._constant is None else self._constant[rows])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape[0]:,} × {self.shape[1]:,}, {self.dtype}>"


def row_range(rows: range, chosen: slice) -> range:
    """Some consecutive rows."""
    if not isinstance(chosen, slice) or chosen.step not in (None, 1):
        raise TypeError(f"Rows are chosen by a slice with no step, such as 10:20, not by {chosen!r}.")
    start, stop, _ = chosen.indices(len(rows))
    return rows[start : max(start, stop)]


def uploaded_rows(
    device: Device, starts: NDArray[Any], columns: NDArray[Any], weights: NDArray[Any], count: int
) -> Sparse:
    """Trusted compressed rows of `count` columns, with (layers, entries) weights."""
    indices = [device.array(part.astype(np.int32, copy=False)) for part in (starts, columns)]
    layers = device.array(weights.astype(device.real(weights.dtype), copy=False))
    return Sparse(device, indices[0], indices[1], layers, count, range(len(starts) - 1), range(len(weights)))


def _table_with_constant(sparse: Sparse, constant: NDArray[Any] | None) -> StencilTable:
    return StencilTable(sparse).with_constant(constant)


def _unpickled(*parts: Any) -> Sparse:
    return uploaded_rows(choose_device(), *parts)


def _uploaded(matrix: Any, device: Device) -> Sparse:
    from scipy import sparse

    given: Any = matrix if sparse.issparse(matrix) else numbers(matrix, "The matrix")
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise MeshError(f"A stencil table needs a 2-D matrix of real numbers, not {given.ndim}-D of {given.dtype}.")
    if max(given.size, *given.shape) > LARGEST_INDEX:
        raise TooLargeError(f"A stencil table holds {LARGEST_INDEX:,} rows, columns and weights at most.")
    try:
        if hasattr(given, "check_format"):
            given.copy().check_format(full_check=True)
        rows = sparse.csr_array(given.astype(device.real(given.dtype), copy=False))
    except ValueError as error:
        raise MeshError(f"The sparse matrix is not valid: {error}.") from None
    return uploaded_rows(device, rows.indptr, rows.indices, rows.data[None], rows.shape[1])
