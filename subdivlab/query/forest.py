"""The hierarchies of several surfaces, built in one batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.compute.program import Constant, Program
from subdivlab.compute.rows import c_type, move_rows, new_rows, packed_rows
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.limit.sectors import DEPTHS
from subdivlab.limit.surface import LimitSurface
from subdivlab.limit.table import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.query import bvh
from subdivlab.query.cells import charts_of, cut

_CELLS, _LEAST_CELLS = 60_000, 1_000  # to aim for in a batch, and in each surface of it


class Plan:
    """All of a forest that depends on its surfaces' patch tables alone. Surfaces with one table share its lists."""

    def __init__(self, device: Device, surfaces: Sequence[LimitSurface]) -> None:
        self.tables = [surface.polynomials.table for surface in surfaces]
        numbers: dict[PatchTable, int] = {}
        which = [numbers.setdefault(table, len(numbers)) for table in self.tables]
        charts = [charts_of(table) for table in numbers]
        budget = max(_CELLS // len(surfaces), _LEAST_CELLS)
        cuts = [cut(table, chart, budget) for table, chart in zip(numbers, charts, strict=True)]
        record, matrix, level, cells = (np.concatenate([cuts[k][column] for k in which]) for column in range(4))
        pieces = [len(cuts[k].record) for k in which]
        first_cells = _starts(cells)
        self.starts = first_cells[_starts(pieces)]
        jobs = np.empty((len(record), 5), np.int32)
        for column, values in enumerate([np.arange(len(pieces)).repeat(pieces), record, matrix, level]):
            jobs[:, column] = values
        jobs[:, 4] = first_cells[:-1]
        self.jobs = device.array(jobs)

        lists = [[getattr(table, name) for table in numbers] for name in ("records", "indices", "matrices")]
        columns: list[Any] = [self.starts[:-1], [table.size for table in self.tables]]
        columns += [_starts([len(array) for array in arrays])[which] for arrays in lists]
        columns += [_starts([surface.polynomials.points.rows for surface in surfaces])[:-1]]
        records, indices, matrices = (
            _joined(device, [(array.base_data, array.size) for array in arrays], arrays[0].dtype) for arrays in lists
        )
        headers, chart = map(device.memory.upload, (np.column_stack(columns).astype(np.int32), np.concatenate(charts)))
        self.arguments = headers, records, chart, indices, matrices


class Forest:
    """Surfaces' pieces, cells and hierarchies on their device, in float64 if any surface is.

    With `like`, a forest of the same cages with other points, the trees keep their shape and are only refitted.
    """

    def __init__(self, surfaces: Sequence[LimitSurface], like: Forest | None = None) -> None:
        self.device = device = surfaces[0].device
        if other := next((surface.device for surface in surfaces if surface.device is not device), None):
            raise DeviceError(f"The surfaces must be on one device, not on both {device.label} and {other.label}.")
        data = [surface.polynomials for surface in surfaces]
        if like and like.plan.tables != [each.table for each in data]:
            raise ValueError("A refit takes one surface for each of the scene's, made from it by replace(points=...).")
        self.dtype = dtype = np.result_type(*{each.dtype for each in data})
        self.wide, self.size = data[0].table.wide, len(surfaces)
        quartic = any(each.table.size == 3 for each in data)
        self._constants: dict[str, Constant] = {"REAL": c_type(dtype), "WIDE": c_type(self.wide), "QUARTIC": quartic}
        self.plan: Plan = like.plan if like else _plan_for(device, surfaces)

        points = _joined(device, [(each.points.buffer, 3 * each.points.rows) for each in data], self.wide)
        jobs, size = self.plan.jobs, int(self.plan.starts[-1])
        pieces = device.memory.buffer(len(jobs) * (18 if quartic else 16) * 4 * dtype.itemsize)
        cells, boxes = device.memory.buffer(size * 16), bvh.new_boxes(device, dtype, size)
        sources = *self.plan.arguments, points
        kernel = self.program("forest").box_cells
        kernel.over(len(jobs), *sources, jobs.base_data, np.int32(len(jobs)), pieces, cells, boxes, group=64)
        self.hierarchy: bvh.Hierarchy = bvh.build(
            device, dtype, boxes, self.plan.starts, links=like.hierarchy.links if like else None
        )
        self.arguments = *sources, pieces, cells, self.hierarchy.nodes, self.hierarchy.bounds

    def program(self, *files: str) -> Program:
        """Kernels that take `arguments` first."""
        fixed = {"WIDTH": 3, "PITCH": 4, "DEPTHS": DEPTHS}
        return self.device.program("patches", "nodes", "cells", *files, **self._constants, **fixed)


def forest_of(surfaces: Sequence[LimitSurface]) -> Forest:
    """A single surface keeps its forest for later queries."""
    if len(surfaces) > 1:
        return Forest(surfaces)
    if Forest not in surfaces[0].cache:
        surfaces[0].cache[Forest] = Forest(surfaces)
    return surfaces[0].cache[Forest]


def _plan_for(device: Device, surfaces: Sequence[LimitSurface]) -> Plan:
    if len(surfaces) > 1:
        return Plan(device, surfaces)
    if Plan not in surfaces[0].shared:
        surfaces[0].shared[Plan] = Plan(device, surfaces)
    return surfaces[0].shared[Plan]


def _starts(sizes: Any) -> Indices:
    starts = np.r_[0, np.cumsum(sizes, dtype=np.int64)]
    if starts[-1] > LARGEST_INDEX:
        raise TooLargeError("The surfaces together are too large for 32-bit indices.")
    return starts


def _joined(device: Device, parts: list[tuple[cl.Buffer, int]], dtype: np.dtype[Any]) -> cl.Buffer:
    """Buffers of so many elements each, end to end."""
    if len(parts) == 1:
        return parts[0][0]
    whole, start = new_rows(device, dtype, 1, sum(size for _, size in parts), 1), 0
    for buffer, size in parts:
        move_rows(device, packed_rows(buffer, dtype, 1, size, 1), whole.section(start, size))
        start += size
    return whole.buffer
