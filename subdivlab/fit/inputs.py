"""What `fit` and `interpolate` do with their arguments."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.call import as_array
from subdivlab.compute.selection import on_host
from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, Reals, first_outside, host_array, integers, marked, unit_scale
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.model.placing import transform
from subdivlab.model.triangles import units


class Target(NamedTuple):
    """(n, 3) points, with unit or zero `normals`, and `weights` whose mean is 1 where they are not 0."""

    points: Reals
    normals: Reals | None
    weights: Reals | None


class UnitFrame(NamedTuple):
    """Coordinates in which a cage is at the origin and about as large as 1. Rounding there follows its extent."""

    origin: Reals
    scale: float  # a power of two

    def points(self, points: Reals) -> Reals:
        """Some points, in this frame."""
        with np.errstate(over="ignore"):
            return (points - self.origin) * self.scale

    def cage(self, cage: Mesh) -> Mesh:
        """A cage in this frame. Its vertices that no face uses may be anywhere, and so are put at the origin."""
        if cage.edits:
            matrix = np.diag([self.scale, self.scale, self.scale, 1])
            matrix[:3, 3] = -self.origin * self.scale
            return transform(cage, matrix)
        points = self.points(cage.points)
        points[~used_vertices(cage)] = 0
        return cage.replace(points=points.astype(cage.points.dtype))


def unit_frame(cage: Mesh, points: Reals) -> UnitFrame:
    """That of a cage that has faces. If it has no extent, some `points` give the scale."""
    low, high = box_of(cage.points, used_vertices(cage))
    origin = low / 2 + high / 2
    return UnitFrame(origin, unit_scale(high - low if (high > low).any() else points - origin))


def box_of(points: Reals, chosen: Mask) -> tuple[Reals, Reals]:
    """The lowest and the highest corner of the box round some of the points."""
    columns = (points if chosen.all() else points[chosen]).T  # NumPy is far quicker along one column at a time
    return np.array([each.min() for each in columns], float), np.array([each.max() for each in columns], float)


def used_vertices(cage: Mesh) -> Mask:
    """Those that shape the surface."""
    return layout_of(cage).structure.surface.face_valence > 0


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
    if not np.isfinite(array).all():
        raise MeshError(f"Point {np.isfinite(array).all(axis=1).argmin()} of {name} is not finite.")
    return array


def checked_target(target_points: Any, normals: Any, weights: Any) -> Target:
    """The arguments of `fit` that describe the scan."""
    points = checked_points(target_points, "target_points")
    if normals is not None:
        normals = units(_for_each_point(normals, "normals", points.shape))
    if weights is not None:
        weights = _for_each_point(weights, "weights", (len(points),))
        if weights.min() < 0:
            raise MeshError(f"weights must not be negative, but point {weights.argmin()} has {weights.min():g}.")
        if not weights.any():
            raise MeshError("weights must not all be 0.")
        weights = _with_mean_one(weights)
    return Target(points, normals, weights)


def without_repeats(target: Target) -> tuple[Target, Indices]:
    """The distinct points, and each given point's place among them. Copies agree, so their noise would pass for shape.

    A point has the largest weight of its copies, and their mean normal.
    """
    if not _may_repeat(target.points):
        return target, np.arange(len(target.points))
    first, places = distinct(target.points)
    normals = weights = None
    if target.normals is not None:
        weighted = target.normals if target.weights is None else target.normals * target.weights[:, None]
        normals = units(np.column_stack([np.bincount(places, column) for column in weighted.T]))
    if target.weights is not None:
        largest = np.zeros(len(first))
        np.maximum.at(largest, places, target.weights)
        weights = _with_mean_one(largest)
    return Target(target.points[first], normals, weights), places


def _may_repeat(points: Reals) -> bool:
    """Whether any two are equally far along a slanted line. That is several times quicker to tell."""
    x, y, z = points.T
    along = np.sort(x / np.pi + y / np.e + z / 7)
    return bool((along[1:] == along[:-1]).any())


def _with_mean_one(weights: Reals) -> Reals:
    weights = weights / weights.max()  # so that their sum cannot overflow
    return weights / weights[weights > 0].mean()


def _for_each_point(values: Any, name: str, shape: tuple[int, ...]) -> Reals:
    array = as_array(on_host(values), name).astype(float)
    if array.shape != shape:
        raise MeshError(f"{name} must have shape {shape}, to match target_points, not {array.shape}.")
    if not np.isfinite(array).all():
        raise MeshError(f"{name} must be finite, but those of point {np.argwhere(~np.isfinite(array))[0, 0]} are not.")
    return array


def free_vertices(cage: Mesh, fixed: Any) -> Mask:
    """Those that are not `fixed`, which is a list of vertices or a mask."""
    count = len(cage.points)
    given = host_array(list(fixed), "fixed")
    if given.dtype == bool:
        if given.shape != (count,):
            raise MeshError(f"As a mask, fixed must have shape {(count,)}, to match the vertices, not {given.shape}.")
        return ~given
    vertices = integers(given, "fixed").ravel()
    outside = first_outside(vertices, count)
    if outside is not None:
        raise MeshError(f"fixed has vertex {vertices[outside]}, but they run from 0 to {count - 1}.")
    return ~marked(vertices, count)
