"""Affine maps of arrays, as differentiable functions of tensors.

Refinement and stencils are both x ↦ A x + b, where b comes from the cage's edits. A tangent goes
forward through A, and a gradient goes back through Aᵀ. Those are affine maps again, so derivatives have any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

from subdivlab.autograd import crossing
from subdivlab.autograd.batching import Axes, batch_first
from subdivlab.autograd.conversion import as_real
from subdivlab.autograd.node import Node
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device
from subdivlab.tensors import untraced

# A function from some NumPy or device arrays to others. Among its arguments, None stands for zeros.
ArrayFunction: TypeAlias = Callable[..., Sequence[AnyArray]]


@dataclass(frozen=True)
class AffineMap:
    """The map x ↦ A x + b."""

    function: ArrayFunction  # A x + b
    linear: ArrayFunction  # A x
    transpose: ArrayFunction  # Aᵀ y
    device: Device  # on which all three compute

    def __call__(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        """The function's results, on the tensor's device and with gradients to it."""
        return list(_ApplyMap.apply(self, as_real(tensor)))

    def of_tangents(self) -> AffineMap:
        """The map x ↦ A x."""
        return AffineMap(self.linear, self.linear, self.transpose, self.device)

    def of_gradients(self) -> AffineMap:
        """The map y ↦ Aᵀ y."""
        return AffineMap(self.transpose, self.transpose, self.linear, self.device)


def refuse_out(out: Any) -> None:
    """Results with gradients are always new tensors."""
    if out is not None:
        raise TypeError("out cannot be used with a tensor.")


class _ApplyMap(Node):
    """An `AffineMap` of tensors, as a node of PyTorch's graph. The map is its first input, with no derivative."""

    @staticmethod
    def forward(affine: AffineMap, *tensors: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        return tuple(crossing.on_arrays(affine.function, tensors, affine.device))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.of_tangents = inputs[0].of_tangents()
        context.set_materialize_grads(False)  # an unused result then has None as its gradient, and costs nothing

    @staticmethod
    @untraced  # since a compiled function may call `backward()`
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needed = context.needs_input_grad[1:]
        if all(gradient is None for gradient in gradients):
            return None, *(None for _ in needed)
        results = _ApplyMap.apply(context.of_tangents.of_gradients(), *gradients)
        return None, *(result if wanted else None for result, wanted in zip(results, needed, strict=True))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        return _ApplyMap.apply(context.of_tangents, *tangents)

    @staticmethod
    def vmap(info: Any, axes: Axes, affine: AffineMap, *tensors: torch.Tensor | None) -> tuple[Any, int]:
        """The batch becomes frames. A 1-D tensor is one column, and needs that axis once it has frames."""
        pairs = zip(tensors, axes[1:], strict=True)
        frames = [None if tensor is None else batch_first(tensor, axis, info.batch_size) for tensor, axis in pairs]
        if any(tensor is not None and tensor.ndim == 2 for tensor in frames):
            columns = [None if tensor is None else tensor[..., None] for tensor in frames]
            return tuple(result[..., 0] for result in _ApplyMap.apply(affine, *columns)), 0
        return _ApplyMap.apply(affine, *frames), 0
