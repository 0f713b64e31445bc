"""Steps that run again and again, with their arguments set beforehand. A GPU waits for Python between small ones."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.errors import TooLargeError
from subdivlab.refine.steps import Step


class Replay:
    """Steps from the start of one buffer to the start of another. Levels in between lie in a third, at `starts`."""

    def __init__(self, device: Device, steps: Sequence[Step], starts: Sequence[np.int64], frames: int) -> None:
        self._device, self._lock, self._launches = device, threading.Lock(), []
        self._spare = frames * max(step.spare for step in steps)
        places = [(0, np.int64(0)), *((1, start) for start in starts), (2, np.int64(0))]
        for step, (source, source_start), (target, target_start) in zip(steps, places, places[1:], strict=False):
            for kernel, items, local, arguments in step.launches:
                bound = kernel.bound(*arguments, None, source_start, None, target_start, *[None] * bool(step.spare))
                first = len(arguments)
                uses = [(first, source), (first + 2, target), (first + 4, 3)][: 2 + bool(step.spare)]
                self._launches.append((bound, (items, frames), local, uses))

    def run(self, source: cl.Buffer, scratch: cl.Buffer | None, target: cl.Buffer) -> None:
        """Enqueue the steps. Profiles and recordings do not see this."""
        device, queue, enqueue = self._device, self._device.queue, cl.enqueue_nd_range_kernel
        buffers = source, scratch, target, self._spare and device.memory.buffer(self._spare)
        with self._lock:
            try:
                for kernel, size, local, uses in self._launches:
                    for position, buffer in uses:
                        kernel.set_arg(position, buffers[buffer])
                    device.last_event = enqueue(queue, kernel, size, local)
            except cl.MemoryError as error:
                raise TooLargeError(f"{device.label} ran out of memory while subdividing.") from error
