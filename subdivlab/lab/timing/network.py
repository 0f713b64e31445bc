"""A picture of the sorting network."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from subdivlab.checks import whole_number
from subdivlab.compute.network import Comparators, network
from subdivlab.lab.timing.axes import set_titles, styled_axes
from subdivlab.text import counted

LONGEST = 64  # more wires than this cannot be told apart

_STEP_MARGIN = 1.25  # on each side of a step's comparators, which stand 1 apart
_MOST_TICKS = 16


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
    ax = styled_axes(ax, height=min(1.2 + 0.19 * length, 8))
    wires = np.arange(length)
    columns = [_columns(each) for each in steps]
    widths = [each.max(initial=0) + 2 * _STEP_MARGIN for each in columns]
    step_edges = np.cumsum([0, *widths])  # the x at which each step begins, and the last ends

    ax.hlines(wires, -1, step_edges[-1] + 1, color="0.85", linewidth=0.8, zorder=1)
    for number, comparators in enumerate(steps):
        if number >= done:
            color = "0.75"  # still to come
        elif step is not None and number == done - 1:
            color = "C3"  # the latest
        else:
            color = "0.1"
        x = step_edges[number] + _STEP_MARGIN + columns[number]
        ax.vlines(x, comparators.low, comparators.high, color=color, linewidth=1, zorder=3, gid="comparators")
        ends = np.concatenate([comparators.low, comparators.high])
        ax.scatter(np.tile(x, 2), ends, s=min(160 / length, 14), color=color, zorder=3)
    if keys is not None:
        _draw_keys(ax, np.asarray(keys), step_edges, done)
    _draw_stages(ax, step_edges, stage_count=steps[-1].stage if steps else 0)

    ax.set_yticks(wires[:: math.ceil(length / _MOST_TICKS)])
    ax.set(xlabel="stage", ylabel="element", ylim=(length - 0.4, -0.6))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if step is None:
        comparator_count = sum(len(each.low) for each in steps)
        set_titles(ax, f"{counted(comparator_count, 'comparator')} in {counted(len(steps), 'step')}")
    else:
        set_titles(ax, f"After step {done} of {len(steps)}")
    return ax


def _columns(step: Comparators) -> NDArray[np.intp]:
    """For each comparator, how far to draw it to the right so that it misses the others.

    A step works on blocks of wires, and joins each block's first half to its second. So only the comparators of one
    block overlap, and each gets the column of its place in the first half.
    """
    differing_bits = int((step.low ^ step.high).max())
    half_block = 2 ** (differing_bits.bit_length() - 1)
    places = step.low % half_block
    return places - places.min()


def _draw_stages(ax: Axes, step_edges: NDArray[Any], stage_count: int) -> None:
    """Number the stages, and shade every other one. Stage s has s steps."""
    steps_before = np.cumsum(np.arange(stage_count + 1))
    stage_edges = step_edges[steps_before]
    for left, right in zip(stage_edges[1::2], stage_edges[2::2], strict=False):
        ax.axvspan(left, right, color="0.95", zorder=0)
    middles = (stage_edges[:-1] + stage_edges[1:]) / 2
    ax.set_xticks(middles, [str(stage) for stage in range(1, stage_count + 1)])


def _draw_keys(ax: Axes, keys: NDArray[Any], step_edges: NDArray[Any], done: int) -> None:
    """Colour each stretch of wire by the rank of its key, and list the latest keys on the right."""
    wires = np.arange(len(keys))
    ordered = np.sort(keys)
    changes = step_edges[1:] - _STEP_MARGIN + 0.5  # just after each step's last comparator
    ends = np.concatenate([[-1], changes, [step_edges[-1] + 1]])
    for number in range(done + 1):
        lines = ax.hlines(wires, ends[number], ends[number + 1], linewidth=min(70 / len(keys), 5), alpha=0.75, zorder=2)
        ranks = np.searchsorted(ordered, keys_after(keys, number))
        lines.set(array=ranks, cmap="viridis", clim=(0, len(keys)))
    right = ax.secondary_yaxis("right")
    right.set_yticks(wires, [f"{key:.3g}" for key in keys_after(keys, done)], fontsize=min(400 / len(keys), 10))
    right.set_ylabel("key")
    right.tick_params(length=0)
    right.spines[:].set_visible(False)
