"""Running queries in short launches, so that Ctrl+C is heard and no display's watchdog ends one.

One query can cost ten thousand times as much as another, and costly ones come together. So a launch takes runs of
queries from all over its batch (kernels/launches.cl), and its time foretells that of the next.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import Launcher
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import pack, struct

SECONDS = 0.2  # that a launch should take at most
SHARE = struct("Share", offset=np.int64, count=np.int64, run=np.int64, first=np.int64, stride=np.int64)


class Pass(NamedTuple):
    """A kernel that each query goes through, and its arguments after SHARE_PARAMETERS."""

    kernel: Launcher
    arguments: dict[str, Any]


def run_queries(
    runtime: Runtime, count: int, passes: Sequence[Pass], order_of: Callable[[range], cl.Buffer | None], *, wait: bool
) -> None:
    """Take `count` queries through each of `passes`. `order_of` gives the order within a batch of them.

    With `wait`, one launch at most is under way at any time, and each is sized by the time of the one before.
    """
    batch_size = runtime.tuning.query_batch
    for offset in range(0, count, batch_size):
        if wait and offset:
            runtime.synchronize()
        batch = range(offset, min(offset + batch_size, count))
        order = order_of(batch)
        for each in passes:
            _run_batch(runtime, each, batch, order, wait=wait)


def _run_batch(runtime: Runtime, work: Pass, batch: range, order: cl.Buffer | None, *, wait: bool) -> None:
    run = work.kernel.group  # neighbours that stay together
    per_unit = runtime.tuning.least_timed_queries if wait else runtime.tuning.untimed_queries
    least = runtime.limits.compute_units * per_unit // run
    most = least  # runs in the next launch
    pending = [range(-(-len(batch) // run))]
    while pending:
        runs = pending.pop()
        while len(runs) > most:
            pending.append(runs[1::2])
            runs = runs[::2]
        share = pack(SHARE, offset=batch.start, count=len(batch), run=run, first=runs.start, stride=runs.step)
        began = time.perf_counter()
        work.kernel.run(len(runs) * run, share=share, order=order, **work.arguments)
        if not pending:
            return
        if wait:
            runtime.synchronize()
            runs_per_second = len(runs) / max(time.perf_counter() - began, 1e-9)
            most = max(int(SECONDS * runs_per_second), least)
        else:
            # A driver may join what it holds back into one job, which the watchdog then times.
            runtime.stream.queue.flush()
