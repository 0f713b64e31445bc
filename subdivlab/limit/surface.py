"""The LimitSurface."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.rows import move_rows
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError
from subdivlab.limit import inspection, sampling
from subdivlab.limit.coordinates import Ptex
from subdivlab.limit.differentiable import DifferentiableSurface
from subdivlab.limit.evaluate import DERIVATIVES, OUTPUTS, checked_coordinates, evaluate
from subdivlab.limit.inspection import Patches
from subdivlab.limit.patches import Polynomials
from subdivlab.limit.samples import Samples, asked_for, derivative_names, wanted_outputs
from subdivlab.limit.stencils import LimitStencils, limit_weights
from subdivlab.limit.table import PatchTable
from subdivlab.mesh.arrays import Indices, Reals, checked_level, frozen, itself
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.probing import linear_edits
from subdivlab.refine.refiner import Refiner
from subdivlab.tensors import is_tensor

if TYPE_CHECKING:
    from subdivlab.query.closest import Closest


class LimitSurface:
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
        self.__setstate__(cage)
        self.device = choose_device(device)
        self.polynomials = self._polynomials(cage.points, None)

    __copy__ = __deepcopy__ = itself

    def __getstate__(self) -> Mesh:
        return self.cage

    def __setstate__(self, cage: Mesh) -> None:
        self._cage, self.ptex = cage, Ptex(cage.layout)
        self.shared: dict[Any, Any] = {}  # all that does not depend on the points
        self.cache: dict[Any, Any] = {}  # what later layers derive from the points
        self._moved: cla.Array | None = None  # the cage's points, while they are only on the device

    @cached_property
    def device(self) -> Device:
        """Where it computes. A surface that came out of a pickle takes that process's default."""
        return choose_device()

    @cached_property
    def polynomials(self) -> Polynomials:
        """The points as patches. For subdivlab's own use."""
        return self._polynomials(self._cage.points, None)

    @property
    def cage(self) -> Mesh:
        """The cage, with the points that `replace` was given."""
        if self._moved is not None:
            self._cage, self._moved = self._cage.replace(points=self.device.read(self._moved)), None
        return self._cage

    @property
    def face_count(self) -> int:
        """The number of Ptex faces."""
        return self.ptex.count

    @property
    def patches(self) -> Patches:
        """The patch table: each patch's face, depth, parameter range and kind."""
        if Patches not in self.shared:
            self.shared[Patches] = inspection.patches_of(self.polynomials.table)
        return self.shared[Patches]

    def replace(self, *, points: Any) -> LimitSurface:
        """The surface of the same cage with other (vertices, 3) points. The table is shared.

        They are a NumPy or a device array, or a PyTorch tensor, to which `evaluate` then passes gradients.
        """
        points = points if is_tensor(points) else as_array(points, "points")
        if points.shape != self._cage.points.shape:
            raise MeshError(f"points must have shape {self._cage.points.shape}, not {tuple(points.shape)}.")
        if is_tensor(points):
            return cast(LimitSurface, DifferentiableSurface(self, points))
        surface = object.__new__(LimitSurface)
        vars(surface).update(vars(self), device=self.device, cache={})
        if isinstance(points, np.ndarray):
            surface._cage, surface._moved = self._cage.replace(points=points), None
        else:
            with Call(self.device, points) as call:
                dtype = self.device.real(points.dtype)
                move_rows(self.device, call.input(points, dtype, strided=True), call.output(points.shape, dtype))
                surface._moved = points = call.results()[0]
        surface.polynomials = self._polynomials(points, None)
        return surface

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
        """The point and its derivatives, up to order 0, 1 or 2, at samples. Samples in holes give NaN.

        Args:
            face: (...) Ptex faces. They broadcast against `uv`.
            uv: (..., 2). NumPy coordinates out of range are refused. On a device they give NaN.
            attribute: evaluate this attribute instead of the points.
            only: the names of the results to compute, such as `["du", "normals"]`, instead of `derivatives`.
            out: arrays for the results, which may be strided: a dictionary by name, a sequence, or earlier `Samples`.

        Results have the type of the cage's points, and are device arrays if `face` or `uv` is.
        """
        at, names = checked_coordinates(self.ptex, face, uv), asked_for(derivatives, only)
        wanted = wanted_outputs(names, out, OUTPUTS[:-1] if attribute is None else DERIVATIVES)
        data, row = self.polynomials, (3,)
        if attribute is not None:
            self._cage.channel(attribute)
            if (Polynomials, attribute) not in self.shared:
                self.shared[Polynomials, attribute] = self._polynomials(self._cage.values(attribute), attribute)
            data, row = self.shared[Polynomials, attribute], self._cage.values(attribute).shape[1:]
        arrays, kept = evaluate(data, row, at, wanted, keep=attribute is None and only is None and derivatives > 0)
        return Samples(arrays, kept and (lambda names: evaluate(data, row, kept, dict.fromkeys(names))[0]))

    def find(self, face: Any, uv: Any) -> AnyArray:
        """The row of `patches` that each sample lies in, or -1 in a hole."""
        return evaluate(self.polynomials, (3,), checked_coordinates(self.ptex, face, uv), {"patch": None})[0]["patch"]

    def control_points(self, patch: int) -> Reals:
        """(k, 3) points that decide one patch.

        A regular patch has 16, or 12 under Loop, row by row, with mirror images beyond sharp edges. A linear one has
        its corners. An irregular one has its vertex, the points around that, and then those further out.
        """
        return inspection.control_points(self.polynomials, patch)

    def stencils(self, face: Any, uv: Any, derivatives: int = 1, *, attribute: str | None = None) -> LimitStencils:
        """The weights of the cage's vertices in each sample's point and derivatives. Samples are taken flat."""
        at, names, cage = checked_coordinates(self.ptex, face, uv), derivative_names(derivatives), self._cage
        channel, edits, values = cage.channel(attribute), cage.value_edits(attribute), cage.values(attribute)
        dtype = self.polynomials.dtype if attribute is None else self.device.real(values.dtype)
        probed = linear_edits(edits, values)
        weights = limit_weights(self._table(attribute), self.ptex, channel, probed, at, names, dtype)
        if not edits:
            return LimitStencils(weights, {})
        data = self._polynomials(np.zeros(values.shape, dtype), attribute)
        constants = evaluate(data, values.shape[1:], at._replace(on_device=False), dict.fromkeys(names))[0]
        return LimitStencils(weights, {name: array.reshape(-1, *values.shape[1:]) for name, array in constants.items()})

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
        if (Ptex, checked_level(level)) not in self.shared:
            face, uv = sampling.vertex_coordinates(self.ptex, Refiner(self._cage, level, device=self.device).layout())
            self.shared[Ptex, level] = frozen(face), frozen(uv)
        return self.shared[Ptex, level]

    def face_coordinates(self, level: int) -> tuple[Indices, Reals]:
        """(m,) `face` and (m, sides, 2) `uv` of the faces of `cage.subdivide(level)`."""
        layout = Refiner(self._cage, level, device=self.device).layout()
        if not level and not layout.cage.gridded:
            raise MeshError("At level 0 some faces span several Ptex faces. Use a level of 1 or more.")
        face, uv = self.ptex.of_corners(level, sampling.listed_corners(layout))
        return face[:: self.ptex.size], uv.reshape(-1, self.ptex.size, 2)

    def tessellate(self, level: int) -> Mesh:
        """`cage.subdivide(level)` with its points and attributes on the limit, and attributes "normal", "du" and "dv".

        Those three come from one of the faces at each vertex. Vertices of no visible face stay as subdivided.
        """
        return sampling.tessellate(self, level)

    def sample(self, count: int, seed: Any = 0) -> tuple[Indices, Reals]:
        """`face` and `uv` of random samples, spread evenly by area."""
        return sampling.even_samples(self, count, seed)

    def __repr__(self) -> str:
        table = self.polynomials.table
        patches = f"{table.regular_count:,} regular and {table.leaf_count:,} irregular patches"
        return f"<LimitSurface: {self.face_count:,} Ptex faces, {patches}>"

    def _table(self, attribute: str | None) -> PatchTable:
        channel, edits = self._cage.channel(attribute), self._cage.value_edits(attribute)
        key = channel.structure, *edits
        if key not in self.shared:
            self.shared[key] = PatchTable(self.device, self.ptex, self._cage.hierarchy, channel, edits)
        return self.shared[key]

    def _polynomials(self, values: AnyArray, attribute: str | None) -> Polynomials:
        table, dtype = self._table(attribute), self.device.real(values.dtype)
        if values.ndim > 2:
            values = values.reshape(len(values), math.prod(values.shape[1:]))
        with Call(self.device, on_device=True) as call:
            data = Polynomials(table, call.input(values, dtype, strided=True), dtype, self._cage.value_edits(attribute))
            call.results()
        return data
