"""PyTorch tensors in, tensors out, with gradients. PyTorch is not imported until a tensor arrives."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from numpy.typing import NDArray

from subdivlab.errors import MeshError

# A function from some NumPy arrays to others. Among its arguments, None stands for zeros.
Map: TypeAlias = Callable[..., Sequence[NDArray[Any]]]


def is_tensor(data: Any) -> bool:
    """Whether `data` is a PyTorch tensor."""
    return hasattr(data, "requires_grad") and isinstance(data, getattr(sys.modules.get("torch"), "Tensor", ()))


def constant(tensor: Any, what: str) -> NDArray[Any]:
    """The values of a tensor that needs no gradient."""
    if tensor.requires_grad:
        raise MeshError(
            f"Gradients cannot reach {what} here. They pass through a Refiner, stencils and LimitSurface.replace, "
            "to the data or the points. To go on without them, call .detach() on the tensor."
        )
    return tensor.numpy(force=True)


def real_on_host(tensor: Any) -> Any:
    """A tensor in host memory, in float32 if it is that and else in float64. Gradients pass through."""
    import torch

    if tensor.is_complex():
        raise TypeError(f"A tensor must hold real numbers, not {tensor.dtype}.")
    return tensor.to("cpu", torch.float32 if tensor.dtype == torch.float32 else torch.float64)


def through(tensor: Any, function: Map, linear: Map, transpose: Map, *, out: Any = None) -> list[Any]:
    """The results of an affine `function` as tensors beside `tensor`. `linear` is the function less its constant."""
    if out is not None:
        raise TypeError("out cannot be used with a tensor.")
    return [result.to(tensor.device) for result in _affine().apply((function, linear, transpose), real_on_host(tensor))]


@cache
def _affine() -> Any:
    import torch

    def arrays(tensors: Sequence[Any]) -> list[NDArray[Any] | None]:
        return [None if tensor is None else tensor.to_dense().numpy(force=True) for tensor in tensors]

    class Affine(torch.autograd.Function):  # type: ignore[misc]
        """Its derivatives are linear maps, and so are of this class too, to any order."""

        @staticmethod
        def forward(maps: tuple[Map, Map, Map], *tensors: Any) -> tuple[Any, ...]:
            return tuple(map(torch.from_numpy, maps[0](*arrays(tensors))))

        @staticmethod
        def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
            _, context.linear, context.transpose = inputs[0]
            context.set_materialize_grads(False)

        @staticmethod
        def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
            needed = context.needs_input_grad[1:]
            if all(gradient is None for gradient in gradients):
                return None, *(None for _ in needed)
            results = Affine.apply((context.transpose, context.transpose, context.linear), *gradients)
            return None, *(result if wanted else None for result, wanted in zip(results, needed, strict=True))

        @staticmethod
        def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
            return Affine.apply((context.linear, context.linear, context.transpose), *tangents)

    return Affine
