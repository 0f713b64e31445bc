"""Area, volume and centroid of a surface whose points are a tensor.

Kernels give each value and its gradient. The derivatives of that gradient are those of integral_sums.py.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from subdivlab.autograd import integral_sums
from subdivlab.autograd.batching import with_formula
from subdivlab.autograd.constants import without_derivatives
from subdivlab.autograd.conversion import as_real
from subdivlab.autograd.differentials import Differential, OnSurface, Term, with_differential
from subdivlab.compute.call import AnyArray
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals import gradients, measures
from subdivlab.limit.surface import LimitSurface, geometry_of, plain_surface_at, tensor_of


class _Measure(NamedTuple):
    """A number or a vector of a surface."""

    value: Callable[[LimitGeometry], Any]
    gradient: Callable[[LimitGeometry], AnyArray]
    as_sum: Callable[[LimitSurface], torch.Tensor]


def area(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.area`, with gradients."""
    return _measured(surface, _Measure(measures.area, gradients.area_gradient, integral_sums.area))


def volume(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.volume`, with gradients."""
    return _measured(surface, _Measure(measures.volume, gradients.volume_gradient, integral_sums.volume))


def centroid(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.centroid`, with gradients."""
    return _measured(surface, _Measure(measures.centroid, gradients.centroid_gradient, integral_sums.centroid))


def _measured(surface: LimitSurface, measure: _Measure) -> torch.Tensor:
    points = as_real(tensor_of(surface)).clone()  # an optimiser may change the tensor before the backward pass
    values = _computed(surface, measure.value, points)
    if not values.numel():
        return values + points.sum()  # an empty stack, which stays in the graph
    frames = points.reshape(-1, *points.shape[-2:])
    rule = partial(_differential, surface, measure)
    results = [
        with_differential(value, rule, cage_points=frame.flatten())
        for value, frame in zip(values.reshape(len(frames), -1), frames, strict=True)
    ]
    return torch.stack(results).reshape(values.shape)


def _differential(
    surface: LimitSurface, measure: _Measure, value: torch.Tensor, _: Sequence[OnSurface], cage_points: torch.Tensor
) -> Differential:
    """For one frame. Each component of the value moves at the rate of its own gradient."""
    gradient = with_formula(
        compute=partial(_computed, surface, measure.gradient),
        formula=torch.func.jacrev(lambda points: measure.as_sum(surface.replace(points=points)).reshape(-1)),
        tensor=cage_points.reshape(-1, 3),
    )
    axes = torch.eye(len(value), dtype=value.dtype, device=value.device)
    rows = gradient.reshape(len(value), -1)
    terms = [Term(axis, {"cage_points": row}) for axis, row in zip(axes, rows, strict=True)]
    return Differential(value.new_ones((), dtype=torch.bool), terms)


def _computed(surface: LimitSurface, function: Callable[[LimitGeometry], Any], points: torch.Tensor) -> torch.Tensor:
    """A function of the plain surface with some values of its tensor, in their type."""

    def of_array(array: AnyArray) -> list[AnyArray]:
        result = function(geometry_of(plain_surface_at(surface, array)))
        is_on_host = isinstance(result, float | np.ndarray)  # in float64, which Apple's GPUs could not take
        return [np.array(result, array.dtype) if is_on_host else result]

    return without_derivatives(of_array, surface.device, shared=[points])[0].to(points.dtype)
