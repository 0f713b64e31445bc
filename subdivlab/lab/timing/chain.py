"""A chain of kernels in which each works out the next one's count, and four ways to run it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.source import packaged_file


class Chain:
    """Each of `links` launches adds 1 to the first so many of `values`, and leaves a sixteenth fewer to the next."""

    def __init__(self, device: Device, count: int, links: int) -> None:
        self.values = device.array(np.zeros(count, np.float32))
        self._device = device
        self._link = device.compile(packaged_file("lab/chain.cl")).link
        self._counts = [device.empty(1, np.int32) for _ in range(links)]
        with device.record() as self.recording:
            self.indirect()

    def direct(self) -> None:
        """The host knows each count beforehand, as it seldom can."""
        self._run(lambda count, written: count - count // 16)

    def indirect(self) -> None:
        """Each count stays on the device."""
        self._run(lambda count, written: written)

    def read_back(self) -> None:
        """The host waits for each count."""
        self._run(lambda count, written: self._device.read(written).item())

    def _run(self, next_count: Callable[[Any, Any], Any]) -> None:
        """`next_count` gives the next launch's count, from this one's and the array that it wrote."""
        limit = len(self.values)
        count = limit
        for written in self._counts:
            self._link(count, self.values, written, limit=limit)
            count = next_count(count, written)
