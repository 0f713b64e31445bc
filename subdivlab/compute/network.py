"""The bitonic network, and how its steps are grouped into passes over memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Step(NamedTuple):
    """Comparators that can run at once. Each puts the smaller of two elements at `low` and the other at `high`."""

    stage: int  # after its last step, runs of 2**stage are sorted
    low: NDArray[np.intp]
    high: NDArray[np.intp]


class Pass(NamedTuple):
    """One launch. It starts with `steps` steps of `stage` left, except that a local sort does all up to `stage`."""

    kernel: str
    stage: int
    steps: int


def stage_count(length: int) -> int:
    """The stages that sort `length` elements."""
    return max(length - 1, 0).bit_length()


def network(length: int) -> Iterator[Step]:
    """The steps that kernels/sort.cl takes. Comparators that reach past the end would do nothing, and are left out."""
    places = np.arange(length)
    for stage in range(1, stage_count(length) + 1):
        for flip in [(1 << stage) - 1, *(1 << bit for bit in reversed(range(stage - 1)))]:
            partners = places ^ flip
            low = places[(places < partners) & (partners < length)]
            yield Step(stage, low, low ^ flip)


def passes(length: int, tile_bits: int, depth: int, reach: int = 0) -> Iterator[Pass]:
    """The launches, when local memory holds 2**tile_bits elements and a global merge takes `depth` steps.

    A local merge may begin with up to `reach` steps between tiles.
    """
    first = min(stage_count(length), tile_bits)
    yield Pass("local_sort", first, first)
    for stage in range(first + 1, stage_count(length) + 1):
        steps = stage
        while steps > tile_bits + reach:
            yield Pass("global_merge", stage, steps)
            steps -= depth
        yield Pass("local_merge", stage, steps)
