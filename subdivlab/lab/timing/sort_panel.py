"""A panel in which to step through the sorting network, and then to time the sort."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from ipywidgets import Button, IntRangeSlider, IntSlider, SelectMultiple
from numpy.typing import NDArray

from subdivlab.compute.network import network
from subdivlab.compute.selection import DeviceLike
from subdivlab.lab.timing.network import keys_after, plot_network
from subdivlab.lab.timing.panel import PlotImage, TimingPanel
from subdivlab.lab.timing.sweeps import Sweep, sweep_sort
from subdivlab.lab.timing.worker import Worker


class SortPanel(TimingPanel):
    """Steps through a small network, and times the sort by length and work-group. `sweep` is the latest timing."""

    def __init__(self, *, device: DeviceLike = None) -> None:
        super().__init__(device)
        self.sweep: Sweep | None = None
        self.network = PlotImage()
        self.plot = PlotImage()
        self._random = np.random.default_rng(0)

        slider: dict[str, Any] = {"continuous_update": False, "layout": {"width": "280px"}}
        length = self._add("length", IntSlider(16, min=2, max=32, description="Keys", **slider))
        step = self._add("step", IntSlider(description="Step", **slider))
        shuffle = self._add("shuffle", Button(description="Shuffle"))

        sizes = [("default", None)] + [(str(size), size) for size in (1, 4, 16, 64, 256)]
        menu = {"rows": len(sizes), "layout": {"width": "210px"}}
        bits = IntRangeSlider(value=(10, 18), min=4, max=24, description="log₂ length")
        work_groups = SelectMultiple(options=sizes, value=[None], description="Work-group", **menu)
        peers = SelectMultiple(options=["NumPy", "PyOpenCL"], value=["NumPy"], description="Beside", **menu)
        self._arrange(
            [length, step, shuffle],
            self.network,
            [self._setting("bits", bits), self._setting("work_groups", work_groups), self._setting("peers", peers)],
            self._run_row("Time the sort"),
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

    def _measure(self, worker: Worker) -> None:
        low, high = self.controls["bits"].value
        work_groups = self.controls["work_groups"].value or [None]
        peers = self.controls["peers"].value
        lengths = [2**bits for bits in range(low, high + 1)]
        sweep = partial(sweep_sort, lengths, work_groups=work_groups, peers=peers, device=self.device)
        self.sweep = worker.call(sweep, self._show_progress)
        self.plot.draw(self.sweep.plot)

    def _clear(self) -> None:
        self.sweep = None
        self.plot.clear()

    def _shuffle(self) -> None:
        self._unsorted = self._random.permutation(self.controls["length"].value)
        self.controls["step"].max = len(list(network(len(self._unsorted))))
        self._draw()

    def _draw(self) -> None:
        step = self.controls["step"].value
        self.network.draw(lambda ax: plot_network(ax=ax, keys=self._unsorted, step=step), height=4)
