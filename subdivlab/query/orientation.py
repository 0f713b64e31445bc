"""The signs of a closed surface's faces, on the device (kernels/query/inside.cl)."""

from __future__ import annotations

import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.orientation import check_closed, face_signs, signs_by_majority
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.topology import LimitTopology


def orientations_of(surface: LimitSurface) -> cl.Buffer:
    """`face_signs`. All surfaces of one topology share the buffer, unless the signs depend on the points."""
    shared = _shared_orientations(topology_of(surface))
    return _own_orientations(geometry_of(surface)) if shared is None else shared


@memoized
def _shared_orientations(limit: LimitTopology) -> cl.Buffer | None:
    check_closed(limit, "A signed distance")
    signs = signs_by_majority(limit)
    return None if signs is None else limit.runtime.memory.upload(signs)


@memoized
def _own_orientations(geometry: LimitGeometry) -> cl.Buffer:
    return geometry.topology.runtime.memory.upload(face_signs(geometry))
