"""Finding what belongs together: equal keys, equal rows, near points and linked nodes."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted, unit_scale

_KEY_BITS = 63  # of an int64 that is not negative
_SHORT_KEY_BITS = 32  # Such keys are sorted twice as quickly.
_BLOCK = 1 << 14  # rows: few enough to stay in the cache
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # 2 ** 64 over the golden ratio: the multiplier of Fibonacci hashing
_SLANT = (0.4813, 0.5519, 0.6809)  # a direction, a little under 1 long, that models are unlikely to line up with
_ROUNDING = 1e-15  # of a distance along it, between points whose coordinates are below 1
_LEAST_REACH = 1e-150  # whose square is not yet zero


def sorted_with_order(keys: Indices, bound: int) -> tuple[Indices, Indices]:
    """Keys below `bound` in order, and their stable argsort. int64 `keys` may be overwritten."""
    place_bits = (len(keys) - 1).bit_length()
    bits = (bound - 1).bit_length() + place_bits
    if bits > _KEY_BITS:  # a radix sort of two digits: by the low bits, and then stably by the others
        low_bits = _KEY_BITS - place_bits
        _, by_low = sorted_with_order(keys & (2**low_bits - 1), 2**low_bits)
        _, by_high = sorted_with_order(keys.take(by_low) >> low_bits, (bound >> low_bits) + 1)
        order = by_low.take(by_high)
        return keys.take(order), order
    # Sorting keys that carry their places in their low bits is several times quicker than argsort.
    keys = keys.astype(np.uint32 if bits <= _SHORT_KEY_BITS else np.int64, copy=False)
    keys <<= place_bits
    keys |= np.arange(len(keys), dtype=keys.dtype)
    keys.sort()
    order = keys & (2**place_bits - 1)
    keys >>= place_bits
    return keys, order.astype(np.intp, copy=False)


def distinct(rows: NDArray[Any]) -> tuple[Indices, Indices]:
    """Where each distinct row first appears, in order, and each row's place among those."""
    rows = rows.reshape(len(rows), -1)
    # A row's leader is the first row equal to it. A hash table finds most leaders, and sorting finds the rest.
    if rows.dtype.kind in "iuf" and rows.size:
        rows = np.ascontiguousarray(rows)
        leaders, unsure = _leaders_by_hashing(rows)
    else:
        leaders = np.empty(len(rows), np.int32)
        unsure = np.arange(len(rows))
    if len(unsure):
        order = unsure[np.lexsort(rows.take(unsure, axis=0).T)]
        in_order = rows.take(order, axis=0)
        starts_run = np.r_[True, _differ(in_order[1:], in_order[:-1])]
        runs = np.cumsum(starts_run) - 1
        leaders[order] = order[starts_run][runs]

    first = np.flatnonzero(leaders == np.arange(len(rows), dtype=np.int32))
    places = np.empty(len(rows), np.int32)
    places[first] = np.arange(len(first))
    return first, places.take(leaders)


def _leaders_by_hashing(rows: NDArray[Any]) -> tuple[Indices, Indices]:
    """The first row with the same hash as each row, and the rows that are not in fact equal to that one."""
    bits = len(rows).bit_length()
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
    slots = np.concatenate([_hashed(rows[block], bits) for block in blocks])
    table = np.empty(2**bits, np.int32)
    table[slots[::-1]] = np.arange(len(rows), dtype=np.int32)[::-1]  # backward, so that the first row is written last
    leaders = table.take(slots)
    collided = np.concatenate([_differ(rows.take(leaders[block], axis=0), rows[block]) for block in blocks])
    return leaders, np.flatnonzero(collided)


def _hashed(rows: NDArray[Any], bits: int) -> Indices:
    """A hash of so many bits for each row. A product carries bits only upward, so the shifts fold them back down."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        floats = np.add(column, 0.0, dtype=np.float64)  # adding zero makes -0.0 into 0.0
        hashes ^= hashes >> 32
        hashes += floats.view(np.uint64)
        hashes ^= hashes >> 32
        hashes *= _GOLDEN_RATIO
    return (hashes >> (64 - bits)).view(np.int64)


def _differ(rows: NDArray[Any], others: NDArray[Any]) -> Mask:
    return reduce(np.logical_or, (rows != others).T)  # `any` is slow for short rows


def clusters(points: Reals, tolerance: float) -> tuple[Indices, Indices]:
    """Like `distinct` for near points: the points that lead clusters, in order, and each point's cluster.

    Leaders are more than `tolerance` apart, and each point is within `tolerance` of its own. Points that are all
    within `tolerance` of each other, and of no others, are led by the first of them.
    """
    first, places = distinct(points)
    if not tolerance:
        return first, places
    scale = unit_scale(points, np.array(tolerance))
    scaled = points.take(first, axis=0) * np.float64(scale)
    reach = max(tolerance * scale, _LEAST_REACH)
    crowded = _crowded(scaled, reach)
    if not len(crowded):
        return first, places
    leader_of = np.arange(len(first))
    leader_of[crowded] = crowded[_leaders_within(scaled.take(crowded, axis=0), reach)]
    leaders, cluster_of = compacted(leader_of, len(first))
    return first.take(leaders), cluster_of.take(places)


def _crowded(points: Reals, reach: float) -> Indices:
    """The points that are near another along a slanted line, in order. No others can be near one in space."""
    along = np.einsum("ij,j->i", points, _SLANT)
    order = along.argsort()
    close = np.diff(along.take(order)) <= reach + _ROUNDING
    near_next = np.r_[close, False]
    near_previous = np.r_[False, close]
    return np.sort(order[near_next | near_previous])


def _leaders_within(points: Reals, reach: float) -> Indices:
    """Each point's leader. Leaders are a maximal independent set, found in a few rounds (Luby 1986).

    In a round, each cell of a grid puts up one waiting point, so a candidate has few rivals however dense the points
    are. One that comes before all its rivals becomes a leader, and takes the waiting points within reach.
    """
    from scipy.spatial import KDTree

    cell_width = reach / np.sqrt(3)  # so that a cell's diagonal is `reach` long
    _, cells = distinct(np.floor(points / cell_width))
    leader = np.empty(len(points), np.intp)
    waiting = np.arange(len(points))
    random = np.random.default_rng(0)
    while len(waiting):
        first_in_cell, _ = distinct(cells[waiting])
        candidates = waiting[first_in_cell]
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

    links = coo_array((np.ones(len(a), bool), (a, b)), shape=(count, count))
    _, labels = csgraph.connected_components(links, directed=False)
    return labels


def reached(successors: Indices, starts: Indices) -> Indices:
    """The nodes that following `successors` leads to from `starts`, each once and the nearest first. -1 ends a path."""
    from scipy.sparse import csgraph, csr_array

    # One more node, the root of the search, has links to all the starts.
    root = len(successors)
    targets = np.concatenate([np.where(successors < 0, root, successors), starts], dtype=np.int32)
    first_links = np.append(np.arange(root + 1), len(targets)).astype(np.int32)
    links = csr_array((np.ones(len(targets)), targets, first_links), shape=(root + 1, root + 1))
    return csgraph.breadth_first_order(links, root, return_predecessors=False)[1:]
