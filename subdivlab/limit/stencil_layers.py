"""The affine map behind `LimitStencils`, and applying it to arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.launch import DERIVATIVES
from subdivlab.limit.results import Wanted
from subdivlab.limit.stencil_weights import stencil_weights
from subdivlab.limit.topology import LimitTopology, as_table
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.mesh import channel_of
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.probing import linear_edits
from subdivlab.refine.sparse import Sparse
from subdivlab.refine.stencils import StencilTable, row_range, stencil_table


@dataclass(frozen=True, eq=False)
class FixedSamples:
    """The samples that stencils were made for, at which normals and curvatures can be found for any points.

    Those come from the surface's own kernel. The stencils' du and dv would give no normal where the cage is collapsed.
    """

    topology: LimitTopology
    face: Indices  # (samples,)
    uv: Reals  # (samples, 2)

    def evaluate(self, points: AnyArray, wanted: Wanted) -> dict[str, AnyArray]:
        """The `wanted` normals and curvatures for (..., vertices, 3) points."""
        at = Coordinates(self.face, self.uv, (len(self.face),), on_device=isinstance(points, cla.Array))
        return evaluate(self.topology.polynomials(points), at, wanted, frame_shape=points.shape[:-2])

    def __getitem__(self, rows: slice) -> FixedSamples:
        return FixedSamples(self.topology, self.face[rows], self.uv[rows])


@dataclass(frozen=True, eq=False)
class StencilLayers:
    """The affine map from data on a cage to its value and derivatives at some samples."""

    weights: Sparse  # with a layer for the value and for each derivative, in the order of DERIVATIVES
    row_shape: tuple[int, ...]  # of the points or the attribute that it was made for, at one vertex
    constants: Mapping[str, NDArray[Any]]  # what the cage's edits add to each result. Empty if it has none
    samples: FixedSamples | None  # None unless it was made for the points, with derivatives

    def __reduce__(self) -> tuple[Any, ...]:
        return StencilLayers, (self.weights, self.row_shape, self.constants, self.samples)

    @cached_property
    def tables(self) -> dict[str, StencilTable]:
        """Each layer alone, by the name of its result."""
        return {
            name: stencil_table(self.weights.layer(layer), self.constants.get(name))
            for name, layer in zip(DERIVATIVES, self.weights.layers, strict=False)
        }

    def __getitem__(self, rows: slice) -> StencilLayers:
        weights = replace(self.weights, rows=row_range(self.weights.rows, rows))
        constants = {name: constant[rows] for name, constant in self.constants.items()}
        samples = None if self.samples is None else self.samples[rows]
        return StencilLayers(weights, self.row_shape, constants, samples)

    def has_own_width(self, shape: tuple[int, ...]) -> bool:
        """Whether data of some shape is as wide as that which the stencils were made for."""
        width = shape[-1] if len(shape) > 1 else 1
        return width == math.prod(self.row_shape)

    def has_matrix_rows(self, shape: tuple[int, ...]) -> bool:
        """Whether the stencils are for an attribute with several axes at each vertex, and data is shaped like it."""
        own_shape = (self.weights.column_count, *self.row_shape)
        return len(self.row_shape) > 1 and shape[-len(own_shape) :] == own_shape

    def apply(self, data: AnyArray, outs: Wanted | None = None, *, with_constants: bool = True) -> dict[str, AnyArray]:
        """Each layer times `data`, in one pass. Constants are added only to data like that which they belong to."""
        matrix_rows = self.has_matrix_rows(data.shape)
        additions: Sequence[MergedEdits | None] = ()
        if with_constants and self.constants and (matrix_rows or self.has_own_width(data.shape)):
            additions = self._additions(self.weights.runtime.real(data.dtype))
        targets = [outs[name] if outs else None for name in self.tables]
        row_axes = len(self.row_shape) if matrix_rows else 1
        return dict(zip(self.tables, self.weights.apply(data, targets, additions, row_axes), strict=True))

    @memoized
    def _additions(self, dtype: np.dtype[Any]) -> list[MergedEdits | None]:
        width = math.prod(self.row_shape)
        return [_as_addition(self.weights.runtime, constant, width, dtype) for constant in self.constants.values()]


def layers_at(geometry: LimitGeometry, attribute: str | None, at: Coordinates, names: Sequence[str]) -> StencilLayers:
    """The stencils of the points or of an attribute, with a layer for each of `names`."""
    topology = geometry.topology
    channel_of(topology.cage, attribute)  # which refuses a name that is unknown or has no limit
    values = topology.cage.values(attribute)
    edits = topology.cage.value_edits(attribute)
    dtype = geometry.polynomials.dtype if attribute is None else topology.device.real(values.dtype)
    row_shape = values.shape[1:]
    probe_edits = linear_edits(edits, values)
    weights = stencil_weights(topology, attribute, probe_edits, at, names, dtype)
    if not any(probe_edits):  # then constant data has no derivatives
        weights = replace(weights, zero_sum_layers=weights.layers[1:])

    constants = {}
    if edits:  # what they add is the limit of data that is all zero
        of_zeros = topology.polynomials(np.zeros(as_table(values).shape, dtype), attribute)
        added = evaluate(of_zeros, at._replace(on_device=False), dict.fromkeys(names), row_shape)
        constants = {name: array.reshape(-1, *row_shape) for name, array in added.items()}

    samples = None
    if attribute is None and "du" in names:
        samples = FixedSamples(topology, on_host(at.face).flatten(), on_host(at.uv).flatten().reshape(-1, 2))
    return StencilLayers(weights, row_shape, constants, samples)


def _as_addition(runtime: Runtime, constant: NDArray[Any], width: int, dtype: np.dtype[Any]) -> MergedEdits | None:
    """A constant as an edit of the results, at the few samples that the cage's edits reach. None if they reach none."""
    amounts = np.nan_to_num(constant).reshape(-1, width)  # in holes, the weights give NaN already
    reached = np.flatnonzero(amounts.any(axis=1))
    if len(reached) == 0:
        return None
    return MergedEdits(runtime, [Edit(0, reached, amounts[reached])], [reached], dtype, width)
