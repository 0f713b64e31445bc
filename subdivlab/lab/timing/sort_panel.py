"""A panel in which to step through the sorting network, and then to time the sort."""

from __future__ import annotations

import numpy as np
from ipywidgets import Button, IntRangeSlider, IntSlider, SelectMultiple
from numpy.typing import NDArray

from subdivlab.compute.network import network
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.timing.network import keys_after, plot_network
from subdivlab.lab.timing.panel import Picture, TimingPanel
from subdivlab.lab.timing.sweep import Sweep
from subdivlab.lab.timing.sweeps import sweep_sort


class SortPanel(TimingPanel):
    """Steps through a small network, and times the sort by length and work-group. `sweep` is the latest timing."""

    def __init__(self, *, device: DeviceLike = None) -> None:
        super().__init__(device)
        self.sweep: Sweep | None = None
        self.network, self.plot = Picture(), Picture()
        self._random = np.random.default_rng(0)
        size = {"width": "280px"}
        length = self._add(
            "length", IntSlider(16, min=2, max=32, description="Keys", continuous_update=False, layout=size)
        )
        step = self._add("step", IntSlider(description="Step", continuous_update=False, layout=size))
        shuffle = self._add("shuffle", Button(description="Shuffle"))
        groups = [("default", None), *((str(4**power), 4**power) for power in range(5))]
        menu = {"rows": len(groups), "layout": {"width": "210px"}}
        self._arrange(
            [length, step, shuffle],
            self.network,
            [
                self._add("bits", IntRangeSlider(value=(10, 18), min=4, max=24, description="log₂ length")),
                self._add(
                    "work_groups", SelectMultiple(options=groups, value=[None], description="Work-group", **menu)
                ),
                self._add(
                    "peers",
                    SelectMultiple(options=["NumPy", "PyOpenCL"], value=["NumPy"], description="Beside", **menu),
                ),
            ],
            [self._button("run", "Time the sort", self.run), self.progress],
            self.message,
            self.plot,
        )
        self._shuffle()
        length.observe(lambda _: self._shuffle(), "value")
        shuffle.on_click(lambda _: self._shuffle())
        step.observe(lambda _: self._draw(), "value")

    @property
    def keys_shown(self) -> NDArray[np.int64]:
        """(keys,): those on the wires after the step shown."""
        return keys_after(self._unsorted, self.controls["step"].value)

    def run(self) -> None:
        """Time the sort and plot that, as the button does."""
        (low, high), groups, peers = (self.controls[name].value for name in ("bits", "work_groups", "peers"))
        lengths = [2**bits for bits in range(low, high + 1)]
        self.sweep = sweep_sort(
            lengths, work_groups=groups or [None], peers=peers, device=self.device, progress=self._show_progress
        )
        self.plot.draw(self.sweep.plot)

    def _shuffle(self) -> None:
        self._unsorted = self._random.permutation(self.controls["length"].value)
        self.controls["step"].max = len(list(network(len(self._unsorted))))
        self._draw()

    def _draw(self) -> None:
        self.network.draw(lambda ax: plot_network(ax=ax, keys=self._unsorted, step=self.controls["step"].value), 4)
