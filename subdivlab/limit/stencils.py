"""Stencils for samples of the limit surface, as users see them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from subdivlab.compute.arrays import copied
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.limit.launch import CURVATURES
from subdivlab.limit.results import Samples, returned, wanted_results
from subdivlab.limit.stencil_layers import FixedSamples, StencilLayers
from subdivlab.refine.stencils import StencilTable
from subdivlab.tensors import autograd, is_tensor, untraced_methods


def _table(name: str, doc: str) -> Any:
    return property(lambda self: self._layers.tables.get(name), doc=doc)


@untraced_methods
class LimitStencils(StencilTable):
    """The table for the samples' points, with a table for each derivative. Those not asked for are None."""

    def __init__(self, layers: StencilLayers) -> None:
        self._layers = layers
        # As a StencilTable, it is the table for the points.
        self._sparse = layers.tables["points"]._sparse
        self._constant = layers.tables["points"]._constant

    points = _table("points", "The table for the points.")
    du = _table("du", "The table for the derivative along u.")
    dv = _table("dv", "The table for the derivative along v.")
    duu = _table("duu", "The table for the second derivative along u.")
    duv = _table("duv", "The table for the mixed derivative.")
    dvv = _table("dvv", "The table for the second derivative along v.")

    def evaluate(self, data: Any, out: Any = None, *, rows: slice | None = None) -> Samples:
        """Apply every table to (..., vertices, width) `data` in one pass. `out` is as for `LimitSurface.evaluate`.

        Data as wide as the points, or as the stencils' attribute, gives what the surface would: the edits' constants
        are added, and points have normals and curvatures. Data of another width gets only the weights.
        """
        layers = self._layers if rows is None else self._layers[rows]
        if is_tensor(data):
            return autograd.evaluate_stencils(layers, data, out)
        data = as_array(data, "The data")
        if layers.samples is not None and layers.has_own_width(data.shape):
            return returned(_evaluate_points(layers, layers.samples, data, out), out)
        wanted = wanted_results(layers.tables, out, allowed=layers.tables)
        return returned(Samples(layers.apply(data, wanted)), out)

    def __getitem__(self, rows: slice) -> LimitStencils:
        return LimitStencils(self._layers[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return LimitStencils, (self._layers,)


def _evaluate_points(layers: StencilLayers, samples: FixedSamples, points: AnyArray, out: Any) -> Samples:
    """Results for points, which also have normals and curvatures. Those are deferred, unless `out` names them."""
    derived = ("normals", *CURVATURES) if "duu" in layers.tables else ("normals",)
    wanted = wanted_results(layers.tables, out, allowed=(*layers.tables, *derived))
    kept = copied(layers.weights.runtime, points)  # since the caller may change its points before reading the normals

    def deferred(names: Iterable[str]) -> dict[str, AnyArray]:
        return samples.evaluate(kept, dict.fromkeys(names))

    arrays = layers.apply(points, wanted)
    derived_now = {name: array for name, array in wanted.items() if name in derived}
    if derived_now:
        arrays |= samples.evaluate(kept, derived_now)
    return Samples(arrays, deferred)
