"""Ray hits with gradients, by the implicit function theorem.

The search finds where a ray meets a surface, and no derivative passes through it. In the surface's own space, that is
where S(u, v) = o + t d. Differentiating this says how `t` and `uv` move:

    S_u du + S_v dv − d dt  =  do + t dd − dS

The rays are taken to that space by PyTorch, so gradients reach the instances' transforms too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from subdivlab.autograd.constants import home_of, tensor_copy, without_derivatives
from subdivlab.autograd.conversion import as_real
from subdivlab.autograd.curvature import normals_with_gradients, scaled_jet
from subdivlab.autograd.differentials import (
    Differential,
    OnSurface,
    Term,
    jet_on,
    with_derivatives_of,
    with_differential,
)
from subdivlab.autograd.jets import Field
from subdivlab.autograd.surface import data_of, rows_at
from subdivlab.autograd.vectors import cross, dot, or_else, size_of, unit
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.limit.surface import plain_surface_at, tensor_of
from subdivlab.query.raycast import Hits, RayArrays, cast_rays as cast_arrays, checked_rays
from subdivlab.query.scene import Scene, instances_of, levels_at

_LEAST_SINE = 16  # between a ray and a surface, in rounding errors. A ray that grazes it more closely has no gradient
_RESULTS = [field.name for field in fields(Hits)]
_ROW_AXES = RayArrays(origins=1, directions=1, t_min=0, t_max=0, mask=0)
_IDENTITY = tuple(np.eye(3, 4).ravel())


def cast_rays(scene: Scene, given: RayArrays) -> Hits:
    """`Scene.raycast`, with tensors as its results."""
    rays = RayArrays(*(_array_or_tensor(each, name) for name, each in given._asdict().items()))
    transforms = instances_of(scene).transforms
    parts = transforms if isinstance(transforms, list) else [transforms]
    home = home_of([*map(tensor_of, scene.surfaces), *parts, *rays])
    data = [data_of(surface, home) for surface in scene.surfaces]
    copies = [as_real(tensor_copy(part, home, scene.device)) for part in parts]
    matrices = torch.stack(copies) if isinstance(transforms, list) else copies[0]
    found = _search(scene, data, matrices if any(map(torch.is_tensor, parts)) else None, rays, home)

    shape = found.t.shape
    count = math.prod(shape)
    if not (len(matrices) and scene.surfaces):
        return found
    flat = Hits(*(each.reshape(count, math.prod(each.shape[len(shape) :])) for each in vars(found).values()))
    origins, directions = (
        tensor_copy(each, home, scene.device).to(flat.t.dtype).expand(*shape, 3).reshape(count, 3) for each in rays[:2]
    )
    faces = _faces_on_each_surface(scene, flat, len(matrices))
    surfaces = list(map(OnSurface, map(Field, scene.surfaces), data, faces))
    hits = _with_gradients(flat, surfaces, matrices[:, :3].to(flat.t.dtype), origins, directions)
    return Hits(*(getattr(hits, name).reshape(getattr(found, name).shape) for name in _RESULTS))


def _array_or_tensor(data: Any, name: str) -> Any:
    return data if isinstance(data, torch.Tensor) else as_array(data, name)


def _search(
    scene: Scene,
    data: Sequence[torch.Tensor | None],
    transforms: torch.Tensor | None,
    rays: RayArrays,
    home: torch.device,
) -> Hits:
    """The hits, with no derivatives. The arguments that are not tensors reach the kernel as they are."""
    rays = rays._replace(t_min=tensor_copy(rays.t_min, home, scene.device))  # which keeps the results on a GPU
    axis_count = max(each.ndim - row_axes for each, row_axes in zip(rays, _ROW_AXES, strict=True))
    tensors = [
        each[(None,) * (axis_count + row_axes - each.ndim)] if isinstance(each, torch.Tensor) else None
        for each, row_axes in zip(rays, _ROW_AXES, strict=True)
    ]

    def search(transforms: AnyArray | None, *arrays: AnyArray | None) -> list[AnyArray]:
        surfaces = list(map(plain_surface_at, scene.surfaces, arrays))
        pairs = zip(rays, arrays[len(surfaces) :], strict=True)
        checked = checked_rays(RayArrays(*(given if array is None else array for given, array in pairs)))
        hits = cast_arrays(*levels_at(scene, surfaces, transforms), checked)
        return [getattr(hits, name) for name in _RESULTS]

    return Hits(*without_derivatives(search, scene.device, [transforms, *data], tensors))


def _faces_on_each_surface(scene: Scene, found: Hits, row_count: int) -> list[torch.Tensor]:
    """For each surface, the hits' faces, with -1 for those that are not on it."""
    face: torch.Tensor = found.face[:, 0]
    row: torch.Tensor = found.instance[:, 0]
    if len(scene.surfaces) == 1:
        return [face]
    shown = tensor_copy(instances_of(scene).surface, face.device, scene.device).long().expand(row_count)
    shown = shown[row.clamp(min=0)]
    return [torch.where(shown == number, face, -1) for number in range(len(scene.surfaces))]


def _with_gradients(
    found: Hits, surfaces: Sequence[OnSurface], matrices: torch.Tensor, origins: torch.Tensor, directions: torch.Tensor
) -> Hits:
    """All results are (rays, width), and the instances' `matrices` are (rows, 3, 4)."""
    is_hit = found.face >= 0
    origins = or_else(is_hit, origins, (0, 0, 0))
    directions = or_else(is_hit, directions, (0, 0, 1))
    placement = or_else(is_hit, rows_at(matrices.flatten(1), found.instance[:, 0]), _IDENTITY).unflatten(1, (3, 4))
    *axes, shift = placement.unbind(2)
    inverse_rows = _dual_basis(*axes)

    def to_surface(vectors: torch.Tensor) -> torch.Tensor:
        return torch.cat([dot(row, vectors) for row in inverse_rows], -1)

    ray = {"origin": to_surface(origins - shift), "direction": to_surface(directions)}
    uv = with_differential(found.uv, _differential_of_uv, surfaces, **ray)

    # Normals go to the surface's space by the matrix's transpose, and back by that of its inverse.
    own_normals = unit(torch.cat([dot(axis, found.normals) for axis in axes], -1)).detach()
    own_normals = normals_with_gradients(or_else(is_hit, own_normals, (0, 0, 1)), jet_on(surfaces, uv, ["du", "dv"]))
    normals = unit(sum(part * row for part, row in zip(own_normals.split(1, -1), inverse_rows, strict=True)))

    t = with_differential(found.t, _differential_of_t, surfaces, **ray, uv=uv, normals=own_normals)
    points = origins + t.where(is_hit, 0) * directions
    return replace(
        found,
        t=t,
        uv=uv,
        points=with_derivatives_of(points.where(is_hit, 0), found.points),
        normals=with_derivatives_of(normals.where(is_hit, 0), found.normals),
    )


def _dual_basis(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> list[torch.Tensor]:
    """The rows of the inverse of the matrix with these columns."""
    sizes = [size_of(column) for column in (a, b, c)]
    a, b, c = (column / size for column, size in zip((a, b, c), sizes, strict=True))
    products = cross(b, c), cross(c, a), cross(a, b)
    determinant = dot(a, products[0])
    return [product / (determinant * size) for product, size in zip(products, sizes, strict=True)]


def _weights(row: torch.Tensor, t: torch.Tensor) -> dict[str, torch.Tensor]:
    """Those of row · (do + t dd − dS)."""
    return {"origin": row, "direction": t * row, "points": -row}


def _differential_of_t(
    t: torch.Tensor,
    _: Sequence[OnSurface],
    origin: torch.Tensor,
    direction: torch.Tensor,
    uv: torch.Tensor,
    normals: torch.Tensor,
) -> Differential:
    """The product of the equation with the normal leaves only dt."""
    slope = dot(normals, direction)
    defined = t.isfinite() & (slope.abs() > _LEAST_SINE * torch.finfo(t.dtype).eps * size_of(direction))
    row = -normals / slope.where(defined, 1)
    return Differential(defined, [Term(torch.ones_like(t), _weights(row, t.where(defined, 0)))], uv)


def _differential_of_uv(
    uv: torch.Tensor, surfaces: Sequence[OnSurface], origin: torch.Tensor, direction: torch.Tensor
) -> Differential:
    """By Cramer's rule."""
    unscaled = jet_on(surfaces, uv, ["points", "du", "dv"])
    defined, scale, jet = scaled_jet(unscaled, uv[:, :1].isfinite())
    heading = unit(direction)
    t = dot(or_else(defined, unscaled["points"], (0, 0, 0)) - origin, heading) / dot(direction, heading)

    determinant = dot(cross(jet["du"], jet["dv"]), heading)
    defined = defined & (determinant.abs() > _LEAST_SINE * torch.finfo(uv.dtype).eps)
    divisor = determinant.where(defined, 1) * scale
    terms = [
        Term(uv.new_tensor([1, 0]), _weights(cross(jet["dv"], heading) / divisor, t)),
        Term(uv.new_tensor([0, 1]), _weights(cross(heading, jet["du"]) / divisor, t)),
    ]
    return Differential(defined, terms, uv)
