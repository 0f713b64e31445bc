"""Forward mode within forward mode, as in `jacfwd(jacfwd(f))`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from torch.autograd import forward_ad


def nestable(jvp: Callable[..., Any]) -> Callable[..., Any]:
    """A node's `jvp`, made of one that takes its saved tensors after its context.

    PyTorch calls a `jvp` with forward mode off, which silently drops the tangents of any outer level too. This turns it
    on again, for which there is only a private switch, and takes this level's own tangents off the saved tensors.
    """

    @wraps(jvp)
    def with_outer_tangents(context: Any, *tangents: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [None if each is None else forward_ad.unpack_dual(each).primal for each in context.saved_tensors]
            return jvp(context, saved, *tangents)

    return with_outer_tangents
