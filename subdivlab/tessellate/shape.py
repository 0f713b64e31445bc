"""The shape that is tessellated: the limit surface, perhaps displaced (kernels/tessellate/displace.cl)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, NDArray

from subdivlab.compute.call import Call
from subdivlab.compute.device import runtime_of
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.rows import packed_rows
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type
from subdivlab.errors import MeshError
from subdivlab.limit.launch import locating_constants
from subdivlab.limit.surface import LimitSurface, geometry_of
from subdivlab.mesh.arrays import Reals, finite
from subdivlab.mesh.attributes import PerFace, values_of, with_values
from subdivlab.mesh.edits.kinds import HoleEdit
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.tessellate.kinks import edited_level
from subdivlab.tessellate.texture import Texture

Displacement: TypeAlias = Texture | Callable[[Reals, Reals], ArrayLike]

# A displaced normal is that of a triangle on the surface whose sides are this long in u and v, by the bytes of a
# number. Shorter ones would be lost to rounding. That for float64 allows for a function that computes in float32.
_DIFFERENCE_STEPS = {4: 2.0**-9, 8: 2.0**-16}
_STENCIL_POINTS = 3
SURFEL_WIDTH = 8  # see kernels/tessellate/lanes.cl


class Shape:
    """Evaluates points and normals from device arrays into device arrays, all of type `dtype`.

    That is the cage's type, or with a displacement the device's widest, since the normals then come from differences.
    `surface` is the limit surface in that type. It has no hole edits, so it has a point at every sample of a face.
    """

    def __init__(self, surface: LimitSurface, displacement: Displacement | None) -> None:
        if not (displacement is None or isinstance(displacement, Texture) or callable(displacement)):
            raise TypeError(f"displacement must be a Texture or a function, not {type(displacement).__name__}.")
        device = surface.device
        cage = surface.cage
        self.cage = cage
        self.displacement = displacement
        self.runtime = runtime_of(device)
        self.result_dtype = device.real(cage.points.dtype)
        self.dtype = self.result_dtype if displacement is None else device.real(np.dtype(np.float64))
        self.sides = layout_of(cage).rules.face_size
        self.lanes = self.runtime.tuning.tessellation_lanes
        self._uploads: list[cl.Event] = []
        self._evaluator: Launcher | None = None
        self._launchers: dict[str, Launcher] = {}
        self._constants: dict[str, Constant] = {
            "REAL": c_type(self.dtype),
            "UV": c_type(self.dtype),
            "SIDES": self.sides,
            "LANES": self.lanes,
            "PREFETCH": self.runtime.can_prefetch,
            "TEAM": self.runtime.tuning.dicing_team,
            "SPLIT_BLOCK": self.runtime.tuning.split_block,
        }

        evaluated = _without_hole_edits(cage)
        if displacement is not None and cage.points.dtype != self.dtype:
            evaluated = evaluated.replace(points=cage.points.astype(self.dtype))
        if isinstance(displacement, Texture):
            evaluated = _with_texture_coordinates(evaluated, displacement.attribute, self.dtype)
            self._texels = device.array(displacement.values.astype(device.real(displacement.values.dtype), copy=False))
        self.surface = surface if evaluated is cage else LimitSurface(evaluated, device=device)

    def find_surfels(
        self,
        faces: cla.Array,
        uvs: cla.Array,
        rows: range,
        surfels: cla.Array,
        tangents: cla.Array | None = None,
        *,
        counter: cl.Buffer | None = None,
        per_count: int = 1,
        needs_displaced_normals: bool = True,
    ) -> None:
        """Evaluate some `rows` of the samples into those of `surfels` and `tangents`, which have `lanes` to spare.

        Without a displacement, the device may decide how many: `per_count` for each that a `counter` has counted.
        """
        if self.displacement is None:
            self._find_limit_surfels(faces, uvs, rows, surfels, tangents, counter, per_count)
            return
        batch_size = self.runtime.tuning.displacement_batch
        for start in range(0, len(rows), batch_size):
            batch = rows[start : start + batch_size]
            self._find_limit_surfels(faces, uvs, batch, surfels)
            self._displace_points(faces, uvs, batch, surfels)
            if needs_displaced_normals:
                self._displace_normals(faces, uvs, batch, surfels)

    def new_surfels(self, count: int) -> cla.Array:
        """Room for so many, and for the lanes that go past the last."""
        return self.runtime.empty((count + self.lanes, SURFEL_WIDTH), self.dtype)

    def points_and_normals(self, surfels: cla.Array, rows: range) -> tuple[Reals, Reals]:
        """Those of some rows, as NumPy arrays."""
        with Call(self.runtime) as call:
            targets = {name: call.output((len(rows), 3), self.dtype).buffer for name in ("points", "normals")}
            self.run("displace", "unpack_surfels", len(rows), first=rows.start, surfels=surfels, **targets)
            points, normals = call.results()
        return points, normals

    def upload(self, array: NDArray[Any]) -> cla.Array:
        """A copy on the device of an array that nobody will change. This does not wait for the kernels before it."""
        copy = self.runtime.empty(array.shape, array.dtype)
        if array.size:
            self._uploads.append(self.runtime.memory.start_write(copy.base_data, np.ascontiguousarray(array)))
        return copy

    def run(self, file: str, kernel: str, count: int, /, **arguments: Any) -> None:
        """Launch a kernel of kernels/tessellate for `count` items. A device array must start where its buffer does."""
        buffers = {name: each.base_data if isinstance(each, cla.Array) else each for name, each in arguments.items()}
        self.launcher(file, kernel).run(count, count=count, **buffers)

    def launcher(self, file: str, kernel: str) -> Launcher:
        """A kernel of kernels/tessellate."""
        if kernel not in self._launchers:
            self._launchers[kernel] = self.runtime.kernel(f"tessellate/{file}.cl", kernel, **self._constants)
        return self._launchers[kernel]

    def _find_limit_surfels(
        self,
        faces: cla.Array,
        uvs: cla.Array,
        rows: range,
        surfels: cla.Array,
        tangents: cla.Array | None = None,
        counter: cl.Buffer | None = None,
        per_count: int = 1,
    ) -> None:
        if not rows:
            return
        polynomials = geometry_of(self.surface).polynomials
        tuning = self.runtime.tuning
        if self._evaluator is None:
            face_rows = packed_rows(faces.base_data, faces.dtype, 1, len(faces), 1)
            uv_rows = packed_rows(uvs.base_data, uvs.dtype, 1, len(uvs), 2)
            constants = polynomials.constants | locating_constants(polynomials.table, face_rows, uv_rows)
            self._evaluator = self.runtime.kernel(
                "tessellate/evaluate.cl", "evaluate_samples", tuning.evaluate_group, **constants
            )
        self._evaluator.run(
            divided_up(len(rows), tuning.evaluate_batch),
            **polynomials.arguments_for(len(rows)),
            top=polynomials.table.top.base_data,
            entries=polynomials.table.entries.base_data,
            count=len(rows),
            counter=counter,
            per_count=per_count,
            first=rows.start,
            faces=faces.base_data,
            uvs=uvs.base_data,
            surfels=surfels.base_data,
            tangents=None if tangents is None else tangents.base_data,
        )

    def _displace_points(self, faces: cla.Array, uvs: cla.Array, rows: range, surfels: cla.Array) -> None:
        """Move the points of some surfels of the limit surface. Their normals stay."""
        if isinstance(self.displacement, Texture):
            amounts = self._looked_up(self.displacement, faces[rows.start : rows.stop], uvs[rows.start : rows.stop])
        else:
            assert self.displacement is not None
            returned = _checked_amounts(self.displacement(*self.points_and_normals(surfels, rows)), len(rows))
            buffer = self.runtime.memory.pooled_copy(returned.astype(self.dtype, copy=False))
            amounts = self.runtime.wrap(buffer, returned.shape, self.dtype)
        width = amounts.shape[1]
        self.run("displace", "displace", len(rows), first=rows.start, amounts=amounts, width=width, surfels=surfels)

    def _looked_up(self, texture: Texture, face: cla.Array, uv: cla.Array) -> cla.Array:
        """A texture's (n, 1) heights or (n, 3) vectors."""
        coordinates = self.surface.evaluate(face, uv, only=["points"], attribute=texture.attribute).points
        rows, columns, width = self._texels.shape
        amounts = self.runtime.empty((len(face), width), self.dtype)
        constants = {"REAL": c_type(self.dtype), "TEXEL": c_type(self._texels.dtype)}
        self.runtime.kernel("tessellate/texture.cl", "look_up_texture", **constants).run(
            len(face),
            count=len(face),
            coordinates=coordinates.base_data,
            texels=self._texels.base_data,
            rows=rows,
            columns=columns,
            width=width,
            scale=texture.scale,
            offset=texture.offset,
            amounts=amounts.base_data,
        )
        return amounts

    def _displace_normals(self, faces: cla.Array, uvs: cla.Array, rows: range, surfels: cla.Array) -> None:
        """Give some surfels the normals of the displaced surface."""
        count = _STENCIL_POINTS * len(rows)
        stencil_faces = self.runtime.empty(count, np.int32)
        stencil_uvs = self.runtime.empty((count, 2), self.dtype)
        stencils = self.new_surfels(count)
        self.run(
            "displace",
            "place_stencils",
            len(rows),
            first=rows.start,
            faces=faces,
            uvs=uvs,
            cells=2 ** edited_level(self.cage),
            step=_DIFFERENCE_STEPS[self.dtype.itemsize],
            stencil_faces=stencil_faces,
            stencil_uvs=stencil_uvs,
        )
        self.find_surfels(stencil_faces, stencil_uvs, range(count), stencils, needs_displaced_normals=False)
        self.run("displace", "stencil_normals", len(rows), first=rows.start, stencils=stencils, surfels=surfels)


def _without_hole_edits(cage: Mesh) -> Mesh:
    """Hole edits hide parts of the surface, and change no other."""
    edits = [edit for edit in cage.edits if not isinstance(edit, HoleEdit)]
    return cage if len(edits) == len(cage.edits) else cage.replace(edits=edits)


def _with_texture_coordinates(cage: Mesh, name: str, dtype: np.dtype[Any]) -> Mesh:
    """The cage with its attribute `name` checked, and of type `dtype`."""
    if name not in cage.attributes:
        known = ", ".join(map(repr, cage.attributes)) or "none"
        raise MeshError(f"The texture needs the attribute {name!r} for its coordinates. The cage has: {known}.")
    attribute = cage.attributes[name]
    values = values_of(attribute)
    if isinstance(attribute, PerFace) or values.shape[1:] != (2,):
        raise MeshError(f"The texture coordinates {name!r} must be a pair of numbers for each vertex or corner.")
    finite(values, f"The texture coordinates {name!r}", "row")
    if values.dtype == dtype:
        return cage
    return cage.replace(attributes={**cage.attributes, name: with_values(attribute, values.astype(dtype))})


def _checked_amounts(returned: Any, count: int) -> Reals:
    """What a function returned for `count` points, as (count, 1) heights or (count, 3) vectors."""
    amounts = finite(returned, "The displacement", "sample")
    if amounts.shape not in ((), (count,), (count, 1), (count, 3)):
        raise MeshError(
            f"The displacement of {count} points must have shape ({count},) or ({count}, 3), not {amounts.shape}."
        )
    return amounts if amounts.ndim == 2 else np.broadcast_to(amounts, count)[:, None]
