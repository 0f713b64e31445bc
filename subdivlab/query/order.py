"""The order in which queries run. Those that follow each other should meet the same cells, which are then in cache."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.sort import sort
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
        runtime = self.forest.runtime
        keys, order = runtime.empty(count, np.uint32), runtime.empty(count, np.int32)
        origins, directions = self.origins.from_query(batch.start), self.directions.from_query(batch.start)
        runtime.kernel("query/order.cl", "query_keys", **self.forest.types(self.given)).run(
            count,
            bounds=self.bounds,
            anchor=self.anchor,
            count=count,
            origins=origins.buffer,
            origin_start=origins.start,
            origin_step=origins.step,
            directions=directions.buffer,
            direction_start=directions.start,
            direction_step=directions.step,
            keys=keys.base_data,
            order=order.base_data,
        )
        _, order = sort(runtime, keys, order)
        return order.base_data
