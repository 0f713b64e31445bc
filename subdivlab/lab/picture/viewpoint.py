"""Where a model stands and where the eye is.

On the *stage*, a model of any size and place is about as large as the unit ball, with y up.
So float32 is enough to draw it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from subdivlab import Mesh
from subdivlab.lab.geometry import bounds
from subdivlab.mesh.arrays import Reals, one_of

FIELD_OF_VIEW = 28.0  # degrees, from bottom to top
HALF_HEIGHT = float(np.tan(np.radians(FIELD_OF_VIEW / 2)))  # of the view, at a depth of 1

_FILLED = 0.88  # the share of a picture that a model reaches across
_LEAST_DISTANCE = 1.5  # from the eye to the stage's origin, which keeps the eye outside the model
_LEAST_DEPTH = 1e-6  # to which points behind the eye are moved
_ABOUT_AS_WIDE = 0.15  # of the wider side

# For each axis of a model, the rotation that takes it to the stage's y.
UPRIGHT = {
    "x": np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]], float),
    "y": np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]], float),
    "z": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], float),
}


def up_of(mesh: Mesh) -> str:
    """The axis that points up in a mesh's file, or else a guess."""
    return mesh.asset.up or guess_up(mesh.points)


def guess_up(points: Reals) -> str:
    """A model about as wide in x as in y stands on z, as a cone or a sheet does, and any other on y."""
    low, high = bounds(points)
    x, y, _ = high - low
    return "z" if abs(x - y) <= _ABOUT_AS_WIDE * max(x, y) else "y"


class StageTransform(NamedTuple):
    """A model's point is at `(point - centre) @ turn / radius` on the stage."""

    centre: Reals
    radius: float
    turn: Reals  # a rotation that takes axes to axes, so each row has one entry, which is 1 or -1

    def place(self, points: Reals, dtype: DTypeLike = np.float64) -> Reals:
        """From the model's coordinates to the stage's. They are rounded to `dtype` only once they are there."""
        result = np.empty(points.shape, dtype)
        for source, target, sign in self._axis_pairs():
            centred = np.subtract(points[..., source], self.centre[source], dtype=float)
            np.multiply(centred, sign * (1 / self.radius), out=result[..., target])
        return result

    def turned(self, vectors: Reals, dtype: DTypeLike) -> Reals:
        """Directions, such as normals, from the model's axes to the stage's."""
        result = np.empty(vectors.shape, dtype)
        for source, target, sign in self._axis_pairs():
            np.multiply(vectors[..., source], sign, out=result[..., target])
        return result

    def model(self, points: Reals) -> Reals:
        """From the stage's coordinates to the model's."""
        return points @ self.turn.T * self.radius + self.centre

    def _axis_pairs(self) -> list[tuple[int, int, float]]:
        """Each model axis, its stage axis and its sign. An axis at a time is several times as fast as `@ turn`."""
        return [(source, target, self.turn[source, target]) for source, target in np.argwhere(self.turn).tolist()]


class Eye(NamedTuple):
    """A camera on the stage."""

    position: Reals
    target: Reals

    @property
    def axes(self) -> Reals:
        """Rows: right, up, and back toward the eye."""
        x, y, z = (self.position - self.target) / math.dist(self.position, self.target)
        level = math.hypot(x, z)
        right_x, right_z = (z / level, -x / level) if level else (1, 0)  # the latter looks straight up or down
        return np.array([[right_x, 0, right_z], [y * right_z, level, -y * right_x], [x, y, z]])

    @property
    def quaternion(self) -> Reals:
        """(x, y, z, w) of the rotation to `axes`: a tilt about x, and then a turn about y."""
        right, up, back = self.axes
        half_turn = np.arctan2(-right[2], right[0]) / 2
        half_tilt = np.arctan2(-back[1], up[1]) / 2
        sin_turn, cos_turn = np.sin(half_turn), np.cos(half_turn)
        sin_tilt, cos_tilt = np.sin(half_tilt), np.cos(half_tilt)
        return np.array([cos_turn * sin_tilt, sin_turn * cos_tilt, -sin_turn * sin_tilt, cos_turn * cos_tilt])

    @property
    def direction(self) -> tuple[float, float]:
        """Its azimuth and elevation, in degrees."""
        x, y, z = self.axes[2]
        return math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z)))

    def toward(self, at: Reals) -> Reals:
        """The unit vector toward the points that `project` takes to (x, y)."""
        x, y = at * HALF_HEIGHT
        return np.array([x, y, -1]) @ self.axes / math.hypot(x, y, 1)

    def project(self, points: Reals) -> Reals:
        """(x, y, depth), where y runs from -1 at the bottom of the picture to 1 at its top, and x is to that scale."""
        seen = (points - self.position) @ self.axes.T
        depth = np.maximum(-seen[..., 2:], _LEAST_DEPTH)
        return np.concatenate([seen[..., :2] / (depth * HALF_HEIGHT), depth], axis=-1)


def framed(
    points: Reals, up: str | None, aspect: float, azimuth: float, elevation: float
) -> tuple[StageTransform, Eye]:
    """A stage for some points, and an eye that looks at its origin from a direction, in degrees, and sees them all."""
    up = up or guess_up(points)
    one_of(up, tuple(UPRIGHT), "up")
    low, high = bounds(points)
    radius = math.hypot(*(high - low)) / 2 or 1.0
    stage = StageTransform((low + high) / 2, radius, UPRIGHT[up])

    turn, tilt = np.radians([azimuth, elevation])
    back = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    origin = np.zeros(3)
    axes = Eye(back, origin).axes
    seen = axes @ stage.place(points).T  # rows: right, up, back

    # Each of the frustum's four sides moves in until it touches a point. On each axis, a point (x, z) is in view if
    # |x - middle| <= slope * (distance - z). So  slope * distance + middle  is the largest  slope * z + x,  and
    # slope * distance - middle  is the largest  slope * z - x.  Their sum and difference give the two unknowns.
    slopes = _FILLED * HALF_HEIGHT * np.array([aspect, 1])
    widening = seen[2] * slopes[:, None]
    right_and_up = (widening + seen[:2]).max(axis=1)
    left_and_down = (widening - seen[:2]).max(axis=1)
    distance = max(((right_and_up + left_and_down) / (2 * slopes)).max(), _LEAST_DISTANCE)
    middle = (right_and_up - left_and_down) / 2 @ axes[:2]
    return stage._replace(centre=stage.model(middle)), Eye(back * distance, origin)
