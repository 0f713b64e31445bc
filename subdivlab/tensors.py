"""The hook for PyTorch: it recognises a tensor or `torch.compile`, and hands over to subdivlab/autograd.

Every package may use it. It never imports PyTorch: only a program that has done so can have a tensor.
"""

import sys
from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, TypeVar

from subdivlab import autograd as autograd  # for callers too: it loads each of its names on first use

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

_PUBLIC_OPERATORS = ("__init__", "__call__", "__getitem__", "__matmul__")

_call_untraced: Callable[..., Any] | None = None  # set once the program has imported Dynamo


def is_tensor(data: Any) -> bool:
    """Whether `data` is a PyTorch tensor."""
    if not hasattr(data, "requires_grad"):
        return False
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def has_derivatives(data: Any) -> bool:
    """Whether `data` is a tensor that cannot be taken as a constant, or a list that holds one."""
    items = data if isinstance(data, list | tuple) else [data]
    return any(is_tensor(item) and autograd.has_derivatives(item) for item in items)


def without_tensors(data: Any, what: str) -> Any:
    """`data` with NumPy arrays for its tensors, also inside lists. It is a constant, so derivatives are refused."""
    if is_tensor(data) or (isinstance(data, list | tuple) and sys.modules.get("torch")):
        return autograd.as_constant(data, what)
    return data


def without_tensor_mesh(mesh: Any) -> Any:
    """The plain mesh of a tessellation whose points are a tensor. Anything else stays as it is."""
    return mesh.detach() if hasattr(mesh, "detach") and is_tensor(getattr(mesh, "points", None)) else mesh


def untraced(function: _Function) -> _Function:
    """`function`, running as plain Python even under `torch.compile`. autograd/dynamo.py says why."""

    def guard(*arguments: Any, **options: Any) -> Any:
        global _call_untraced
        if _call_untraced is None:
            if "torch._dynamo" not in sys.modules:
                return function(*arguments, **options)
            _call_untraced = autograd.untraced_caller(guard.__code__)
        return _call_untraced(function, arguments, options)

    update_wrapper(guard, function)
    vars(guard)["_torchdynamo_disable"] = True  # PyTorch's mark for a call at which the graph ends
    return guard  # type: ignore[return-value]


def untraced_export(function: _Function, package: str) -> _Function:
    """An `untraced` function for a package to show. A pickle finds it there, and not in the module that defines it."""
    guard = untraced(function)
    guard.__module__ = package
    return guard


def untraced_methods(cls: _Class) -> _Class:
    """The class, with each of its own public methods and properties `untraced`."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name not in _PUBLIC_OPERATORS:
            continue
        if isinstance(member, FunctionType):
            setattr(cls, name, untraced(member))
        elif isinstance(member, classmethod):
            setattr(cls, name, classmethod(untraced(member.__func__)))
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, property(untraced(member.fget), member.fset, member.fdel, member.__doc__))
        elif isinstance(member, cached_property):
            member.func = untraced(member.func)
    return cls
