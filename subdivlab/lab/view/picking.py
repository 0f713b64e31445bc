"""What lies under the mouse. All points here are on the stage."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals


class Ray(NamedTuple):
    origin: Reals
    direction: Reals  # of length 1

    def seen(self, points: Reals) -> tuple[Reals, Reals]:
        """Each point's offset from the ray, as an angle in two directions, and its distance along it."""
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


def vertex_near(ray: Ray, points: Reals, reach: float, limit: float = np.inf) -> int | None:
    """The point within an angle of `reach`, and nearer than `limit`. Of several, one in front is preferred."""
    offsets, depth = ray.seen(points)
    return _best(offsets, depth, reach, limit)


def edge_near(ray: Ray, points: Reals, edges: Indices, reach: float, limit: float = np.inf) -> int | None:
    """As `vertex_near`, for edges."""
    offsets, depth = ray.seen(points)
    start, along = offsets[edges[:, 0]], offsets[edges[:, 1]] - offsets[edges[:, 0]]
    t = (-(start * along).sum(axis=1) / np.maximum((along * along).sum(axis=1), 1e-30)).clip(0, 1)
    depth = 1 / ((1 - t) / depth[edges[:, 0]] + t / depth[edges[:, 1]])
    return _best(start + t[:, None] * along, depth, reach, limit)


def first_hit(ray: Ray, points: Reals, triangles: Indices) -> Hit | None:
    """The nearest triangle that the ray goes through, from either side."""
    offsets, depth = ray.seen(points)
    x, y = offsets.T
    sides = ((x > 0) * np.uint8(1) | (y > 0) * np.uint8(2) | (x < 0) * np.uint8(4) | (y < 0) * np.uint8(8))[triangles]
    near = np.flatnonzero(sides[:, 0] & sides[:, 1] & sides[:, 2] == 0)
    corners = offsets[triangles[near]]
    a, b = np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1)
    areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    inside = ((areas >= 0).all(axis=1) | (areas <= 0).all(axis=1)) & areas.any(axis=1)
    if not inside.any():
        return None
    near, areas = near[inside], areas[inside]
    nearness = (areas / depth[triangles[near]]).sum(axis=1) / areas.sum(axis=1)
    return Hit(int(near[nearness.argmax()]), float(1 / nearness.max()))


def _best(offsets: Reals, depth: Reals, reach: float, limit: float) -> int | None:
    angle = np.sqrt(offsets[:, 0] ** 2 + offsets[:, 1] ** 2)
    near = np.flatnonzero((angle < reach) & (depth < limit))
    return int(near[(angle[near] / reach + depth[near]).argmin()]) if len(near) else None
