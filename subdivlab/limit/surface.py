"""The LimitSurface."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyopencl.array as cla

from subdivlab.autograd.surface import DifferentiableSurface
from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.rows import move_rows
from subdivlab.compute.selection import DeviceLike, device as choose_device, on_host
from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.limit import inspection, per_face, sampling
from subdivlab.limit.evaluate import Coordinates, checked_coordinates, checked_faces, evaluate
from subdivlab.limit.inspection import Patches
from subdivlab.limit.launch import DERIVATIVES, OUTPUTS
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.samples import Samples, asked_for, derivative_names, returned, wanted_outputs
from subdivlab.limit.stencils import LimitStencils, ShapeSource, limit_weights
from subdivlab.limit.table.builder import PatchTable
from subdivlab.mesh.arrays import Indices, Reals, checked_level, frozen
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.ptex import Ptex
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
        self.__setstate__(cage)
        self._device: Device | None = choose_device(device)
        self._polynomials: Polynomials | None = self._polynomials_of(cage.points)

    def __getstate__(self) -> Mesh:
        return self.cage

    def __setstate__(self, cage: Mesh) -> None:
        self._cage = cage
        self._ptex = Ptex(layout_of(cage))
        self._device = None
        self._polynomials = None
        self._shared: dict[Any, Any] = {}
        self._cache: dict[Any, Any] = {}
        self._moved: cla.Array | None = None  # the cage's points, while they are only on the device

    @property
    def device(self) -> Device:
        """Where it computes. A surface that came out of a pickle takes that process's default."""
        if self._device is None:
            self._device = choose_device()
        return self._device

    @property
    def polynomials(self) -> Polynomials:
        """The points as patches. For subdivlab's own use."""
        if self._polynomials is None:
            self._polynomials = self._polynomials_of(self._cage.points)
        return self._polynomials

    @property
    def ptex(self) -> Ptex:
        """The numbering of the Ptex faces. For subdivlab's own use."""
        return self._ptex

    @property
    def shared(self) -> dict[Any, Any]:
        """All that was derived and does not depend on the points. For subdivlab's own use."""
        return self._shared

    @property
    def cache(self) -> dict[Any, Any]:
        """What later layers derive from the points. For subdivlab's own use."""
        return self._cache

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
        surface = self._with_same_tables()
        if isinstance(points, np.ndarray):
            surface._cage = self._cage.replace(points=points)
        else:
            with Call(runtime_of(self.device), points) as call:
                dtype = self.device.real(points.dtype)
                move_rows(
                    runtime_of(self.device), call.input(points, dtype, strided=True), call.output(points.shape, dtype)
                )
                surface._moved = points = call.results()[0]
        surface._polynomials = self._polynomials_of(points)
        return surface

    def cage_faces(self, face: Any) -> AnyArray:
        """The index in `cage.faces` of each Ptex face, as int32 of the same shape. A miss, which is -1, stays -1.

        A device array gives a device array. NumPy faces out of range are refused. On a device they give -1.

        >>> import subdivlab as sl
        >>> sl.LimitSurface(sl.shapes.cone(4)).cage_faces([0, 2, 3, 12, -1]).tolist()
        [0, 0, 1, 4, -1]
        """
        return per_face.unwrapped(per_face.rows_at(self.device, self.ptex.cage_faces, checked_faces(self.ptex, face)))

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
        at, names = checked_coordinates(self.ptex, face, uv), asked_for(derivatives, only)
        if attribute is not None:
            return returned(Samples(self._evaluate_attribute(attribute, at, names, only is not None, out)), out)
        data, wanted = self.polynomials, wanted_outputs(names, out, OUTPUTS[:-1])
        arrays, kept = evaluate(data, (3,), at, wanted, keep=only is None and derivatives > 0)
        later = kept and (lambda names: evaluate(data, (3,), kept, dict.fromkeys(names))[0])
        return returned(Samples(arrays, later), out)

    def find(self, face: Any, uv: Any) -> AnyArray:
        """The row of `patches` that each sample lies in, or -1 for a miss and in a hole."""
        return self._find(checked_coordinates(self.ptex, face, uv))

    def control_points(self, patch: int) -> Reals:
        """(k, 3) points that decide one patch.

        A regular patch has 16, or 12 under Loop, row by row, with mirror images beyond sharp edges. A linear one has
        its corners. An irregular one has its vertex, the points around that, and then those further out.
        """
        return inspection.control_points(self.polynomials, patch)

    def stencils(self, face: Any, uv: Any, derivatives: int = 1, *, attribute: str | None = None) -> LimitStencils:
        """The weights of the cage's vertices in each sample's point and derivatives. Samples are taken flat.

        The rows of misses and of samples in holes are NaN.
        """
        at, names, cage = checked_coordinates(self.ptex, face, uv), derivative_names(derivatives), self._cage
        channel, edits, values = channel_of(cage, attribute), cage.value_edits(attribute), cage.values(attribute)
        dtype = self.polynomials.dtype if attribute is None else self.device.real(values.dtype)
        probed = linear_edits(edits, values)
        weights = limit_weights(self._table(attribute), self.ptex, channel, probed, at, names, dtype)
        row, constants, shapes = values.shape[1:], {}, None
        if edits:
            data = self._polynomials_of(np.zeros(values.shape, dtype), attribute)
            offsets = evaluate(data, row, at._replace(on_device=False), dict.fromkeys(names))[0]
            constants = {name: array.reshape(-1, *row) for name, array in offsets.items()}
        if attribute is None and derivatives > 0:
            faces, uvs = on_host(at.face).flatten(), on_host(at.uv).flatten().reshape(-1, 2)
            shapes = ShapeSource(self._with_same_tables()._polynomials_of, faces, uvs)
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
        if (Ptex, checked_level(level)) not in self.shared:
            face, uv = sampling.vertex_coordinates(
                self.ptex, refined_layout(Refiner(self._cage, level, device=self.device), None)
            )
            self.shared[Ptex, level] = frozen(face), frozen(uv)
        return self.shared[Ptex, level]

    def face_coordinates(self, level: int) -> tuple[Indices, Reals]:
        """(m,) `face` and (m, sides, 2) `uv` of the faces of `cage.subdivide(level)`."""
        layout = refined_layout(Refiner(self._cage, level, device=self.device), None)
        if not level and not layout.cage.gridded:
            raise MeshError("At level 0 some faces span several Ptex faces. Use a level of 1 or more.")
        face, uv = self.ptex.of_corners(level, sampling.listed_corners(layout))
        return face[:: self.ptex.size], uv.reshape(-1, self.ptex.size, 2)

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
        table = self.polynomials.table
        patches = f"{table.regular_count:,} regular and {table.extraordinary_count:,} irregular patches"
        return f"<LimitSurface: {self.face_count:,} Ptex faces, {patches}>"

    def _with_same_tables(self) -> LimitSurface:
        """A surface that has all that does not depend on the points, and none of what does."""
        surface = object.__new__(LimitSurface)
        vars(surface).update(vars(self), _device=self.device, _polynomials=None, _cache={}, _moved=None)
        return surface

    def _find(self, at: Coordinates) -> AnyArray:
        return evaluate(self.polynomials, (3,), at, {"patch": None})[0]["patch"]

    def _evaluate_attribute(
        self, attribute: str, at: Coordinates, names: Iterable[str], by_name: bool, out: Any
    ) -> dict[str, AnyArray]:
        """A result that the attribute lacks is an error if it was asked for `by_name`, and else is left out."""
        if not isinstance(self._cage.attributes.get(attribute), PerFace):
            channel_of(self._cage, attribute)  # which refuses an unknown name
            values, wanted = self._cage.values(attribute), wanted_outputs(names, out, DERIVATIVES)
            if (Polynomials, attribute) not in self.shared:
                self.shared[Polynomials, attribute] = self._polynomials_of(values, attribute)
            return evaluate(self.shared[Polynomials, attribute], values.shape[1:], at, wanted)[0]

        values = self._cage.values(attribute)
        possible = per_face.results_for(values)
        wanted = wanted_outputs([name for name in names if by_name or name in possible], out, possible)
        patch = self._find(at._replace(shape=at.face.shape))  # by way of the patch, so that holes are like misses
        ptex_face = per_face.rows_at(self.device, self.patches.face, patch).reshape(at.shape)
        cage_face = per_face.rows_at(self.device, self.ptex.cage_faces, ptex_face)
        return per_face.evaluate_per_face(self.device, values, cage_face, wanted)

    def _table(self, attribute: str | None) -> PatchTable:
        channel, edits = channel_of(self._cage, attribute), self._cage.value_edits(attribute)
        key = channel.structure, *edits
        if key not in self.shared:
            self.shared[key] = PatchTable(runtime_of(self.device), self.ptex, hierarchy_of(self._cage), channel, edits)
        return self.shared[key]

    def _polynomials_of(self, values: AnyArray, attribute: str | None = None, samples: float = math.inf) -> Polynomials:
        table, dtype = self._table(attribute), self.device.real(values.dtype)
        if values.ndim > 2:
            values = values.reshape(len(values), math.prod(values.shape[1:]))
        with Call(runtime_of(self.device), on_device=True) as call:
            rows = call.input(values, dtype, strided=True)
            data = Polynomials(table, rows, dtype, self._cage.value_edits(attribute), samples)
            call.results()
        return data
