"""How sharpness runs out from level to level (DeRose, Kass and Truong 1998, as in OpenSubdiv's Sdc::Crease)."""

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.rules.options import INFINITE, Rules


def decayed(sharpness: Reals) -> Reals:
    """One less, down to zero, unless it is infinite."""
    return np.where(sharpness >= INFINITE, sharpness, np.maximum(sharpness - 1, 0))


def joints(ends: Indices, segments: int) -> Indices:
    """For edges cut into `segments`, a number for the vertex at each end of each: (edges, 2 * segments).

    Vertices of the cage keep their numbers. Those inside the edges follow, edge by edge.
    """
    inner = ends.max(initial=0) + 1 + np.arange(len(ends) * (segments - 1)).reshape(len(ends), segments - 1)
    return np.hstack([ends[:, :1], inner.repeat(2, axis=1), ends[:, 1:]])


def child_sharpness(segments: Reals, ends: Indices, rules: Rules) -> Reals:
    """Halve each segment of all edges of finite sharpness: (edges, n) becomes (edges, 2n).

    Chaikin's rule gives a child 3/4 of its parent and 1/4 of the mean of the other such edges at the old vertex.
    """
    parent = segments.repeat(2, axis=1)
    if rules.creasing == "chaikin":
        parent = parent.astype(np.float32)  # as in OpenSubdiv, so that a result of about 0 falls on the same side
        at = joints(ends, segments.shape[1])
        total = np.bincount(at.ravel(), parent.ravel()).astype(np.float32)[at]
        others = np.bincount(at.ravel(), parent.ravel() > 0).astype(np.float32)[at] - 1
        mean = (total - parent) / np.maximum(others, 1)
        parent = np.where((others > 0) & (parent > 0), 0.75 * parent + 0.25 * mean, parent)
    return decayed(parent).astype(np.float64)
