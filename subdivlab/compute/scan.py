"""Prefix sums on a device, which turn counts into the places where things go (kernels/compute/scan.cl)."""

import math
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type


def scan(runtime: Runtime, values: cla.Array) -> None:
    """Replace each row by the sum of the rows before it. So the last row, whose value is not read, gets the total.

    `values` is a whole array from `runtime.empty`, of shape (n + 1,), (n + 1, 2) or (n + 1, 4). A sum of integers
    that is too large becomes the largest integer of their type.
    """
    count = len(values) - 1
    row_shape = values.shape[1:]
    tuning = runtime.tuning
    value = c_type(values.dtype) + "".join(map(str, row_shape))
    constants: dict[str, Constant] = {"VALUE": value, "IS_INTEGER": values.dtype.kind in "iu"}
    arguments = {"values": values.base_data, "count": count, "run_length": tuning.scan_run}

    run_count = max(divided_up(count, tuning.scan_run), 1)
    offsets = None
    if run_count > 1:
        totals = runtime.empty((run_count + 1, *row_shape), values.dtype)
        sum_runs = runtime.kernel("compute/scan.cl", "sum_runs", tuning.scan_group, **constants)
        sum_runs.run(run_count, **arguments, totals=totals.base_data)
        scan(runtime, totals)
        offsets = totals.base_data
    spread_runs = runtime.kernel("compute/scan.cl", "spread_runs", tuning.scan_group, **constants)
    spread_runs.run(run_count, **arguments, offsets=offsets)


def total_of(runtime: Runtime, scanned: cla.Array, row: int = -1) -> NDArray[Any]:
    """The sum of all rows of an array that was scanned, or of those before `row`. This waits for the device."""
    total = np.empty(scanned.shape[1:], scanned.dtype)
    row_bytes = math.prod(total.shape) * scanned.dtype.itemsize
    runtime.memory.read(total, scanned.base_data, (row % len(scanned)) * row_bytes)
    return total
