"""Limit surfaces whose points or attributes are tensors, or that are evaluated at tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from subdivlab.autograd import crossing
from subdivlab.autograd.affine import refuse_out
from subdivlab.autograd.constants import home_of, tensor_copy, without_derivatives
from subdivlab.autograd.conversion import as_real, read_constant
from subdivlab.autograd.curvature import deferred_with_gradients
from subdivlab.autograd.jets import Field, Jet, jet_at
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.limit import per_face
from subdivlab.limit.coordinates import checked_coordinates, checked_faces, shape_of_samples
from subdivlab.limit.launch import DERIVATIVES
from subdivlab.limit.results import POINT_RESULTS, Samples, asked_for, derivative_names, order_of, wanted_results
from subdivlab.limit.surface import LimitSurface, geometry_of, latest_plain, tensor_of, topology_of
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import channel_of


class FollowedTensor:
    """The points of a `LimitSurface`, as a tensor that an optimiser may change in place."""

    def __init__(self, tensor: torch.Tensor, latest: LimitSurface) -> None:
        self.tensor = tensor
        self.latest = latest  # a plain surface, which is used again for as long as the tensor has its points

    def detach(self) -> LimitSurface:
        """The plain surface with the tensor's present values."""
        found = []

        def keep(points: AnyArray) -> list[AnyArray]:
            found.append(self.surface_at(points))
            return []

        points = as_real(self.tensor.detach())
        read_constant(points, "points", lambda plain: crossing.on_arrays(keep, [plain], self.latest.device))
        return found[0]

    def surface_at(self, points: AnyArray) -> LimitSurface:
        """The plain surface with some values of the tensor. Only one frame on the host is worth comparing."""
        if not isinstance(points, np.ndarray) or points.ndim > 2:
            return self.latest.replace(points=points)
        known = None if geometry_of(self.latest).frame_shape else self.latest.cage.points
        if known is None or known.dtype != points.dtype or not np.array_equal(known, points):
            self.latest = self.latest.replace(points=points)
        return self.latest


def data_of(surface: LimitSurface, home: torch.device, attribute: str | None = None) -> torch.Tensor | None:
    """A copy of the tensor that a surface follows, if any. An optimiser may change that before the copy is read."""
    tensor = tensor_of(surface, attribute)
    return None if tensor is None else as_real(tensor).to(home, copy=True)


def evaluate(
    surface: LimitSurface,
    face: Any,
    uv: Any,
    derivatives: int,
    attribute: str | None,
    only: Iterable[str] | None,
    out: Any,
) -> Samples:
    """`LimitSurface.evaluate`, with tensors as its results."""
    refuse_out(out)
    home = home_of([tensor_of(surface, attribute), face, uv])
    face, uv, shape = _flat_samples(surface, face, uv, home)
    data = data_of(surface, home, attribute)
    if attribute is None:
        names = list(wanted_results(asked_for(derivatives, only), None, POINT_RESULTS))
        return _evaluate_points(surface, data, face, uv, shape, names, defers=only is None)

    cage = topology_of(surface).cage
    if isinstance(cage.attributes.get(attribute), PerFace):
        names = list(wanted_results(asked_for(derivatives, only), None, DERIVATIVES))
        jet = _per_face(surface, attribute, data, face, uv, names)
    else:
        channel_of(cage, attribute)  # which refuses an unknown name
        names = list(wanted_results(asked_for(derivatives, only), None, DERIVATIVES))
        row_length = math.prod(cage.values(attribute).shape[1:])
        rows = None if data is None else data.reshape(len(data), row_length)
        jet = jet_at(Field(surface, attribute), rows, face, uv, names)
    return Samples({name: each.reshape((*shape, *cage.values(attribute).shape[1:])) for name, each in jet.items()})


def look_up(surface: LimitSurface, method: Callable[..., AnyArray], *samples: Any) -> torch.Tensor:
    """What a method of a plain surface says of each of some faces, or of each sample, as a tensor."""
    face, uv = samples if len(samples) == 2 else (*samples, [0, 0])
    face, uv, shape = _flat_samples(surface, face, uv, home_of(samples))
    plain = latest_plain(surface)

    def function(*arrays: AnyArray) -> list[AnyArray]:
        return [method(plain, *arrays)]

    return without_derivatives(function, surface.device, per_query=[face, uv][: len(samples)])[0].reshape(shape)


def _flat_samples(
    surface: LimitSurface, face: Any, uv: Any, home: torch.device
) -> tuple[torch.Tensor, torch.Tensor, tuple[int, ...]]:
    """(n,) `face` and (n, 2) `uv` as copies, which the backward pass needs as they are now, and the samples' shape."""
    ptex = topology_of(surface).ptex
    face = face if isinstance(face, torch.Tensor) else checked_faces(ptex, face)
    uv = uv if isinstance(uv, torch.Tensor) else as_array(uv, "uv")
    shape = shape_of_samples(tuple(face.shape), tuple(uv.shape))
    if home.type != "cpu" and isinstance(face, np.ndarray) and isinstance(uv, np.ndarray):
        checked_coordinates(ptex, face, uv)  # since no one will, once they are on the GPU
    face = tensor_copy(face, home, surface.device)
    uv = as_real(tensor_copy(uv, home, surface.device))
    count = math.prod(shape)
    return face.expand(shape).reshape(count), uv.expand(*shape, 2).reshape(count, 2), shape


def _evaluate_points(
    surface: LimitSurface,
    data: torch.Tensor | None,
    face: torch.Tensor,
    uv: torch.Tensor,
    shape: tuple[int, ...],
    names: Sequence[str],
    *,
    defers: bool,
) -> Samples:
    field = Field(surface)
    sample_axis = len(field.frame_shape(None if data is None else data.shape))

    def shaped(flat: Jet) -> Jet:
        return {
            name: each.reshape((*each.shape[:sample_axis], *shape, *each.shape[sample_axis + 1 :]))
            for name, each in flat.items()
        }

    def values_of(derived: Sequence[str]) -> Jet:
        return shaped(jet_at(field, None if data is None else data.detach(), face, uv.detach(), derived))

    order = max(map(order_of, names), default=0)
    jet = shaped(jet_at(field, data, face, uv, derivative_names(order)))
    if order == 0:
        return Samples({name: jet[name] for name in names})

    deferred = deferred_with_gradients(values_of, lambda: jet)
    beyond_jet = [name for name in names if name not in jet]
    derived = deferred(beyond_jet) if beyond_jet else {}
    # The caller gets copies of the jet, since it may change them before it reads the normals.
    tensors = {name: jet[name].clone() if name in jet else derived[name] for name in names}
    return Samples(tensors, deferred if defers else None)


def _per_face(
    surface: LimitSurface,
    attribute: str,
    data: torch.Tensor | None,
    face: torch.Tensor,
    uv: torch.Tensor,
    names: Sequence[str],
) -> Jet:
    """The values of a `PerFace`, and their derivatives, which are zero."""
    plain = latest_plain(surface)
    if data is None:

        def function(face: AnyArray, uv: AnyArray) -> list[AnyArray]:
            return list(plain.evaluate(face, uv, attribute=attribute, only=names).arrays.values())

        return dict(zip(names, without_derivatives(function, surface.device, per_query=[face, uv]), strict=True))

    def cage_faces(plain: LimitSurface, face: AnyArray, uv: AnyArray) -> AnyArray:
        return per_face.visible_cage_faces(geometry_of(plain), checked_coordinates(topology_of(plain).ptex, face, uv))

    faces = look_up(surface, cage_faces, face, uv)
    values = rows_at(data.flatten(1) if data.ndim > 1 else data[:, None], faces)
    is_found = faces[:, None] >= 0
    return {name: torch.where(is_found, values if name == "points" else 0 * values, torch.nan) for name in names}


def rows_at(table: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """`table[rows]` of a matrix, with row 0 for -1. Unlike indexing, this adds up its gradients in a fixed order."""
    return torch.nn.functional.embedding(rows.clamp(min=0), table)
