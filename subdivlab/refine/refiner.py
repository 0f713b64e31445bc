"""The Refiner."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.rows import stack_shape
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, checked_level, itself
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.polygons import Polygons
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.probing import COLOURS, linear_edits, probe, refined_regions
from subdivlab.refine.route import Route
from subdivlab.refine.sizes import check_fits
from subdivlab.refine.stencils import StencilTable
from subdivlab.refine.transposed import run_back
from subdivlab.tensors import is_tensor, through
from subdivlab.untraced import untraced_methods

_Plan: TypeAlias = tuple[Route | None, np.dtype[Any], tuple[int, ...]]  # with the result's type and shape


@untraced_methods
class Refiner:
    """Subdivides any data that lives on a cage, again and again. Its tables are shared by all copies of the cage.

    >>> import subdivlab as sl
    >>> cube = sl.shapes.cube()
    >>> refiner = sl.Refiner(cube, 2)
    >>> refiner(np.stack([cube.points, 2 * cube.points])).shape
    (2, 98, 3)
    """

    leaps: bool | None = None  # whether to do many levels in one launch; None where that pays

    def __init__(self, cage: Mesh, level: int, *, device: DeviceLike = None) -> None:
        if not isinstance(cage, Mesh):
            raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")
        self.cage = cage
        """The mesh that it subdivides."""
        self.level = checked_level(level)
        """The number of steps."""
        self.device = choose_device(device)
        check_fits(self.device, cage.layout.structure, self.level, [3 * self.device.real(cage.points.dtype).itemsize])

    @cached_property
    def device(self) -> Device:
        """Where it computes. A refiner that came out of a pickle takes that process's default."""
        return choose_device()

    @property
    def vertex_count(self) -> int:
        """The number of refined vertices."""
        return self.layout().vertex_count

    @property
    def faces(self) -> Indices | Polygons:
        """The refined faces, as `Mesh.faces`. They are listed on first use."""
        return self.layout().polygons.simplest()

    @cached_property
    def device_faces(self) -> AnyArray:
        """`faces` as a device array."""
        if self.level:
            return self.layout().faces(on_device=True)
        if isinstance(self.faces, Polygons):
            raise MeshError("At level 0 these faces differ in size, so they do not make an array.")
        return self.device.array(self.faces)

    def layout(self, attribute: str | None = None) -> RefinedLayout:
        """The refined layout of the points or of an attribute. For subdivlab's own use."""
        if attribute not in self._layouts:
            structure = self.cage.channel(attribute).structure
            self._layouts[attribute] = RefinedLayout(self.device, self.cage.hierarchy, structure, self.level)
        return self._layouts[attribute]

    def __call__(self, points: Any, out: AnyArray | None = None, *, attribute: str | None = None) -> AnyArray:
        """Subdivide (..., cage vertices, width) to (..., refined vertices, width). A 1-D array is one column.

        NumPy arrays give NumPy arrays. Device arrays give device arrays, without waiting for them.
        PyTorch tensors give tensors, with gradients.
        float32 stays float32, and all else is computed in float64 if the device can.
        With `attribute`, the data follows that attribute's rule and edits instead of the points'.
        """
        if is_tensor(points):
            return self._differentiable(points, out, attribute)
        data = as_array(points, "points")
        route, dtype, shape = self._plan(data.shape, data.dtype, attribute)
        with Call(self.device, data) as call:
            target = call.output(shape, dtype, out)
            if route:
                route.run(call.input(data, dtype), target)
            return call.results()[0]

    def transposed(self, fine: Any, out: AnyArray | None = None, *, attribute: str | None = None) -> AnyArray:
        """Take (..., refined vertices, width) back to (..., cage vertices, width), as gradients go.

        It is `stencils().T @ fine` with no table. Arrays and types are as for a call.
        """
        if is_tensor(fine):
            return self._differentiable(fine, out, attribute, back=True)
        data, rows = as_array(fine, "fine"), self.cage.channel(attribute).rows
        shape = (*data.shape[:-2], rows, data.shape[-1]) if data.ndim > 1 else (rows,)
        route, dtype, fine_shape = self._plan(shape, data.dtype, attribute)
        if data.shape != fine_shape:
            count = self.layout(attribute).vertex_count
            raise MeshError(f"The data must have shape (..., {count}, width), like a result, not {data.shape}.")
        with Call(self.device, data) as call:
            target = call.output(shape, dtype, out)
            if route:
                run_back(route, call.input(data, dtype), target)
            return call.results()[0]

    def stencils(self, attribute: str | None = None) -> StencilTable:
        """The weights of the cage's vertices in each refined one: `refiner(x)` is `table @ x + table.constant`."""
        cage, channel, device = self.cage, self.cage.channel(attribute), self.device
        edits, values = cage.value_edits(attribute), cage.values(attribute)
        dtype = device.real(values.dtype)
        check_fits(device, channel.structure, self.level, [COLOURS * dtype.itemsize] * 3)
        probed = [edit for edit in linear_edits(edits, values) if edit]
        route = Route(device, cage.hierarchy, channel, probed, self.level, dtype, COLOURS)
        table = StencilTable(
            probe(device, channel, device.array(refined_regions(channel, self.level)), 1, dtype, route.run)
        )
        if not edits:
            return table
        constant = self(np.zeros(values.shape, dtype).reshape(len(values), -1), attribute=attribute)
        return table.with_constant(constant.reshape(-1, *values.shape[1:]))

    def __repr__(self) -> str:
        return f"<Refiner: {len(self.cage.points):,} to {self.vertex_count:,} vertices on {self.device.label}>"

    __copy__ = __deepcopy__ = itself

    def __getstate__(self) -> dict[str, Any]:
        return {"cage": self.cage, "level": self.level}

    @cached_property
    def _layouts(self) -> dict[str | None, RefinedLayout]:
        return {}

    @cached_property
    def _plans(self) -> dict[Any, _Plan]:
        return {}

    @cached_property
    def _linear(self) -> Refiner:
        return Refiner(self.cage.linear_part(), self.level, device=self.device)

    def _differentiable(self, tensor: Any, out: AnyArray | None, attribute: str | None, back: bool = False) -> Any:
        def affine(data: AnyArray) -> list[AnyArray]:
            return [self(data, attribute=attribute)]

        def linear(data: AnyArray) -> list[AnyArray]:
            return [self._linear(data, attribute=attribute)]

        def transpose(fine: AnyArray) -> list[AnyArray]:
            return [self.transposed(fine, attribute=attribute)]

        maps = (transpose, transpose, linear) if back else (affine, linear, transpose)
        return through(tensor, *maps, out=out)[0]

    def _plan(self, *key: Any) -> _Plan:
        if key not in self._plans:
            self._plans[key] = self._new_plan(*key)
        return self._plans[key]

    def _new_plan(self, shape: tuple[int, ...], given: np.dtype[Any], attribute: str | None) -> _Plan:
        channel, dtype = self.cage.channel(attribute), self.device.real(given)
        frames, rows, width = stack_shape(shape or (-1,))
        if rows != channel.rows:
            raise MeshError(
                f"The data must have shape (..., {channel.rows}, width), with a row for each of the "
                f"cage's {'vertices' if attribute is None else f'values of {attribute!r}'}, not {shape}."
            )
        check_fits(self.device, channel.structure, self.level, [frames * width * dtype.itemsize])
        count = self.layout(attribute).vertex_count
        fine_shape = (*shape[:-2], count, width) if len(shape) > 1 else (count,)
        if not frames * width:
            return None, dtype, fine_shape
        edits = self.cage.value_edits(attribute)
        leaps = (channel.structure.linear or self.device.kind != "cpu") if self.leaps is None else self.leaps
        route = Route(self.device, self.cage.hierarchy, channel, edits, self.level, dtype, width, frames, leaps)
        return route, dtype, fine_shape
