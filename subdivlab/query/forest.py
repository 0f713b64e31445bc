"""The hierarchies of several surfaces, built in one batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.device import runtime_of
from subdivlab.compute.launches import Launcher
from subdivlab.compute.rows import move_rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.table.builder import PatchTable
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.query import bvh
from subdivlab.query.cells import chart_patches, cut

_CELLS, _LEAST_CELLS = 60_000, 1_000  # to aim for in a batch, and in each surface of it


class Plan:
    """All of a forest that depends on its surfaces' patch tables alone. Surfaces with one table share its lists."""

    def __init__(self, runtime: Runtime, tables: list[PatchTable], point_counts: list[int]) -> None:
        self.tables = tables
        numbers: dict[PatchTable, int] = {}
        which = [numbers.setdefault(table, len(numbers)) for table in self.tables]
        cuts = [cut(table, max(_CELLS // len(tables), _LEAST_CELLS)) for table in numbers]
        record, level, pieces, cells = (
            np.concatenate(column) for column in zip(*(cuts[k] for k in which), strict=True)
        )
        job_counts = [len(cuts[k].record) for k in which]
        jobs = np.zeros((len(record) + 1, 5), np.int32)  # as kernels/forest.cl reads them
        jobs[:-1, 0], jobs[:-1, 1], jobs[:-1, 2] = np.arange(len(which)).repeat(job_counts), record, level
        jobs[:, 3], jobs[:, 4] = _starts(pieces), _starts(cells)
        self.jobs, self.piece_count = {"jobs": runtime.memory.upload(jobs), "job_count": len(record)}, int(jobs[-1, 3])
        self.starts = jobs[_starts(job_counts), 4]

        lists = [[getattr(table, name) for table in numbers] for name in ("records", "indices", "matrices")]
        columns: list[Any] = [self.starts[:-1], [table.sides for table in self.tables]]
        columns += [_starts([len(array) for array in arrays])[which] for arrays in lists]
        columns += [_starts(point_counts)[:-1]]
        columns += [[len(table.records) for table in self.tables]]
        records, indices, matrices = (
            _joined(runtime, [(array.base_data, array.size) for array in arrays], arrays[0].dtype) for arrays in lists
        )
        first_records = _starts([len(table.records) for table in numbers])
        charts = runtime.memory.buffer(int(first_records[-1]) * 16)
        for table, start in zip(numbers, first_records, strict=False):
            chart_patches(table, charts, start)
        headers = runtime.memory.upload(np.column_stack(columns).astype(np.int32))
        self.arguments = {
            "surfaces": headers,
            "records": records,
            "charts": charts,
            "indices": indices,
            "matrices": matrices,
        }


class Forest:
    """Surfaces' pieces, cells and hierarchies on their device, in float64 if any surface is.

    With `like`, a forest of the same cages with other points, the trees keep their shape and are only refitted.
    A surface's pieces and boxes are relative to its row of `anchors`.
    """

    def __init__(self, surfaces: Sequence[LimitSurface], like: Forest | None = None) -> None:
        device = surfaces[0].device
        if other := next((surface.device for surface in surfaces if surface.device is not device), None):
            raise DeviceError(f"The surfaces must be on one device, not on both {device.label} and {other.label}.")
        self.runtime = runtime = runtime_of(device)
        data = [geometry_of(surface).polynomials for surface in surfaces]
        if like and like.plan.tables != [each.table for each in data]:
            raise ValueError("A refit takes one surface for each of the scene's, made from it by replace(points=...).")
        self.dtype = dtype = np.result_type(*{each.dtype for each in data})
        self.wide, self.size = data[0].table.wide, len(surfaces)
        quartic = any(each.table.sides == 3 for each in data)
        self._constants: dict[str, Constant] = {
            "QUARTIC": quartic,
            "WIDTH": 3,
            "PITCH": 4,
            "SPLINE_RINGS": SPLINE_RINGS,
        }
        self.plan: Plan = like.plan if like else _plan_for(runtime, surfaces)

        points = _joined(runtime, [(each.points.buffer, 3 * each.points.rows) for each in data], self.wide)
        count, size = self.plan.piece_count, int(self.plan.starts[-1])
        pieces = runtime.memory.buffer(count * (18 if quartic else 16) * 4 * dtype.itemsize)
        cells, boxes = runtime.memory.buffer(size * 16), bvh.new_boxes(runtime, dtype, size)
        self.anchors = runtime.memory.buffer(self.size * 4 * self.wide.itemsize)
        sources = {**self.plan.arguments, "points": points, "anchors": self.anchors}
        self.kernel("query/forest.cl", "find_anchors").run(self.size, **sources, count=self.size)
        box_cells = self.kernel("query/forest.cl", "box_cells", group=64)
        box_cells.run(count, **sources, **self.plan.jobs, pieces=pieces, cells=cells, boxes=boxes)
        self.hierarchy: bvh.Hierarchy = bvh.build(
            runtime, dtype, boxes, self.plan.starts, links=like.hierarchy.links if like else None
        )
        self.arguments = {
            **sources,
            "pieces": pieces,
            "cells": cells,
            "nodes": self.hierarchy.nodes,
            "bounds": self.hierarchy.bounds,
        }

    def types(self, given: np.dtype[Any] | None = None) -> dict[str, Constant]:
        """The constants of kernels/precision.cl, for queries of the type `given`: by default the widest."""
        return {
            "REAL": c_type(self.dtype),
            "WIDE": c_type(self.wide),
            "GIVEN": c_type(self.wide if given is None else given),
        }

    def kernel(self, file: str, name: str, given: np.dtype[Any] | None = None, group: int | None = None) -> Launcher:
        """A kernel that takes `arguments` as its FOREST_PARAMETERS."""
        group = group or self.runtime.tuning.query_group
        return self.runtime.kernel(file, name, group, **self._constants, **self.types(given))


def forest_of(surfaces: Sequence[LimitSurface]) -> Forest:
    """A single surface keeps its forest for later queries."""
    if len(surfaces) > 1:
        return Forest(surfaces)
    return _own_forest(surfaces[0])


@memoized
def _own_forest(surface: LimitSurface) -> Forest:
    return Forest([surface])


def _plan_for(runtime: Runtime, surfaces: Sequence[LimitSurface]) -> Plan:
    data = [geometry_of(surface).polynomials for surface in surfaces]
    if len(surfaces) > 1:
        return Plan(runtime, [each.table for each in data], [each.points.rows for each in data])
    return _own_plan(topology_of(surfaces[0]), data[0].points.rows)


@memoized
def _own_plan(topology: LimitTopology, point_count: int) -> Plan:
    return Plan(topology.runtime, [topology.table(None)], [point_count])


def _starts(sizes: Any) -> Indices:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    if starts[-1] > LARGEST_INDEX:
        raise TooLargeError("The surfaces together are too large for 32-bit indices.")
    return starts


def _joined(runtime: Runtime, parts: list[tuple[cl.Buffer, int]], dtype: np.dtype[Any]) -> cl.Buffer:
    """Buffers of so many elements each, end to end."""
    if len(parts) == 1:
        return parts[0][0]
    whole, start = new_rows(runtime, dtype, 1, sum(size for _, size in parts), 1), 0
    for buffer, size in parts:
        move_rows(runtime, packed_rows(buffer, dtype, 1, size, 1), whole.section(start, size))
        start += size
    return whole.buffer
