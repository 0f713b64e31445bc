"""Nearest points with gradients, by the implicit function theorem.

The search finds where the nearest point is, and no derivative passes through it. At that place the offset r = S − q of
the surface from the query is at right angles to each direction in which the point is free to slide:

    inside a face, or across a smooth edge      S_u · r = 0  and  S_v · r = 0
    on a boundary or a sharp crease             the one of those that runs along it
    at a corner                                 neither

Differentiating these conditions says how `uv` moves. The points and normals are then the surface's own at that `uv`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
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
from subdivlab.autograd.jets import Field, Jet
from subdivlab.autograd.surface import data_of
from subdivlab.autograd.vectors import cross, dot, length, or_else, size_of, unit
from subdivlab.compute.call import AnyArray
from subdivlab.compute.selection import on_host
from subdivlab.limit.integrals.measures import solid_of
from subdivlab.limit.results import derivative_names
from subdivlab.limit.surface import LimitSurface, frames_of, geometry_of, plain_surface_at, tensor_of, topology_of
from subdivlab.query.batches import checked_vectors
from subdivlab.query.closest import Closest, closest

_ROUNDING = 32  # of an offset, in rounding errors of the coordinates
# The search stops within a tolerance of the least distance, so its place is only sure to about the root of that.
_MOST_GAP = {torch.float32: 2e-3, torch.float64: 1e-4}  # in u or v, from an edge that holds the point
_MOST_COSINE = {torch.float32: 5e-4, torch.float64: 1e-6}  # of an angle that counts as right
_RESULTS = [field.name for field in fields(Closest)]


def find_closest(surface: LimitSurface, points: Any, signed: bool, max_distance: float) -> Closest:
    """`LimitSurface.closest`, with tensors as its results."""
    home = home_of([tensor_of(surface), points])
    given = points if isinstance(points, torch.Tensor) else checked_vectors(points, "points")
    queries = as_real(tensor_copy(given, home, surface.device))
    data = data_of(surface, home)

    def search(data: AnyArray | None, queries: AnyArray) -> list[AnyArray]:
        found = closest(plain_surface_at(surface, data), queries, signed=signed, max_distance=max_distance)
        return [getattr(found, name) for name in _RESULTS]

    # A stack's axes come first in the results, so there a batch of queries cannot simply add one.
    frame_shape = Field(surface).frame_shape(None if data is None else data.shape)
    shared, per_query = ([data, queries], []) if frame_shape else ([data], [queries])
    found = without_derivatives(search, surface.device, shared, per_query)

    frame_count = math.prod(frame_shape)
    query_count = math.prod(queries.shape[:-1])
    if not frame_count:
        return Closest(*found)
    if not frame_shape:
        frames = [(surface, data)]
    elif data is None:
        frames = [(frame, None) for frame in frames_of(surface)]
    else:
        frames = [(surface, frame) for frame in data.flatten(0, -3)]
    leading_axes = len(frame_shape) + queries.ndim - 1
    flat = [each.reshape(frame_count, query_count, math.prod(each.shape[leading_axes:])) for each in found]
    results = [
        _with_gradients(Field(frame), frame_data, queries.reshape(query_count, 3), Closest(*values), signed)
        for (frame, frame_data), *values in zip(frames, *flat, strict=True)
    ]
    stacked = (torch.stack([getattr(result, name) for result in results]) for name in _RESULTS)
    return Closest(*(each.reshape(plain.shape) for each, plain in zip(stacked, found, strict=True)))


def _with_gradients(
    field: Field, data: torch.Tensor | None, queries: torch.Tensor, found: Closest, signed: bool
) -> Closest:
    """For one frame. All results are (queries, width)."""
    surfaces = [OnSurface(field, data, found.face[:, 0])]
    queries = queries.to(found.uv.dtype)
    uv = with_differential(found.uv, _differential_of_uv, surfaces, query=queries)
    jet = jet_on(surfaces, uv, derivative_names(1))
    points = with_derivatives_of(jet["points"], found.points)
    normals = normals_with_gradients(found.normals, jet)
    rule = partial(_differential_of_distance, signed=signed)
    distance = with_differential(found.distance, rule, surfaces, query=queries, uv=uv, nearest=points, normals=normals)
    return Closest(found.face, uv, points, normals, distance)


def _differential_of_distance(
    distance: torch.Tensor,
    surfaces: Sequence[OnSurface],
    query: torch.Tensor,
    uv: torch.Tensor,
    nearest: torch.Tensor,
    normals: torch.Tensor,
    signed: bool,
) -> Differential:
    """The distance is least at `uv`, so sliding does not change it. It grows along the offset, whatever holds that."""
    is_found = surfaces[0].face[:, None] >= 0
    offset = or_else(is_found, query - nearest, (0, 0, 1))
    normals = or_else(is_found, normals, (0, 0, 1))
    noise = _noise_of_offset(query, nearest)

    # A short offset has lost its direction to rounding. If it may be along the normal, that is surer.
    height = dot(offset, normals).detach()
    is_oblique = size_of(offset - height * normals) > noise
    direction = torch.where(is_oblique, unit(or_else(is_oblique, offset, (0, 0, 1))), height.sign() * normals)
    if signed:
        is_on_surface = size_of(offset) <= noise
        outward = normals * _outward_signs(surfaces[0], is_on_surface).to(normals.dtype)
        direction = torch.where(is_on_surface, outward, torch.where(distance < 0, -direction, direction))
    return Differential(is_found, [Term(torch.ones_like(distance), {"query": direction, "points": -direction})], uv)


def _outward_signs(found: OnSurface, is_needed: torch.Tensor) -> torch.Tensor:
    """1 where the normal points out of the solid, and else -1. That takes a volume, so it is done only if needed."""
    surface = found.field.surface

    def look_up(data: AnyArray | None, face: AnyArray, any_needed: AnyArray) -> list[AnyArray]:
        if not on_host(any_needed).any():
            return [np.ones(any_needed.shape, np.int8)]
        return [solid_of(geometry_of(plain_surface_at(surface, data))).outward_signs[0, on_host(face)]]

    per_query = [found.face[:, None], is_needed.any(0, keepdim=True).int()]
    return without_derivatives(look_up, surface.device, [found.data], per_query)[0]


def _differential_of_uv(uv: torch.Tensor, surfaces: Sequence[OnSurface], query: torch.Tensor) -> Differential:
    """With H the Hessian of |r|² / 2 by u and v, H d(uv) = S_i · (dq − dS) − r · dS_i, for i = u and v."""
    field, _, face = surfaces[0]
    unscaled = jet_on(surfaces, uv, derivative_names(2))
    defined, scale, jet = scaled_jet(unscaled, face[:, None] >= 0)
    offset = or_else(defined, unscaled["points"] - query, (0, 0, 0)) / scale
    noise = _noise_of_offset(query, unscaled["points"]) / scale

    is_free, along = _freedom(field.surface, uv.detach(), jet, offset.detach(), noise)
    hessian_uu = dot(jet["du"], jet["du"]) + dot(offset, jet["duu"])
    hessian_uv = dot(jet["du"], jet["dv"]) + dot(offset, jet["duv"])
    hessian_vv = dot(jet["dv"], jet["dv"]) + dot(offset, jet["dvv"])
    columns = _inverse_within(hessian_uu, hessian_uv, hessian_vv, is_free, along)
    terms = [
        Term(column / scale, {"query": jet[name], "points": -jet[name], name: -offset})
        for column, name in zip(columns, ("du", "dv"), strict=True)
    ]
    return Differential(defined, terms, uv)


def _noise_of_offset(query: torch.Tensor, nearest: torch.Tensor) -> torch.Tensor:
    return _ROUNDING * torch.finfo(query.dtype).eps * size_of(query, nearest)


def _freedom(
    surface: LimitSurface, uv: torch.Tensor, jet: Jet, offset: torch.Tensor, noise: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Which points may slide any way. For the others, the one direction in (u, v) that is left to them, or zero.

    Only an edge can hold a point: one of its Ptex face, or one of the finest level that has edits. It does so if the
    offset is not at right angles to the surface. So no tags need be read, and holes and seams are no special cases.
    """
    topology = topology_of(surface)
    cells = 2 ** max((edit.level for edit in topology.cage.edits), default=0)
    u, v = uv.split(1, -1)
    is_triangle = topology.ptex.size == 3
    edges = {(1, 0): v, (0, 1): u} | ({(1, -1): 1 - u - v} if is_triangle else {})  # each with what is constant on it

    is_on = {}
    for step, constant in edges.items():
        is_on[step] = (constant - (constant * cells).round() / cells).abs() <= _MOST_GAP[uv.dtype]
        if is_triangle:  # where a line at 1 only touches a corner
            is_on[step] = is_on[step] & (constant < 1 - _MOST_GAP[uv.dtype])
    edge_count = torch.stack(list(is_on.values())).sum(0)

    most_lean = _MOST_COSINE[uv.dtype] * size_of(offset) + noise
    is_square_to_all = torch.ones_like(u, dtype=torch.bool)
    along = torch.zeros_like(uv)
    for (step_u, step_v), is_on_edge in is_on.items():
        tangent = step_u * jet["du"].detach() + step_v * jet["dv"].detach()
        is_square = dot(tangent, offset).abs() <= length(tangent) * most_lean
        is_square_to_all = is_square_to_all & is_square
        along = torch.where(is_on_edge & (is_square | (edge_count == 1)), uv.new_tensor([step_u, step_v]), along)
    is_free = is_square_to_all | (edge_count == 0)

    # A face that has collapsed to a curve leaves one direction too. Its longer tangent runs along that.
    du = jet["du"].detach()
    dv = jet["dv"].detach()
    on_curve = is_free & (length(cross(du, dv)) <= _ROUNDING * torch.finfo(uv.dtype).eps)
    longer = torch.where(length(du) >= length(dv), uv.new_tensor([1, 0]), uv.new_tensor([0, 1]))
    return is_free & ~on_curve, torch.where(on_curve, longer, along)


def _inverse_within(
    uu: torch.Tensor, uv: torch.Tensor, vv: torch.Tensor, is_free: torch.Tensor, along: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The columns of a symmetric matrix's inverse, or of that within the direction `along`.

    They are zero where it is not positive. There the query is at a centre of curvature, and has no one nearest point.
    """
    size = size_of(uu, uv, vv).clamp(min=torch.finfo(uu.dtype).tiny)
    uu, uv, vv = uu / size, uv / size, vv / size
    step_u, step_v = along.split(1, -1)
    determinant = torch.where(is_free, uu * vv - uv**2, step_u**2 * uu + 2 * step_u * step_v * uv + step_v**2 * vv)
    rounding = torch.where(is_free, (uu * vv).abs(), 0) * _ROUNDING * torch.finfo(uu.dtype).eps
    is_positive = determinant > rounding
    factor = torch.where(is_positive, 1 / (torch.where(is_positive, determinant, 1) * size), 0)
    first = torch.where(is_free, torch.cat([vv, -uv], -1), step_u * along)
    second = torch.where(is_free, torch.cat([-uv, uu], -1), step_v * along)
    return factor * first, factor * second
