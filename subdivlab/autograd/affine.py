"""Affine maps of NumPy arrays, as differentiable functions of tensors.

Refinement, stencils and limit evaluation are all x ↦ A x + b, where b comes from the cage's edits. A tangent goes
forward through A, and a gradient goes back through Aᵀ. Those are affine maps again, so derivatives have any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray

from subdivlab.autograd.conversion import as_numpy, real_on_host
from subdivlab.tensors import untraced

# A function from some NumPy arrays to others. Among its arguments, None stands for zeros.
ArrayFunction: TypeAlias = Callable[..., Sequence[NDArray[Any]]]


@dataclass(frozen=True)
class AffineMap:
    """The map x ↦ A x + b."""

    function: ArrayFunction  # A x + b
    linear: ArrayFunction  # A x
    transpose: ArrayFunction  # Aᵀ y

    def __call__(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        """The function's results, on the tensor's device and with gradients to it."""
        return [result.to(tensor.device) for result in _ApplyMap.apply(self, real_on_host(tensor))]

    def of_tangents(self) -> AffineMap:
        """The map x ↦ A x."""
        return AffineMap(function=self.linear, linear=self.linear, transpose=self.transpose)

    def of_gradients(self) -> AffineMap:
        """The map y ↦ Aᵀ y."""
        return AffineMap(function=self.transpose, linear=self.transpose, transpose=self.linear)


def refuse_out(out: Any) -> None:
    """Results with gradients are always new tensors."""
    if out is not None:
        raise TypeError("out cannot be used with a tensor.")


class _ApplyMap(torch.autograd.Function):  # type: ignore[misc]
    """An `AffineMap` of host tensors, as a node of PyTorch's graph. The map is its first input, with no derivative."""

    @staticmethod
    def forward(affine: AffineMap, *tensors: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        arrays = [None if tensor is None else as_numpy(tensor) for tensor in tensors]
        return tuple(torch.from_numpy(result) for result in affine.function(*arrays))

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
