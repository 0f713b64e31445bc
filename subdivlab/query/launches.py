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

from subdivlab.compute.device import Device
from subdivlab.compute.program import Kernel
from subdivlab.refine.tables import as_struct

SECONDS = 0.2  # that a launch should take at most


class Sizes(NamedTuple):
    """Numbers of queries that suit a kind of device."""

    run: int  # neighbours that stay together, in one work-group. Queries take very different times, so they are few
    least: int  # in a timed launch, for each compute unit: just enough to keep it busy
    untimed: int  # in a launch that the host does not wait for, for each compute unit
    batch: int  # that are sorted at once


ON_CPU = Sizes(run=16, least=16, untimed=1 << 16, batch=1 << 21)
ON_GPU = Sizes(run=64, least=512, untimed=2048, batch=1 << 24)


class Pass(NamedTuple):
    """A kernel that each query goes through, and its arguments after SHARE_PARAMETERS."""

    kernel: Kernel
    arguments: tuple[Any, ...]


def run_queries(
    device: Device, count: int, passes: Sequence[Pass], order_of: Callable[[range], cl.Buffer | None], *, wait: bool
) -> None:
    """Take `count` queries through each of `passes`. `order_of` gives the order within a batch of them.

    With `wait`, one launch at most is under way at any time, and each is sized by the time of the one before.
    """
    sizes = ON_CPU if device.kind == "cpu" else ON_GPU
    for offset in range(0, count, sizes.batch):
        if wait and offset:
            device.synchronize()
        batch = range(offset, min(offset + sizes.batch, count))
        order = order_of(batch)
        for each in passes:
            _run_batch(device, sizes, each, batch, order, wait=wait)


def _run_batch(device: Device, sizes: Sizes, work: Pass, batch: range, order: cl.Buffer | None, *, wait: bool) -> None:
    least = device.limits.compute_units * (sizes.least if wait else sizes.untimed) // sizes.run
    most = least  # runs in the next launch
    pending = [range(-(-len(batch) // sizes.run))]
    while pending:
        runs = pending.pop()
        while len(runs) > most:
            pending.append(runs[1::2])
            runs = runs[::2]
        share = as_struct([batch.start, len(batch), sizes.run, runs.start, runs.step], np.int64)
        began = time.perf_counter()
        work.kernel.over(len(runs) * sizes.run, share, order, *work.arguments, group=sizes.run)
        if not pending:
            return
        if wait:
            device.synchronize()
            runs_per_second = len(runs) / max(time.perf_counter() - began, 1e-9)
            most = max(int(SECONDS * runs_per_second), least)
        else:
            device.queue.flush()  # a driver may join what it holds back into one job, which the watchdog then times
