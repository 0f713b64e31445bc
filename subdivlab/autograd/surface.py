"""Limit surfaces whose points are a tensor. The backward pass applies the transposes of the samples' stencils."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from subdivlab.autograd.affine import AffineMap, refuse_out
from subdivlab.autograd.conversion import as_constant, as_real
from subdivlab.autograd.curvature import Jet, deferred_with_gradients
from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.compute.selection import on_host
from subdivlab.limit.coordinates import checked_coordinates
from subdivlab.limit.evaluate import POINT_WIDTH
from subdivlab.limit.results import POINT_RESULTS, Samples, asked_for, derivative_names, order_of, wanted_results
from subdivlab.limit.stencil_weights import stencil_weights
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.mesh import linear_part
from subdivlab.refine.probing import on_probes, sets_only_some
from subdivlab.refine.stencils import StencilTable, stencil_table


class FollowedTensor:
    """The points of a `LimitSurface`, as a tensor that an optimiser may change in place."""

    def __init__(self, tensor: torch.Tensor, latest: LimitSurface) -> None:
        self._tensor = tensor
        self.latest = latest  # a plain surface, which is used again for as long as the tensor has its points

    def detach(self) -> LimitSurface:
        """The plain surface with the tensor's present values."""
        return self._surface_at(as_constant(as_real(self._tensor.detach()), "points"))

    def evaluate(self, face: Any, uv: Any, derivatives: int, only: Iterable[str] | None, out: Any) -> Samples:
        """`LimitSurface.evaluate` of the points, as tensors with gradients."""
        refuse_out(out)
        face = _host_copy(face, "face")
        uv = _host_copy(uv, "uv")
        wanted = wanted_results(asked_for(derivatives, only), None, POINT_RESULTS)
        request = _SampleRequest(face, uv, order=max(map(order_of, wanted), default=0))
        jet = self._jet(request)
        if request.order == 0:
            return Samples({name: jet[name] for name in wanted})

        surface = self.latest  # which `_jet` has brought up to date
        deferred = deferred_with_gradients(lambda names: surface.evaluate(face, uv, only=names).arrays, lambda: jet)
        beyond_jet = wanted.keys() - jet.keys()
        derived = deferred(beyond_jet) if beyond_jet else {}
        # The caller gets copies of the jet, since it may change them before it reads the normals.
        tensors = {name: jet[name].clone() if name in jet else derived[name] for name in wanted}
        return Samples(tensors, deferred if only is None else None)

    def _surface_at(self, points: NDArray[Any]) -> LimitSurface:
        known = None if geometry_of(self.latest).frame_shape else self.latest.cage.points
        if known is None or known.dtype != points.dtype or not np.array_equal(known, points):
            self.latest = self.latest.replace(points=points)
        return self.latest

    def _jet(self, request: _SampleRequest) -> Jet:
        affine = AffineMap(
            function=lambda points: request.jet_of(self._surface_at(points)),
            linear=lambda points: request.jet_of(_linear_surface(self.latest).replace(points=points)),
            transpose=lambda *gradients: [_gradient_of_points(self.latest, request, gradients)],
            device=self.latest.device,
        )
        return dict(zip(derivative_names(request.order), affine(self._tensor), strict=True))


@dataclass(frozen=True, eq=False)
class _SampleRequest:
    """Samples, and the order of the derivatives that are wanted there."""

    face: NDArray[Any]
    uv: NDArray[Any]
    order: int

    def jet_of(self, surface: LimitSurface) -> list[AnyArray]:
        return list(surface.evaluate(self.face, self.uv, only=derivative_names(self.order)).arrays.values())

    def equals(self, other: _SampleRequest) -> bool:
        return (
            self.order == other.order
            and np.array_equal(self.face, other.face)
            and np.array_equal(self.uv, other.uv, equal_nan=True)  # a miss may have any uv
        )


def _host_copy(data: Any, name: str) -> NDArray[Any]:
    """A NumPy copy of samples, which the backward pass needs as they are now."""
    return np.array(on_host(as_array(data, name)))


def _linear_surface(surface: LimitSurface) -> LimitSurface:
    """A surface of the same cage, with zeros for the values of its edits."""
    topology = topology_of(surface)
    return _surface_with_zero_edits(topology) if topology.cage.value_edits() else surface


@memoized
def _surface_with_zero_edits(topology: LimitTopology) -> LimitSurface:
    return LimitSurface(linear_part(topology.cage), device=topology.device)


# ---- The backward pass


class _ColumnStencils(NamedTuple):
    """The stencils that some of x, y and z share."""

    columns: slice
    tables: list[StencilTable]  # for the point and each derivative


def _gradient_of_points(
    surface: LimitSurface, request: _SampleRequest, gradients: tuple[NDArray[Any] | None, ...]
) -> NDArray[Any]:
    """The gradient at the cage's points, from the gradients of the jet."""
    topology = topology_of(surface)
    dtype = geometry_of(surface).polynomials.dtype
    total = np.zeros(topology.cage.points.shape, dtype)
    for columns, tables in _latest_stencils(topology).stencils_for(topology, request, dtype):
        for table, gradient in zip(tables, gradients, strict=True):
            if gradient is not None:
                total[:, columns] += table.T @ gradient.reshape(-1, POINT_WIDTH)[:, columns]
    return total


class _LatestStencils:
    """The stencils of the last backward pass. An optimiser often uses the same samples at each step.

    No earlier ones are kept, since another optimiser draws new samples at each step, and would fill the memory.
    """

    def __init__(self) -> None:
        self._kept: tuple[_SampleRequest, np.dtype[Any], list[_ColumnStencils]] | None = None

    def stencils_for(
        self, topology: LimitTopology, request: _SampleRequest, dtype: np.dtype[Any]
    ) -> list[_ColumnStencils]:
        if self._kept is not None:
            kept_request, kept_dtype, stencils = self._kept
            if kept_dtype == dtype and kept_request.equals(request):
                return stencils
        stencils = _stencils(topology, request, dtype)
        self._kept = (request, dtype, stencils)
        return stencils


@memoized
def _latest_stencils(topology: LimitTopology) -> _LatestStencils:
    return _LatestStencils()


def _stencils(topology: LimitTopology, request: _SampleRequest, dtype: np.dtype[Any]) -> list[_ColumnStencils]:
    """x, y and z share their stencils, unless an edit sets only some of them."""
    at = checked_coordinates(topology.ptex, request.face, request.uv)
    edits = topology.cage.value_edits()
    if any(sets_only_some(edit, POINT_WIDTH) for edit in edits):
        column_groups = [slice(column, column + 1) for column in range(POINT_WIDTH)]
    else:
        column_groups = [slice(0, POINT_WIDTH)]

    stencils = []
    for columns in column_groups:
        probe_edits = [on_probes(edit, POINT_WIDTH, columns.start) for edit in edits]
        weights = stencil_weights(topology, None, probe_edits, at, derivative_names(request.order), dtype)
        stencils.append(_ColumnStencils(columns, [stencil_table(weights.layer(layer)) for layer in weights.layers]))
    return stencils
