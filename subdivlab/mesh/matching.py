"""Finding what belongs together: equal rows, near points and linked nodes."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted, unit_scale

_BLOCK = 1 << 14  # rows: few enough to stay in the cache
_SLANT = (0.4813, 0.5519, 0.6809)  # a direction, a little under 1 long, that models are unlikely to line up with
_ROUNDING = 1e-15  # of a distance along it, between points whose coordinates are below 1
_LEAST_REACH = 1e-150  # whose square is not yet zero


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
    """Leaders, in order, that are more than `tolerance` apart, and the place among them of one within it of each point.

    Points that are all within `tolerance` of each other, and of no others, are led by the first of them.
    """
    first, same = distinct(points)
    if not tolerance:
        return first, same
    scale = unit_scale(points, np.array(tolerance))
    scaled = points.take(first, axis=0) * np.float64(scale)
    reach = max(tolerance * scale, _LEAST_REACH)
    crowded = _crowded(scaled, reach)
    if not len(crowded):
        return first, same
    leader = np.arange(len(first))
    leader[crowded] = crowded[_leaders(scaled.take(crowded, axis=0), reach)]
    leaders, joined = compacted(leader, len(first))
    return first.take(leaders), joined.take(same)


def _crowded(points: Reals, reach: float) -> Indices:
    """The points that are near another along a slanted line, in order. No others can be near one in space."""
    along = np.einsum("ij,j->i", points, _SLANT)
    order = along.argsort()
    close = np.diff(along.take(order)) <= reach + _ROUNDING
    return np.sort(order[np.r_[close, False] | np.r_[False, close]])


def _leaders(points: Reals, reach: float) -> Indices:
    """Each point's leader. Leaders are a maximal independent set, found in a few rounds (Luby 1986).

    In a round, each cell of a grid puts up one waiting point, so a candidate has few rivals however dense the points
    are. One that comes before all its rivals becomes a leader, and takes the waiting points within reach.
    """
    from scipy.spatial import KDTree

    cells = distinct(np.floor(points / (reach / np.sqrt(3))))[1]  # whose diagonals are `reach` long
    leader = np.empty(len(points), np.intp)
    waiting = np.arange(len(points))
    random = np.random.default_rng(0)
    while len(waiting):
        candidates = waiting[distinct(cells[waiting])[0]]
        rivals = KDTree(points[candidates], balanced_tree=False).query_pairs(reach, output_type="ndarray")
        winners = np.delete(candidates, rivals[:, 1])  # the later of each pair loses
        winning = KDTree(points[winners], balanced_tree=False)
        distance, nearest = winning.query(points[waiting], distance_upper_bound=2 * reach)
        taken = distance <= reach
        leader[waiting[taken]] = winners[nearest[taken]]
        waiting = random.permutation(waiting[~taken])  # in their own order, a chain would lose only its head each round
    return leader


def components(a: Indices, b: Indices, count: int) -> Indices:
    """A label for each of `count` nodes, the same for those that links from `a` to `b` connect."""
    from scipy.sparse import coo_array, csgraph

    return csgraph.connected_components(coo_array((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]
