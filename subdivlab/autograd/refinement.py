"""Uniform refinement of tensors. The backward pass is the transposed refinement, so it needs no stencil table."""

from functools import partial
from typing import Any

import torch

from subdivlab.autograd.affine import AffineMap, refuse_out
from subdivlab.autograd.crossing import Plannable
from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray
from subdivlab.mesh.mesh import linear_part
from subdivlab.refine.refiner import Refiner, launches_of_call, launches_of_transpose


def refine(refiner: Refiner, coarse: torch.Tensor, out: Any, attribute: str | None) -> torch.Tensor:
    """`refiner(coarse)` for a tensor."""
    refuse_out(out)
    return _refinement_map(refiner, attribute)(coarse)[0]


def refine_transposed(refiner: Refiner, fine: torch.Tensor, out: Any, attribute: str | None) -> torch.Tensor:
    """`refiner.transposed(fine)` for a tensor."""
    refuse_out(out)
    return _refinement_map(refiner, attribute).of_gradients()(fine)[0]


def _refinement_map(refiner: Refiner, attribute: str | None) -> AffineMap:
    def linear(coarse: AnyArray) -> list[AnyArray]:
        return [_linear_refiner(refiner)(coarse, attribute=attribute)]

    function = Plannable(partial(refiner, attribute=attribute), partial(launches_of_call, refiner, attribute))
    transpose = Plannable(
        partial(refiner.transposed, attribute=attribute), partial(launches_of_transpose, refiner, attribute)
    )
    return AffineMap(function, linear if refiner.cage.edits else function, transpose, refiner.device)


@memoized
def _linear_refiner(refiner: Refiner) -> Refiner:
    """The refiner with zeros for the values of its cage's edits."""
    return Refiner(linear_part(refiner.cage), refiner.level, device=refiner.device)
