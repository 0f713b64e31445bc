"""Timing several ways of doing a job, each at several sizes.

Each `sweep_` function keeps its data on the device, and returns a `Sweep`, whose `plot(ax)` draws it.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator
from numpy.typing import NDArray
from pyopencl.bitonic_sort import BitonicSort
from tqdm.auto import tqdm

from subdivlab.checks import whole_number
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.compute.sort import bitonic_sort
from subdivlab.lab.timing.axes import set_titles, styled_axes
from subdivlab.lab.timing.chain import Chain
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner

_BYTE_COUNTS = tuple(4**power for power in range(6, 14))

Ways: TypeAlias = Mapping[str, Callable[[], object]]  # ways of doing one job, by name
# True shows a bar if a sweep takes long, and False none. A function is called with the share that is done.
Progress: TypeAlias = bool | Callable[[float], None]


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
    device: str = ""  # its label

    def plot(self, ax: Axes | None = None) -> Axes:
        """A line through the medians of each way, in a band from its fastest repeat to its slowest."""
        ax = styled_axes(ax)
        for name, seconds in self.seconds.items():
            known = ~np.isnan(seconds[:, 0])
            values = self.sizes[:, None] / seconds / 1e9 if self.as_bandwidth else seconds * 1e3
            low, middle, high = np.percentile(values[known], [0, 50, 100], axis=1)
            (line,) = ax.plot(self.sizes[known], middle, "o-", markersize=3.5, label=name)
            ax.fill_between(self.sizes[known], low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        quantity = "written (GB/s)" if self.as_bandwidth else "time (ms)"
        ax.set(xlabel=self.label, ylabel=f"{quantity}, median and range", yscale="log")
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(
            FuncFormatter(lambda value, _: f"{value:g}" if _has_label(ax.yaxis, value) else "")
        )
        if self.log_sizes:
            ax.set_xscale("log")
            prefixed = EngFormatter(sep="")
            ax.xaxis.set_major_formatter(prefixed)
            ax.xaxis.set_minor_formatter(lambda value, _: prefixed(value) if _has_label(ax.xaxis, value) else "")
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.grid(color="0.92")
        ax.legend(frameon=False, fontsize="small")
        set_titles(ax, self.title, self.device, self.warm_up, "compiling and warm-up")
        return ax

    def __repr__(self) -> str:
        return f"<Sweep: {self.title}, {len(self.sizes)} sizes of {', '.join(self.seconds)}>"


def _time_repeats(call: Callable[[], object], device: Device, repeats: int) -> tuple[NDArray[np.float64], float]:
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
    *,
    as_bandwidth: bool = False,
    log_sizes: bool = True,
) -> Sweep:
    """Time each of `ways(size)` at each size."""
    least = 1 if log_sizes else 0
    repeats = whole_number(repeats, "repeats", least=1)
    listed = sorted(whole_number(size, f"Each of the {label}", least) for size in sizes)
    if not listed:
        raise ValueError("A sweep needs at least one size.")
    seconds: dict[str, NDArray[np.float64]] = {}
    warm_up = 0.0
    sizes_to_time = tqdm(listed, desc=title, leave=False, delay=1) if progress is True else listed
    for row, size in enumerate(sizes_to_time):
        for name, call in ways(size).items():
            times, extra = _time_repeats(call, device, repeats)
            if name not in seconds:
                seconds[name] = np.full((len(listed), repeats), np.nan)
            seconds[name][row] = times
            warm_up += extra
        if callable(progress):
            progress((row + 1) / len(listed))
    return Sweep(title, label, np.array(listed), seconds, warm_up, as_bandwidth, log_sizes, device.label)


def _has_label(axis: Axis, value: float) -> bool:
    """Label all minor ticks of a short log axis, the twos and fives of a middling one, and none of a long one."""
    low, high = axis.get_view_interval()
    first_digit = f"{value:e}"[0]
    return bool(high < 3 * low or (high < 100 * low and first_digit in "25"))


def sweep_sort(
    lengths: Iterable[int] = (2**10, 2**12, 2**14, 2**16, 2**18),
    *,
    work_groups: Iterable[int | None] = (None,),
    peers: Iterable[str] = ("NumPy", "PyOpenCL"),
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """Sorting float32 keys with int32 values, with each work-group size (None is the default), beside the peers.

    PyOpenCL's sort takes only powers of two, and compiles many programs for each length.
    """
    chosen = choose_device(device)
    groups = list(work_groups)
    wanted = set(peers)
    unknown = wanted - {"NumPy", "PyOpenCL"}
    if unknown:
        raise ValueError(f'peers may hold "NumPy" and "PyOpenCL", not {sorted(unknown)}.')

    def ways(length: int) -> Ways:
        keys = np.random.default_rng(0).random(length, np.float32)
        values = np.arange(length, dtype=np.int32)
        sort = partial(bitonic_sort, chosen.array(keys), chosen.array(values), device=chosen)
        found: dict[str, Callable[[], object]] = {}
        for group in groups:
            name = "subdivlab" if group is None else f"work-group of {group}"
            found[name] = partial(sort, work_group=group)
        if "NumPy" in wanted:
            found["NumPy, on the host"] = partial(_sort_with_numpy, keys, values)
        is_power_of_two = length.bit_count() == 1
        if "PyOpenCL" in wanted and is_power_of_two and length > 1:  # it hangs on a length of 1
            found["PyOpenCL"] = partial(BitonicSort(chosen.context), chosen.array(keys), chosen.array(values))
        return found

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return measure("Sorting", "length (pairs)", lengths, ways, chosen, repeats, progress)


def sweep_dispatch(
    counts: Iterable[int] = (10**2, 10**3, 10**4, 10**5, 10**6),
    *,
    links: int = 20,
    device: DeviceLike = None,
    repeats: int = 15,
    progress: Progress = True,
) -> Sweep:
    """A chain of `links` kernels, each of which works out the next one's count, dispatched in four ways."""
    chosen = choose_device(device)
    links = whole_number(links, "links", least=1)

    def ways(count: int) -> Ways:
        chain = Chain(chosen, count, links)
        return {
            "read back": chain.read_back,
            "direct": chain.direct,
            "indirect": chain.indirect,
            "indirect, replayed": chain.recording.replay,
        }

    return measure(f"{links} dependent launches", "count (elements)", counts, ways, chosen, repeats, progress)


def sweep_bandwidth(
    sizes: Iterable[int] = _BYTE_COUNTS,
    *,
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """`fill` and `copy` of so many bytes, beside the driver's own copy."""
    chosen = choose_device(device)

    def ways(size: int) -> Ways:
        target = chosen.empty(size, np.uint8)
        source = chosen.array(np.ones(size, np.uint8))
        return {
            "fill": lambda: chosen.fill(target, 0),
            "copy": lambda: chosen.copy(target, source),
            "the driver's copy": lambda: cl.enqueue_copy(chosen.queue, target.data, source.data, byte_count=size),
        }

    return measure("Bandwidth", "size (bytes)", sizes, ways, chosen, repeats, progress, as_bandwidth=True)


def sweep_refinement(
    cage: Mesh,
    levels: Iterable[int] = (1, 2, 3, 4, 5),
    *,
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """Refining new points of `cage` to each level, in float32: on the device alone, and from NumPy to NumPy."""
    chosen = choose_device(device)

    def ways(level: int) -> Ways:
        refiner = Refiner(cage, level, device=chosen)
        points = cage.points.astype(np.float32)
        return {"on the device": partial(refiner, chosen.array(points)), "NumPy to NumPy": partial(refiner, points)}

    return measure("Refining new points", "level", levels, ways, chosen, repeats, progress, log_sizes=False)


def _sort_with_numpy(keys: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    order = keys.argsort()
    return keys[order], values[order]
