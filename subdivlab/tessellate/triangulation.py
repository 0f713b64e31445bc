"""Triangles and their samples, on the device, while they are made (kernels/tessellate/samples.cl)."""

from __future__ import annotations

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.copy import copy
from subdivlab.tessellate.shape import Shape

_SPARE_SHARE = 0.25  # of each array, so that splitting seldom has to move it


class Triangulation:
    """Arrays with room to grow. `triangles` has three samples in each row, and `samples` has the arrays by name."""

    def __init__(self, shape: Shape, cells: cla.Array, arcs: cla.Array, arc_samples: cla.Array) -> None:
        self.shape = shape
        self.sample_count = 0
        self.triangle_count = 0
        self.cells = cells
        self.arcs = arcs
        self.arc_samples = arc_samples
        empty = shape.runtime.empty
        self.triangles = empty((0, 3), np.int32)
        self.samples = {
            "faces": empty(0, np.int32),
            "uvs": empty((0, 2), shape.dtype),
            "points": empty((0, 3), shape.dtype),
            "normals": empty((0, 3), shape.dtype),
            "du": empty((0, 3), shape.dtype),
            "dv": empty((0, 3), shape.dtype),
            "owners": empty(0, np.int32),
            "sample_arcs": empty(0, np.int32),
        }

    @property
    def arguments(self) -> dict[str, cla.Array]:
        """The SAMPLE_PARAMETERS of a kernel."""
        return {**self.samples, "arcs": self.arcs, "arc_samples": self.arc_samples}

    def grow(self, samples: int, triangles: int) -> None:
        """Add so many of each, for a kernel to write."""
        for name, array in self.samples.items():
            self.samples[name] = self._with_room(array, self.sample_count, samples)
        self.triangles = self._with_room(self.triangles, self.triangle_count, triangles)
        self.sample_count += samples
        self.triangle_count += triangles

    def evaluate(self, first: int) -> None:
        """Work out the points and the normals of the samples from `first` on."""
        names = ["points", "normals", "du", "dv"] if self.shape.displacement is None else ["points", "normals"]
        out = {name: self._rows_from(first, name) for name in names}
        self.shape.evaluate(self._rows_from(first, "faces"), self._rows_from(first, "uvs"), **out)

    def _rows_from(self, first: int, name: str) -> cla.Array:
        """A slice of one of `samples`. PyOpenCL's own slicing would be a third of a small round's time."""
        array = self.samples[name]
        rows = self.shape.runtime.wrap(array.base_data, (self.sample_count - first, *array.shape[1:]), array.dtype)
        rows.offset = first * array.strides[0]
        return rows

    def _with_room(self, array: cla.Array, used: int, more: int) -> cla.Array:
        """An array with one row to spare at least, since screen.cl reads a little past the last."""
        if used + more < len(array):
            return array
        runtime = self.shape.runtime
        larger = runtime.empty((int((used + more) * (1 + _SPARE_SHARE)) + 1, *array.shape[1:]), array.dtype)
        if used:
            copy(runtime, larger, array, used, None)
        return larger
