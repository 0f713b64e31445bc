"""The limits that an adaptive tessellation must keep (kernels/tessellate/targets.cl)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.compute.structs import pack, struct
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Reals, host_array, unit_scale
from subdivlab.mesh.attributes import PerFace, values_of
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.tessellate.shape import Shape
from subdivlab.text import size_in_bytes

FINEST_ULPS = 10  # the least limit, in units in the last place of the largest coordinate
_RESERVED_ULPS = 2  # of a limit, for the rounding of the vertices themselves
_NO_LIMIT = 1e6  # times the size of the cage

# What a triangle takes on the device and on the host, with its half of a vertex, when the mesh is finished.
_INDEX_BYTES = 125
_NUMBERS = 16
_LARGEST_ARRAY_BYTES = 60  # those of the requests, with room to grow


def targets_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """`rounding` is a unit in the last place of the coordinates. It and the limits are multiplied by `scale`."""
    return struct("Targets", scale=real, rounding=real, tolerance=real, max_edge=real, is_displaced=np.int32)


class Targets:
    """Checked limits, as `arguments` for kernels. A limit that the coordinates cannot resolve is raised until they can.

    That is only so that `check_fits` can say how many triangles it would have taken.
    """

    def __init__(self, shape: Shape, tolerance: ArrayLike | None, max_edge: ArrayLike | None) -> None:
        cage = shape.cage
        given = {"tolerance": tolerance, "max_edge": max_edge}
        limits = {name: _checked_limit(limit, name, len(cage.points)) for name, limit in given.items()}
        self.has_tolerance = tolerance is not None
        self._shape = shape

        used = cage.points.compress(layout_of(cage).structure.surface.face_valence > 0, axis=0)
        lowest = np.array([column.min() for column in used.T], np.float64)
        highest = np.array([column.max() for column in used.T], np.float64)
        self.scale = unit_scale(highest - lowest) if (highest > lowest).any() else 1.0
        self.diagonal = math.hypot(*(highest - lowest))
        rounding = float(np.spacing(shape.result_dtype.type(np.abs([lowest, highest]).max())))
        self._finest = FINEST_ULPS * rounding
        self._least = {name: float(limit.min()) for name, limit in limits.items()}

        scaled = {}
        for name, limit in limits.items():
            usable = np.maximum(limit, self._finest) - _RESERVED_ULPS * rounding
            scaled[name] = np.minimum(usable, _NO_LIMIT / self.scale) * self.scale
        face_limits = None
        if any(limit.ndim for limit in scaled.values()):
            at_corners = [_at_ptex_corners(cage, limit) for limit in scaled.values()]
            face_limits = shape.runtime.array(np.stack(at_corners, axis=1).astype(shape.dtype))
        targets = pack(
            targets_type(shape.dtype),
            scale=self.scale,
            rounding=rounding * self.scale,
            tolerance=scaled["tolerance"].min(),
            max_edge=scaled["max_edge"].min(),
            is_displaced=shape.displacement is not None,
        )
        self.arguments = {"targets": targets, "face_limits": face_limits}

    def check_fits(self, triangles: float) -> None:
        """Raise TooLargeError if a limit is too fine, or if there is no room for so many triangles."""
        shape = self._shape
        limits = shape.runtime.limits
        # Triangles go with 1 / tolerance, and with 1 / max_edge squared.
        tolerance_shortfall = max(self._finest / self._least["tolerance"], 1)
        edge_shortfall = max(self._finest / self._least["max_edge"], 1)
        triangles *= max(tolerance_shortfall, edge_shortfall * edge_shortfall)
        attributes = [each for each in shape.cage.attributes.values() if not isinstance(each, PerFace)]
        numbers = _NUMBERS + sum(math.prod(values_of(each).shape[1:]) for each in attributes)
        needed = triangles * (_INDEX_BYTES + numbers * shape.dtype.itemsize)

        name = min(self._least, key=self._least.__getitem__)
        if self._least[name] < self._finest:
            obstacle = (
                f"{name}={self._least[name]:.3g} is finer than this cage's {shape.result_dtype} coordinates allow, "
                f"which is {self._finest:.3g}. Use a larger one, float64 points, or a model nearer the origin"
            )
        elif 3 * triangles > LARGEST_INDEX:
            obstacle = "That is more than 32-bit indices can number. Use a larger tolerance or max_edge"
        elif needed > limits.memory or triangles * _LARGEST_ARRAY_BYTES > limits.largest_buffer:
            obstacle = f"That is more than {shape.runtime.label} has room for. Use a larger tolerance or max_edge"
        else:
            return
        size = (
            f"about {triangles:,.0f} triangles, {size_in_bytes(int(needed))}"
            if triangles < 1e15
            else "over 10**15 triangles"
        )
        raise TooLargeError(f"The tessellation would have {size}. {obstacle}.")


def _checked_limit(limit: ArrayLike | None, name: str, vertex_count: int) -> Reals:
    """One positive number, or one for each vertex. It is infinite if none is given."""
    values = host_array(math.inf if limit is None else limit, name)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number, or one for each vertex of the cage, not {limit!r}.")
    if values.shape not in ((), (vertex_count,)):
        raise MeshError(f"{name} must be one number, or one for each vertex: {vertex_count}, not {values.shape}.")
    if not (values > 0).all():
        first = int(np.argmin(values > 0))
        where = f" at vertex {first}" if values.ndim else ""
        raise MeshError(f"{name} must be positive, not {values.flat[first]}{where}.")
    return values.astype(np.float64)


def _at_ptex_corners(cage: Mesh, values: Reals) -> Reals:
    """(Ptex faces, 4): the corners of the bilinear function that interpolates values at the cage's vertices."""
    layout = layout_of(cage)
    polygons = layout.polygons
    own = np.broadcast_to(values, len(cage.points))[polygons.corners]
    if layout.rules.triangles:
        a, b, c = own.reshape(-1, 3).T
        return np.stack([a, b, b + c - a, c], axis=1)

    following = polygons.at_next(own)
    preceding = polygons.at_previous(own)
    middles = (np.add.reduceat(own, polygons.starts[:-1]) / polygons.sizes)[polygons.face_of]
    of_quad = np.stack([own, following, polygons.at_next(following), preceding], axis=1)
    of_part = np.stack([own, (own + following) / 2, middles, (own + preceding) / 2], axis=1)
    in_quad = polygons.sizes[polygons.face_of] == 4
    starts_ptex_face = ~in_quad | (polygons.turns == 0)
    return np.where(in_quad[:, None], of_quad, of_part)[starts_ptex_face]
