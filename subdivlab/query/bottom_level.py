"""The bottom-level BVHs of several surfaces, built in one batch (kernels/query/bottom_level.cl)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.device import runtime_of
from subdivlab.compute.launches import Launcher
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, vector
from subdivlab.errors import DeviceError
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.topology import LimitTopology
from subdivlab.query import bvh
from subdivlab.query.cells import CELL, piece_type
from subdivlab.query.joined_tables import JoinedTables, join_tables, joined_buffers

# For kernels/limit/polynomials.cl, which works out the pieces of points with three coordinates.
_POLYNOMIAL_CONSTANTS: dict[str, Constant] = {"WIDTH": 3, "SPLINE_RINGS": SPLINE_RINGS}


class BottomLevel:
    """Surfaces' pieces, cells and BVHs on their device. With `refit_of`, the BVHs keep the shape of those.

    Attributes:
        real: the type of the pieces and boxes. It is float64 if any surface is.
        wide: the device's widest type.
        anchors: a wide point near each surface, to which its pieces and boxes are relative.
        arguments: for the BOTTOM_LEVEL_PARAMETERS of kernels/query/surfaces.cl.
    """

    def __init__(self, surfaces: Sequence[LimitSurface], refit_of: BottomLevel | None = None) -> None:
        _check_one_device(surfaces)
        polynomials = [geometry_of(surface).polynomials for surface in surfaces]
        tables = [each.table for each in polynomials]
        if refit_of and refit_of.joined.tables != tables:
            raise ValueError("A refit takes one surface for each of the scene's, made from it by replace(points=...).")
        self.runtime = runtime_of(surfaces[0].device)
        self.surface_count = len(surfaces)
        self.real = np.result_type(*{each.dtype for each in polynomials})
        self.wide = tables[0].wide
        self._quartic = any(table.sides == 3 for table in tables)
        self.joined: JoinedTables = refit_of.joined if refit_of else _joined_tables_of(surfaces)

        coordinates = [(each.points.buffer, 3 * each.points.rows) for each in polynomials]
        patches = {**self.joined.arguments, "control_points": joined_buffers(self.runtime, coordinates, self.wide)}
        self.anchors = self._find_anchors(patches)
        pieces, cells, boxes = self._box_cells(patches)
        shape = refit_of.bvh.shape if refit_of else None
        self.bvh: bvh.Bvh = bvh.build(self.runtime, self.real, boxes, self.joined.cell_starts, shape=shape)
        self.arguments = {
            **patches,
            "anchors": self.anchors,
            "pieces": pieces,
            "cells": cells,
            "nodes": self.bvh.nodes,
            "bounds": self.bvh.bounds,
        }

    def types(self, given: np.dtype[Any] | None = None) -> dict[str, Constant]:
        """The constants of kernels/query/precision.cl, for queries of the type `given`: by default the widest."""
        given = self.wide if given is None else given
        return {"REAL": c_type(self.real), "WIDE": c_type(self.wide), "GIVEN": c_type(given)}

    def kernel(self, file: str, name: str, given: np.dtype[Any] | None = None, group: int | None = None) -> Launcher:
        """A kernel that includes kernels/query/surfaces.cl. By default its work-groups are those for queries."""
        group = group or self.runtime.tuning.query_group
        constants = {"QUARTIC": self._quartic, **_POLYNOMIAL_CONSTANTS, **self.types(given)}
        return self.runtime.kernel(file, name, group, **constants)

    def _find_anchors(self, patches: dict[str, cl.Buffer]) -> cl.Buffer:
        count = self.surface_count
        anchors = self.runtime.memory.buffer(count * vector(self.wide, 4).itemsize)
        self.kernel("query/bottom_level.cl", "find_anchors").run(count, **patches, surface_count=count, anchors=anchors)
        return anchors

    def _box_cells(self, patches: dict[str, cl.Buffer]) -> tuple[cl.Buffer, cl.Buffer, cl.Buffer]:
        """The pieces, the cells, and the cells' boxes."""
        runtime = self.runtime
        joined = self.joined
        cell_count = int(joined.cell_starts[-1])
        pieces = runtime.memory.buffer(joined.piece_count * piece_type(self.real, self._quartic).itemsize)
        cells = runtime.memory.buffer(cell_count * CELL.itemsize)
        boxes = bvh.new_boxes(runtime, self.real, cell_count)
        self.kernel("query/bottom_level.cl", "box_cells", group=runtime.tuning.piece_group).run(
            joined.piece_count,
            **patches,
            anchors=self.anchors,
            cuts=joined.cuts,
            patch_count=joined.patch_count,
            pieces=pieces,
            cells=cells,
            boxes=boxes,
        )
        return pieces, cells, boxes


def bottom_level_of(surfaces: Sequence[LimitSurface]) -> BottomLevel:
    """A single surface keeps its bottom level for later queries."""
    return _own_bottom_level(surfaces[0]) if len(surfaces) == 1 else BottomLevel(surfaces)


@memoized
def _own_bottom_level(surface: LimitSurface) -> BottomLevel:
    return BottomLevel([surface])


def _joined_tables_of(surfaces: Sequence[LimitSurface]) -> JoinedTables:
    """A single surface shares them with all that `replace(points=...)` makes from it."""
    polynomials = [geometry_of(surface).polynomials for surface in surfaces]
    point_counts = [each.points.rows for each in polynomials]
    if len(surfaces) == 1:
        return _own_joined_tables(topology_of(surfaces[0]), point_counts[0])
    return join_tables(runtime_of(surfaces[0].device), [each.table for each in polynomials], point_counts)


@memoized
def _own_joined_tables(topology: LimitTopology, point_count: int) -> JoinedTables:
    return join_tables(topology.runtime, [topology.table(None)], [point_count])


def _check_one_device(surfaces: Sequence[LimitSurface]) -> None:
    device = surfaces[0].device
    for surface in surfaces:
        if surface.device is not device:
            raise DeviceError(
                f"The surfaces must be on one device, not on both {device.label} and {surface.device.label}."
            )
