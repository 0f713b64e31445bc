"""Where a model stands and where the eye is.

On the *stage*, a model of any size and place is about as large as the unit ball, with y up.
So float32 is enough to draw it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from subdivlab.lab.picture.shading import unit
from subdivlab.lab.state.bounds import bounds
from subdivlab.mesh.arrays import Reals, one_of

FIELD_OF_VIEW = 28.0  # degrees, from bottom to top
_FILLED = 0.88  # the share of a picture that a model reaches across
_TURNS = {"x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]], "y": np.eye(3), "z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]]}


def up_of(points: Reals) -> str:
    """A guess: a model about as wide in x as in y stands on z, as a cone or a sheet does, and any other on y."""
    x, y, _ = np.ptp(bounds(points), axis=0)
    return "z" if abs(x - y) <= 0.15 * max(x, y) else "y"


class Stage(NamedTuple):
    centre: Reals
    radius: float
    turn: Reals  # acts on rows, and takes axes to axes

    def place(self, points: Reals, dtype: DTypeLike = np.float64) -> Reals:
        """From the model's coordinates to the stage's. They are rounded to `dtype` only once they are there."""
        return self.turned(points, dtype, self.centre, 1 / self.radius)

    def turned(self, vectors: Reals, dtype: DTypeLike, origin: Reals | None = None, scale: float = 1) -> Reals:
        """`(vectors - origin) @ turn * scale`. An axis at a time is several times as fast as the product."""
        result = np.empty(vectors.shape, dtype)
        for source, target in np.argwhere(self.turn).tolist():
            axis = (
                vectors[..., source]
                if origin is None
                else np.subtract(vectors[..., source], origin[source], dtype=float)
            )
            np.multiply(axis, self.turn[source, target] * scale, result[..., target])
        return result

    def model(self, points: Reals) -> Reals:
        """From the stage's coordinates to the model's."""
        return points @ self.turn.T * self.radius + self.centre


class Eye(NamedTuple):
    """A camera on the stage."""

    position: Reals
    target: Reals

    @property
    def axes(self) -> Reals:
        """Rows: right, up, and back toward the eye."""
        back = unit(self.position - self.target)
        right = unit(np.cross([0, 1, 0], back))
        right = right if right.any() else np.array([1.0, 0, 0])
        return np.stack([right, np.cross(back, right), back])

    @property
    def quaternion(self) -> Reals:
        """(x, y, z, w) of the rotation to `axes`: a tilt about x, and then a turn about y."""
        right, up, back = self.axes
        halves = np.arctan2([-right[2], -back[1]], [right[0], up[1]]) / 2
        (sin_turn, sin_tilt), (cos_turn, cos_tilt) = np.sin(halves), np.cos(halves)
        return np.array([cos_turn * sin_tilt, sin_turn * cos_tilt, -sin_turn * sin_tilt, cos_turn * cos_tilt])

    def project(self, points: Reals) -> Reals:
        """(x, y, depth), where y runs from -1 at the bottom of the picture to 1 at its top, and x is to that scale."""
        seen = (points - self.position) @ self.axes.T
        depth = np.maximum(-seen[..., 2:], 1e-6)
        return np.concatenate([seen[..., :2] / (depth * np.tan(np.radians(FIELD_OF_VIEW / 2))), depth], axis=-1)


def framed(points: Reals, up: str | None, aspect: float, azimuth: float, elevation: float) -> tuple[Stage, Eye]:
    """A stage for some points, and an eye that looks at its origin from a direction, in degrees, and sees them all."""
    up = up or up_of(points)
    one_of(up, tuple(_TURNS), "up")
    low, high = bounds(points)
    stage = Stage((low + high) / 2, math.hypot(*(high - low)) / 2 or 1.0, np.array(_TURNS[up], float))

    turn, tilt = np.radians([azimuth, elevation])
    back, origin = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)]), np.zeros(3)
    axes, slope = Eye(back, origin).axes, _FILLED * np.tan(np.radians(FIELD_OF_VIEW / 2)) * np.array([aspect, 1])
    seen = axes @ stage.place(points).T
    # Each side of the frustum moves in until it touches a point.
    above, below = ((sign * seen[:2] + seen[2] * slope[:, None]).max(axis=1) for sign in (1, -1))
    distance = max(((above + below) / (2 * slope)).max(), 1.5)
    return stage._replace(centre=stage.model((above - below) / 2 @ axes[:2])), Eye(back * distance, origin)
