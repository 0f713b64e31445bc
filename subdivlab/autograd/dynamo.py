"""Keeping `torch.compile` out of subdivlab.

Its tracer, Dynamo, rewrites every Python function that a compiled function calls, and runs their NumPy code as
PyTorch operations. Neither subdivlab nor PyOpenCL survives that. So each public call goes through a guard,
`tensors.untraced`, which switches the tracer off until the call returns.
"""

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch


def untraced_caller(guard_code: CodeType) -> Callable[..., Any]:
    """A function of (function, arguments, options) that makes that call with the tracer off."""
    # All guards share one code object, which Dynamo would compile again for each of them, up to its limit, and then
    # warn. Only a private function prevents that. Where it is missing, results are the same, and first calls slower.
    skip_code = getattr(sys.modules.get("torch._dynamo.eval_frame"), "skip_code", None)
    if skip_code is not None:
        skip_code(guard_code)
    return torch.compiler.disable(_call)


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return function(*arguments, **options)
