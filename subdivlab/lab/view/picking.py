"""What lies under the mouse. All points here are in the coordinates of the stage (picture/viewpoint.py)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals

_TINY = 1e-30  # keeps a divisor above 0


class Ray(NamedTuple):
    origin: Reals
    direction: Reals  # of length 1

    def seen(self, points: Reals) -> tuple[Reals, Reals]:
        """Each point's offset from the ray, as the tangents of two angles, and its depth along the ray.

        Both are NaN for a point behind the eye.
        """
        side = np.cross(self.direction, np.eye(3)[np.abs(self.direction).argmin()])
        side /= np.linalg.norm(side)
        axes = np.stack([side, np.cross(self.direction, side), self.direction])
        local = np.einsum("ij,kj->ik", axes, points)  # in rows, and without waking BLAS's threads
        local -= axes @ self.origin[:, None]
        local[2, local[2] <= 0] = np.nan
        local[:2] /= local[2]
        return local[:2].T, local[2]

    def on_plane(self, point: Reals, normal: Reals) -> Reals:
        """Where the ray meets a plane."""
        return self.origin + self.direction * ((point - self.origin) @ normal) / (self.direction @ normal)


class Hit(NamedTuple):
    triangle: int
    depth: float


def edge_near(ray: Ray, points: Reals, edges: Indices, reach: float, limit: float) -> int | None:
    """The edge within an angle of `reach`, and nearer than `limit`. Of several, one in front is preferred."""
    angle, depth = edges_seen(ray, points, edges)
    near = np.flatnonzero((angle < reach) & (depth < limit))
    if len(near) == 0:
        return None
    cost = angle[near] / reach + depth[near]  # being a whole `reach` off the ray costs as much as a unit of depth
    return int(near[cost.argmin()])


def edges_seen(ray: Ray, points: Reals, edges: Indices) -> tuple[Reals, Reals]:
    """Each edge's least angle from the ray, and its depth there."""
    offsets, depth = ray.seen(points)
    tails, heads = edges.T
    start = offsets[tails]
    along = offsets[heads] - start
    squared_length = np.maximum((along * along).sum(axis=1), _TINY)
    t = (-(start * along).sum(axis=1) / squared_length).clip(0, 1)  # where the edge looks nearest to the ray
    edge_depth = 1 / ((1 - t) / depth[tails] + t / depth[heads])  # in perspective, it is 1 / depth that is linear
    return np.hypot(*(start + t[:, None] * along).T), edge_depth


def first_hit(ray: Ray, points: Reals, triangles: Indices) -> Hit | None:
    """The nearest triangle that the ray goes through, from either side."""
    offsets, depth = ray.seen(points)
    near = _triangles_near_origin(offsets, triangles)

    # Seen along the ray, the ray is the origin. Its signed area with each edge is the opposite corner's weight.
    corners = offsets[triangles[near]]
    tails = np.roll(corners, -1, axis=1)
    heads = np.roll(corners, 1, axis=1)
    weights = tails[..., 0] * heads[..., 1] - tails[..., 1] * heads[..., 0]
    have_one_sign = (weights >= 0).all(axis=1) | (weights <= 0).all(axis=1)
    inside = have_one_sign & weights.any(axis=1)
    if not inside.any():
        return None
    hit = near[inside]
    weights = weights[inside]
    inverse_depth = (weights / depth[triangles[hit]]).sum(axis=1) / weights.sum(axis=1)
    nearest = inverse_depth.argmax()
    return Hit(int(hit[nearest]), float(1 / inverse_depth[nearest]))


def _triangles_near_origin(offsets: Reals, triangles: Indices) -> Indices:
    """Those that do not lie wholly to the left or right of the origin, or above or below it."""
    x, y = offsets.T
    outcodes = np.zeros(len(offsets), np.uint8)  # as in Cohen-Sutherland clipping
    for bit, is_beyond in enumerate([x > 0, y > 0, x < 0, y < 0]):
        outcodes |= is_beyond.astype(np.uint8) << bit
    first, second, third = outcodes[triangles].T
    return np.flatnonzero((first & second & third) == 0)
