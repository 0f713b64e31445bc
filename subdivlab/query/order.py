"""The order in which queries run. Those that follow each other should meet the same cells, which are then in cache."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.sort import bitonic_sort
from subdivlab.query.batches import ABSENT, Input
from subdivlab.query.forest import Forest

SORTED = range(1 << 14, 1 << 31)  # fewer queries share too little, and places in the order are int32


class Curve(NamedTuple):
    """A curve through the box `bounds`, and the points or rays of the type `given` to sort along it."""

    forest: Forest
    bounds: cl.Buffer
    anchor: cl.Buffer | None  # that the box is relative to
    given: np.dtype[Any]
    origins: Input
    directions: Input = ABSENT

    def order_of(self, batch: range) -> cl.Buffer | None:
        """The places of a batch's queries in it, as they lie along the curve. None leaves them as they are."""
        count = len(batch)
        if count not in SORTED:
            return None
        device = self.forest.device
        keys, order = device.empty(count, np.uint32), device.empty(count, np.int32)
        inputs = self.origins.from_query(batch.start), self.directions.from_query(batch.start)
        views = [part for buffer, *layout in inputs for part in (buffer, *map(np.int64, layout))]
        kernel = device.program("nodes", "precision", "order", **self.forest.types(self.given)).query_keys
        kernel.over(count, self.bounds, self.anchor, np.int64(count), *views, keys.base_data, order.base_data)
        return bitonic_sort(keys, order, device=device)[1].base_data
