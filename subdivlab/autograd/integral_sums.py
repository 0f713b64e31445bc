"""Area, volume and centroid of one frame as formulas in PyTorch, for their second and higher derivatives.

Each is a sum over the quadrature rule of the points' present values. The rule's samples and its weights in the faces'
parameters are constants, so derivatives flow only through `evaluate`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray

from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals import measures
from subdivlab.limit.integrals.cells import placed
from subdivlab.limit.integrals.quadrature import quadrature
from subdivlab.limit.integrals.shells import shells_of
from subdivlab.limit.surface import LimitSurface, geometry_of


class _Elements(NamedTuple):
    """A bit of the area or of the solid for each sample."""

    sizes: torch.Tensor  # in units that keep them from overflowing or vanishing
    centres: torch.Tensor


def area(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.area`."""
    geometry = geometry_of(surface)
    scale = _scale_of(geometry)
    return _bits_of_area(surface, geometry).sizes.sum() / scale / scale


def volume(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.volume`."""
    geometry = geometry_of(surface)
    scale = _scale_of(geometry)
    return _cones(surface, geometry).sizes.sum() / scale / scale / scale


def centroid(surface: LimitSurface) -> torch.Tensor:
    """`LimitSurface.centroid`."""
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
