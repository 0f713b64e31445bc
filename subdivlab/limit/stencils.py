"""Stencils for samples of the limit surface."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.call import Call
from subdivlab.compute.rows import Rows
from subdivlab.limit.coordinates import Ptex
from subdivlab.limit.evaluate import DERIVATIVES, Coordinates, brought, enqueue
from subdivlab.limit.patches import Polynomials
from subdivlab.limit.samples import Samples, wanted_outputs
from subdivlab.limit.table import PatchTable
from subdivlab.mesh.edits import Edit
from subdivlab.mesh.seams import Channel
from subdivlab.refine.probing import probe
from subdivlab.refine.stencils import Sparse, StencilTable, row_range
from subdivlab.tensors import is_tensor


class LimitStencils(StencilTable):
    """The table for the samples' points. `points`, `du`, `dv`, `duu`, `duv` and `dvv` are tables too, or None."""

    def __init__(self, sparse: Sparse, constants: Mapping[str, NDArray[Any]]) -> None:
        super().__init__(sparse.layer(0))
        self._all, self._constants, self._constant = sparse, constants, constants.get("points")
        self.points, self.du, self.dv, self.duu, self.duv, self.dvv = (
            StencilTable(sparse.layer(layer)).with_constant(constants.get(name)) if layer in sparse.layers else None
            for layer, name in enumerate(DERIVATIVES)
        )

    def evaluate(self, data: Any, out: Any = None, *, rows: slice | None = None) -> Samples:
        """Apply every table to `data` in one pass. `out` is as for `LimitSurface.evaluate`. Constants are not added."""
        names = DERIVATIVES[: len(self._all.layers)]
        if is_tensor(data):
            return Samples({name: getattr(self, name).apply(data, out, rows=rows) for name in names})
        outs = list(wanted_outputs(names, out, names).values())
        return Samples(dict(zip(names, (self if rows is None else self[rows])._all.apply(data, outs), strict=True)))

    def __getitem__(self, rows: slice) -> LimitStencils:
        sparse = replace(self._all, rows=row_range(self._all.rows, rows))
        return LimitStencils(sparse, {name: constant[rows] for name, constant in self._constants.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return LimitStencils, (self._all, self._constants)


def limit_weights(
    table: PatchTable,
    ptex: Ptex,
    channel: Channel,
    edits: Sequence[Edit | None],
    at: Coordinates,
    names: Sequence[str],
    dtype: np.dtype[Any],
) -> Sparse:
    """A layer of weights for each of `names`."""
    device = table.device
    with Call(device, on_device=True) as call:
        face, uv = brought(call, device, at)
        faces = at.face if isinstance(at.face, np.ndarray) else device.read(at.face)

        def run(probes: Rows, results: Rows) -> None:
            layers = {name: results._replace(start=i * results.frame_step) for i, name in enumerate(names)}
            enqueue(Polynomials(table, probes, dtype, edits, faces.size), face, uv, layers, [])

        return probe(
            device,
            channel,
            device.array(ptex.owners().take(faces.ravel().astype(np.intp), mode="clip")),
            len(names),
            dtype,
            run,
        )
