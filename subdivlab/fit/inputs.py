"""What `fit` and `interpolate` both do with their arguments."""

from typing import Any

import numpy as np

from subdivlab.compute.call import as_array
from subdivlab.compute.selection import on_host
from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import Mesh


def check_cage(cage: Any) -> None:
    """Refuse anything but a Mesh."""
    if not isinstance(cage, Mesh):
        raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")


def checked_points(points: Any, name: str) -> Reals:
    """Finite (n, 3) float64 points, from an array or from a Mesh."""
    given = points.points if isinstance(points, Mesh) else on_host(points)
    array = as_array(given, name).astype(float)
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise MeshError(f"{name} must have shape (n, 3), with at least one point, not {array.shape}.")
    finite = np.isfinite(array).all(axis=1)
    if not finite.all():
        raise MeshError(f"Point {finite.argmin()} of {name} is not finite.")
    return array


def anchor_of(cage: Mesh) -> Reals:
    """The point of the cage's box that is nearest to the origin. Relative to it, rounding follows the cage's extent.

    An edit may set a point to a place of its own, so a cage with edits is left where it is.
    """
    if cage.edits or not len(cage.polygons):
        return np.zeros(3)
    points = cage.points[cage.polygons.corners]
    return np.clip(np.zeros(3), points.min(axis=0), points.max(axis=0))
