"""Taking a matrix over all control points back to the cage's vertices.

Each level's control points are S times those before them, so a matrix A over both becomes  transpose(S) A S  over those
before. Doing that from the last level to the first only ever widens A by a ring of neighbours.

But a vertex of high valence depends on all its neighbours, and so would make A dense at the first step. Such
*long rows* are left as unknowns of their own until the end. Meanwhile, their weights are taken back like A's columns.

Edits of values play no part. They move the surface, but not the basis functions on it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from subdivlab.compute.launches import divided_up
from subdivlab.limit.table.patches import PatchTable
from subdivlab.refine.sparse import Sparse
from subdivlab.refine.stencils import stencil_table

_LONGEST_SHORT_ROW = 64


class _NewPoints(NamedTuple):
    """The control points from `first_row` on are `weights` times those from `first_column` on."""

    weights: Any
    first_row: int
    first_column: int


def on_cage(matrix: Any, table: PatchTable) -> Any:
    """The matrix over the cage's vertices. Each entry of `matrix` joins two control points of one level."""
    if len(table.levels) == 1 and not table.high_valence_steps:
        return matrix
    used_state_rows = max(int(matrix.indices.max(initial=0)) + 1 - table.point_count, 0)
    state_count = divided_up(used_state_rows, table.state_rows) if used_state_rows else 0
    size = table.point_count + state_count * table.state_rows

    taken_back = sparse.csr_array((size, size))
    long_rows = sparse.csr_array((size, size))
    for steps in _levels_backward(table, state_count):
        rows = slice(steps[-1].first_row, steps[0].first_row + steps[0].weights.shape[0])
        taken_back = taken_back + _placed(_NewPoints(matrix[rows, :size], rows.start, 0), size)
        for step in steps:
            substitution, left = _substitution(step, size)
            taken_back = substitution.T.tocsr() @ (taken_back @ substitution)
            long_rows = long_rows @ substitution + left

    count = table.levels[0].rows
    from_cage = _from_cage(long_rows, count)
    return matrix[:count, :count] + from_cage.T.tocsr() @ (taken_back @ from_cage)


def _levels_backward(table: PatchTable, state_count: int) -> Iterator[list[_NewPoints]]:
    """The steps that make each state of the high-valence sectors, and each level but the cage's. All go last first."""
    if state_count:
        first_step, later_step = map(_on_host, table.high_valence_steps)
        for state in range(state_count - 1, 0, -1):
            first_row = table.point_count + state * table.state_rows
            yield [_NewPoints(later_step, first_row, first_row - table.state_rows)]
        yield [_NewPoints(first_step, table.point_count, 0)]
    for level in reversed(table.levels[1:]):
        yield [
            _NewPoints(_on_host(product), level.first + product.rows.start, 0) for product in reversed(level.products)
        ]


def _on_host(product: Sparse) -> Any:
    return stencil_table(product).to_scipy()


def _placed(step: _NewPoints, size: int) -> Any:
    """A step's weights in a square matrix over all control points."""
    weights = step.weights
    starts = np.pad(weights.indptr, (step.first_row, size - step.first_row - weights.shape[0]), "edge")
    return sparse.csr_array((weights.data, weights.indices + step.first_column, starts), (size, size))


def _substitution(step: _NewPoints, size: int) -> tuple[Any, Any]:
    """The matrix that replaces the points of a step's short rows and keeps all others, and its long rows."""
    weights = _placed(step, size)
    lengths = np.diff(weights.indptr)
    is_long = lengths > _LONGEST_SHORT_ROW
    is_kept = is_long | (lengths == 0)
    long_rows = _diagonal(is_long) @ weights
    return weights - long_rows + _diagonal(is_kept), long_rows


def _diagonal(mask: Any) -> Any:
    starts = np.r_[0, np.cumsum(mask)].astype(np.int32)
    return sparse.csr_array((np.ones(starts[-1]), np.flatnonzero(mask).astype(np.int32), starts), (len(mask),) * 2)


def _from_cage(long_rows: Any, count: int) -> Any:
    """The weights of the cage's `count` vertices in themselves, and in the points of the long rows.

    A long row may refer to earlier ones. That chain ends, and so does the series  1 + L + L**2 + ...
    """
    term = sparse.eye_array(long_rows.shape[0], count, format="csr")
    total = term
    while term.nnz:
        term = long_rows @ term
        total = total + term
    return total
