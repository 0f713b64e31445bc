"""What the rules for `torch.vmap` have in common.

A rule gets plain tensors, each with the axis of the batch in it, or None if all of the batch shares it. Where it can,
it hands the batch to the kernels as more frames or more samples. Otherwise the members of the batch take turns.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from subdivlab.autograd.node import Node
from subdivlab.autograd.tangents import nestable

Axes = Sequence[int | None]
Function = Callable[..., Any]


def batch_first(tensor: torch.Tensor, axis: int | None, size: int) -> torch.Tensor:
    """A view with the batch as its first axis. A shared tensor is repeated `size` times."""
    return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


def in_turns(
    function: Callable[..., Sequence[torch.Tensor]], tensors: Sequence[torch.Tensor | None], axes: Axes, size: int
) -> tuple[torch.Tensor, ...]:
    """The function's results for each member of a batch, stacked along a first axis."""
    columns = [
        [tensor] * size if tensor is None or axis is None else tensor.unbind(axis)
        for tensor, axis in zip(tensors, axes, strict=True)
    ]
    results = [function(*arguments) for arguments in zip(*columns, strict=True)]
    return tuple(torch.stack(each) for each in zip(*results, strict=True))


def with_formula(compute: Function, formula: Function, tensor: torch.Tensor) -> torch.Tensor:
    """`compute(tensor)`, with the derivatives of a `formula` for the same. That runs only when they are asked for.

    Both may read the tensor's values, since under `torch.vmap` they get one member of the batch at a time.
    """
    return _InTurns.apply(lambda member: (compute(member),), lambda member: (formula(member),), tensor)[0]


def is_batched(axes: Axes) -> bool:
    """Whether any of some tensors differs within the batch."""
    return any(axis is not None for axis in axes)


class _InTurns(Node):
    """A function from tensors to a tuple of them. Its derivatives are such functions again, which call its formula."""

    @staticmethod
    def forward(compute: Function, formula: Function, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return compute(*tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _, context.formula, *tensors = inputs
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        formula = context.formula
        count = len(context.saved_tensors)

        def pull_back(*tensors: torch.Tensor) -> Any:
            return torch.func.vjp(formula, *tensors[:count])[1](tensors[count:])

        return None, None, *_InTurns.apply(pull_back, pull_back, *context.saved_tensors, *gradients)

    @staticmethod
    @nestable
    def jvp(context: Any, saved: list[Any], *tangents: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        formula = context.formula
        count = len(saved)

        def push_forward(*tensors: torch.Tensor) -> Any:
            """Pulling back is linear, so pulling back through it goes forward. Forward modes cannot be nested."""
            results, pull_back = torch.func.vjp(formula, *tensors[:count])
            return torch.func.vjp(pull_back, results)[1](tensors[count:])[0]

        return _InTurns.apply(push_forward, push_forward, *saved, *tangents[2:])

    @staticmethod
    def vmap(info: Any, axes: Axes, compute: Function, formula: Function, *tensors: torch.Tensor) -> tuple[Any, int]:
        return in_turns(partial(_InTurns.apply, compute, formula), tensors, axes[2:], info.batch_size), 0
