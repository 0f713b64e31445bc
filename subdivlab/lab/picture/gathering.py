"""Taking an array's rows in pieces, so that moving a vertex leaves most of a picture as it was."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices

_LEAST_ROWS, _MOST_PIECES = 6144, 24


def runs(count: int) -> list[slice]:
    """`count` rows, in pieces that are each worth a message to the browser."""
    size = max(_LEAST_ROWS, -(-count // _MOST_PIECES))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class Gatherer:
    """Takes named sets of rows from one array after another. A set that has not changed stays the same object."""

    def __init__(self, rows: Mapping[str, Indices]) -> None:
        self._rows = {name: each.astype(np.intp, copy=False) for name, each in rows.items()}
        self._source: NDArray[Any] = np.empty(0)
        self._taken: dict[str, NDArray[Any]] = {}

    def __call__(self, source: NDArray[Any]) -> Mapping[str, NDArray[Any]]:
        if source is self._source:
            return self._taken
        stale = self._rows
        if len(stale) > 1 and (source.shape, source.dtype) == (self._source.shape, self._source.dtype):
            changed = reduce(np.logical_or, (source != self._source).T)  # several times as fast as any(axis=1)
            stale = {name: rows for name, rows in stale.items() if changed.take(rows).any()}
        self._taken = self._taken | {name: source.take(rows, axis=0) for name, rows in stale.items()}
        self._source = source
        return self._taken
