"""A panel that times the ways of dispatching dependent kernels."""

from __future__ import annotations

from ipywidgets import IntRangeSlider, IntSlider

from subdivlab.compute.profile import profile
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.timing.chain import Chain
from subdivlab.lab.timing.panel import PlotImage, TimingPanel
from subdivlab.lab.timing.sweeps import Sweep, sweep_dispatch


class DispatchPanel(TimingPanel):
    """Times a chain of kernels that pass on a count, and shows the waits of reading it back. `sweep` is the latest."""

    def __init__(self, *, device: DeviceLike = None) -> None:
        super().__init__(device)
        self.sweep: Sweep | None = None
        self.plot = PlotImage()
        self.timeline = PlotImage()
        self._arrange(
            [
                self._add("links", IntSlider(20, min=1, max=100, description="Launches")),
                self._add("powers", IntRangeSlider(value=(2, 6), min=0, max=7, description="log₁₀ count")),
            ],
            [self._button("run", "Time the chain", self.run), self.progress],
            self.message,
            self.plot,
            self.timeline,
        )

    def run(self) -> None:
        """Time the chain and plot that, as the button does."""
        low, high = self.controls["powers"].value
        links = self.controls["links"].value
        counts = [10**power for power in range(low, high + 1)]
        self.sweep = sweep_dispatch(counts, links=links, device=self.device, progress=self._show_progress)
        self.plot.draw(self.sweep.plot)
        chain = Chain(self.device, counts[-1], links)
        with profile() as timings:
            chain.read_back()
        self.timeline.draw(timings.plot, height=1.8)
