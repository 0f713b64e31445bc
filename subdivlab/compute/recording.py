"""Sequences of launches, recorded once and replayed."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING

import pyopencl as cl

from subdivlab.compute.watch import Watcher, watchers
from subdivlab.errors import DeviceError
from subdivlab.text import counted

if TYPE_CHECKING:
    from subdivlab.compute.device import Device


class Recording:
    """The launches of a `with device.record()` block. It keeps their buffers alive, temporary ones included."""

    def __init__(self, device: Device) -> None:
        self._device, self._watcher = device, Watcher(device)
        self._bound: list[tuple[cl.Kernel, tuple[int, ...], tuple[int, ...] | None]] | None = None

    def __enter__(self) -> Recording:
        self._watcher, self._bound = Watcher(self._device), None
        watchers.append(self._watcher)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        watchers.remove(self._watcher)
        if error is None:
            self._bound = [(kernel.bound(*rest), size, local) for kernel, size, local, rest in self._watcher.seen]

    def replay(self) -> None:
        """Enqueue the launches again, on the same arrays with whatever they now hold. This does not wait."""
        if self._bound is None:
            raise DeviceError("A recording can be replayed only after its block has ended without an error.")
        if watchers:
            for kernel, size, local, arguments in self._watcher.seen:
                kernel.launch(size, local, *arguments)
            return
        device, queue, enqueue = self._device, self._device.queue, cl.enqueue_nd_range_kernel
        for kernel, size, local in self._bound:
            device.last_event = enqueue(queue, kernel, size, local)

    def __len__(self) -> int:
        return len(self._watcher.seen)

    def __repr__(self) -> str:
        return f"<Recording of {counted(len(self), 'launch', 'launches')}>"
