"""How sharpness runs out from level to level (DeRose, Kass and Truong 1998, as in OpenSubdiv's Sdc::Crease).

After some steps an edge of the cage is a chain of *segments*, which meet at *joints*. Under the uniform rule all
its segments are equally sharp. Under Chaikin's rule they differ.
"""

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.rules.options import INFINITE, Rules


def decayed(sharpness: Reals, steps: int = 1) -> Reals:
    """One less for each step, down to zero, unless it is infinite."""
    return np.where(sharpness >= INFINITE, sharpness, np.maximum(sharpness - steps, 0))


def inner_joints(edge_count: int, segment_count: int) -> Indices:
    """Number the joints inside some edges from 0, edge by edge. Each comes twice, for the two segments that it ends."""
    numbers = np.arange(edge_count * (segment_count - 1)).reshape(edge_count, segment_count - 1)
    return numbers.repeat(2, axis=1)


def child_sharpness(segments: Reals, ends: Indices, rules: Rules) -> Reals:
    """Halve each segment of all edges of finite sharpness: (edges, n) becomes (edges, 2n).

    `ends` has the two vertices of each edge.
    """
    parents = segments.repeat(2, axis=1)
    if rules.creasing == "chaikin":
        # The cage's vertices keep their numbers as joints, so that the edges which meet there see each other.
        inner = ends.max(initial=0) + 1 + inner_joints(*segments.shape)
        parents = _chaikin_average(parents, np.hstack([ends[:, :1], inner, ends[:, 1:]]))
    return decayed(parents).astype(np.float64)


def _chaikin_average(parents: Reals, joints: Indices) -> Reals:
    """3/4 of each child's parent, and 1/4 of the mean of the other sharp segments at the joint that the child keeps."""
    parents = parents.astype(np.float32)  # as in OpenSubdiv, so that a result of about 0 falls on the same side
    sharp = parents > 0
    totals = np.bincount(joints.ravel(), parents.ravel()).astype(np.float32)
    sharp_counts = np.bincount(joints[sharp], minlength=len(totals)).astype(np.float32)
    others = sharp_counts[joints] - 1
    mean_of_others = (totals[joints] - parents) / np.maximum(others, 1)
    return np.where(sharp & (others > 0), 0.75 * parents + 0.25 * mean_of_others, parents)
