"""A panel that times the ways of dispatching dependent kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ipywidgets import IntRangeSlider, IntSlider

from subdivlab.compute.device import Device
from subdivlab.compute.profile import Profile, profile
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.timing.chain import Chain
from subdivlab.lab.timing.panel import PlotImage, TimingPanel
from subdivlab.lab.timing.sweeps import Sweep, sweep_dispatch
from subdivlab.lab.timing.worker import Worker


class DispatchPanel(TimingPanel):
    """Times a chain of kernels that pass on a count, and shows the waits of reading it back. `sweep` is the latest."""

    def __init__(self, *, device: DeviceLike = None) -> None:
        super().__init__(device)
        self.sweep: Sweep | None = None
        self.plot = PlotImage()
        self.timeline = PlotImage()
        self._arrange(
            [
                self._setting("links", IntSlider(20, min=1, max=100, description="Launches")),
                self._setting("powers", IntRangeSlider(value=(2, 6), min=0, max=7, description="log₁₀ count")),
            ],
            self._run_row("Time the chain"),
            self.message,
            self.plot,
            self.timeline,
        )

    def _measure(self, worker: Worker) -> None:
        low, high = self.controls["powers"].value
        counts = [10**power for power in range(low, high + 1)]
        timing = partial(_timed_chains, counts, self.controls["links"].value, self.device)
        self.sweep, timeline = worker.call(timing, self._show_progress)
        self.plot.draw(self.sweep.plot)
        self.timeline.draw(timeline.plot, height=2)

    def _clear(self) -> None:
        self.sweep = None
        self.plot.clear()
        self.timeline.clear()


def _timed_chains(
    counts: list[int], links: int, device: Device, progress: Callable[[float], None]
) -> tuple[Sweep, Profile]:
    """The sweep, and a profile of reading back at the last count."""
    sweep = sweep_dispatch(counts, links=links, device=device, progress=progress)
    chain = Chain(device, counts[-1], links)
    with profile() as timeline:
        chain.read_back()
    return sweep, timeline
