"""Checking the samples that a user gives: a Ptex `face` and a `uv` on it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.arrays import spread_to
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.compute.selection import on_host
from subdivlab.errors import MeshError
from subdivlab.limit.launch import TRIANGLE_SLACK
from subdivlab.mesh.arrays import Mask, Reals, integers
from subdivlab.mesh.ptex import Ptex

MISS = -1  # the face of a sample that is not on the surface


class Coordinates(NamedTuple):
    """Samples that were checked and broadcast. `face` and `uv` have a leading axis even for a single sample."""

    face: AnyArray
    uv: AnyArray
    shape: tuple[int, ...]  # the leading axes of the results
    on_device: bool  # whether the results stay on the device

    @property
    def sample_count(self) -> int:
        return math.prod(self.shape)


def checked_faces(ptex: Ptex, face: Any) -> AnyArray:
    """Ptex faces as an array of integers. On the host, each must exist or be a miss."""
    face = as_array(face, "face") if isinstance(face, cla.Array) else integers(face, "face")
    if face.dtype.kind not in "iu":
        raise MeshError(f"face must be integers, not {face.dtype}.")
    if isinstance(face, np.ndarray) and face.size and (int(face.min()) < MISS or face.max() >= ptex.count):
        position = np.argmax((face < MISS) | (face >= ptex.count))
        raise MeshError(
            f"Sample {position} is on face {face.flat[position]}, but Ptex faces run from 0 to {ptex.count - 1}, "
            f"with {MISS} for a miss."
        )
    return face


def checked_coordinates(ptex: Ptex, face: Any, uv: Any) -> Coordinates:
    """Broadcast `face` and `uv` against each other. Those on the host must be in range, other than at misses.

    Those on a device are not read back. The kernel gives NaN for any that are out of range.
    """
    uv = as_array(uv, "uv")
    face = checked_faces(ptex, face)
    shape = shape_of_samples(face.shape, uv.shape)

    triangles = ptex.size == 3
    if isinstance(uv, np.ndarray) and not _all_inside(uv, triangles):
        _refuse_outside(face, uv, shape, triangles)

    axes = shape or (1,)
    on_device = isinstance(face, cla.Array) or isinstance(uv, cla.Array)
    return Coordinates(spread_to(face, axes), spread_to(uv, (*axes, 2)), shape, on_device)


def shape_of_samples(face_shape: tuple[int, ...], uv_shape: tuple[int, ...]) -> tuple[int, ...]:
    """The leading axes that `face` and `uv` broadcast to."""
    if uv_shape[-1:] != (2,):
        raise MeshError(f"uv must have shape (..., 2), not {uv_shape}.")
    try:
        return np.broadcast_shapes(face_shape, uv_shape[:-1])
    except ValueError:
        raise MeshError(f"face has shape {face_shape} and uv {uv_shape}, which do not match.") from None


def _refuse_outside(face: AnyArray, uv: Reals, shape: tuple[int, ...], triangles: bool) -> None:
    """Raise an error for the first sample that is outside its face. A miss may have any uv."""
    outside = ~_inside(uv, triangles) & (on_host(face) != MISS)
    if outside.any():
        position = outside.argmax()
        given = np.broadcast_to(uv, (*shape, 2)).reshape(-1, 2)[position].tolist()
        on_triangles = ", and on a triangle u + v at most 1" if triangles else ""
        raise MeshError(f"Sample {position} has uv {given}, but u and v must be from 0 to 1{on_triangles}.")


def _inside(uv: Reals, triangles: bool) -> Mask:
    """Which coordinates lie in a face."""
    u, v = uv[..., 0], uv[..., 1]
    in_square = (u >= 0) & (u <= 1) & (v >= 0) & (v <= 1)
    if not triangles:
        return in_square
    with np.errstate(invalid="ignore", over="ignore"):
        return in_square & (u + v <= 1 + TRIANGLE_SLACK)


def _all_inside(uv: Reals, triangles: bool) -> bool:
    """`_inside(...).all()`, but quicker, since it makes no masks."""
    if not uv.size:
        return True
    in_square = bool(uv.min() >= 0 and uv.max() <= 1)
    if in_square and triangles:
        return bool((uv[..., 0] + uv[..., 1]).max() <= 1 + TRIANGLE_SLACK)
    return in_square
