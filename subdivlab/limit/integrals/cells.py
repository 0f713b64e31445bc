"""Cutting patches into cells on which Gauss's rule is accurate, and adding those up (kernels/limit/integrals/cells.cl).

The integrand of the area is the root of a polynomial. Where that nearly vanishes, as in a twisted or thin patch, it
takes many cells. An extraordinary patch has endlessly many spline rings, so the last one that matters stands for all
within it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.compute.call import Call
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.rows import Rows, move_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import c_type, struct
from subdivlab.errors import TooLargeError
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals.gauss import rules_on
from subdivlab.limit.integrals.shells import RUN_LENGTH, Shells, shells_of
from subdivlab.limit.launch import TRIANGLE_SLACK
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX, Reals, unit_scale

# The error that one cell may have, relative to its patch, by the type of the cage's points.
_AREA_TOLERANCES = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-6}
_ENERGY_TOLERANCES = {np.dtype(np.float64): 1e-8, np.dtype(np.float32): 1e-5}
_FAR_AWAY = 16  # times its own size from the origin, a surface is moved there before it is subdivided


@cache
def gauss_cell_type(wide: np.dtype[Any]) -> np.dtype[Any]:
    """A cell of one polynomial, with the rule for it."""
    return struct(
        "GaussCell",
        factor=wide,  # on its weights. It is about 1, except in the spline ring that stands for a tip too
        patch=np.int32,
        path=np.uint32,  # as for `descendant` in kernels/limit/cells.cl
        depth=np.uint8,
        number=np.uint8,  # of the polynomial in its patch
        order=np.uint16,  # the nodes along each side
    )


@dataclass(frozen=True, eq=False)
class Placed:
    """A surface as the kernels measure it: each point is taken from its shell's apex, and then scaled."""

    table: PatchTable
    dtype: np.dtype[Any]  # of the cage's points
    point_count: int  # of control points in each frame
    apexes: Reals  # (frames, shells, 3)
    scales: Reals  # (frames,) powers of two that make the largest shell about as large as 1
    arguments: dict[str, Any]  # PATCH_DATA_PARAMETERS, PLACEMENT_PARAMETERS and `rules`

    def kernel(self, file: str, name: str, **constants: bool) -> Launcher:
        """A kernel of a file in kernels/limit/integrals/."""
        tuning = self.table.runtime.tuning
        wide = c_type(self.table.wide)
        return self.table.runtime.kernel(
            f"limit/integrals/{file}",
            name,
            tuning.integral_group,
            REAL=wide,
            WIDE=wide,
            UV=wide,
            FACE="int",
            LANES=1,
            NODE_LANES=tuning.integral_lanes,
            WIDTH=3,
            PITCH=4,
            CHUNK_COLUMNS=4,
            SIDES=self.table.sides,
            BILINEAR=False,
            TRIANGLE_SLACK=f"{TRIANGLE_SLACK}f",
            **constants,
        )


class FirstPass(NamedTuple):
    """What one pass over all cells finds."""

    sums: cla.Array  # (frames, patches, 8): of the area and of the volume, three first moments and then itself
    first_cells: cla.Array  # (patches + 1,) where each patch's cells start, in the first frame


class GaussCells(NamedTuple):
    """The cells of all patches, in the order of those and of their polynomials."""

    cells: cla.Array
    first_cells: cla.Array


@memoized
def placed(geometry: LimitGeometry) -> Placed:
    """Choose the apexes and the scales of a surface."""
    topology = geometry.topology
    table = topology.table(None)
    shells = shells_of(topology)
    apexes, scales = _apexes_and_scales(table.runtime, shells, geometry.polynomials.points)
    polynomials, origins = _near_origin(geometry, apexes[:, :1], scales)
    upload = table.runtime.memory.upload
    arguments = {
        "records": table.records.base_data,
        "indices": table.indices.base_data,
        "matrices": table.matrices.base_data,
        "points": polynomials.points.buffer,
        "shell_of_face": shells.faces_on_device,
        "shell_count": shells.count,
        "apexes": upload((apexes - origins).astype(table.wide)),
        "scales": upload(scales.astype(table.wide)),
        "rules": rules_on(table.runtime, table.wide),
    }
    return Placed(table, geometry.polynomials.dtype, polynomials.points.rows, apexes, scales, arguments)


def _apexes_and_scales(runtime: Runtime, shells: Shells, points: Rows) -> tuple[Reals, Reals]:
    """From the control points, which start with the cage's. Those stay on the device."""
    pair_count = len(shells.vertices_and_apexes)
    run_count = divided_up(pair_count, RUN_LENGTH)
    kernel = runtime.kernel("limit/integrals/extents.cl", "find_extents", WIDE=c_type(points.dtype), RUN=RUN_LENGTH)
    with Call(runtime) as call:
        move_rows(runtime, points, call.output((points.frames, shells.count, 3), points.dtype), shells.apexes_on_device)
        kernel.run(
            run_count,
            points.frames,
            points=points.buffer,
            point_count=points.rows,
            pairs=shells.vertices_and_apexes.base_data,
            pair_count=pair_count,
            extents=call.output((points.frames, run_count), points.dtype).buffer,
            run_count=run_count,
        )
        apexes, extents = call.results()
    return apexes.astype(np.float64), np.array([unit_scale(frame) for frame in extents])


def _near_origin(geometry: LimitGeometry, on_surface: Reals, scales: Reals) -> tuple[Polynomials, Reals | float]:
    """The surface's patches, and the origin that they are relative to. Far away, control points would be rounded."""
    topology = geometry.topology
    is_far = (np.abs(on_surface) * scales[:, None, None] > _FAR_AWAY).any()
    is_pinned = any(edit.op == "set" for edit in topology.cage.value_edits())  # so it does not move with its cage
    if not is_far or is_pinned:
        return geometry.polynomials, 0.0
    points = geometry.points_on_host().reshape(len(scales), -1, 3)
    return topology.polynomials(points - on_surface), on_surface


@memoized
def first_pass(surface: Placed, for_stiffness: bool) -> FirstPass:
    """Integrate all patches of all frames."""
    table = surface.table
    sums = table.runtime.empty((len(surface.scales), table.patch_count, 8), table.wide)
    first_cells = table.runtime.empty(table.patch_count + 1, np.int32)
    _integrate(
        surface, for_stiffness, least_order=0, sums=sums.base_data, first_cells=first_cells.base_data, cells=None
    )
    scan(table.runtime, first_cells)
    return FirstPass(sums, first_cells)


def listed_cells(surface: Placed, least_order: int, *, for_stiffness: bool = False) -> GaussCells:
    """The cells of a surface with one frame. One that is a whole patch has `least_order` nodes a side, or more."""
    runtime = surface.table.runtime
    first_cells = first_pass(surface, for_stiffness).first_cells
    count = int(total_of(runtime, first_cells))
    if count >= LARGEST_INDEX:
        raise TooLargeError(f"Integrating over this surface takes more than {LARGEST_INDEX:,} cells.")
    cells = runtime.empty(count, gauss_cell_type(surface.table.wide))
    arrays = {"sums": None, "first_cells": first_cells.base_data, "cells": cells.base_data}
    if count:
        _integrate(surface, for_stiffness, least_order=least_order, **arrays)
    return GaussCells(cells, first_cells)


def _integrate(surface: Placed, for_stiffness: bool, **arguments: Any) -> None:
    patch_count = surface.table.patch_count
    surface.kernel("cells.cl", "integrate_patches", FOR_STIFFNESS=for_stiffness).run(
        patch_count,
        len(surface.scales),
        **surface.arguments,
        patch_count=patch_count,
        point_count=surface.point_count,
        tolerance=(_ENERGY_TOLERANCES if for_stiffness else _AREA_TOLERANCES)[surface.dtype],
        **arguments,
    )
