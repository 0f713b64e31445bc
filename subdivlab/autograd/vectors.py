"""Arithmetic on (..., 3) tensors. A number for each vector is (..., 1), so that it broadcasts against them."""

import torch

cross = torch.linalg.cross


def dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Not `vecdot` or a matrix product, which `torch.autocast` rounds to 16 bits, in backward passes too."""
    return (a * b).sum(-1, keepdim=True)


def size_of(*vectors: torch.Tensor) -> torch.Tensor:
    """Their largest component, as a constant. Dividing by it keeps products from overflowing or vanishing."""
    largest = vectors[0].detach().abs()
    for vector in vectors[1:]:
        largest = torch.maximum(largest, vector.detach().abs())
    return largest.amax(-1, keepdim=True)


def length(vectors: torch.Tensor) -> torch.Tensor:
    """Of vectors whose size is about 1."""
    return dot(vectors, vectors).sqrt()


def unit(vectors: torch.Tensor) -> torch.Tensor:
    """Of any size but zero."""
    scaled = vectors / size_of(vectors)
    return scaled / length(scaled)


def or_else(keep: torch.Tensor, vectors: torch.Tensor, stand_in: tuple[float, ...]) -> torch.Tensor:
    """The vectors to `keep`, and a harmless one for the others.

    It is not enough to drop a result that is NaN, since on the way back its gradient of zero would meet that NaN.
    """
    return torch.where(keep, vectors, vectors.new_tensor(stand_in))
