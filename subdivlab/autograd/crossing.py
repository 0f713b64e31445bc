"""From tensors to the arrays that kernels take, and back. CUDA tensors stay on the GPU where its drivers allow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from subdivlab.autograd.conversion import as_numpy, numpy_type, with_numpy_type
from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.external import can_import
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.refine.planned import PlannedLaunches

if TYPE_CHECKING:
    from subdivlab.autograd.cuda.bridge import Bridge


@dataclass(frozen=True)
class Plannable:
    """A function from one array to another, which can say what it would launch for a shape and a type."""

    function: Callable[[AnyArray], AnyArray]
    launches: Callable[[tuple[int, ...], np.dtype[Any]], PlannedLaunches | None]

    def __call__(self, array: AnyArray) -> list[AnyArray]:
        return [self.function(array)]


def on_arrays(
    function: Callable[..., Sequence[AnyArray]], tensors: Sequence[torch.Tensor | None], device: Device
) -> list[torch.Tensor]:
    """`function(*arrays)` as tensors, on the first GPU among those of `tensors`, or else on the CPU.

    A CUDA tensor becomes an array on `device` if that is an NVIDIA GPU, and any other a NumPy array. The function must
    neither change the arrays nor keep them. It may return either kind. No derivatives pass through.
    """
    places = [tensor.device for tensor in tensors if tensor is not None and not tensor.is_cpu]
    home = places[0] if places else torch.device("cpu")
    bridge = bridge_to(runtime_of(device)) if home.type == "cuda" else None
    if bridge and isinstance(function, Plannable) and home == bridge.gpu:
        tensor = _for_bridge(tensors[0])
        planned = function.launches(tuple(tensor.shape), numpy_type(tensor.dtype))
        replay = planned and bridge.replay_of(planned)
        if replay:
            return [replay.run(tensor)]
    if bridge:
        results = bridge.call(function, [_for_bridge(tensor) for tensor in tensors])
    else:
        arrays = [None if tensor is None else as_numpy(tensor) for tensor in tensors]
        results = [torch.from_numpy(np.asarray(on_host(result))) for result in function(*arrays)]
    return [result.to(home) for result in results]


@memoized
def bridge_to(runtime: Runtime) -> Bridge | None:
    """The memory that a device shares with CUDA, if it can. `Device.release` frees it."""
    has_bindings = find_spec("cuda") and find_spec("cuda.bindings")
    if not (can_import(runtime.stream.handle) and has_bindings and torch.version.cuda):
        return None
    from subdivlab.autograd.cuda.bridge import opened_bridge

    return opened_bridge(runtime)


def _for_bridge(tensor: torch.Tensor | None) -> Any:
    if tensor is None:
        return None
    return with_numpy_type(tensor) if tensor.is_cuda else as_numpy(tensor)
