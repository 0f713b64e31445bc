"""A limit surface whose points are a PyTorch tensor."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.limit.evaluate import CURVATURES, DERIVATIVES, OUTPUTS, checked_coordinates
from subdivlab.limit.samples import Samples, derivative_names, wanted_outputs
from subdivlab.limit.stencils import limit_weights
from subdivlab.refine.probing import COLOURS
from subdivlab.refine.stencils import StencilTable
from subdivlab.tensors import is_tensor, on_host, through

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface


class DifferentiableSurface:
    """What `LimitSurface.replace` makes of a tensor. `evaluate` gives tensors, with gradients to those points.

    All else is as on `detach()`, the plain surface.
    """

    def __init__(self, surface: LimitSurface, points: Any) -> None:
        self._surface, self._points = surface.replace(points=on_host(points).numpy(force=True)), points

    def detach(self) -> LimitSurface:
        """The same surface, with no tensors."""
        return self._surface

    def evaluate(
        self,
        face: Any,
        uv: Any,
        derivatives: int = 1,
        *,
        attribute: str | None = None,
        only: Iterable[str] | None = None,
    ) -> Samples:
        """As `LimitSurface.evaluate`. The samples are constants, and so are attributes, which come as NumPy arrays."""
        face, uv = self._constant(face), self._constant(uv)
        if attribute is not None:
            return self._surface.evaluate(face, uv, derivatives, attribute=attribute, only=only)
        names = derivative_names(derivatives) if only is None else [only] if isinstance(only, str) else only
        wanted = wanted_outputs(names, None, OUTPUTS[:-1])
        order = max((name != "points") + (name in DERIVATIVES[3:] + CURVATURES) for name in ["points", *wanted])
        jet = dict(zip(derivative_names(order), self._jet(face, uv, order), strict=True))
        tensors = {name: jet[name] if name in jet else _derived(jet, name) for name in wanted}
        later = (lambda names: {name: _derived(jet, name) for name in names}) if order and only is None else None
        return Samples(tensors, later)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._surface, name)

    def __repr__(self) -> str:
        return repr(self._surface).replace("LimitSurface", type(self).__name__)

    def _constant(self, samples: Any) -> NDArray[Any]:
        """A copy, since the backward pass comes later."""
        if is_tensor(samples) and samples.requires_grad:
            raise MeshError("Gradients go to the cage's points, not to uv. Pass uv.detach(); du and dv are its own.")
        if hasattr(samples, "base_data"):
            return self._surface.device.read(samples)
        return np.array(samples.numpy(force=True) if is_tensor(samples) else samples)

    def _jet(self, face: NDArray[Any], uv: NDArray[Any], order: int) -> list[Any]:
        surface, names = self._surface, derivative_names(order)

        def of(surface: LimitSurface) -> list[NDArray[Any]]:
            return list(surface.evaluate(face, uv, only=names).arrays.values())

        def linear(points: NDArray[Any]) -> list[NDArray[Any]]:
            moved, still = (of(surface.replace(points=each)) for each in (points, np.zeros_like(points)))
            return list(map(np.subtract, moved, still))

        def transpose(*gradients: NDArray[Any] | None) -> list[NDArray[Any]]:
            total = np.zeros(surface.cage.points.shape, surface.polynomials.dtype)
            for columns, tables in _tables(surface, face, uv, order):
                for table, gradient in zip(tables, gradients, strict=True):
                    if gradient is not None:
                        total[:, columns] += table.T @ gradient.reshape(-1, 3)[:, columns]
            return [total]

        return through(self._points, lambda _: of(surface), linear, transpose)


def _tables(
    surface: LimitSurface, face: NDArray[Any], uv: NDArray[Any], order: int
) -> list[tuple[slice, list[StencilTable]]]:
    """Columns of the points, with the stencils of each derivative. Those of the latest samples are kept."""
    key, dtype = _tables, surface.polynomials.dtype
    known = surface.shared.get(key)
    if known and known[0] == (order, dtype) and np.array_equal(known[1], face) and np.array_equal(known[2], uv):
        return known[3]

    # An edit that sets some components only gives each its own stencils.
    at, names, edits = checked_coordinates(surface.ptex, face, uv), derivative_names(order), surface.cage.value_edits()
    set_by = [range(edit.offset, edit.offset + edit.rows(3).shape[1] * (edit.op == "set")) for edit in edits]
    tables = []
    for columns in [slice(0, 3)] if set(map(len, set_by)) <= {0, 3} else [slice(i, i + 1) for i in range(3)]:
        probed = [
            edit.replace(values=np.zeros(COLOURS), offset=0) if columns.start in covered else None
            for edit, covered in zip(edits, set_by, strict=True)
        ]
        weights = limit_weights(
            surface.polynomials.table, surface.ptex, surface.cage.channel(), probed, at, names, dtype
        )
        tables.append((columns, [StencilTable(weights.layer(layer)) for layer in weights.layers]))
    surface.shared[key] = (order, dtype), face, uv, tables
    return tables


def _derived(jet: dict[str, Any], name: str) -> Any:
    """Normals or a curvature in PyTorch's own operations, so that it can differentiate them."""
    import torch

    du, dv = jet["du"], jet["dv"]
    normals = torch.linalg.cross(du, dv)
    area = torch.linalg.vector_norm(normals, dim=-1)
    normals = normals / area.clamp(min=torch.finfo(area.dtype).tiny)[..., None]
    if name == "normals":
        return normals
    e, f, g = (torch.linalg.vecdot(a, b) / area for a, b in ((du, du), (du, dv), (dv, dv)))
    uu, uv, vv = (-torch.linalg.vecdot(jet[second], normals) / area for second in DERIVATIVES[3:])
    mean, gaussian = (e * vv + g * uu) / 2 - f * uv, uu * vv - uv**2
    if name == "principal_curvatures":
        spread = (mean**2 - gaussian).clamp(min=torch.finfo(area.dtype).tiny).sqrt()
        return torch.stack([mean + spread, mean - spread], -1)
    return mean if name == "mean_curvature" else gaussian
