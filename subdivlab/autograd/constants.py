"""Tensors that have no derivatives: the results of searches, and copies of arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from subdivlab.autograd import crossing
from subdivlab.autograd.batching import Axes, batch_first, in_turns, is_batched
from subdivlab.autograd.node import Node
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device


def without_derivatives(
    function: Callable[..., Sequence[AnyArray]],
    device: Device,
    shared: Sequence[torch.Tensor | None] = (),
    per_query: Sequence[torch.Tensor | None] = (),
) -> tuple[torch.Tensor, ...]:
    """`function(*shared, *per_query)` of the tensors' values as arrays. It works under `torch.func` too.

    The tensors `per_query` have as many leading axes as the results, and broadcast against each other along those.
    """
    detached = [None if tensor is None else tensor.detach() for tensor in (*shared, *per_query)]
    return _Compute.apply(_Computation(function, device, len(shared)), *detached)


def home_of(arguments: Iterable[Any]) -> torch.device:
    """Where the results of a call go: to the first GPU that has a tensor among its arguments, or else to the CPU."""
    places = (each.device for each in arguments if isinstance(each, torch.Tensor) and not each.is_cpu)
    return next(places, torch.device("cpu"))


def tensor_copy(data: AnyArray | torch.Tensor, home: torch.device, device: Device) -> torch.Tensor:
    """A copy at `home` of a tensor, with its derivatives, or of a NumPy array, or of an array on `device`."""
    if isinstance(data, np.ndarray):
        tensor = torch.from_numpy(np.array(data, data.dtype.newbyteorder("="), order="C"))
    elif isinstance(data, torch.Tensor):
        tensor = data.clone()
    else:
        (tensor,) = without_derivatives(lambda _: [data], device, shared=[torch.empty(0, device=home)])
    lacks_type = home.type == "mps" and tensor.dtype == torch.float64  # as Apple's GPUs do
    return tensor.to(home, torch.float32 if lacks_type else tensor.dtype)


@dataclass(frozen=True)
class _Computation:
    function: Callable[..., Sequence[AnyArray]]
    device: Device
    shared_count: int


class _Compute(Node):
    """Under `torch.func`, a tensor is a wrapper that hides its memory. PyTorch unwraps it for a `Function`."""

    @staticmethod
    def forward(computation: _Computation, *tensors: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        return tuple(crossing.on_arrays(computation.function, tensors, computation.device))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """There is nothing to keep, since the inputs are detached."""

    @staticmethod
    def vmap(info: Any, axes: Axes, computation: _Computation, *tensors: Any) -> tuple[Any, int]:
        axes = axes[1:]
        count = computation.shared_count
        if is_batched(axes[:count]):
            return in_turns(partial(_Compute.apply, computation), tensors, axes, info.batch_size), 0
        per_query = [
            None if tensor is None else batch_first(tensor, axis, 1)
            for tensor, axis in zip(tensors[count:], axes[count:], strict=True)
        ]
        return _Compute.apply(computation, *tensors[:count], *per_query), 0
