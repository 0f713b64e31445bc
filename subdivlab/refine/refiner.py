"""The Refiner."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call, as_array, ready_buffer, written_array
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.rows import stack_shape, with_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import Indices, checked_level
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.plan import Plan
from subdivlab.refine.planned import DataShape, PlannedLaunches
from subdivlab.refine.probing import COLOURS, linear_edits, probe
from subdivlab.refine.regions import coloured_regions, refined_regions
from subdivlab.refine.sizes import check_fits
from subdivlab.refine.stencils import StencilTable, stencil_table
from subdivlab.refine.transposed import planned_transpose, run_transposed
from subdivlab.tensors import autograd, is_tensor, untraced_methods


class _Prepared(NamedTuple):
    """How data of one shape and type is refined, or taken back."""

    plan: Plan | None  # None if the data is empty
    dtype: np.dtype[Any]
    result_shape: tuple[int, ...]


@untraced_methods
class Refiner(Immutable):
    """Subdivides any data that lives on a cage, again and again. Its tables are shared by all copies of the cage.

    >>> import subdivlab as sl
    >>> cube = sl.shapes.cube()
    >>> refiner = sl.Refiner(cube, 2)
    >>> refiner(np.stack([cube.points, 2 * cube.points])).shape
    (2, 98, 3)
    """

    _device: Device | None = None  # as it is after a pickle
    _fuses = True
    _single_use = False

    def __init__(self, cage: Mesh, level: int, *, device: DeviceLike = None) -> None:
        if not isinstance(cage, Mesh):
            raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")
        self._cage = cage
        self._level = checked_level(level)
        self._device = choose_device(device)
        point_bytes = 3 * self._runtime.real(cage.points.dtype).itemsize
        check_fits(self._runtime, layout_of(cage).structure, self._level, [point_bytes])

    @property
    def cage(self) -> Mesh:
        """The mesh that it subdivides."""
        return self._cage

    @property
    def level(self) -> int:
        """The number of steps."""
        return self._level

    @property
    def device(self) -> Device:
        """Where it computes. A refiner that came out of a pickle takes that process's default."""
        if self._device is None:
            self._device = choose_device()
        return self._device

    @property
    def vertex_count(self) -> int:
        """The number of refined vertices."""
        return refined_layout(self, None).vertex_count

    @property
    def faces(self) -> Indices | Polygons:
        """The refined faces, as `Mesh.faces`. They are listed on first use."""
        return refined_layout(self, None).polygons.simplest()

    @cached_property
    def device_faces(self) -> AnyArray:
        """`faces` as a device array."""
        if self._level:
            return refined_layout(self, None).faces(on_device=True)
        if isinstance(self.faces, Polygons):
            raise MeshError("At level 0 these faces differ in size, so they do not make an array.")
        return self.device.array(self.faces)

    def __call__(self, points: Any, out: AnyArray | None = None, *, attribute: str | None = None) -> AnyArray:
        """Subdivide (..., cage vertices, width) to (..., refined vertices, width). A 1-D array is one column.

        NumPy arrays give NumPy arrays. Device arrays give device arrays, without waiting for them.
        PyTorch tensors give tensors, with gradients.
        float32 stays float32, and all else is computed in float64 if the device can.
        With `attribute`, the data follows that attribute's rule and edits instead of the points'.
        """
        if is_tensor(points):
            return autograd.refine(self, points, out, attribute)
        data = as_array(points, "points")
        plan, dtype, fine_shape = self._prepared(data.shape, data.dtype, attribute)
        coarse = ready_buffer(self._runtime, data, dtype)
        if plan and coarse is not None and out is None:  # a GPU would idle through a `Call`
            return written_array(self._runtime, plan.forward.result_of(coarse), fine_shape, dtype)
        with Call(self._runtime, data) as call:
            target = call.output(fine_shape, dtype, out)
            if plan:
                plan.forward.run(call.input(data, dtype), target)
            return call.results()[0]

    def transposed(self, fine: Any, out: AnyArray | None = None, *, attribute: str | None = None) -> AnyArray:
        """Take (..., refined vertices, width) back to (..., cage vertices, width), as gradients go.

        It is `stencils().T @ fine` with no table. Arrays and types are as for a call.
        """
        if is_tensor(fine):
            return autograd.refine_transposed(self, fine, out, attribute)
        data = as_array(fine, "fine")
        plan, dtype, coarse_shape = self._prepared_transpose(data.shape, data.dtype, attribute)
        with Call(self._runtime, data) as call:
            target = call.output(coarse_shape, dtype, out)
            if plan:
                run_transposed(plan, call.input(data, dtype), target)
            return call.results()[0]

    def stencils(self, attribute: str | None = None) -> StencilTable:
        """The weights of the cage's vertices in each refined one: `refiner(x)` is `table @ x + table.constant`."""
        cage = self._cage
        runtime = self._runtime
        channel = channel_of(cage, attribute)
        edits = cage.value_edits(attribute)
        values = cage.values(attribute)
        dtype = runtime.real(values.dtype)
        # Besides the probes' results, the weights and their columns take about as much room each.
        check_fits(runtime, channel.structure, self._level, [COLOURS * dtype.itemsize] * 3)

        probe_edits = [edit for edit in linear_edits(edits, values) if edit]
        probe_shape = DataShape(dtype, frames=1, width=COLOURS)
        plan = Plan(runtime, hierarchy_of(cage), channel, probe_edits, self._level, probe_shape, fuse=False)
        regions = runtime.array(refined_regions(channel, self._level))
        weights = probe(runtime, coloured_regions(runtime, channel), regions, 1, dtype, plan.forward.run)
        if not edits:
            return stencil_table(weights)
        constant = self(np.zeros(values.shape, dtype).reshape(len(values), -1), attribute=attribute)
        return stencil_table(weights, constant.reshape(-1, *values.shape[1:]))

    def __repr__(self) -> str:
        return f"<Refiner: {len(self._cage.points):,} to {self.vertex_count:,} vertices on {self.device.label}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_cage": self._cage, "_level": self._level}

    @cached_property
    def _runtime(self) -> Runtime:
        return runtime_of(self.device)

    @memoized
    def _prepared(self, shape: tuple[int, ...], given: np.dtype[Any], attribute: str | None) -> _Prepared:
        cage = self._cage
        runtime = self._runtime
        channel = channel_of(cage, attribute)
        if not shape or stack_shape(shape)[1] != channel.rows:
            rows = "vertices" if attribute is None else f"values of {attribute!r}"
            raise MeshError(
                f"The data must have shape (..., {channel.rows}, width), with a row for each of the cage's {rows}, "
                f"not {shape}."
            )
        frames, _, width = stack_shape(shape)
        dtype = runtime.real(given)
        check_fits(runtime, channel.structure, self._level, [frames * width * dtype.itemsize])
        fine_shape = with_rows(shape, refined_layout(self, attribute).vertex_count)
        if 0 in (frames, width):
            return _Prepared(None, dtype, fine_shape)
        edits = cage.value_edits(attribute)
        data_shape = DataShape(dtype, frames, width)
        plan = Plan(
            runtime,
            hierarchy_of(cage),
            channel,
            edits,
            self._level,
            data_shape,
            fuse=self._fuses,
            single_use=self._single_use,
        )
        return _Prepared(plan, dtype, fine_shape)

    @memoized
    def _prepared_transpose(self, shape: tuple[int, ...], given: np.dtype[Any], attribute: str | None) -> _Prepared:
        coarse_shape = with_rows(shape, channel_of(self._cage, attribute).rows)
        plan, dtype, fine_shape = self._prepared(coarse_shape, given, attribute)
        if shape != fine_shape:
            count = refined_layout(self, attribute).vertex_count
            raise MeshError(f"The data must have shape (..., {count}, width), like a result, not {shape}.")
        return _Prepared(plan, dtype, coarse_shape)


def launches_of_call(
    refiner: Refiner, attribute: str | None, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> PlannedLaunches | None:
    """All that a call does with packed data of some shape and type, or None if it does something else."""
    plan, computed_in, _ = refiner._prepared(shape, dtype, attribute)
    return plan.forward if plan and computed_in == dtype else None


def launches_of_transpose(
    refiner: Refiner, attribute: str | None, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> PlannedLaunches | None:
    """Like `launches_of_call`, for `transposed`."""
    plan, computed_in, _ = refiner._prepared_transpose(shape, dtype, attribute)
    return planned_transpose(plan) if plan and computed_in == dtype and plan.channel.picks is None else None


def single_use_refiner(cage: Mesh, level: int, device: DeviceLike) -> Refiner:
    """A refiner for one call on each of the cage's arrays. It gives the same numbers as any, and compiles less."""
    refiner = Refiner(cage, level, device=device)
    refiner._single_use = True
    return refiner


def stepwise_refiner(cage: Mesh, level: int, device: DeviceLike) -> Refiner:
    """A single-use refiner that never fuses levels. Those round differently, and depend on the cage as a whole."""
    refiner = single_use_refiner(cage, level, device)
    refiner._fuses = False
    return refiner


@memoized
def refined_layout(refiner: Refiner, attribute: str | None) -> RefinedLayout:
    """The refined layout of the points or of an attribute."""
    cage = refiner.cage
    structure = channel_of(cage, attribute).structure
    return RefinedLayout(refiner.device, structure, refiner.level, hierarchy_of(cage).located, layout_of(cage).listed)
