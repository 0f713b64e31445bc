"""The LimitSurface."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from subdivlab.autograd.surface import DifferentiableSurface
from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device, on_host
from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.limit import inspection, per_face, sampling
from subdivlab.limit.evaluate import Coordinates, checked_coordinates, checked_faces, evaluate
from subdivlab.limit.geometry import LimitGeometry, geometry_with
from subdivlab.limit.inspection import Patches
from subdivlab.limit.launch import DERIVATIVES, OUTPUTS
from subdivlab.limit.samples import Samples, asked_for, derivative_names, returned, wanted_outputs
from subdivlab.limit.stencils import LimitStencils, ShapeSource, limit_weights
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, checked_level, frozen
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh, channel_of
from subdivlab.refine.probing import linear_edits
from subdivlab.refine.refiner import Refiner, refined_layout
from subdivlab.tensors import is_tensor
from subdivlab.untraced import untraced_methods

if TYPE_CHECKING:
    from subdivlab.query.closest import Closest


@untraced_methods
class LimitSurface(Immutable):
    """The surface that subdividing a cage converges to, evaluated exactly.

    A sample is a Ptex `face` and its `uv`. A quad, or a Loop triangle, is one Ptex face, with u along its first edge.
    Any other n-gon is n of them, with (0, 0) at each corner in turn.

    >>> import subdivlab as sl
    >>> sl.LimitSurface(sl.shapes.cube()).evaluate(1, [0, 0]).points.round(6)
    array([-0.5, -0.5,  0.5])
    """

    def __init__(self, cage: Mesh, *, device: DeviceLike = None) -> None:
        if not isinstance(cage, Mesh):
            raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")
        self._begin(LimitGeometry(LimitTopology(cage, choose_device(device)), cage))

    def __getstate__(self) -> Mesh:
        return self.cage

    def __setstate__(self, cage: Mesh) -> None:
        self._topology = LimitTopology(cage, None)
        self._geometry = LimitGeometry(self._topology, cage)

    @property
    def device(self) -> Device:
        """Where it computes. A surface that came out of a pickle takes that process's default."""
        return self._topology.device

    @property
    def cage(self) -> Mesh:
        """The cage, with the points that `replace` was given."""
        return self._geometry.cage

    @property
    def face_count(self) -> int:
        """The number of Ptex faces."""
        return self._topology.ptex.count

    @property
    def patches(self) -> Patches:
        """The patch table: each patch's face, depth, parameter range and kind."""
        return self._topology.patches

    def replace(self, *, points: Any) -> LimitSurface:
        """The surface of the same cage with other (vertices, 3) points. The table is shared.

        They are a NumPy or a device array, or a PyTorch tensor, to which `evaluate` then passes gradients.
        """
        points = points if is_tensor(points) else as_array(points, "points")
        if points.shape != self._topology.cage.points.shape:
            raise MeshError(f"points must have shape {self._topology.cage.points.shape}, not {tuple(points.shape)}.")
        if is_tensor(points):
            return cast(LimitSurface, DifferentiableSurface(self, points))
        surface = object.__new__(LimitSurface)
        surface._begin(geometry_with(self._topology, points))
        return surface

    def cage_faces(self, face: Any) -> AnyArray:
        """The index in `cage.faces` of each Ptex face, as int32 of the same shape. A miss, which is -1, stays -1.

        A device array gives a device array. NumPy faces out of range are refused. On a device they give -1.

        >>> import subdivlab as sl
        >>> sl.LimitSurface(sl.shapes.cone(4)).cage_faces([0, 2, 3, 12, -1]).tolist()
        [0, 0, 1, 4, -1]
        """
        return per_face.unwrapped(
            per_face.rows_at(self.device, self._topology.ptex.cage_faces, checked_faces(self._topology.ptex, face))
        )

    def evaluate(
        self,
        face: Any,
        uv: Any,
        derivatives: int = 1,
        *,
        attribute: str | None = None,
        only: Iterable[str] | None = None,
        out: Any = None,
    ) -> Samples:
        """The point and its derivatives, up to order 0, 1 or 2, at samples. Misses and samples in holes give NaN.

        Args:
            face: (...) Ptex faces, which broadcast against `uv`. A face of -1 is a miss, whatever its `uv`.
            uv: (..., 2). NumPy coordinates out of range are refused. On a device they give NaN.
            attribute: evaluate this attribute instead of the points. A `PerFace` keeps its type.
            only: the names of the results to compute, such as `["du", "normals"]`, instead of `derivatives`.
            out: arrays for the results, which may be strided: a dictionary by name, a sequence, or earlier `Samples`.

        Results have the type of the cage's points, and are device arrays if `face` or `uv` is.
        """
        at, names = checked_coordinates(self._topology.ptex, face, uv), asked_for(derivatives, only)
        if attribute is not None:
            return returned(Samples(self._evaluate_attribute(attribute, at, names, only is not None, out)), out)
        data, wanted = self._geometry.polynomials, wanted_outputs(names, out, OUTPUTS[:-1])
        arrays, kept = evaluate(data, (3,), at, wanted, keep=only is None and derivatives > 0)
        later = kept and (lambda names: evaluate(data, (3,), kept, dict.fromkeys(names))[0])
        return returned(Samples(arrays, later), out)

    def find(self, face: Any, uv: Any) -> AnyArray:
        """The row of `patches` that each sample lies in, or -1 for a miss and in a hole."""
        return self._find(checked_coordinates(self._topology.ptex, face, uv))

    def control_points(self, patch: int) -> Reals:
        """(k, 3) points that decide one patch.

        A regular patch has 16, or 12 under Loop, row by row, with mirror images beyond sharp edges. A linear one has
        its corners. An irregular one has its vertex, the points around that, and then those further out.
        """
        return inspection.control_points(self._geometry.polynomials, patch)

    def stencils(self, face: Any, uv: Any, derivatives: int = 1, *, attribute: str | None = None) -> LimitStencils:
        """The weights of the cage's vertices in each sample's point and derivatives. Samples are taken flat.

        The rows of misses and of samples in holes are NaN.
        """
        at, names, cage = (
            checked_coordinates(self._topology.ptex, face, uv),
            derivative_names(derivatives),
            self._topology.cage,
        )
        channel, edits, values = channel_of(cage, attribute), cage.value_edits(attribute), cage.values(attribute)
        dtype = self._geometry.polynomials.dtype if attribute is None else self.device.real(values.dtype)
        probed = linear_edits(edits, values)
        weights = limit_weights(self._topology.table(attribute), self._topology.ptex, channel, probed, at, names, dtype)
        row, constants, shapes = values.shape[1:], {}, None
        if edits:
            data = self._topology.polynomials(np.zeros(values.shape, dtype), attribute)
            offsets = evaluate(data, row, at._replace(on_device=False), dict.fromkeys(names))[0]
            constants = {name: array.reshape(-1, *row) for name, array in offsets.items()}
        if attribute is None and derivatives > 0:
            faces, uvs = on_host(at.face).flatten(), on_host(at.uv).flatten().reshape(-1, 2)
            shapes = ShapeSource(self._topology.polynomials, faces, uvs)
        return LimitStencils(weights, row, constants, shapes)

    def closest(self, points: Any, *, signed: bool = False, max_distance: float = math.inf) -> Closest:
        """The globally nearest point of the surface to each of (..., 3) `points`, in the type of the cage's points.

        Args:
            signed: make the distance negative inside the surface, which must be closed.
            max_distance: look no further than this, which is faster for points far away.

        A point that is not finite has a distance of NaN.

        >>> import subdivlab as sl
        >>> box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
        >>> box.closest([[3, 0, 0], [0.75, 0, 0]], signed=True).distance.round(9)
        array([ 2.  , -0.25])
        """
        from subdivlab.query.closest import closest

        return closest(self, points, signed=signed, max_distance=max_distance)

    def coordinates(self, level: int) -> tuple[Indices, Reals]:
        """`face` and `uv` of each vertex of `cage.subdivide(level)`. The face is -1 where no visible face uses it."""
        return _coordinates(self._topology, checked_level(level))

    def face_coordinates(self, level: int) -> tuple[Indices, Reals]:
        """(m,) `face` and (m, sides, 2) `uv` of the faces of `cage.subdivide(level)`."""
        layout = refined_layout(Refiner(self._topology.cage, level, device=self.device), None)
        if not level and not layout.cage.gridded:
            raise MeshError("At level 0 some faces span several Ptex faces. Use a level of 1 or more.")
        face, uv = self._topology.ptex.of_corners(level, sampling.listed_corners(layout))
        return face[:: self._topology.ptex.size], uv.reshape(-1, self._topology.ptex.size, 2)

    def tessellate(self, level: int) -> Mesh:
        """`cage.subdivide(level)` with its points and attributes on the limit, and attributes "normal", "du" and "dv".

        Those three come from one of the faces at each vertex. Vertices of no visible face stay as subdivided.
        "normal" is always made anew. If the cage has a "du" or a "dv", that is kept, like its other attributes.
        """
        return sampling.tessellate(self, level)

    def sample(self, count: int, seed: Any = 0) -> tuple[Indices, Reals]:
        """`face` and `uv` of random samples, spread evenly by area."""
        return sampling.even_samples(self, count, seed)

    def __repr__(self) -> str:
        table = self._geometry.polynomials.table
        patches = f"{table.regular_count:,} regular and {table.extraordinary_count:,} irregular patches"
        return f"<LimitSurface: {self.face_count:,} Ptex faces, {patches}>"

    def _begin(self, geometry: LimitGeometry) -> None:
        self._topology = geometry.topology
        self._geometry = geometry
        _ = geometry.polynomials

    def _find(self, at: Coordinates) -> AnyArray:
        return evaluate(self._geometry.polynomials, (3,), at, {"patch": None})[0]["patch"]

    def _evaluate_attribute(
        self, attribute: str, at: Coordinates, names: Iterable[str], by_name: bool, out: Any
    ) -> dict[str, AnyArray]:
        """A result that the attribute lacks is an error if it was asked for `by_name`, and else is left out."""
        if not isinstance(self._topology.cage.attributes.get(attribute), PerFace):
            channel_of(self._topology.cage, attribute)  # which refuses an unknown name
            values, wanted = self._topology.cage.values(attribute), wanted_outputs(names, out, DERIVATIVES)
            return evaluate(self._topology.attribute_polynomials(attribute), values.shape[1:], at, wanted)[0]

        values = self._topology.cage.values(attribute)
        possible = per_face.results_for(values)
        wanted = wanted_outputs([name for name in names if by_name or name in possible], out, possible)
        patch = self._find(at._replace(shape=at.face.shape))  # by way of the patch, so that holes are like misses
        ptex_face = per_face.rows_at(self.device, self.patches.face, patch).reshape(at.shape)
        cage_face = per_face.rows_at(self.device, self._topology.ptex.cage_faces, ptex_face)
        return per_face.evaluate_per_face(self.device, values, cage_face, wanted)


def topology_of(surface: LimitSurface) -> LimitTopology:
    """All of a surface that it shares with those that `replace(points=)` makes of it."""
    return surface._topology


def geometry_of(surface: LimitSurface) -> LimitGeometry:
    """A surface's points and their patches."""
    return surface._geometry


@memoized
def _coordinates(topology: LimitTopology, level: int) -> tuple[Indices, Reals]:
    layout = refined_layout(Refiner(topology.cage, level, device=topology.device), None)
    face, uv = sampling.vertex_coordinates(topology.ptex, layout)
    return frozen(face), frozen(uv)
