"""A depth buffer in NumPy. matplotlib's own 3D sorts whole artists, so it cannot hide a cage behind its surface."""

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, ranges


class Fragments(NamedTuple):
    """For each covered pixel, counted row by row, the nearest triangle, its corners' weights and its depth."""

    pixels: Indices
    triangles: Indices
    weights: Reals
    depth: Reals


def rasterize(corners: Reals, width: int, height: int) -> Fragments:
    """`corners` is (triangles, 3, 3): x and y in pixels, and depth from the eye."""
    x, y, depth = np.moveaxis(corners, -1, 0)
    x1, x2, y1, y2 = (np.roll(values, shift, axis=1) for values in (x, y) for shift in (-1, 1))
    area = (x1 * y2 - x2 * y1).sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A corner's weight at (x, y) is a x + b y + c. Along a row of pixels, each one bounds x on one side.
        a, b, c = (y1 - y2) / area, (x2 - x1) / area, (x1 * y2 - x2 * y1) / area
        low, counts = _span(y.min(axis=1), y.max(axis=1), height)
        counts[np.abs(area[:, 0]) < 1e-9] = 0
        triangle, row = np.arange(len(corners)).repeat(counts), ranges(low, counts)
        a, offset = a[triangle], b[triangle] * (row[:, None] + 0.5) + c[triangle]
        bound = -offset / a
    low, counts = _span(np.where(a > 0, bound, -1).max(axis=1), np.where(a < 0, bound, width).min(axis=1), width)
    run, column = np.arange(len(row)).repeat(counts), ranges(low, counts)

    weights = (a[run] * (column[:, None] + 0.5) + offset[run]).clip(1e-12) / depth[triangle[run]]
    pixels, nearness = row[run] * width + column, weights.sum(axis=1)
    nearest = np.zeros(width * height)
    np.maximum.at(nearest, pixels, nearness)
    shown = np.flatnonzero(nearness == nearest[pixels])
    return Fragments(pixels[shown], triangle[run[shown]], weights[shown] / nearness[shown, None], 1 / nearness[shown])


def _span(low: Reals, high: Reals, size: int) -> tuple[Indices, Indices]:
    """The first pixel whose centre is between two bounds, and how many are."""
    first, stop = np.ceil(low - 0.500001).clip(0, size), np.floor(high + 0.500001).clip(0, size)
    return first.astype(int), (stop - first).clip(0).astype(int)
