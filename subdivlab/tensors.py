"""PyTorch tensors in, tensors out, with gradients. PyTorch is not imported until a tensor arrives."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NoReturn, TypeAlias

from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.untraced import untraced

# A function from some NumPy arrays to others. Among its arguments, None stands for zeros.
Map: TypeAlias = Callable[..., Sequence[NDArray[Any]]]

_MOST_AXES = 64  # of a NumPy array


def is_tensor(data: Any) -> bool:
    """Whether `data` is a PyTorch tensor."""
    return hasattr(data, "requires_grad") and isinstance(data, getattr(sys.modules.get("torch"), "Tensor", ()))


def without_tensors(data: Any, what: str) -> Any:
    """`data` with NumPy arrays for its tensors, also inside lists. It is a constant, so derivatives are refused."""
    if is_tensor(data):
        return _values(data, what)
    if isinstance(data, list | tuple) and "torch" in sys.modules and _holds_a_tensor(data):
        return [without_tensors(item, what) for item in data]
    return data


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


def _holds_a_tensor(items: Sequence[Any]) -> bool:
    """Whether nested lists do. They may be long, so this goes depth by depth and looks at each type once."""
    for _ in range(_MOST_AXES):
        kinds = set(map(type, items))
        if any(issubclass(kind, sys.modules["torch"].Tensor) for kind in kinds):
            return True
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            break
        items = list(chain.from_iterable(item for item in items if isinstance(item, (list, tuple))))
    return False


def _values(tensor: Any, what: str) -> NDArray[Any]:
    if tensor.requires_grad:
        raise _no_derivatives(what)
    found: list[NDArray[Any]] = []
    try:
        _constant().apply(tensor, what, lambda plain: found.append(_as_numpy(plain)))
    except (TypeError, RuntimeError) as error:
        raise MeshError(f"{what} cannot be read from this tensor of {tensor.dtype} on {tensor.device}.") from error
    return found[0]


def _as_numpy(tensor: Any) -> NDArray[Any]:
    """Real types that NumPy lacks, such as bfloat16, become float64."""
    import torch

    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32):
        tensor = tensor.to("cpu", torch.float64)
    return tensor.to_dense().numpy(force=True)


def _no_derivatives(what: str) -> MeshError:
    subject = what[0].lower() + what[1:]
    return MeshError(
        f"Gradients cannot reach {subject} here, nor can tangents leave it. They pass through a Refiner, stencils and "
        "LimitSurface.replace, for the data or the points. To go on without them, call .detach() on the tensor."
    )


@cache
def _constant() -> Any:
    import torch

    class Constant(torch.autograd.Function):  # type: ignore[misc]
        """Hands a tensor to `read`. PyTorch unwraps it, and reports its derivatives at every level of `torch.func`."""

        @staticmethod
        def forward(tensor: Any, what: str, read: Callable[[Any], None]) -> Any:
            read(tensor)
            return torch.zeros(())

        @staticmethod
        def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
            context.what = inputs[1]
            if any(context.needs_input_grad):
                raise _no_derivatives(context.what)

        @staticmethod
        def jvp(context: Any, *tangents: Any) -> NoReturn:
            raise _no_derivatives(context.what)

    return Constant


@cache
def _affine() -> Any:
    import torch

    def arrays(tensors: Sequence[Any]) -> list[NDArray[Any] | None]:
        return [None if tensor is None else _as_numpy(tensor) for tensor in tensors]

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
        @untraced  # since a compiled function may call `backward()`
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
