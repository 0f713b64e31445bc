"""The shape that is tessellated: the limit surface, perhaps displaced (kernels/tessellate/displace.cl)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, NDArray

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
_BATCH = 2**19  # samples that are displaced at once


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

    def evaluate(self, face: cla.Array, uv: cla.Array, **out: cla.Array) -> None:
        """Write (n, 3) results at (n,) `face` and (n, 2) `uv`. All may be slices.

        `out` has "points", and may have "normals". Without a displacement it may have "du" and "dv" too.
        """
        if self.displacement is None:
            self.surface.evaluate(face, uv, only=list(out), out=out)
            return
        device = self.surface.device
        for start in range(0, len(face), _BATCH):
            batch = slice(start, start + _BATCH)
            displaced, limit_normals = self._displaced(face[batch], uv[batch])
            device.copy(out["points"][batch], displaced)
            if "normals" in out:
                device.copy(out["normals"][batch], self._displaced_normals(face[batch], uv[batch], limit_normals))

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
        if not rows:
            return
        if self.displacement is not None:
            names = ["points", "normals"] if needs_displaced_normals else ["points"]
            found = {name: self.runtime.empty((len(rows), 3), self.dtype) for name in names}
            self.evaluate(faces[rows.start : rows.stop], uvs[rows.start : rows.stop], **found)
            vectors = {"points": found["points"], "normals": found.get("normals")}
            self.run("displace", "pack_surfels", len(rows), first=rows.start, uvs=uvs, **vectors, surfels=surfels)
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

    def _displaced(self, face: cla.Array, uv: cla.Array) -> tuple[cla.Array, cla.Array]:
        """New arrays of the displaced points, and of the limit surface's normals."""
        at = self.surface.evaluate(face, uv, only=["points", "normals"])
        if isinstance(self.displacement, Texture):
            amounts = self._looked_up(self.displacement, face, uv)
        else:
            assert self.displacement is not None
            read = self.surface.device.read
            returned = self.displacement(read(at.points), read(at.normals))
            amounts = self.runtime.array(_checked_amounts(returned, len(face)).astype(self.dtype, copy=False))
        count, width = amounts.shape
        self.run("displace", "displace", count, amounts=amounts, width=width, normals=at.normals, points=at.points)
        return at.points, at.normals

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

    def _displaced_normals(self, face: cla.Array, uv: cla.Array, normals: cla.Array) -> cla.Array:
        """The limit surface's `normals`, overwritten with those of the displaced surface."""
        count = len(face)
        stencil_faces = self.runtime.empty(_STENCIL_POINTS * count, np.int32)
        stencil_uvs = self.runtime.empty((_STENCIL_POINTS * count, 2), self.dtype)
        self.run(
            "displace",
            "place_stencils",
            count,
            faces=face,
            uvs=uv,
            first=face.offset // face.dtype.itemsize,
            cells=2 ** edited_level(self.cage),
            step=_DIFFERENCE_STEPS[self.dtype.itemsize],
            stencil_faces=stencil_faces,
            stencil_uvs=stencil_uvs,
        )
        stencil_points, _ = self._displaced(stencil_faces, stencil_uvs)
        self.run("displace", "stencil_normals", count, stencil_points=stencil_points, normals=normals)
        return normals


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
