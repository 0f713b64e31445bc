"""What profiles and recordings hook into. While none is open, a command pays for one test of `watchers`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pyopencl as cl

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

Enqueue: TypeAlias = "Callable[[cl.CommandQueue, list[cl.Event] | None], cl.Event]"  # takes events to wait for


class Command(NamedTuple):
    """Something that a profile saw. `timing` is an OpenCL event, or seconds on the host."""

    device: Device
    kind: str
    name: str
    sizes: dict[str, Any]
    clock: float  # the host's, just before
    timing: cl.Event | float


class Watcher:
    """Collects every thread's commands for a profile or, given a device, one thread's launches for a recording."""

    def __init__(self, recorded: Device | None = None) -> None:
        self.key = recorded and (recorded, threading.get_ident())
        self.seen: list[Any] = []


watchers: list[Watcher] = []


def recordings(device: Device) -> list[Watcher]:
    """The recordings that this thread has open on `device`."""
    return [watcher for watcher in watchers.copy() if watcher.key == (device, threading.get_ident())]


def profiles() -> list[Watcher]:
    """The open profiles."""
    return [watcher for watcher in watchers.copy() if watcher.key is None]


def report(command: Command) -> None:
    """Tell the open profiles of a command."""
    for watcher in profiles():
        watcher.seen.append(command)


def submit(device: Device, kind: str, name: str, enqueue: Enqueue, **sizes: Any) -> cl.Event:
    """Enqueue a command in the device's order, with timestamps if a profile is open.

    A queue has timestamps for life or not at all, and they slow each launch. So a profiled command runs on a second
    queue, tied into the first at both ends. Whatever else uses `device.queue` stays in order without knowing.
    """
    queue = device.queue
    if not (watchers and profiles()):
        return enqueue(queue, None)
    timed, earlier = device.timed_queue, None
    if timed is not queue:
        earlier = [cl.enqueue_marker(queue)]
        queue.flush()
    clock = time.perf_counter()
    event = enqueue(timed, earlier)
    if timed is not queue:
        timed.flush()
        cl.enqueue_barrier(queue, wait_for=[event])
    report(Command(device, kind, name, sizes, clock, event))
    return event
