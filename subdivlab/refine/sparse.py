"""Sparse matrices on a device, and their products with rows of data (kernels/refine/stencils.cl)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call, as_array, read
from subdivlab.compute.launches import Launch, Launcher
from subdivlab.compute.rows import Rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import choose_runtime
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.compute.values import usual_sharing
from subdivlab.errors import MeshError
from subdivlab.refine.edits import MergedEdits

_TARGET_NAMES = [f"target_{layer}" for layer in range(6)]  # for a point and its five derivatives, at most
_EACH_TARGET = (np.int64, len(_TARGET_NAMES))

# Which part of the matrix is used, and where the rows of the data and of each result are, in elements.
PRODUCT_LAYOUT = struct(
    "ProductLayout",
    first_row=np.int64,
    rows=np.int64,
    first_weight=np.int64,
    entries=np.int64,  # the weights in each layer
    source_start=np.int64,
    source_frame_step=np.int64,
    source_row_step=np.int64,
    target_starts=_EACH_TARGET,
    target_frame_steps=_EACH_TARGET,
    target_row_steps=_EACH_TARGET,
)


@dataclass(frozen=True)
class Sparse:
    """Compressed rows, with several layers of weights on one pattern. `rows` and `layers` are the ones in use."""

    runtime: Runtime
    starts: cla.Array
    columns: cla.Array
    weights: cla.Array  # (all layers, entries)
    column_count: int
    rows: range
    layers: range
    zero_sum_layers: range = range(0)  # the last ones, if the weights of each of their rows add up to zero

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
        frame_shape = data.shape[:axis]
        row_shape = data.shape[axis + 1 :]
        result_shape = (*frame_shape, len(self.rows), *row_shape)
        width = math.prod(row_shape)
        dtype = self.runtime.real(data.dtype)
        strided = row_axes == 1  # rows with more axes are taken packed, and flattened

        def as_rows(view: Rows, count: int) -> Rows:
            if strided:
                return view
            return packed_rows(view.buffer, dtype, math.prod(frame_shape), count, width, view.start)

        with Call(self.runtime, data) as call:
            targets = [as_rows(call.output(result_shape, dtype, out, strided=strided), len(self.rows)) for out in outs]
            if width:
                self.enqueue(as_rows(call.input(data, dtype, strided=strided), self.column_count), targets)
            for constant, target in zip(constants, targets, strict=False):
                if constant:
                    constant.plan(target).enqueue()
            return call.results()

    def enqueue(self, source: Rows, targets: list[Rows]) -> None:
        """Like `apply`, for rows that are known to fit."""
        self.plan(source, targets).enqueue()

    def plan(self, source: Rows, targets: list[Rows]) -> Launch:
        """The launch of `enqueue`."""
        runtime = self.runtime
        entries = self.columns.size
        team = runtime.tuning.stencil_team
        long_rows = team > 1 and len(targets) == 1 and entries >= team * (self.starts.size - 1)
        kernel, items_for_row = _product_kernel(
            runtime, source.dtype, source.width, self.weights.dtype, len(targets), self._plain_layer_count, long_rows
        )
        targets = targets + [targets[0]] * (len(_TARGET_NAMES) - len(targets))  # the kernel ignores these
        layout = pack(
            PRODUCT_LAYOUT,
            first_row=self.rows.start,
            rows=len(self.rows),
            first_weight=self.layers.start * entries,
            entries=entries,
            source_start=source.start,
            source_frame_step=source.frame_step,
            source_row_step=source.row_step,
            target_starts=[target.start for target in targets],
            target_frame_steps=[target.frame_step for target in targets],
            target_row_steps=[target.row_step for target in targets],
        )
        return kernel.plan(
            len(self.rows) * items_for_row,
            source.frames,
            starts=self.starts.base_data,
            columns=self.columns.base_data,
            weights=self.weights.base_data,
            source=source.buffer,
            layout=layout,
            **{name: target.buffer for name, target in zip(_TARGET_NAMES, targets, strict=True)},
        )

    def on_host(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The starts, columns and (layers, entries) weights that are in use."""
        starts = read(self.runtime, self.starts[self.rows.start : self.rows.stop + 1])
        first = int(starts[0])
        end = int(starts[-1])
        if first == end:
            return starts - first, np.empty(0, np.int32), np.empty((len(self.layers), 0), self.weights.dtype)
        weights = self.weights[self.layers.start : self.layers.stop, first:end]
        return starts - first, read(self.runtime, self.columns[first:end]), read(self.runtime, weights)

    def __reduce__(self) -> tuple[Any, ...]:
        zero_sum_layers = range(self._plain_layer_count, len(self.layers))
        return _unpickled, (zero_sum_layers, *self.on_host(), self.column_count)

    @property
    def _plain_layer_count(self) -> int:
        return sum(layer not in self.zero_sum_layers for layer in self.layers)


@memoized
def _product_kernel(
    runtime: Runtime,
    dtype: np.dtype[Any],
    width: int,
    weight_type: np.dtype[Any],
    layers: int,
    plain_layers: int,
    long_rows: bool,
) -> tuple[Launcher, int]:
    """The kernel, and how many of its work-items take one row."""
    sharing = usual_sharing(runtime, dtype, width)
    kernel = runtime.kernel(
        "refine/stencils.cl",
        "apply_stencils",
        runtime.tuning.stencil_team if long_rows else None,
        **sharing.constants,
        WEIGHT=c_type(weight_type),
        LAYERS=layers,
        PLAIN_LAYERS=plain_layers,
        LONG_ROWS=long_rows,
    )
    return kernel, sharing.spread * (kernel.group if long_rows else 1)


def uploaded_rows(
    runtime: Runtime, starts: NDArray[Any], columns: NDArray[Any], weights: NDArray[Any], column_count: int
) -> Sparse:
    """Trusted compressed rows, with (layers, entries) weights."""
    return Sparse(
        runtime,
        starts=runtime.array(starts.astype(np.int32, copy=False)),
        columns=runtime.array(columns.astype(np.int32, copy=False)),
        weights=runtime.array(weights.astype(runtime.real(weights.dtype), copy=False)),
        column_count=column_count,
        rows=range(len(starts) - 1),
        layers=range(len(weights)),
    )


def _unpickled(zero_sum_layers: range, *parts: Any) -> Sparse:
    return replace(uploaded_rows(choose_runtime(), *parts), zero_sum_layers=zero_sum_layers)
