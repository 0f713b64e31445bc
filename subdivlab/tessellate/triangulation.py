"""Triangles and their samples, on the device, while they are made (kernels/tessellate/samples.cl)."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import DTypeLike

from subdivlab.compute.copy import copy
from subdivlab.tessellate.shape import SURFEL_WIDTH, Shape

_SPARE_SHARE = 0.25  # of each array, so that splitting seldom has to move it


class Triangulation:
    """Arrays with room to grow. `triangles` has three samples in each row, and `samples` has the arrays by name.

    It starts with those of the dicing, whose `inner` samples follow those on the arcs. `arguments` has the
    SAMPLE_PARAMETERS of a kernel.
    """

    def __init__(
        self, shape: Shape, cells: cla.Array, arcs: cla.Array, arc_samples: cla.Array, inner: range, triangles: int
    ) -> None:
        self.shape = shape
        self.cells = cells
        self.inner = inner
        self.inner_arguments = {"first_inner": inner.start, "inner_count": len(inner)}  # of weld.cl
        self.sample_count = inner.stop
        self.triangle_count = triangles
        row_types: dict[str, tuple[tuple[int, ...], DTypeLike]] = {
            "faces": ((), np.int32),
            "uvs": ((2,), shape.dtype),
            "surfels": ((SURFEL_WIDTH,), shape.dtype),
            "owners": ((), np.int32),
            "sample_arcs": ((), np.int32),
            "features": ((), np.uint8),
            "first_requests": ((), np.int32),
            "end_rounds": ((), np.uint8),
        }
        if shape.displacement is None:
            row_types["tangents"] = row_types["surfels"]
        empty = shape.runtime.empty
        rows = self._with_spare(self.sample_count)
        self.samples = {name: empty((rows, *row), dtype) for name, (row, dtype) in row_types.items()}
        self.triangles = empty((self._with_spare(triangles), 3), np.int32)
        self.arguments: dict[str, cl.Buffer | None] = {name: each.base_data for name, each in self.samples.items()}
        self.arguments.setdefault("tangents", None)
        self.arguments.update(arcs=arcs.base_data, arc_samples=arc_samples.base_data)

    def grow(self, count: int) -> None:
        """Add so many samples and so many triangles, for a kernel to write."""
        if self.sample_count + count + self.shape.lanes > len(self.samples["faces"]):
            for name, array in self.samples.items():
                self.samples[name] = self._enlarged(array, self.sample_count, count)
                self.arguments[name] = self.samples[name].base_data
        if self.triangle_count + count > len(self.triangles):
            self.triangles = self._enlarged(self.triangles, self.triangle_count, count)
        self.sample_count += count
        self.triangle_count += count

    def evaluate(self, first: int) -> None:
        """Work out the surfels and the tangents of the samples from `first` on."""
        samples = self.samples
        rows = range(first, self.sample_count)
        self.shape.find_surfels(samples["faces"], samples["uvs"], rows, samples["surfels"], samples.get("tangents"))

    def _with_spare(self, rows: int) -> int:
        return int(rows * (1 + _SPARE_SHARE)) + self.shape.lanes

    def _enlarged(self, array: cla.Array, used: int, more: int) -> cla.Array:
        runtime = self.shape.runtime
        larger = runtime.empty((self._with_spare(used + more), *array.shape[1:]), array.dtype)
        copy(runtime, larger, array, used, None)
        return larger
