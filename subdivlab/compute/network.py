"""The bitonic network, and how its steps are grouped into passes over memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Comparators(NamedTuple):
    """One step of the network. Each comparator puts the smaller of two elements at `low` and the other at `high`."""

    stage: int  # after its last step, runs of 2**stage are sorted
    low: NDArray[np.intp]
    high: NDArray[np.intp]


class Pass(NamedTuple):
    """One launch. It starts with `steps` steps of `stage` left, except that a local sort does all up to `stage`."""

    kernel: str
    stage: int
    steps: int


def stage_count(length: int) -> int:
    """The stages that sort `length` elements: the base-2 logarithm, rounded up."""
    return max(length - 1, 0).bit_length()


def network(length: int) -> Iterator[Comparators]:
    """The steps that the kernels take. Comparators that reach past the end would do nothing, and are left out."""
    places = np.arange(length)
    for stage in range(1, stage_count(length) + 1):
        # A place's partner has some of its bits flipped: first all of the run's, which mirrors it, and then one.
        mirror = 2**stage - 1
        distances = [2**bit for bit in reversed(range(stage - 1))]
        for flipped_bits in [mirror, *distances]:
            partners = places ^ flipped_bits
            is_low = (places < partners) & (partners < length)
            yield Comparators(stage, places[is_low], partners[is_low])


def passes(length: int, tile_bits: int, depth: int, reach: int = 0) -> Iterator[Pass]:
    """The launches, when local memory holds 2**tile_bits elements and a global merge takes `depth` steps.

    A local merge may begin with up to `reach` steps between tiles.
    """
    stages_in_tile = min(stage_count(length), tile_bits)
    yield Pass("local_sort", stages_in_tile, stages_in_tile)
    for stage in range(stages_in_tile + 1, stage_count(length) + 1):
        steps = stage
        while steps > tile_bits + reach:
            yield Pass("global_merge", stage, steps)
            steps -= depth
        yield Pass("local_merge", stage, steps)
