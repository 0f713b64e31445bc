"""Running queries in short launches, so that Ctrl+C is heard and no display's watchdog ends one.

One query can cost ten thousand times as much as another, and costly ones come together. So a launch takes a slice
of its batch: runs of neighbours from all over it (kernels/query/slices.cl). Its time then foretells that of the next.

The first slice is small, and each one after it has at most as many runs as all before it. So a cluster of costly
queries that the earlier slices have missed puts only one run into the next.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import pack, struct
from subdivlab.compute.tuning import SliceTuning

LAUNCH_SECONDS = 0.2  # that a launch should take at most
_SHORTEST_SECONDS = 1e-9  # in place of a time that the clock is too coarse to show

SLICE = struct(
    "Slice", batch_start=np.int64, batch_size=np.int64, run_length=np.int64, first_run=np.int64, run_step=np.int64
)


class QueryKernel(NamedTuple):
    """A kernel that each query goes through, its arguments after SLICE_PARAMETERS, and how to slice its work."""

    launcher: Launcher
    arguments: dict[str, Any]
    slicing: SliceTuning


def run_queries(
    runtime: Runtime,
    count: int,
    kernels: Sequence[QueryKernel],
    order_of: Callable[[range], cl.Buffer | None],
    *,
    wait: bool,
) -> None:
    """Take `count` queries through each of `kernels`. `order_of` gives the order within a batch of them.

    With `wait`, one launch at most is under way at any time, and each is sized by the time of the one before.
    """
    batch_size = runtime.tuning.query_batch
    for start in range(0, count, batch_size):
        if wait and start > 0:
            runtime.synchronize()
        batch = range(start, min(start + batch_size, count))
        order = order_of(batch)
        for kernel in kernels:
            run_batch(runtime, kernel, batch, order, wait=wait)


def run_batch(runtime: Runtime, kernel: QueryKernel, batch: range, order: cl.Buffer | None, *, wait: bool) -> None:
    """Take one batch of queries through a kernel, in slices."""
    run_length = max(kernel.slicing.run_length, kernel.launcher.group)  # so that a run is whole work-groups
    queries_per_unit = kernel.slicing.least_timed if wait else kernel.slicing.untimed
    least_runs = max(runtime.limits.compute_units * queries_per_unit // run_length, 1)
    allowed_runs = least_runs
    waiting = [range(divided_up(len(batch), run_length))]  # slices, as ranges of runs
    while True:
        runs = _next_slice(waiting, allowed_runs)
        began = time.perf_counter()
        _launch(kernel, batch, order, runs, run_length)
        if not waiting:
            return
        if wait:
            runtime.synchronize()
            runs_per_second = len(runs) / max(time.perf_counter() - began, _SHORTEST_SECONDS)
            allowed_runs = max(int(LAUNCH_SECONDS * runs_per_second), least_runs)
        else:
            # A driver may join the launches that it holds back into one, which the watchdog then times.
            runtime.stream.queue.flush()


def _next_slice(waiting: list[range], allowed_runs: int) -> range:
    """Take the last slice that is `waiting`. While it is too large, every second run of it is put back."""
    runs = waiting.pop()
    while len(runs) > allowed_runs:
        waiting.append(runs[1::2])
        runs = runs[::2]
    return runs


def _launch(kernel: QueryKernel, batch: range, order: cl.Buffer | None, runs: range, run_length: int) -> None:
    packed = pack(
        SLICE,
        batch_start=batch.start,
        batch_size=len(batch),
        run_length=run_length,
        first_run=runs.start,
        run_step=runs.step,
    )
    kernel.launcher.run(len(runs) * run_length, slice=packed, order=order, **kernel.arguments)
