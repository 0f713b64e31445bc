"""The bottom-level BVHs of several surfaces, built in one batch (kernels/query/bottom_level.cl)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute.device import runtime_of
from subdivlab.compute.launches import Launcher
from subdivlab.compute.scan import scan
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, vector
from subdivlab.errors import DeviceError
from subdivlab.limit.surface import LimitSurface, geometry_of
from subdivlab.query import bvh
from subdivlab.query.cells import cell_type, choose_storage, piece_type
from subdivlab.query.joined_tables import JoinedTables, join_tables, joined_buffers

_FILE = "query/bottom_level.cl"


class _Grids(NamedTuple):
    """How the pieces are cut: each one's columns and rows, and the prefix sum of their cells. Both may be None."""

    grids: cl.Buffer | None
    cells_before: cl.Buffer | None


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
        for surface in surfaces:
            geometry_of(surface).refuse_stack("A scene")
        polynomials = [geometry_of(surface).polynomials for surface in surfaces]
        self._tables = [each.table for each in polynomials]
        if refit_of and refit_of._tables != self._tables:
            raise ValueError("A refit takes one surface for each of the scene's, made from it by replace(points=...).")
        self.runtime = runtime_of(surfaces[0].device)
        self.surface_count = len(surfaces)
        self.real = np.result_type(*{each.dtype for each in polynomials})
        self.wide = self._tables[0].wide
        self._quartic = any(table.sides == 3 for table in self._tables)
        self._storage = choose_storage(self._tables, self.real, self._quartic)
        if refit_of and refit_of._storage != self._storage:  # since the points have another type
            refit_of = None
        point_counts = [each.points.rows for each in polynomials]
        self._joined: JoinedTables = (
            refit_of._joined if refit_of else join_tables(self._tables, point_counts, self._storage)
        )
        self.leaf_count = int(self._joined.leaf_starts[-1])

        coordinates = [(each.points.buffer, 3 * each.points.rows) for each in polynomials]
        patches = {**self._joined.arguments, "control_points": joined_buffers(self.runtime, coordinates, self.wide)}
        self.anchors = self._find_anchors(patches)
        patches["anchors"] = self.anchors
        pieces, grids = self._cut_pieces(patches, refit_of._grids if refit_of else None)
        self._grids: _Grids = grids
        cells, boxes = self._bound_cells(patches, pieces)
        shape = refit_of.bvh.shape if refit_of else None
        self.bvh: bvh.Bvh = bvh.build(self.runtime, self.real, boxes, self._joined.leaf_starts, shape=shape)
        self.arguments = {
            **patches,
            "pieces": pieces,
            "cells": cells,
            "nodes": self.bvh.nodes,
            "bounds": self.bvh.bounds,
        }

    def types(self, given: np.dtype[Any] | None = None) -> dict[str, Constant]:
        """The constants of kernels/query/precision.cl, for queries of the type `given`: by default the widest."""
        given = self.wide if given is None else given
        return {"REAL": c_type(self.real), "WIDE": c_type(self.wide), "GIVEN": c_type(given)}

    def kernel(
        self, file: str, name: str, given: np.dtype[Any] | None = None, group: int | None = None, **more: Constant
    ) -> Launcher:
        """A kernel that includes kernels/query/surfaces.cl. By default its work-groups are those for queries."""
        group = group or self.runtime.tuning.query_group
        constants = self.types(given) | {
            "QUARTIC": self._quartic,
            "REAL_BYTES": self.real.itemsize,
            "PREFETCH": self.runtime.can_prefetch,
        }
        return self.runtime.kernel(file, name, group, **constants, **more)

    def _find_anchors(self, patches: dict[str, cl.Buffer]) -> cl.Buffer:
        count = self.surface_count
        anchors = self.runtime.memory.buffer(count * vector(self.wide, 4).itemsize)
        self.kernel(_FILE, "find_anchors").run(count, **patches, surface_count=count, anchors=anchors)
        return anchors

    def _cut_pieces(self, patches: dict[str, cl.Buffer], kept: _Grids | None) -> tuple[cl.Buffer | None, _Grids]:
        """The stored pieces, and their grids unless those are `kept`."""
        if not self._storage.has_pieces:
            return None, _Grids(None, None)
        runtime = self.runtime
        count = self._joined.piece_count
        counts = {"surface_count": self.surface_count, "piece_count": count}
        pieces = runtime.memory.buffer(count * piece_type(self.real, self._quartic).itemsize)
        measure = self.kernel(_FILE, "measure_pieces", group=runtime.tuning.piece_group)
        if kept:
            measure.run(count, **patches, **counts, pieces=pieces, lengths=None, sizes=None)
            return pieces, kept

        lengths = runtime.empty((count, 2), self.real).base_data
        sizes = runtime.empty(count + 1, self.wide)
        measure.run(count, **patches, **counts, pieces=pieces, lengths=lengths, sizes=sizes.base_data)
        scan(runtime, sizes)
        grids = runtime.empty((count, 2), np.uint8).base_data
        cell_counts = runtime.empty(count + 1, np.int32)
        self.kernel(_FILE, "choose_grids", group=runtime.tuning.piece_group).run(
            count,
            headers=patches["headers"],
            **counts,
            lengths=lengths,
            size_before=sizes.base_data,
            grids=grids,
            cell_counts=cell_counts.base_data,
        )
        scan(runtime, cell_counts)
        return pieces, _Grids(grids, cell_counts.base_data)

    def _bound_cells(
        self, patches: dict[str, cl.Buffer], pieces: cl.Buffer | None
    ) -> tuple[cl.Buffer | None, cl.Buffer]:
        """The cells, if they are stored, and their boxes."""
        runtime = self.runtime
        count = self.leaf_count
        boxes = bvh.new_boxes(runtime, self.real, count)
        cells = runtime.memory.buffer(count * cell_type(self.real).itemsize) if self._storage.has_cells else None
        self.kernel(_FILE, "bound_cells", group=runtime.tuning.piece_group).run(
            count,
            **patches,
            pieces=pieces,
            surface_count=self.surface_count,
            leaf_count=count,
            **self._grids._asdict(),
            cells=cells,
            boxes=boxes,
        )
        return cells, boxes


def bottom_level_of(surfaces: Sequence[LimitSurface]) -> BottomLevel:
    """A single surface keeps its bottom level for later queries."""
    return _own_bottom_level(surfaces[0]) if len(surfaces) == 1 else BottomLevel(surfaces)


@memoized
def _own_bottom_level(surface: LimitSurface) -> BottomLevel:
    return BottomLevel([surface])


def _check_one_device(surfaces: Sequence[LimitSurface]) -> None:
    device = surfaces[0].device
    for surface in surfaces:
        if surface.device is not device:
            raise DeviceError(
                f"The surfaces must be on one device, not on both {device.label} and {surface.device.label}."
            )
