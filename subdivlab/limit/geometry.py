"""The part of a limit surface that depends on where the cage's points are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.rows import move_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.errors import MeshError
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Reals, finite
from subdivlab.mesh.mesh import Mesh


class LimitGeometry:
    """One set of points on a `LimitTopology`, or a stack of them.

    Later packages keep what they derive from it with `memoized`.
    """

    def __init__(self, topology: LimitTopology, points: Mesh | AnyArray) -> None:
        """`points` is the cage that has them, or else a (..., vertices, 3) array that nobody will change."""
        self.topology = topology
        self.frame_shape: tuple[int, ...] = () if isinstance(points, Mesh) else points.shape[:-2]
        self._points = points
        self._polynomials: Polynomials | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.frame_shape:
            return LimitGeometry, (self.topology, on_host(self._points))
        cage = self.cage
        return LimitGeometry, (LimitTopology(cage, None), cage)

    @property
    def cage(self) -> Mesh:
        """The cage with these points. If they are on the device, they are read on first use."""
        points = self._points
        if not isinstance(points, Mesh):
            self.refuse_stack("A cage")
            points = self.topology.cage.replace(points=self.topology.device.read(points))
            self._points = points
        return points

    @property
    def frames(self) -> Iterator[LimitGeometry]:
        """Each frame of a stack on its own."""
        stack = self._points
        assert not isinstance(stack, Mesh)
        return (geometry_with(self.topology, stack[frame]) for frame in np.ndindex(self.frame_shape))

    def on_topology(self, topology: LimitTopology) -> LimitGeometry:
        """The same points, on the topology of a cage that has other attributes."""
        points = self._points
        if isinstance(points, Mesh):
            points = topology.cage.replace(points=points.points, attributes=topology.cage.attributes)
        return LimitGeometry(topology, points)

    def points_on_host(self) -> Reals:
        """The (..., vertices, 3) points of the cage, or of all frames."""
        points = self._points
        return points.points if isinstance(points, Mesh) else on_host(points)

    def refuse_stack(self, what: str) -> None:
        """For something that cannot be made from a stack of frames."""
        if self.frame_shape:
            raise MeshError(
                f"{what} needs one set of points, but the surface has a stack of shape {self.frame_shape}. "
                "Take one frame with surface.replace(points=stack[i])."
            )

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
    if not isinstance(points, np.ndarray):
        geometry = LimitGeometry(topology, _real_copy(topology.runtime, points))
    elif points.ndim == 2:
        geometry = LimitGeometry(topology, topology.cage.replace(points=points))
    else:
        geometry = LimitGeometry(topology, _finite_stack(points))
    geometry.make_patches()
    return geometry


def _finite_stack(stack: Reals) -> Reals:
    if stack.dtype.kind == "f" and not np.isfinite(stack).all():
        *frame, vertex, _ = np.argwhere(~np.isfinite(stack))[0].tolist()
        raise MeshError(
            f"points must be finite, but vertex {vertex} of frame {frame} is {stack[*frame, vertex].tolist()}."
        )
    return finite(stack, "points", "frame")


def _real_copy(runtime: Runtime, array: AnyArray) -> AnyArray:
    """A copy of a device array, in the type in which the device computes with it."""
    dtype = runtime.real(array.dtype)
    with Call(runtime, array) as call:
        target = call.output(array.shape, dtype)
        move_rows(runtime, call.input(array, dtype, strided=True), target)
        return call.results()[0]
