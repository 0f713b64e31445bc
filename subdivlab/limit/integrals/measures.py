"""Area, volume and centroid, from the sums of each patch. The volume is by the divergence theorem.

Arrays here start with an axis of frames, even if there is only one. *Moments* are (frames, shells, 4): the integrals of
x, y, z and 1, from the shell's apex and in the scale of `Placed`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.errors import MeshError
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals.cavities import shell_signs
from subdivlab.limit.integrals.cells import first_pass, placed
from subdivlab.limit.integrals.shells import shell_sums, shells_of
from subdivlab.limit.orientation import check_closed, face_signs, opening_of
from subdivlab.mesh.arrays import Indices, Mask, Reals

_AREA = slice(0, 4)  # among a patch's sums
_VOLUME = slice(4, 8)
# A closed surface is flat if its volume is under this many rounding errors, times its area and its size.
_FLAT_ROUNDINGS = 64


class Solid(NamedTuple):
    """What a closed surface encloses."""

    moments: Reals
    outward_signs: Indices  # (frames, Ptex faces): 1 where the normal points out of the solid, and else -1


def area(geometry: LimitGeometry) -> Any:
    """See `LimitSurface.area`."""
    return _unscaled(geometry, _area_moments(geometry), dimensions=2)


def volume(geometry: LimitGeometry) -> Any:
    """See `LimitSurface.volume`."""
    return _unscaled(geometry, solid_of(geometry).moments, dimensions=3)


def centroid(geometry: LimitGeometry) -> Reals:
    """See `LimitSurface.centroid`."""
    moments = centroid_moments(geometry)
    surface = placed(geometry)
    shares = moments / moments[..., 3:].sum(axis=1, keepdims=True)
    first_apex = surface.apexes[:, :1]
    from_first = shares[..., :3] / surface.scales[:, None, None] + shares[..., 3:] * (surface.apexes - first_apex)
    return (first_apex[:, 0] + from_first.sum(axis=1)).reshape(*geometry.frame_shape, 3)


def centroid_moments(geometry: LimitGeometry) -> Reals:
    """The moments of each frame's solid, or of its area if it has none."""
    is_solid = solid_frames(geometry)
    if not is_solid.any():
        return _area_moments(geometry)
    return np.where(is_solid[:, None, None], solid_of(geometry).moments, _area_moments(geometry))


def solid_frames(geometry: LimitGeometry) -> Mask:
    """The frames whose centroid is that of a solid. The others must have an area."""
    areas = _area_moments(geometry)[..., 3].sum(axis=1)
    if (areas == 0).any():
        raise MeshError("The surface has no area, and so no centroid.")
    if opening_of(geometry.topology) or not face_signs(geometry).all():
        return np.zeros(len(areas), bool)
    volumes = solid_of(geometry).moments[..., 3].sum(axis=1)
    return volumes > _FLAT_ROUNDINGS * np.finfo(placed(geometry).table.wide).eps * areas


@memoized
def solid_of(geometry: LimitGeometry) -> Solid:
    """The solid, or an error if there is none."""
    topology = geometry.topology
    check_closed(topology, "A volume")
    signs = face_signs(geometry)
    if not signs.all():
        face = topology.ptex.cage_faces[np.argmin(signs != 0)]
        raise MeshError(f"A volume needs a closed surface with two sides, but face {face} is on a part with only one.")
    moments = _by_shell(geometry, signs.tobytes())[..., _VOLUME]
    turns = shell_signs(geometry, moments[..., 3])
    return Solid(moments * turns[..., None], signs * turns[:, shells_of(topology).of_faces])


@memoized
def _area_moments(geometry: LimitGeometry) -> Reals:
    return _by_shell(geometry, None)[..., _AREA]


def _by_shell(geometry: LimitGeometry, signs: bytes | None) -> Reals:
    """(frames, shells, 8) sums of the patches' sums."""
    return shell_sums(geometry.topology, signs)(first_pass(placed(geometry), False).sums)


def _unscaled(geometry: LimitGeometry, moments: Reals, dimensions: int) -> Any:
    """The total of an area or a volume, in the cage's units: a float, or an array for a stack."""
    totals = moments[..., 3].sum(axis=1)
    for _ in range(dimensions):  # a power of the scale might overflow
        totals = totals / placed(geometry).scales
    return totals.reshape(geometry.frame_shape) if geometry.frame_shape else float(totals[0])
