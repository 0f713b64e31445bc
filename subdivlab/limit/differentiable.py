"""A limit surface whose points are a PyTorch tensor."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.call import as_array
from subdivlab.compute.selection import on_host
from subdivlab.limit.evaluate import CURVATURES, DERIVATIVES, OUTPUTS, checked_coordinates
from subdivlab.limit.samples import Samples, asked_for, derivative_names, wanted_outputs
from subdivlab.limit.stencils import limit_weights
from subdivlab.refine.probing import on_probes, sets_only_some
from subdivlab.refine.stencils import StencilTable
from subdivlab.tensors import real_on_host, through

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface


class DifferentiableSurface:
    """What `LimitSurface.replace` makes of a tensor. `evaluate` gives tensors, with gradients to those points.

    It follows the tensor when an optimiser changes that in place. `detach()` is the plain surface of the moment,
    which has all its other methods.
    """

    def __init__(self, surface: LimitSurface, points: Any) -> None:
        self._surface, self._points = surface, points

    def detach(self) -> LimitSurface:
        """The same surface, with no tensors."""
        return self._at(real_on_host(self._points).numpy(force=True))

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
        import torch

        if attribute is not None:
            return self._surface.evaluate(face, uv, derivatives, attribute=attribute, only=only, out=out)
        face, uv = (np.array(on_host(as_array(*each))) for each in ((face, "face"), (uv, "uv")))  # kept for later
        wanted = wanted_outputs(asked_for(derivatives, only), None, OUTPUTS[:-1])
        order = max((name != "points") + (name in DERIVATIVES[3:] + CURVATURES) for name in ["points", *wanted])
        jet = dict(zip(derivative_names(order), self._jet(face, uv, order, out), strict=True))
        surface, recording = self._surface, torch.is_grad_enabled()

        def shapes(names: Iterable[str]) -> dict[str, Any]:
            with torch.set_grad_enabled(recording):
                return _with_gradients(surface.evaluate(face, uv, only={"normals", *names}).arrays, jet)

        shaped = shapes(wanted.keys() - jet.keys()) if wanted.keys() - jet.keys() else {}
        tensors = {
            name: shaped[name] if name in shaped else jet[name].clone() if order else jet[name] for name in wanted
        }
        return Samples(tensors, shapes if order and only is None else None)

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
            total = np.zeros(surface.cage.points.shape, surface.polynomials.dtype)
            for columns, tables in _tables(surface, face, uv, order):
                for table, gradient in zip(tables, gradients, strict=True):
                    if gradient is not None:
                        total[:, columns] += table.T @ gradient.reshape(-1, 3)[:, columns]
            return [total]

        return through(self._points, lambda points: of(self._at(points)), linear, transpose, out=out)


def _linear_part(surface: LimitSurface) -> LimitSurface:
    """The surface with zeros for the values of its edits. Its patch table is built once."""
    if not surface.cage.value_edits():
        return surface
    if _linear_part not in surface.shared:
        surface.shared[_linear_part] = type(surface)(surface.cage.linear_part(), device=surface.device)
    return surface.shared[_linear_part]


def _tables(
    surface: LimitSurface, face: NDArray[Any], uv: NDArray[Any], order: int
) -> list[tuple[slice, list[StencilTable]]]:
    """Columns of the points, with the stencils of each derivative. Those of the latest samples are kept."""
    key, dtype = _tables, surface.polynomials.dtype
    known = surface.shared.get(key)
    if known and known[0] == (order, dtype) and np.array_equal(known[1], face) and np.array_equal(known[2], uv):
        return known[3]

    at, names, edits = checked_coordinates(surface.ptex, face, uv), derivative_names(order), surface.cage.value_edits()
    apart, tables = any(sets_only_some(edit, 3) for edit in edits), []
    for columns in [slice(i, i + 1) for i in range(3)] if apart else [slice(0, 3)]:
        probed = [on_probes(edit, 3, columns.start) for edit in edits]
        weights = limit_weights(
            surface.polynomials.table, surface.ptex, surface.cage.channel(), probed, at, names, dtype
        )
        tables.append((columns, [StencilTable(weights.layer(layer)) for layer in weights.layers]))
    surface.shared[key] = (order, dtype), face, uv, tables
    return tables


def _with_gradients(values: dict[str, NDArray[Any]], jet: dict[str, Any]) -> dict[str, Any]:
    """The kernel's normals and curvatures as tensors, with the gradients of their formulas in the jet.

    Where du and dv span no plane, the kernel takes the shape from nearby, and there is no gradient.
    """
    import torch

    cross, dot = torch.linalg.cross, torch.linalg.vecdot
    results = {name: torch.as_tensor(array, device=jet["du"].device) for name, array in values.items()}
    size = torch.maximum(jet["du"].abs(), jet["dv"].abs()).amax(-1, keepdim=True).detach()
    spanned = cross(jet["du"] / size, jet["dv"] / size).detach()
    least = 16 * torch.finfo(size.dtype).eps + 0.999 * spanned.norm(dim=-1)
    sound = (dot(spanned, results["normals"]) > least)[..., None]
    flat = dict(zip(("du", "dv"), torch.eye(3).to(size), strict=False))
    size = size.where(sound, 1)
    du, dv, *seconds = ((jet[name] / size).where(sound, flat.get(name, 0)) for name in list(jet)[1:])

    area = cross(du, dv).norm(dim=-1)
    formulas = {"normals": (normals := cross(du, dv) / area[..., None])}
    if seconds:
        e, f, g = (dot(a, b) / area for a, b in ((du, du), (du, dv), (dv, dv)))
        uu, uv, vv = (-dot(second, normals) / area for second in seconds)
        mean, gaussian = (e * vv + g * uu) / 2 - f * uv, uu * vv - uv**2
        spread = (mean**2 - gaussian).clamp(min=torch.finfo(size.dtype).tiny).sqrt()
        curvatures = (
            mean / size[..., 0],
            gaussian / size[..., 0] ** 2,
            torch.stack([mean + spread, mean - spread], -1) / size,
        )
        formulas |= zip(CURVATURES, curvatures, strict=True)
    return {name: value + (formulas[name] - formulas[name].detach()) for name, value in results.items()}
