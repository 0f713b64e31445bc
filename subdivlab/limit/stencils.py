"""Stencils for samples of the limit surface."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.autograd.shapes import shapes_as_tensors
from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.rows import Rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.limit.evaluate import ROW_SHAPES, Coordinates, brought, copied, evaluate
from subdivlab.limit.launch import CURVATURES, DERIVATIVES, enqueue
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.samples import Samples, returned, wanted_outputs
from subdivlab.limit.table.builder import PatchTable
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.refine.edits import MergedEdits
from subdivlab.refine.probing import probe
from subdivlab.refine.sparse import Sparse
from subdivlab.refine.stencils import StencilTable, row_range, stencil_table
from subdivlab.tensors import is_tensor, through
from subdivlab.untraced import untraced_methods


@dataclass(frozen=True)
class ShapeSource:
    """Gives normals and curvatures at flat samples, for any points of the cage.

    They come from the surface's own kernel. The stencils' du and dv would not do where the cage is collapsed.
    """

    polynomials_of: Callable[..., Polynomials]
    face: Indices
    uv: Reals

    def evaluate(
        self, runtime: Runtime, points: AnyArray, wanted: Mapping[str, AnyArray | None]
    ) -> dict[str, AnyArray]:
        """The `wanted` results for (..., vertices, 3) points, each into its array if it has one."""
        frames, count = points.shape[:-2], len(self.face)
        on_device = isinstance(points, cla.Array)
        empty = runtime.empty if on_device else np.empty
        results = {}
        for name, out in wanted.items():
            shape = (*frames, count, *ROW_SHAPES[name])
            results[name] = empty(shape, runtime.real(points.dtype)) if out is None else out
            if getattr(results[name], "shape", None) != shape:
                raise ValueError(f"out for {name} must be an array of shape {shape}.")
        at = Coordinates(self.face, self.uv, (count,), on_device)
        for frame in np.ndindex(frames) if count else ():
            data = self.polynomials_of(points[frame], samples=count)
            evaluate(data, (3,), at, {name: array[frame] for name, array in results.items()})
        return results

    def __getitem__(self, rows: slice) -> ShapeSource:
        return replace(self, face=self.face[rows], uv=self.uv[rows])


def _table(name: str, doc: str) -> Any:
    return property(lambda self: self._tables.get(name), doc=doc)


@untraced_methods
class LimitStencils(StencilTable):
    """The table for the samples' points, with a table for each derivative. Those not asked for are None."""

    def __init__(
        self, sparse: Sparse, row: tuple[int, ...], constants: Mapping[str, NDArray[Any]], shapes: ShapeSource | None
    ) -> None:
        """`row` is the shape of the points' or the attribute's value at one vertex."""
        self._sparse = sparse.layer(0)
        self._all = sparse
        self._row = row
        self._shapes = shapes
        self._constants = {name: frozen(constant) for name, constant in constants.items()}
        self._constant = self._constants.get("points")
        self._tables = {
            name: stencil_table(sparse.layer(layer), constants.get(name))
            for name, layer in zip(DERIVATIVES, sparse.layers, strict=False)
        }
        self._uploaded_constants: dict[np.dtype[Any], list[MergedEdits | None]] = {}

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
        if rows is not None:
            return self[rows].evaluate(data, out)
        if is_tensor(data):
            return self._evaluate_tensor(data, out)
        data = as_array(data, "The data")
        shapes = self._shapes if self._fits(data.shape) else None
        wanted = wanted_outputs(self._tables, out, (*self._tables, *self._shape_names()) if shapes else self._tables)
        outs = [wanted.pop(name) for name in self._tables]
        if shapes is None:
            return returned(Samples(self._applied(data, outs)), out)

        points = copied(self._all.runtime, data)  # since the caller may change `data` before reading the normals

        def later(names: Iterable[str]) -> dict[str, AnyArray]:
            return shapes.evaluate(self._all.runtime, points, dict.fromkeys(names))

        arrays = self._applied(data, outs)
        if wanted:
            arrays |= shapes.evaluate(self._all.runtime, points, wanted)
        return returned(Samples(arrays, later), out)

    def __getitem__(self, rows: slice) -> LimitStencils:
        sparse = replace(self._all, rows=row_range(self._all.rows, rows))
        constants = {name: constant[rows] for name, constant in self._constants.items()}
        return LimitStencils(sparse, self._row, constants, self._shapes and self._shapes[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return LimitStencils, (self._all, self._row, self._constants, self._shapes)

    def _shape_names(self) -> tuple[str, ...]:
        return ("normals", *CURVATURES) if "duu" in self._tables else ("normals",)

    def _fits(self, shape: tuple[int, ...]) -> bool:
        """Whether data of some shape is as wide as that which the stencils were made for."""
        width = shape[-1] if len(shape) > 1 else 1
        return width == math.prod(self._row)

    def _has_matrix_rows(self, shape: tuple[int, ...]) -> bool:
        """Whether data is shaped like an attribute that has several axes at each vertex."""
        own = (self.shape[1], *self._row)
        return len(self._row) > 1 and shape[-len(own) :] == own

    def _applied(self, data: AnyArray, outs: Sequence[Any], *, linear: bool = False) -> dict[str, AnyArray]:
        """Each table times `data`, plus its constant if that fits and more than the `linear` part is wanted."""
        row_axes = len(self._row) if self._has_matrix_rows(data.shape) else 1
        affine = self._constants and not linear and (row_axes > 1 or self._fits(data.shape))
        constants = self._constants_as(self._all.runtime.real(data.dtype)) if affine else ()
        return dict(zip(self._tables, self._all.apply(data, outs, constants, row_axes), strict=True))

    def _constants_as(self, dtype: np.dtype[Any]) -> list[MergedEdits | None]:
        """Each constant as an edit of the results, at the few samples that the cage's edits reach."""
        if dtype not in self._uploaded_constants:
            width, additions = math.prod(self._row), list[MergedEdits | None]()
            for constant in self._constants.values():
                amounts = np.nan_to_num(constant).reshape(-1, width)  # in holes, the weights give NaN
                reached = np.flatnonzero(amounts.any(axis=1))
                edit = Edit(0, reached, amounts[reached])
                additions.append(
                    MergedEdits(self._all.runtime, [edit], [reached], dtype, width) if len(reached) else None
                )
            self._uploaded_constants[dtype] = additions
        return self._uploaded_constants[dtype]

    def _evaluate_tensor(self, data: Any, out: Any) -> Samples:
        if self._has_matrix_rows(tuple(data.shape)):
            flat = self._jet(data.flatten(-len(self._row)), out)[0]
            return Samples({name: tensor.unflatten(-1, self._row) for name, tensor in flat.items()})
        jet, points = self._jet(data, out)
        shapes = self._shapes
        if shapes is None or not self._fits(tuple(data.shape)):
            return Samples(jet)

        kept = data.clone()  # an optimiser may change `data` before the normals are read
        later = shapes_as_tensors(
            lambda names: shapes.evaluate(self._all.runtime, points, dict.fromkeys(names)), lambda: self._jet(kept)[0]
        )
        return Samples(jet, later)

    def _jet(self, tensor: Any, out: Any = None) -> tuple[dict[str, Any], NDArray[Any]]:
        """The results as tensors, and a NumPy copy of the data."""
        no_outs, copies = [None] * len(self._tables), []

        def affine(data: NDArray[Any]) -> list[AnyArray]:
            copies.append(data.copy())
            return list(self._applied(data, no_outs).values())

        def linear(data: NDArray[Any]) -> list[AnyArray]:
            return list(self._applied(data, no_outs, linear=True).values())

        def transpose(*gradients: NDArray[Any] | None) -> list[Any]:
            pairs = zip(self._tables.values(), gradients, strict=True)
            return [sum(table.T @ gradient for table, gradient in pairs if gradient is not None)]

        results = through(tensor, affine, linear, transpose, out=out)
        return dict(zip(self._tables, results, strict=True)), copies[0]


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
    runtime = table.runtime
    with Call(runtime, on_device=True) as call:
        face, uv = brought(call, runtime, at)
        faces = on_host(at.face).ravel().astype(np.intp)

        def run(probes: Rows, results: Rows) -> None:
            layers = {name: results._replace(start=i * results.frame_step) for i, name in enumerate(names)}
            enqueue(Polynomials(table, probes, dtype, edits, faces.size), face, uv, layers, [])

        # A miss has weights of NaN, so any region will do for it.
        regions = ptex.owners().take(faces, mode="clip") if ptex.count else np.zeros(faces.size, np.int32)
        return probe(runtime, channel, runtime.array(regions), len(names), dtype, run)
