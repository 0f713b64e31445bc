"""Keeping `torch.compile` out of this package, without importing PyTorch.

Its tracer, Dynamo, rewrites every Python function that a compiled function calls, and runs their NumPy code as
PyTorch operations. Neither this package nor PyOpenCL survives that, so public calls switch the tracer off.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

_PUBLIC_OPERATORS = ("__init__", "__call__", "__getattr__", "__getitem__", "__matmul__")

_call_untraced: Callable[..., Any] | None = None  # made once the user has imported Dynamo


def untraced(function: _Function) -> _Function:
    """`function`, running as plain Python even when a compiled function calls it."""

    def guarded(*arguments: Any, **options: Any) -> Any:
        global _call_untraced
        if _call_untraced is None:
            if "torch._dynamo" not in sys.modules:
                return function(*arguments, **options)
            import torch

            _call_untraced = torch.compiler.disable(_call)
            # All guards share this code, which Dynamo would otherwise compile again for each, until it warns.
            torch._dynamo.eval_frame.skip_code(guarded.__code__)
        return _call_untraced(function, arguments, options)

    update_wrapper(guarded, function)
    vars(guarded)["_torchdynamo_disable"] = True  # PyTorch's mark for a call at which the graph ends
    return cast(_Function, guarded)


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


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return function(*arguments, **options)
