"""A depth buffer in NumPy. matplotlib's own 3D sorts whole artists, so it cannot hide a cage behind its surface.

Each triangle is cut into *spans*, one for each row of pixels that it crosses, and each span into *fragments*, one for
each pixel. The nearest fragment at each pixel is kept.
"""

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, ranges

_LEAST_AREA = 1e-9  # in pixels: a thinner triangle is seen edge on
_LEAST_WEIGHT = 1e-12
_HALF_PIXEL = 0.500001  # a little over, so that a pixel on the edge between two triangles is in both


class Fragments(NamedTuple):
    """For each covered pixel, counted row by row: the nearest triangle, its corners' weights, and its depth."""

    pixels: Indices
    triangles: Indices
    weights: Reals
    depth: Reals


def rasterize(corners: Reals, width: int, height: int) -> Fragments:
    """`corners` is (triangles, 3, 3): x and y in pixels, and depth from the eye."""
    x, y, depth = np.moveaxis(corners, -1, 0)
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    previous_x, previous_y = np.roll(x, 1, axis=1), np.roll(y, 1, axis=1)
    crosses = next_x * previous_y - previous_x * next_y
    twice_area = crosses.sum(axis=1, keepdims=True)

    # Spans
    first_row, row_counts = _pixels_between(y.min(axis=1), y.max(axis=1), height)
    row_counts[np.abs(twice_area[:, 0]) < _LEAST_AREA] = 0
    triangle = np.arange(len(corners)).repeat(row_counts)
    row = ranges(first_row, row_counts)

    # A corner's barycentric weight at (x, y) is a x + b y + c, so along a span it is slope * x + offset.
    # The span covers the x at which all three are positive.
    with np.errstate(divide="ignore", invalid="ignore"):
        a = (next_y - previous_y) / twice_area
        b = (previous_x - next_x) / twice_area
        c = crosses / twice_area
        slope = a[triangle]
        offset = b[triangle] * (row[:, None] + 0.5) + c[triangle]
        zero_at = -offset / slope
    left = np.where(slope > 0, zero_at, -1).max(axis=1)
    right = np.where(slope < 0, zero_at, width).min(axis=1)

    # Fragments
    first_column, column_counts = _pixels_between(left, right, width)
    span = np.arange(len(row)).repeat(column_counts)
    column = ranges(first_column, column_counts)
    pixels = row[span] * width + column

    # In perspective, it is weight / depth that is linear on the screen. The three add up to 1 / depth.
    screen_weights = (slope[span] * (column[:, None] + 0.5) + offset[span]).clip(min=_LEAST_WEIGHT)
    weights = screen_weights / depth[triangle[span]]
    nearness = weights.sum(axis=1)
    nearest = np.zeros(width * height)
    np.maximum.at(nearest, pixels, nearness)
    shown = np.flatnonzero(nearness == nearest[pixels])
    return Fragments(pixels[shown], triangle[span[shown]], weights[shown] / nearness[shown, None], 1 / nearness[shown])


def _pixels_between(low: Reals, high: Reals, size: int) -> tuple[Indices, Indices]:
    """The first of `size` pixels whose centre is between two bounds, and how many are."""
    first = np.ceil(low - _HALF_PIXEL).clip(0, size)
    stop = np.floor(high + _HALF_PIXEL).clip(0, size)
    return first.astype(int), (stop - first).clip(min=0).astype(int)
