"""The order in which queries run (kernels/query/order.cl).

Those that follow each other should meet the same cells, which are then in cache. No result depends on the order.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.sort import sort
from subdivlab.query.batches import NO_INPUT, StridedInput
from subdivlab.query.bottom_level import BottomLevel

# The sizes of the batches that are sorted. Smaller ones share too little, and the order is stored as int32.
SORTED = range(2**14, 2**31)


class MortonOrder(NamedTuple):
    """Points or rays of the type `given`, to be sorted along a Morton curve through the box `bounds`."""

    bottom: BottomLevel
    bounds: cl.Buffer
    anchor: cl.Buffer | None  # that the box is relative to
    given: np.dtype[Any]
    origins: StridedInput
    directions: StridedInput = NO_INPUT

    def of_batch(self, batch: range) -> cl.Buffer | None:
        """The queries of a batch, counted from its start, as they lie along the curve. None leaves them as they are."""
        count = len(batch)
        runtime = self.bottom.runtime
        are_rays = self.directions is not NO_INPUT
        least_cells = runtime.tuning.least_cells_to_sort_rays if are_rays else runtime.tuning.least_cells_to_sort_points
        if count not in SORTED or self.bottom.leaf_count < least_cells:
            return None
        keys = runtime.empty(count, np.uint32)
        order = runtime.empty(count, np.int32)
        runtime.kernel("query/order.cl", "query_keys", **self.bottom.types(self.given)).run(
            count,
            bounds=self.bounds,
            anchor=self.anchor,
            batch_start=batch.start,
            batch_size=count,
            **self.origins.named("origins"),
            **self.directions.named("directions"),
            keys=keys.base_data,
            order=order.base_data,
        )
        _, order = sort(runtime, keys, order, plain=True)
        return order.base_data
