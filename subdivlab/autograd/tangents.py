"""Forward mode within forward mode, as in `jacfwd(jacfwd(f))`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch.autograd import forward_ad

from subdivlab.autograd.node import Node


def nestable(jvp: Callable[..., Any]) -> Callable[..., Any]:
    """A node's `jvp`, made of one that takes its saved tensors after its context.

    PyTorch calls a `jvp` with forward mode off, which silently drops the tangents of any outer level too. This turns it
    on again, for which there is only a private switch, and takes this level's own tangents off the saved tensors.
    """

    @wraps(jvp)
    def with_outer_tangents(context: Any, *tangents: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [None if each is None else _primal(each) for each in context.saved_tensors]
            return jvp(context, saved, *tangents)

    return with_outer_tangents


def _primal(tensor: torch.Tensor) -> torch.Tensor:
    if torch._C._functorch.is_batchedtensor(tensor):
        return _PrimalOfBatch.apply(tensor)
    return forward_ad.unpack_dual(tensor).primal


class _PrimalOfBatch(Node):
    """`unpack_dual` has no rule for `torch.vmap`, which `jvp(vmap(f))` needs. This node is only that rule."""

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def vmap(info: Any, axes: tuple[int], tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
        return _primal(tensor), axes[0]
