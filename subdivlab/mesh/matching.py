"""Finding what belongs together: equal rows, near points and linked nodes."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Mask, Reals

_BLOCK = 1 << 14  # rows: few enough to stay in the cache


def distinct(rows: NDArray[Any]) -> tuple[Indices, Indices]:
    """Where each distinct row first appears, in order, and each row's place among those."""
    rows, places = rows.reshape(len(rows), -1), np.arange(len(rows), dtype=np.int32)
    if rows.dtype.kind in "iuf" and rows.size:  # a hash table settles most rows, and only the rest are sorted
        rows, bits = np.ascontiguousarray(rows), len(rows).bit_length()
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
        slots, table = np.concatenate([_hashed(rows[block], bits) for block in blocks]), np.empty(1 << bits, np.int32)
        table[slots[::-1]] = places[::-1]
        leader = table.take(slots)
        unsure = np.flatnonzero(np.concatenate([_differ(rows.take(leader[block], 0), rows[block]) for block in blocks]))
    else:
        leader, unsure = places.copy(), np.arange(len(rows))
    if len(unsure):
        order = unsure[np.lexsort(rows.take(unsure, 0).T)]
        in_order = rows.take(order, 0)
        starts = np.r_[True, _differ(in_order[1:], in_order[:-1])]
        leader[order] = order[starts][np.cumsum(starts) - 1]
    first = np.flatnonzero(leader == places)
    places[first] = np.arange(len(first))
    return first, places.take(leader)


def _hashed(rows: NDArray[Any], bits: int) -> Indices:
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes ^= hashes >> 32
        hashes += np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # which makes -0.0 into 0.0
        hashes ^= hashes >> 32
        hashes *= 0x9E3779B97F4A7C15
    return (hashes >> 64 - bits).view(np.int64)


def _differ(rows: NDArray[Any], others: NDArray[Any]) -> Mask:
    return reduce(np.logical_or, (rows != others).T)  # `any` is slow for short rows


def clusters(points: Reals, tolerance: float) -> tuple[Indices, Indices]:
    """As `distinct`, where points count as equal if a chain of steps within `tolerance` joins them."""
    first, same = distinct(points)
    if not tolerance:
        return first, same
    scale = max(float(np.abs(points).max()), tolerance)  # so that no square overflows
    scaled, reach = points.take(first, axis=0) / np.float64(scale), tolerance / scale
    # Only points that are near another along some slanted line can be near one in space.
    along = np.einsum("ij,j->i", scaled, [0.4813, 0.5519, 0.6809])
    order = along.argsort()
    close = np.diff(along.take(order)) <= reach + 1e-15
    crowded = order[np.r_[close, False] | np.r_[False, close]]
    if not len(crowded):
        return first, same
    from scipy.spatial import KDTree

    near = crowded[KDTree(scaled[crowded], balanced_tree=False).query_pairs(reach, output_type="ndarray")]
    if not len(near):
        return first, same
    leaders, joined = distinct(components(near[:, 0], near[:, 1], len(first)))
    return first.take(leaders), joined.take(same)


def components(a: Indices, b: Indices, count: int) -> Indices:
    """A label for each of `count` nodes, the same for those that links from `a` to `b` connect."""
    from scipy.sparse import coo_array, csgraph

    return csgraph.connected_components(coo_array((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]
