"""The points that a cage is fitted to, on the device, with a BVH over them (kernels/fit/scan.cl)."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.compute.call import read
from subdivlab.compute.launches import Launcher
from subdivlab.fit.inputs import Target
from subdivlab.mesh.arrays import Indices
from subdivlab.query import bvh
from subdivlab.query.bottom_level import BottomLevel
from subdivlab.query.slices import QueryKernel, run_batch

_NEIGHBOURS = 8  # of a point
_MOST_SAMPLED = 4096  # points, for medians
_LEAST_SPACING = 1e-4  # of the cage's size, for a scan that all but repeats its points
_SPARSE = 1.7  # times the usual spacing. An even scan has almost no point with more
_FURTHEST = 100  # times as far from the cage as most points are, a point is left out of the BVH


class Scan:
    """A `Target` on the device, in the types of a surface's bottom level.

    Attributes:
        sampled: a few points that have weight, from all over the scan.
        spacing: how far a usual point is from the last of its neighbours. It is infinite if there are too few.
        spacings: that distance for each point.
        sparse_nodes: a BVH over the points whose spacing is far larger, each as a ball of that radius.
        order: the points along a Morton curve.
        arguments: for the SCAN_PARAMETERS of kernels.
    """

    def __init__(self, target: Target, bottom: BottomLevel) -> None:
        self._runtime = runtime = bottom.runtime
        self.count = len(target.points)
        self.sampled = _sampled(target)
        self._kernel = bottom.kernel

        def uploaded(array: Any) -> cl.Buffer | None:
            with np.errstate(over="ignore"):  # a point that becomes infinite finds no surface, which is reported
                return None if array is None else runtime.memory.pooled_copy(array.astype(bottom.real))

        points = uploaded(target.points)
        weights = uploaded(target.weights)
        boxes = bvh.new_boxes(runtime, bottom.real, self.count)
        usual_distance = np.median(np.abs(target.points[self.sampled]).max(axis=1))
        self.kernel("box_points").run(
            self.count,
            point_count=self.count,
            scan_points=points,
            scan_weights=weights,
            furthest=min(_FURTHEST * max(usual_distance, 1), float(np.finfo(np.float32).max)),
            boxes=boxes,
        )
        tree = bvh.build(runtime, bottom.real, boxes, np.array([0, self.count]))
        self.order = tree.shape.leaves
        self.arguments = {
            "point_count": self.count,
            "scan_points": points,
            "scan_normals": uploaded(target.normals),
            "scan_weights": weights,
            "scan_nodes": tree.nodes,
        }

        spacings = runtime.empty(self.count, bottom.real)
        self.spacings = spacings.base_data
        self.search("measure_spacings", self.count, self.order, **self.arguments, boxes=boxes, spacings=self.spacings)
        self.spacing = max(float(np.median(read(runtime, spacings)[self.sampled])), _LEAST_SPACING)
        self.kernel("box_sparse_points").run(
            self.count,
            point_count=self.count,
            spacings=self.spacings,
            least_spacing=_SPARSE * self.spacing,
            boxes=boxes,
        )
        self.sparse_nodes = bvh.build(runtime, bottom.real, boxes, np.array([0, self.count]), shape=tree.shape).nodes

    def search(self, name: str, count: int, order: cl.Buffer | None = None, /, **arguments: Any) -> None:
        """Launch a kernel that takes SLICE_PARAMETERS. `order` is that of all its queries, so they are one batch."""
        kernel = QueryKernel(self.kernel(name), arguments, self._runtime.tuning.point_slices)
        run_batch(self._runtime, kernel, range(count), order, wait=False)

    def kernel(self, name: str) -> Launcher:
        """A kernel of kernels/fit/pairs.cl, which includes those of scan.cl."""
        return self._kernel("fit/pairs.cl", name, NEIGHBOURS=_NEIGHBOURS)


def _sampled(target: Target) -> Indices:
    """Each point is as likely to be among them as its weight says."""
    count = len(target.points)
    if target.weights is None and count <= _MOST_SAMPLED:
        return np.arange(count)
    # One from each of many equal shares of the weight. The golden ratio places it there, in no step with a scan's rows.
    shares = np.arange(_MOST_SAMPLED)
    places = (shares + (shares + 1) * (5**0.5 - 1) / 2 % 1) / _MOST_SAMPLED
    if target.weights is None:
        return (places * count).astype(np.intp)
    weight_up_to = np.cumsum(target.weights)
    return np.searchsorted(weight_up_to, places * weight_up_to[-1])
