"""Cutting one large concave polygon into triangles, in O(k log k), with a line that sweeps up through its corners.

This is the split into monotone pieces (Lee and Preparata 1977) and their triangulation (Garey et al. 1978), in one
pass. The line crosses the polygon in some *regions*. Below the line, all of a region is triangles already, apart from
what lies above two chains of reflex corners, which meet at its latest corner:

    - - | - - - - - - - - - - - - | - -  the line
        |          latest         |
        |         o               |
        |       o/ \\              |
        |   o__/    \\o___         |
        o__/             \\________o
     left[0]                   right[0]

Points are complex numbers. The outline runs counter-clockwise, so up a region's right edge and down its left one.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, unit_scale

_SLANT = np.exp(0.4321j)  # turns an outline so that its straight runs are unlikely to lie along the line
_MARGIN = 1e-10  # of an outline's size: far above rounding, and far below its features
_STRAIGHT = 1e-9  # the sine of an angle that is too flat to make a triangle of

_Triangle = tuple[int, int, int]


class _Region(NamedTuple):
    """Each chain runs from the lower end of an edge that the line crosses to the region's latest corner."""

    left: list[int]
    right: list[int]


def sweep(outline: Reals) -> Indices | None:
    """(k - 2, 3) corners of a counter-clockwise (k, 2) outline near the origin, or None if it has no such cut.

    It may touch itself at slits, as a keyhole does, or at necks. One that has both, or that crosses itself, has none.
    """
    points = (outline[:, 0] + 1j * outline[:, 1]) * unit_scale(outline)
    kept, slivers = _without_spikes(points.tolist())
    if len(kept) < 3:
        return None
    points = points[kept] * _SLANT
    # Shrinking an outline opens its slits, and growing it opens its necks, so that it no longer touches itself.
    for margin in _MARGIN, -_MARGIN:
        found = _Sweep(points, points + margin * _inward(points)).run()
        if found is None:
            continue
        a, b, c = points[found].T
        if np.min(_twice_area(a, b, c)) > -_MARGIN:  # no triangle is turned over
            return np.vstack([np.array(kept)[found], np.array(slivers, int).reshape(-1, 3)])
    return None


def _twice_area(a: complex, b: complex, c: complex) -> float:
    """Twice a triangle's area, which is positive if it runs counter-clockwise."""
    return ((b - a).conjugate() * (c - a)).imag


def _turn(a: complex, b: complex, c: complex) -> complex:
    """A number whose angle is the change of direction at b, on the way from a to c."""
    return (b - a).conjugate() * (c - b)


def _without_spikes(points: list[complex]) -> tuple[list[int], list[_Triangle]]:
    """Clip the corners where an outline stands still or turns straight back. Gives the rest, and those triangles."""
    count = len(points)
    before = [count - 1, *range(count - 1)]
    after = [*range(1, count), 0]
    remains = [True] * count
    slivers: list[_Triangle] = []
    unchecked = list(range(count))
    while unchecked and count - len(slivers) > 2:
        b = unchecked.pop()
        a, c = before[b], after[b]
        turn = _turn(points[a], points[b], points[c])
        is_spike = turn.real <= 0 and abs(turn.imag) <= _STRAIGHT * -turn.real
        if remains[b] and is_spike:
            slivers.append((a, b, c))
            remains[b] = False
            after[a] = c
            before[c] = a
            unchecked += [a, c]
    return np.flatnonzero(remains).tolist(), slivers


def _inward(points: Reals) -> Reals:
    """The unit vector that halves each corner's inner angle."""
    leaving = np.roll(points, -1) - points
    arriving = np.roll(leaving, 1)
    half_turn = np.angle(leaving * arriving.conjugate()) / 2
    return 1j * np.exp(1j * (np.angle(arriving) + half_turn))


class _Sweep:
    """One pass over an outline. The `moved` points decide what lies beside what, and the true ones what is convex."""

    def __init__(self, points: Reals, moved: Reals) -> None:
        self._points = points.tolist()
        self._moved = moved.tolist()
        self._order = np.argsort(moved.imag, kind="stable").tolist()
        self._regions: list[_Region] = []  # from left to right
        self._triangles: list[_Triangle] = []

    def run(self) -> Indices | None:
        """The triangles, or None if the edges do not come in the order that a simple outline's would."""
        count = len(self._points)
        passed = [False] * count
        for corner in self._order:
            if not self._pass(corner, passed):
                return None
            passed[corner] = True
        return np.array(self._triangles) if len(self._triangles) == count - 2 else None

    def _pass(self, corner: int, passed: list[bool]) -> bool:
        """Move the line over a corner, and tell whether the corner fits the regions that are there."""
        before = (corner - 1) % len(passed)
        after = (corner + 1) % len(passed)
        place = self._place_of(corner)
        if not passed[before] and not passed[after]:
            self._open(place, corner)
            return True
        if place == len(self._regions):
            return False

        region = self._regions[place]
        next_region = self._regions[min(place + 1, len(self._regions) - 1)]
        ends_left_edge = region.left[0] == after
        ends_right_edge = region.right[0] == before
        if ends_left_edge and ends_right_edge:  # the region closes
            right_from_top = region.right[-2::-1]  # without the latest corner, which the left chain has too
            self._fan(region.left + right_from_top, corner)
            del self._regions[place]
        elif ends_left_edge and not passed[before]:
            self._regions[place] = self._extend_left(region, corner)
        elif ends_right_edge and not passed[after]:
            self._regions[place] = self._extend_right(region, corner)
        elif ends_right_edge and next_region.left[0] == after:  # two regions merge
            left = self._extend_right(region, corner).left
            right = self._extend_left(next_region, corner).right
            self._regions[place : place + 2] = [_Region(left, right)]
        else:
            return False
        return True

    def _place_of(self, corner: int) -> int:
        """The first region whose right edge does not pass to the left of a corner."""
        moved = self._moved

        def reaches(region: _Region) -> bool:
            start = region.right[0]
            end = (start + 1) % len(moved)
            return end == corner or _twice_area(moved[start], moved[end], moved[corner]) > 0

        return bisect_left(self._regions, True, key=reaches)

    def _open(self, place: int, corner: int) -> None:
        """Both edges of a corner lead up: it splits the region that it is in, or else starts one."""
        moved = self._moved
        if place < len(self._regions):
            left, right = self._regions[place]
            inside_left_edge = _twice_area(moved[left[0] - 1], moved[left[0]], moved[corner]) > 0
            if inside_left_edge:
                latest = left[-1]
                self._regions[place : place + 1] = (
                    self._extend_right(_Region(left, [latest]), corner),
                    self._extend_left(_Region([latest], right), corner),
                )
                return
        self._regions.insert(place, _Region([corner], [corner]))

    def _extend_left(self, region: _Region, corner: int) -> _Region:
        """A corner on the left sees all of the left chain, and perhaps the top of the right one."""
        self._fan(region.left, corner)
        chain = region.right
        while len(chain) > 1 and self._clip(chain[-1], chain[-2], corner):
            chain.pop()
        chain.append(corner)
        return _Region([corner], chain)

    def _extend_right(self, region: _Region, corner: int) -> _Region:
        """The mirror image of `_extend_left`."""
        self._fan(region.right[::-1], corner)
        chain = region.left
        while len(chain) > 1 and self._clip(chain[-2], chain[-1], corner):
            chain.pop()
        chain.append(corner)
        return _Region(chain, [corner])

    def _fan(self, chain: list[int], corner: int) -> None:
        """Join a corner to a chain below it that runs from left to right."""
        self._triangles += [(a, b, corner) for a, b in pairwise(chain)]

    def _clip(self, a: int, b: int, c: int) -> bool:
        """Add a triangle if it runs counter-clockwise and is not flat, and tell whether it was added."""
        points = self._points
        turn = _turn(points[a], points[b], points[c])
        convex = turn.imag > _STRAIGHT * abs(turn)
        if convex:
            self._triangles.append((a, b, c))
        return convex
