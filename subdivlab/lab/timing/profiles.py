"""Plots of what a profile saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from subdivlab.compute.profile import Profile
from subdivlab.lab.timing.axes import axes, set_titles

_COLORS = {"kernel": "C0", "transfer": "C1", "compile": "0.6"}
_PASSES = {"local_sort": "C2", "global_merge": "C3", "local_merge": "C0"}


def plot_timeline(profile: Profile, ax: Axes | None = None, *, compiles: bool = False) -> Axes:
    """A bar for each launch and transfer, after a line for its time in the queue.

    Compiles would dwarf the rest, so their time is cut out of the axis unless `compiles` is set.
    """
    every = _listed(profile)[0].events
    cut = [event for event in every if event.kind == "compile" and not compiles]
    events = [event for event in every if event.kind != "compile" or compiles]
    lanes = list(dict.fromkeys((event.kind, event.name) for event in events))
    ax = axes(ax, 1.5 + 0.3 * len(lanes))
    times = np.array([(event.queued, event.start, event.end) for event in events]).reshape(-1, 3)
    for event in reversed(cut):
        times -= event.seconds * (times[:, :1] >= event.start + event.seconds / 2)
    queued, start, end = 1e3 * (times - times.min(initial=np.inf)).T
    rows = np.array([lanes.index((event.kind, event.name)) for event in events])
    waits = ax.hlines(rows, queued, start, color="0.65", linewidth=0.7, label="in the queue", zorder=1)
    for row, (kind, _) in enumerate(lanes):
        spans = np.column_stack([start, end - start])[rows == row].tolist()
        ax.broken_barh(spans, (row - 0.35, 0.7), color=_COLORS[kind], linewidth=0.6)
    ax.set_yticks(range(len(lanes)), [name for _, name in lanes])
    ax.set(xlabel="time (ms)", ylim=(max(len(lanes), 1) - 0.4, -0.6))
    _legend(ax, [kind for kind, _ in lanes], waits)
    set_titles(ax, "Timeline" if events else "Nothing ran", sum(event.seconds for event in cut))
    return ax


def plot_kernel_times(profiles: Profile | Sequence[Profile], ax: Axes | None = None) -> Axes:
    """The total time of each kernel and transfer. Several profiles are repeats, and give a median and a range."""
    repeats = _listed(profiles)
    totals = [
        {(kind, name): seconds for kind in ("kernel", "transfer") for name, seconds in each.totals(kind).items()}
        for each in repeats
    ]
    lanes = sorted({lane for each in totals for lane in each}, key=lambda lane: -sum(t.get(lane, 0) for t in totals))
    ax = axes(ax, 1.5 + 0.3 * len(lanes))
    middle, spread = _spread([[each.get(lane, 0) for lane in lanes] for each in totals])
    ax.barh(range(len(lanes)), middle, xerr=spread, color=[_COLORS[kind] for kind, _ in lanes])
    ax.set_yticks(range(len(lanes)), [name for _, name in lanes])
    ax.set(xlabel=f"time (ms){_of_repeats(repeats)}", ylim=(max(len(lanes), 1) - 0.4, -0.6))
    _legend(ax, [kind for kind, _ in lanes])
    set_titles(ax, "Time by kernel", _compiling(repeats))
    return ax


def plot_sort_stages(profiles: Profile | Sequence[Profile], ax: Axes | None = None) -> Axes:
    """The time of each stage of one sort, by kernel. Several profiles are repeats of the same sort."""
    repeats = _listed(profiles)
    launches = [[event for event in each.events if event.name in _PASSES] for each in repeats]
    names = np.array([event.name for event in launches[0]])
    if list(names).count("local_sort") != 1 or any([e.name for e in each] != list(names) for each in launches):
        raise ValueError("Each profile must hold one call of bitonic_sort, and all must sort the same shape.")
    seconds = np.array([[event.seconds for event in each] for each in launches])
    ends = names != "global_merge"
    stages = np.cumsum(ends) - ends
    in_stage = stages[:, None] == np.arange(ends.sum())
    ax, bottom = axes(ax), np.zeros(ends.sum())
    for name, color in _PASSES.items():
        if name in names:
            middle = _spread(seconds * (names == name) @ in_stage)[0]
            ax.bar(range(len(bottom)), middle, bottom=bottom, color=color, label=name)
            bottom = bottom + middle
    middle, spread = _spread(seconds @ in_stage)
    if spread is not None:
        ax.errorbar(range(len(middle)), middle, spread, fmt="none", color="black")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="stages after those inside a tile", ylabel=f"time (ms){_of_repeats(repeats)}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    set_titles(ax, "Sort time by stage", _compiling(repeats))
    return ax


def _listed(profiles: Profile | Sequence[Profile]) -> list[Profile]:
    listed = list(profiles) if isinstance(profiles, Sequence) else [profiles]
    if not listed or not all(isinstance(each, Profile) for each in listed):
        raise TypeError("This plots what `with subdivlab.profile() as profile` gives.")
    return listed


def _spread(seconds: Any) -> tuple[Any, Any]:
    """Medians over the first axis in milliseconds, and error bars to the extremes if there are repeats."""
    low, middle, high = np.percentile(1e3 * np.asarray(seconds), [0, 50, 100], axis=0).reshape(3, -1)
    return middle, np.array([middle - low, high - middle]) if len(seconds) > 1 and middle.size else None


def _of_repeats(repeats: list[Profile]) -> str:
    return f", median and range of {len(repeats)}" if len(repeats) > 1 else ""


def _compiling(repeats: list[Profile]) -> float:
    return sum(sum(each.totals("compile").values()) for each in repeats)


def _legend(ax: Axes, kinds: list[str], *others: Any) -> None:
    if kinds:
        handles = [Patch(color=color, label=kind) for kind, color in _COLORS.items() if kind in kinds]
        ax.legend(handles=[*handles, *others], loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
