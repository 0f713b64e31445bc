"""Prefix sums on a device, which turn counts into the places where things go (kernels/compute/scan.cl)."""

import math
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type

_MOST_BLOCKS = 2048  # since each block adds up the totals of all those before it


def scan(runtime: Runtime, values: cla.Array) -> None:
    """Replace each row by the sum of the rows before it. So the last row, whose value is not read, gets the total.

    `values` is a whole array from `runtime.empty`, of shape (n + 1,), (n + 1, 2) or (n + 1, 4). A sum of integers
    that is too large becomes the largest integer of their type.
    """
    count = len(values) - 1
    row_shape = values.shape[1:]
    sum_blocks, scan_blocks = _kernels(runtime, values.dtype, row_shape)
    group = scan_blocks.group
    run_length = max(runtime.tuning.scan_run, divided_up(count, group * _MOST_BLOCKS))
    block_count = max(divided_up(count, group * run_length), 1)
    arguments = {"values": values.base_data, "count": count, "run_length": run_length}

    totals = None
    if block_count > 1:
        totals = runtime.memory.buffer(block_count * math.prod(row_shape) * values.dtype.itemsize)
        sum_blocks.run(block_count * group, **arguments, totals=totals)
    scan_blocks.run(block_count * group, **arguments, totals=totals)


@memoized
def _kernels(runtime: Runtime, dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> tuple[Launcher, Launcher]:
    """`sum_blocks` and `scan_blocks`, with work-groups of one size."""
    value = c_type(dtype) + "".join(map(str, row_shape))
    constants: dict[str, Constant] = {"VALUE": value, "IS_INTEGER": dtype.kind in "iu"}
    group = runtime.tuning.scan_group
    while True:
        sum_blocks = runtime.kernel("compute/scan.cl", "sum_blocks", group, **constants)
        scan_blocks = runtime.kernel("compute/scan.cl", "scan_blocks", group, **constants)
        if sum_blocks.group == scan_blocks.group:
            return sum_blocks, scan_blocks
        group = min(sum_blocks.group, scan_blocks.group)


def total_of(runtime: Runtime, scanned: cla.Array, row: int = -1) -> NDArray[Any]:
    """The sum of all rows of an array that was scanned, or of those before `row`. This waits for the device."""
    total = np.empty(scanned.shape[1:], scanned.dtype)
    row_bytes = math.prod(total.shape) * scanned.dtype.itemsize
    runtime.memory.read(total, scanned.base_data, (row % len(scanned)) * row_bytes)
    return total
