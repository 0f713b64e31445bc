"""The base of all nodes in PyTorch's graph."""

import inspect

import torch


class Node(torch.autograd.Function):  # type: ignore[misc]
    """A `Function` that is quick to apply. PyTorch asks for the signature of `forward` each time, so that is kept."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "forward" in vars(cls):
            cls.forward.__signature__ = inspect.signature(cls.forward)
