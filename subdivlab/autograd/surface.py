"""A limit surface whose points are a PyTorch tensor."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.autograd.shapes import shapes_as_tensors
from subdivlab.compute.call import as_array
from subdivlab.compute.selection import on_host
from subdivlab.immutable import Immutable
from subdivlab.limit.evaluate import checked_coordinates
from subdivlab.limit.launch import CURVATURES, DERIVATIVES, OUTPUTS
from subdivlab.limit.samples import Samples, asked_for, derivative_names, wanted_outputs
from subdivlab.limit.stencils import limit_weights
from subdivlab.mesh.mesh import channel_of, linear_part
from subdivlab.refine.probing import on_probes, sets_only_some
from subdivlab.refine.stencils import StencilTable, stencil_table
from subdivlab.tensors import real_on_host, through, without_tensors
from subdivlab.untraced import untraced_methods

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface


@untraced_methods
class DifferentiableSurface(Immutable):
    """What `LimitSurface.replace` makes of a tensor. `evaluate` gives tensors, with gradients to those points.

    It follows the tensor when an optimiser changes that in place. `detach()` is the plain surface of the moment,
    which has all its other methods.
    """

    def __init__(self, surface: LimitSurface, points: Any) -> None:
        self._surface = surface  # with the points that the tensor had when it was last looked at
        self._points = points

    def detach(self) -> LimitSurface:
        """The same surface, with no tensors."""
        return self._at(without_tensors(real_on_host(self._points.detach()), "points"))

    def evaluate(
        self,
        face: Any,
        uv: Any,
        derivatives: int = 1,
        *,
        attribute: str | None = None,
        only: Any = None,
        out: Any = None,
    ) -> Samples:
        """As `LimitSurface.evaluate`. The samples are constants, and so are attributes, which come as NumPy arrays."""
        if attribute is not None:
            return self._surface.evaluate(face, uv, derivatives, attribute=attribute, only=only, out=out)
        face, uv = (np.array(on_host(as_array(*each))) for each in ((face, "face"), (uv, "uv")))  # kept for later
        wanted = wanted_outputs(asked_for(derivatives, only), None, OUTPUTS[:-1])
        order = max(map(_order_of, wanted), default=0)
        jet = dict(zip(derivative_names(order), self._jet(face, uv, order, out), strict=True))
        if order == 0:
            return Samples({name: jet[name] for name in wanted})

        surface = self._surface
        later = shapes_as_tensors(lambda names: surface.evaluate(face, uv, only=names).arrays, lambda: jet)
        shapes = later(wanted.keys() - jet.keys()) if wanted.keys() - jet.keys() else {}
        # The caller may change its copies of the jet before it reads the normals.
        tensors = {name: shapes[name] if name in shapes else jet[name].clone() for name in wanted}
        return Samples(tensors, later if only is None else None)

    def __deepcopy__(self, memo: dict[int, Any]) -> DifferentiableSurface:
        """The copy of a model follows the copy of its parameter."""
        return DifferentiableSurface(self._surface, deepcopy(self._points, memo))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._surface if name == "replace" else self.detach(), name)

    def __repr__(self) -> str:
        return repr(self._surface).replace("LimitSurface", type(self).__name__)

    def _at(self, points: NDArray[Any]) -> LimitSurface:
        known = self._surface.cage.points
        if known.dtype != points.dtype or not np.array_equal(known, points):
            self._surface = self._surface.replace(points=points)
        return self._surface

    def _jet(self, face: NDArray[Any], uv: NDArray[Any], order: int, out: Any) -> list[Any]:
        def of(surface: LimitSurface) -> list[NDArray[Any]]:
            return list(surface.evaluate(face, uv, only=derivative_names(order)).arrays.values())

        def linear(points: NDArray[Any]) -> list[NDArray[Any]]:
            return of(_linear_part(self._surface).replace(points=points))

        def transpose(*gradients: NDArray[Any] | None) -> list[NDArray[Any]]:
            surface = self._surface
            total = np.zeros(surface.cage.points.shape, surface._geometry.polynomials.dtype)
            for columns, tables in _tables(surface, face, uv, order):
                for table, gradient in zip(tables, gradients, strict=True):
                    if gradient is not None:
                        total[:, columns] += table.T @ gradient.reshape(-1, 3)[:, columns]
            return [total]

        return through(self._points, lambda points: of(self._at(points)), linear, transpose, out=out)


def _order_of(result: str) -> int:
    """The order of the derivatives that a result needs."""
    if result == "points":
        return 0
    return 2 if result in DERIVATIVES[3:] + CURVATURES else 1


def _linear_part(surface: LimitSurface) -> LimitSurface:
    """The surface with zeros for the values of its edits. Its patch table is built once."""
    if not surface.cage.value_edits():
        return surface
    if _linear_part not in vars(surface._topology):
        vars(surface._topology)[_linear_part] = type(surface)(linear_part(surface.cage), device=surface.device)
    return vars(surface._topology)[_linear_part]


def _tables(
    surface: LimitSurface, face: NDArray[Any], uv: NDArray[Any], order: int
) -> list[tuple[slice, list[StencilTable]]]:
    """Columns of the points, with the stencils of each derivative. Those of the latest samples are kept."""
    key, dtype = _tables, surface._geometry.polynomials.dtype
    known = vars(surface._topology).get(key)
    if known:
        known_kind, known_face, known_uv, tables = known
        same_samples = np.array_equal(known_face, face) and np.array_equal(known_uv, uv, equal_nan=True)
        if same_samples and known_kind == (order, dtype):
            return tables

    at, names, edits = (
        checked_coordinates(surface._topology.ptex, face, uv),
        derivative_names(order),
        surface.cage.value_edits(),
    )
    apart, tables = any(sets_only_some(edit, 3) for edit in edits), []
    for columns in [slice(i, i + 1) for i in range(3)] if apart else [slice(0, 3)]:
        probed = [on_probes(edit, 3, columns.start) for edit in edits]
        weights = limit_weights(
            surface._geometry.polynomials.table,
            surface._topology.ptex,
            channel_of(surface.cage),
            probed,
            at,
            names,
            dtype,
        )
        tables.append((columns, [stencil_table(weights.layer(layer)) for layer in weights.layers]))
    vars(surface._topology)[key] = (order, dtype), face, uv, tables
    return tables
