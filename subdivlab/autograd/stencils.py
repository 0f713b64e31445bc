"""Stencils applied to tensors. The backward pass applies their transposes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from subdivlab.autograd.affine import AffineMap, refuse_out
from subdivlab.autograd.constants import without_derivatives
from subdivlab.autograd.conversion import as_real
from subdivlab.autograd.crossing import Plannable
from subdivlab.autograd.curvature import deferred_with_gradients
from subdivlab.autograd.jets import Jet
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import device_of
from subdivlab.limit.results import Samples
from subdivlab.limit.stencil_layers import StencilLayers
from subdivlab.refine.stencils import StencilTable, launches_of_product


def apply_table(table: StencilTable, data: torch.Tensor, out: Any) -> torch.Tensor:
    """`table @ data` for a tensor."""
    refuse_out(out)
    product = Plannable(table.apply, partial(launches_of_product, table))
    # The transposed table is made only if a gradient comes.
    transpose = Plannable(lambda gradient: table.T @ gradient, lambda *kind: launches_of_product(table.T, *kind))
    return AffineMap(product, product, transpose, table.device)(data)[0]


def evaluate_stencils(layers: StencilLayers, data: torch.Tensor, out: Any) -> Samples:
    """`LimitStencils.evaluate` for a tensor."""
    refuse_out(out)
    shape = tuple(data.shape)
    if layers.has_matrix_rows(shape):
        flat = _jet(layers, data.flatten(-len(layers.row_shape)))
        return Samples({name: tensor.unflatten(-1, layers.row_shape) for name, tensor in flat.items()})

    jet = _jet(layers, data)
    samples = layers.samples
    if samples is None or not layers.has_own_width(shape):
        return Samples(jet)

    # Before the normals are read, an optimiser may change `data`, and the caller may change the results.
    # So the normals' gradients go through a jet of their own, made from a copy.
    kept = as_real(data).clone()

    def values_of(names: Sequence[str]) -> Jet:
        def function(points: AnyArray) -> list[AnyArray]:
            return list(samples.evaluate(points, dict.fromkeys(names)).values())

        return dict(zip(names, without_derivatives(function, samples.topology.device, shared=[kept]), strict=True))

    return Samples(jet, deferred_with_gradients(values_of, lambda: _jet(layers, kept)))


def _jet(layers: StencilLayers, data: torch.Tensor) -> Jet:
    """Each table's result."""

    def function(array: AnyArray) -> list[AnyArray]:
        return list(layers.apply(array).values())

    def linear(array: AnyArray) -> list[AnyArray]:
        return list(layers.apply(array, with_constants=False).values())

    def transpose(*gradients: AnyArray | None) -> list[AnyArray]:
        pairs = zip(layers.tables.values(), gradients, strict=True)
        total, *others = (table.T @ gradient for table, gradient in pairs if gradient is not None)
        for other in others:
            total += other
        return [total]

    results = AffineMap(function, linear, transpose, device_of(layers.weights.runtime))(data)
    return dict(zip(layers.tables, results, strict=True))
