"""How often a closed mesh of triangles winds round a point: their solid angles, as a share of the whole sphere.

Triangles are taken in clusters, and a cluster that is far away counts as one flat piece (Barill et al. 2018). That is
right to a few hundredths, which is enough for a whole number. Small cracks between the triangles do no harm.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals

_FAR = 3  # times a cluster's radius


class Clusters(NamedTuple):
    """About √n clusters of as many triangles that lie near each other."""

    triangles: Reals  # (clusters, triangles, 3, 3)
    centres: Reals
    radii: Reals
    vector_areas: Reals


def clustered(triangles: Reals) -> Clusters:
    """The clusters of (n, 3, 3) triangles. The last is filled up with triangles that have no area."""
    from scipy.spatial import KDTree  # which is slow to import

    in_order = triangles[KDTree(triangles.mean(axis=1)).indices]
    size = math.isqrt(len(triangles))
    filling = np.broadcast_to(in_order[-1, 0], (-len(triangles) % size, 3, 3))
    clusters = np.concatenate([in_order, filling]).reshape(-1, size, 3, 3)

    centres = clusters.mean(axis=(1, 2))
    radii = np.linalg.norm(clusters - centres[:, None, None], axis=3).max(axis=(1, 2))
    a, b, c = np.moveaxis(clusters, 2, 0)
    return Clusters(clusters, centres, radii, np.cross(b - a, c - a).sum(axis=1) / 2)


def winding_numbers(clusters: Clusters, points: Reals) -> Indices:
    """For a few points that lie near each other."""
    offsets = clusters.centres - points[:, None]
    distances = np.linalg.norm(offsets, axis=2)
    is_far = (distances > _FAR * clusters.radii).all(axis=0)
    from_far = (offsets[:, is_far] * clusters.vector_areas[is_far]).sum(axis=2) / distances[:, is_far] ** 3
    from_near = _solid_angles(clusters.triangles[~is_far].reshape(-1, 3, 3) - points[:, None, None])
    return np.round((from_far.sum(axis=1) + from_near.sum(axis=1)) / (4 * np.pi)).astype(int)


def _solid_angles(triangles: Reals) -> Reals:
    """Of (..., 3, 3) triangles, as seen from the origin (Van Oosterom and Strackee 1983)."""
    corners = np.moveaxis(triangles, -2, 0)
    a, b, c = corners
    length_a, length_b, length_c = np.sqrt(_dots(corners, corners))
    denominators = length_a * length_b * length_c
    denominators += _dots(a, b) * length_c + _dots(b, c) * length_a + _dots(c, a) * length_b
    return 2 * np.arctan2(_dots(a, np.cross(b, c)), denominators)


def _dots(a: Reals, b: Reals) -> Reals:
    return np.einsum("...i,...i", a, b)
