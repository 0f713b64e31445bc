"""A picture of the sorting network."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from subdivlab.compute.counts import whole_number
from subdivlab.compute.network import Step, network
from subdivlab.lab.timing.axes import axes, set_titles
from subdivlab.text import counted

LONGEST = 64  # more wires than this cannot be told apart


def keys_after(keys: Any, steps: int) -> NDArray[Any]:
    """The keys as they stand after the network's first `steps`."""
    keys = np.array(keys)
    for _, low, high in list(network(len(keys)))[:steps]:
        keys[low], keys[high] = np.sort([keys[low], keys[high]], axis=0)
    return keys


def plot_network(length: int = 16, ax: Axes | None = None, *, keys: Any = None, step: int | None = None) -> Axes:
    """The comparators that sort `length` elements, or as many as there are `keys`. Each sends the smaller one up.

    With `keys`, of shape (length,), each wire has the colour of the key that it carries.
    `step` stops after so many steps.
    """
    if keys is not None and (np.ndim(keys) != 1 or np.asarray(keys).dtype.kind not in "iuf"):
        raise ValueError("keys must be one row of numbers.")
    length = whole_number(length if keys is None else len(keys), "The length", least=1)
    if length > LONGEST:
        raise ValueError(f"A network of {length:,} wires is too large to draw. The limit is {LONGEST}.")
    steps = list(network(length))
    done = len(steps) if step is None else min(whole_number(step, "step"), len(steps))
    ax, wires = axes(ax, min(1.2 + 0.19 * length, 8)), np.arange(length)
    columns = [_columns(each) for each in steps]
    edges = np.cumsum([0, *(each.max(initial=0) + 2.5 for each in columns)])
    ax.hlines(wires, -1, edges[-1] + 1, color="0.85", linewidth=0.8, zorder=1)
    for number, ((_, low, high), column) in enumerate(zip(steps, columns, strict=True)):
        x = edges[number] + 1.25 + column
        color = "0.75" if number >= done else "C3" if step is not None and number == done - 1 else "0.1"
        ax.vlines(x, low, high, color=color, linewidth=1, zorder=3, gid="comparators")
        ax.scatter(np.r_[x, x], np.r_[low, high], s=min(160 / length, 14), color=color, zorder=3)
    if keys is not None:
        _draw_keys(ax, np.asarray(keys), edges, done)

    bounds = edges[[stage * (stage + 1) // 2 for stage in range(steps[-1].stage + 1 if steps else 1)]]
    for left, right in zip(bounds[1::2], bounds[2::2], strict=False):
        ax.axvspan(left, right, color="0.95", zorder=0)
    ax.set_xticks((bounds[:-1] + bounds[1:]) / 2, map(str, range(1, len(bounds))))
    ax.set_yticks(wires[:: -(-length // 16)])
    ax.set(xlabel="stage", ylabel="element", ylim=(length - 0.4, -0.6))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    whole = f"{counted(sum(map(len, columns)), 'comparator')} in {counted(len(steps), 'step')}"
    set_titles(ax, whole if step is None else f"After step {done} of {len(steps)}")
    return ax


def _columns(step: Step) -> NDArray[np.intp]:
    """For each comparator, how far to draw it to the right so that it misses the others."""
    half = 1 << (int((step.low ^ step.high).max()).bit_length() - 1)
    places = step.low % half
    return places - places.min()


def _draw_keys(ax: Axes, keys: NDArray[Any], edges: NDArray[Any], done: int) -> None:
    wires, ordered, ends = np.arange(len(keys)), np.sort(keys), np.r_[-1, edges[1:] - 0.75, edges[-1] + 1]
    for number in range(done + 1):
        lines = ax.hlines(wires, ends[number], ends[number + 1], linewidth=min(70 / len(keys), 5), alpha=0.75, zorder=2)
        lines.set(array=np.searchsorted(ordered, keys_after(keys, number)), cmap="viridis", clim=(0, len(keys)))
    now = ax.secondary_yaxis("right")
    now.set_yticks(wires, [f"{key:.3g}" for key in keys_after(keys, done)], fontsize=min(400 / len(keys), 10))
    now.set_ylabel("key")
    now.tick_params(length=0)
    now.spines[:].set_visible(False)
