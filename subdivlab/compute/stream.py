"""A device's stream of commands. Every launch and transfer passes through here, so this is where profiles time them."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import pyopencl as cl

from subdivlab.compute import forks
from subdivlab.errors import TooLargeError

Size: TypeAlias = tuple[int, ...]
Enqueue: TypeAlias = Callable[[cl.CommandQueue, list[cl.Event] | None], cl.Event]  # takes the events to wait for

_TIMESTAMPS = cl.command_queue_properties.PROFILING_ENABLE


class Command(NamedTuple):
    """Something that a profile saw."""

    device: Any
    kind: str
    name: str
    sizes: dict[str, Any]
    clock: float  # the host's, just before
    timing: cl.Event | float  # the driver's event, or seconds on the host


# For each open profile, the list that collects its commands. While there is none, a command pays for one test.
open_profiles: dict[object, list[Command]] = {}


class Stream:
    """An in-order queue. `label` names it in errors, and `device` is what profiles report its commands under."""

    def __init__(self, queue: cl.CommandQueue, label: str, device: Any) -> None:
        self.label = label
        self.device = device
        self.context = queue.context
        self.handle: cl.Device = queue.device
        self.last_launch: cl.Event | None = None
        self._queue = queue

    @property
    def queue(self) -> cl.CommandQueue:
        """PyOpenCL's queue."""
        forks.refuse_if_inherited()
        return self._queue

    def launch(self, kernel: cl.Kernel, size: Size, group: Size | None) -> None:
        """Enqueue a kernel whose arguments are set."""
        try:
            if not open_profiles:
                self.last_launch = cl.enqueue_nd_range_kernel(self._queue, kernel, size, group)
                return

            def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
                return cl.enqueue_nd_range_kernel(queue, kernel, size, group, wait_for=after)

            self.last_launch = self._timed("kernel", kernel.function_name, enqueue, size=size, local=group)
        except cl.MemoryError as error:  # most drivers allocate a buffer when it is first used
            raise TooLargeError(f"{self.label} ran out of memory in the kernel {kernel.function_name}.") from error

    def transfer(self, name: str, nbytes: int, enqueue: Enqueue) -> cl.Event:
        """Enqueue an upload or a download."""
        if not open_profiles:
            return enqueue(self.queue, None)
        return self._timed("transfer", name, enqueue, bytes=nbytes)

    def report(self, kind: str, name: str, sizes: dict[str, Any], clock: float, timing: cl.Event | float) -> None:
        """Tell the open profiles of a command."""
        for commands in list(open_profiles.values()):
            commands.append(Command(self.device, kind, name, sizes, clock, timing))

    @cached_property
    def _timed_queue(self) -> cl.CommandQueue:
        if self._queue.properties & _TIMESTAMPS:
            return self._queue
        return cl.CommandQueue(self.context, self.handle, _TIMESTAMPS)

    def _timed(self, kind: str, name: str, enqueue: Enqueue, **sizes: Any) -> cl.Event:
        """Enqueue a command with timestamps.

        A queue has timestamps for life or not at all, and they slow each launch. So a profiled command runs on a
        second queue, tied into the first at both ends. Whatever else uses the first stays in order without knowing.
        """
        queue = self.queue
        timed_queue = self._timed_queue
        earlier = None
        if timed_queue is not queue:
            earlier = [cl.enqueue_marker(queue)]
            queue.flush()
        clock = time.perf_counter()
        event = enqueue(timed_queue, earlier)
        if timed_queue is not queue:
            timed_queue.flush()
            cl.enqueue_barrier(queue, wait_for=[event])
        self.report(kind, name, sizes, clock, event)
        return event
