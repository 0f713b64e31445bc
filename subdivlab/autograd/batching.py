"""What the rules for `torch.vmap` have in common.

A rule gets plain tensors, each with the axis of the batch in it, or None if all of the batch shares it. Where it can,
it hands the batch to the kernels as more frames or more samples. Otherwise the members of the batch take turns.
"""

from collections.abc import Callable, Sequence

import torch

Axes = Sequence[int | None]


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


def is_batched(axes: Axes) -> bool:
    """Whether any of some tensors differs within the batch."""
    return any(axis is not None for axis in axes)
