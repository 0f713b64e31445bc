"""Large parts are drawn in pieces, so that moving a vertex leaves most of a picture as it was."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices

_LEAST_ROWS = 6144  # that are worth a message to the browser
_MOST_PIECES = 24


def piece_slices(count: int) -> list[slice]:
    """`count` rows, cut into pieces."""
    size = max(_LEAST_ROWS, math.ceil(count / _MOST_PIECES))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class Gatherer:
    """Takes each piece's rows from one array after another.

    A piece whose values have not changed stays the same array object, which tells a view not to send it again.
    """

    def __init__(self, rows_by_piece: Mapping[str, Indices]) -> None:
        self._rows = {name: rows.astype(np.intp, copy=False) for name, rows in rows_by_piece.items()}
        self._last_source: NDArray[Any] = np.empty(0)
        self._gathered: dict[str, NDArray[Any]] = {}

    def gather(self, source: NDArray[Any]) -> Mapping[str, NDArray[Any]]:
        """`source[rows]` for each piece, by name."""
        if source is not self._last_source:
            fresh = {name: source.take(self._rows[name], axis=0) for name in self._stale_pieces(source)}
            self._gathered = self._gathered | fresh
            self._last_source = source
        return self._gathered

    def _stale_pieces(self, source: NDArray[Any]) -> list[str]:
        last = self._last_source
        comparable = source.shape == last.shape and source.dtype == last.dtype
        if len(self._rows) <= 1 or not comparable:
            return list(self._rows)
        row_changed = reduce(np.logical_or, (source != last).T)  # several times as fast as any(axis=1)
        return [name for name, rows in self._rows.items() if row_changed.take(rows).any()]
