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
from subdivlab.compute.stream import Command, open_profiles
from subdivlab.text import counted, html_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NANOSECONDS = 1e9  # in a second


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
        self._commands = commands  # that are not yet events. The streams add to this list
        self._began = time.perf_counter()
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
        commands = self._commands.copy()
        if not commands:
            return
        forks.refuse_if_inherited()
        del self._commands[: len(commands)]
        self._origins = self._estimated_origins(commands) | self._origins
        self._events += [self._event(command) for command in commands]

    def _estimated_origins(self, commands: list[Command]) -> dict[Device, int]:
        """Wait for the commands, and tell from them what each device's clock read when the profile began."""
        origins: dict[Device, int] = {}
        for command in commands:
            if isinstance(command.timing, float):
                continue
            command.timing.wait()
            estimate = command.timing.profile.queued - round((command.clock - self._began) * _NANOSECONDS)
            # A command is queued after the host reads its clock, so the earliest estimate is the best.
            origins[command.device] = min(estimate, origins.get(command.device, estimate))
        return origins

    def _event(self, command: Command) -> Event:
        if isinstance(command.timing, float):
            queued = start = command.clock - self._began
            end = start + command.timing
        else:
            origin = self._origins[command.device]
            stamps = command.timing.profile
            start = (stamps.start - origin) / _NANOSECONDS
            end = (stamps.end - origin) / _NANOSECONDS
            queued = min((stamps.queued - origin) / _NANOSECONDS, start)
        return Event(command.name, command.kind, command.device, queued, start, end, **command.sizes)


@contextmanager
def profile() -> Iterator[Profile]:
    """Time every launch, transfer and compile that subdivlab makes in the block, on any device and in any thread.

    >>> import subdivlab as sl
    >>> with sl.profile() as timings:
    ...     _ = sl.bitonic_sort([3, 1, 2])
    >>> list(timings.totals("kernel"))
    ['local_sort']
    """
    commands: list[Command] = []
    result = Profile(commands)
    open_profiles[result] = commands
    try:
        yield result
    finally:
        del open_profiles[result]
    result._settle()
