"""From tensors to NumPy arrays."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray

from subdivlab.autograd.node import Node
from subdivlab.errors import MeshError

_MOST_AXES = 64  # of a NumPy array


def as_constant(data: Any, what: str) -> Any:
    """`data` with NumPy arrays for its tensors, also inside lists. A tensor that has derivatives is refused."""
    if isinstance(data, torch.Tensor):
        return _constant_values(data, what)
    if isinstance(data, list | tuple) and _holds_a_tensor(data):
        return [as_constant(item, what) for item in data]
    return data


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor in float32 if it is that, and else in float64. Gradients pass through."""
    if tensor.is_complex():
        raise TypeError(f"A tensor must hold real numbers, not {tensor.dtype}.")
    return tensor if tensor.dtype == torch.float32 else _as_float64(tensor)


def as_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """A tensor's values, whatever its derivatives."""
    return with_numpy_type(tensor).to_dense().numpy(force=True)


@cache
def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    """NumPy's name for one of PyTorch's types, which it must have."""
    return torch.empty(0, dtype=dtype, device="cpu").numpy().dtype


def with_numpy_type(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor, in float64 if NumPy lacks its real type, such as bfloat16."""
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32):
        return _as_float64(tensor)
    return tensor


def _as_float64(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to("cpu" if tensor.is_mps else tensor.device, torch.float64)  # Apple's GPUs have no such type


def read_constant(tensor: torch.Tensor, what: str, read: Callable[[torch.Tensor], Any]) -> None:
    """Pass a tensor to `read` without the wrappers of `torch.func`. One that has derivatives is refused."""
    if tensor.requires_grad:
        raise _no_derivatives(what)
    _ReadConstant.apply(tensor, what, read)


def has_derivatives(tensor: torch.Tensor) -> bool:
    """Whether a tensor needs a gradient, has a tangent, or differs within a batch of `torch.vmap`."""
    try:
        read_constant(tensor, "a tensor", lambda _: None)
    except MeshError:
        return True
    return False


def _holds_a_tensor(items: Sequence[Any]) -> bool:
    """Whether nested lists hold a tensor. They may be long, so this goes depth by depth and tests each type once."""
    for _ in range(_MOST_AXES):
        kinds = set(map(type, items))
        if any(issubclass(kind, torch.Tensor) for kind in kinds):
            return True
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            break
        items = list(chain.from_iterable(item for item in items if isinstance(item, (list, tuple))))
    return False


def _constant_values(tensor: torch.Tensor, what: str) -> NDArray[Any]:
    found: list[NDArray[Any]] = []
    try:
        read_constant(tensor, what, lambda plain: found.append(as_numpy(plain)))
    except (TypeError, RuntimeError) as error:
        raise MeshError(f"{what} cannot be read from this tensor of {tensor.dtype} on {tensor.device}.") from error
    return found[0]


class _ReadConstant(Node):
    """Passes a tensor to `read`, and refuses it if it has a gradient or a tangent.

    Under `torch.func`, a tensor is a wrapper that hides its memory and its derivatives. A `Function` is the public way
    to reach both: PyTorch unwraps the tensor for `forward`, and calls the other methods for each wrapper.
    """

    @staticmethod
    def forward(tensor: torch.Tensor, what: str, read: Callable[[torch.Tensor], None]) -> torch.Tensor:
        read(tensor)
        return torch.zeros(())

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, context.what, _ = inputs
        if any(context.needs_input_grad):
            raise _no_derivatives(context.what)

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor) -> NoReturn:
        raise _no_derivatives(context.what)

    @staticmethod
    def vmap(info: Any, axes: Any, tensor: torch.Tensor, what: str, read: Any) -> NoReturn:
        raise MeshError(f"{what} must be the same throughout a batch of torch.vmap here. Loop over the batch instead.")


def _no_derivatives(what: str) -> MeshError:
    subject = what[0].lower() + what[1:]
    return MeshError(
        f"Gradients cannot reach {subject} here, nor can tangents leave it. They pass through a Refiner, stencils, "
        "LimitSurface.replace, evaluate, closest and a Scene, each of which takes whole tensors. To go on without "
        "them, call .detach() on the tensor."
    )
