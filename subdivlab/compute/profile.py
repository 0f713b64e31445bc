"""Timing every launch, transfer and compile."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from subdivlab.compute import forks
from subdivlab.compute.device import Device
from subdivlab.compute.watch import Command, Watcher, watchers
from subdivlab.errors import DeviceError
from subdivlab.text import counted, html_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Event:
    """One launch, transfer or compile. Times are seconds since the profile began."""

    name: str
    kind: str  # "kernel", "transfer" or "compile"
    device: Device
    queued: float
    start: float
    end: float
    size: tuple[int, ...] | None = None  # a kernel's work-items
    local: tuple[int, ...] | None = None  # its work-group, unless the driver chose it
    bytes: int | None = None  # of a transfer

    @property
    def seconds(self) -> float:
        """How long it ran."""
        return self.end - self.start


class Profile:
    """What ran inside `with subdivlab.profile()`."""

    def __init__(self, commands: list[Command]) -> None:
        self._commands, self._began = commands, time.perf_counter()
        self._events: list[Event] = []
        self._origins: dict[Device, int] = {}  # each device's clock when the profile began, in nanoseconds

    @property
    def events(self) -> list[Event]:
        """Everything so far, in the order in which it was asked for. This waits until it has run."""
        self._settle()
        return list(self._events)

    def totals(self, kind: str | None = "kernel") -> dict[str, float]:
        """Seconds by name, largest first, for one kind of event or with None for all."""
        seconds: dict[str, float] = {}
        for event in self.events:
            if kind in (None, event.kind):
                seconds[event.name] = seconds.get(event.name, 0) + event.seconds
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a timeline of the events, and return its Axes."""
        from subdivlab.lab.timing.profiles import plot_timeline

        return plot_timeline(self, ax=ax)

    def __repr__(self) -> str:
        kinds = Counter(event.kind for event in self.events)
        return f"<Profile: {', '.join(counted(count, kind) for kind, count in kinds.items()) or 'nothing ran'}>"

    def _repr_html_(self) -> str:
        counts = Counter((event.kind, event.name) for event in self.events)
        rows = {
            f"{kind}: {name}": f"{seconds * 1e3:.3f} ms in {counted(counts[kind, name], 'call')}"
            for kind in ("kernel", "transfer", "compile")
            for name, seconds in self.totals(kind).items()
        }
        return html_table("Profile", rows)

    def _settle(self) -> None:
        """Turn commands into events, which lets go of OpenCL's."""
        commands = self._commands[:]
        if commands and forks.inherited():
            raise DeviceError(forks.ADVICE)
        del self._commands[: len(commands)]
        origins: dict[Device, list[int]] = {}
        for device, _, _, _, clock, timing in commands:
            if not isinstance(timing, float):
                timing.wait()
                origins.setdefault(device, []).append(timing.profile.queued - round((clock - self._began) * 1e9))
        # A command is queued after the host reads its clock, so the earliest estimate is the best.
        self._origins = {device: min(estimates) for device, estimates in origins.items()} | self._origins
        for device, kind, name, sizes, clock, timing in commands:
            if isinstance(timing, float):
                queued, start, end = (clock - self._began + later for later in (0, 0, timing))
            else:
                stamps = timing.profile.queued, timing.profile.start, timing.profile.end
                queued, start, end = ((stamp - self._origins[device]) / 1e9 for stamp in stamps)
            self._events.append(Event(name, kind, device, min(queued, start), start, end, **sizes))


@contextmanager
def profile() -> Iterator[Profile]:
    """Time every launch, transfer and compile that subdivlab makes in the block, on any device and in any thread.

    >>> import subdivlab as sl
    >>> with sl.profile() as timings:
    ...     _ = sl.bitonic_sort([3, 1, 2])
    >>> list(timings.totals("kernel"))
    ['local_sort']
    """
    watcher = Watcher()
    result = Profile(watcher.seen)
    watchers.append(watcher)
    try:
        yield result
    finally:
        watchers.remove(watcher)
    result._settle()
