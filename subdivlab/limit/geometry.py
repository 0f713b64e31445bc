"""The part of a limit surface that depends on where the cage's points are."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.rows import move_rows
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.mesh import Mesh


class LimitGeometry:
    """One set of points on a `LimitTopology`. Later packages keep what they derive from it with `memoized`."""

    def __init__(self, topology: LimitTopology, points: Mesh | AnyArray) -> None:
        """`points` is the cage that has them, or else a device array that nobody will change."""
        self.topology = topology
        self._points = points

    @property
    def cage(self) -> Mesh:
        """The cage with these points. If they are on the device, they are read on first use."""
        points = self._points
        if not isinstance(points, Mesh):
            points = self.topology.cage.replace(points=self.topology.device.read(points))
            self._points = points
        return points

    @cached_property
    def polynomials(self) -> Polynomials:
        """The points as patches."""
        points = self._points
        return self.topology.polynomials(points.points if isinstance(points, Mesh) else points)


def geometry_with(topology: LimitTopology, points: AnyArray) -> LimitGeometry:
    """The geometry of a copy of some points, which the caller is then free to change."""
    if isinstance(points, np.ndarray):
        return LimitGeometry(topology, topology.cage.replace(points=points))
    dtype = topology.device.real(points.dtype)
    with Call(topology.runtime, points) as call:
        move_rows(topology.runtime, call.input(points, dtype, strided=True), call.output(points.shape, dtype))
        return LimitGeometry(topology, call.results()[0])
