"""Area, volume and centroid of a surface whose points are a tensor.

Kernels give each value and its gradient. Higher derivatives are those of a sum over the quadrature rule of the points'
present values. The rule's samples and its weights in the faces' parameters are constants, so those flow only through
`evaluate`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from subdivlab.autograd.batching import with_formula
from subdivlab.autograd.constants import without_derivatives
from subdivlab.autograd.conversion import as_real
from subdivlab.autograd.differentials import Differential, OnSurface, Term, with_differential
from subdivlab.compute.call import AnyArray
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals import gradients, measures
from subdivlab.limit.integrals.cells import placed
from subdivlab.limit.integrals.quadrature import quadrature
from subdivlab.limit.integrals.shells import shells_of
from subdivlab.limit.surface import LimitSurface, geometry_of, plain_surface_at, tensor_of


class _Measure(NamedTuple):
    """A number or a vector of a surface."""

    value: Callable[[LimitGeometry], Any]
    gradient: Callable[[LimitGeometry], NDArray[Any]]
    as_sum: Callable[[LimitSurface], torch.Tensor]


def area(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.area`, with gradients."""
    return _measured(surface, _Measure(measures.area, gradients.area_gradient, _summed_area))


def volume(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.volume`, with gradients."""
    return _measured(surface, _Measure(measures.volume, gradients.volume_gradient, _summed_volume))


def centroid(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.centroid`, with gradients."""
    return _measured(surface, _Measure(measures.centroid, gradients.centroid_gradient, _summed_centroid))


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
        formula=torch.func.jacrev(lambda points: measure.as_sum(surface.replace(points=points))),
        tensor=cage_points.reshape(-1, 3),
    )
    axes = torch.eye(len(value), dtype=value.dtype, device=value.device)
    rows = gradient.reshape(len(value), -1)
    terms = [Term(axis, {"cage_points": row}) for axis, row in zip(axes, rows, strict=True)]
    return Differential(value.new_ones((), dtype=torch.bool), terms)


def _computed(surface: LimitSurface, function: Callable[[LimitGeometry], Any], points: torch.Tensor) -> torch.Tensor:
    """A function of the plain surface with some values of its tensor, in their type."""

    def of_array(array: AnyArray) -> list[AnyArray]:
        return [np.array(function(geometry_of(plain_surface_at(surface, array))), array.dtype)]

    return without_derivatives(of_array, surface.device, shared=[points])[0]


# ---- The sums, for one frame


class _Elements(NamedTuple):
    """A bit of the area or of the solid for each sample."""

    sizes: torch.Tensor  # in units that keep them from overflowing or vanishing
    centres: torch.Tensor


def _summed_area(surface: LimitSurface) -> torch.Tensor:
    geometry = geometry_of(surface)
    scale = _scale_of(geometry)
    return _bits_of_area(surface, geometry).sizes.sum() / scale / scale


def _summed_volume(surface: LimitSurface) -> torch.Tensor:
    geometry = geometry_of(surface)
    scale = _scale_of(geometry)
    return _cones(surface, geometry).sizes.sum() / scale / scale / scale


def _summed_centroid(surface: LimitSurface) -> torch.Tensor:
    geometry = geometry_of(surface)
    is_solid = measures.solid_frames(geometry)[0]
    sizes, centres = (_cones if is_solid else _bits_of_area)(surface, geometry)
    nearby = _like(centres, placed(geometry).apexes[0, 0])
    return nearby + (sizes[:, None] * (centres - nearby)).sum(dim=0) / sizes.sum()


def _bits_of_area(surface: LimitSurface, geometry: LimitGeometry) -> _Elements:
    _, points, vector_areas = _samples(surface, geometry)
    return _Elements(torch.linalg.vector_norm(vector_areas, dim=1), points)


def _cones(surface: LimitSurface, geometry: LimitGeometry) -> _Elements:
    """The cone from its shell's apex to each bit of the surface."""
    outward_signs = measures.solid_of(geometry).outward_signs[0]
    face, points, vector_areas = _samples(surface, geometry)
    apexes = _like(points, placed(geometry).apexes[0, shells_of(geometry.topology).of_faces[face]])
    heights = (points - apexes) * _scale_of(geometry)
    volumes = _like(points, outward_signs[face]) * (heights * vector_areas).sum(dim=1) / 3
    return _Elements(volumes, apexes + 3 / 4 * (points - apexes))


def _samples(surface: LimitSurface, geometry: LimitGeometry) -> tuple[NDArray[Any], torch.Tensor, torch.Tensor]:
    """Each sample's face, its point, and its normal times its share of the area."""
    face, uv, weights = quadrature(geometry, in_parameters=True)
    at: Any = surface.evaluate(face, uv, only=["points", "du", "dv"])
    scale = _scale_of(geometry)
    lengths = _like(at.du, weights[:, None] ** 0.5)  # of a square that is as large as the sample's share
    return face, at.points, torch.linalg.cross(at.du * scale * lengths, at.dv * scale * lengths)


def _scale_of(geometry: LimitGeometry) -> float:
    return float(placed(geometry).scales[0])


def _like(tensor: torch.Tensor, constant: NDArray[Any]) -> torch.Tensor:
    return torch.as_tensor(constant, dtype=tensor.dtype, device=tensor.device)
