"""Timing several ways of doing a job, each at several sizes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator
from numpy.typing import NDArray
from tqdm.auto import tqdm

from subdivlab.compute.counts import whole_number
from subdivlab.compute.device import Device
from subdivlab.lab.timing.axes import axes, set_titles

Ways: TypeAlias = Mapping[str, Callable[[], object]]
Progress: TypeAlias = "bool | Callable[[float], None]"  # a bar if it takes long, none, or a function of the part done


@dataclass(frozen=True)
class Sweep:
    """Wall-clock times of calls, each until the device is idle."""

    title: str
    label: str  # of the sizes, with their unit
    sizes: NDArray[np.int64]
    seconds: dict[str, NDArray[np.float64]]  # (sizes, repeats) for each way; NaN where it does not apply
    warm_up: float  # what first calls took beyond the others, which is mostly compiling
    as_bandwidth: bool = False  # the sizes are bytes, to be plotted per second
    log_sizes: bool = True

    def plot(self, ax: Axes | None = None) -> Axes:
        """A line through the medians of each way, in a band from its fastest repeat to its slowest."""
        ax = axes(ax)
        for name, seconds in self.seconds.items():
            known = ~np.isnan(seconds[:, 0])
            values = self.sizes[:, None] / seconds / 1e9 if self.as_bandwidth else seconds * 1e3
            low, middle, high = np.percentile(values[known], [0, 50, 100], axis=1)
            (line,) = ax.plot(self.sizes[known], middle, "o-", markersize=3.5, label=name)
            ax.fill_between(self.sizes[known], low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        quantity = "written (GB/s)" if self.as_bandwidth else "time (ms)"
        ax.set(xlabel=self.label, ylabel=f"{quantity}, median and range", yscale="log")
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(FuncFormatter(lambda value, _: _minor_label(ax, value)))
        if self.log_sizes:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.grid(color="0.92")
        ax.legend(frameon=False, fontsize="small")
        set_titles(ax, self.title, self.warm_up, "compiling and warm-up")
        return ax

    def __repr__(self) -> str:
        return f"<Sweep: {self.title}, {len(self.sizes)} sizes of {', '.join(self.seconds)}>"


def repeated(call: Callable[[], object], device: Device, repeats: int) -> tuple[NDArray[np.float64], float]:
    """The seconds of each repeat after a first call, and how much longer that one took."""
    times = np.empty(1 + repeats)
    device.synchronize()
    for index in range(len(times)):
        began = time.perf_counter()
        call()
        device.synchronize()
        times[index] = time.perf_counter() - began
    return times[1:], max(times[0] - np.median(times[1:]), 0)


def measure(
    title: str,
    label: str,
    sizes: Iterable[int],
    ways: Callable[[int], Ways],
    device: Device,
    repeats: int,
    progress: Progress,
    **style: Any,
) -> Sweep:
    """Time each of `ways(size)` at each size."""
    least, repeats = int(style.get("log_sizes", True)), whole_number(repeats, "repeats", least=1)
    listed = sorted(whole_number(size, f"Each of the {label}", least) for size in sizes)
    if not listed:
        raise ValueError("A sweep needs at least one size.")
    seconds: dict[str, NDArray[np.float64]] = {}
    warm_up = 0.0
    for row, size in enumerate(tqdm(listed, desc=title, leave=False, delay=1) if progress is True else listed):
        for name, call in ways(size).items():
            times, first = repeated(call, device, repeats)
            seconds.setdefault(name, np.full((len(listed), repeats), np.nan))[row] = times
            warm_up += first
        if callable(progress):
            progress((row + 1) / len(listed))
    return Sweep(title, label, np.array(listed), seconds, warm_up, **style)


def _minor_label(ax: Axes, value: float) -> str:
    """Label the twos and fives of an axis that spans few powers of ten."""
    low, high = ax.get_ylim()
    return f"{value:g}" if high < 3 * low or (high < 100 * low and f"{value:e}"[0] in "25") else ""
