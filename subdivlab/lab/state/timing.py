"""Where the time of an update went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from subdivlab.compute.profile import profile


class Timing(NamedTuple):
    """Seconds. What `total` has beyond the other three is work on the host."""

    total: float
    compile: float
    kernels: float
    transfer: float


@contextmanager
def timed() -> Iterator[list[Timing]]:
    """A list that holds one Timing once the block has ended."""
    result: list[Timing] = []
    start = time.perf_counter()
    with profile() as commands:
        yield result
    total, events = time.perf_counter() - start, commands.events
    parts = (sum(event.seconds for event in events if event.kind == kind) for kind in ("compile", "kernel", "transfer"))
    result.append(Timing(total, *parts))
