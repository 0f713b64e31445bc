"""The order in which queries run. Those that follow each other should meet the same cells, which are then in cache."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from subdivlab.compute.rows import c_type
from subdivlab.compute.sort import bitonic_sort
from subdivlab.query.batches import ABSENT, Input
from subdivlab.query.forest import Forest

SORTED = range(1 << 14, 1 << 26)  # fewer queries share too little, and more would need much memory


def coherent_order(
    forest: Forest, bounds: cl.Buffer, count: int, origins: Input, directions: Input = ABSENT
) -> cl.Buffer | None:
    """The numbers of points or rays, along a curve through the box `bounds`. None leaves them as they are."""
    if count not in SORTED:
        return None
    device = forest.device
    keys, order = device.empty(count, np.uint32), device.empty(count, np.int32)
    views = [part for buffer, *layout in (origins, directions) for part in (buffer, *map(np.int64, layout))]
    kernel = device.program("nodes", "order", REAL=c_type(forest.dtype)).query_keys
    kernel.over(count, bounds, np.int64(count), *views, keys.base_data, order.base_data)
    return bitonic_sort(keys, order, device=device)[1].base_data
