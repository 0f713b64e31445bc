"""The transpose of limit evaluation: from gradients at samples back to the cage, with no table of stencils.

It takes the steps of evaluation in reverse. Each gathers what it needs, so there are no atomics, and the same call
gives the same bits. The kernels are in kernels/limit/transposed.cl.

    samples  -->  segments  -->  slots  -->  control points  -->  the cage's data
        sum_segments   fill_slots   pass_back            pass_back, level by level

segments.py sorts the samples, and table/transposed.py has the slots and the matrices.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows
from subdivlab.errors import MeshError
from subdivlab.limit.bases.regular import COEFFICIENTS
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.control_points import edits_of_level
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.polynomials import CHUNK_COLUMNS, column_constants
from subdivlab.limit.results import times_by_u_and_v
from subdivlab.limit.segments import Segments, segments_of
from subdivlab.limit.table.patches import PatchTable
from subdivlab.limit.table.transposed import Transpose, slots_of, transposed_picks, transposed_product
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.mesh import channel_of
from subdivlab.refine.edits import MergedEdits

_MOST_SCRATCH_BYTES = 2**28  # a stack that would need more is taken a few frames at a time


class TransposedEvaluation:
    """The way back from some samples. It sorts them once, and then takes any number of gradients.

    It is the transpose of the linear part: what an edit adds does not count, and what it sets gets no gradient.
    Misses and samples in holes pass nothing on, whatever their gradients.
    """

    def __init__(
        self, topology: LimitTopology, at: Coordinates, dtype: DTypeLike, attribute: str | None = None
    ) -> None:
        """`dtype` is that of the results. The caller may change or free the arrays of `at` afterward."""
        self._topology = topology
        self._attribute = attribute
        self._table = topology.table(attribute)
        self._sample_shape = at.shape
        self._dtype = topology.runtime.real(np.dtype(dtype))
        has_work = at.sample_count and self._table.patch_count
        self.segments = segments_of(self._table, at, self._dtype) if has_work else None

    def __call__(self, gradients: Mapping[str, AnyArray], out: AnyArray | None = None) -> AnyArray:
        """From (*frames, *samples, width) gradients to one of shape (*frames, vertices, width).

        They are named like the results: "points", "du", "duv" and so on, to any order. The result is a device array if
        any of them is, and then this does not wait.
        """
        runtime = self._table.runtime
        frame_shape, width = self._frames_and_width(gradients)
        row_count = channel_of(self._topology.cage, self._attribute).rows
        shape = (*frame_shape, row_count, width)
        with Call(runtime, *gradients.values()) as call:
            target = call.output(shape, self._dtype, out)
            if self.segments is None:
                move_rows(runtime, _zeros_like(self._table, target), target)
            elif math.prod(shape):
                sources = {name: call.input(gradient, self._dtype) for name, gradient in gradients.items()}
                self._enqueue(self.segments, sources, target)
            return call.results()[0]

    def _frames_and_width(self, gradients: Mapping[str, AnyArray]) -> tuple[tuple[int, ...], int]:
        shapes = {gradient.shape for gradient in gradients.values()}
        shape = min(shapes, default=())
        frame_axes = len(shape) - len(self._sample_shape) - 1
        if len(shapes) != 1 or frame_axes < 0 or shape[frame_axes:-1] != self._sample_shape:
            expected = ", ".join(map(str, ("...", *self._sample_shape, "width")))
            raise MeshError(f"The gradients must all have one shape, ({expected}), not {sorted(shapes)}.")
        return shape[:frame_axes], shape[-1]

    def _enqueue(self, segments: Segments, sources: Mapping[str, Rows], target: Rows) -> None:
        table = self._table
        width = target.width
        set_edits = edits_that_set(self._topology, self._attribute, width)
        numbers_in_frame = width * max(slots_of(table).total, COEFFICIENTS * segments.segment_count)
        most_bytes = min(_MOST_SCRATCH_BYTES, table.runtime.limits.largest_buffer)
        frames_at_once = max(most_bytes // (numbers_in_frame * table.wide.itemsize), 1)

        for first in range(0, target.frames, frames_at_once):
            frames = min(frames_at_once, target.frames - first)
            steps = BackwardSteps(table, self._dtype, frames, width)
            gradients = {
                name: _some_frames(rows, segments.sample_count, width, first, frames) for name, rows in sources.items()
            }
            points = steps.to_control_points(segments, steps.to_coefficients(segments, gradients))
            steps.to_level_0(points, set_edits)
            rows = steps.to_rows(points, target.rows)
            move_rows(table.runtime, rows, _some_frames(target, target.rows, width, first, frames))


class BackwardSteps:
    """The launches for gradients of one type, number of frames and width."""

    def __init__(self, table: PatchTable, dtype: np.dtype[Any], frames: int, width: int) -> None:
        self._table = table
        self._dtype = dtype
        self._frames = frames
        self._width = width

    def to_coefficients(self, segments: Segments, gradients: Mapping[str, Rows]) -> Rows:
        """For each segment, the gradient of its polynomial's coefficients."""
        sums = self._new_rows(segments.segment_count * COEFFICIENTS, self._dtype)
        for number, (name, gradient) in enumerate(gradients.items()):
            by_u, by_v = times_by_u_and_v(name)
            self._run(
                "sum_segments",
                segments.segment_count,
                segments=segments.segments,
                segment_count=segments.segment_count,
                sample_count=segments.sample_count,
                order=segments.order,
                places=segments.places,
                jacobians=segments.jacobians,
                gradient=gradient.buffer,
                gradient_start=gradient.start,
                by_u=by_u,
                by_v=by_v,
                adds=number > 0,
                sums=sums.buffer,
            )
        return sums

    def to_control_points(self, segments: Segments, sums: Rows) -> Rows:
        """The gradient that each control point gets from the patches themselves."""
        table = self._table
        layout = slots_of(table)
        slots = self._new_rows(layout.total, table.wide)
        are_filled = table.runtime.memory.buffer(layout.total)
        self._run(
            "fill_slots",
            table.patch_count * table.runtime.tuning.patch_team,
            records=table.records.base_data,
            matrices=table.matrices.base_data,
            patch_count=table.patch_count,
            segments=segments.segments,
            segment_count=segments.segment_count,
            first_segments=segments.first_segments,
            sums=sums.buffer,
            first_slots=layout.first_slots,
            slot_count=layout.total,
            slots=slots.buffer,
            are_filled=are_filled,
        )
        return self.sums_of_slots(slots, are_filled)

    def sums_of_slots(self, slots: Rows, are_filled: cl.Buffer | None = None) -> Rows:
        """For each control point, the sum of its slots, or of those among them that `are_filled`."""
        to_points = slots_of(self._table).to_points
        points = self._new_rows(len(to_points.rows), self._table.wide)
        self.pass_back(to_points, slots, 0, points, 0, adds=False, are_filled=are_filled)
        return points

    def to_level_0(self, points: Rows, set_edits: Mapping[int, MergedEdits]) -> None:
        """Add each control point's gradient to those of the points that it is made from. See control_points.py."""
        table = self._table
        if table.high_valence_steps:
            first_step, later_step = map(transposed_product, table.high_valence_steps)
            for ring in range(SPLINE_RINGS - 1, 0, -1):
                state = table.point_count + ring * table.state_rows
                self.pass_back(later_step, points, state, points, state - table.state_rows)
            self.pass_back(first_step, points, table.point_count, points, 0)

        for number, level in reversed(list(enumerate(table.levels))):
            if number in set_edits:
                set_edits[number].plan_linear_part(points).enqueue()
            for product in reversed(level.products):
                self.pass_back(transposed_product(product), points, level.first + product.rows.start, points, 0)

    def to_rows(self, points: Rows, row_count: int) -> Rows:
        """From the control points of level 0 to the rows of the data, some of which may serve several."""
        table = self._table
        if table.picks is None:
            return points.section(0, row_count)
        rows = self._new_rows(row_count, table.wide)
        self.pass_back(transposed_picks(table, row_count), points, 0, rows, 0, adds=False)
        return rows

    def pass_back(
        self,
        matrix: Transpose,
        source: Rows,
        source_first: int,
        target: Rows,
        target_first: int,
        *,
        adds: bool = True,
        are_filled: cl.Buffer | None = None,
    ) -> None:
        """`target[target_first:] += matrix @ source[source_first:]`, or without `adds` the same with `=`."""
        self._run(
            "pass_back",
            len(matrix.rows),
            starts=matrix.starts,
            columns=matrix.columns,
            weights=matrix.weights,
            row_count=len(matrix.rows),
            source=source.buffer,
            source_first=source_first,
            source_rows=source.rows,
            target=target.buffer,
            target_first=target_first + matrix.rows.start,
            target_rows=target.rows,
            adds=adds,
            are_filled=are_filled,
        )

    def _new_rows(self, count: int, dtype: np.dtype[Any]) -> Rows:
        return new_rows(self._table.runtime, dtype, self._frames, count, self._width)

    def _run(self, name: str, items: int, **arguments: Any) -> None:
        chunks = divided_up(self._width, CHUNK_COLUMNS)
        _kernel(self._table, name, self._dtype, self._width).run(items, self._frames * chunks, **arguments)


@memoized
def _kernel(table: PatchTable, name: str, dtype: np.dtype[Any], width: int) -> Launcher:
    runtime = table.runtime
    return runtime.kernel(
        "limit/transposed.cl",
        name,
        runtime.tuning.store_group,
        **column_constants(table, dtype, width),
        SIDES=table.sides,
        TEAM=runtime.tuning.patch_team,
        PREFETCH=runtime.can_prefetch,
    )


@memoized
def edits_that_set(topology: LimitTopology, attribute: str | None, width: int) -> dict[int, MergedEdits]:
    """The edits of each level at which any of them sets a value."""
    table = topology.table(attribute)
    edits = [edit if edit.op == "set" else None for edit in topology.cage.value_edits(attribute)]
    by_level = {number: edits_of_level(table, level, edits, width) for number, level in enumerate(table.levels)}
    return {number: merged for number, merged in by_level.items() if merged}


def _some_frames(packed: Rows, rows: int, width: int, first: int, count: int) -> Rows:
    """`count` frames of so many rows from a packed array, from frame `first` on."""
    return packed_rows(packed.buffer, packed.dtype, count, rows, width, packed.start + first * rows * width)


def _zeros_like(table: PatchTable, rows: Rows) -> Rows:
    """A view that repeats a single zero."""
    zero = table.runtime.memory.upload(np.zeros(1, rows.dtype))
    return rows._replace(buffer=zero, start=0, frame_step=0, row_step=0, column_step=0)
