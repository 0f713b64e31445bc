"""Stencils applied to tensors. The backward pass applies their transposes."""

from collections.abc import Iterable
from typing import Any

import torch
from numpy.typing import NDArray

from subdivlab.autograd.affine import AffineMap, refuse_out
from subdivlab.autograd.curvature import Jet, deferred_with_gradients
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import device_of
from subdivlab.limit.results import Samples
from subdivlab.limit.stencil_layers import StencilLayers
from subdivlab.refine.stencils import StencilTable


def apply_table(table: StencilTable, data: torch.Tensor, out: Any) -> torch.Tensor:
    """`table @ data` for a tensor."""
    refuse_out(out)

    def product(array: AnyArray) -> list[AnyArray]:
        return [table @ array]

    def transpose(gradient: AnyArray) -> list[AnyArray]:
        return [table.T @ gradient]

    return AffineMap(product, product, transpose, table.device)(data)[0]


def evaluate_stencils(layers: StencilLayers, data: torch.Tensor, out: Any) -> Samples:
    """`LimitStencils.evaluate` for a tensor."""
    refuse_out(out)
    shape = tuple(data.shape)
    if layers.has_matrix_rows(shape):
        flat, _ = _jet(layers, data.flatten(-len(layers.row_shape)))
        return Samples({name: tensor.unflatten(-1, layers.row_shape) for name, tensor in flat.items()})

    jet, points = _jet(layers, data)
    samples = layers.samples
    if samples is None or not layers.has_own_width(shape):
        return Samples(jet)

    # Before the normals are read, an optimiser may change `data`, and the caller may change the results.
    # So the normals' gradients go through a jet of their own, made from a copy.
    kept = data.clone()

    def values_of(names: Iterable[str]) -> dict[str, AnyArray]:
        return samples.evaluate(points, dict.fromkeys(names))

    def own_jet() -> Jet:
        jet_of_copy, _ = _jet(layers, kept)
        return jet_of_copy

    return Samples(jet, deferred_with_gradients(values_of, own_jet))


def _jet(layers: StencilLayers, data: torch.Tensor) -> tuple[Jet, NDArray[Any]]:
    """Each table's result as a tensor, and a NumPy copy of the data."""
    copies = []  # Under `torch.func`, the data's values can only be read inside the map.

    def function(array: NDArray[Any]) -> list[AnyArray]:
        copies.append(array.copy())
        return list(layers.apply(array).values())

    def linear(array: NDArray[Any]) -> list[AnyArray]:
        return list(layers.apply(array, with_constants=False).values())

    def transpose(*gradients: NDArray[Any] | None) -> list[Any]:
        pairs = zip(layers.tables.values(), gradients, strict=True)
        return [sum(table.T @ gradient for table, gradient in pairs if gradient is not None)]

    results = AffineMap(function, linear, transpose, device_of(layers.weights.runtime))(data)
    return dict(zip(layers.tables, results, strict=True)), copies[0]
