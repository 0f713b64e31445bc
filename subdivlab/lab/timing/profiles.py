"""Plots of what a profile saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from subdivlab.compute.profile import Profile
from subdivlab.lab.timing.axes import set_titles, styled_axes

_COLORS = {"kernel": "C0", "transfer": "C1", "compile": "0.6"}
_SORT_KERNELS = {"local_sort": "C2", "global_merge": "C3", "local_merge": "C0"}

Lane = tuple[str, str]  # a row of a plot: the kind and the name of its events


def plot_timeline(profile: Profile, ax: Axes | None = None, *, compiles: bool = False) -> Axes:
    """A bar for each launch and transfer, after a line for its time in the queue.

    Compiles would dwarf the rest, so their time is cut out of the axis unless `compiles` is set.
    """
    all_events = _as_repeats(profile)[0].events
    cut = [event for event in all_events if event.kind == "compile" and not compiles]
    events = [event for event in all_events if event.kind != "compile" or compiles]
    lanes = list(dict.fromkeys((event.kind, event.name) for event in events))
    ax = _lane_axes(ax, lanes)
    times = np.array([(event.queued, event.start, event.end) for event in events]).reshape(-1, 3)
    # The latest goes first, so that the times of earlier ones still hold. Its middle is clear of the clocks' error.
    for event in reversed(cut):
        queued_later = times[:, 0] >= event.start + event.seconds / 2
        times[queued_later] -= event.seconds
    milliseconds = 1e3 * (times - times.min(initial=np.inf))
    queued, start, end = milliseconds.T
    rows = np.array([lanes.index((event.kind, event.name)) for event in events])
    waits = ax.hlines(rows, queued, start, color="0.65", linewidth=0.7, label="in the queue", zorder=1)
    for row, (kind, _) in enumerate(lanes):
        spans = np.column_stack([start, end - start])[rows == row].tolist()
        ax.broken_barh(spans, (row - 0.35, 0.7), color=_COLORS[kind], linewidth=0.6)
    _label_lanes(ax, lanes, "time (ms)", waits)
    set_titles(
        ax, "Timeline" if events else "Nothing ran", _devices(_as_repeats(profile)), sum(event.seconds for event in cut)
    )
    return ax


def plot_kernel_times(profiles: Profile | Sequence[Profile], ax: Axes | None = None) -> Axes:
    """The total time of each kernel and transfer. Several profiles are repeats, and give a median and a range."""
    repeats = _as_repeats(profiles)
    totals = [
        {(kind, name): seconds for kind in ("kernel", "transfer") for name, seconds in each.totals(kind).items()}
        for each in repeats
    ]
    lanes = list({lane for each in totals for lane in each})
    lanes.sort(key=lambda lane: sum(each.get(lane, 0) for each in totals), reverse=True)
    ax = _lane_axes(ax, lanes)
    middle, spread = _median_and_range([[each.get(lane, 0) for lane in lanes] for each in totals])
    ax.barh(range(len(lanes)), middle, xerr=spread, color=[_COLORS[kind] for kind, _ in lanes])
    _label_lanes(ax, lanes, _time_label(repeats))
    set_titles(ax, "Time by kernel", _devices(repeats), _compile_seconds(repeats))
    return ax


def plot_sort_stages(profiles: Profile | Sequence[Profile], ax: Axes | None = None) -> Axes:
    """The time of each stage of one sort, by kernel. Several profiles are repeats of the same sort."""
    repeats = _as_repeats(profiles)
    launches = [[event for event in each.events if event.name in _SORT_KERNELS] for each in repeats]
    names = np.array([event.name for event in launches[0]])
    is_one_sort = list(names).count("local_sort") == 1
    all_alike = all([event.name for event in each] == list(names) for each in launches)
    if not (is_one_sort and all_alike):
        raise ValueError("Each profile must hold one call of bitonic_sort, and all must sort the same shape.")
    seconds = np.array([[event.seconds for event in each] for each in launches])

    # A stage is some global merges and then one local kernel, which ends it.
    last_launches = np.flatnonzero(names != "global_merge")
    stage_of_launch = np.searchsorted(last_launches, np.arange(len(names)))
    in_stage = np.eye(len(last_launches))[stage_of_launch]  # (launches, stages): multiplying by it sums each stage

    ax = styled_axes(ax)
    bottom = np.zeros(len(last_launches))
    for name, color in _SORT_KERNELS.items():
        if name in names:
            middle, _ = _median_and_range(np.where(names == name, seconds, 0) @ in_stage)
            ax.bar(range(len(bottom)), middle, bottom=bottom, color=color, label=name)
            bottom = bottom + middle
    middle, spread = _median_and_range(seconds @ in_stage)
    if spread is not None:
        ax.errorbar(range(len(middle)), middle, spread, fmt="none", color="black")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="stages after those inside a tile", ylabel=_time_label(repeats))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    set_titles(ax, "Sort time by stage", _devices(repeats), _compile_seconds(repeats))
    return ax


def _as_repeats(profiles: Profile | Sequence[Profile]) -> list[Profile]:
    listed = list(profiles) if isinstance(profiles, Sequence) else [profiles]
    if not listed or not all(isinstance(each, Profile) for each in listed):
        raise TypeError("This plots what `with subdivlab.profile() as profile` gives.")
    return listed


def _median_and_range(seconds: Any) -> tuple[Any, Any]:
    """Medians over the first axis in milliseconds, and error bars to the extremes if there are repeats."""
    low, middle, high = np.percentile(1e3 * np.asarray(seconds), [0, 50, 100], axis=0).reshape(3, -1)
    if len(seconds) == 1 or middle.size == 0:
        return middle, None
    return middle, np.array([middle - low, high - middle])


def _time_label(repeats: list[Profile]) -> str:
    return f"time (ms), median and range of {len(repeats)}" if len(repeats) > 1 else "time (ms)"


def _devices(repeats: list[Profile]) -> str:
    """The labels of those on which anything ran."""
    return " and ".join(dict.fromkeys(event.device.label for each in repeats for event in each.events))


def _compile_seconds(repeats: list[Profile]) -> float:
    return sum(sum(each.totals("compile").values()) for each in repeats)


def _lane_axes(ax: Axes | None, lanes: Sequence[Lane]) -> Axes:
    return styled_axes(ax, height=1.7 + 0.3 * len(lanes))


def _label_lanes(ax: Axes, lanes: Sequence[Lane], xlabel: str, *other_handles: Any) -> None:
    """Name the lanes from the top down, and add a legend of their kinds."""
    ax.set_yticks(range(len(lanes)), [name for _, name in lanes])
    ax.set(xlabel=xlabel, ylim=(max(len(lanes), 1) - 0.4, -0.6))
    kinds = {kind for kind, _ in lanes}
    if kinds:
        handles = [Patch(color=color, label=kind) for kind, color in _COLORS.items() if kind in kinds]
        handles += other_handles
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
