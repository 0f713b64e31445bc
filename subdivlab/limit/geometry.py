"""The part of a limit surface that depends on where the cage's points are."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.rows import move_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.mesh import Mesh


class LimitGeometry:
    """One set of points on a `LimitTopology`. Later packages keep what they derive from it with `memoized`."""

    def __init__(self, topology: LimitTopology, points: Mesh | AnyArray) -> None:
        """`points` is the cage that has them, or else a device array that nobody will change."""
        self.topology = topology
        self._points = points
        self._polynomials: Polynomials | None = None

    @property
    def cage(self) -> Mesh:
        """The cage with these points. If they are on the device, they are read on first use."""
        points = self._points
        if not isinstance(points, Mesh):
            points = self.topology.cage.replace(points=self.topology.device.read(points))
            self._points = points
        return points

    @property
    def polynomials(self) -> Polynomials:
        """The points as patches."""
        return self._polynomials or self.make_patches()

    def make_patches(self) -> Polynomials:
        """Make the patches now. Only a surface from a pickle leaves that until they are used."""
        points = self._points
        self._polynomials = self.topology.polynomials(points.points if isinstance(points, Mesh) else points)
        return self._polynomials


def geometry_with(topology: LimitTopology, points: AnyArray) -> LimitGeometry:
    """The geometry of a copy of some points, which the caller is then free to change."""
    if isinstance(points, np.ndarray):
        geometry = LimitGeometry(topology, topology.cage.replace(points=points))
    else:
        geometry = LimitGeometry(topology, _real_copy(topology.runtime, points))
    geometry.make_patches()
    return geometry


def _real_copy(runtime: Runtime, array: AnyArray) -> AnyArray:
    """A copy of a device array, in the type in which the device computes with it."""
    dtype = runtime.real(array.dtype)
    with Call(runtime, array) as call:
        target = call.output(array.shape, dtype)
        move_rows(runtime, call.input(array, dtype, strided=True), target)
        return call.results()[0]
